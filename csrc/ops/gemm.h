/* The GEMM driver: cuts a product into blocks that fit the cache, and shares them among threads. */
#pragma once

#include "kernels/gemm_kernels.h"

void gemm_run(const gemm *g, int threads);

/* The part of `g` that gives `rows` x `columns` of C from [row][column] on; `column` is a multiple
 * of GEMM_PANEL. */
gemm gemm_part(const gemm *g, size_t row, size_t rows, size_t column, size_t columns);
