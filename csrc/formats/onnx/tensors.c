/* TensorProto, in each of its encodings, as a constant. */
#include <string.h>

#include "formats/build.h"
#include "formats/onnx/model.h"

static const struct {
    const char *name;
    element_type type; /* DYNAMIC where the library has none */
} data_types[] = {
    {"undefined", DYNAMIC},
    {"float", F32},
    {"uint8", U8},
    {"int8", I8},
    {"uint16", U16},
    {"int16", I16},
    {"int32", I32},
    {"int64", I64},
    {"string", DYNAMIC},
    {"bool", BOOLEAN},
    {"float16", F16},
    {"double", F64},
    {"uint32", U32},
    {"uint64", U64},
    {"complex64", DYNAMIC},
    {"complex128", DYNAMIC},
    {"bfloat16", BF16},
    {"float8e4m3fn", F8E4M3},
    {"float8e4m3fnuz", DYNAMIC},
    {"float8e5m2", F8E5M3},
    {"float8e5m2fnuz", DYNAMIC},
    {"uint4", U4},
    {"int4", I4},
    {"float4e2m1", F4E2M1},
    {"float8e8m0", F8E8M0},
    {"uint2", U2},
    {"int2", DYNAMIC},
    {"float6e2m3", DYNAMIC},
    {"float6e3m2", DYNAMIC},
};

ov_status_e onnx_element_type(int64_t data_type, element_type *out) {
    *out = DYNAMIC;
    if (data_type <= 0)
        return fail(NETWORK_NOT_READ, "expected an element type, got %" PRId64, data_type);
    if (data_type >= (int64_t)COUNT_OF(data_types))
        return fail(NOT_IMPLEMENTED, "element type %" PRId64 " is not supported", data_type);
    *out = data_types[data_type].type;
    if (*out == DYNAMIC)
        return fail(NOT_IMPLEMENTED, "element type %s is not supported",
                    data_types[data_type].name);
    return OK;
}

/* The repeated field that holds elements of a type. Each number is one element, as its bits, or
 * one byte of a packed type. */
typedef struct typed_field {
    uint32_t number;
    wire_type wire;
} typed_field;

static typed_field typed_field_for(element_type type) {
    switch (type) {
    case F32: return (typed_field){4, WIRE_FIXED32};
    case I64: return (typed_field){7, WIRE_VARINT};
    case F64: return (typed_field){10, WIRE_FIXED64};
    case U32:
    case U64: return (typed_field){11, WIRE_VARINT};
    default: return (typed_field){5, WIRE_VARINT};
    }
}

static ov_status_e wrong_size(size_t expected, size_t found) {
    return fail(NETWORK_NOT_READ, "its shape and type need %zu bytes of data, but it has %zu",
                expected, found);
}

static ov_status_e decode_numbers(wire *w, span message, typed_field kind, size_t width,
                                  buffer *to) {
    size_t filled = 0;
    for (field f; wire_next(w, &message, &f);) {
        if (f.number != kind.number) continue;
        span numbers = field_numbers(w, &f, kind.wire);
        if (!wire_bytes(w, numbers)) break;
        for (; span_size(numbers); filled += width) {
            const uint64_t bits = wire_take(w, &numbers, kind.wire);
            if (filled < to->size) memcpy((char *)to->data + filled, &bits, width);
        }
    }
    TRY(w->status);
    return filled == to->size ? OK : wrong_size(to->size, filled);
}

static ov_status_e load_typed(onnx_model *m, const onnx_tensor *t, element_type type, size_t size,
                              buffer **out) {
    const typed_field kind = typed_field_for(type);
    const size_t width = max_size(type_size(type), 1);
    size_t stored = 0;
    span message = t->message, last = {0};
    for (field f; wire_next(&m->wire, &message, &f);) {
        if (f.number != kind.number) continue;
        last = field_numbers(&m->wire, &f, kind.wire);
        stored += span_size(last);
    }
    TRY(m->wire.status);
    if (kind.wire != WIRE_VARINT && stored != size) return wrong_size(size, stored);
    if (kind.wire != WIRE_VARINT && span_size(last) == size) /* one packed run is raw data */
        return buffer_slice(m->wire.file, last.at, size, width, out);
    if (stored < size / width)
        return fail(NETWORK_NOT_READ, "its shape needs %zu numbers, but it has only %zu bytes",
                    size / width, stored);
    TRY(buffer_create(size, out));
    return decode_numbers(&m->wire, t->message, kind, width, *out);
}

static ov_status_e load(onnx_model *m, const onnx_tensor *t, element_type type, size_t size,
                        buffer **out) {
    const size_t alignment = max_size(type_size(type), 1);
    if (t->external) return onnx_external_data(m, t, size, alignment, out);
    if (!t->has_raw) return load_typed(m, t, type, size, out);
    if (span_size(t->raw) != size) return wrong_size(size, span_size(t->raw));
    return buffer_slice(m->wire.file, t->raw.at, size, alignment, out);
}

static ov_status_e read_shape(const onnx_tensor *t, shape *s) {
    TRY(shape_from_dims((int64_t)t->dims.count, t->dims.items, s));
    return shape_is_static(s) ? OK : fail(NETWORK_NOT_READ, "it has a negative dimension");
}

static ov_status_e load_once(onnx_model *m, onnx_tensor *t, element_type *type, shape *s) {
    TRY(onnx_element_type(t->data_type, type));
    TRY(read_shape(t, s));
    if (t->storage) return OK;
    buffer *storage = NULL;
    const ov_status_e status = load(m, t, *type, type_bytes(*type, shape_count(s)), &storage);
    if (status != OK) {
        buffer_release(storage);
        return status;
    }
    TRY(model_keep(m, storage));
    t->storage = storage;
    return OK;
}

static value *add_dense(onnx_model *m, graph *g, onnx_tensor *t) {
    element_type type;
    shape s;
    const ov_status_e status = g->status == OK ? load_once(m, t, &type, &s) : g->status;
    return status == OK ? graph_add_constant(g, type, &s, t->storage) : graph_fail(g, status);
}

/* The dense form is left to constant folding, so that reading costs no more than the file holds. */
static value *add_sparse(onnx_model *m, graph *g, const onnx_tensor *t) {
    shape s;
    const ov_status_e status = read_shape(t, &s);
    if (status != OK) return graph_fail(g, status);
    value *values = add_dense(m, g, t->values);
    value *dims = graph_add_ints(g, s.dims, (size_t)s.rank);
    value *zeros = emit_expand(g, scalar_like(g, values, 0), dims);
    if (!t->indices)
        return shape_dim(&values->shape, 0) == 0
                   ? zeros
                   : REFUSE(g, NETWORK_NOT_READ, "it has values, but no indices for them");
    value *indices = add_dense(m, g, t->indices);
    if (indices->shape.rank == 2) return EMIT(g, "ScatterNDUpdate", zeros, indices, values);
    value *flat =
        EMIT(g, "ScatterUpdate", as_vector(g, zeros), indices, values, graph_add_int(g, 0));
    return emit_reshape(g, flat, dims);
}

value *onnx_add_tensor(onnx_model *m, graph *g, onnx_tensor *t) {
    if (g->status != OK) return graph_fail(g, g->status);
    value *v = t->values ? add_sparse(m, g, t) : add_dense(m, g, t);
    const ov_status_e status = graph_take_status(g);
    if (status != OK && t->name) error_prefix("tensor '%.200s'", t->name->text);
    return status == OK ? v : graph_fail(g, status);
}
