/* Functions of single elements, applied over blocks of rows. */
#pragma once

#include "base/types.h"
#include "kernels/cpu.h"

enum { MAP_INPUTS = 5 };

typedef enum {
    /* Exact on integers. */
    MAP_ABS,
    MAP_NEGATIVE,
    MAP_SIGN,
    MAP_FLOOR,
    MAP_CEILING,
    MAP_ROUND_EVEN,
    MAP_ROUND_AWAY,
    MAP_CLAMP,   /* to alpha..beta */
    MAP_RECTIFY, /* a < 0 ? a * b : a */
    MAP_ADD,
    MAP_SUBTRACT,
    MAP_MULTIPLY,
    MAP_DIVIDE,
    MAP_FLOOR_DIVIDE, /* of integers only */
    MAP_POWER,
    MAP_MOD,
    MAP_FLOOR_MOD,
    MAP_SQUARED_DIFFERENCE,
    MAP_MINIMUM,
    MAP_MAXIMUM,
    MAP_EQUAL,
    MAP_NOT_EQUAL,
    MAP_LESS,
    MAP_LESS_EQUAL,
    MAP_GREATER,
    MAP_GREATER_EQUAL,
    MAP_LOGICAL_NOT,
    MAP_LOGICAL_AND,
    MAP_LOGICAL_OR,
    MAP_LOGICAL_XOR,
    MAP_BITWISE_NOT,
    MAP_BITWISE_AND,
    MAP_BITWISE_OR,
    MAP_BITWISE_XOR,
    MAP_LEFT_SHIFT,
    MAP_RIGHT_SHIFT,
    MAP_SELECT, /* its first input is boolean */
    MAP_CONVERT,
    /* Integers are computed as reals, and rounded. */
    MAP_FIRST_REAL,
    MAP_SQRT = MAP_FIRST_REAL,
    MAP_EXP,
    MAP_LOG,
    MAP_ERF,
    MAP_SIN,
    MAP_COS,
    MAP_TAN,
    MAP_ASIN,
    MAP_ACOS,
    MAP_ATAN,
    MAP_SINH,
    MAP_COSH,
    MAP_TANH,
    MAP_ASINH,
    MAP_ACOSH,
    MAP_ATANH,
    MAP_IS_NAN,
    MAP_IS_FINITE,
    MAP_IS_INF, /* negative if alpha is not 0, positive if beta is not */
    MAP_SIGMOID,
    MAP_ELU,  /* by alpha */
    MAP_SELU, /* (x, alpha, lambda) */
    MAP_GELU_ERF,
    MAP_GELU_TANH,
    MAP_SILU,
    MAP_SWISH, /* (x, beta) */
    MAP_HSWISH,
    MAP_HSIGMOID,
    MAP_HARD_SIGMOID, /* (x, alpha, beta) */
    MAP_MISH,
    MAP_SOFT_PLUS,
    MAP_SOFT_SIGN,
    MAP_FAKE_QUANTIZE, /* to alpha + 1 levels */
    /* (x, scale) or (x, scale, shift), to a float with alpha mantissa bits: 3 or 2. */
    MAP_FAKE_CONVERT,
    MAP_FAKE_CONVERT_SHIFTED,
    MAP_MULTIPLY_ADD, /* a * b + c on f32, rounding twice as the two ops do */
} map_function;

/* The output's rows follow one another. It may be exactly an input, but not otherwise overlap. */
typedef struct map_block {
    size_t rows, columns;
    const char *in[MAP_INPUTS];
    ptrdiff_t row_stride[MAP_INPUTS]; /* in bytes */
    bool repeated[MAP_INPUTS];        /* one element stands for the whole row */
    char *out;
} map_block;

struct map_kernel;
typedef void (*map_fn)(const struct map_kernel *k, const map_block *b);

enum { CONVERT_STAGES = 3 };

typedef struct map_kernel {
    map_function function;
    int arity;
    element_type from, to;
    double alpha, beta;
    /* Set by map_kernel_bind. */
    map_fn run;
    float cost;                    /* nanoseconds an element */
    map_fn stages[CONVERT_STAGES]; /* of a conversion by way of other types */
} map_kernel;

/* Picks the code for a kernel. A conversion takes one row that is not repeated, and is the only
 * function that takes packed types. */
void map_kernel_bind(map_kernel *k);

/* One result of a function before MAP_FIRST_REAL, on integers of `k->from` extended to 64 bits. */
int64_t map_integers(const map_kernel *k, const int64_t *x);

/* The vector code that there is. Lists end with a zeroed entry. */
typedef struct map_entry {
    map_function function;
    type_set types;
    map_fn run;
} map_entry;

typedef struct convert_entry {
    type_set from, to;
    map_fn run;
} convert_entry;

typedef struct map_kernels {
    const map_entry *functions;
} map_kernels;

typedef struct convert_kernels {
    const convert_entry *pairs;
} convert_kernels;

KERNEL_TABLE_DECLARE(map_kernels)
KERNEL_TABLE_DECLARE(convert_kernels)

/* For map_kernel_bind. */
void convert_bind(map_kernel *k);
