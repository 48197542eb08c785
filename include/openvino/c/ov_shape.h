/* Shapes whose every dimension is known. */
#pragma once

#include "openvino/c/ov_common.h"

/* A scalar has rank 0 and NULL dims. A shape that is only passed in may point at your own array. */
typedef struct {
    int64_t rank;
    int64_t *dims;
} ov_shape_t;

/* Copies `rank` lengths, none of them negative. */
OPENVINO_C_API(ov_status_e) ov_shape_create(int64_t rank, const int64_t *dims, ov_shape_t *shape);

/* Frees the dims of a shape that the library filled and empties it, so a second call is safe. */
OPENVINO_C_API(ov_status_e) ov_shape_free(ov_shape_t *shape);
