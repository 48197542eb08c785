/* Quantised ops, as exact forms over standard ops, which passes match onto integer kernels:
 *
 *   quantise:    Convert(Clamp(Add(Round(Divide(x, scale)), Convert(zero))))
 *   dequantise:  Multiply(Subtract(Convert(q), Convert(zero)), scale)
 *   integer sum: MatMul or Convolution of Subtract(Convert(q, i32), Convert(zero, i32))
 *   requantise:  the quantise form, with Multiply(Convert(sum), factor) in place of the Divide
 *
 * A zero point that is absent leaves out its Add or Subtract. */
#include <math.h>

#include "formats/onnx/lowering.h"

static bool is_single(const value *v) { return shape_is_static(&v->shape) && value_count(v) == 1; }

/* A scale or zero point, or NULL, shaped to broadcast along `axis` of `x`. */
static value *for_axis(graph *g, value *v, value *x, int64_t axis) {
    if (!v) return NULL;
    const int rank = x->shape.rank;
    if (is_single(v) || (rank != UNKNOWN && (axis < -rank || axis >= rank))) return as_scalar(g, v);
    return v->shape.rank > 1 ? v : along_axis(g, v, x, axis);
}

static value *centered(graph *g, value *q, value *zero, element_type type) {
    value *wide = emit_convert(g, q, type);
    return zero ? emit_subtract(g, wide, emit_convert(g, zero, type)) : wide;
}

static value *dequantize(graph *g, value *q, value *scale, value *zero) {
    return emit_multiply(g, centered(g, q, zero, F32), emit_convert(g, scale, F32));
}

static value *round_to(graph *g, value *x, value *zero, element_type type) {
    const int bits = (int)type_bits(type) - type_in(type, TYPES_SIGNED);
    x = emit_unary(g, "Round", x);
    if (zero) x = emit_add(g, x, emit_convert(g, zero, x->type));
    x = emit_clamp(g, x, type_in(type, TYPES_SIGNED) ? -ldexp(1, bits) : 0, ldexp(1, bits) - 1);
    return emit_convert(g, x, type);
}

/* Each of a blocked scale's entries, repeated for the elements of its block. */
static value *repeat_blocks(graph *g, value *v, value *x, int64_t axis, int64_t block) {
    if (!v) return NULL;
    value *places = emit_iota(g, dim_of(g, x, axis));
    return emit_gather(g, emit_convert(g, v, F32), emit_divide(g, places, graph_add_int(g, block)),
                       axis);
}

/* Splits `axis` of a constant into whole blocks of `block`. */
static value *in_blocks(graph *g, value *v, int axis, int64_t block) {
    if (!v) return NULL;
    shape s = {.rank = v->shape.rank + 1};
    for (int i = 0; i < s.rank; i++) s.dims[i] = v->shape.dims[i - (i > axis)];
    s.dims[axis] /= block;
    s.dims[axis + 1] = block;
    return reshape_to(g, v, &s);
}

static bool is_weight_like(const value *v, const value *q) {
    return value_is_constant(v) && v->shape.rank == q->shape.rank;
}

/* Weights keep their scales small, in the form that OpenVINO gives compressed weights. */
static value *dequantize_blocks(graph *g, value *q, value *scale, value *zero, int64_t axis,
                                int64_t block) {
    const int at = value_is_constant(q) ? known_axis(g, q, axis) : 0;
    if (g->status != OK || !value_is_constant(q) || q->shape.rank == MAX_RANK ||
        q->shape.dims[at] % block || !is_weight_like(scale, q) ||
        (zero && !is_weight_like(zero, q)))
        return dequantize(g, q, repeat_blocks(g, scale, q, axis, block),
                          repeat_blocks(g, zero, q, axis, block));
    value *y = dequantize(g, in_blocks(g, q, at, block), in_blocks(g, scale, at, 1),
                          in_blocks(g, zero, at, 1));
    return reshape_to(g, y, &q->shape);
}

