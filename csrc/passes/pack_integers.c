/* Moves i32 products of bytes by constant bytes onto the integer kernels. */
#include "passes/pack_integers.h"

#include "graph/attr_set.h"
#include "ops/dense.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "ops/window.h"
#include "ops/window_geometry.h"
#include "passes/pass.h"
#include "passes/quantized_forms.h"
#include "passes/weight_memo.h"

/* The weights of a grouped convolution, from before any Reshape of their outputs into groups. */
static const value *grouped_weights(const node *n) {
    if (n->op != &op_group_convolution) return NULL;
    const value *w = n->in[1];
    if (!shape_is_static(&w->shape) || w->shape.rank < 4) return NULL;
    if (!value_is_from(w, &op_reshape)) return w;
    const shape *source = &w->producer->in[0]->shape;
    return source->rank >= 2 && source->dims[0] == (int64_t)shape_span(&w->shape, 0, 2)
               ? w->producer->in[0]
               : NULL;
}

const value *depthwise_weights(const node *n) {
    const value *w = grouped_weights(n);
    return w && shape_span(&n->in[1]->shape, 1, 3) == 1 ? w : NULL;
}

/* The weights of an i32 product of a kind that the kernels have, or NULL. */
static const value *weights_of(const node *n) {
    if (!n || n->in_count != 2 || n->in[0]->type != I32) return NULL;
    const shape *w = &n->in[1]->shape;
    if (n->op == &op_matmul) return w->rank == 2 && !attr_bool(n, "transpose_a") ? n->in[1] : NULL;
    return n->op == &op_convolution && w->rank >= 3 ? n->in[1] : grouped_weights(n);
}

bool pack_integers_reads(const node *n) {
    if (n->op != &op_convert || !type_is_byte(n->in[0]->type) || n->out[0]->type != I32)
        return false;
    const value *v = n->out[0];
    if (v->consumer && v->consumer->op == &op_subtract && v->consumer->in[0] == v)
        v = v->consumer->out[0];
    const node *reader = v->consumer;
    if (reader && reader->op == &op_reshape) reader = reader->out[0]->consumer;
    return weights_of(reader) == v;
}

typedef struct byte_product {
    centered_bytes x, weights;
    size_t columns, channels, taps; /* `channels` are those that one column is multiplied with */
    /* Groups are joined into slabs, each an ordinary convolution with zeros between its groups. */
    size_t groups, slabs;
    size_t run;      /* taps that lie side by side in x */
    int column_axis; /* of the weights */
    int spatial;     /* axes; 0 for MatMul */
    bool depthwise;
} byte_product;

/* Of the weights once they are signed. */
static uint32_t column_zero(const byte_product *p, size_t column) {
    const value *zero = p->weights.zero;
    const uint32_t stored =
        zero ? ((const uint32_t *)zero->data)[value_count(zero) > 1 ? column : 0] : 0;
    return stored - (p->weights.bytes->type == U8 ? 128 : 0);
}

static bool has_column_zeros(const byte_product *p) {
    for (size_t j = 0; !p->depthwise && j < p->columns; j++)
        if (column_zero(p, j)) return true;
    return false;
}

/* The smallest slabs that are whole strips of columns and whole words of channels, or else one. */
static bool join_groups(byte_product *p) {
    enum { MOST_JOINED = 64 };
    const size_t outputs = p->columns / p->groups;
    size_t joined = has_column_zeros(p) ? p->groups : 1;
    while (joined < p->groups && (p->groups % joined || joined * outputs % STRIP_COLUMNS ||
                                  joined * p->channels % sizeof(uint32_t)))
        joined++;
    p->slabs = p->groups / joined;
    p->channels *= joined;
    if (p->slabs > 1) p->run = 1;
    return joined <= MOST_JOINED;
}

static bool has_known_zeros(const byte_product *p, int rank) {
    const value *zero = p->weights.zero;
    return !zero || (zero->data &&
                     (value_count(zero) == 1 ||
                      (value_count(zero) == p->columns &&
                       shape_dim(&zero->shape, p->column_axis - rank) == (int64_t)p->columns)));
}

