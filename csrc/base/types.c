#include "base/types.h"

#include <math.h>
#include <string.h>

#include "base/minifloat.h"

static const struct {
    const char *name;
    size_t bits;
} types[TYPE_COUNT] = {
    [DYNAMIC] = {"dynamic", 0}, [BOOLEAN] = {"boolean", 8}, [BF16] = {"bf16", 16},
    [F16] = {"f16", 16},        [F32] = {"f32", 32},        [F64] = {"f64", 64},
    [I4] = {"i4", 4},           [I8] = {"i8", 8},           [I16] = {"i16", 16},
    [I32] = {"i32", 32},        [I64] = {"i64", 64},        [U1] = {"u1", 1},
    [U2] = {"u2", 2},           [U3] = {"u3", 3},           [U4] = {"u4", 4},
    [U6] = {"u6", 6},           [U8] = {"u8", 8},           [U16] = {"u16", 16},
    [U32] = {"u32", 32},        [U64] = {"u64", 64},        [NF4] = {"nf4", 4},
    [F8E4M3] = {"f8e4m3", 8},   [F8E5M3] = {"f8e5m2", 8},   [STRING] = {"string", 256},
    [F4E2M1] = {"f4e2m1", 4},   [F8E8M0] = {"f8e8m0", 8},
};

const char *type_name(element_type type) {
    return (unsigned)type < TYPE_COUNT ? types[type].name : "invalid";
}

bool type_from_name(const char *name, element_type *type) {
    for (int i = 0; i < TYPE_COUNT; i++) {
        if (strcmp(name, types[i].name) != 0) continue;
        *type = (element_type)i;
        return true;
    }
    return false;
}

size_t type_bits(element_type type) { return (unsigned)type < TYPE_COUNT ? types[type].bits : 0; }

/* Packed types are a stream of bits from the lowest, except u1, which starts at the top. */
static size_t bit_position(element_type type, size_t bit) { return type == U1 ? bit ^ 7 : bit; }

HOT static uint64_t get_bits(element_type type, const void *data, size_t index) {
    const size_t width = type_bits(type);
    const uint8_t *bytes = data;
    uint64_t bits = 0;
    switch (width) {
    case 8: return bytes[index];
    case 16: return memcpy(&bits, bytes + 2 * index, 2), bits;
    case 32: return memcpy(&bits, bytes + 4 * index, 4), bits;
    case 64: return memcpy(&bits, bytes + 8 * index, 8), bits;
    case 4: return (bytes[index / 2] >> (index % 2 * 4)) & 0xF;
    default:
        for (size_t i = 0; i < width && width < 8; i++) {
            const size_t at = bit_position(type, index * width + i);
            bits |= (uint64_t)((bytes[at / 8] >> (at % 8)) & 1) << i;
        }
        return bits;
    }
}

HOT static void set_bits(element_type type, void *data, size_t index, uint64_t bits) {
    const size_t width = type_bits(type);
    uint8_t *bytes = data;
    if (width == 8) bytes[index] = (uint8_t)bits;
    if (width == 16) memcpy(bytes + 2 * index, &bits, 2);
    if (width == 32) memcpy(bytes + 4 * index, &bits, 4);
    if (width == 64) memcpy(bytes + 8 * index, &bits, 8);
    for (size_t i = 0; i < width && width < 8; i++) {
        const size_t at = bit_position(type, index * width + i);
        bytes[at / 8] =
            (uint8_t)((bytes[at / 8] & ~(1U << (at % 8))) | ((bits >> i) & 1) << (at % 8));
    }
}

static inline int64_t saturate(double x) {
    if (isnan(x)) return 0;
    return x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : (int64_t)x;
}

HOT int64_t element_get_int(element_type type, const void *data, size_t index) {
    if (type_is_real(type)) return saturate(element_get_real(type, data, index));
    const uint64_t bits = get_bits(type, data, index);
    if (type == BOOLEAN) return bits != 0;
    if (!type_in(type, TYPES_SIGNED)) return (int64_t)bits;
    const size_t unused = 64 - type_bits(type);
    return (int64_t)(bits << unused) >> unused;
}

HOT double element_get_real(element_type type, const void *data, size_t index) {
    if (type == F32) return ((const float *)data)[index];
    if (type == F64) return ((const double *)data)[index];
    if (type_is_real(type)) return minifloat_decode(type, (uint32_t)get_bits(type, data, index));
    return type == U64 ? (double)get_bits(type, data, index)
                       : (double)element_get_int(type, data, index);
}

HOT void element_set_int(element_type type, void *data, size_t index, int64_t x) {
    if (type_is_real(type))
        element_set_real(type, data, index, (double)x);
    else
        set_bits(type, data, index, type == BOOLEAN ? x != 0 : (uint64_t)x);
}

HOT void element_set_real(element_type type, void *data, size_t index, double x) {
    if (type == F32)
        ((float *)data)[index] = (float)x;
    else if (type == F64)
        ((double *)data)[index] = x;
    else if (type_is_real(type))
        set_bits(type, data, index, minifloat_encode(type, x));
    else if (type == BOOLEAN)
        set_bits(type, data, index, x != 0);
    else if (type == U64 && x >= 0x1p63)
        set_bits(type, data, index, x >= 0x1p64 ? UINT64_MAX : (uint64_t)x);
    else
        set_bits(type, data, index, (uint64_t)saturate(x));
}
