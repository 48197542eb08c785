/* Chooses an elementwise kernel, and computes what has no vector code in 64-bit scalars. */
#include <math.h>

#include "kernels/map_kernels.h"

static uint64_t integer_power(int64_t base, int64_t exponent, bool is_signed) {
    if (is_signed && exponent < 0) {
        if (base == -1) return exponent % 2 ? UINT64_MAX : 1;
        return base == 1;
    }
    uint64_t result = 1;
    for (uint64_t x = (uint64_t)base, n = (uint64_t)exponent; n; n /= 2, x *= x)
        if (n % 2) result *= x;
    return result;
}

static inline uint64_t integer_division(map_function f, int64_t a, int64_t b, bool is_signed) {
    const bool quotient = f == MAP_DIVIDE || f == MAP_FLOOR_DIVIDE;
    if (b == 0) return 0;
    if (!is_signed) return quotient ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b;
    if (b == -1) return quotient ? -(uint64_t)a : 0;
    const int64_t rest = a % b;
    const bool down = (f == MAP_FLOOR_DIVIDE || f == MAP_FLOOR_MOD) && rest && (rest ^ b) < 0;
    return (uint64_t)(quotient ? a / b - down : rest + (down ? b : 0));
}

static int64_t integer_clamp(const map_kernel *k, int64_t x) {
    const bool is_signed = type_in(k->from, TYPES_SIGNED);
    const int bits = (int)type_bits(k->from) - is_signed;
    const uint64_t most = UINT64_MAX >> (64 - bits);
    const double end = (double)most, start = is_signed ? -end - 1 : 0;
    const double bounds[] = {ceil(k->alpha), floor(k->beta)};
    for (int i = 0; i < 2; i++) {
        if (isnan(bounds[i])) continue;
        const double bound = bounds[i] < start ? start : bounds[i];
        const int64_t limit = bound >= end ? (int64_t)most
                              : is_signed  ? (int64_t)bound
                                           : (int64_t)(uint64_t)bound;
        const bool below = is_signed ? x < limit : (uint64_t)x < (uint64_t)limit;
        if (below == (i == 0)) x = limit;
    }
    return x;
}

HOT static inline uint64_t integer_function(const map_kernel *k, const int64_t *x) {
    const bool is_signed = type_in(k->from, TYPES_SIGNED);
    const uint64_t a = (uint64_t)x[0], b = (uint64_t)x[1];
    const bool negative = is_signed && x[0] < 0, less = is_signed ? x[0] < x[1] : a < b;
    switch (k->function) {
    case MAP_ABS: return negative ? -a : a;
    case MAP_NEGATIVE: return -a;
    case MAP_SIGN: return negative ? UINT64_MAX : a != 0;
    case MAP_CLAMP: return (uint64_t)integer_clamp(k, x[0]);
    case MAP_RECTIFY: return negative ? a * b : a;
    case MAP_ADD: return a + b;
    case MAP_SUBTRACT: return a - b;
    case MAP_MULTIPLY: return a * b;
    case MAP_DIVIDE:
    case MAP_FLOOR_DIVIDE:
    case MAP_MOD:
    case MAP_FLOOR_MOD: return integer_division(k->function, x[0], x[1], is_signed);
    case MAP_POWER: return integer_power(x[0], x[1], is_signed);
    case MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case MAP_MINIMUM: return less ? a : b;
    case MAP_MAXIMUM: return less ? b : a;
    case MAP_EQUAL: return a == b;
    case MAP_NOT_EQUAL: return a != b;
    case MAP_LESS: return less;
    case MAP_LESS_EQUAL: return less || a == b;
    case MAP_GREATER: return !less && a != b;
    case MAP_GREATER_EQUAL: return !less;
    case MAP_LOGICAL_NOT: return !a;
    case MAP_LOGICAL_AND: return a && b;
    case MAP_LOGICAL_OR: return a || b;
    case MAP_LOGICAL_XOR: return !a != !b;
    case MAP_BITWISE_NOT: return ~a;
    case MAP_BITWISE_AND: return a & b;
    case MAP_BITWISE_OR: return a | b;
    case MAP_BITWISE_XOR: return a ^ b;
    case MAP_LEFT_SHIFT: return b < 64 ? a << b : 0;
    case MAP_RIGHT_SHIFT:
        if (negative) return b < 64 ? ~(~a >> b) : UINT64_MAX;
        return b < 64 ? a >> b : 0;
    case MAP_SELECT: return a ? b : (uint64_t)x[2];
    default: return a; /* rounding, and conversion */
    }
}

