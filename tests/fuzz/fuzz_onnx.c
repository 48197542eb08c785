/* ONNX models. */
#include <string.h>

#include "base/checksum.h"
#include "formats/onnx/onnx.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    buffer *file = buffer_of(data, size);
    graph *g;
    if (onnx_read(file, NULL, &g) == OK) exercise_model(g, checksum_bytes(0, data, size));
    buffer_release(file);
    return 0;
}

enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5, MOST_FIELDS = 4096, NONE = -1 };

/* Offsets of a field's tag, of what follows that, of its contents and of its end. */
typedef struct field {
    size_t start, after_tag, contents, end;
    int wire_type, parent;
} field;

static field fields[MOST_FIELDS];
static int field_count;

static bool read_varint(const uint8_t *data, size_t *at, size_t end, uint64_t *x) {
    *x = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        *x |= (uint64_t)(data[*at] & 0x7F) << shift;
        if (data[(*at)++] < 0x80) return true;
    }
    return false;
}

/* Lists the fields of a range that is a message, and theirs in turn. */
static void list_fields(const uint8_t *data, size_t at, size_t end, int parent) {
    const int first = field_count;
    while (at < end) {
        field f = {.start = at, .parent = parent};
        uint64_t tag, length = 0;
        bool valid = field_count < MOST_FIELDS && read_varint(data, &at, end, &tag) && tag >= 8;
        f.wire_type = valid ? (int)(tag & 7) : NONE;
        f.after_tag = at;
        if (f.wire_type == VARINT || f.wire_type == BYTES)
            valid = read_varint(data, &at, end, &length);
        else
            valid = f.wire_type == FIXED32 || f.wire_type == FIXED64;
        if (f.wire_type != BYTES)
            length = f.wire_type == VARINT ? 0 : f.wire_type == FIXED32 ? 4 : 8;
        if (!valid || length > end - at) {
            field_count = first;
            return;
        }
        f.contents = at;
        f.end = at += length;
        fields[field_count++] = f;
        if (f.wire_type == BYTES) list_fields(data, f.contents, f.end, field_count - 1);
    }
}

/* Corrects the lengths of field `index` and those around it, after the file has changed size. */
static size_t correct_lengths(uint8_t *data, size_t old_size, size_t size, size_t capacity,
                              int index) {
    for (; index != NONE; index = fields[index].parent) {
        const field *f = &fields[index];
        uint8_t length[LONGEST_VARINT];
        size = replace_bytes(data, size, capacity, f->after_tag, f->contents - f->after_tag, length,
                             varint_write(length, f->end - f->contents + size - old_size));
    }
    return size;
}

/* Changes, drops or repeats one field. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    uint64_t state = seed;
    field_count = 0;
    list_fields(data, 0, size, NONE);
    if (!field_count || random_below(&state, 8) == 0) return LLVMFuzzerMutate(data, size, capacity);
    const size_t way = random_below(&state, 8);
    int index = (int)random_below(&state, (size_t)field_count);
    for (int tries = 0; way >= 5 && fields[index].wire_type != VARINT && tries < 16; tries++)
        index = (int)random_below(&state, (size_t)field_count);
    const field *f = &fields[index];
    uint8_t bytes[256];
    size_t at = f->start, removed = f->end - at, added = 0;
    int changed = f->parent;
    if (way == 1 && removed <= sizeof bytes) {
        memcpy(bytes, data + at, added = removed);
        removed = 0;
    } else if (way && f->wire_type == VARINT) {
        removed = f->end - (at = f->after_tag);
        added = varint_write(bytes, (uint64_t)random_edge(&state));
    } else if (way == 2 && f->wire_type == BYTES && removed <= sizeof bytes) {
        removed = f->end - (at = f->contents);
        added = LLVMFuzzerMutate(memcpy(bytes, data + at, removed), removed, sizeof bytes);
        changed = index;
    } else if (way) {
        mutate_integers(data + f->contents, f->end - f->contents, &state);
        return size;
    }
    const size_t new_size = replace_bytes(data, size, capacity, at, removed, bytes, added);
    return correct_lengths(data, size, new_size, capacity, changed);
}
