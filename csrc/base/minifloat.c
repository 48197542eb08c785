#include "base/minifloat.h"

#include <math.h>
#include <string.h>

/* A sign, an exponent and a fraction. Magnitudes above `largest` are infinity or NaN. */
typedef struct layout {
    int fraction_bits, bias;
    uint32_t largest, nan;
    bool has_infinity;
} layout;

static const layout layouts[TYPE_COUNT] = {
    [F16] = {10, 15, 0x7BFF, 0x7E00, true}, [BF16] = {7, 127, 0x7F7F, 0x7FC0, true},
    [F8E5M3] = {2, 15, 0x7B, 0x7E, true},   [F8E4M3] = {3, 7, 0x7E, 0x7F, false},
    [F4E2M1] = {1, 1, 0x7, 0x7, false},
};

/* Quantiles of the normal distribution, as NormalFloat4 defines them. */
static const float nf4_levels[16] = {
    -1.0f,
    -0.6961928009986877f,
    -0.5250730514526367f,
    -0.39491748809814453f,
    -0.28444138169288635f,
    -0.18477343022823334f,
    -0.09105003625154495f,
    0.0f,
    0.07958029955625534f,
    0.16093020141124725f,
    0.24611230194568634f,
    0.33791524171829224f,
    0.44070982933044434f,
    0.5626170039176941f,
    0.7229568362236023f,
    1.0f,
};

enum { E8M0_BIAS = 127, E8M0_NAN = 0xFF };

static uint32_t sign_bit(element_type type) { return 1U << (type_bits(type) - 1); }

double minifloat_decode(element_type type, uint32_t bits) {
    if (type == NF4) return nf4_levels[bits];
    if (type == F8E8M0) return bits == E8M0_NAN ? NAN : ldexp(1, (int)bits - E8M0_BIAS);
    const layout *l = &layouts[type];
    const uint32_t magnitude = bits & (sign_bit(type) - 1), one = 1U << l->fraction_bits;
    const int exponent = (int)(magnitude >> l->fraction_bits),
              lowest = 1 - l->bias - l->fraction_bits;
    double x =
        exponent ? ldexp(one + magnitude % one, lowest + exponent - 1) : ldexp(magnitude, lowest);
    if (magnitude > l->largest) x = l->has_infinity && magnitude == l->largest + 1 ? INFINITY : NAN;
    return bits & sign_bit(type) ? -x : x;
}

static uint32_t encode_nf4(double x) {
    uint32_t level = 0;
    while (level < 15 && x > (nf4_levels[level] + nf4_levels[level + 1]) / 2) level++;
    return level;
}

static uint32_t encode_e8m0(double x) {
    if (isnan(x)) return E8M0_NAN;
    int exponent;
    const double fraction = frexp(fmin(fmax(x, 0x1p-127), 0x1p127), &exponent);
    const uint32_t below = (uint32_t)(exponent - 1 + E8M0_BIAS);
    return below + (fraction > 0.75 || (fraction == 0.75 && below % 2));
}

uint32_t minifloat_encode(element_type type, double x) {
    if (type == NF4) return encode_nf4(x);
    if (type == F8E8M0) return encode_e8m0(x);
    const layout *l = &layouts[type];
    const uint32_t sign = signbit(x) ? sign_bit(type) : 0, limit = l->largest + l->has_infinity;
    if (isnan(x)) return sign | l->nan;
    if (isinf(x)) return sign | limit;
    const int exponent = fabs(x) < ldexp(1, 1 - l->bias) ? 1 - l->bias : ilogb(x);
    /* A fraction that rounds up to 2 carries into the exponent by itself. */
    const uint32_t magnitude = ((uint32_t)(exponent + l->bias - 1) << l->fraction_bits) +
                               (uint32_t)nearbyint(ldexp(fabs(x), l->fraction_bits - exponent));
    return sign | (magnitude < limit ? magnitude : limit);
}

static float float_of_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

float f16_to_float(uint16_t bits) {
    const uint32_t magnitude = bits & 0x7FFFU;
    float x = float_of_bits((magnitude << 13) + (magnitude >= 0x7C00 ? 224U << 23 : 112U << 23));
    if (magnitude < 0x400) x = (float)magnitude * 0x1p-24f;
    return bits >> 15 ? -x : x;
}

uint16_t f16_from_float(float x) { return (uint16_t)minifloat_encode(F16, x); }
