/* Finds MatMul, scales and masks, Softmax and MatMul, and makes them one Attention, which reads
 * its operands from before the transposes that split them into heads. */
#include "kernels/attention_kernels.h"
#include "ops/attention.h"
#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/pass.h"
#include "passes/strided_view.h"

enum { MOST_TERMS = 3 };

/* Something added to the scores: `addend`, or `fill` wherever `condition` is `fills_if`. */
typedef struct mask_term {
    const value *addend, *condition;
    float fill;
    bool fills_if;
} mask_term;

typedef struct match {
    const node *scores, *mix; /* the two products */
    const value *result;
    mask_term terms[MOST_TERMS];
    size_t term_count;
    double scale;
    bool zeroes_nan, heads_last;
} match;

static bool keeps_shape(const node *n) {
    return (n->op->flags & OP_VIEW) && shape_equal(&n->in[0]->shape, &n->out[0]->shape);
}

/* Steps back over Select(IsNaN(p), 0, p), as torch writes it. */
static const value *before_nan_guard(const value *v, bool *guarded) {
    const node *n = v->producer;
    double zero;
    *guarded = n->op == &op_select && value_is_from(n->in[0], &op_is_nan) && n->in[0]->uses == 1 &&
               n->in[0]->producer->in[0] == n->in[2] && value_as_real(n->in[1], &zero) &&
               zero == 0 && shape_equal(&n->in[2]->shape, &v->shape);
    return *guarded ? n->in[2] : v;
}

/* Whether `v` may be the scores, and not the mask, of a node that gives the shape `s`. */
static bool may_be_scores(const value *v, const shape *s) {
    for (int steps = 0; steps < 2 * MOST_TERMS && v->uses == 1 && shape_equal(&v->shape, s);
         steps++) {
        const node *n = v->producer;
        if (n->op == &op_matmul) return true;
        if (!(n->op->flags & (OP_ELEMENTWISE | OP_VIEW))) return false;
        v = n->in[0];
        for (size_t i = n->in_count; i--;)
            if (n->in[i]->type == F32 && n->in[i]->uses == 1 && shape_equal(&n->in[i]->shape, s))
                v = n->in[i];
    }
    return false;
}

static const value *read_masking(const node *n, mask_term *term) {
    const shape *s = &n->out[0]->shape;
    if (n->op == &op_add) {
        const int side = !may_be_scores(n->in[0], s);
        *term = (mask_term){.addend = n->in[!side]};
        return n->in[side];
    }
    for (size_t side = 1; n->op == &op_select && side <= 2; side++) {
        double fill;
        if (!value_as_real(n->in[side], &fill) || !(fill <= MASK_FILL)) continue;
        *term = (mask_term){.condition = n->in[0], .fill = (float)fill, .fills_if = side == 1};
        return n->in[3 - side];
    }
    return NULL;
}

static bool match_scores(const value *v, match *m) {
    const shape *s = &v->shape;
    while (v && v->uses == 1 && shape_equal(&v->shape, s)) {
        const node *n = v->producer;
        double factor;
        if (n->op == &op_matmul) {
            m->scores = n;
            return true;
        }
        if (keeps_shape(n))
            v = n->in[0];
        else if (node_scales(n, &v, &factor))
            m->scale *= factor;
        else if (m->scale == 1 && m->term_count < MOST_TERMS)
            v = read_masking(n, &m->terms[m->term_count++]);
        else
            return false;
    }
    return false;
}

static void match_result(match *m) {
    const value *v = m->result = m->mix->out[0];
    while (v->uses == 1 && v->consumer && keeps_shape(v->consumer)) v = v->consumer->out[0];
    int order[MAX_RANK];
    const node *next = v->uses == 1 ? v->consumer : NULL;
    if (v->shape.rank == 3) m->heads_last = true; /* there is one head */
    if (v->shape.rank != 4 || !next || next->op != &op_transpose || !transpose_order(next, order))
        return;
    m->heads_last = order[0] == 0 && order[1] == 2 && order[2] == 1;
    if (m->heads_last) m->result = next->out[0];
}

static bool is_operand(const value *v, const shape *scores) {
    return v->shape.rank == scores->rank && value_count(v);
}

static bool match_attention(const node *n, match *m) {
    if (n->op != &op_matmul || n->in[0]->type != F32 || attr_bool(n, "transpose_a")) return false;
    *m = (match){.mix = n, .scale = 1};
    const value *p = n->in[0];
    while (p->uses == 1 && keeps_shape(p->producer)) p = p->producer->in[0];
    if (p->uses != 1) return false;
    p = before_nan_guard(p, &m->zeroes_nan);
    const shape *s = &p->shape;
    if (!value_is_from(p, &op_softmax) || p->uses != 1U + m->zeroes_nan || s->rank < 3 ||
        s->rank > 4)
        return false;
    const int64_t axis = attr_int(p->producer, "axis");
    if ((axis != -1 && axis != s->rank - 1) || !match_scores(p->producer->in[0], m)) return false;
    for (size_t i = 0; i < m->term_count; i++)
        if (shape_dim(&(m->terms[i].addend ? m->terms[i].addend : m->terms[i].condition)->shape,
                      -1) != shape_dim(s, -1))
            return false;
    for (int i = 0; i < s->rank - 2; i++)
        if (shape_dim(&n->out[0]->shape, i) != s->dims[i]) return false;
    if (!is_operand(m->scores->in[0], s) || !is_operand(m->scores->in[1], s) ||
        !is_operand(n->in[1], s) || attr_bool(m->scores, "transpose_a"))
        return false;
    match_result(m);
    return true;
}

