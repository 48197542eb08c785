/* The loop that every elementwise vector kernel shares. */
#pragma once

#include "kernels/map_kernels.h"
#include "kernels/vec_lanes.h"

typedef struct lane_constants {
    float alpha, beta;
    vf (*function)(vf x);
} lane_constants;

/* Computes one vector's worth of elements. */
typedef void (*lanes_fn)(const char *const *in, void *out, lane_constants k);

typedef struct lane_layout {
    int arity;
    size_t lanes;
    size_t first_size, size, out_size; /* of an element of input 0, of the others, of the output */
} lane_layout;

/* A repeated input is a register's worth of copies that the loop does not move along, so one loop
 * serves every kind of broadcast. */
VEC_INLINE void map_lanes(const map_block *b, lane_constants k, lane_layout is, lanes_fn compute) {
    const size_t whole = b->columns / is.lanes, rest = b->columns % is.lanes;
    char *out = b->out;
    for (size_t row = 0; row < b->rows; row++) {
        vf copies[MAP_INPUTS];
        const char *in[MAP_INPUTS];
        size_t step[MAP_INPUTS];
        UNROLL for (int j = 0; j < is.arity; j++) {
            const size_t size = j ? is.size : is.first_size;
            in[j] = b->in[j] + (ptrdiff_t)row * b->row_stride[j];
            step[j] = is.lanes * size;
            if (is.arity > 1 && b->repeated[j]) {
                copies[j] = vec_splat_element(in[j], size);
                in[j] = (const char *)&copies[j];
                step[j] = 0;
            }
        }
        for (size_t i = 0; i < whole; i++, out += is.lanes * is.out_size) {
            compute(in, out, k);
            UNROLL for (int j = 0; j < is.arity; j++) { in[j] += step[j]; }
        }
        if (!rest) continue;
        vf part[MAP_INPUTS], result = {0};
        UNROLL for (int j = 0; j < is.arity; j++) {
            part[j] = vec_load_part(in[j], rest, j ? is.size : is.first_size);
            in[j] = (const char *)&part[j];
        }
        compute(in, &result, k);
        vec_store_part(out, result, rest, is.out_size);
        out += rest * is.out_size;
    }
}

#define LANE_SIZE(type) sizeof((type){0}[0])
#define LANE_LAYOUT(arity, First, In, Out)                                                   \
    (lane_layout) {                                                                          \
        arity, sizeof(Out) / LANE_SIZE(Out), LANE_SIZE(First), LANE_SIZE(In), LANE_SIZE(Out) \
    }

/* Defines NAME_lanes, a lanes_fn: `result` is an expression in `a` (a vector of type First), in
 * `x[1]`... (of type In) and in the constants `k`. */
#define LANES_DEFINE(name, arity, First, In, Out, result)                              \
    VEC_INLINE void name##_lanes(const char *const *in, void *out, lane_constants k) { \
        First a;                                                                       \
        In x[MAP_INPUTS];                                                              \
        memcpy(&a, in[0], sizeof a);                                                   \
        UNROLL for (int j = 1; j < (arity); j++) { memcpy(&x[j], in[j], sizeof *x); }  \
        const Out y = (Out)(result);                                                   \
        memcpy(out, &y, sizeof y);                                                     \
        (void)k;                                                                       \
    }

/* Defines NAME, a map_fn, in the same way. */
#define MAP_DEFINE(name, arity, First, In, Out, result)                             \
    LANES_DEFINE(name, arity, First, In, Out, result)                               \
    static void name(const map_kernel *kernel, const map_block *b) {                \
        const lane_constants k = {(float)kernel->alpha, (float)kernel->beta, NULL}; \
        map_lanes(b, k, LANE_LAYOUT(arity, First, In, Out), name##_lanes);          \
    }