static bool match(const node *n, byte_product *p) {
    const value *weights = weights_of(n);
    if (!weights || !match_centered_bytes(n->in[0], &p->x) ||
        !match_centered_bytes(weights, &p->weights) || !value_is_constant(p->weights.bytes) ||
        !value_count(weights) || (p->x.zero && value_count(p->x.zero) != 1))
        return false;
    const shape *w = &n->in[1]->shape;
    const bool grouped = n->op == &op_group_convolution;
    p->depthwise = depthwise_weights(n) != NULL;
    p->groups = p->slabs = grouped ? (size_t)w->dims[0] : 1;
    p->spatial = w->rank - 2 - grouped;
    p->column_axis = n->op == &op_matmul && !attr_bool(n, "transpose_b");
    p->columns = p->groups * (size_t)w->dims[grouped + p->column_axis];
    p->channels = (size_t)w->dims[grouped + !p->column_axis];
    p->taps = shape_span(w, 2 + grouped, w->rank);
    const attr *dilations = p->spatial && !p->depthwise ? node_attr(n, "dilations") : NULL;
    const bool joins =
        dilations && (!dilations->count || dilations->ints[dilations->count - 1] == 1);
    p->run = joins ? (size_t)shape_dim(w, -1) : 1;
    /* Padding is filled with the zero point, which therefore has to be a byte too. */
    return (!p->spatial || zero_is_byte(&p->x)) && (!grouped || zero_is_byte(&p->weights)) &&
           has_known_zeros(p, weights->shape.rank) && (p->depthwise || join_groups(p));
}

static size_t word_count(const byte_product *p) {
    return p->taps / p->run * div_up(p->run * p->channels, sizeof(uint32_t));
}

/* One panel's weights, signed, as [taps, channels, GEMM_PANEL]. */
HOT static void gather_panel(const byte_product *p, const uint8_t *stored, size_t column,
                             uint8_t *to) {
    const size_t depth = p->channels * p->taps, count = min_size(GEMM_PANEL, p->columns - column);
    const uint8_t flip = p->weights.bytes->type == U8 ? 0x80 : 0;
    memset(to, flip, depth * GEMM_PANEL);
    for (size_t i = 0; p->column_axis && i < depth; i++)
        memcpy(to + i * GEMM_PANEL, stored + i * p->columns + column, count);
    const size_t joined = p->groups / p->slabs, own = p->channels / joined;
    for (size_t j = 0; !p->column_axis && j < count; j++) {
        const uint8_t *from = stored + (column + j) * own * p->taps;
        const size_t first = (column + j) / (p->columns / p->groups) % joined * own;
        for (size_t i = 0; joined > 1 && i < depth; i++)
            to[i * GEMM_PANEL + j] = (uint8_t)(column_zero(p, column + j) ^ flip);
        for (size_t tap = 0; tap < p->taps; tap++)
            for (size_t i = 0; i < own; i++)
                to[(tap * p->channels + first + i) * GEMM_PANEL + j] = from[i * p->taps + tap];
    }
    byte_kernels_get()->copy(depth * GEMM_PANEL, to, flip, to);
}

/* `stored` has room for the weights and for one more panel of them. */
HOT static ov_status_e pack_panels(const byte_product *p, uint8_t *stored, uint32_t *packed,
                                   uint32_t *sums) {
    const value *w = p->weights.bytes;
    const size_t run_size = p->run * p->channels, run_words = div_up(run_size, sizeof(uint32_t));
    uint8_t *panel = stored + value_count(w);
    TRY(buffer_read(w->storage, 0, value_count(w), stored));
    for (size_t column = 0; column < p->columns; column += GEMM_PANEL) {
        gather_panel(p, stored, column, panel);
        for (size_t run = 0; run < p->taps / p->run; run++, packed += run_words * GEMM_PANEL) {
            byte_kernels_get()->pack(run_size, panel + run * run_size * GEMM_PANEL, packed,
                                     sums + column);
            for (size_t j = 0; p->depthwise && j < min_size(GEMM_PANEL, p->columns - column); j++)
                packed[j] = (packed[j] ^ 0x80) - 0x80 - column_zero(p, column + j);
        }
    }
    return OK;
}

/* The panels, and each column's sum. But for grouped ones, zero points have no part in them. */
static packed_weights packed_panels(rewrite *r, const byte_product *p) {
    enum { MEMO_FORM = 0x200 };
    graph *g = r->to;
    const int form = MEMO_FORM + 2 * (p->run > 1) + p->column_axis;
    packed_weights made = {0};
    if (p->groups == 1 && !p->depthwise)
        made = weight_memo_recall(r->context, g, p->weights.bytes, form);
    if (made.weights) return made;
    const int64_t panels = (int64_t)div_up(p->columns, GEMM_PANEL);
    void *packed, *sums;
    made.weights = pass_add_weights(r->context, g, U32,
                                    &SHAPE(panels, (int64_t)word_count(p), GEMM_PANEL), &packed);
    made.table = graph_add_blank(g, I32, &SHAPE(panels * GEMM_PANEL), &sums);
    if (!sums) return made;
    uint8_t *stored = mem_alloc(p->columns + GEMM_PANEL, p->channels * p->taps);
    graph_fail(g, stored ? pack_panels(p, stored, packed, sums) : fail_no_memory());
    mem_free(stored);
    if (p->groups == 1 && !p->depthwise)
        weight_memo_keep(r->context, g, p->weights.bytes, form, made);
    return made;
}

