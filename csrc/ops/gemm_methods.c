#include "kernels/map_kernels.h"
#include "kernels/word_dot_kernels.h"
#include "ops/gemm.h"

static size_t paired_size(size_t rows, size_t k) {
    return paired_kernels_get()->block_count(rows, k) * sizeof(float);
}
static void paired_fill(const gemm_piece *p) {
    paired_kernels_get()->fill_block(&p->part, p->context, p->block);
}

static void paired_multiply(const gemm_piece *p) {
    paired_kernels_get()->multiply(
        &p->part, p->block, (const float *)p->context + pairing_offset(p->part.k, p->column));
}

gemm_method gemm_paired(void) {
    return (gemm_method){paired_kernels_get()->tile_columns, paired_size, paired_fill,
                         paired_multiply};
}

bool gemm_pairing_pays(size_t k, size_t n) {
    enum { LEAST_DEPTH = 48, LEAST_COLUMNS = 64 }; /* to repay the epilogue and the copy of A */
    return cpu_has_separate_adders() && k >= LEAST_DEPTH && n >= LEAST_COLUMNS;
}

static size_t bf16_size(size_t rows, size_t k) { return rows * k * sizeof(uint32_t); }

static void bf16_fill(const gemm_piece *p) {
    const gemm *g = &p->part;
    map_kernel narrow = {.function = MAP_CONVERT, .arity = 1, .from = F32, .to = BF16};
    map_kernel_bind(&narrow);
    const size_t taps = g->a_rows ? g->taps : 1, run = g->k / taps;
    for (size_t i = 0; i < g->m * taps; i++) {
        const float *a = g->a_rows ? g->a_rows[i] : g->a + i * g->a_stride;
        narrow.run(&narrow, &(map_block){.rows = 1,
                                         .columns = 2 * run,
                                         .in = {(const char *)a},
                                         .out = (char *)p->block + bf16_size(i, run)});
    }
}

static void bf16_multiply(const gemm_piece *p) {
    gemm g = p->part;
    g.a = p->block;
    g.a_rows = NULL;
    g.a_stride = g.k;
    word_dot_kernels_get()->multiply_bf16(&g);
}

gemm_method gemm_bf16(void) {
    return (gemm_method){word_dot_kernels_get()->tile_columns, bf16_size, bf16_fill, bf16_multiply};
}
