#include "base/tensor.h"

#include <string.h>

#include "base/strings.h"

static ov_status_e measure(element_type type, const shape *s, size_t *bytes) {
    TRY(shape_check(s));
    if (!shape_is_static(s))
        return fail(PARAMETER_MISMATCH, "a tensor's shape is %s, expected a static one",
                    SHAPE_TEXT(s));
    *bytes = type_bytes(type, shape_count(s));
    return OK;
}

ov_status_e tensor_wrap(element_type type, const shape *s, void *data, buffer *storage,
                        tensor **out) {
    *out = NULL;
    size_t bytes;
    TRY(measure(type, s, &bytes));
    tensor *t = mem_alloc(1, sizeof *t);
    if (!t) return fail_no_memory();
    *t = (tensor){.type = type,
                  .shape = *s,
                  .data = data,
                  .capacity = bytes,
                  .storage = buffer_retain(storage),
                  .fixed = true,
                  .references = 1};
    *out = t;
    return OK;
}

ov_status_e tensor_create(element_type type, const shape *s, tensor **out) {
    *out = NULL;
    size_t bytes;
    buffer *storage;
    TRY(measure(type, s, &bytes));
    TRY(type == STRING ? strings_create(shape_count(s), &storage)
                       : buffer_create_zeroed(bytes, &storage));
    const ov_status_e status = tensor_wrap(type, s, storage->data, storage, out);
    buffer_release(storage);
    if (status == OK) (*out)->fixed = false;
    return status;
}

tensor *tensor_retain(tensor *t) {
    if (t) t->references++;
    return t;
}

void tensor_release(tensor *t) {
    if (!t || --t->references) return;
    buffer_release(t->storage);
    mem_free(t);
}

ov_status_e tensor_resize(tensor *t, const shape *s) {
    size_t bytes;
    TRY(measure(t->type, s, &bytes));
    if (bytes > t->capacity && t->fixed)
        return fail(PARAMETER_MISMATCH,
                    "the shape %s needs %zu bytes, but the tensor borrows only %zu", SHAPE_TEXT(s),
                    bytes, t->capacity);
    if (bytes > t->capacity || (!t->data && !t->fixed)) {
        /* What grows a little at a time, such as a decoder's past keys, gets room ahead. */
        if (bytes > t->capacity && t->type != STRING)
            bytes = max_size(bytes, t->capacity + t->capacity / 4);
        buffer *storage;
        TRY(t->type == STRING ? strings_create(shape_count(s), &storage)
                              : buffer_create(bytes, &storage));
        buffer_release(t->storage);
        t->storage = storage;
        t->data = storage->data;
        t->capacity = bytes;
    }
    t->shape = *s;
    return OK;
}

void tensor_trim(tensor *t) {
    enum { KEPT_BYTES = 4 << 20, SMALL_PART = 16 };
    if (t->capacity <= KEPT_BYTES || t->fixed || !t->storage) return;
    const size_t bytes = tensor_bytes(t);
    buffer *storage;
    if (bytes > t->capacity / SMALL_PART || t->type == STRING ||
        buffer_create(bytes, &storage) != OK)
        return;
    memcpy(storage->data, t->data, bytes);
    buffer_release(t->storage);
    t->storage = storage;
    t->data = storage->data;
    t->capacity = bytes;
}
