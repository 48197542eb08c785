/* The matrix product in f64. */
#pragma once

#include <stddef.h>

#include "kernels/cpu.h"

/* C = A B. Strides count elements, and the columns of C are adjacent. */
typedef struct double_product {
    size_t m, n, k;
    const double *a, *b;
    double *c;
    size_t a_row, a_depth, b_depth, b_column, c_row;
} double_product;

typedef struct double_kernels {
    /* Each sum runs in the order of k and rounds its products, so all CPUs give the same bits. */
    void (*multiply)(const double_product *p);
} double_kernels;

KERNEL_TABLE_DECLARE(double_kernels)
