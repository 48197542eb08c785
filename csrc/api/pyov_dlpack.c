/* The calls of pyov/dlpack.h. */
#include "api/handles.h"
#include "base/strided.h"
#include "base/walker.h"
#include "pyov/dlpack.h"

enum { DL_MAJOR = 1, DL_MINOR = 1, DL_CPU = 1, DL_READ_ONLY = 1 };
enum { DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT = 4, DL_BOOL = 6 };
enum { DL_E4M3FN = 10, DL_E5M2 = 12, DL_E8M0FNU = 14 };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id, rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *dims, *strides; /* the latter count elements, and may be NULL */
    uint64_t byte_offset;
} dl_tensor;

typedef struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_managed;

static const struct {
    uint8_t type, code;
} codes[] = {{I8, DL_INT},        {I16, DL_INT},     {I32, DL_INT},        {I64, DL_INT},
             {U8, DL_UINT},       {U16, DL_UINT},    {U32, DL_UINT},       {U64, DL_UINT},
             {F16, DL_FLOAT},     {F32, DL_FLOAT},   {F64, DL_FLOAT},      {BF16, DL_BFLOAT},
             {F8E4M3, DL_E4M3FN}, {F8E5M3, DL_E5M2}, {F8E8M0, DL_E8M0FNU}, {BOOLEAN, DL_BOOL}};

static ov_status_e get_type(const dl_tensor *t, element_type *type) {
    for (size_t i = 0; t->lanes == 1 && i < COUNT_OF(codes); i++) {
        *type = (element_type)codes[i].type;
        if (codes[i].code == t->code && type_bits(*type) == t->bits) return OK;
    }
    return fail(NOT_IMPLEMENTED, "no element type is DLPack's code %d with %d bits and %d lanes",
                t->code, t->bits, t->lanes);
}

static ov_status_e set_type(dl_tensor *t, element_type type) {
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (codes[i].type != type) continue;
        t->code = codes[i].code;
        return OK;
    }
    return fail(NOT_IMPLEMENTED, "a tensor of %s cannot go through DLPack", type_name(type));
}

static dl_tensor *tensor_in(const void *managed, bool versioned) {
    return versioned ? &((dl_managed *)managed)->tensor : (dl_tensor *)managed;
}

ov_status_e pyov_dlpack_get_type(const void *managed, bool versioned, ov_element_type_e *type) {
    NEED(managed, type);
    return get_type(tensor_in(managed, versioned), type);
}

ov_status_e pyov_dlpack_set_type(void *managed, bool versioned, ov_element_type_e type) {
    NEED(managed);
    TRY(check_element_type(type));
    dl_tensor *t = tensor_in(managed, versioned);
    if (type_bits(type) == t->bits) return set_type(t, type);
    return fail(PARAMETER_MISMATCH, "expected a type of %d bits, got %s", t->bits, type_name(type));
}

typedef struct exported {
    dl_managed managed;
    int64_t strides[MAX_RANK];
    shape shape;
} exported;

static void delete_exported(dl_managed *self) {
    buffer_release(self->context);
    mem_free(self);
}

ov_status_e pyov_tensor_to_dlpack(const ov_tensor_t *source, dl_managed **managed) {
    NEED(source, managed);
    *managed = NULL;
    const tensor *t = tensor_of(source);
    dl_tensor described = {t->data,   DL_CPU, 0, t->shape.rank, .bits = (uint8_t)type_bits(t->type),
                           .lanes = 1};
    TRY(set_type(&described, t->type));
    exported *e = mem_alloc(1, sizeof *e);
    if (!e) return fail_no_memory();
    e->shape = t->shape;
    index_strides(&t->shape, e->strides);
    described.dims = e->shape.dims;
    described.strides = e->strides;
    e->managed =
        (dl_managed){DL_MAJOR, DL_MINOR, buffer_retain(t->storage), delete_exported, 0, described};
    *managed = &e->managed;
    return OK;
}

static void delete_imported(void *managed) {
    dl_managed *self = managed;
    if (self->deleter) self->deleter(self);
}

static ov_status_e import(const dl_managed *managed, buffer *owner, tensor **out) {
    const dl_tensor *t = &managed->tensor;
    if (managed->major != DL_MAJOR)
        return fail(NOT_IMPLEMENTED, "expected DLPack 1, got version %u", managed->major);
    if (t->device_type != DL_CPU)
        return fail(NOT_IMPLEMENTED, "expected memory on the CPU, got DLPack's device type %d",
                    t->device_type);
    element_type type;
    shape s;
    TRY(get_type(t, &type));
    TRY(shape_import((ov_shape_t){t->rank, t->dims}, &s));
    if (!shape_count(&s)) return tensor_create(type, &s, out);
    NEED(t->data);
    int64_t strides[MAX_RANK];
    index_strides(&s, strides);
    for (int i = 0; i < s.rank; i++)
        if (!checked_mul(t->strides && s.dims[i] > 1 ? t->strides[i] : strides[i], type_size(type),
                         &strides[i]))
            return fail(PARAMETER_MISMATCH, "the stride of axis %d overflows", i);
    return tensor_from_strided(type, &s, strides, (char *)t->data + t->byte_offset, owner,
                               managed->flags & DL_READ_ONLY, out);
}

ov_status_e pyov_tensor_from_dlpack(dl_managed *managed, ov_tensor_t **result) {
    NEED(managed);
    buffer *owner;
    tensor *t = NULL;
    TRY(buffer_borrow(NULL, 0, delete_imported, managed, &owner));
    const ov_status_e status = result ? import(managed, owner, &t) : OK;
    buffer_release(owner);
    NEED(result);
    *result = tensor_handle(t);
    return status;
}
