#include <math.h>

#include "kernels/word_dot_kernels.h"
#include "ops/activation.h"
#include "ops/byte_windows.h"
#include "ops/gemm.h"
#include "ops/operands.h"
#include "ops/quantized.h"

/* The words in a column of the weights, or UNKNOWN if the attributes contradict each other. */
static int64_t word_count(const node *n, int64_t channels, int64_t columns) {
    const int64_t word = sizeof(uint32_t);
    const attr *kernel = node_attr(n, "kernel");
    if (!kernel) return (channels + word - 1) / word;
    const int64_t run = attr_int(n, "run"), slabs = attr_int(n, "slabs");
    int64_t taps = 1;
    for (size_t i = 0; i < kernel->count; i++) taps *= kernel->ints[i];
    if (attr_bool(n, "depthwise"))
        return run == 1 && slabs == 1 && channels == columns ? taps : UNKNOWN;
    const bool slabs_fit =
        slabs == 1 || (slabs > 1 && slabs <= columns && run == 1 &&
                       channels % (slabs * word) == 0 && columns % (slabs * STRIP_COLUMNS) == 0);
    if (!slabs_fit || (run != 1 && run != kernel->ints[kernel->count - 1])) return UNKNOWN;
    return taps / run * ((run * channels / slabs + word - 1) / word);
}

static bool weights_fit(const node *n, int64_t channels, int64_t columns) {
    const value *weights = n->in[INTEGER_WEIGHTS], *table = n->in[INTEGER_TABLE];
    const int64_t panels = (columns + GEMM_PANEL - 1) / GEMM_PANEL;
    const int64_t words = word_count(n, channels, columns);
    return words != UNKNOWN && weights->type == U32 && table->type == I32 &&
           shape_equal(&weights->shape, &SHAPE(panels, words, GEMM_PANEL)) &&
           shape_equal(&table->shape,
                       &SHAPE(shape_dim(&table->shape, 0) == 2 ? 2 : 1, panels * GEMM_PANEL));
}

static bool is_unwanted(const value *v) { return operand_holds(v, F32, 0); }

static bool epilogue_fits(const node *n, size_t columns) {
    const element_type type = n->out[0]->type, residual = n->in[INTEGER_RESIDUAL]->type;
    bool fit = (type == I32 || type == F32 || type_is_byte(type)) &&
               (residual == F32 || type_is_byte(residual)) &&
               fabs(attr_real(n, "output_zero")) <= UINT8_MAX &&
               operand_holds(n->in[INTEGER_ZERO], I32, 1);
    for (size_t i = INTEGER_OFFSETS; i < INTEGER_INPUTS; i++)
        fit &= i == INTEGER_RESIDUAL || is_unwanted(n->in[i]) ||
               operand_holds(n->in[i], i == INTEGER_OFFSETS ? I32 : F32, columns) ||
               (i == INTEGER_SCALES && operand_holds(n->in[i], F32, 1));
    return fit;
}

static ov_status_e integer_infer(node *n) {
    const int64_t channels = attr_int(n, "channels"), columns = attr_int(n, "columns");
    TRY(operands_check(channels > 0 && channels <= UINT32_MAX && columns > 0 &&
                       columns <= MAX_ELEMENTS));
    TRY(byte_windows_infer(n));
    TRY(product_infer_shape(n, &n->out[0]->shape, channels, columns));
    n->out[0]->type = attr_type(n, "output_type");
    TRY(operands_check(weights_fit(n, channels, columns) && epilogue_fits(n, (size_t)columns)));
    return is_unwanted(n->in[INTEGER_RESIDUAL]) ? OK : operand_check_residual(n, INTEGER_RESIDUAL);
}

typedef struct integer_product {
    gemm product;
    byte_epilogue epilogue;
    byte_windows windows;
    size_t slab_columns;
    bool depthwise;
    const uint8_t *source;
} integer_product;