static value *lower_dequantize(call *c) {
    graph *g = c->g;
    value *q = c->in[0], *scale = c->in[1], *zero = c->in[2];
    const int64_t axis = int_attr(c, "axis", 1), block = int_attr(c, "block_size", 0);
    value *y = block > 0 && !is_single(scale)
                   ? dequantize_blocks(g, q, scale, zero, axis, block)
                   : dequantize(g, q, for_axis(g, scale, q, axis), for_axis(g, zero, q, axis));
    return emit_convert(g, y,
                        type_attr(c, "output_dtype", scale->type == F8E8M0 ? F32 : scale->type));
}

/* Only a Convert is sure to round: ops on f16 and bf16 may keep their results in f32. */
static value *rounded_to(graph *g, value *x, element_type precision) {
    return emit_convert(g, emit_convert(g, x, precision), precision == F64 ? F64 : F32);
}

static value *lower_quantize(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *scale = c->in[1], *zero = c->in[2];
    const element_type type = type_attr(c, "output_dtype", zero ? zero->type : U8);
    const int64_t axis = int_attr(c, "axis", 1), block = int_attr(c, "block_size", 0);
    const bool saturate = flag_attr(c, "saturate", true), blocked = block > 0 && !is_single(scale);
    const bool narrow =
        c->opset >= 23 && !c->node->domain && (scale->type == F16 || scale->type == BF16);
    const element_type precision = type_attr(c, "precision", narrow ? scale->type : F32);
    scale = blocked ? repeat_blocks(g, scale, x, axis, block) : for_axis(g, scale, x, axis);
    zero = blocked ? repeat_blocks(g, zero, x, axis, block) : for_axis(g, zero, x, axis);
    x = emit_divide(g, rounded_to(g, x, precision), rounded_to(g, scale, precision));
    x = emit_convert(g, rounded_to(g, x, precision), F32);
    if (type_is_integer(type)) return round_to(g, x, zero, type);
    if (zero) x = emit_add(g, x, emit_convert(g, zero, F32));
    return convert_saturating(g, x, type, saturate);
}

/* To u8, over a range that includes zero. */
static quantized quantize_dynamically(graph *g, value *x) {
    value *axes = axes_from(g, x, 0);
    value *low = emit_with_scalar(g, "Minimum", emit_reduce(g, "ReduceMin", x, axes, false), 0);
    value *high = emit_with_scalar(g, "Maximum", emit_reduce(g, "ReduceMax", x, axes, false), 0);
    value *scale = emit_select(g, emit_binary(g, "Equal", high, low), scalar_like(g, x, 1),
                               emit_with_scalar(g, "Divide", emit_subtract(g, high, low), 255));
    value *zero = round_to(g, emit_divide(g, emit_unary(g, "Negative", low), scale), NULL, U8);
    return (quantized){round_to(g, emit_divide(g, x, scale), zero, U8), scale, zero};
}

static value *lower_dynamic_quantize(call *c) {
    const quantized x = quantize_dynamically(c->g, c->in[0]);
    set_output(c, 1, x.scale);
    set_output(c, 2, x.zero);
    return x.q;
}

static value *integer_matmul(graph *g, quantized a, quantized b, bool transpose_a,
                             bool transpose_b) {
    return emit_matmul(g, centered(g, a.q, for_axis(g, a.zero, a.q, transpose_a ? -1 : -2), I32),
                       centered(g, b.q, for_axis(g, b.zero, b.q, transpose_b ? -2 : -1), I32),
                       transpose_a, transpose_b);
}

static value *lower_matmul_integer(call *c) {
    return integer_matmul(c->g, (quantized){c->in[0], NULL, c->in[2]},
                          (quantized){c->in[1], NULL, c->in[3]}, false, false);
}

static value *integer_conv(call *c, quantized x, quantized w) {
    graph *g = c->g;
    return convolve(c, centered(g, x.q, for_axis(g, x.zero, x.q, 1), I32),
                    centered(g, w.q, for_axis(g, w.zero, w.q, 0), I32));
}

