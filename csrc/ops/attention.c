#include "ops/attention.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernels/attention_kernels.h"
#include "kernels/gemm_kernels.h"

enum {
    FORM_COUNT = sizeof(attention_form) / sizeof(int64_t),
    TILE = 24,       /* queries whose scores are in cache at once */
    BAND = 8 * TILE, /* queries in one item of work */
};

attention_form attention_form_of(const node *n) {
    attention_form form;
    memcpy(&form, node_attr(n, "form")->ints, sizeof form);
    return form;
}

value *attention_add(graph *g, const char *name, const attention_form *form, double scale,
                     value *const in[ATTENTION_INPUTS]) {
    int64_t ints[FORM_COUNT];
    memcpy(ints, form, sizeof ints);
    return graph_add_named(g, &op_attention, name, in, ATTENTION_INPUTS,
                           ATTRS(A_INTS("form", ints, FORM_COUNT), A_REAL("scale", scale)))
        ->out[0];
}

static ov_status_e attention_infer(node *n) {
    if (node_attr(n, "form")->count != FORM_COUNT)
        return fail(PARAMETER_MISMATCH, "its form is incomplete");
    const attention_form f = attention_form_of(n);
    n->out[0]->shape = f.lists_queries ? SHAPE(1, shape_dim(&n->in[ATTENTION_QUERY_ROWS]->shape, 0),
                                               f.heads, f.value_depth)
                       : f.heads_last  ? SHAPE(f.batch, f.queries, f.heads, f.value_depth)
                                       : SHAPE(f.batch, f.heads, f.queries, f.value_depth);
    return OK;
}

typedef struct attention {
    attention_form form;
    float scale;
    size_t bands, score_stride;
    size_t mask_batch, mask_head, mask_row; /* strides */
    bool masked;
    /* Each worker's scratch, in floats. It starts with the number of the head that it holds. */
    size_t keys_at, values_at, scores_at, masks_at, sums_at, worker_floats;
} attention;

/* The queries or keys of one batch entry. */
typedef struct row_range {
    size_t first, count;
    const int64_t *listed; /* or NULL */
    size_t base;           /* what is listed for the entry's first position */
} row_range;

static size_t count_below(const int64_t *sorted, size_t count, size_t limit) {
    size_t low = 0;
    while (count) {
        const size_t half = count / 2;
        const bool below = (size_t)sorted[low + half] < limit;
        low += below ? half + 1 : 0;
        count = below ? count - half - 1 : half;
    }
    return low;
}

static row_range rows_of(const step *s, size_t input, bool is_listed, size_t length, size_t entry) {
    if (!is_listed) return (row_range){.count = length};
    const int64_t *all = s->in[input];
    const size_t count = value_count(s->node->in[input]),
                 first = count_below(all, count, entry * length);
    return (row_range){first, count_below(all, count, (entry + 1) * length) - first, all + first,
                       entry * length};
}

static size_t position(const row_range *r, size_t i) {
    return r->listed ? (size_t)r->listed[i] - r->base : i;
}

static size_t head_offset(const head_strides *strides, const row_range *r, size_t entry,
                          size_t head) {
    return (size_t)strides->offset + head * (size_t)strides->head +
           (r->listed ? r->first * (size_t)strides->row : entry * (size_t)strides->batch);
}

/* One head of one batch entry. */
typedef struct head_work {
    const attention *a;
    row_range queries, keys;
    const float *q, *mask;
    float *out, *scratch;
    size_t out_stride;
} head_work;