int64_t map_integers(const map_kernel *k, const int64_t *x) {
    return (int64_t)integer_function(k, x);
}

/* Keeps NaN. */
static double clamp(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

static double sigmoid(double x) { return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x)); }
static double soft_plus(double x) { return (x > 0 ? x : 0) + log1p(exp(-fabs(x))); }

static double floor_mod(double a, double b) {
    const double rest = fmod(a, b);
    if (rest == 0) return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double fake_quantize(const double *x, double steps) {
    if (x[0] <= fmin(x[1], x[2])) return x[3];
    if (x[0] > fmax(x[1], x[2])) return x[4];
    return nearbyint((x[0] - x[1]) / (x[2] - x[1]) * steps) / steps * (x[4] - x[3]) + x[3];
}

static double real_activation(const map_kernel *k, const double *x) {
    const double a = x[0];
    switch (k->function) {
    case MAP_SIGMOID: return sigmoid(a);
    case MAP_ELU: return a > 0 ? a : k->alpha * expm1(a);
    case MAP_SELU: return x[2] * (a > 0 ? a : x[1] * expm1(a));
    case MAP_GELU_ERF: return 0.5 * a * erfc(-a * M_SQRT1_2);
    case MAP_GELU_TANH: return a * sigmoid(M_2_SQRTPI * M_SQRT2 * (a + 0.044715 * a * a * a));
    case MAP_SILU: return a * sigmoid(a);
    case MAP_SWISH: return a * sigmoid(a * x[1]);
    case MAP_HSWISH: return a * clamp(a + 3, 0, 6) / 6;
    case MAP_HSIGMOID: return clamp(a + 3, 0, 6) / 6;
    case MAP_HARD_SIGMOID: return clamp(x[1] * a + x[2], 0, 1);
    case MAP_MISH: return a * tanh(soft_plus(a));
    case MAP_SOFT_PLUS: return soft_plus(a);
    case MAP_SOFT_SIGN: return a / (1 + fabs(a));
    default: return fake_quantize(x, k->alpha);
    }
}

HOT static inline double real_function(const map_kernel *k, const double *x) {
    const double a = x[0], b = x[1];
    switch (k->function) {
    case MAP_ABS: return fabs(a);
    case MAP_NEGATIVE: return -a;
    case MAP_SIGN: return a > 0 ? 1 : a < 0 ? -1 : a;
    case MAP_FLOOR: return floor(a);
    case MAP_CEILING: return ceil(a);
    case MAP_ROUND_EVEN: return nearbyint(a);
    case MAP_ROUND_AWAY: return round(a);
    case MAP_CLAMP: return clamp(a, k->alpha, k->beta);
    case MAP_RECTIFY: return a < 0 ? a * b : a;
    case MAP_POWER: return pow(a, b);
    case MAP_MOD: return fmod(a, b);
    case MAP_FLOOR_MOD: return floor_mod(a, b);
    case MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case MAP_MINIMUM: return a < b || isnan(a) ? a : b;
    case MAP_MAXIMUM: return a > b || isnan(a) ? a : b;
    case MAP_EQUAL: return a == b;
    case MAP_NOT_EQUAL: return a != b;
    case MAP_LESS: return a < b;
    case MAP_LESS_EQUAL: return a <= b;
    case MAP_GREATER: return a > b;
    case MAP_GREATER_EQUAL: return a >= b;
    case MAP_ADD: return a + b;
    case MAP_SUBTRACT: return a - b;
    case MAP_MULTIPLY: return a * b;
    case MAP_DIVIDE: return a / b;
    case MAP_SQRT: return sqrt(a);
    case MAP_EXP: return exp(a);
    case MAP_LOG: return log(a);
    case MAP_ERF: return erf(a);
    case MAP_SIN: return sin(a);
    case MAP_COS: return cos(a);
    case MAP_TAN: return tan(a);
    case MAP_ASIN: return asin(a);
    case MAP_ACOS: return acos(a);
    case MAP_ATAN: return atan(a);
    case MAP_SINH: return sinh(a);
    case MAP_COSH: return cosh(a);
    case MAP_TANH: return tanh(a);
    case MAP_ASINH: return asinh(a);
    case MAP_ACOSH: return acosh(a);
    case MAP_ATANH: return atanh(a);
    case MAP_IS_NAN: return isnan(a) != 0;
    case MAP_IS_FINITE: return isfinite(a) != 0;
    case MAP_IS_INF: return isinf(a) && (a < 0 ? k->alpha : k->beta) != 0;
    default: return real_activation(k, x);
    }
}

HOT static inline int64_t load_integer(element_type type, const void *data, size_t i) {
    if (type == I64 || type == U64) return ((const int64_t *)data)[i];
    return type == I32 ? ((const int32_t *)data)[i] : element_get_int(type, data, i);
}

HOT static inline double load_real(element_type type, const void *data, size_t i) {
    if (type == F64) return ((const double *)data)[i];
    return type == F32 ? ((const float *)data)[i] : element_get_real(type, data, i);
}

/* Division of i64 has no vector code, but is common enough for a loop of its own. */
HOT static void run_division(const map_kernel *k, const map_block *b) {
    const map_function f = k->function;
    const size_t a_step = !b->repeated[0], b_step = !b->repeated[1], columns = b->columns;
    uint64_t *y = (uint64_t *)b->out;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)b->rows; row++) {
        const int64_t *x = (const int64_t *)(b->in[0] + row * b->row_stride[0]);
        const int64_t *by = (const int64_t *)(b->in[1] + row * b->row_stride[1]);
        for (size_t i = 0; i < columns; i++)
            *y++ = integer_division(f, x[i * a_step], by[i * b_step], true);
    }
}