static void pack(rewrite *r, const byte_product *p, value **in) {
    const size_t depth = p->channels * p->taps, width = round_up(p->columns, GEMM_PANEL);
    const bool has_zeros = has_column_zeros(p);
    const packed_weights made = packed_panels(r, p);
    void *data;
    in[INTEGER_WEIGHTS] = made.weights;
    in[INTEGER_TABLE] = graph_add_blank(r->to, I32, &SHAPE(1 + has_zeros, (int64_t)width), &data);
    uint32_t *table = data;
    for (size_t j = 0; r->to->status == OK && j < p->columns; j++) {
        const uint32_t sum = ((const uint32_t *)made.table->storage->data)[j];
        table[j] = sum - column_zero(p, j) * (uint32_t)depth;
        if (has_zeros) table[width + j] = column_zero(p, j);
    }
}

/* Takes in a Pad of the spatial axes with the zero point, and gives the whole padding. */
static bool take_padding(const node *n, byte_product *p, int64_t pads[2][WINDOW_AXES]) {
    enum { MOST_PADDING = 1 << 20 };
    const node *pad = p->x.bytes->producer;
    double fill = 0, zero = 0;
    if (pad->op != &op_pad || strcmp(attr_text(pad, "pad_mode"), "constant") != 0 ||
        strcmp(attr_text(n, "auto_pad"), "explicit") != 0 ||
        pad->in[0]->shape.rank != p->spatial + 2 ||
        (pad->in_count > 3 && !value_as_real(pad->in[3], &fill)) ||
        (p->x.zero && !value_as_real(p->x.zero, &zero)) || fill != zero)
        return false;
    for (size_t side = 0; side < 2; side++) {
        const attr *own = node_attr(n, side ? "pads_end" : "pads_begin");
        for (size_t i = 0; i < (size_t)p->spatial + 2; i++) {
            int64_t more;
            const int64_t had = i >= 2 && i - 2 < own->count ? own->ints[i - 2] : 0;
            if (!value_int_at(pad->in[1 + side], i, &more) || more < 0 || had < 0 ||
                had > MOST_PADDING || more > (i < 2 ? 0 : MOST_PADDING))
                return false;
            if (i >= 2) pads[side][i - 2] = had + more;
        }
    }
    p->x.bytes = pad->in[0];
    return true;
}

static bool visit(rewrite *r, const node *n) {
    graph *g = r->to;
    byte_product p;
    if (!match(n, &p)) return false;
    const size_t spatial = (size_t)p.spatial;
    const shape *w = &n->in[1]->shape;
    attr_set attrs = spatial ? attr_set_of(n) : (attr_set){0};
    attr_set_put(&attrs, ATTRS(A_INT("channels", (int64_t)(p.slabs * p.channels)),
                               A_INT("columns", (int64_t)p.columns)));
    if (spatial)
        attr_set_put(&attrs, ATTRS(A_INTS("kernel", w->dims + w->rank - p.spatial, spatial),
                                   A_INT("run", (int64_t)p.run), A_BOOL("depthwise", p.depthwise),
                                   A_INT("slabs", p.depthwise ? 1 : (int64_t)p.slabs)));
    int64_t pads[2][WINDOW_AXES];
    if (spatial && take_padding(n, &p, pads))
        attr_set_put(&attrs, ATTRS(A_INTS("pads_begin", pads[0], spatial),
                                   A_INTS("pads_end", pads[1], spatial)));
    value *in[INTEGER_INPUTS] = {move_channels(g, rewrite_get(r, p.x.bytes), p.spatial, true),
                                 p.x.zero ? rewrite_get(r, p.x.zero) : graph_add_scalar(g, I32, 0)};
    pack(r, &p, in);
    value *nothing = graph_add_data(g, F32, &SHAPE(0), NULL);
    for (size_t i = INTEGER_OFFSETS; i < INTEGER_INPUTS; i++) in[i] = nothing;
    value *y = graph_add_named(g, spatial ? &op_integer_convolution : &op_integer_dense, n->name,
                               in, INTEGER_INPUTS, attrs.items)
                   ->out[0];
    return rewrite_set(r, n->out[0], move_channels(g, y, p.spatial, false));
}

static bool is_product(const node *n) { return weights_of(n) != NULL; }

const pass_def pass_pack_integers = {.wants = is_product, .visit = visit};
