/* Element types: sizes, names and scalar access. */
#pragma once

#include "base/error.h"

typedef ov_element_type_e element_type;

enum { TYPE_COUNT = F8E8M0 + 1 };

/* A set of element types. */
typedef uint32_t type_set;
#define TYPE_BIT(type) ((type_set)1 << (type))
#define TYPES_SIGNED (TYPE_BIT(I4) | TYPE_BIT(I8) | TYPE_BIT(I16) | TYPE_BIT(I32) | TYPE_BIT(I64))
#define TYPES_UNSIGNED                                                                         \
    (TYPE_BIT(U1) | TYPE_BIT(U2) | TYPE_BIT(U3) | TYPE_BIT(U4) | TYPE_BIT(U6) | TYPE_BIT(U8) | \
     TYPE_BIT(U16) | TYPE_BIT(U32) | TYPE_BIT(U64))
#define TYPES_INTEGER (TYPES_SIGNED | TYPES_UNSIGNED)
#define TYPES_REAL                                                                    \
    (TYPE_BIT(BF16) | TYPE_BIT(F16) | TYPE_BIT(F32) | TYPE_BIT(F64) | TYPE_BIT(NF4) | \
     TYPE_BIT(F8E4M3) | TYPE_BIT(F8E5M3) | TYPE_BIT(F4E2M1) | TYPE_BIT(F8E8M0))

static inline bool type_in(element_type type, type_set set) { return (set >> type) & 1; }
static inline bool type_is_integer(element_type type) { return type_in(type, TYPES_INTEGER); }
static inline bool type_is_real(element_type type) { return type_in(type, TYPES_REAL); }

/* OpenVINO's spelling: "f32", "i64", "boolean". */
const char *type_name(element_type type);
bool type_from_name(const char *name, element_type *type);

/* Bits in one element; 0 for DYNAMIC. Types under 8 bits are packed. */
size_t type_bits(element_type type);
/* Bytes in one element; 0 for the packed types. */
static inline size_t type_size(element_type type) { return type_bits(type) / 8; }
/* Bytes in `count` elements, where count comes from a checked shape. */
static inline size_t type_bytes(element_type type, size_t count) {
    return (count * type_bits(type) + 7) / 8;
}

/* Round to nearest, ties to even. */
float f16_to_float(uint16_t bits);
uint16_t f16_from_float(float x);

/* One element of an array of any numeric type, for attributes and other cold paths. Reals become
 * integers by truncation, saturating at 64 bits, with NaN as 0; narrower integers then wrap. */
double element_get_real(element_type type, const void *data, size_t index);
int64_t element_get_int(element_type type, const void *data, size_t index);
void element_set_real(element_type type, void *data, size_t index, double x);
void element_set_int(element_type type, void *data, size_t index, int64_t x);
