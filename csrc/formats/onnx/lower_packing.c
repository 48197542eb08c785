/* Packed codes of a few bits. A row is one stream of bits, lowest first, and a group of
 * codes is one number in it, with the first code as its lowest digit. */
#include "formats/onnx/lowering.h"

typedef struct coding {
    int64_t radix, group_size;
    int64_t width; /* of a group, in bits */
} coding;

static coding read_coding(call *c) {
    const bool by_bits = find_attr(c, "bits", ONNX_INT) != NULL;
    const int64_t bits = by_bits ? need_count(c, "bits") : 0;
    coding k = {by_bits ? (bits <= 8 ? 1 << bits : 0) : need_count(c, "radix"),
                by_bits ? 1 : need_count(c, "group_size"), 0};
    bool fits = k.radix >= 2 && k.radix <= 256;
    int64_t range = 1;
    for (int64_t i = 0; fits && i < k.group_size; i++) fits = checked_mul(range, k.radix, &range);
    if (!fits) {
        REFUSE(c->g, NETWORK_NOT_READ, "expected codes of 1 to 8 bits, in groups of at most 63");
        return (coding){2, 1, 1};
    }
    while ((range - 1) >> k.width) k.width++;
    return k;
}

/* 1, radix, radix^2 and so on. The last must fit. */
static value *place_values(graph *g, int64_t radix, int64_t count) {
    int64_t powers[64] = {1};
    for (int64_t i = 1; i < count; i++) powers[i] = powers[i - 1] * radix;
    return graph_add_ints(g, powers, (size_t)count);
}

static value *with_last_dims(graph *g, value *x, int64_t replaced, value *dims) {
    return emit_reshape(g, x, CONCAT(g, 0, dims_of(g, x, 0, -replaced), dims));
}

/* Replaces each number along the last axis with `count` digits. */
static value *to_digits(graph *g, value *x, int64_t radix, int64_t count) {
    value *shifted = emit_divide(g, append_axes(g, x, 1), place_values(g, radix, count));
    return with_last_dims(g, emit_with_scalar(g, "FloorMod", shifted, (double)radix), 2,
                          emit_scale(g, dim_of(g, x, -1), (double)count));
}

/* The reverse, with zeros for the digits that the last number lacks. */
static value *from_digits(graph *g, value *x, int64_t radix, int64_t count) {
    value *length = dim_of(g, x, -1), *size = int_vector(g, count);
    value *missing = emit_binary(g, "FloorMod", emit_unary(g, "Negative", length), size);
    value *dims = CONCAT(g, 0, emit_divide(g, emit_add(g, length, missing), size), size);
    value *digits = with_last_dims(g, pad_axis(g, x, -1, int_vector(g, 0), missing, NULL), 1, dims);
    return emit_reduce(g, "ReduceSum", emit_multiply(g, digits, place_values(g, radix, count)),
                       int_vector(g, -1), false);
}

static int64_t word_bits(graph *g, element_type type) {
    if (type != U8 && type != U32)
        REFUSE(g, NETWORK_NOT_READ, "expected words of u8 or u32, got %s", type_name(type));
    return type == U32 ? 32 : 8;
}

static value *lower_pack(call *c) {
    graph *g = c->g;
    const coding k = read_coding(c);
    const int64_t axis = int_attr(c, "axis", -1);
    const element_type type = type_attr(c, "output_type", U8);
    value *codes = emit_convert(g, move_axis(g, c->in[0], axis, -1), I64);
    value *bits = to_digits(g, from_digits(g, codes, k.radix, k.group_size), 2, k.width);
    return move_axis(g, emit_convert(g, from_digits(g, bits, 2, word_bits(g, type)), type), -1,
                     axis);
}

static value *lower_unpack(call *c) {
    graph *g = c->g;
    const coding k = read_coding(c);
    const int64_t axis = int_attr(c, "axis", -1);
    value *words = emit_convert(g, move_axis(g, c->in[0], axis, -1), I64),
          *count = as_vector(g, c->in[1]);
    value *groups =
        from_digits(g, to_digits(g, words, 2, word_bits(g, c->in[0]->type)), 2, k.width);
    value *codes = emit_convert(g, to_digits(g, groups, k.radix, k.group_size), U8);
    codes = emit_slice(g, codes, -1, int_vector(g, 0), count);
    return move_axis(g, with_last_dims(g, codes, 1, count), -1, axis);
}

const lowering packing_lowerings[] = {
    {"Pack", lower_pack, 1, 1, NULL, 0},
    {"Unpack", lower_unpack, 2, 2, NULL, 0},
    {0},
};
