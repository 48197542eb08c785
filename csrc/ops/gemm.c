#include "ops/gemm.h"

#include "base/memory.h"
#include "base/threads.h"

enum {
    BLOCK_BYTES = 400 << 10, /* of A, which is read again for each strip of B */
    ROW_UNIT = 24,           /* every tile's height divides it */
    LEAST_BLOCK_ROWS = 10 * ROW_UNIT,
    MOST_BLOCK_ROWS = 16 * ROW_UNIT,
    FINE_ROW_UNIT = 8,
    BLOCKS_PER_THREAD = 3,
    FEW_COLUMNS = 512,             /* for each thread */
    LEAST_OWN_ROWS = 2 * ROW_UNIT, /* to repay a thread's reading of B */
    SMALL_PRODUCT = 64 << 10,      /* multiplications */
    MULTIPLIES_PER_NS = 100,
};

gemm gemm_part(const gemm *g, size_t row, size_t rows, size_t column, size_t columns) {
    gemm part = *g;
    part.m = rows;
    part.n = columns;
    if (g->a_rows)
        part.a_rows += row * g->taps;
    else if (g->a)
        part.a += row * g->a_stride;
    part.b += column / GEMM_PANEL * g->b_panel_stride;
    if (g->bias) part.bias += column;
    if (g->residual) part.residual += row * g->residual_stride + column;
    if (g->c) part.c += row * g->c_stride + column;
    return part;
}

/* Items are strips of columns, numbered along each block of rows in turn. */
typedef struct blocking {
    const gemm *whole;
    size_t rows, columns, strips;
    const gemm_method *method; /* NULL for the plain product */
    const void *context;
    char *scratch;
    size_t scratch_stride;
} blocking;

/* Each worker keeps the block that it last filled. */
typedef struct held_block {
    size_t row;
    _Alignas(MEM_ALIGNMENT) char bytes[];
} held_block;

static held_block *block_of(const blocking *b, int worker) {
    return (held_block *)(b->scratch + (size_t)worker * b->scratch_stride);
}

static void multiply_piece(const blocking *b, const gemm *part, size_t row, size_t column,
                           int worker) {
    held_block *block = block_of(b, worker);
    const gemm_piece piece = {*part, row, column, block->bytes, b->context};
    if (block->row != row) b->method->fill(&piece);
    block->row = row;
    b->method->multiply(&piece);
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
        if (b->method)
            multiply_piece(b, &part, row, column, worker);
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
    /* Threads that share rows each read, and perhaps copy, all of them. */
    if (g->n <= (size_t)threads * FEW_COLUMNS)
        blocks = max_size(blocks, min_size((size_t)threads, g->m / LEAST_OWN_ROWS));
    if (blocks > 1) blocks = round_up(blocks, min_size((size_t)threads, blocks));
    b.rows = round_up(div_up(g->m, blocks), g->m > MOST_BLOCK_ROWS ? ROW_UNIT : FINE_ROW_UNIT);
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

static blocking choose_held_blocks(const gemm *g, const gemm_method *method, int threads) {
    blocking b = choose_blocks(g, method->tile_columns, threads);
    b.method = method;
    b.scratch_stride = round_up(
        sizeof(held_block) + method->block_size(min_size(b.rows, g->m), g->k), MEM_ALIGNMENT);
    return b;
}

size_t gemm_scratch_size(const gemm *g, const gemm_method *method, int threads) {
    return g->m && g->n ? choose_held_blocks(g, method, threads).scratch_stride * (size_t)threads
                        : 0;
}

void gemm_run_with(const gemm *g, const gemm_method *method, const void *context, void *scratch,
                   int threads) {
    if (!g->m || !g->n) return;
    blocking b = choose_held_blocks(g, method, threads);
    b.context = context;
    b.scratch = scratch;
    for (int worker = 0; worker < threads; worker++) block_of(&b, worker)->row = SIZE_MAX;
    run_blocks(&b, threads);
}
