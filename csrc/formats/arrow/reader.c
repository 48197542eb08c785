/* Reading a message. Fields have the names of Arrow's schema. */
#include <string.h>

#include "base/strided.h"
#include "base/walker.h"
#include "formats/arrow/arrow.h"
#include "formats/arrow/flatbuffer.h"
#include "formats/arrow/schema.h"

typedef struct message {
    flat_reader header;
    pyov_ipc_info_t *info;
    int64_t body_length;
    /* Of a sparse tensor. Its arrays have offsets into the body until that is known to be there. */
    sparse_layout layout;
    size_t values_at, indptr_at[MAX_RANK], indices_at[MAX_RANK];
    bool claims_canonical;
} message;

static element_type read_int_type(flat_reader *r, size_t table, const char *field) {
    static const element_type types[][2] = {{U8, I8}, {U16, I16}, {U32, I32}, {U64, I64}};
    const int64_t bits = flat_int(r, table, INT_BIT_WIDTH, 4, field);
    const bool is_signed = flat_int(r, table, INT_IS_SIGNED, 1, field) != 0;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (bits == 8 << i) return types[i][is_signed];
    flat_refuse(r, "%s has a bitWidth of %" PRId64 ", expected 8, 16, 32 or 64", field, bits);
    return U8;
}

static element_type read_index_type(flat_reader *r, size_t index, int slot, const char *field) {
    return read_int_type(r, flat_table(r, index, slot, field), field);
}

static element_type read_value_type(flat_reader *r, size_t header) {
    const int64_t tag = flat_int(r, header, TENSOR_TYPE_TAG, 1, "type");
    const size_t table = flat_table(r, header, TENSOR_TYPE, "type");
    if (tag == TYPE_TAG_INT) return read_int_type(r, table, "type");
    if (tag != TYPE_TAG_FLOATING_POINT)
        flat_refuse(r, "type has the tag %" PRId64 ", expected Int or FloatingPoint", tag);
    const int64_t precision = flat_int(r, table, FLOAT_PRECISION, 2, "precision");
    if (precision < 0 || precision > 2)
        flat_refuse(r, "precision is %" PRId64 ", expected 0, 1 or 2", precision);
    return precision == 0 ? F16 : precision == 1 ? F32 : F64;
}

static void read_shape(flat_reader *r, size_t header, pyov_ipc_info_t *info) {
    size_t rank;
    const size_t items = flat_vector(r, header, TENSOR_SHAPE, true, 4, "shape", &rank);
    if (rank > MAX_RANK) flat_refuse(r, "shape has rank %zu, expected at most %d", rank, MAX_RANK);
    for (size_t i = 0; r->status == OK && i < rank; i++) {
        const size_t dim = flat_follow(r, items + 4 * i, "shape");
        info->dims[i] = flat_int(r, dim, DIM_SIZE, 8, "shape");
        info->dim_names[i] = flat_string(r, dim, DIM_NAME, "a dimension's name");
        if (info->dims[i] < 0)
            flat_refuse(r, "shape[%zu] is %" PRId64 ", expected 0 or more", i, info->dims[i]);
        info->rank++;
    }
}

/* The Buffer at `at`, whose length counts units of `unit` bytes, and which lies in the body. */
static body_range read_range(message *m, size_t at, size_t unit, const char *field) {
    flat_reader *r = &m->header;
    const body_range range = {flat_int_at(r, at, 8, field), flat_int_at(r, at + 8, 8, field)};
    if (range.offset < 0 || range.length < 0 || range.offset > m->body_length ||
        range.length > (m->body_length - range.offset) / (int64_t)unit)
        flat_refuse(r,
                    "%s has the offset %" PRId64 " and the length %" PRId64
                    ", which do not fit in a body of %" PRId64 " bytes",
                    field, range.offset, range.length, m->body_length);
    return r->status == OK ? range : (body_range){0};
}

/* The offset of a table's Buffer, which has room for `count` items of `size` bytes. */
static size_t read_buffer(message *m, size_t table, int slot, size_t count, size_t size,
                          const char *field) {
    const body_range range =
        read_range(m, flat_slot(&m->header, table, slot, true, field), 1, field);
    if (count > (size_t)range.length / size)
        flat_refuse(&m->header, "%s has a length of %" PRId64 " bytes, expected %zu times %zu",
                    field, range.length, count, size);
    return (size_t)range.offset;
}

