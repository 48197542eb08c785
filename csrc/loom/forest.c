/* Recording many calls from arrays, children before their parents. */
#include "loom/schedule.h"

enum { UNSEEN = -1, ON_STACK = -2 };

typedef struct forest_walk {
    schedule *s;
    const pyov_forest_t *forest;
    int64_t *firsts;             /* by node: its first value, UNSEEN or ON_STACK */
    uint32_t *starts, *children; /* node i has children[starts[i]] up to children[starts[i + 1]] */
    uint32_t *cursors;           /* by node: the next of those to visit */
    uint32_t *ranks;             /* by node: its position among the nodes of its rule */
    uint32_t *rule_sizes, *stack;
} forest_walk;

static const loom_op *op_of(const forest_walk *w, size_t node) {
    return &w->s->loom->ops[w->forest->rules[w->forest->node_rules[node]].op];
}

static ov_status_e check_rule(const forest_walk *w, size_t index) {
    const pyov_forest_rule_t *rule = &w->forest->rules[index];
    const loom *l = w->s->loom;
    const loom_op *op = &l->ops[rule->op];
    if ((unsigned)rule->children > PYOV_REDUCE_MAX)
        return fail(INVALID_C_PARAM, "there is no reduction %d", (int)rule->children);
    if (rule->column_count > op->input_count)
        return fail(PARAMETER_MISMATCH, "expected at most %zu columns, got %zu", op->input_count,
                    rule->column_count);
    for (size_t i = 0; i < rule->column_count; i++) {
        const tensor *column = (const tensor *)rule->columns[i];
        ov_status_e status = kind_check_stack(&l->kinds[op->input_kinds[i]], column);
        const size_t rows = (size_t)shape_dim(&column->shape, 0);
        if (status == OK && rows != w->forest->node_count && rows != w->rule_sizes[index])
            status =
                fail(PARAMETER_MISMATCH,
                     "expected a row for each node (%zu) or for each of the op's (%zu), got %zu",
                     w->forest->node_count, (size_t)w->rule_sizes[index], rows);
        if (status != OK) return fail_within(status, "argument %zu", i);
    }
    return OK;
}

HOT static ov_status_e index_nodes(forest_walk *w) {
    const pyov_forest_t *f = w->forest;
    for (size_t i = 0; i < f->node_count; i++) {
        if ((uint64_t)f->node_rules[i] >= f->rule_count)
            return fail(OUT_OF_BOUNDS, "node %zu: expected an op below %zu, got %" PRId64, i,
                        f->rule_count, f->node_rules[i]);
        w->ranks[i] = w->rule_sizes[f->node_rules[i]]++;
        w->firsts[i] = UNSEEN;
    }
    for (size_t i = 0; i < f->rule_count; i++) {
        if (f->rules[i].op >= w->s->loom->op_count)
            return fail(OUT_OF_BOUNDS, "rule %zu: there is no op %zu", i, f->rules[i].op);
        const ov_status_e status = check_rule(w, i);
        if (status != OK) return record_blame(w->s->loom, RECORD_CALL + f->rules[i].op, status);
    }
    return OK;
}

HOT static ov_status_e index_edges(forest_walk *w) {
    const pyov_forest_t *f = w->forest;
    for (size_t i = 0; i < f->edge_count; i++) {
        if ((uint64_t)f->edge_parents[i] >= f->node_count ||
            (uint64_t)f->edge_children[i] >= f->node_count)
            return fail(OUT_OF_BOUNDS,
                        "expected nodes below %zu, got the parent %" PRId64
                        " and its child %" PRId64,
                        f->node_count, f->edge_parents[i], f->edge_children[i]);
        w->starts[f->edge_parents[i] + 1]++;
    }
    for (size_t i = 0; i < f->node_count; i++) w->cursors[i] = w->starts[i + 1] += w->starts[i];
    for (size_t i = f->edge_count; i-- > 0;)
        w->children[--w->cursors[f->edge_parents[i]]] = (uint32_t)f->edge_children[i];
    return OK;
}

HOT static ov_status_e add_columns(const forest_walk *w, size_t node,
                                   const pyov_forest_rule_t *rule) {
    for (size_t i = 0; i < rule->column_count; i++) {
        const tensor *column = (const tensor *)rule->columns[i];
        const uint32_t kind = op_of(w, node)->input_kinds[i];
        const bool by_node = (size_t)column->shape.dims[0] == w->forest->node_count;
        const size_t offset = (by_node ? node : w->ranks[node]) * w->s->loom->kinds[kind].bytes;
        TRY(schedule_add_constant(w->s, kind,
                                  offset ? (char *)column->data + offset : column->data));
    }
    return OK;
}

