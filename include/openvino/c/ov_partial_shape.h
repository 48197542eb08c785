/* Shapes whose rank or dimensions may be open. */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_dimension.h"
#include "openvino/c/ov_layout.h"
#include "openvino/c/ov_rank.h"
#include "openvino/c/ov_shape.h"

/* `dims` is read only when the rank is fixed. */
typedef struct ov_partial_shape {
    ov_rank_t rank;
    ov_dimension_t *dims;
} ov_partial_shape_t;

/* These three copy their dimensions. */
OPENVINO_C_API(ov_status_e)
ov_partial_shape_create(int64_t rank, const ov_dimension_t *dims,
                        ov_partial_shape_t *partial_shape);
OPENVINO_C_API(ov_status_e)
ov_partial_shape_create_dynamic(ov_rank_t rank, const ov_dimension_t *dims,
                                ov_partial_shape_t *partial_shape);
OPENVINO_C_API(ov_status_e)
ov_partial_shape_create_static(int64_t rank, const int64_t *dims,
                               ov_partial_shape_t *partial_shape);

/* Frees the dims of a shape that the library filled. A second call is safe. */
OPENVINO_C_API(void) ov_partial_shape_free(ov_partial_shape_t *partial_shape);

/* Gives PARAMETER_MISMATCH if anything is open. */
OPENVINO_C_API(ov_status_e)
ov_partial_shape_to_shape(ov_partial_shape_t partial_shape, ov_shape_t *shape);
OPENVINO_C_API(ov_status_e)
ov_shape_to_partial_shape(ov_shape_t shape, ov_partial_shape_t *partial_shape);

OPENVINO_C_API(bool) ov_partial_shape_is_dynamic(ov_partial_shape_t partial_shape);

/* Text such as "{?,3,2..8}", or "?" for an open rank, for ov_free; NULL on failure. */
OPENVINO_C_API(const char *) ov_partial_shape_to_string(ov_partial_shape_t partial_shape);
