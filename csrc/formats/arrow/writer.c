/* Writing a message: the header is built in memory, and the body goes straight to the sink. */
#include "base/walker.h"
#include "formats/arrow/arrow.h"
#include "formats/arrow/flatbuffer.h"
#include "formats/arrow/schema.h"

enum { PREFIX = 8, BUFFER_ALIGNMENT = 8, BODY_ALIGNMENT = 64 };

typedef struct header {
    sink bytes;
    size_t message, table; /* the places of the Message, and of its Tensor or SparseTensor */
    int64_t body_length;
} header;

static void add_int_type(sink *s, size_t from, element_type type) {
    const size_t table = flat_add_table(s, from, INT_SLOTS, 0);
    flat_set_int(s, table, INT_BIT_WIDTH, (int64_t)type_bits(type));
    flat_set_int(s, table, INT_IS_SIGNED, type_in(type, TYPES_SIGNED));
}

static void begin_header(header *h, bool dense, element_type type, const shape *dims,
                         const char *const *names) {
    sink *s = &h->bytes;
    sink_write(s, &(uint32_t){0}, 4);
    h->message = flat_add_table(s, 0, MESSAGE_SLOTS, 0);
    flat_set_int(s, h->message, MESSAGE_VERSION, VERSION_V5);
    flat_set_int(s, h->message, MESSAGE_TAG, dense ? HEADER_TENSOR : HEADER_SPARSE_TENSOR);
    h->table = flat_add_table(s, flat_place(h->message, MESSAGE_HEADER),
                              dense ? TENSOR_SLOTS : SPARSE_SLOTS, 0);
    const size_t type_at = flat_place(h->table, TENSOR_TYPE);
    flat_set_int(s, h->table, TENSOR_TYPE_TAG,
                 type_is_real(type) ? TYPE_TAG_FLOATING_POINT : TYPE_TAG_INT);
    if (type_is_real(type))
        flat_set_int(s, flat_add_table(s, type_at, FLOAT_SLOTS, 0), FLOAT_PRECISION,
                     (int64_t)type_size(type) / 4);
    else
        add_int_type(s, type_at, type);
    const size_t items = flat_add_vector(s, flat_place(h->table, TENSOR_SHAPE),
                                         (uint32_t[MAX_RANK]){0}, (size_t)dims->rank, 4);
    for (int i = 0; i < dims->rank; i++) {
        const bool named = names && names[i] && *names[i];
        const size_t dim =
            flat_add_table(s, items + 4 * (size_t)i, DIM_SLOTS, named ? 0 : 1U << DIM_NAME);
        flat_set_int(s, dim, DIM_SIZE, dims->dims[i]);
        if (named) flat_add_string(s, flat_place(dim, DIM_NAME), names[i]);
    }
}

/* Takes the next part of the body. */
static body_range reserve(header *h, size_t bytes) {
    const body_range range = {h->body_length, (int64_t)bytes};
    h->body_length += (int64_t)round_up(bytes, BUFFER_ALIGNMENT);
    return range;
}

static void add_buffer(header *h, size_t table, int slot, size_t bytes) {
    const body_range range = reserve(h, bytes);
    flat_set(&h->bytes, flat_place(table, slot), &range, sizeof range);
}

static void end_header(header *h, sink *to) {
    sink *s = &h->bytes;
    flat_set_int(s, h->message, MESSAGE_BODY_LENGTH, h->body_length);
    const size_t length = round_up(PREFIX + s->size, BODY_ALIGNMENT) - PREFIX;
    if (length > INT32_MAX)
        sink_fail(s, fail(PARAMETER_MISMATCH, "the dimensions' names take more than 2 GB"));
    sink_fail(to, s->status);
    sink_write(to, (uint32_t[]){CONTINUATION, (uint32_t)length}, PREFIX);
    if (to->status == OK) sink_write(to, s->bytes, s->size);
    if (to->status == OK) sink_write(to, (char[BODY_ALIGNMENT]){0}, length - s->size);
    sink_close(s);
}

static void write_buffer(sink *to, const void *data, size_t bytes) {
    sink_write(to, data, bytes);
    sink_align(to, BUFFER_ALIGNMENT);
}

void arrow_write_tensor(sink *to, const tensor *t, const char *const *dim_names) {
    if (!type_in(t->type, TYPES_SPARSE)) {
        sink_fail(to, fail(PARAMETER_MISMATCH,
                           "Arrow has no tensors of %s: expected f16, f32, f64, or an integer of 8 "
                           "to 64 bits",
                           type_name(t->type)));
        return;
    }
    header h = {0};
    begin_header(&h, true, t->type, &t->shape, dim_names);
    int64_t strides[MAX_RANK];
    index_strides(&t->shape, strides);
    for (int i = 0; i < t->shape.rank; i++) /* as Arrow has them, for an empty tensor too */
        strides[i] = (tensor_bytes(t) ? strides[i] : 1) * (int64_t)type_size(t->type);
    flat_add_vector(&h.bytes, flat_place(h.table, TENSOR_STRIDES), strides, (size_t)t->shape.rank,
                    sizeof *strides);
    add_buffer(&h, h.table, TENSOR_DATA, tensor_bytes(t));
    end_header(&h, to);
    write_buffer(to, t->data, tensor_bytes(t));
}

/* One type for several arrays, that Arrow's reader accepts. It refuses u64, and any type that
 * cannot hold the arrays' lengths. */
