#include <string.h>

#include "ops/activation.h"
#include "ops/gemm.h"
#include "ops/quantized.h"
#include "ops/window_geometry.h"

static ov_status_e resolve_window(const node *n, window *w) {
    const shape *x = &n->in[INTEGER_X]->shape;
    const attr *kernel = node_attr(n, "kernel");
    if (x->rank != (int)kernel->count + 2)
        return fail(PARAMETER_MISMATCH, "the input is %s, expected rank %zu", SHAPE_TEXT(x),
                    kernel->count + 2);
    return window_resolve(n, &(window_sizes){x->rank - 2, x->dims + 1, kernel->ints, NULL}, w);
}

static ov_status_e integer_infer(node *n) {
    const shape *x = &n->in[INTEGER_X]->shape;
    const int64_t channels = attr_int(n, "channels"), given = shape_dim(x, -1);
    if (x->rank == 0 || (given != UNKNOWN && given != channels))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected a last dimension of %" PRId64,
                    SHAPE_TEXT(x), channels);
    shape *y = &n->out[0]->shape;
    n->out[0]->type = attr_type(n, "output_type");
    *y = *x;
    if (y->rank == UNKNOWN) return OK;
    y->dims[y->rank - 1] = attr_int(n, "columns");
    if (n->op != &op_integer_convolution) return OK;
    window w;
    TRY(resolve_window(n, &w));
    window_output_dims(&w, x->rank - 2, y->dims + 1);
    return OK;
}

typedef struct integer_product {
    gemm product;
    byte_epilogue epilogue;
    window window;
    size_t channels, depth; /* bytes at one position, and in one row of A */
    bool has_windows, copies_rows;
    uint8_t flip; /* makes x unsigned */
    const uint8_t *x;
} integer_product;

/* A block is a sum for each row, and then the rows, unless they are read where they lie. */
static size_t rows_offset(size_t rows) { return round_up(rows * sizeof(int32_t), MEM_ALIGNMENT); }
static size_t block_size(size_t rows, size_t k) {
    return rows_offset(rows) + rows * k * sizeof(uint32_t);
}

static void gather_line(const integer_product *p, const uint8_t *line, int64_t column,
                        uint8_t *to) {
    const window_axis *a = &p->window.axes[AXIS_X];
    const size_t channels = p->channels;
    const tap_range taps = line ? window_taps(a, column) : (tap_range){0, 0};
    const int64_t run = a->dilation == 1 ? taps.last - taps.first : 1;
    if (taps.last - taps.first < a->kernel)
        memset(to, p->epilogue.zero ^ p->flip, (size_t)a->kernel * channels);
    for (int64_t t = taps.first; line && t < taps.last; t += run)
        memcpy(to + (size_t)t * channels,
               line + (size_t)(window_start(a, column) + t * a->dilation) * channels,
               (size_t)run * channels);
}

static void gather_window(const integer_product *p, size_t row, uint8_t *to) {
    const window_axis *z = &p->window.axes[AXIS_Z], *y = &p->window.axes[AXIS_Y],
                      *x = &p->window.axes[AXIS_X];
    const int64_t line = (int64_t)row / x->out, plane = line / y->out, image = plane / z->out;
    for (int64_t i = 0, at_z = window_start(z, plane % z->out); i < z->kernel;
         i++, at_z += z->dilation) {
        for (int64_t j = 0, at_y = window_start(y, line % y->out); j < y->kernel;
             j++, at_y += y->dilation) {
            const bool inside = at_z >= 0 && at_z < z->in && at_y >= 0 && at_y < y->in;
            gather_line(p,
                        inside ? p->x + (size_t)(((image * z->in + at_z) * y->in + at_y) * x->in) *
                                            p->channels
                               : NULL,
                        (int64_t)row % x->out, to);
            to += (size_t)x->kernel * p->channels;
        }
    }
}

static const uint8_t *rows_of(const gemm_piece *piece) {
    const integer_product *p = piece->context;
    return p->copies_rows ? (const uint8_t *)piece->block + rows_offset(piece->part.m)
                          : p->x + piece->row * p->depth;
}

static void fill_block(const gemm_piece *piece) {
    const integer_product *p = piece->context;
    const size_t rows = piece->part.m, width = piece->part.k * sizeof(uint32_t);
    uint8_t *copy = (uint8_t *)piece->block + rows_offset(rows);
    for (size_t i = 0; p->copies_rows && i < rows; i++, copy += width) {
        memset(copy + width - sizeof(uint32_t), p->flip, sizeof(uint32_t));
        if (p->has_windows)
            gather_window(p, piece->row + i, copy);
        else
            memcpy(copy, p->x + (piece->row + i) * p->depth, p->depth);
        if (p->flip) word_dot_kernels_get()->flip_signs(width, copy);
    }
    for (size_t i = 0; p->epilogue.column_zeros && i < rows; i++)
        ((int32_t *)piece->block)[i] =
            word_dot_kernels_get()->sum_bytes(p->depth, rows_of(piece) + i * width);
}

