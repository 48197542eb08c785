/* The GEMM driver: cuts a product into blocks that fit the cache, and shares them among threads. */
#pragma once

#include "kernels/paired_kernels.h"

void gemm_run(const gemm *g, int threads);

/* The same for a B that paired_kernels has balanced, with its table. */
size_t gemm_paired_scratch_size(const gemm *g, int threads);
void gemm_run_paired(const gemm *g, const float *table, void *scratch, int threads);
/* Whether balancing a k x n matrix gains on this CPU. Any CPU can multiply by the result. */
bool gemm_pairing_pays(size_t k, size_t n);

/* The part of `g` that gives `rows` x `columns` of C from [row][column] on; `column` is a multiple
 * of GEMM_PANEL. */
gemm gemm_part(const gemm *g, size_t row, size_t rows, size_t column, size_t columns);