static element_type common_type(const index_array *arrays, int count) {
    const element_type type = arrays[0].type;
    bool narrow = false;
    for (int i = 0; i < count; i++) {
        if (arrays[i].type != type || type == U64 || arrays[i].count > INT32_MAX) return I64;
        narrow |= (int64_t)arrays[i].count > index_limit(type);
    }
    return narrow ? I32 : type;
}

/* Writes `count` arrays of one length, interleaved. */
static void write_indices(sink *to, const index_array *arrays, size_t count, element_type type) {
    enum { CHUNK = 32 };
    const size_t size = type_size(type), length = arrays->count;
    if (count == 1 && arrays->stride == 1 && type_size(arrays->type) == size) {
        write_buffer(to, arrays->data, length * size);
        return;
    }
    union {
        int64_t wide[CHUNK * MAX_RANK];
        int32_t narrow[CHUNK * MAX_RANK];
    } chunk;
    for (size_t first = 0; first < length; first += CHUNK) {
        const size_t rows = min_size(CHUNK, length - first);
        for (size_t a = 0; a < count; a++)
            for (size_t i = 0; i < rows; i++)
                index_set(type, &chunk, i * count + a, index_at(&arrays[a], first + i));
        sink_write(to, &chunk, rows * count * size);
    }
    sink_align(to, BUFFER_ALIGNMENT);
}

static void add_coo(header *h, size_t from, const sparse *t, element_type type) {
    sink *s = &h->bytes;
    const size_t index = flat_add_table(s, from, COO_SLOTS, 0);
    const int64_t size = (int64_t)type_size(type), row = t->layout.rank * size;
    add_int_type(s, flat_place(index, COO_TYPE), type);
    flat_add_vector(s, flat_place(index, COO_STRIDES),
                    (int64_t[]){t->layout.nnz ? row : size, size}, 2, sizeof(int64_t));
    add_buffer(h, index, COO_BUFFER, t->layout.nnz * (size_t)row);
    flat_set_int(s, index, COO_IS_CANONICAL, sparse_is_canonical(t));
}

static void add_csx(header *h, size_t from, const sparse_layout *l, element_type indptr_type,
                    element_type indices_type) {
    sink *s = &h->bytes;
    const size_t index = flat_add_table(s, from, CSX_SLOTS, 0);
    flat_set_int(s, index, CSX_AXIS, l->format == PYOV_FORMAT_CSC);
    add_int_type(s, flat_place(index, CSX_INDPTR_TYPE), indptr_type);
    add_int_type(s, flat_place(index, CSX_INDICES_TYPE), indices_type);
    add_buffer(h, index, CSX_INDPTR, l->indptr->count * type_size(indptr_type));
    add_buffer(h, index, CSX_INDICES, l->nnz * type_size(indices_type));
}

static void add_levels(header *h, size_t from, const index_array *arrays, size_t count,
                       element_type type) {
    body_range ranges[MAX_RANK];
    for (size_t d = 0; d < count; d++) {
        ranges[d] = reserve(h, arrays[d].count * type_size(type));
        ranges[d].length = (int64_t)arrays[d].count;
    }
    flat_add_vector(&h->bytes, from, ranges, count, sizeof *ranges);
}

static void add_csf(header *h, size_t from, const sparse_layout *l, element_type indptr_type,
                    element_type indices_type) {
    sink *s = &h->bytes;
    const size_t index = flat_add_table(s, from, CSF_SLOTS, 0), rank = (size_t)l->rank;
    add_int_type(s, flat_place(index, CSF_INDPTR_TYPE), indptr_type);
    add_int_type(s, flat_place(index, CSF_INDICES_TYPE), indices_type);
    add_levels(h, flat_place(index, CSF_INDPTR), l->indptr, rank - 1, indptr_type);
    add_levels(h, flat_place(index, CSF_INDICES), l->indices, rank, indices_type);
    flat_add_vector(s, flat_place(index, CSF_AXIS_ORDER), l->axis_order, rank, sizeof(int32_t));
}

void arrow_write_sparse(sink *to, const sparse *s) {
    const sparse_layout *l = &s->layout;
    const int pointers = sparse_indptr_count(l), arrays = sparse_indices_count(l);
    const element_type indptr_type = common_type(l->indptr, pointers),
                       indices_type = common_type(l->indices, arrays);
    const int tag = l->format == PYOV_FORMAT_COO   ? INDEX_TAG_COO
                    : l->format == PYOV_FORMAT_CSF ? INDEX_TAG_CSF
                                                   : INDEX_TAG_CSX;
    header h = {0};
    begin_header(&h, false, l->type, &s->shape, l->dim_names);
    flat_set_int(&h.bytes, h.table, SPARSE_NNZ, (int64_t)l->nnz);
    flat_set_int(&h.bytes, h.table, SPARSE_INDEX_TAG, tag);
    const size_t from = flat_place(h.table, SPARSE_INDEX);
    if (tag == INDEX_TAG_COO)
        add_coo(&h, from, s, indices_type);
    else
        (tag == INDEX_TAG_CSF ? add_csf : add_csx)(&h, from, l, indptr_type, indices_type);
    add_buffer(&h, h.table, SPARSE_DATA, type_bytes(l->type, l->nnz));
    end_header(&h, to);
    const int together = tag == INDEX_TAG_COO ? arrays : 1;
    for (int d = 0; d < pointers; d++) write_indices(to, &l->indptr[d], 1, indptr_type);
    for (int d = 0; d < arrays; d += together)
        write_indices(to, &l->indices[d], (size_t)together, indices_type);
    write_buffer(to, l->values, type_bytes(l->type, l->nnz));
}
