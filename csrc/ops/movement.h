/* Ops that compute shapes, or move, pick or resample elements. Inputs in brackets are optional. */
#pragma once

#include "graph/graph.h"

/* ShapeOf(x; output_type), Reshape(x, dims; special_zero), Squeeze(x, [axes]; allow_axis_skip),
 * Unsqueeze(x, axes), Identity(x). */
extern const op_def op_shape_of, op_reshape, op_squeeze, op_unsqueeze, op_identity;

/* Transpose(x, order), DepthToSpace and SpaceToDepth(x; mode, block_size), ShuffleChannels(x; axis,
 * group), SpaceToBatch and BatchToSpace(x, blocks, begin, end). */
extern const op_def op_transpose, op_depth_to_space, op_space_to_depth, op_shuffle_channels,
    op_space_to_batch, op_batch_to_space;

/* Whether a Transpose's order is known. It has an entry for each axis of the output. */
bool transpose_order(const node *n, int *order);

/* Concat(x...; axis), Split(x, axis; num_splits), VariadicSplit(x, axis, lengths). */
extern const op_def op_concat, op_split, op_variadic_split;

/* Slice(x, start, stop, step, [axes]), StridedSlice(x, begin, end, [stride]; five masks),
 * SliceScatter(x, updates, start, stop, step, [axes]), Reverse(x, axes; mode). */
extern const op_def op_slice, op_strided_slice, op_slice_scatter, op_reverse;

/* Broadcast(x, dims, [axes]; mode), Tile(x, repeats), Pad(x, begin, end, [value]; pad_mode),
 * Roll(x, shifts, axes), ReverseSequence(x, lengths; batch_axis, seq_axis). */
extern const op_def op_broadcast, op_tile, op_pad, op_roll, op_reverse_sequence;

/* Whether `n` is a Broadcast that lines axes up as NumPy does. */
bool broadcast_aligns_last_axes(const node *n);
/* Whether `n` is an elementwise op that lines its inputs up in the same way. */
bool node_broadcasts_like_numpy(const node *n);

/* Range(start, stop, step; output_type), OneHot(indices, depth, on, off; axis,
 * negative_indices_mode), Eye(rows, columns, diagonal, [batch]; output_type). */
extern const op_def op_range, op_one_hot, op_eye;

/* Gather(x, indices, axis; batch_dims), GatherElements(x, indices; axis), GatherND(x, indices;
 * batch_dims). Indices may count from the end; one out of range is an OUT_OF_BOUNDS error. */
extern const op_def op_gather, op_gather_elements, op_gather_nd;

/* ScatterUpdate(x, indices, updates, axis), ScatterElementsUpdate(x, indices, updates, axis;
 * reduction, use_init_val), ScatterNDUpdate(x, indices, updates; reduction). */
extern const op_def op_scatter_update, op_scatter_elements_update, op_scatter_nd_update;

/* NonZero(x; output_type), Unique(x, [axis]; sorted, index_element_type, count_element_type),
 * NonMaxSuppression(boxes, scores, [limit, iou, score, sigma]; box_encoding,
 * sort_result_descending, output_type). */
extern const op_def op_non_zero, op_unique, op_non_max_suppression;

/* Interpolate(x, scales or sizes, [axes]; ...), GridSample(x, grid; align_corners, mode,
 * padding_mode), ROIAlign(x, boxes, batches; ...), Col2Im(x, size, kernel; ...). */
extern const op_def op_interpolate, op_grid_sample, op_roi_align, op_col2im;

/* RandomUniform(dims, min, max; ...), Multinomial(probabilities, samples; ...). */
extern const op_def op_random_uniform, op_multinomial;

/* Each takes (x, axes, [sizes]). Complex numbers lie along a last axis of length 2. */
extern const op_def op_dft, op_idft, op_rdft, op_irdft;
