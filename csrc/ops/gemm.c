#include "ops/gemm.h"

#include "base/memory.h"
#include "base/threads.h"

enum {
    BLOCK_BYTES = 768 << 10, /* of A, which is read again for each strip of B */
    ROW_UNIT = 24,           /* every tile's height divides it */
    LEAST_BLOCK_ROWS = 6 * ROW_UNIT,
    MOST_BLOCK_ROWS = 16 * ROW_UNIT,
    BLOCKS_PER_THREAD = 3,
    SMALL_PRODUCT = 64 << 10, /* multiplications */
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
    size_t rows, columns, strips;
    const float *table; /* of a balanced B, or NULL */
    char *scratch;
    size_t scratch_stride;
} blocking;

/* Each worker keeps the block of A that it last scaled. */
typedef struct scaled_block {
    size_t row;
    _Alignas(MEM_ALIGNMENT) float floats[];
} scaled_block;

static scaled_block *block_of(const blocking *b, int worker) {
    return (scaled_block *)(b->scratch + (size_t)worker * b->scratch_stride);
}

static void multiply_paired(const blocking *b, const gemm *part, size_t row, size_t column,
                            int worker) {
    const paired_kernels *kernels = paired_kernels_get();
    scaled_block *block = block_of(b, worker);
    if (block->row != row) kernels->fill_block(part, b->table, block->floats);
    block->row = row;
    kernels->multiply(part, block->floats, b->table + pairing_offset(part->k, column));
}

static void multiply_strips(const void *context, size_t first, size_t last, int worker) {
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
            const bool streams = g->b_panel_stride == panel && b->strips > 1;
            part.upcoming = g->b + next / GEMM_PANEL * g->b_panel_stride;
            part.upcoming_size =
                streams ? gemm_packed_count(g->k, min_size(b->columns, g->n - next)) * sizeof(float)
                        : 0;
        }
        if (b->table)
            multiply_paired(b, &part, row, column, worker);
        else
            gemm_kernels_get()->multiply(&part);
    }
}

static blocking choose_blocks(const gemm *g, size_t tile_columns, int threads) {
    blocking b = {g, .columns = tile_columns, .strips = div_up(g->n, tile_columns)};
    const size_t fitting = BLOCK_BYTES / sizeof(float) / max_size(g->k, 1);
    size_t blocks = div_up(g->m, min_size(max_size(fitting, LEAST_BLOCK_ROWS), MOST_BLOCK_ROWS));
    if (threads > 1)
        blocks = max_size(blocks, div_up((size_t)threads * BLOCKS_PER_THREAD, b.strips));
    if (blocks > 1) blocks = round_up(blocks, min_size((size_t)threads, blocks));
    b.rows = round_up(div_up(g->m, blocks), ROW_UNIT);
    return b;
}

static void run_blocks(const blocking *b, int threads) {
    const gemm *g = b->whole;
    /* With few rows, reading B takes longer than multiplying. */
    const double cost = (double)(max_size(min_size(b->rows, g->m), 4) * b->columns * (g->k + 8)) /
                        MULTIPLIES_PER_NS;
    parallel_for(threads, div_up(g->m, b->rows) * b->strips, cost, multiply_strips, b);
}

void gemm_run(const gemm *g, int threads) {
    const gemm_kernels *kernels = gemm_kernels_get();
    if (!g->m || !g->n) return;
    if (g->m <= LEAST_BLOCK_ROWS && (threads == 1 || g->m * g->n * g->k < SMALL_PRODUCT)) {
        kernels->multiply(g);
        return;
    }
    const blocking b = choose_blocks(g, kernels->tile_columns * (g->m <= 2 ? 4 : 1), threads);
    run_blocks(&b, threads);
}

static blocking choose_paired_blocks(const gemm *g, int threads) {
    const paired_kernels *kernels = paired_kernels_get();
    blocking b = choose_blocks(g, kernels->tile_columns, threads);
    b.scratch_stride = round_up(
        sizeof(scaled_block) + kernels->block_count(min_size(b.rows, g->m), g->k) * sizeof(float),
        MEM_ALIGNMENT);
    return b;
}

size_t gemm_paired_scratch_size(const gemm *g, int threads) {
    return g->m && g->n ? choose_paired_blocks(g, threads).scratch_stride * (size_t)threads : 0;
}

void gemm_run_paired(const gemm *g, const float *table, void *scratch, int threads) {
    if (!g->m || !g->n) return;
    blocking b = choose_paired_blocks(g, threads);
    b.table = table;
    b.scratch = scratch;
    for (int worker = 0; worker < threads; worker++) block_of(&b, worker)->row = SIZE_MAX;
    run_blocks(&b, threads);
}

bool gemm_pairing_pays(size_t k, size_t n) {
    enum { LEAST_DEPTH = 48, LEAST_COLUMNS = 64 }; /* to repay the epilogue and the copy of A */
    return cpu_has_separate_adders() && k >= LEAST_DEPTH && n >= LEAST_COLUMNS;
}
