#include "passes/row_subset.h"

#include "ops/movement.h"
#include "passes/pass.h"
#include "passes/strided_view.h"

int row_axis(const shape *s, size_t rows) {
    size_t product = 1;
    for (int axis = 0; axis < s->rank && s->dims[axis] > 0 && product < rows; axis++) {
        product *= (size_t)s->dims[axis];
        if (product == rows) return axis;
    }
    return -1;
}

bool attention_reads_rows(const node *n, size_t input, size_t rows) {
    const attention_form f = attention_form_of(n);
    const head_strides *s = &f.strides[input];
    const bool is_query = input == ATTENTION_Q;
    const int64_t length = is_query ? f.queries : f.keys,
                  width = input == ATTENTION_V ? f.value_depth : f.depth;
    if ((is_query ? f.lists_queries : f.lists_keys) || (size_t)(f.batch * length) != rows ||
        row_axis(&n->in[input]->shape, rows) < 0)
        return false;
    return (size_t)s->row * rows == value_count(n->in[input]) &&
           (f.batch == 1 || s->batch == length * s->row) &&
           s->offset + (f.heads - 1) * s->head + (width - 1) * s->element < s->row;
}

static bool gather_picks_rows(const node *n, int axis, size_t rows, bool *picked) {
    const int64_t length = n->in[0]->shape.dims[axis];
    int64_t along, index;
    if (!n->in[1]->data || attr_int(n, "batch_dims") != 0 || !value_int_at(n->in[2], 0, &along))
        return false;
    if (along != axis && along + n->in[0]->shape.rank != axis) return false;
    for (size_t i = 0; value_int_at(n->in[1], i, &index); i++) {
        if (index < -length || index >= length) return false;
        for (size_t row = (size_t)(index < 0 ? index + length : index); picked && row < rows;
             row += (size_t)length)
            picked[row] = true;
    }
    return true;
}

bool node_picks_rows(const node *n, size_t rows, bool *picked) {
    const int axis =
        n->op == &op_gather || n->op == &op_slice ? row_axis(&n->in[0]->shape, rows) : -1;
    if (axis < 0) return false;
    if (n->op == &op_gather) return gather_picks_rows(n, axis, rows, picked);
    int64_t starts[MAX_RANK];
    shape lengths;
    const int64_t length = n->in[0]->shape.dims[axis];
    if (!value_is_box(n->out[0], starts, &lengths) || lengths.dims[axis] == length) return false;
    for (size_t row = 0; picked && row < rows; row += (size_t)length)
        for (int64_t i = 0; i < lengths.dims[axis]; i++)
            picked[row + (size_t)(starts[axis] + i)] = true;
    return true;
}

value *row_list(graph *g, const bool *marked, size_t rows) {
    int64_t count = 0;
    for (size_t row = 0; row < rows; row++) count += marked[row];
    void *data;
    value *list = graph_add_blank(g, I64, &SHAPE(count), &data);
    int64_t *next = data;
    for (size_t row = 0; next && row < rows; row++)
        if (marked[row]) *next++ = (int64_t)row;
    return list;
}

typedef enum { BY_ROW, SHARED, MIXED } input_role;

/* How a node whose output has rows reads an input. */
static input_role role_of(const node *n, size_t input, size_t rows) {
    const shape *out = &n->out[0]->shape, *in = &n->in[input]->shape;
    const int axis = row_axis(in, rows), within = out->rank - 1 - row_axis(out, rows);
    if (n->op == &op_attention)
        return input != ATTENTION_Q                                                      ? SHARED
               : attention_form_of(n).heads_last && attention_reads_rows(n, input, rows) ? BY_ROW
                                                                                         : MIXED;
    if (n->op->flags & OP_VIEW) return input ? SHARED : axis >= 0 ? BY_ROW : MIXED;
    if (!(n->op->flags & OP_ELEMENTWISE)) {
        if (!(n->op->flags & OP_ROW_WISE) || within == 0) return MIXED;
        if (input && value_is_constant(n->in[input])) return SHARED;
    }
    if (axis >= 0 && in->rank - 1 - axis == within && type_size(n->in[input]->type)) return BY_ROW;
    return shape_span(in, 0, in->rank - within) == 1 ? SHARED : MIXED;
}

static bool may_shrink(const row_subset *s, const node *n) {
    const value *out = n->out[0];
    if (n->out_count != 1 || !n->in_count || s->needs_all[out->id] || !type_size(out->type))
        return false;
    if (row_axis(&out->shape, s->rows) < 0 || !shape_is_static(&out->shape) || !value_count(out))
        return false;
    for (size_t i = 0; i < n->in_count; i++)
        if (role_of(n, i, s->rows) == MIXED) return false;
    return true;
}

