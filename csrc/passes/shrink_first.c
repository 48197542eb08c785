/* Moves the reversal or trimming of an image's channels behind a resize that shrinks it, where it
 * has far fewer pixels to copy. */
#include "ops/image.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/pass.h"

enum { LONGEST_CHAIN = 4 };

static bool shrinks(const node *n) {
    return n->op == &op_interpolate && n->in_count == 3 && interpolation_is_unpadded(n) &&
           value_count(n->out[0]) <= value_count(n->in[0]) / 2;
}

/* Whether `n` slices one axis that `resize` does not name, and keeps most of it. */
static bool picks_channels(const node *n, const node *resize) {
    const int rank = resize->in[0]->shape.rank;
    int64_t axis, resized;
    if (n->op != &op_slice || n->in_count < 5 || value_count(n->in[4]) != 1 ||
        !value_int_at(n->in[4], 0, &axis) || 4 * value_count(n->out[0]) < 3 * value_count(n->in[0]))
        return false;
    for (size_t i = 0; i < value_count(resize->in[2]); i++)
        if (!value_int_at(resize->in[2], i, &resized) || (resized - axis) % rank == 0) return false;
    return true;
}

/* The conversions and slices before `resize`, last first, as far as the earliest slice. */
static size_t find_chain(const node *resize, const node **chain) {
    size_t length = 0;
    const value *x = resize->in[0];
    for (size_t i = 0; i < LONGEST_CHAIN && x->uses == 1; i++, x = x->producer->in[0]) {
        chain[i] = x->producer;
        if (picks_channels(chain[i], resize))
            length = i + 1;
        else if (chain[i]->op != &op_convert)
            break;
    }
    return length;
}

static bool wants_reordering(const node *n) {
    const node *chain[LONGEST_CHAIN];
    return shrinks(n) && find_chain(n, chain) > 0;
}

static value *applied(rewrite *r, const node *n, value *x) {
    value *in[5] = {x};
    for (size_t i = 1; i < n->in_count; i++) in[i] = rewrite_get(r, n->in[i]);
    return repeated_on(r->to, n, in, n->in_count);
}

static bool reorder(rewrite *r, const node *n) {
    const node *chain[LONGEST_CHAIN];
    const size_t length = shrinks(n) ? find_chain(n, chain) : 0;
    if (length == 0) return false;
    value *x = rewrite_get(r, chain[length - 1]->in[0]);
    for (size_t i = length; i-- > 0;)
        if (chain[i]->op == &op_convert) x = applied(r, chain[i], x);
    x = applied(r, n, x);
    for (size_t i = length; i-- > 0;)
        if (chain[i]->op == &op_slice) x = applied(r, chain[i], x);
    return rewrite_set(r, n->out[0], x);
}

const pass_def pass_shrink_first = {.wants = wants_reordering, .visit = reorder};
