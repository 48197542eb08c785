/* Sparse products by one column, which vectors would not speed up. */
#include "kernels/sparse_kernels.h"

enum { LONG_ROW = 20 }; /* on shorter ones, a second loop costs more in branches than it gains */

/* Indices that follow one another get loops of their own, which are a fifth faster. */
#define SPECIALISED static inline __attribute__((always_inline)) void
#define DEFINE_PRODUCTS(name, scalar)                                                              \
    SPECIALISED gather_##name##_by(size_t step, const sparse_gemm *g, size_t first, size_t last) { \
        typedef scalar number;                                                                     \
        const number *values = g->values, *b = g->b;                                               \
        const uint32_t *columns = g->columns.words;                                                \
        const index_array indptr = *g->indptr;                                                     \
        const bool long_rows = g->count > LONG_ROW * indptr.count;                                 \
        number *c = g->c;                                                                          \
        for (size_t row = first, i = (size_t)index_at(&indptr, row); row < last;) {                \
            const size_t end = (size_t)index_at(&indptr, ++row);                                   \
            number even = 0, odd = 0;                                                              \
            for (; long_rows && i + 4 <= end; i += 4) {                                            \
                const uint32_t *at = columns + i * step;                                           \
                even += values[i] * b[at[0]] + values[i + 1] * b[at[step]];                        \
                odd += values[i + 2] * b[at[2 * step]] + values[i + 3] * b[at[3 * step]];          \
                __asm__(""); /* keeps the loop scalar */                                           \
            }                                                                                      \
            for (; i < end; i++) even += values[i] * b[columns[i * step]];                         \
            *c++ = even + odd;                                                                     \
        }                                                                                          \
    }                                                                                              \
    static void gather_##name(const sparse_gemm *g, size_t first, size_t last) {                   \
        if (g->columns.stride == 1)                                                                \
            gather_##name##_by(1, g, first, last);                                                 \
        else                                                                                       \
            gather_##name##_by(g->columns.stride, g, first, last);                                 \
    }                                                                                              \
    static void scatter_##name(const sparse_gemm *whole) {                                         \
        typedef scalar number;                                                                     \
        const sparse_gemm g = *whole;                                                              \
        const number *values = g.values, *b = g.b;                                                 \
        number *c = g.c;                                                                           \
        size_t at = 0;                                                                             \
        for (; !g.indptr && g.rows.stride == 1 && g.columns.stride == 1 && at < g.count; at++)     \
            c[g.rows.words[at]] += values[at] * b[g.columns.words[at]];                            \
        for (size_t i = at; !g.indptr && i < g.count; i++)                                         \
            c[g.rows.words[i * g.rows.stride]] +=                                                  \
                values[i] * b[g.columns.words[i * g.columns.stride]];                              \
        const index_array indptr = g.indptr ? *g.indptr : (index_array){0};                        \
        for (size_t line = 1, i = 0; line < indptr.count; line++) {                                \
            const number x = b[line - 1];                                                          \
            for (const size_t end = (size_t)index_at(&indptr, line); i < end; i++)                 \
                c[g.rows.words[i * g.rows.stride]] += values[i] * x;                               \
        }                                                                                          \
    }
DEFINE_PRODUCTS(f32, float)
DEFINE_PRODUCTS(f64, double)
DEFINE_PRODUCTS(u32, uint32_t)
DEFINE_PRODUCTS(u64, uint64_t)

const sparse_column_kernels sparse_columns[] = {{gather_f32, scatter_f32},
                                                {gather_f64, scatter_f64},
                                                {gather_u32, scatter_u32},
                                                {gather_u64, scatter_u64}};
