/* Products with few rows or few columns, on operands as they lie. */
#pragma once

#include "kernels/gemm_kernels.h"

/* B[i][j] is at g.b + i * depth_step + j * column_step, of which one is 1 unless the columns are
 * few. Only then may `g` have a bias, a residual or an activation. */
typedef struct thin_product {
    gemm g;
    size_t depth_step, column_step;
} thin_product;

bool thin_has_few_columns(size_t k, size_t n);
bool thin_has_few_rows(size_t m, size_t n);

/* With few columns, `scratch` holds k * n floats. */
void thin_product_run(const thin_product *p, float *scratch, int threads);