static value *lower_conv_integer(call *c) {
    return integer_conv(c, (quantized){c->in[0], NULL, c->in[2]},
                        (quantized){c->in[1], NULL, c->in[3]});
}

/* Inputs `first` to `first` + 2, of which the zero point may be absent. */
static quantized quantized_input(call *c, size_t first) {
    for (size_t i = first; i < first + 2; i++)
        if (!c->in[i]) c->in[i] = REFUSE(c->g, NETWORK_NOT_READ, "input %zu is missing", i);
    return (quantized){c->in[first], c->in[first + 1], c->in[first + 2]};
}

/* The scale of `sum`, a product whose operands have their own scales along these axes of it. */
static value *product_scale(graph *g, value *sum, value *of_a, int64_t axis_a, value *of_b,
                            int64_t axis_b) {
    return emit_multiply(g, emit_convert(g, for_axis(g, of_a, sum, axis_a), F32),
                         emit_convert(g, for_axis(g, of_b, sum, axis_b), F32));
}

static value *requantize(graph *g, value *sum, value *sum_scale, value *scale, value *zero) {
    value *factor = emit_divide(g, sum_scale, emit_convert(g, as_scalar(g, scale), F32));
    return round_to(g, emit_multiply(g, emit_convert(g, sum, F32), factor), as_scalar(g, zero),
                    zero->type);
}

static value *lower_qlinear_matmul(call *c) {
    graph *g = c->g;
    const quantized a = quantized_input(c, 0), b = quantized_input(c, 3);
    if (!type_is_integer(a.q->type) || !type_is_integer(b.q->type) ||
        !type_is_integer(c->in[7]->type))
        return REFUSE(g, NOT_IMPLEMENTED, "only integer types are supported");
    value *sum = integer_matmul(g, a, b, false, false);
    return requantize(g, sum, product_scale(g, sum, a.scale, -2, b.scale, -1), c->in[6], c->in[7]);
}

static value *lower_qlinear_conv(call *c) {
    graph *g = c->g;
    const quantized x = quantized_input(c, 0), w = quantized_input(c, 3);
    value *sum = integer_conv(c, x, w);
    if (c->in[8]) sum = emit_add(g, sum, along_axis(g, c->in[8], sum, 1));
    return requantize(g, sum, product_scale(g, sum, x.scale, 1, w.scale, 1), c->in[6], c->in[7]);
}

static value *lower_qgemm(call *c) {
    graph *g = c->g;
    const quantized a = quantized_input(c, 0), b = quantized_input(c, 3);
    value *sum =
        integer_matmul(g, a, b, flag_attr(c, "transA", false), flag_attr(c, "transB", false));
    sum = add_optional(g, sum, c->in[6]);
    value *scale =
        emit_scale(g, product_scale(g, sum, a.scale, -2, b.scale, -1), real_attr(c, "alpha", 1));
    if (c->in[7] && c->in[8]) return requantize(g, sum, scale, c->in[7], c->in[8]);
    if (c->in[7]) scale = emit_divide(g, scale, as_scalar(g, c->in[7]));
    return emit_multiply(g, emit_convert(g, sum, F32), scale);
}

/* Either scale may be one for each column: ONNX Runtime's fusion does not tell them apart. */
value *scaled_matmul(graph *g, quantized a, quantized b) {
    value *sum = integer_matmul(g, a, b, false, false);
    value *y = emit_multiply(g, emit_convert(g, sum, F32),
                             product_scale(g, sum, a.scale, -1, b.scale, -1));
    return emit_convert(g, y, a.scale->type);
}

static value *lower_matmul_integer_to_float(call *c) {
    value **in = c->in;
    value *y =
        scaled_matmul(c->g, (quantized){in[0], in[2], in[4]}, (quantized){in[1], in[3], in[5]});
    return add_optional(c->g, y, in[6]);
}

static value *lower_dynamic_quantize_matmul(call *c) {
    value *y = scaled_matmul(c->g, quantize_dynamically(c->g, c->in[0]), quantized_input(c, 1));
    return add_optional(c->g, y, c->in[4]);
}