ov_status_e row_subset_find(row_subset *s, const graph *g, size_t rows, row_tolerance tolerates,
                            void *context) {
    *s = (row_subset){.graph = g, .rows = rows};
    s->needs_all = arena_alloc(&s->memory, g->value_count, sizeof(bool));
    s->shrinks = arena_alloc(&s->memory, g->node_count, sizeof(bool));
    s->compact = arena_alloc(&s->memory, g->value_count, sizeof(void *));
    if (!s->needs_all || !s->shrinks || !s->compact) return fail_no_memory();
    for (size_t i = 0; i < g->output_count; i++) s->needs_all[g->outputs[i].value->id] = true;
    for (size_t at = g->node_count; at--;) {
        const node *n = g->nodes[at];
        if (!n->live) continue;
        s->shrinks[at] = may_shrink(s, n);
        for (size_t i = 0; i < n->in_count; i++) {
            if (s->shrinks[at] && role_of(n, i, rows) == BY_ROW) continue;
            if (s->shrinks[at] && (n->op->flags & OP_ROW_WISE) && value_is_constant(n->in[i]))
                s->work += (double)rows * (double)value_count(n->in[i]);
            if ((s->shrinks[at] && n->op != &op_attention) || !tolerates(context, n, i))
                s->needs_all[n->in[i]->id] = true;
        }
    }
    return OK;
}

/* `s` with `count` rows. */
static shape with_rows(const shape *s, size_t rows, int64_t count) {
    shape result = *s;
    const int axis = row_axis(s, rows);
    for (int i = 0; i <= axis; i++) result.dims[i] = i == axis ? count : 1;
    return result;
}

static value *compact_of(rewrite *r, const value *v) {
    row_subset *s = r->context;
    if (s->compact[v->id]) return s->compact[v->id];
    const shape flat = with_rows(&v->shape, s->rows, (int64_t)s->rows);
    value *whole = pass_reshape(r->to, rewrite_get(r, v), &flat);
    return s->compact[v->id] = OP(r->to, &op_gather, whole, s->listed,
                                  graph_add_int(r->to, row_axis(&v->shape, s->rows)));
}

static value *whole_of(rewrite *r, const value *v) {
    row_subset *s = r->context;
    if (r->map[v->id] || !s->compact[v->id]) return rewrite_get(r, v);
    graph *g = r->to;
    const shape flat = with_rows(&v->shape, s->rows, (int64_t)s->rows);
    value *zeros = OP(g, &op_broadcast, graph_add_scalar(g, v->type, 0),
                      graph_add_ints(g, flat.dims, (size_t)flat.rank));
    value *filled = OP(g, &op_scatter_update, zeros, s->listed, s->compact[v->id],
                       graph_add_int(g, row_axis(&v->shape, s->rows)));
    return r->map[v->id] = pass_reshape(g, filled, &v->shape);
}

static shape compact_shape(const row_subset *s, const value *v) {
    return with_rows(&v->shape, s->rows, shape_dim(&s->listed->shape, 0));
}

static bool visit_attention(rewrite *r, const node *n) {
    row_subset *s = r->context;
    attention_form form = attention_form_of(n);
    const bool queries = s->shrinks[n->id];
    const bool keys =
        !s->needs_all[n->in[ATTENTION_K]->id] || !s->needs_all[n->in[ATTENTION_V]->id];
    value *in[ATTENTION_INPUTS];
    for (size_t i = 0; i < ATTENTION_INPUTS; i++) {
        const bool is_compact = i == ATTENTION_Q ? queries : i < ATTENTION_MASK && keys;
        in[i] = is_compact ? compact_of(r, n->in[i]) : whole_of(r, n->in[i]);
    }
    if (queries) in[ATTENTION_QUERY_ROWS] = s->listed;
    if (keys) in[ATTENTION_KEY_ROWS] = s->listed;
    form.lists_queries |= queries;
    form.lists_keys |= keys;
    value *y = attention_add(r->to, n->name, &form, attr_real(n, "scale"), in);
    if (!queries) return rewrite_set(r, n->out[0], y);
    const shape wanted = compact_shape(s, n->out[0]);
    s->compact[n->out[0]->id] = pass_reshape(r->to, y, &wanted);
    return true;
}

bool row_subset_visit(rewrite *r, const node *n) {
    row_subset *s = r->context;
    if (r->map[n->out[0]->id]) return true;
    if (n->op == &op_attention) return visit_attention(r, n);
    if (!s->shrinks[n->id]) {
        for (size_t i = 0; i < n->in_count; i++) whole_of(r, n->in[i]);
        return false;
    }
    const shape wanted = compact_shape(s, n->out[0]);
    if (n->op->flags & OP_VIEW) {
        s->compact[n->out[0]->id] = pass_reshape(r->to, compact_of(r, n->in[0]), &wanted);
        return true;
    }
    value **in = graph_alloc(r->to, n->in_count, sizeof(void *));
    for (size_t i = 0; in && i < n->in_count; i++)
        in[i] = role_of(n, i, s->rows) == BY_ROW ? compact_of(r, n->in[i]) : whole_of(r, n->in[i]);
    s->compact[n->out[0]->id] = repeated_on(r->to, n, in, n->in_count);
    return true;
}