/* `swapped`: the last two axes are elements and rows, in that order. */
static head_strides strides_of(const strided_view *view, const shape *s, bool swapped) {
    const int last = s->rank - 1;
    return (head_strides){view->offset, s->dims[0] > 1 ? view->strides[0] : 0,
                          s->rank == 4 && s->dims[1] > 1 ? view->strides[1] : 0,
                          view->strides[last - !swapped], view->strides[last - swapped]};
}

/* The last mask that was built: layers mostly share one. */
typedef struct mask_memory {
    mask_term terms[MOST_TERMS];
    size_t term_count;
    int rank;
    value *built;
} mask_memory;

static bool remembers(const mask_memory *memory, const match *m, int rank) {
    for (size_t i = 0; i < m->term_count; i++) {
        const mask_term *a = &memory->terms[i], *b = &m->terms[i];
        if (a->addend != b->addend || a->condition != b->condition || a->fill != b->fill ||
            a->fills_if != b->fills_if)
            return false;
    }
    return memory->built && memory->term_count == m->term_count && memory->rank == rank;
}

static bool adds_nothing(const value *v) {
    if (!v->data) return false;
    for (size_t i = 0, count = value_count(v); i < count; i++)
        if (((const float *)v->data)[i] != 0) return false;
    return true;
}

/* `mask`, which is NULL for none, with one more term. A fill replaces what the others added. */
static value *apply_term(rewrite *r, const mask_term *term, value *mask) {
    if (term->addend) {
        value *addend = rewrite_get(r, term->addend);
        return adds_nothing(addend) ? mask : mask ? OP(r->to, &op_add, mask, addend) : addend;
    }
    value *fill = graph_add_scalar(r->to, F32, term->fill);
    value *kept = mask ? mask : graph_add_scalar(r->to, F32, 0);
    value *filled = OP(r->to, &op_select, rewrite_get(r, term->condition),
                       term->fills_if ? fill : kept, term->fills_if ? kept : fill);
    return adds_nothing(filled) ? NULL : filled;
}

static value *build_mask(rewrite *r, const match *m, int rank) {
    mask_memory *memory = r->context;
    if (remembers(memory, m, rank)) return memory->built;
    value *mask = NULL;
    for (size_t i = m->term_count; i--;) {
        mask = apply_term(r, &m->terms[i], mask);
        memory->terms[i] = m->terms[i];
    }
    shape four = SHAPE(1, 1, 1, 0);
    for (int back = 1; mask && back <= mask->shape.rank; back++)
        four.dims[back == rank ? 0 : 4 - back] = shape_dim(&mask->shape, -back);
    memory->term_count = m->term_count;
    memory->rank = rank;
    return memory->built =
               mask ? pass_reshape(r->to, mask, &four) : graph_add_data(r->to, F32, &four, NULL);
}

static bool visit(rewrite *r, const node *n) {
    match m;
    if (r->map[n->out[0]->id]) return true;
    if (!match_attention(n, &m)) return false;
    const value *operands[] = {m.scores->in[0], m.scores->in[1], n->in[1]};
    const bool swapped[] = {false, !attr_bool(m.scores, "transpose_b"),
                            attr_bool(n, "transpose_b")};
    const shape *s = &m.scores->out[0]->shape;
    attention_form form = {s->dims[0],
                           s->rank == 4 ? s->dims[1] : 1,
                           shape_dim(s, -2),
                           shape_dim(s, -1),
                           shape_dim(&operands[ATTENTION_Q]->shape, -1),
                           shape_dim(&n->out[0]->shape, -1),
                           .heads_last = m.heads_last,
                           .zeroes_nan = m.zeroes_nan};
    value *in[ATTENTION_INPUTS];
    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        strided_view view = strided_view_trace(operands[i]);
        if ((i == ATTENTION_Q && view.strides[s->rank - 1] != 1) ||
            (i == ATTENTION_V && view.scale != 1))
            view = strided_view_plain(operands[i]);
        form.strides[i] = strides_of(&view, &operands[i]->shape, swapped[i]);
        m.scale *= view.scale;
        in[i] = rewrite_get(r, view.base);
    }
    in[ATTENTION_MASK] = build_mask(r, &m, s->rank);
    in[ATTENTION_QUERY_ROWS] = in[ATTENTION_KEY_ROWS] = graph_add_ints(r->to, NULL, 0);
    value *y =
        pass_reshape(r->to, attention_add(r->to, n->name, &form, m.scale, in), &m.result->shape);
    for (const value *v = n->out[0]; v != m.result; v = v->consumer->out[0]) rewrite_set(r, v, y);
    return rewrite_set(r, m.result, y);
}

static bool ends_attention(const node *n) {
    match m;
    return match_attention(n, &m);
}

static ov_status_e fuse_attention(graph **g, pass_context *context) {
    (void)context;
    mask_memory memory = {0};
    return graph_apply(g, visit, &memory);
}

const pass_def pass_fuse_attention = {.wants = ends_attention, .run = fuse_attention};