static value *dequantized_input(call *c, size_t first) {
    const quantized x = quantized_input(c, first);
    return dequantize(c->g, x.q, as_scalar(c->g, x.scale), x.zero ? as_scalar(c->g, x.zero) : NULL);
}

/* With the scale at input `first`, and the zero point after it. */
static value *quantized_output(call *c, value *y, size_t first, element_type type) {
    graph *g = c->g;
    value *scale = c->in[first], *zero = c->in[first + 1];
    if (!scale) return REFUSE(g, NETWORK_NOT_READ, "input %zu is missing", first);
    return round_to(g, emit_divide(g, y, as_scalar(g, scale)), zero ? as_scalar(g, zero) : NULL,
                    type);
}

/* The target op on one or two operands, between a dequantisation and a quantisation. */
static value *lower_qlinear(call *c) {
    graph *g = c->g;
    const size_t count = (size_t)c->row->max_inputs / 3;
    const bool channels_last = flag_attr(c, "channels_last", false);
    value *in[2];
    for (size_t i = 0; i < count; i++) in[i] = dequantized_input(c, 3 * i);
    if (channels_last) in[0] = move_axis(g, in[0], -1, 1);
    c->opset = int_attr(c, "opset", c->opset);
    if (!find_attr(c, "axis", ONNX_INT)) c->opset = NEWEST_OPSET; /* the default is the last axis */
    value *y = lower_as_target(c, in, count);
    return quantized_output(c, channels_last ? move_axis(g, y, 1, -1) : y, 3 * count,
                            c->in[0]->type);
}

static value *lower_qlinear_concat(call *c) {
    const size_t count = (c->in_count - 2) / 3;
    value **parts = (value **)scope_alloc(c->scope, count, sizeof(value *));
    if (!parts) return NULL;
    for (size_t i = 0; i < count; i++) parts[i] = dequantized_input(c, 2 + 3 * i);
    return quantized_output(c, emit_concat(c->g, need_int(c, "axis"), parts, count), 0,
                            c->in[1]->type);
}

static value *lower_qlinear_where(call *c) {
    value *y = emit_select(c->g, c->in[0], dequantized_input(c, 1), dequantized_input(c, 4));
    return quantized_output(c, y, 7, c->in[1]->type);
}

/* Runs in floats on the dequantised weights, [directions, depth, gates]. */
static value *lower_quantized_lstm(call *c) {
    enum { FIRST_SCALE = 8 };
    graph *g = c->g;
    for (size_t i = 0; i < 2; i++) {
        value *scale = c->in[FIRST_SCALE + 2 * i], *zero = c->in[FIRST_SCALE + 2 * i + 1];
        if (!scale || !zero) return REFUSE(g, NETWORK_NOT_READ, "a scale or zero point is missing");
        value *dims = INTS(g, 0, -1, 1);
        c->in[1 + i] = dequantize(g, TRANSPOSE(g, c->in[1 + i], 0, 2, 1),
                                  reshape_keeping(g, scale, dims), reshape_keeping(g, zero, dims));
    }
    return lower_as_target(c, c->in, FIRST_SCALE);
}

/* The numbers of `bits` bits in the last axis of a u8 constant, lowest bits first. */
static value *unpack_bits(graph *g, value *bytes, int64_t bits) {
    if (bytes->type != U8 || bits == 8) return bytes;
    if (!value_is_constant(bytes) || bytes->shape.rank < 1 || (bits != 2 && bits != 4))
        return REFUSE(g, NOT_IMPLEMENTED, "expected constant weights of 2, 4 or 8 bits");
    shape s = bytes->shape;
    s.dims[s.rank - 1] *= 8 / bits;
    return graph_add_constant(g, bits == 4 ? U4 : U2, &s, bytes->storage);
}

