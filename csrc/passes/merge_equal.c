/* Merges nodes that must give the same result: the same op and attributes on the same inputs, and
 * constants that are small and equal or that share their storage. One hash look-up for each node.
 */
#include <string.h>

#include "passes/pass.h"

enum { SMALL_CONSTANT_BYTES = 256 };

typedef struct merging {
    const node **first; /* by node id: the earliest node that equals it */
    const node **table;
    size_t mask;
} merging;

static const value *canonical(const merging *m, const value *v) {
    return m->first[v->producer->id]->out[v->port];
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 32;
}

HOT static uint64_t mix_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, min_size(sizeof word, size - at));
        hash = mix(hash, word);
    }
    return hash;
}

/* The bytes that tell a constant or an attribute from others of its kind. */
typedef struct identity {
    const void *bytes;
    size_t size;
} identity;

static identity constant_identity(const value *v) {
    if (v->data && v->type != STRING && value_bytes(v) <= SMALL_CONSTANT_BYTES)
        return (identity){v->data, value_bytes(v)};
    return (identity){(const void *)&v->storage, sizeof(void *)};
}

static identity attr_identity(const attr *a) {
    if (a->kind == ATTR_TEXT) return (identity){a->text, a->text ? strlen(a->text) : 0};
    if (a->kind == ATTR_INTS || a->kind == ATTR_REALS)
        return (identity){a->ints, a->count * sizeof *a->ints};
    return (identity){&a->integer, sizeof a->integer};
}

static bool same_identity(identity a, identity b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

static uint64_t node_hash(const merging *m, const node *n) {
    uint64_t hash = mix(0, (uintptr_t)n->op), inputs = 0;
    if (n->op == &op_constant) {
        const value *v = n->out[0];
        const identity id = constant_identity(v);
        hash =
            mix_bytes(mix(hash, v->type), v->shape.dims, (size_t)v->shape.rank * sizeof(int64_t));
        return mix_bytes(hash, id.bytes, id.size);
    }
    for (size_t i = 0; i < n->in_count; i++)
        inputs +=
            mix(n->op->flags & OP_COMMUTATIVE ? 0 : (uint64_t)i << 32, canonical(m, n->in[i])->id);
    for (const attr *a = n->attrs; a && a->name; a++) {
        const identity id = attr_identity(a);
        hash = mix_bytes(hash, id.bytes, id.size);
    }
    return mix(hash, inputs);
}

static bool same_inputs(const merging *m, const node *a, const node *b, bool reversed) {
    for (size_t i = 0; i < a->in_count; i++)
        if (canonical(m, a->in[i]) != canonical(m, b->in[reversed ? a->in_count - 1 - i : i]))
            return false;
    return true;
}

static bool nodes_equal(const merging *m, const node *a, const node *b) {
    if (a->op != b->op || a->in_count != b->in_count || a->out_count != b->out_count) return false;
    if (a->op == &op_constant) {
        const value *x = a->out[0], *y = b->out[0];
        return x->type == y->type && shape_equal(&x->shape, &y->shape) && !x->data == !y->data &&
               same_identity(constant_identity(x), constant_identity(y));
    }
    for (size_t i = 0; a->attrs && a->attrs[i].name; i++)
        if (!same_identity(attr_identity(&a->attrs[i]), attr_identity(&b->attrs[i]))) return false;
    const bool commutes = (a->op->flags & OP_COMMUTATIVE) && a->in_count == 2;
    return same_inputs(m, a, b, false) || (commutes && same_inputs(m, a, b, true));
}

/* A body may draw random numbers. */
static bool may_merge(const node *n) {
    for (const attr *a = n->attrs; a && a->name; a++)
        if (a->kind == ATTR_GRAPH) return false;
    return n->live && n->op != &op_parameter && !(n->op->flags & OP_RANDOM);
}

/* Fills `first`, and tells whether any node repeats another. */
static bool find_repeats(const graph *g, merging *m) {
    bool found = false;
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = m->first[i] = g->nodes[i];
        if (!may_merge(n)) continue;
        size_t slot = node_hash(m, n) & m->mask;
        while (m->table[slot] && !nodes_equal(m, m->table[slot], n)) slot = (slot + 1) & m->mask;
        if (!m->table[slot]) m->table[slot] = n;
        m->first[i] = m->table[slot];
        found |= m->first[i] != n;
    }
    return found;
}

/* The repeats' names are dropped: handing on thousands to one constant would take quadratic time.
 */
static bool merge_node(rewrite *r, const node *n) {
    const merging *m = r->context;
    const bool repeats = m->first[n->id] != n;
    value *const *values = repeats ? n->out : n->in;
    for (size_t i = 0; i < (repeats ? n->out_count : n->in_count); i++)
        r->map[values[i]->id] = rewrite_get(r, canonical(m, values[i]));
    return repeats;
}

static ov_status_e merge_equal(graph **g, pass_context *context) {
    (void)context;
    size_t slots = 2;
    while (slots < 2 * (*g)->node_count) slots *= 2;
    const node **memory = (const node **)mem_zalloc(slots + (*g)->node_count, sizeof(void *));
    if (!memory) return fail_no_memory();
    merging m = {.first = memory + slots, .table = memory, .mask = slots - 1};
    const ov_status_e status = find_repeats(*g, &m) ? graph_apply(g, merge_node, &m) : OK;
    mem_free((void *)memory);
    return status;
}

const pass_def pass_merge_equal = {.run = merge_equal};
