/* Row-major indexing and NumPy's broadcasting, as the runtime itself does them.
 *
 * An index has one coordinate for each axis, and may be NULL if there are none. Offsets and strides
 * count elements. A shape has at most 16 axes and 2^48 elements. */
#pragma once

#include "openvino/c/ov_partial_shape.h"

/* The number of elements: 1 for rank 0, and 0 if any axis is empty. */
OPENVINO_C_API(ov_status_e) pyov_shape_count(ov_shape_t shape, int64_t *count);

/* Fills one stride for each axis. */
OPENVINO_C_API(ov_status_e) pyov_shape_strides(ov_shape_t shape, int64_t *strides);

/* Steps to the next index, last axis fastest. After the last one, `*more` is false and the index is
 * the first again. These calls give OUT_OF_BOUNDS for an index or offset that names no element. */
OPENVINO_C_API(ov_status_e) pyov_index_next(ov_shape_t shape, int64_t *index, bool *more);

OPENVINO_C_API(ov_status_e)
pyov_index_to_offset(ov_shape_t shape, const int64_t *index, int64_t *offset);

OPENVINO_C_API(ov_status_e)
pyov_index_from_offset(ov_shape_t shape, int64_t offset, int64_t *index);

/* The offset that an index into a broadcast of `shape` reads. The index has `rank` coordinates, no
 * fewer than the shape has axes. Extra leading ones are ignored, as are those on axes of length 1.
 */
OPENVINO_C_API(ov_status_e)
pyov_index_broadcast_offset(ov_shape_t shape, int64_t rank, const int64_t *index, int64_t *offset);

/* The shape that both broadcast to, for ov_shape_free; or PARAMETER_MISMATCH. */
OPENVINO_C_API(ov_status_e) pyov_shape_broadcast(ov_shape_t a, ov_shape_t b, ov_shape_t *result);

/* The tightest bounds on the broadcast of any two shapes that fit `a` and `b`, for
 * ov_partial_shape_free; or PARAMETER_MISMATCH if no two such shapes broadcast. */
OPENVINO_C_API(ov_status_e)
pyov_partial_shape_broadcast(ov_partial_shape_t a, ov_partial_shape_t b,
                             ov_partial_shape_t *result);
