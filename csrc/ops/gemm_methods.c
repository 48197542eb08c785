#include "base/memory.h"
#include "kernels/narrow_kernels.h"
#include "kernels/word_dot_kernels.h"
#include "ops/gemm.h"

static size_t paired_size(size_t rows, size_t k) {
    return paired_kernels_get()->block_count(rows, k) * sizeof(float);
}
static void paired_fill(const gemm_piece *p) {
    paired_kernels_get()->fill_block(&p->part, p->context, p->block);
}

static const float *table_columns(const gemm_piece *p) {
    return (const float *)p->context + pairing_offset(p->part.k, p->column);
}

static void paired_multiply(const gemm_piece *p) {
    paired_kernels_get()->multiply(&p->part, p->block, table_columns(p));
}

gemm_method gemm_paired(void) {
    return (gemm_method){paired_kernels_get()->tile_columns, paired_size, paired_fill,
                         paired_multiply};
}

static size_t words_size(size_t rows, size_t k) { return rows * k * sizeof(uint32_t); }

static void few_rows_fill(const gemm_piece *p) {
    paired_kernels_get()->scale_few_rows(&p->part, p->context, p->block);
}

static void few_rows_multiply(const gemm_piece *p) {
    paired_kernels_get()->multiply_few_rows(&p->part, p->block, table_columns(p));
}

gemm_method gemm_few_rows(void) {
    enum { WIDEST_TILE = 8 * GEMM_PANEL };
    return (gemm_method){WIDEST_TILE, words_size, few_rows_fill, few_rows_multiply};
}

bool gemm_pairing_pays(size_t k, size_t n) {
    enum { LEAST_DEPTH = 48, LEAST_COLUMNS = 64 }; /* to repay the epilogue and the copy of A */
    return cpu_has_separate_adders() && k >= LEAST_DEPTH && n >= LEAST_COLUMNS;
}

static void bf16_fill(const gemm_piece *p) {
    word_dot_kernels_get()->round_rows(&p->part, p->block);
}

static void bf16_multiply(const gemm_piece *p) {
    gemm g = p->part;
    g.a = p->block;
    g.a_rows = NULL;
    g.a_stride = g.k;
    word_dot_kernels_get()->multiply_bf16(&g);
}

gemm_method gemm_bf16(void) {
    return (gemm_method){word_dot_kernels_get()->tile_columns, words_size, bf16_fill,
                         bf16_multiply};
}

enum { NARROW_COLUMNS = 2 * GEMM_PANEL }; /* at most, so there is one strip */

static size_t narrow_size(size_t rows, size_t k) {
    (void)rows;
    return narrow_count(1, k, NARROW_COLUMNS, GEMM_PANEL) * sizeof(float);
}
static void narrow_fill(const gemm_piece *p) { narrow_kernels_get()->arrange(&p->part, p->block); }
static void narrow_multiply(const gemm_piece *p) {
    narrow_kernels_get()->multiply(&p->part, p->block);
}

gemm_method gemm_narrow(void) {
    return (gemm_method){NARROW_COLUMNS, narrow_size, narrow_fill, narrow_multiply};
}

size_t gemm_narrow_count(size_t rows, size_t runs, size_t run_size, size_t columns) {
    enum { FEWEST_ROWS_TO_ARRANGE = 256, FULL_SPEED_COLUMNS = 20 };
    const size_t group = narrow_kernels_get()->group_size(columns);
    if (!group || rows < FEWEST_ROWS_TO_ARRANGE) return 0;
    /* With one vector of columns, the plain product waits for its loads. */
    const size_t plain =
        runs * run_size * max_size(round_up(columns, GEMM_PANEL), FULL_SPEED_COLUMNS);
    const size_t count = narrow_count(runs, run_size, columns, group);
    return count + 2 * columns * group < plain ? count : 0;
}
