#include "ops/gemm.h"

#include "base/memory.h"
#include "base/threads.h"

enum {
    BLOCK_BYTES = 768 << 10, /* of A, which is read again for each strip of B */
    ROW_UNIT = 24,           /* every tile's height divides it */
    LEAST_BLOCK_ROWS = 6 * ROW_UNIT,
    MOST_BLOCK_ROWS = 16 * ROW_UNIT,
    BLOCKS_PER_THREAD = 3,
    MULTIPLIES_PER_NS = 100,
};

gemm gemm_part(const gemm *g, size_t row, size_t rows, size_t column, size_t columns) {
    gemm part = *g;
    part.m = rows;
    part.n = columns;
    if (g->a_rows)
        part.a_rows += row * g->taps;
    else
        part.a += row * g->a_stride;
    part.b += column / GEMM_PANEL * g->b_panel_stride;
    if (g->bias) part.bias += column;
    if (g->residual) part.residual += row * g->residual_stride + column;
    part.c += row * g->c_stride + column;
    return part;
}

/* Items are strips of columns, numbered along each block of rows in turn. */
typedef struct blocking {
    const gemm *whole;
    const gemm_kernels *kernels;
    size_t rows, columns, strips;
} blocking;

static void multiply_strips(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const blocking *b = context;
    const gemm *g = b->whole;
    const size_t total = div_up(g->m, b->rows) * b->strips, panel = g->k * GEMM_PANEL;
    while (first < last) {
        const size_t row = first / b->strips * b->rows, strip = first % b->strips;
        const size_t strips = min_size(last - first, b->strips - strip),
                     column = strip * b->columns;
        gemm part = gemm_part(g, row, min_size(b->rows, g->m - row), column,
                              min_size(strips * b->columns, g->n - column));
        first += strips;
        if (first < total) {
            const size_t next = first % b->strips * b->columns;
            part.upcoming = g->b + next / GEMM_PANEL * panel;
            part.upcoming_size =
                g->b_panel_stride == panel && b->strips > 1
                    ? gemm_packed_count(g->k, min_size(b->columns, g->n - next)) * sizeof(float)
                    : 0;
        }
        b->kernels->multiply(&part);
    }
}

void gemm_run(const gemm *g, int threads) {
    const gemm_kernels *kernels = gemm_kernels_get();
    if (!g->m || !g->n) return;
    if (g->m <= LEAST_BLOCK_ROWS && (threads == 1 || g->m * g->n * g->k < (64 << 10))) {
        kernels->multiply(g);
        return;
    }
    blocking b = {g, kernels, .columns = kernels->tile_columns * (g->m <= 2 ? 4 : 1)};
    b.strips = div_up(g->n, b.columns);
    const size_t fitting = BLOCK_BYTES / sizeof(float) / max_size(g->k, 1);
    size_t blocks = div_up(g->m, min_size(max_size(fitting, LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS));
    if (threads > 1)
        blocks = max_size(blocks, div_up((size_t)threads * BLOCKS_PER_THREAD, b.strips));
    b.rows = round_up(div_up(g->m, blocks), ROW_UNIT);
    /* With few rows, reading B takes longer than multiplying. */
    const double cost =
        (double)(max_size(min_size(b.rows, g->m), 4) * b.columns * (g->k + 8)) / MULTIPLIES_PER_NS;
    parallel_for(threads, div_up(g->m, b.rows) * b.strips, cost, multiply_strips, &b);
}