/* Zero points of shape [rows, blocks, 1], from bytes whose rows are packed one by one. */
static value *block_zero_points(graph *g, value *zero, int64_t bits, int64_t rows, int64_t blocks) {
    if (!zero) return graph_add_scalar(g, U8, ldexp(1, (int)bits - 1));
    if (zero->type != U8) return reshape_to(g, zero, &SHAPE(rows, blocks, 1));
    zero = unpack_bits(g, reshape_to(g, zero, &SHAPE(rows, (blocks * bits + 7) / 8)), bits);
    if (shape_dim(&zero->shape, 1) != blocks)
        zero = slice_between(g, emit_convert(g, zero, U8), 1, 0, blocks);
    return reshape_to(g, zero, &SHAPE(rows, blocks, 1));
}

static value *lower_matmul_nbits(call *c) {
    graph *g = c->g;
    const int64_t depth = need_count(c, "K"), rows = need_count(c, "N"),
                  bits = int_attr(c, "bits", 4);
    const int64_t block = need_count(c, "block_size"), blocks = (depth + block - 1) / block;
    ignore_attr(c, "accuracy_level");
    if (c->in[4] || flag_attr(c, "weight_prepacked", false))
        return REFUSE(g, NOT_IMPLEMENTED, "group indices and prepacked weights are not supported");
    if (bits != 2 && bits != 4 && bits != 8)
        return REFUSE(g, NOT_IMPLEMENTED, "expected 2, 4 or 8 bits, got %" PRId64, bits);
    value *q =
        unpack_bits(g, reshape_to(g, c->in[1], &SHAPE(rows, blocks, block * bits / 8)), bits);
    value *weights = dequantize(g, q, reshape_to(g, c->in[2], &SHAPE(rows, blocks, 1)),
                                block_zero_points(g, c->in[3], bits, rows, blocks));
    weights = reshape_to(g, weights, &SHAPE(rows, blocks * block));
    if (blocks * block != depth) weights = slice_between(g, weights, 1, 0, depth);
    weights = emit_convert(g, weights, c->in[0]->type);
    return add_optional(g, emit_matmul(g, c->in[0], weights, false, true), c->in[5]);
}

/* bitsandbytes keeps the first of two 4-bit codes in the high half of their byte, and runs its
 * blocks across the ends of rows. */
static value *lower_matmul_bnb4(call *c) {
    static const float fp4[] = {0, 0.0625F / 12, 8.0F / 12, 1, 4.0F / 12, 0.5F, 2.0F / 12, 0.25F};
    graph *g = c->g;
    const int64_t depth = need_count(c, "K"), rows = need_count(c, "N"),
                  block = need_count(c, "block_size");
    const bool normal = need_int(c, "quant_type") != 0;
    ignore_attr(c, "training_mode");
    float pairs[256][2];
    for (unsigned i = 0; i < 2 * COUNT_OF(pairs); i++) {
        const uint8_t code = (i % 2 ? i / 2 : i / 32) % 16;
        pairs[i / 2][i % 2] = normal     ? (float)element_get_real(NF4, &code, 0)
                              : code < 8 ? fp4[code]
                                         : -fp4[code - 8];
    }
    value *levels = emit_gather(g, graph_add_data(g, F32, &SHAPE(256, 2), pairs),
                                emit_convert(g, c->in[1], I32), 0);
    levels = as_vector(g, levels);
    value *scales = append_axes(g, emit_convert(g, as_vector(g, c->in[2]), F32), 1);
    value *blocks = CONCAT(g, 0, dim_of(g, scales, 0), int_vector(g, block));
    value *missing = emit_subtract(g, product_of(g, blocks), shape_of(g, levels));
    levels = emit_reshape(g, pad_axis(g, levels, 0, int_vector(g, 0), missing, NULL), blocks);
    value *dims = INTS(g, rows, depth), *weights = as_vector(g, emit_multiply(g, levels, scales));
    weights =
        emit_reshape(g, emit_slice(g, weights, 0, int_vector(g, 0), product_of(g, dims)), dims);
    if (!flag_attr(c, "transB", true))
        return REFUSE(g, NOT_IMPLEMENTED, "expected transposed weights");
    return emit_matmul(g, c->in[0], emit_convert(g, weights, c->in[0]->type), false, true);
}