static ov_status_e read_dense(message *m, size_t header) {
    flat_reader *r = &m->header;
    pyov_ipc_info_t *info = m->info;
    shape s;
    if (shape_from_dims(info->rank, info->dims, &s) != OK)
        return fail_within(NETWORK_NOT_READ, "shape overflows");
    info->nnz = shape_count(&s);
    size_t given;
    const size_t strides = flat_vector(r, header, TENSOR_STRIDES, false, 8, "strides", &given);
    if (given && given != (size_t)s.rank)
        flat_refuse(r, "strides has %zu entries, expected %d", given, s.rank);
    const int64_t size = (int64_t)type_size(info->type);
    int64_t extent = info->nnz ? size : 0, reach;
    index_strides(&s, info->strides);
    for (int i = 0; i < s.rank; i++) {
        const int64_t stride =
            given ? flat_int_at(r, strides + 8 * (size_t)i, 8, "strides") : info->strides[i] * size;
        if (stride < 0) flat_refuse(r, "strides[%d] is %" PRId64 ", expected 0 or more", i, stride);
        if (info->nnz &&
            !(checked_mul(stride, s.dims[i] - 1, &reach) && checked_add(extent, reach, &extent)))
            flat_refuse(r, "strides[%d] is %" PRId64 ", which overflows", i, stride);
        info->strides[i] = info->nnz && s.dims[i] > 1 ? stride : info->strides[i] * size;
    }
    info->data_offset =
        info->header_size + read_buffer(m, header, TENSOR_DATA, (size_t)extent, 1, "data");
    return r->status;
}

static void read_coo(message *m, size_t index) {
    flat_reader *r = &m->header;
    sparse_layout *l = &m->layout;
    const element_type type = read_index_type(r, index, COO_TYPE, "indicesType");
    const size_t size = type_size(type), rank = (size_t)l->rank;
    const size_t start = read_buffer(m, index, COO_BUFFER, l->nnz, rank * size, "indicesBuffer");
    size_t given, along = rank * size, across = size;
    const size_t strides = flat_vector(r, index, COO_STRIDES, false, 8, "indicesStrides", &given);
    if (given && given != 2) flat_refuse(r, "indicesStrides has %zu entries, expected 2", given);
    if (given && l->nnz) {
        along = l->nnz > 1 ? (size_t)flat_int_at(r, strides, 8, "indicesStrides") : size;
        across =
            rank > 1 ? (size_t)flat_int_at(r, strides + 8, 8, "indicesStrides") : l->nnz * size;
        if (!(along == rank * size && across == size) &&
            !(along == size && across == l->nnz * size))
            flat_refuse(r, "indicesStrides is (%td, %td), expected row-major or column-major",
                        (ptrdiff_t)along, (ptrdiff_t)across);
    }
    for (size_t axis = 0; axis < rank; axis++) {
        l->indices[axis] = (index_array){type, NULL, l->nnz, along / size};
        m->indices_at[axis] = start + (l->nnz ? axis * across : 0);
    }
    m->claims_canonical = flat_int(r, index, COO_IS_CANONICAL, 1, "isCanonical") != 0;
}

static void read_csx(message *m, size_t index) {
    sparse_layout *l = &m->layout;
    const size_t pointers = (size_t)l->dims[l->format == PYOV_FORMAT_CSC] + 1;
    l->indptr[0] = (index_array){read_index_type(&m->header, index, CSX_INDPTR_TYPE, "indptrType"),
                                 NULL, pointers, 1};
    l->indices[0] = (index_array){
        read_index_type(&m->header, index, CSX_INDICES_TYPE, "indicesType"), NULL, l->nnz, 1};
    m->indptr_at[0] =
        read_buffer(m, index, CSX_INDPTR, pointers, type_size(l->indptr[0].type), "indptrBuffer");
    m->indices_at[0] =
        read_buffer(m, index, CSX_INDICES, l->nnz, type_size(l->indices[0].type), "indicesBuffer");
}

static size_t read_list(flat_reader *r, size_t index, int slot, size_t size, size_t expected,
                        const char *field) {
    size_t count;
    const size_t items = flat_vector(r, index, slot, true, size, field, &count);
    if (count != expected)
        flat_refuse(r, "%s has %zu entries, expected %zu", field, count, expected);
    return items;
}

