/* What has been packed so far in one compilation, so that weights with several readers are packed
 * once. The readers may be in different bodies: both branches of a merged decoder use them all. */
#pragma once

#include "passes/pass.h"

/* The packed weights, and a table that goes with them. Both are constants. */
typedef struct packed_weights {
    value *weights, *table;
} packed_weights;

/* New constants in `g` on what was made of the constant `stored`; NULLs if nothing was. `form`
 * tells apart the ways in which one constant may be packed. */
packed_weights weight_memo_recall(pass_context *context, graph *g, const value *stored, int form);
void weight_memo_keep(pass_context *context, graph *g, const value *stored, int form,
                      packed_weights made);
void weight_memo_free(struct weight_memo *memo);