/* Points at each query's mask over the keys that are here. Returns how many of them matter. */
static size_t find_masks(const head_work *w, size_t first, size_t rows, const float **masks) {
    const attention *a = w->a;
    const size_t count = w->keys.count, start = position(&w->keys, 0);
    const bool in_a_run = position(&w->keys, count - 1) - start == count - 1;
    size_t open = 0;
    for (size_t i = 0; i < rows; i++) {
        if (i && !a->mask_row) {
            masks[i] = masks[0];
            continue;
        }
        const float *row = w->mask + position(&w->queries, first + i) * a->mask_row;
        float *picked = w->scratch + a->masks_at + i * a->score_stride;
        for (size_t j = 0; !in_a_run && j < count; j++) picked[j] = row[position(&w->keys, j)];
        masks[i] = in_a_run ? row + start : picked;
        if (open < count)
            open = max_size(open, attention_kernels_get()->open_length(count, masks[i]));
    }
    return open;
}

static void attend_tile(const head_work *w, size_t first, size_t rows) {
    const attention *a = w->a;
    const attention_kernels *kernels = attention_kernels_get();
    const size_t depth = (size_t)a->form.depth, width = (size_t)a->form.value_depth,
                 q_stride = (size_t)a->form.strides[ATTENTION_Q].row;
    const float *masks[TILE];
    const size_t keys = a->masked ? find_masks(w, first, rows, masks) : w->keys.count;
    float *scores = w->scratch + a->scores_at, *sums = w->scratch + a->sums_at, inverses[TILE];

    gemm_kernels_get()->multiply(&(gemm){.m = rows,
                                         .n = round_up(keys, GEMM_PANEL),
                                         .k = depth,
                                         .a = w->q + first * q_stride,
                                         .a_stride = q_stride,
                                         .b = w->scratch + a->keys_at,
                                         .b_panel_stride = depth * GEMM_PANEL,
                                         .b_row_stride = GEMM_PANEL,
                                         .c = scores,
                                         .c_stride = a->score_stride});
    kernels->weigh(rows, keys, scores, a->score_stride, a->scale, a->masked ? masks : NULL,
                   inverses);
    for (size_t i = 0; a->form.zeroes_nan && i < rows; i++) {
        if (!isnan(inverses[i])) continue;
        memset(scores + i * a->score_stride, 0, keys * sizeof *scores);
        inverses[i] = 0;
    }
    gemm_kernels_get()->multiply(&(gemm){.m = rows,
                                         .n = width,
                                         .k = keys,
                                         .a = scores,
                                         .a_stride = a->score_stride,
                                         .b = w->scratch + a->values_at,
                                         .b_panel_stride = (w->keys.count + 1) * GEMM_PANEL,
                                         .b_row_stride = GEMM_PANEL,
                                         .c = sums,
                                         .c_stride = width});
    kernels->scale_rows(rows, width, sums, width, inverses, w->out + first * w->out_stride,
                        w->out_stride);
}

static void pack_head(const step *s, const head_work *w, size_t entry, size_t head) {
    const attention_form *f = &w->a->form;
    const head_strides *k = &f->strides[ATTENTION_K], *v = &f->strides[ATTENTION_V];
    gemm_kernels_get()->pack((size_t)f->depth, w->keys.count,
                             (const float *)s->in[ATTENTION_K] +
                                 head_offset(k, &w->keys, entry, head),
                             (size_t)k->element, (size_t)k->row, w->scratch + w->a->keys_at,
                             (size_t)f->depth * GEMM_PANEL);
    gemm_kernels_get()->pack(
        w->keys.count, (size_t)f->value_depth,
        (const float *)s->in[ATTENTION_V] + head_offset(v, &w->keys, entry, head), (size_t)v->row,
        (size_t)v->element, w->scratch + w->a->values_at, (w->keys.count + 1) * GEMM_PANEL);
}

static size_t *held_head(const step *s, int worker) {
    return (size_t *)((char *)s->scratch + (size_t)worker *
                                               ((const attention *)s->params)->worker_floats *
                                               sizeof(float));
}

