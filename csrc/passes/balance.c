#include "passes/balance.h"

#include "kernels/paired_kernels.h"

value *pass_balance_weights(graph *g, size_t k, size_t n, float *packed) {
    void *table;
    value *v = graph_add_blank(g, F32, &SHAPE((int64_t)pairing_offset(k, n)), &table);
    float *work = mem_alloc(k, GEMM_PANEL * sizeof *work);
    if (!work) graph_fail(g, fail_no_memory());
    const bool balanced =
        g->status == OK && paired_kernels_get()->balance(k, n, packed, table, work);
    mem_free(work);
    return balanced ? v : NULL;
}