static void multiply_piece(const gemm_piece *piece) {
    const integer_product *p = piece->context;
    gemm g = piece->part;
    byte_epilogue e = p->epilogue;
    g.a = (const float *)rows_of(piece);
    e.row_sums = piece->block;
    e.column_sums += piece->column;
    if (e.column_zeros) e.column_zeros += piece->column;
    if (e.offsets) e.offsets += piece->column;
    if (e.scales_vary) e.scales += piece->column;
    if (e.bytes) e.bytes += piece->row * g.c_stride + piece->column;
    word_dot_kernels_get()->multiply_bytes(&g, &e);
}

static gemm_method byte_method(void) {
    return (gemm_method){word_dot_kernels_get()->tile_columns, block_size, fill_block,
                         multiply_piece};
}

static ov_status_e integer_prepare(step *s) {
    const node *n = s->node;
    integer_product *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    p->channels = p->depth = (size_t)attr_int(n, "channels");
    if (n->op == &op_integer_convolution) {
        TRY(resolve_window(n, &p->window));
        p->has_windows = !window_is_pointwise(&p->window);
        p->depth *= window_tap_count(&p->window);
    }
    p->flip = n->in[INTEGER_X]->type == I8 ? 0x80 : 0;
    p->copies_rows = p->has_windows || p->flip || p->depth % sizeof(uint32_t);
    const size_t columns = (size_t)attr_int(n, "columns"),
                 words = div_up(p->depth, sizeof(uint32_t));
    p->product = (gemm){.m = value_count(n->out[0]) / columns,
                        .n = columns,
                        .k = words,
                        .a_stride = words,
                        .b_panel_stride = words * GEMM_PANEL,
                        .b_row_stride = GEMM_PANEL,
                        .residual_stride = columns,
                        .activation = attr_activation(n),
                        .c_stride = columns};
    p->epilogue.depth = (int32_t)p->depth;
    p->epilogue.scales_vary = value_count(n->in[INTEGER_SCALES]) > 1;
    p->epilogue.quantization = quantization_to(
        n->out[0]->type, (float)attr_real(n, "output_divisor"), (float)attr_real(n, "output_zero"));
    const gemm_method method = byte_method();
    s->scratch_size = gemm_scratch_size(&p->product, &method, s->threads);
    s->params = p;
    return OK;
}

static const void *optional_input(const step *s, size_t index) {
    return value_count(s->node->in[index]) ? s->in[index] : NULL;
}

static ov_status_e integer_run(const step *s) {
    integer_product p = *(const integer_product *)s->params;
    const shape *table = &s->node->in[INTEGER_TABLE]->shape;
    p.x = s->in[INTEGER_X];
    p.copies_rows |= (uintptr_t)p.x % sizeof(uint32_t) != 0;
    p.epilogue.zero = (int32_t)(*(const uint32_t *)s->in[INTEGER_ZERO] + p.flip);
    p.epilogue.column_sums = s->in[INTEGER_TABLE];
    if (table->dims[0] > 1) p.epilogue.column_zeros = p.epilogue.column_sums + table->dims[1];
    p.epilogue.offsets = optional_input(s, INTEGER_OFFSETS);
    p.epilogue.scales = optional_input(s, INTEGER_SCALES);
    p.product.b = s->in[INTEGER_WEIGHTS];
    p.product.bias = optional_input(s, INTEGER_BIAS);
    p.product.residual = optional_input(s, INTEGER_RESIDUAL);
    p.product.upcoming = s->upcoming;
    p.product.upcoming_size = s->upcoming_size;
    if (type_is_byte(s->node->out[0]->type))
        p.epilogue.bytes = s->out[0];
    else
        p.product.c = s->out[0];
    const gemm_method method = byte_method();
    gemm_run_with(&p.product, &method, &p, s->scratch, s->threads);
    return OK;
}

#define A_INTEGER_PRODUCT                                                                          \
    A_REQUIRED("channels", ATTR_INT), A_REQUIRED("columns", ATTR_INT), A_TYPE("output_type", I32), \
        A_REAL("output_divisor", 1), A_REAL("output_zero", 0), A_ACTIVATION(ACTIVATION_NONE, 0, 0)

OP_DEFINE(op_integer_dense) = {
    .name = "IntegerDense",
    .min_inputs = INTEGER_INPUTS,
    .max_inputs = INTEGER_INPUTS,
    .flags = OP_INTERNAL | OP_ROW_WISE,
    .attrs = SCHEMA(A_INTEGER_PRODUCT),
    .infer = integer_infer,
    .prepare = integer_prepare,
    .run = integer_run,
};

OP_DEFINE(op_integer_convolution) = {
    .name = "IntegerConvolution",
    .min_inputs = INTEGER_INPUTS,
    .max_inputs = INTEGER_INPUTS,
    .flags = OP_INTERNAL,
    .attrs = SCHEMA(A_INTEGER_PRODUCT, A_WINDOW, A_REQUIRED("kernel", ATTR_INTS)),
    .infer = integer_infer,
    .prepare = integer_prepare,
    .run = integer_run,
};
