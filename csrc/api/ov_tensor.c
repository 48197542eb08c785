/* Tensor handles, and the storage of strings. */
#include <string.h>

#include "api/handles.h"

/* Laid out as libstdc++'s std::string, which is what callers of OpenVINO find in such a tensor. */
typedef struct string_element {
    char *text; /* points at `local` if it fits there */
    size_t length;
    union {
        size_t capacity;
        char local[16];
    };
} string_element;

typedef struct string_block {
    size_t count;
    string_element items[];
} string_block;

static void string_clear(string_element *s) {
    if (s->text != s->local) mem_free(s->text);
    *s = (string_element){.text = s->local};
}

static void string_block_free(void *owner) {
    string_block *block = owner;
    for (size_t i = 0; i < block->count; i++) string_clear(&block->items[i]);
    mem_free(block);
}

static bool owns_strings(const tensor *t) {
    return t->storage && t->storage->release == string_block_free;
}

static ov_status_e string_tensor_create(const shape *s, tensor **out) {
    const size_t count = shape_count(s), size = count * sizeof(string_element);
    string_block *block = mem_zalloc(1, sizeof *block + size);
    if (!block) return fail_no_memory();
    block->count = count;
    for (size_t i = 0; i < count; i++) block->items[i].text = block->items[i].local;
    buffer *storage;
    TRY(buffer_borrow(block->items, size, string_block_free, block, &storage));
    const ov_status_e status = tensor_wrap(STRING, s, block->items, storage, out);
    buffer_release(storage);
    return status;
}

/* Moves the contents of `donor` into `t`, and releases the rest of both. */
static void tensor_take_over(tensor *t, tensor *donor) {
    buffer *old = t->storage;
    t->shape = donor->shape;
    t->data = donor->data;
    t->capacity = donor->capacity;
    t->storage = donor->storage;
    donor->storage = old;
    tensor_release(donor);
}

static ov_status_e check_own_strings(const tensor *t) {
    if (t->type != STRING)
        return fail(INVALID_C_PARAM, "expected a string tensor, got %s", type_name(t->type));
    if (!owns_strings(t))
        return fail(INVALID_C_PARAM, "strings cannot be stored in the caller's memory");
    return OK;
}

const char *string_tensor_get(const tensor *t, size_t index, size_t *length) {
    const string_element *s = (const string_element *)t->data + index;
    *length = s->length;
    return s->text ? s->text : "";
}

ov_status_e string_tensor_set(tensor *t, size_t index, const char *text, size_t length) {
    TRY(check_own_strings(t));
    string_element *s = (string_element *)t->data + index, fresh = {.length = length};
    const bool local = length < sizeof fresh.local;
    char *copy = local ? fresh.local : mem_alloc(length + 1, 1);
    if (!copy) return fail_no_memory();
    if (length > 0) memcpy(copy, text, length);
    copy[length] = '\0';
    if (!local) fresh.capacity = length;
    fresh.text = local ? s->local : copy;
    string_clear(s);
    *s = fresh;
    return OK;
}

static ov_status_e check_strings(const shape *s, const char **strings, size_t count) {
    if (count > shape_count(s))
        return fail(INVALID_C_PARAM, "%zu strings do not fit the shape %s", count, SHAPE_TEXT(s));
    for (size_t i = 0; i < count; i++)
        if (!strings[i]) return fail(INVALID_C_PARAM, "string %zu is NULL", i);
    return OK;
}

static ov_status_e store_strings(tensor *t, const char **strings, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(string_tensor_set(t, i, strings[i], strlen(strings[i])));
    return OK;
}

static ov_status_e check_tensor_type(ov_element_type_e type) {
    TRY(check_element_type(type));
    if (type == DYNAMIC) return fail(PARAMETER_MISMATCH, "a tensor needs a known element type");
    return OK;
}

ov_status_e ov_tensor_create(ov_element_type_e type, ov_shape_t dims, ov_tensor_t **out) {
    NEED(out);
    shape s;
    tensor *t;
    TRY(check_tensor_type(type));
    TRY(shape_import(dims, &s));
    TRY(type == STRING ? string_tensor_create(&s, &t) : tensor_create(type, &s, &t));
    *out = tensor_handle(t);
    return OK;
}

ov_status_e ov_tensor_create_from_host_ptr(ov_element_type_e type, ov_shape_t dims, void *host_ptr,
                                           ov_tensor_t **out) {
    NEED(host_ptr, out);
    shape s;
    tensor *t;
    TRY(check_tensor_type(type));
    TRY(shape_import(dims, &s));
    TRY(tensor_wrap(type, &s, host_ptr, NULL, &t));
    *out = tensor_handle(t);
    return OK;
}

ov_status_e ov_tensor_create_from_string_array(const char **string_array, size_t array_size,
                                               ov_shape_t dims, ov_tensor_t **out) {
    NEED(string_array, out);
    shape s;
    tensor *t;
    TRY(shape_import(dims, &s));
    TRY(check_strings(&s, string_array, array_size));
    TRY(string_tensor_create(&s, &t));
    const ov_status_e status = store_strings(t, string_array, array_size);
    if (status == OK)
        *out = tensor_handle(t);
    else
        tensor_release(t);
    return status;
}

ov_status_e ov_tensor_set_string_data(ov_tensor_t *handle, const char **string_array,
                                      size_t array_size) {
    NEED(handle, string_array);
    tensor *t = tensor_of(handle);
    TRY(check_own_strings(t));
    if (array_size != shape_count(&t->shape))
        return fail(INVALID_C_PARAM, "expected %zu strings, got %zu", shape_count(&t->shape),
                    array_size);
    TRY(check_strings(&t->shape, string_array, array_size));
    return store_strings(t, string_array, array_size);
}

ov_status_e ov_tensor_set_shape(ov_tensor_t *handle, ov_shape_t dims) {
    NEED(handle);
    tensor *t = tensor_of(handle), *larger;
    shape s;
    TRY(shape_import(dims, &s));
    if (!owns_strings(t) || type_bytes(STRING, shape_count(&s)) <= t->capacity)
        return tensor_resize(t, &s);
    TRY(string_tensor_create(&s, &larger));
    tensor_take_over(t, larger);
    return OK;
}

ov_status_e ov_tensor_get_shape(const ov_tensor_t *handle, ov_shape_t *dims) {
    NEED(handle, dims);
    return shape_export(&tensor_of(handle)->shape, dims);
}

ov_status_e ov_tensor_get_element_type(const ov_tensor_t *handle, ov_element_type_e *type) {
    NEED(handle, type);
    *type = tensor_of(handle)->type;
    return OK;
}

ov_status_e ov_tensor_get_size(const ov_tensor_t *handle, size_t *elements_size) {
    NEED(handle, elements_size);
    *elements_size = shape_count(&tensor_of(handle)->shape);
    return OK;
}

ov_status_e ov_tensor_get_byte_size(const ov_tensor_t *handle, size_t *byte_size) {
    NEED(handle, byte_size);
    *byte_size = tensor_bytes(tensor_of(handle));
    return OK;
}

ov_status_e ov_tensor_data(const ov_tensor_t *handle, void **data) {
    NEED(handle, data);
    *data = tensor_of(handle)->data;
    return OK;
}

void ov_tensor_free(ov_tensor_t *handle) { tensor_release(tensor_of(handle)); }
