/* Attention (internal): softmax(scale Q K' + mask) V for each batch entry and head, on static
 * shapes. Q, K and V are read through strides from whatever tensors hold them. The mask is
 * [batch or 1, heads or 1, queries or 1, keys], or empty.
 *
 * Queries and keys may be listed: the operand then holds just the listed rows of batch x length,
 * in rising order, and its batch stride is not used. With listed queries the output is
 * [1, listed, heads, value_depth].
 *
 * LiveRows (internal) lists the rows of batch x length that anything depends on. Its inputs are
 * `masks` attention masks, whose open keys count; `weights` tensors, whose rows count unless they
 * are all zero; and then lists of rows. */
#pragma once

#include "graph/graph.h"

extern const op_def op_attention, op_live_rows;

enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_QUERY_ROWS,
    ATTENTION_KEY_ROWS,
    ATTENTION_INPUTS
};

/* In elements. Q's `element` is 1. */
typedef struct head_strides {
    int64_t offset, batch, head, row, element;
} head_strides;

/* The attribute "form", as integers. */
typedef struct attention_form {
    int64_t batch, heads, queries, keys, depth, value_depth;
    head_strides strides[ATTENTION_MASK];
    int64_t
        heads_last; /* the output is [batch, queries, heads, ..], not [batch, heads, queries, ..] */
    int64_t zeroes_nan; /* a row of weights that is NaN becomes 0 */
    int64_t lists_queries, lists_keys;
} attention_form;

attention_form attention_form_of(const node *n);
value *attention_add(graph *g, const char *name, const attention_form *form, double scale,
                     value *const in[ATTENTION_INPUTS]);
