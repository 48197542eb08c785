#include "base/strings.h"

#include <string.h>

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

ov_status_e strings_create(size_t count, buffer **out) {
    const size_t size = count * sizeof(string_element);
    string_block *block = mem_zalloc(1, sizeof *block + size);
    if (!block) return fail_no_memory();
    block->count = count;
    for (size_t i = 0; i < count; i++) block->items[i].text = block->items[i].local;
    return buffer_borrow(block->items, size, string_block_free, block, out);
}

ov_status_e strings_check_writable(const tensor *t) {
    if (t->type != STRING)
        return fail(INVALID_C_PARAM, "expected a string tensor, got %s", type_name(t->type));
    if (!t->storage || t->storage->release != string_block_free)
        return fail(INVALID_C_PARAM, "strings cannot be stored in the caller's memory");
    return OK;
}

const char *string_tensor_get(const tensor *t, size_t index, size_t *length) {
    const string_element *s = (const string_element *)t->data + index;
    *length = s->length;
    return s->text ? s->text : "";
}

ov_status_e string_tensor_set(tensor *t, size_t index, const char *text, size_t length) {
    TRY(strings_check_writable(t));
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
