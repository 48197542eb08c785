#include "ops/thin_product.h"

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/thin_kernels.h"

enum { FEW = 4, LEAST_LENGTH = 64, SPAN = 1024 /* columns of C that stay in L1 */ };

#define NS_PER_FLOAT 0.04

bool thin_has_few_columns(size_t k, size_t n) { return n <= FEW && k * FEW >= n * LEAST_LENGTH; }
bool thin_has_few_rows(size_t m, size_t n) { return m <= FEW && n >= LEAST_LENGTH; }

static void rows_by_few_columns(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const gemm *g = context;
    float *c = g->c + first * g->c_stride;
    thin_kernels_get()->dot_rows(
        g->k, (float_rows){g->a + first * g->a_stride, last - first, g->a_stride},
        (float_rows){g->b, g->n, g->k}, c, g->c_stride, 1);
    for (size_t i = first; i < last; i++) {
        for (size_t j = 0; j < g->n; j++) {
            if (g->bias) g->c[i * g->c_stride + j] += g->bias[j];
            if (g->residual) g->c[i * g->c_stride + j] += g->residual[i * g->residual_stride + j];
        }
    }
    gemm_kernels_get()->activate(&g->activation, last - first, g->n, c, g->c_stride);
}

static void few_rows_by_columns(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const thin_product *p = context;
    const gemm *g = &p->g;
    thin_kernels_get()->dot_rows(
        g->k, (float_rows){g->b + first * p->column_step, last - first, p->column_step},
        (float_rows){g->a, g->m, g->a_stride}, g->c + first, 1, g->c_stride);
}

static void few_rows_by_spans(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const thin_product *p = context;
    const gemm *g = &p->g;
    for (size_t at = first * SPAN; at < min_size(last * SPAN, g->n); at += SPAN)
        thin_kernels_get()->add_rows(min_size(SPAN, g->n - at),
                                     (float_rows){g->b + at, g->k, p->depth_step},
                                     (float_rows){g->a, g->m, g->a_stride}, g->c + at, g->c_stride);
}

void thin_product_run(const thin_product *p, float *scratch, int threads) {
    gemm g = p->g;
    if (thin_has_few_columns(g.k, g.n)) {
        for (size_t j = 0; j < g.n; j++)
            for (size_t i = 0; i < g.k; i++)
                scratch[j * g.k + i] = g.b[i * p->depth_step + j * p->column_step];
        g.b = scratch;
        parallel_for(threads, g.m, (double)(g.k * g.n) * NS_PER_FLOAT, rows_by_few_columns, &g);
    } else if (p->column_step == 1) {
        parallel_for(threads, div_up(g.n, SPAN), (double)(g.k * g.m * SPAN) * NS_PER_FLOAT,
                     few_rows_by_spans, p);
    } else {
        parallel_for(threads, g.n, (double)(g.k * g.m) * NS_PER_FLOAT, few_rows_by_columns, p);
    }
}
