#include "ops/in_top_k.h"

#include "base/threads.h"
#include "kernels/rank_kernels.h"
#include "ops/elementwise.h"

static ov_status_e in_top_k_infer(node *n) {
    const shape *scores = &n->in[0]->shape, *targets = &n->in[1]->shape;
    const int64_t k = attr_int(n, "k"), classes = shape_dim(scores, -1);
    TRY(expect_type_in(n->in[0], TYPES_NUMBER, "the scores' type"));
    if (scores->rank != 1 && scores->rank != 2)
        return fail(PARAMETER_MISMATCH, "the scores have rank %d, expected [N,C] or [C]",
                    scores->rank);
    if (!shape_count(scores))
        return fail(PARAMETER_MISMATCH, "the scores are %s, expected no empty dimension",
                    SHAPE_TEXT(scores));
    if (targets->rank > 1)
        return fail(PARAMETER_MISMATCH, "the targets have rank %d, expected [N]", targets->rank);
    const size_t rows = shape_span(scores, 0, scores->rank - 1);
    if (shape_count(targets) != rows)
        return fail(PARAMETER_MISMATCH, "there are %zu targets, expected %zu: one for each row",
                    shape_count(targets), rows);
    if (k < 1 || k > classes)
        return fail(PARAMETER_MISMATCH,
                    "k is %" PRId64 ", expected 1 to %" PRId64 ", the number of classes", k,
                    classes);
    n->out[0]->type = BOOLEAN;
    n->out[0]->shape = scores->rank == 2 ? SHAPE(scores->dims[0]) : *targets;
    return OK;
}

typedef struct ranking {
    in_top_k_fn run;
    size_t rows, classes, row_bytes, k;
} ranking;

static ov_status_e in_top_k_prepare(step *s) {
    const value *scores = s->node->in[0];
    ranking *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    p->run = rank_kernels_get()->in_top_k[scores->type].run;
    p->rows = value_count(s->node->in[1]);
    p->classes = (size_t)shape_dim(&scores->shape, -1);
    p->row_bytes = p->classes * type_size(scores->type);
    p->k = (size_t)attr_int(s->node, "k");
    s->kernel = rank_kernels_get()->in_top_k[scores->type].name;
    s->params = p;
    return OK;
}

static void rank_rows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const ranking *p = s->params;
    p->run(last - first, p->classes, (const char *)s->in[0] + first * p->row_bytes,
           (const int64_t *)s->in[1] + first, p->k, (uint8_t *)s->out[0] + first);
}

static ov_status_e in_top_k_run(const step *s) {
    const ranking *p = s->params;
    const int64_t *targets = s->in[1];
    for (size_t i = 0; i < p->rows; i++)
        if ((uint64_t)targets[i] >= p->classes)
            return fail(OUT_OF_BOUNDS,
                        "target %zu is %" PRId64 ", which is out of range: expected 0 to %zu", i,
                        targets[i], p->classes - 1);
    parallel_for(s->threads, p->rows, 2 + (double)p->row_bytes / 80, rank_rows, s);
    return OK;
}

const op_def op_in_top_k = {
    .name = "InTopK",
    .min_inputs = 2,
    .max_inputs = 2,
    .flags = OP_INTERNAL,
    .attrs = SCHEMA(A_REQUIRED("k", ATTR_INT)),
    .native_types = TYPE_BIT(F32) | TYPE_BIT(F64) | TYPE_BIT(F16) | TYPE_BIT(I32) | TYPE_BIT(I64) |
                    TYPE_BIT(I8) | TYPE_BIT(U8),
    .infer = in_top_k_infer,
    .prepare = in_top_k_prepare,
    .run = in_top_k_run,
};