/* Takes the rows first, so that the table stays compressed. */
static value *lower_gather_block_quantized(call *c) {
    graph *g = c->g;
    value *table = c->in[0], *indices = c->in[1], *zero = c->in[3];
    const int64_t bits = int_attr(c, "bits", 4), block = int_attr(c, "block_size", 128);
    const int axis = known_axis(g, table, int_attr(c, "gather_axis", 0));
    const int blocked = known_axis(g, table, int_attr(c, "quantize_axis", 1));
    if (blocked <= axis || block < 1)
        return REFUSE(g, NOT_IMPLEMENTED, "expected blocks along an axis after the gathered one");
    const bool in_bytes = table->type == U8;
    value *q = emit_gather(g, unpack_bits(g, table, bits), indices, axis);
    const int64_t from_end = blocked - table->shape.rank;
    value *scale = repeat_blocks(g, emit_gather(g, c->in[2], indices, axis), q, from_end, block);
    if (zero)
        zero = repeat_blocks(g, emit_gather(g, unpack_bits(g, zero, bits), indices, axis), q,
                             from_end, block);
    else if (in_bytes && g->status == OK)
        zero = graph_add_scalar(g, U8, ldexp(1, (int)bits - 1));
    return emit_convert(g, dequantize(g, q, scale, zero), c->in[2]->type);
}

const lowering quantized_lowerings[] = {
    {"ConvInteger", lower_conv_integer, 2, 4, NULL, 0},
    {"DequantizeLinear", lower_dequantize, 2, 3, NULL, 0},
    {"DynamicQuantizeLinear", lower_dynamic_quantize, 1, 1, NULL, 0},
    {"MatMulInteger", lower_matmul_integer, 2, 4, NULL, 0},
    {"QLinearConv", lower_qlinear_conv, 8, 9, NULL, 0},
    {"QLinearMatMul", lower_qlinear_matmul, 8, 8, NULL, 0},
    {"QuantizeLinear", lower_quantize, 2, 3, NULL, 0},
    {"com.microsoft.DequantizeLinear", lower_dequantize, 2, 3, NULL, 0},
    {"com.microsoft.DynamicQuantizeLSTM", lower_quantized_lstm, 3, 12, "LSTM", 0},
    {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul, 3, 5, NULL, 0},
    {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized, 3, 4, NULL, 0},
    {"com.microsoft.MatMulBnb4", lower_matmul_bnb4, 3, 3, NULL, 0},
    {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float, 4, 7, NULL, 0},
    {"com.microsoft.MatMulNBits", lower_matmul_nbits, 3, 6, NULL, 0},
    {"com.microsoft.QGemm", lower_qgemm, 6, 9, NULL, 0},
    {"com.microsoft.QLinearAdd", lower_qlinear, 2, 8, "Add", 0},
    {"com.microsoft.QLinearAveragePool", lower_qlinear, 2, 5, "AveragePool", 0},
    {"com.microsoft.QLinearConcat", lower_qlinear_concat, 5, ANY_COUNT, NULL, 0},
    {"com.microsoft.QLinearGlobalAveragePool", lower_qlinear, 2, 5, "GlobalAveragePool", 0},
    {"com.microsoft.QLinearLeakyRelu", lower_qlinear, 2, 5, "LeakyRelu", 0},
    {"com.microsoft.QLinearMul", lower_qlinear, 2, 8, "Mul", 0},
    {"com.microsoft.QLinearSigmoid", lower_qlinear, 2, 5, "Sigmoid", 0},
    {"com.microsoft.QLinearSoftmax", lower_qlinear, 2, 5, "Softmax", 0},
    {"com.microsoft.QLinearWhere", lower_qlinear_where, 9, 9, NULL, 0},
    {"com.microsoft.QuantizeLinear", lower_quantize, 2, 3, NULL, 0},
    {0},
};
