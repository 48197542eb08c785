/* The driver of sparse products: shapes, blocks for the cache, and threads. */
#pragma once

#include "kernels/sparse_kernels.h"

#define TYPES_SPARSE_PRODUCT \
    (TYPE_BIT(F32) | TYPE_BIT(F64) | TYPE_BIT(I32) | TYPE_BIT(U32) | TYPE_BIT(I64) | TYPE_BIT(U64))

/* With the sparse operand on the left, each of `batches` dense matrices is [depth, width], and its
 * result [lines, width]. On the right there is one, [width, depth], which gives [width, lines]. */
typedef struct sparse_product {
    element_type type;
    bool on_left;
    size_t lines, depth, width, batches;
    size_t block; /* how much of the width is copied to scratch at a time, or 0 */
    size_t scratch_size, worker_size;
} sparse_product;

/* Whether operands of these ranks can be multiplied without making the sparse one dense. */
bool sparse_product_takes(bool on_left, int sparse_rank, int dense_rank);
/* NumPy's rules, on static shapes. */
MUST_USE ov_status_e sparse_product_init(sparse_product *p, element_type type, bool on_left,
                                         const shape *entries, const shape *dense, int threads,
                                         shape *result);

/* `lines` comes from sparse_as_matrix, and has a line for each of the product's. The scratch is
 * aligned to 64. */
void sparse_product_run(const sparse_product *p, const sparse *lines, const void *dense, void *out,
                        void *scratch, int threads);
/* The same for any format, with memory of its own. */
MUST_USE ov_status_e sparse_product_run_once(const sparse_product *p, const sparse *s,
                                             const void *dense, void *out, int threads);

/* A kernel's view of a matrix from sparse_as_matrix, as the A whose rows are its lines. */
sparse_gemm sparse_gemm_of(const sparse *lines);
/* About how many nanoseconds one line takes. */
double sparse_line_cost(const sparse_gemm *g);

/* A B of more bytes does not stay in the cache. */
enum { SPARSE_NEAR_BYTES = 1 << 20 };
