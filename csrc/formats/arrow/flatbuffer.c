#include "formats/arrow/flatbuffer.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "messages are little-endian");

static bool is_inside(flat_reader *r, size_t at, size_t size, const char *field) {
    if (at > r->size || size > r->size - at)
        flat_refuse(r, "%s lies outside the %zu bytes of the header", field, r->size);
    return r->status == OK;
}

static uint64_t unsigned_at(flat_reader *r, size_t at, size_t size, const char *field) {
    uint64_t x = 0;
    if (is_inside(r, at, size, field)) memcpy(&x, r->bytes + at, size);
    return x;
}

int64_t flat_int_at(flat_reader *r, size_t at, size_t size, const char *field) {
    const uint64_t sign = (uint64_t)1 << (8 * size - 1);
    return (int64_t)((unsigned_at(r, at, size, field) ^ sign) - sign);
}

size_t flat_follow(flat_reader *r, size_t at, const char *field) {
    const size_t offset = unsigned_at(r, at, 4, field);
    if (!offset) flat_refuse(r, "%s has an offset of 0", field);
    return is_inside(r, at + offset, 4, field) ? at + offset : 0;
}

size_t flat_slot(flat_reader *r, size_t table, int slot, bool required, const char *field) {
    if (!table) return 0;
    const size_t vtable = table - (size_t)flat_int_at(r, table, 4, field);
    const size_t entry = 4 + 2 * (size_t)slot;
    const bool listed = entry + 2 <= unsigned_at(r, vtable, 2, field);
    const size_t offset = listed ? unsigned_at(r, vtable + entry, 2, field) : 0;
    if (required && !offset) flat_refuse(r, "%s is missing", field);
    return offset ? table + offset : 0;
}

int64_t flat_int(flat_reader *r, size_t table, int slot, size_t size, const char *field) {
    const size_t at = flat_slot(r, table, slot, false, field);
    return at ? flat_int_at(r, at, size, field) : 0;
}

size_t flat_table(flat_reader *r, size_t table, int slot, const char *field) {
    const size_t at = flat_slot(r, table, slot, true, field);
    return at ? flat_follow(r, at, field) : 0;
}

size_t flat_vector(flat_reader *r, size_t table, int slot, bool required, size_t size,
                   const char *field, size_t *count) {
    *count = 0;
    if (!flat_slot(r, table, slot, required, field)) return 0;
    const size_t at = flat_table(r, table, slot, field), claimed = unsigned_at(r, at, 4, field);
    if (!is_inside(r, at + 4, claimed * size, field)) return 0;
    *count = claimed;
    return at + 4;
}

const char *flat_string(flat_reader *r, size_t table, int slot, const char *field) {
    size_t length;
    const size_t at = flat_vector(r, table, slot, false, 1, field, &length);
    if (!at || !is_inside(r, at, length + 1, field)) return "";
    if (r->bytes[at + length]) flat_refuse(r, "%s does not end with a null character", field);
    return r->status == OK ? r->bytes + at : "";
}

void flat_set(sink *s, size_t at, const void *data, size_t size) {
    if (s->status == OK) memcpy(s->bytes + at, data, size);
}

/* Starts an object with its first word, so that what follows is aligned to 8. */
static size_t start_object(sink *s, size_t from, uint32_t word) {
    sink_align(s, 4);
    if (s->size % 8 == 0) sink_write(s, &(uint32_t){0}, 4);
    flat_set(s, from, &(uint32_t){(uint32_t)(s->size - from)}, 4);
    sink_write(s, &word, 4);
    return s->size;
}

size_t flat_add_table(sink *s, size_t from, int slots, unsigned absent) {
    enum { MOST_SLOTS = 8 };
    static const char zeros[MOST_SLOTS * FLAT_SLOT_SIZE];
    uint16_t vtable[2 + MOST_SLOTS] = {(uint16_t)(4 + 2 * slots), (uint16_t)flat_place(4, slots)};
    for (int i = 0; i < slots; i++)
        vtable[2 + i] = absent >> i & 1 ? 0 : (uint16_t)flat_place(4, i);
    sink_align(s, 2);
    const size_t vtable_at = s->size;
    sink_write(s, vtable, vtable[0]);
    const size_t table = start_object(s, from, 0);
    flat_set(s, table - 4, &(uint32_t){(uint32_t)(table - 4 - vtable_at)}, 4);
    sink_write(s, zeros, flat_place(0, slots));
    return table;
}

size_t flat_add_vector(sink *s, size_t from, const void *items, size_t count, size_t size) {
    const size_t first = start_object(s, from, (uint32_t)count);
    sink_write(s, items, count * size);
    return first;
}

void flat_add_string(sink *s, size_t from, const char *text) {
    flat_add_vector(s, from, text, strlen(text), 1);
    sink_write(s, "", 1);
}
