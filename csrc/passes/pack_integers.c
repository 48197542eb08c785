/* Moves i32 products of bytes by constant bytes onto the integer kernels. */
#include "passes/pack_integers.h"

#include "ops/convolution.h"
#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/window.h"
#include "passes/image_attrs.h"
#include "passes/match.h"
#include "passes/pass.h"

bool match_centered_bytes(const value *v, centered_bytes *out) {
    const bool shifted = value_is_from(v, &op_subtract);
    const value *wide = shifted ? v->producer->in[0] : v;
    if (!value_is_from(wide, &op_convert)) return false;
    *out = (centered_bytes){wide->producer->in[0], shifted ? v->producer->in[1] : NULL};
    return type_is_byte(out->bytes->type) &&
           (!shifted || (shape_is_static(&out->zero->shape) && keeps_shape(wide, out->zero)));
}

static bool is_product(const node *n) {
    return n && (n->op == &op_matmul || is_convolution(n)) && n->in[0]->type == I32;
}

bool pack_integers_reads(const node *n) {
    if (n->op != &op_convert || !type_is_byte(n->in[0]->type) || n->out[0]->type != I32)
        return false;
    const value *v = n->out[0];
    if (v->consumer && v->consumer->op == &op_subtract && v->consumer->in[0] == v)
        v = v->consumer->out[0];
    return is_product(v->consumer) && v->consumer->in[1] == v;
}

typedef struct byte_product {
    centered_bytes x, weights;
    size_t columns, channels, taps;
    int column_axis; /* of the weights */
    int spatial;     /* axes; 0 for MatMul */
} byte_product;

static bool match_bytes(const node *n, byte_product *p) {
    return is_product(n) && match_centered_bytes(n->in[0], &p->x) &&
           match_centered_bytes(n->in[1], &p->weights);
}

static bool match(const node *n, byte_product *p) {
    if (!match_bytes(n, p) || !value_is_constant(p->weights.bytes) ||
        (p->x.zero && value_count(p->x.zero) != 1))
        return false;
    const shape *w = &p->weights.bytes->shape;
    if (n->op == &op_matmul ? w->rank != 2 || attr_bool(n, "transpose_a")
                            : n->op != &op_convolution || w->rank < 3)
        return false;
    p->spatial = w->rank - 2;
    p->column_axis = n->op == &op_matmul && !attr_bool(n, "transpose_b");
    p->columns = (size_t)w->dims[p->column_axis];
    p->channels = (size_t)w->dims[!p->column_axis];
    p->taps = shape_span(w, 2, w->rank);
    /* Padding is filled with the zero point, which therefore has to be a byte too. */
    const value *zero = p->weights.zero, *x_zero = p->x.zero;
    double x;
    const quantization range = quantization_to(p->x.bytes->type, 1, 0);
    if (p->spatial && x_zero &&
        !(value_as_real(x_zero, &x) ? x >= range.low && x <= range.high
                                    : value_is_from(x_zero, &op_convert) &&
                                          x_zero->producer->in[0]->type == p->x.bytes->type))
        return false;
    return shape_count(w) &&
           (!zero || (zero->data && (value_count(zero) == 1 ||
                                     (value_count(zero) == p->columns &&
                                      shape_dim(&zero->shape, p->column_axis - w->rank) ==
                                          (int64_t)p->columns))));
}

/* `stored` has room for the weights and for one more panel of them. */
static ov_status_e pack_panels(const byte_product *p, uint8_t *stored, uint32_t *packed,
                               int32_t *sums) {
    const value *w = p->weights.bytes;
    const size_t depth = p->channels * p->taps;
    uint8_t *reordered = stored + value_count(w);
    TRY(buffer_read(w->storage, 0, value_count(w), stored));
    for (size_t column = 0; column < p->columns; column += GEMM_PANEL) {
        const size_t count = min_size(GEMM_PANEL, p->columns - column);
        const uint8_t *from = stored + column * (p->column_axis ? 1 : depth);
        for (size_t j = 0; !p->column_axis && j < count; j++)
            for (size_t channel = 0; channel < p->channels; channel++)
                for (size_t tap = 0; tap < p->taps; tap++)
                    reordered[(tap * p->channels + channel) * GEMM_PANEL + j] = *from++;
        word_dot_kernels_get()->pack_bytes(depth, count, p->column_axis ? from : reordered,
                                           p->column_axis ? p->columns : GEMM_PANEL,
                                           w->type == U8 ? 0x80 : 0,
                                           packed + column * div_up(depth, 4), sums + column);
    }
    return OK;
}

