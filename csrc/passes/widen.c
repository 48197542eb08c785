/* Computes in a wider type whatever an op cannot compute in its own. A narrow real stays wide from
 * one such op to the next, and through the ops between that only move elements, so it is rounded
 * only where it is needed in its own type. Integers are narrowed at once, because they wrap. */
#include "ops/math.h"
#include "passes/pass.h"

typedef struct widening {
    value **wide;      /* by old id: a wide version, if one has been made */
    bool *is_computed; /* by old id: the narrow version is made from the wide one */
} widening;

static bool lacks_type(const node *n) {
    return n->op->native_types && n->in_count && !type_in(n->in[0]->type, n->op->native_types);
}

/* The first type that `op` computes in and that holds every value of `type`, or DYNAMIC. */
static element_type wider_type(const op_def *op, element_type type) {
    const size_t bits = type_bits(type);
    const bool whole = type_is_integer(type) || type == BOOLEAN;
    if (!whole && (!type_is_real(type) || type == F64)) return DYNAMIC;
    const struct {
        element_type type;
        bool fits;
    } choices[] = {
        {I32, whole && bits < 32}, {I64, whole && bits < 64}, {F32, bits <= 16}, {F64, bits <= 32}};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i].fits && type_in(choices[i].type, op->native_types)) return choices[i].type;
    return DYNAMIC;
}

static value *wide_input(rewrite *r, const value *old, element_type wide) {
    value **known = &((widening *)r->context)->wide[old->id];
    if (!*known || (*known)->type != wide) *known = converted(r->to, rewrite_get(r, old), wide);
    return *known;
}

/* Whether input `index` holds elements of the op's own type, rather than sizes or indices. */
static bool carries_data(const node *n, size_t index, element_type narrow) {
    return n->in[index]->type == narrow && !input_in(index, n->op->shape_inputs);
}

static bool rebuild_wide(rewrite *r, const node *n, element_type narrow, element_type wide) {
    widening *w = r->context;
    value **in = graph_alloc(r->to, n->in_count, sizeof(value *));
    if (!in) return false;
    for (size_t i = 0; i < n->in_count; i++)
        in[i] =
            carries_data(n, i, narrow) ? wide_input(r, n->in[i], wide) : rewrite_get(r, n->in[i]);
    const node *made = graph_add_named(r->to, n->op, n->name, in, n->in_count, n->attrs);
    for (size_t i = 0; i < n->out_count; i++) {
        const value *old = n->out[i];
        value *y = node_output(made, i);
        if (y->type == old->type) {
            rewrite_set(r, old, y);
            continue;
        }
        /* An empty minimum or maximum is the narrow type's bound, not the wide one's. */
        if (type_is_integer(narrow) && (n->op == &op_reduce_min || n->op == &op_reduce_max)) {
            const double range = (double)((uint64_t)1 << type_bits(narrow));
            const double low = type_in(narrow, TYPES_SIGNED) ? -range / 2 : 0;
            y = OP_WITH(r->to, &op_clamp, ATTRS(A_REAL("min", low), A_REAL("max", low + range - 1)),
                        y);
        }
        rewrite_set(r, old, converted(r->to, y, old->type));
        if (!type_is_real(old->type) || y->type != F32) continue;
        w->wide[old->id] = y;
        w->is_computed[old->id] = true;
    }
    return true;
}

/* A moved input of `n` that was computed wide, or NULL. */
static const value *moves_wide_value(const widening *w, const node *n) {
    const uint32_t moved = n->op == &op_select      ? INPUT(1) | INPUT(2)
                           : n->op->flags & OP_VIEW ? INPUT(0)
                                                    : n->op->moved_inputs;
    for (size_t i = 0; i < n->in_count; i++)
        if (input_in(i, moved) && w->is_computed[n->in[i]->id]) return n->in[i];
    return NULL;
}

static bool widen_node(rewrite *r, const node *n) {
    const widening *w = r->context;
    if (lacks_type(n)) {
        const element_type narrow = n->in[0]->type, wide = wider_type(n->op, narrow);
        return wide != DYNAMIC && rebuild_wide(r, n, narrow, wide);
    }
    if (n->in_count && w->is_computed[n->in[0]->id]) {
        value *x = w->wide[n->in[0]->id];
        const bool to_real = n->op == &op_convert && type_is_real(n->out[0]->type);
        if (to_real) return rewrite_set(r, n->out[0], converted(r->to, x, n->out[0]->type));
        if (n->op->flags & OP_SHAPE_ONLY) return rebuild_wide(r, n, n->in[0]->type, x->type);
    }
    const value *moved = moves_wide_value(w, n);
    const bool moves_f32 = !n->op->native_types || type_in(F32, n->op->native_types);
    return moved && moves_f32 && rebuild_wide(r, n, moved->type, F32);
}

static ov_status_e widen(graph **g, pass_context *context) {
    (void)context;
    widening w = {mem_zalloc((*g)->value_count, sizeof(value *)),
                  mem_zalloc((*g)->value_count, sizeof(bool))};
    const ov_status_e status =
        w.wide && w.is_computed ? graph_apply(g, widen_node, &w) : fail_no_memory();
    mem_free((void *)w.wide);
    mem_free(w.is_computed);
    return status;
}

const pass_def pass_widen = {.required = true, .wants = lacks_type, .run = widen};
