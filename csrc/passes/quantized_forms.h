/* Quantisation and dequantisation, as readers spell them out in standard ops. */
#pragma once

#include "graph/rewrite.h"

/* Convert(bytes) less an optional zero point, which does not change its shape. */
typedef struct centered_bytes {
    const value *bytes, *zero;
} centered_bytes;

bool match_centered_bytes(const value *v, centered_bytes *out);
/* Whether every zero point is sure to lie in the range of the bytes. */
bool zero_is_byte(const centered_bytes *c);

/* The reals (bytes - zero) * scale, for one known zero point and one scale, both ordinary. */
typedef struct byte_levels {
    value *bytes;
    double scale, zero;
} byte_levels;

/* Whether a scale is positive and far from the ends of f32, and a zero point is of `type`. */
bool levels_are_ordinary(element_type type, double scale, double zero);
/* Whether `v` is an f32 constant of such scales. */
bool has_ordinary_scales(graph *g, const value *v);
bool match_levels(const value *v, byte_levels *out);

/* Convert(Clamp(Round(x / divisor) + zero)) to bytes. The divisor and the zero point each have one
 * element, or are NULL. */
typedef struct rounded_reals {
    value *x;
    const value *divisor, *zero;
} rounded_reals;

bool match_rounded_reals(const value *v, rounded_reals *out);