/* Of the weights once they are signed. */
static uint32_t column_zero(const byte_product *p, size_t column) {
    const value *zero = p->weights.zero;
    const uint32_t stored =
        zero ? ((const uint32_t *)zero->data)[value_count(zero) > 1 ? column : 0] : 0;
    return stored - (p->weights.bytes->type == U8 ? 128 : 0);
}

static void pack(rewrite *r, const byte_product *p, value **in) {
    graph *g = r->to;
    const size_t depth = p->channels * p->taps, panels = div_up(p->columns, GEMM_PANEL);
    bool has_zeros = false;
    for (size_t j = 0; j < p->columns; j++) has_zeros |= column_zero(p, j) != 0;
    void *packed, *table;
    in[INTEGER_WEIGHTS] =
        pass_add_weights(r->context, g, U32,
                         &SHAPE((int64_t)panels, (int64_t)div_up(depth, 4), GEMM_PANEL), &packed);
    in[INTEGER_TABLE] =
        graph_add_blank(g, I32, &SHAPE(1 + has_zeros, (int64_t)(panels * GEMM_PANEL)), &table);
    if (!table) return;
    uint8_t *stored = mem_alloc(p->columns + GEMM_PANEL, depth);
    graph_fail(g, stored ? pack_panels(p, stored, packed, table) : fail_no_memory());
    mem_free(stored);
    uint32_t *sums = table, *zeros = sums + panels * GEMM_PANEL;
    for (size_t j = 0; has_zeros && j < p->columns; j++) {
        zeros[j] = column_zero(p, j);
        sums[j] -= zeros[j] * (uint32_t)depth;
    }
}

static value *move_channels(graph *g, value *v, int spatial, bool to_last) {
    int64_t order[MAX_RANK] = {0};
    for (int i = 1; i < spatial + 2; i++)
        order[i] = to_last ? i % (spatial + 1) + 1 : i == 1 ? spatial + 1 : i - 1;
    return spatial ? OP(g, &op_transpose, v, graph_add_ints(g, order, (size_t)spatial + 2)) : v;
}

/* A convolution of bytes that the integer kernels do not take, such as a depthwise one, is exact
 * in f32 while its sums stay within 24 bits. */
static bool runs_as_f32(const node *n, const byte_product *p) {
    const shape *w = &n->in[1]->shape;
    return n->op == &op_group_convolution && shape_is_static(w) && w->rank > 3 && w->dims[2] == 1 &&
           shape_span(w, 2, w->rank) <= 64 && value_is_constant(p->weights.bytes);
}

static value *converted(graph *g, value *v, element_type type) {
    return as_constant(OP_WITH(g, &op_convert, ATTRS(A_TYPE("destination_type", type)), v));
}

static value *centered_f32(rewrite *r, const centered_bytes *c) {
    value *wide = converted(r->to, rewrite_get(r, c->bytes), F32);
    return c->zero ? as_constant(OP(r->to, &op_subtract, wide,
                                    converted(r->to, rewrite_get(r, c->zero), F32)))
                   : wide;
}

static bool visit(rewrite *r, const node *n) {
    graph *g = r->to;
    byte_product p;
    if (match_bytes(n, &p) && runs_as_f32(n, &p))
        return rewrite_set(r, n->out[0],
                           converted(g,
                                     OP_WITH(g, n->op, n->attrs, centered_f32(r, &p.x),
                                             centered_f32(r, &p.weights)),
                                     I32));
    if (!match(n, &p)) return false;
    value *in[INTEGER_INPUTS] = {move_channels(g, rewrite_get(r, p.x.bytes), p.spatial, true),
                                 p.x.zero ? rewrite_get(r, p.x.zero) : graph_add_scalar(g, I32, 0)};
    pack(r, &p, in);
    for (size_t i = INTEGER_OFFSETS; i < INTEGER_INPUTS; i++)
        in[i] = graph_add_data(g, F32, &SHAPE(0), NULL);
    attr_set attrs = p.spatial ? attr_set_of(n) : (attr_set){0};
    attr_set_put(&attrs, ATTRS(A_INT("channels", (int64_t)p.channels),
                               A_INT("columns", (int64_t)p.columns)));
    if (p.spatial)
        attr_set_put(&attrs,
                     ATTRS(A_INTS("kernel", p.weights.bytes->shape.dims + 2, (size_t)p.spatial)));
    value *y = graph_add_named(g, p.spatial ? &op_integer_convolution : &op_integer_dense, n->name,
                               in, INTEGER_INPUTS, attrs.items)
                   ->out[0];
    return rewrite_set(r, n->out[0], move_channels(g, y, p.spatial, false));
}

PASS_DEFINE(integer_packing) = {"pack_integers", AT_COMPILE, 45, .wants = is_product,
                                .visit = visit};