/* A block is this, where each row starts, each row's sum, and then the compacted rows. */
typedef struct block_header {
    byte_rows rows;
    const int32_t *row_sums;
} block_header;

static size_t lists_size(size_t rows) {
    return round_up(sizeof(block_header) + rows * (sizeof(void *) + sizeof(int32_t)),
                    MEM_ALIGNMENT);
}

static size_t block_size(size_t rows, size_t k) {
    return lists_size(rows) + (word_dot_kernels_get()->compact_rows ? compacted_size(rows, k) : 0);
}

static void fill_block(const gemm_piece *piece) {
    const integer_product *p = piece->context;
    const word_dot_kernels *kernels = word_dot_kernels_get();
    const size_t count = piece->part.m;
    block_header *block = piece->block;
    const uint8_t **starts = (const uint8_t **)(block + 1);
    int32_t *row_sums = (int32_t *)(starts + count);
    *block = (block_header){p->windows.rows, row_sums};
    block->rows.starts = starts;
    byte_windows_list(&p->windows, p->source, piece->row, count, starts);
    if (p->epilogue.column_zeros) byte_kernels_get()->sum_rows(&block->rows, count, row_sums);
    if (!kernels->compact_rows || p->depthwise || p->slab_columns < p->product.n) return;
    block->rows.compacted = (char *)block + lists_size(count);
    if (!kernels->compact_rows(&piece->part, &block->rows, p->product.n))
        block->rows.compacted = NULL;
}

/* `g` is a part of the piece that lies in one slab, from `column` of the whole product on. */
static void multiply_slab(const gemm_piece *piece, const gemm *g, size_t column) {
    const integer_product *p = piece->context;
    const size_t at = piece->row * g->c_stride + column;
    const block_header *block = piece->block;
    const byte_rows *rows = &block->rows;
    byte_epilogue e = p->epilogue;
    e.row_sums = block->row_sums;
    e.column_sums += column;
    if (e.column_zeros) e.column_zeros += column;
    if (e.offsets) e.offsets += column;
    if (e.scales_vary) e.scales += column;
    if (e.factors) e.factors += column;
    if (e.residual) e.residual += at;
    if (e.bytes) e.bytes += at;
    if (p->depthwise)
        word_dot_kernels_get()->multiply_depthwise(g, rows, column, &e);
    else
        word_dot_kernels_get()->multiply_bytes(g, rows, column / p->slab_columns * rows->run_size,
                                               &e);
}

static void multiply_piece(const gemm_piece *piece) {
    const size_t width = ((const integer_product *)piece->context)->slab_columns;
    for (size_t at = 0, count; at < piece->part.n; at += count) {
        count = min_size(piece->part.n - at, width - (piece->column + at) % width);
        const gemm part = gemm_part(&piece->part, 0, piece->part.m, at, count);
        multiply_slab(piece, &part, piece->column + at);
    }
}

static gemm_method byte_method(void) {
    return (gemm_method){word_dot_kernels_get()->tile_columns, block_size, fill_block,
                         multiply_piece};
}

static float attr_float(const node *n, const char *name) { return (float)attr_real(n, name); }

static byte_epilogue read_epilogue(const node *n) {
    const uint8_t flip = unsigning_flip(n->in[INTEGER_RESIDUAL]->type);
    return (byte_epilogue){
        .scales_vary = value_count(n->in[INTEGER_SCALES]) > 1,
        .levels = quantization_to(U8, attr_float(n, "level_divisor"), attr_float(n, "level_zero")),
        .step = attr_float(n, "level_step"),
        .residual_flip = flip,
        .residual_zero = attr_float(n, "residual_zero") + (float)flip,
        .residual_scale = attr_float(n, "residual_scale"),
        .quantization = quantization_to(n->out[0]->type, attr_float(n, "output_divisor"),
                                        attr_float(n, "output_zero"))};
}