static ov_status_e reduce_children(const forest_walk *w, size_t node,
                                   const pyov_forest_rule_t *rule) {
    const loom_op *op = op_of(w, node);
    const uint32_t *children = w->children + w->starts[node];
    const size_t count = w->starts[node + 1] - w->starts[node];
    const size_t outputs = op->input_count - rule->column_count;
    for (size_t i = 0; i < count; i++)
        if (op_of(w, children[i])->output_count != outputs)
            return fail(PARAMETER_MISMATCH, "expected children with %zu outputs, got one with %zu",
                        outputs, op_of(w, children[i])->output_count);
    for (size_t output = 0; output < outputs; output++) {
        uint32_t *payload;
        TRY(schedule_begin(w->s, rule->children, 1 + count, &payload));
        payload[0] = op->input_kinds[rule->column_count + output];
        for (size_t i = 0; i < count; i++)
            payload[1 + i] = (uint32_t)((size_t)w->firsts[children[i]] + output);
        TRY(schedule_commit(w->s));
    }
    return OK;
}

/* The arguments are the values that are made here, and then those of children that stay apart. */
HOT static ov_status_e add_node(const forest_walk *w, size_t node) {
    const pyov_forest_rule_t *rule = &w->forest->rules[w->forest->node_rules[node]];
    const size_t own = w->s->used.values;
    TRY(add_columns(w, node, rule));
    const ov_status_e status = rule->children ? reduce_children(w, node, rule) : OK;
    if (status != OK) return record_blame(w->s->loom, RECORD_CALL + rule->op, status);
    const size_t first = w->s->used.values;
    const uint32_t *child = w->children + w->starts[node];
    const uint32_t *end = rule->children ? child : w->children + w->starts[node + 1];
    size_t length = first - own;
    for (const uint32_t *c = child; c < end; c++) length += op_of(w, *c)->output_count;
    uint32_t *payload;
    TRY(schedule_begin(w->s, RECORD_CALL + rule->op, length, &payload));
    for (size_t value = own; value < first; value++) *payload++ = (uint32_t)value;
    for (; child < end; child++)
        for (size_t i = 0, count = op_of(w, *child)->output_count; i < count; i++)
            *payload++ = (uint32_t)((size_t)w->firsts[*child] + i);
    w->firsts[node] = (int64_t)first;
    return schedule_commit(w->s);
}

HOT static ov_status_e add_subtree(const forest_walk *w, size_t root) {
    w->stack[0] = (uint32_t)root;
    for (size_t height = 1; height;) {
        const size_t node = w->stack[height - 1];
        w->firsts[node] = ON_STACK;
        if (w->cursors[node] == w->starts[node + 1]) {
            const ov_status_e status = add_node(w, node);
            if (status != OK) return fail_within(status, "node %zu", node);
            height--;
            continue;
        }
        const uint32_t child = w->children[w->cursors[node]++];
        if (w->firsts[child] == ON_STACK)
            return fail(PARAMETER_MISMATCH, "node %" PRIu32 " is its own descendant", child);
        if (w->firsts[child] == UNSEEN) w->stack[height++] = child;
    }
    return OK;
}

static ov_status_e add_all(forest_walk *w) {
    TRY(index_nodes(w));
    TRY(index_edges(w));
    for (size_t i = 0; i < w->forest->node_count; i++)
        if (w->firsts[i] == UNSEEN) TRY(add_subtree(w, i));
    return OK;
}

ov_status_e schedule_add_forest(schedule *s, const pyov_forest_t *f, int64_t *firsts) {
    const size_t nodes = f->node_count;
    if (nodes > MAX_WORDS || f->edge_count > MAX_WORDS || f->rule_count > MAX_WORDS)
        return fail(OUT_OF_BOUNDS, "expected at most %d nodes, edges and rules", MAX_WORDS);
    forest_walk w = {.s = s, .forest = f, .firsts = firsts};
    w.starts = mem_zalloc(4 * nodes + 1 + f->edge_count + f->rule_count, sizeof(uint32_t));
    if (!w.starts) return fail_no_memory();
    w.cursors = w.starts + nodes + 1;
    w.ranks = w.cursors + nodes;
    w.stack = w.ranks + nodes;
    w.children = w.stack + nodes;
    w.rule_sizes = w.children + f->edge_count;
    const schedule_extent before = s->used;
    const ov_status_e status = add_all(&w);
    if (status != OK) s->used = before;
    mem_free(w.starts);
    return status;
}
