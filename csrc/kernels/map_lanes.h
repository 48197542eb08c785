/* The loop that every elementwise vector kernel shares. */
#pragma once

#include "kernels/map_kernels.h"
#include "kernels/vec_lanes.h"

/* Computes `count` vectors' worth of elements, at least one. Input j moves on by step[j] bytes
 * for each. */
typedef void (*lanes_fn)(const map_kernel *kernel, size_t count, const char *const *in,
                         const size_t *step, char *out);

typedef struct lane_layout {
    uint8_t arity, lanes;
    uint8_t first_size, size, out_size; /* of an element of input 0, of the others, of the output */
} lane_layout;

/* A repeated input is a register's worth of copies that the loop does not move along, so one loop
 * serves every kind of broadcast. */
VEC_INLINE void map_lanes(const map_kernel *k, const map_block *b, const lane_layout *layout,
                          lanes_fn compute) {
    const lane_layout is = *layout;
    const size_t whole = b->columns >> __builtin_ctz(is.lanes), rest = b->columns & (is.lanes - 1U);
    for (size_t row = 0; row < b->rows; row++) {
        char *out = b->out + row * b->columns * is.out_size;
        vf copies[MAP_INPUTS], result = {0};
        const char *in[MAP_INPUTS];
        size_t step[MAP_INPUTS];
        UNROLL for (int j = 0; j < MAP_INPUTS; j++) {
            if (j >= is.arity) continue;
            const size_t size = j ? is.size : is.first_size;
            in[j] = b->in[j] + (ptrdiff_t)row * b->row_stride[j];
            step[j] = is.lanes * size;
            if (is.arity > 1 && b->repeated[j]) {
                copies[j] = vec_splat_element(in[j], size);
                in[j] = (const char *)&copies[j];
                step[j] = 0;
            }
        }
        if (whole) compute(k, whole, in, step, out);
        if (!rest) continue;
        UNROLL for (int j = 0; j < MAP_INPUTS; j++) {
            if (j >= is.arity) continue;
            copies[j] = vec_load_part(in[j] + whole * step[j], rest, j ? is.size : is.first_size);
            in[j] = (const char *)&copies[j];
        }
        compute(k, 1, in, step, (char *)&result);
        vec_store_part(out + whole * is.lanes * is.out_size, result, rest, is.out_size);
    }
}

/* The same as a function, which map_kernels.c defines. */
#define map_lanes_shared KERNEL_JOIN(map_lanes, KERNEL_ISA)
void map_lanes_shared(const map_kernel *k, const map_block *b, const lane_layout *layout,
                      lanes_fn compute);

/* A set's table may leave a function out, and then it takes no space. */
#define MAP_FUNCTION(name) \
    __attribute__((unused)) static void name(const map_kernel *k, const map_block *b)

#define LANE_SIZE(type) sizeof((type){0}[0])

/* Defines NAME, a map_fn. `result` is an expression in `a` (a vector of type First), in x[1]... (of
 * type In) and in the floats `alpha` and `beta`. */
#define MAP_DEFINE_WITH(driver, storage, name, arity, First, In, Out, result)                 \
    storage void name##_lanes(const map_kernel *kernel, size_t count,                         \
                              const char *const *restrict in, const size_t *restrict step,    \
                              char *out) {                                                    \
        __attribute__((unused)) const float alpha = (float)kernel->alpha,                     \
                                            beta = (float)kernel->beta;                       \
        const char *at[MAP_INPUTS];                                                           \
        UNROLL for (int j = 0; j < (arity); j++) { at[j] = in[j]; }                           \
        const char *end = out + count * sizeof(Out);                                          \
        do {                                                                                  \
            First a;                                                                          \
            In x[MAP_INPUTS];                                                                 \
            memcpy(&a, at[0], sizeof a);                                                      \
            UNROLL for (int j = 1; j < (arity); j++) { memcpy(&x[j], at[j], sizeof *x); }     \
            UNROLL for (int j = 0; j < (arity); j++) { at[j] += step[j]; }                    \
            const Out y = (Out)(result);                                                      \
            memcpy(out, &y, sizeof y);                                                        \
        } while ((out += sizeof(Out)) != end);                                                \
    }                                                                                         \
    MAP_FUNCTION(name) {                                                                      \
        static const lane_layout is = {arity, sizeof(Out) / LANE_SIZE(Out), LANE_SIZE(First), \
                                       LANE_SIZE(In), LANE_SIZE(Out)};                        \
        driver(k, b, &is, name##_lanes);                                                      \
    }

#define MAP_DEFINE(...) MAP_DEFINE_WITH(map_lanes_shared, static, __VA_ARGS__)
/* Five times the code, and no call for each row: for the few functions that most models use. */
#define MAP_DEFINE_INLINE(...) MAP_DEFINE_WITH(map_lanes, VEC_INLINE, __VA_ARGS__)