static ov_status_e integer_prepare(step *s) {
    const node *n = s->node;
    integer_product *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const bool convolves = n->op == &op_integer_convolution;
    p->depthwise = convolves && attr_bool(n, "depthwise");
    TRY(byte_windows_prepare(s, convolves ? (size_t)attr_int(n, "run") : 1,
                             p->depthwise ? GEMM_PANEL : sizeof(uint32_t), &p->windows));
    const size_t columns = (size_t)attr_int(n, "columns"),
                 words = (size_t)shape_dim(&n->in[INTEGER_WEIGHTS]->shape, 1);
    const size_t slabs = convolves ? (size_t)attr_int(n, "slabs") : 1;
    p->slab_columns = columns / slabs;
    p->windows.rows.run_size /= slabs;
    p->product = (gemm){.m = value_count(n->out[0]) / columns,
                        .n = columns,
                        .k = words,
                        .b_panel_stride = words * GEMM_PANEL,
                        .b_row_stride = GEMM_PANEL,
                        .residual_stride = columns,
                        .activation = attr_activation(n),
                        .c_stride = columns};
    p->epilogue = read_epilogue(n);
    p->epilogue.depth = (int32_t)(p->windows.rows.run_count * p->windows.rows.run_size);
    const gemm_method method = byte_method();
    s->scratch_size += gemm_scratch_size(&p->product, &method, s->threads);
    s->params = p;
    return OK;
}

static const void *optional_input(const step *s, size_t index) {
    return value_count(s->node->in[index]) ? s->in[index] : NULL;
}

static ov_status_e integer_run(const step *s) {
    integer_product p = *(const integer_product *)s->params;
    const shape *table = &s->node->in[INTEGER_TABLE]->shape;
    p.epilogue.zero = (int32_t)(*(const uint32_t *)s->in[INTEGER_ZERO] + p.windows.flip);
    p.source = byte_windows_source(&p.windows, s, (uint8_t)p.epilogue.zero);
    p.epilogue.column_sums = s->in[INTEGER_TABLE];
    if (table->dims[0] > 1) p.epilogue.column_zeros = p.epilogue.column_sums + table->dims[1];
    p.epilogue.offsets = optional_input(s, INTEGER_OFFSETS);
    p.epilogue.scales = optional_input(s, INTEGER_SCALES);
    p.epilogue.factors = optional_input(s, INTEGER_FACTORS);
    p.product.b = s->in[INTEGER_WEIGHTS];
    p.product.bias = optional_input(s, INTEGER_BIAS);
    if (type_is_byte(s->node->in[INTEGER_RESIDUAL]->type))
        p.epilogue.residual = s->in[INTEGER_RESIDUAL];
    else
        p.product.residual = optional_input(s, INTEGER_RESIDUAL);
    p.product.upcoming = s->upcoming;
    p.product.upcoming_size = s->upcoming_size;
    if (type_is_byte(s->node->out[0]->type))
        p.epilogue.bytes = s->out[0];
    else
        p.product.c = s->out[0];
    const gemm_method method = byte_method();
    gemm_run_with(&p.product, &method, &p, (char *)s->scratch + p.windows.copy_size, s->threads);
    return OK;
}

#define A_INTEGER_PRODUCT                                                                          \
    A_REQUIRED("channels", ATTR_INT), A_REQUIRED("columns", ATTR_INT), A_TYPE("output_type", I32), \
        A_REAL("output_divisor", 1), A_REAL("output_zero", 0), A_REAL("level_divisor", 1),         \
        A_REAL("level_zero", 0), A_REAL("level_step", 0), A_REAL("residual_scale", 1),             \
        A_REAL("residual_zero", 0), A_ACTIVATION(ACTIVATION_NONE, 0, 0)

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
    .attrs = SCHEMA(A_INTEGER_PRODUCT, A_WINDOW, A_REQUIRED("kernel", ATTR_INTS), A_INT("run", 1),
                    A_INT("slabs", 1), A_BOOL("depthwise", false)),
    .infer = integer_infer,
    .prepare = integer_prepare,
    .run = integer_run,
};
