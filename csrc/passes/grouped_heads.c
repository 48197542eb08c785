/* In a decoding step of grouped-query attention, the heads that share keys and values become the
 * queries of one head. The cache is then read once, and is not repeated for each of them. */
#include "ops/attention.h"
#include "ops/movement.h"
#include "passes/pass.h"

/* Keys or values as they were before each head was repeated `repeats` times. */
typedef struct shared_operand {
    const value *source;
    head_strides strides;
    int64_t repeats;
} shared_operand;

/* The one axis that a Broadcast stretches, or -1. */
static int stretched_axis(const node *n) {
    const shape *from = &n->in[0]->shape, *to = &n->out[0]->shape;
    int found = -1;
    if (n->op != &op_broadcast || from->rank != to->rank) return -1;
    for (int axis = 0; axis < to->rank; axis++) {
        if (from->dims[axis] == to->dims[axis]) continue;
        if (found >= 0) return -1;
        found = axis;
    }
    return found;
}

static bool find_shared(const node *n, const attention_form *form, int input, shared_operand *out) {
    const value *v = n->in[input];
    head_strides s = form->strides[input];
    if (s.head == 0) {
        *out = (shared_operand){v, s, form->heads};
        return true;
    }
    while (v->producer->op->flags & OP_VIEW) v = v->producer->in[0];
    const int axis = v->producer->in_count ? stretched_axis(v->producer) : -1;
    if (axis < 0) return false;
    const int64_t repeats = v->shape.dims[axis];
    const int64_t block = (int64_t)shape_span(&v->shape, axis + 1, v->shape.rank);
    const int64_t depth = input == ATTENTION_K ? form->depth : form->value_depth;
    if (s.head != block || form->heads % repeats || s.batch % (repeats * block) || s.row < 0 ||
        s.element < 0 || s.offset + (form->keys - 1) * s.row + (depth - 1) * s.element >= block)
        return false;
    s.batch /= repeats;
    *out = (shared_operand){v->producer->in[0], s, repeats};
    return true;
}

static bool find_groups(const node *n, shared_operand *keys, shared_operand *values) {
    if (n->op != &op_attention) return false;
    const attention_form form = attention_form_of(n);
    return form.queries == 1 && form.heads > 1 && !form.lists_queries && !form.lists_keys &&
           find_shared(n, &form, ATTENTION_K, keys) && find_shared(n, &form, ATTENTION_V, values) &&
           keys->repeats == values->repeats;
}

static bool has_groups(const node *n) {
    shared_operand keys, values;
    return find_groups(n, &keys, &values);
}

static bool group_heads(rewrite *r, const node *n) {
    shared_operand keys, values;
    if (!find_groups(n, &keys, &values)) return false;
    attention_form form = attention_form_of(n);
    head_strides *query = &form.strides[ATTENTION_Q];
    form.queries = keys.repeats;
    form.heads /= keys.repeats;
    form.heads_last = false;
    query->row = query->head;
    query->head *= keys.repeats;
    form.strides[ATTENTION_K] = keys.strides;
    form.strides[ATTENTION_V] = values.strides;

    value *in[ATTENTION_INPUTS];
    for (size_t i = 0; i < ATTENTION_INPUTS; i++) in[i] = rewrite_get(r, n->in[i]);
    in[ATTENTION_K] = rewrite_get(r, keys.source);
    in[ATTENTION_V] = rewrite_get(r, values.source);
    const shape *mask = &n->in[ATTENTION_MASK]->shape;
    if (mask->dims[1] > 1)
        in[ATTENTION_MASK] =
            pass_reshape(r->to, in[ATTENTION_MASK],
                         &SHAPE(mask->dims[0], form.heads, form.queries, mask->dims[3]));
    value *y = attention_add(r->to, n->name, &form, attr_real(n, "scale"), in);
    return rewrite_set(r, n->out[0], pass_reshape(r->to, y, &n->out[0]->shape));
}

const pass_def pass_grouped_heads = {.wants = has_groups, .visit = group_heads};
