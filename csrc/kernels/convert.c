/* Conversion between any two types: on vectors, by way of other types if no value changes on the
 * way, or else one element at a time. */
#include <string.h>

#include "base/memory.h"
#include "kernels/map_kernels.h"

enum { STAGE_ELEMENTS = 1024, TABLE_WORTH = 2048 };

#define UP_TO_16_BITS \
    (TYPE_BIT(BOOLEAN) | TYPE_BIT(I8) | TYPE_BIT(U8) | TYPE_BIT(I16) | TYPE_BIT(U16))

/* Whether converting through `hub` gives what converting at once does. */
static bool may_pass_through(element_type from, element_type hub, element_type to) {
    /* An integer that f32 rounds is beyond the range of f16. */
    if (hub == F32 && to == F16 && type_is_integer(from)) return true;
    if (hub == F32) return type_in(from, UP_TO_16_BITS | TYPE_BIT(F16) | TYPE_BIT(BF16));
    if (hub == I64) return from == U32 || (from == F64 && type_is_integer(to) && to != U64);
    const bool wraps = type_is_integer(to) && type_bits(to) <= 32;
    return wraps || type_in(from, UP_TO_16_BITS);
}

static map_fn direct_conversion(element_type from, element_type to) {
    for (const convert_entry *e = convert_kernels_get()->pairs; e->run; e++)
        if (type_in(from, e->from) && type_in(to, e->to)) return e->run;
    return NULL;
}

/* Fills at most `room` stages, and says whether they reach `to`. */
static bool find_route(element_type from, element_type to, map_fn *stages, int room) {
    static const element_type hubs[] = {I32, F32, I64};
    if ((stages[0] = direct_conversion(from, to))) return true;
    for (size_t i = 0; room > 1 && i < COUNT_OF(hubs); i++) {
        if (hubs[i] == from || !may_pass_through(from, hubs[i], to)) continue;
        stages[0] = direct_conversion(from, hubs[i]);
        if (stages[0] && find_route(hubs[i], to, stages + 1, room - 1)) return true;
    }
    stages[0] = NULL;
    return false;
}

static void run_stages(const map_kernel *k, const map_block *b) {
    _Alignas(MEM_ALIGNMENT) char between[2][STAGE_ELEMENTS * sizeof(int64_t)];
    const size_t from_size = type_size(k->from), to_size = type_size(k->to);
    for (size_t at = 0; at < b->columns; at += STAGE_ELEMENTS) {
        map_block part = {.rows = 1, .columns = min_size(STAGE_ELEMENTS, b->columns - at)};
        part.in[0] = b->in[0] + at * from_size;
        for (int i = 0; i < CONVERT_STAGES && k->stages[i]; i++) {
            const bool last = i + 1 == CONVERT_STAGES || !k->stages[i + 1];
            part.out = last ? b->out + at * to_size : between[i];
            k->stages[i](k, &part);
            part.in[0] = part.out;
        }
    }
}

static void run_copy(const map_kernel *k, const map_block *b) {
    if (b->out != b->in[0]) memcpy(b->out, b->in[0], type_bytes(k->to, b->columns));
}

HOT static void convert_elements(const map_kernel *k, const void *from, void *to, size_t first,
                                 size_t last) {
    const bool whole = !type_is_real(k->from) && !type_is_real(k->to);
    for (size_t i = first; i < last; i++) {
        if (whole)
            element_set_int(k->to, to, i, element_get_int(k->from, from, i));
        else
            element_set_real(k->to, to, i, element_get_real(k->from, from, i));
    }
}

/* Converts each possible byte once, and looks the others up. Returns the elements done. */
HOT static size_t convert_by_table(const map_kernel *k, const map_block *b) {
    const size_t bits = type_bits(k->from), per_byte = 8 / bits, size = per_byte * type_size(k->to);
    if (b->columns < TABLE_WORTH || 8 % bits || !size || size > sizeof(uint64_t)) return 0;
    uint64_t table[256] = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        convert_elements(k, &(uint8_t){(uint8_t)i}, &table[i], 0, per_byte);
    const uint8_t *from = (const uint8_t *)b->in[0];
    const size_t count = b->columns / per_byte;
    char *to = b->out;
    for (size_t i = 0; i < count; i++) {
        if (size == 8)
            memcpy(to + i * 8, &table[from[i]], 8);
        else if (size == 4)
            memcpy(to + i * 4, &table[from[i]], 4);
        else if (size == 2)
            memcpy(to + i * 2, &table[from[i]], 2);
        else
            memcpy(to + i, &table[from[i]], 1);
    }
    return count * per_byte;
}

static void run_elements(const map_kernel *k, const map_block *b) {
    /* The spare bits of a packed output's last byte are zeros. */
    if (!type_size(k->to) && b->out != b->in[0]) memset(b->out, 0, type_bytes(k->to, b->columns));
    convert_elements(k, b->in[0], b->out, convert_by_table(k, b), b->columns);
}

void convert_bind(map_kernel *k) {
    const bool same_bits = type_is_integer(k->from) && type_is_integer(k->to) &&
                           type_bits(k->from) == type_bits(k->to);
    memset(k->stages, 0, sizeof k->stages);
    k->cost = 0.06f;
    if (k->from == k->to || same_bits) {
        k->run = run_copy;
    } else if (find_route(k->from, k->to, k->stages, CONVERT_STAGES)) {
        k->run = k->stages[1] ? run_stages : k->stages[0];
    } else {
        k->run = run_elements;
        k->cost = 3.0f;
    }
}