static void read_levels(message *m, size_t index, int slot, element_type type, const char *field) {
    const bool is_indptr = slot == CSF_INDPTR;
    index_array *arrays = is_indptr ? m->layout.indptr : m->layout.indices;
    const size_t count = (size_t)m->layout.rank - is_indptr;
    const size_t items = read_list(&m->header, index, slot, sizeof(body_range), count, field);
    for (size_t d = 0; d < count; d++) {
        const body_range range = read_range(m, items + d * sizeof range, type_size(type), field);
        arrays[d] = (index_array){type, NULL, (size_t)range.length, 1};
        (is_indptr ? m->indptr_at : m->indices_at)[d] = (size_t)range.offset;
    }
}

static void read_csf(message *m, size_t index) {
    flat_reader *r = &m->header;
    read_levels(m, index, CSF_INDPTR, read_index_type(r, index, CSF_INDPTR_TYPE, "indptrType"),
                "indptrBuffers");
    read_levels(m, index, CSF_INDICES, read_index_type(r, index, CSF_INDICES_TYPE, "indicesType"),
                "indicesBuffers");
    const size_t rank = (size_t)m->layout.rank;
    const size_t order = read_list(r, index, CSF_AXIS_ORDER, 4, rank, "axisOrder");
    for (size_t d = 0; d < rank; d++)
        m->layout.axis_order[d] = (int32_t)flat_int_at(r, order + 4 * d, 4, "axisOrder");
}

static pyov_format_e read_format(flat_reader *r, int64_t tag, size_t index) {
    if (tag == INDEX_TAG_COO) return PYOV_FORMAT_COO;
    if (tag == INDEX_TAG_CSF) return PYOV_FORMAT_CSF;
    if (tag != INDEX_TAG_CSX)
        flat_refuse(r, "sparseIndex has the unknown format %" PRId64 ", expected 1, 2 or 3", tag);
    const int64_t axis = flat_int(r, index, CSX_AXIS, 2, "compressedAxis");
    if (axis != 0 && axis != 1)
        flat_refuse(r, "compressedAxis is %" PRId64 ", expected 0 or 1", axis);
    return axis ? PYOV_FORMAT_CSC : PYOV_FORMAT_CSR;
}

static ov_status_e read_sparse(message *m, size_t header) {
    flat_reader *r = &m->header;
    pyov_ipc_info_t *info = m->info;
    const int64_t nnz = flat_int(r, header, SPARSE_NNZ, 8, "non_zero_length");
    if (nnz < 0) flat_refuse(r, "non_zero_length is %" PRId64 ", expected 0 or more", nnz);
    const int64_t tag = flat_int(r, header, SPARSE_INDEX_TAG, 1, "sparseIndex");
    const size_t index = flat_table(r, header, SPARSE_INDEX, "sparseIndex");
    info->format = read_format(r, tag, index);
    info->nnz = (size_t)nnz;
    TRY(r->status);
    sparse_layout *l = &m->layout;
    *l = (sparse_layout){info->format, info->type, info->rank, .nnz = info->nnz};
    memcpy(l->dims, info->dims, sizeof l->dims);
    memcpy((void *)l->dim_names, (const void *)info->dim_names, sizeof l->dim_names);
    if (sparse_check_header(l) != OK) return NETWORK_NOT_READ;
    m->values_at = read_buffer(m, header, SPARSE_DATA, l->nnz, type_size(l->type), "data");
    m->claims_canonical = false;
    (tag == INDEX_TAG_COO ? read_coo : tag == INDEX_TAG_CSX ? read_csx : read_csf)(m, index);
    return r->status;
}

static ov_status_e need_bytes(pyov_ipc_info_t *info, size_t needed, size_t size) {
    info->header_size = needed;
    if (size >= needed) return OK;
    return fail(RESULT_NOT_READY, "the header is cut short: expected %zu bytes, got %zu", needed,
                size);
}

/* Before Arrow 0.15, a message started with its length. */
static ov_status_e find_header(const char *bytes, size_t size, message *m) {
    static const char file_magic[] = "ARROW1";
    uint32_t word;
    if (!size) return fail(NOT_FOUND, "there is no message: the stream has ended");
    TRY(need_bytes(m->info, 4, size));
    memcpy(&word, bytes, 4);
    const size_t prefix = word == CONTINUATION ? 8 : 4;
    TRY(need_bytes(m->info, prefix, size));
    if (memcmp(bytes, file_magic, 4) == 0)
        return fail(NETWORK_NOT_READ, "this is an Arrow file of record batches, expected a Tensor "
                                      "or SparseTensor message");
    int32_t length;
    memcpy(&length, bytes + prefix - 4, 4);
    if (!length) return fail(NOT_FOUND, "there is no message: the stream has ended");
    if (length < 0)
        return fail(NETWORK_NOT_READ, "the header's length is %d, expected a positive one", length);
    m->header = (flat_reader){bytes + prefix, (size_t)length, OK};
    return need_bytes(m->info, prefix + (size_t)length, size);
}

