/* Building graphs from ops named as in OpenVINO, for the readers that expand one op into several.
 *
 * As in all building, a failure is recorded in the graph and gives a placeholder. Sizes are always
 * read through ShapeOf, so that what is built still holds after a reshape; ranks are taken as they
 * are, where they are known. A "dims" value is an i64 vector. */
#pragma once

#include "graph/graph.h"

/* Records a failure with a message, unless the graph has one already, and gives the placeholder. */
#define REFUSE(g, as, ...) graph_fail(g, fail(as, __VA_ARGS__))

node *emit(graph *g, const char *op, value *const *in, size_t in_count, const attr *attrs);
value *emit_unary(graph *g, const char *op, value *x);
value *emit_binary(graph *g, const char *op, value *a, value *b);
#define EMIT_WITH(g, op, attrs, ...) (emit(g, op, VALUES(__VA_ARGS__), attrs)->out[0])
#define EMIT(g, op, ...) EMIT_WITH(g, op, NULL, __VA_ARGS__)

/* A scalar of the type of `like`. */
value *scalar_like(graph *g, const value *like, double x);
/* The op on `a` and a scalar of its type. */
value *emit_with_scalar(graph *g, const char *op, value *a, double b);
value *emit_add(graph *g, value *a, value *b);
value *emit_subtract(graph *g, value *a, value *b);
value *emit_multiply(graph *g, value *a, value *b);
/* Integers round down. */
value *emit_divide(graph *g, value *a, value *b);
/* x * factor, or x itself for a factor of 1. */
value *emit_scale(graph *g, value *x, double factor);
value *emit_select(graph *g, value *condition, value *then, value *otherwise);
value *emit_clamp(graph *g, value *x, double low, double high);
value *emit_matmul(graph *g, value *a, value *b, bool transpose_a, bool transpose_b);
value *emit_reduce(graph *g, const char *op, value *x, value *axes, bool keep_dims);
/* x itself if it has that type. */
value *emit_convert(graph *g, value *x, element_type type);

/* An i64 vector of one element. */
value *int_vector(graph *g, int64_t x);
value *shape_of(graph *g, value *x);
/* The size of one axis, and of axes first..last-1, as dims. Axes may count from the end. */
value *dim_of(graph *g, value *x, int64_t axis);
value *dims_of(graph *g, value *x, int64_t first, int64_t last);
/* The product of the elements of `dims`, as a vector of one element. */
value *product_of(graph *g, value *dims);
/* An i64 scalar. */
value *rank_of(graph *g, value *x);
/* The axes of `x` from `first`, which may count from the end, to the last. */
value *axes_from(graph *g, value *x, int64_t first);
/* The rank of `x`; if it is unknown, a refusal and 0. */
int known_rank(graph *g, const value *x);
/* `axis` counted from the front; if it is out of range or the rank unknown, a refusal and 0. */
int known_axis(graph *g, const value *x, int64_t axis);

/* A zero in `dims` means zero, or with reshape_keeping the size that `x` has there. */
value *emit_reshape(graph *g, value *x, value *dims);
value *reshape_keeping(graph *g, value *x, value *dims);
/* A constant under another shape, which stays a constant; else a Reshape. */
value *reshape_to(graph *g, value *x, const shape *s);
/* The one element of `x` as a scalar, and all its elements as a vector. */
value *as_scalar(graph *g, value *x);
value *as_vector(graph *g, value *x);
/* `x` with `count` more axes of size 1 at its end. */
value *append_axes(graph *g, value *x, int count);
/* A vector shaped to broadcast along `axis` of `x`, and of x's rank. */
value *along_axis(graph *g, value *vector, value *x, int64_t axis);
value *emit_squeeze(graph *g, value *x, int64_t axis);
value *emit_unsqueeze(graph *g, value *x, int64_t axis);
/* Gives `x` itself if no axis moves. */
value *emit_transpose(graph *g, value *x, const int64_t *order, size_t rank);
#define TRANSPOSE(g, x, ...) \
    emit_transpose(g, x, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
/* Takes axis `from` out and puts it back as axis `to`. */
value *move_axis(graph *g, value *x, int64_t from, int64_t to);
value *emit_concat(graph *g, int64_t axis, value *const *parts, size_t count);
#define CONCAT(g, axis, ...) emit_concat(g, axis, VALUES(__VA_ARGS__))
/* Equal parts of `x`, for node_output. */
node *emit_split(graph *g, value *x, int64_t axis, int64_t parts);
/* Adds `fill`, or zeros for NULL, before and after the elements of one axis. Either amount has one
 * element, and crops if it is negative. */
value *pad_axis(graph *g, value *x, int64_t axis, value *before, value *after, value *fill);
/* Elements start..stop-1 along `axis`, with Python's rules. The values have one element. */
value *emit_slice(graph *g, value *x, int64_t axis, value *start, value *stop);
value *slice_between(graph *g, value *x, int64_t axis, int64_t start, int64_t stop);
value *emit_reverse(graph *g, value *x, int64_t axis);
value *emit_gather(graph *g, value *x, value *indices, int64_t axis);
/* Broadcasts `x` and `dims` against each other. */
value *emit_expand(graph *g, value *x, value *dims);
/* The i64 vector 0..count-1, for a count of one element. */
value *emit_iota(graph *g, value *count);