static void attend_bands(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const attention *a = s->params;
    const attention_form *f = &a->form;
    const int64_t width = f->value_depth;
    const head_strides out = {0, f->queries * f->heads * width,
                              f->heads_last ? width : f->queries * width,
                              f->heads_last ? f->heads * width : width, 1};
    for (size_t item = first; item < last; item++) {
        const size_t number = item / a->bands, entry = number / (size_t)f->heads,
                     head = number % (size_t)f->heads;
        head_work w = {
            a, rows_of(s, ATTENTION_QUERY_ROWS, f->lists_queries, (size_t)f->queries, entry),
            rows_of(s, ATTENTION_KEY_ROWS, f->lists_keys, (size_t)f->keys, entry),
            .scratch = (float *)held_head(s, worker), .out_stride = (size_t)out.row};
        const size_t start = item % a->bands * BAND, end = min_size(start + BAND, w.queries.count);
        if (start >= end) continue;
        w.q = (const float *)s->in[ATTENTION_Q] +
              head_offset(&f->strides[ATTENTION_Q], &w.queries, entry, head);
        w.out = (float *)s->out[0] + head_offset(&out, &w.queries, entry, head);
        if (a->masked)
            w.mask =
                (const float *)s->in[ATTENTION_MASK] + entry * a->mask_batch + head * a->mask_head;
        if (*held_head(s, worker) != number) pack_head(s, &w, entry, head);
        *held_head(s, worker) = number;
        for (size_t row = start; row < end; row += TILE)
            attend_tile(&w, row, min_size(TILE, end - row));
    }
}

static ov_status_e attention_run(const step *s) {
    const attention *a = s->params;
    const attention_form *f = &a->form;
    for (int worker = 0; worker < s->threads; worker++) *held_head(s, worker) = SIZE_MAX;
    const double queries = (double)min_size((size_t)f->queries, BAND) + 8;
    parallel_for(s->threads, (size_t)(f->batch * f->heads) * a->bands,
                 150 + queries * (double)f->keys * (double)(f->depth + f->value_depth + 24) / 100,
                 attend_bands, s);
    return OK;
}

static ov_status_e attention_prepare(step *s) {
    attention *a = step_alloc(s, 1, sizeof *a);
    if (!a) return fail_no_memory();
    a->form = attention_form_of(s->node);
    a->scale = (float)attr_real(s->node, "scale");
    const size_t keys = (size_t)a->form.keys, width = (size_t)a->form.value_depth;
    const shape *mask = &s->node->in[ATTENTION_MASK]->shape;
    a->masked = shape_count(mask) != 0;
    a->mask_batch = shape_dim(mask, 0) > 1 ? shape_span(mask, 1, 4) : 0;
    a->mask_head = shape_dim(mask, 1) > 1 ? shape_span(mask, 2, 4) : 0;
    a->mask_row = shape_dim(mask, 2) > 1 ? keys : 0;
    a->bands = div_up((size_t)a->form.queries, BAND);
    a->score_stride = round_up(keys, GEMM_PANEL) | GEMM_PANEL; /* odd in cache lines */
    a->keys_at = GEMM_PANEL;
    a->values_at = a->keys_at + gemm_packed_count((size_t)a->form.depth, keys);
    a->scores_at = a->values_at + gemm_packed_count(keys + 1, width);
    a->masks_at = a->scores_at + TILE * a->score_stride;
    a->sums_at = a->masks_at + (a->form.lists_keys ? TILE * a->score_stride : 0);
    a->worker_floats = a->sums_at + round_up(TILE * width, GEMM_PANEL);
    s->scratch_size = a->worker_floats * sizeof(float) * (size_t)s->threads;
    s->params = a;
    return OK;
}

const op_def op_attention = {
    .name = "Attention",
    .min_inputs = ATTENTION_INPUTS,
    .max_inputs = ATTENTION_INPUTS,
    .flags = OP_INTERNAL,
    .attrs = SCHEMA(A_REQUIRED("form", ATTR_INTS), A_REAL("scale", 1)),
    .infer = attention_infer,
    .prepare = attention_prepare,
    .run = attention_run,
};