static ov_status_e read_header(const void *bytes, size_t size, message *m) {
    flat_reader *r = &m->header;
    *m->info = (pyov_ipc_info_t){0};
    TRY(find_header(bytes, size, m));
    const size_t root = flat_follow(r, 0, "the Message");
    const int64_t version = flat_int(r, root, MESSAGE_VERSION, 2, "version");
    if (version != VERSION_V4 && version != VERSION_V5)
        flat_refuse(r, "version is V%" PRId64 ", expected V4 or V5", version + 1);
    const int64_t kind = flat_int(r, root, MESSAGE_TAG, 1, "header");
    if (kind != HEADER_TENSOR && kind != HEADER_SPARSE_TENSOR)
        flat_refuse(r, "header is of kind %" PRId64 ", expected Tensor (4) or SparseTensor (5)",
                    kind);
    m->body_length = flat_int(r, root, MESSAGE_BODY_LENGTH, 8, "bodyLength");
    if (m->body_length < 0 || m->body_length > INT64_MAX / 2)
        flat_refuse(r, "bodyLength is %" PRId64 ", expected 0 to 2^62", m->body_length);
    const size_t header = flat_table(r, root, MESSAGE_HEADER, "header");
    m->info->type = read_value_type(r, header);
    read_shape(r, header, m->info);
    TRY(r->status);
    m->info->size = m->info->header_size + (size_t)m->body_length;
    return kind == HEADER_TENSOR ? read_dense(m, header) : read_sparse(m, header);
}

static ov_status_e blame(ov_status_e status) {
    if (status == OK || status == NOT_ALLOCATED || status == NOT_FOUND) return status;
    return fail_within(NETWORK_NOT_READ, "Arrow message");
}

ov_status_e arrow_read_info(const void *bytes, size_t size, pyov_ipc_info_t *info) {
    message m = {.info = info};
    const ov_status_e status = read_header(bytes, size, &m);
    return status == RESULT_NOT_READY ? status : blame(status);
}

static ov_status_e read_whole(const void *bytes, size_t size, bool dense, message *m) {
    TRY(blame(read_header(bytes, size, m)));
    if (dense != (m->info->format == PYOV_FORMAT_DENSE))
        return fail(PARAMETER_MISMATCH, "the message holds a %s tensor, expected a %s one",
                    dense ? "sparse" : "dense", dense ? "dense" : "sparse");
    if (size >= m->info->size) return OK;
    return blame(fail(NETWORK_NOT_READ,
                      "the body is cut short: bodyLength is %" PRId64 ", got %zu bytes",
                      m->body_length, size - m->info->header_size));
}

ov_status_e arrow_read_tensor(const void *bytes, size_t size, bool copy, tensor **out) {
    pyov_ipc_info_t info;
    message m = {.info = &info};
    shape s;
    *out = NULL;
    TRY(read_whole(bytes, size, true, &m));
    TRY(shape_from_dims(info.rank, info.dims, &s));
    return tensor_from_strided(info.type, &s, info.strides, (const char *)bytes + info.data_offset,
                               NULL, copy, out);
}

ov_status_e arrow_read_sparse(const void *bytes, size_t size, bool copy, sparse **out) {
    pyov_ipc_info_t info;
    message m = {.info = &info};
    sparse_layout *l = &m.layout;
    *out = NULL;
    TRY(read_whole(bytes, size, false, &m));
    const char *body = (const char *)bytes + info.header_size;
    l->values = body + m.values_at;
    for (int d = 0; d < sparse_indptr_count(l); d++) l->indptr[d].data = body + m.indptr_at[d];
    for (int d = 0; d < sparse_indices_count(l); d++) l->indices[d].data = body + m.indices_at[d];
    TRY(blame(sparse_create(l, copy, out)));
    if (!m.claims_canonical || sparse_is_canonical(*out)) return OK;
    sparse_release(*out);
    *out = NULL;
    return blame(fail(NETWORK_NOT_READ, "isCanonical is set, but the entries are out of order or "
                                        "have duplicates"));
}