HOT static void run_on_integers(const map_kernel *k, const map_block *b) {
    int64_t x[MAP_INPUTS] = {0};
    for (size_t row = 0, at = 0; row < b->rows; row++)
        for (size_t i = 0; i < b->columns; i++, at++) {
            for (int j = 0; j < k->arity; j++) {
                const char *from = b->in[j] + (ptrdiff_t)row * b->row_stride[j];
                x[j] = load_integer(k->from, from, b->repeated[j] ? 0 : i);
            }
            const uint64_t y = integer_function(k, x);
            if (k->to == I64 || k->to == U64)
                ((uint64_t *)b->out)[at] = y;
            else if (k->to == I32)
                ((uint32_t *)b->out)[at] = (uint32_t)y;
            else
                element_set_int(k->to, b->out, at, (int64_t)y);
        }
}

HOT static void run_on_reals(const map_kernel *k, const map_block *b) {
    double x[MAP_INPUTS] = {0};
    for (size_t row = 0, at = 0; row < b->rows; row++)
        for (size_t i = 0; i < b->columns; i++, at++) {
            for (int j = 0; j < k->arity; j++) {
                const char *from = b->in[j] + (ptrdiff_t)row * b->row_stride[j];
                x[j] = load_real(k->from, from, b->repeated[j] ? 0 : i);
            }
            const double y = real_function(k, x);
            if (k->to == F64)
                ((double *)b->out)[at] = y;
            else if (k->to == F32)
                ((float *)b->out)[at] = (float)y;
            else
                element_set_real(k->to, b->out, at, type_is_integer(k->to) ? round(y) : y);
        }
}

void map_kernel_bind(map_kernel *k) {
    if (k->function == MAP_CONVERT) {
        convert_bind(k);
        return;
    }
    const bool exact = k->function < MAP_FIRST_REAL;
    for (const map_entry *e = map_kernels_get()->functions; e->run; e++) {
        if (e->function != k->function || !type_in(k->from, e->types)) continue;
        k->run = e->run;
        k->cost = k->function == MAP_POWER ? 1.0f : exact ? 0.06f : 0.2f;
        return;
    }
    k->run = exact && !type_is_real(k->from) ? run_on_integers : run_on_reals;
    const bool divides = k->function == MAP_DIVIDE || k->function == MAP_FLOOR_DIVIDE ||
                         k->function == MAP_MOD || k->function == MAP_FLOOR_MOD;
    if (divides && k->from == I64) k->run = run_division;
    k->cost = exact ? 3.0f : 10.0f;
}
