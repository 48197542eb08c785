/* The parts that the attention ops share. Split tensors are [batch, heads, length, depth], and
 * merged ones [batch, length, heads * depth]. */
#pragma once

#include "formats/onnx/lowering.h"

value *split_heads(graph *g, value *x, int64_t heads);
value *merge_heads(graph *g, value *x);
/* Repeats each head of a split tensor until there are as many as `like` has. */
value *repeat_heads(graph *g, value *x, value *like);
/* Appends a split tensor to the past ones, if there are any. */
value *after_past(graph *g, value *past, value *x);

/* Multiplies `x` by `scale`, or for 0 by one over the root of the depth of `query`. */
value *scale_by_depth(graph *g, value *x, double scale, value *query);
/* The scaled products of queries and keys: [batch, heads, queries, keys]. */
value *attention_scores(graph *g, value *query, value *key, double scale);
/* cap * tanh(scores / cap), or the scores themselves for a cap of 0. */
value *cap_scores(graph *g, value *scores, double cap);

/* Boolean masks, which broadcast against the scores. NULL allows everything. */
value *both_allow(graph *g, value *a, value *b);
/* Keys from `left` before to `right` after each query, where negative means no limit. Query 0 is at
 * key `offset`: NULL for 0, or one number for all the batch or for each entry. */
value *window_mask(graph *g, value *query, value *key, value *offset, int64_t left, int64_t right);
/* Compares each key's position with one number for each batch entry. */
value *length_mask(graph *g, const char *comparison, value *key, value *lengths);
/* `bias`, which may be NULL, with `blocked` added where `allowed` is false. */
value *mask_bias(graph *g, value *bias, value *allowed, element_type type, double blocked);

/* Turns pairs of the leading features of a split tensor by angles [batch, length, pairs]. */
value *rotate_pairs(graph *g, value *x, value *cos, value *sin, bool interleaved);
