#include "ops/attention.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernels/attention_kernels.h"
#include "kernels/thin_kernels.h"
#include "ops/thin_product.h"

enum {
    FORM_COUNT = sizeof(attention_form) / sizeof(int64_t),
    TILE = 24,       /* queries whose scores are in cache at once */
    FEW_QUERIES = 4, /* that do not repay packing K and V */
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
    const float *in[ATTENTION_MASK], *mask;
    bool is_thin; /* K and V are read where they lie */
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

/* K' or V, as the right side of a product. */
static thin_product operand_of(const head_work *w, size_t input) {
    const attention *a = w->a;
    const head_strides *strides = &a->form.strides[input];
    thin_product p = {{.b = w->in[input], .b_row_stride = GEMM_PANEL},
                      (size_t)strides->row,
                      (size_t)strides->element};
    p.g.k = w->keys.count;
    p.g.n = (size_t)a->form.value_depth;
    p.g.b_panel_stride = (p.g.k + 1) * GEMM_PANEL; /* so that panels share no cache sets */
    if (input == ATTENTION_V) return p;
    p.g.n = p.g.k;
    p.g.k = (size_t)a->form.depth;
    p.g.b_panel_stride = p.g.k * GEMM_PANEL;
    return (thin_product){p.g, p.column_step, p.depth_step};
}

static float *packed_at(const head_work *w, size_t input) {
    return w->scratch + (input == ATTENTION_K ? w->a->keys_at : w->a->values_at);
}

static void pack_operand(const head_work *w, size_t input) {
    const thin_product p = operand_of(w, input);
    gemm_kernels_get()->pack(p.g.k, p.g.n, p.g.b, p.depth_step, p.column_step, packed_at(w, input),
                             p.g.b_panel_stride);
}

/* C = A K' or A V, over the first `keys` keys. */
static void multiply(const head_work *w, size_t input, size_t keys, float_rows left, float *c,
                     size_t c_stride) {
    thin_product p = operand_of(w, input);
    p.g.m = left.count;
    p.g.a = left.at;
    p.g.a_stride = left.stride;
    p.g.c = c;
    p.g.c_stride = c_stride;
    if (input == ATTENTION_V)
        p.g.k = keys;
    else
        p.g.n = w->is_thin ? keys : round_up(keys, GEMM_PANEL);
    if (w->is_thin) {
        thin_product_run(&p, packed_at(w, input), 1);
        return;
    }
    p.g.b = packed_at(w, input);
    gemm_kernels_get()->multiply(&p.g);
}

static void attend_tile(const head_work *w, size_t first, size_t rows) {
    const attention *a = w->a;
    const attention_kernels *kernels = attention_kernels_get();
    const size_t width = (size_t)a->form.value_depth,
                 q_stride = (size_t)a->form.strides[ATTENTION_Q].row;
    const float *masks[TILE];
    const size_t keys = a->masked ? find_masks(w, first, rows, masks) : w->keys.count;
    float *scores = w->scratch + a->scores_at, *sums = w->scratch + a->sums_at, inverses[TILE];

    multiply(w, ATTENTION_K, keys,
             (float_rows){w->in[ATTENTION_Q] + first * q_stride, rows, q_stride}, scores,
             a->score_stride);
    kernels->weigh(rows, keys, scores, a->score_stride, a->scale, a->masked ? masks : NULL,
                   inverses);
    for (size_t i = 0; a->form.zeroes_nan && i < rows; i++) {
        if (!isnan(inverses[i])) continue;
        memset(scores + i * a->score_stride, 0, keys * sizeof *scores);
        inverses[i] = 0;
    }
    multiply(w, ATTENTION_V, keys, (float_rows){scores, rows, a->score_stride}, sums, width);
    kernels->scale_rows(rows, width, sums, width, inverses, w->out + first * w->out_stride,
                        w->out_stride);
}

static bool has_unit_step(const head_strides *strides) {
    return strides->row == 1 || strides->element == 1;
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
        for (size_t i = 0; i < ATTENTION_MASK; i++)
            w.in[i] =
                (const float *)s->in[i] +
                head_offset(&f->strides[i], i == ATTENTION_Q ? &w.queries : &w.keys, entry, head);
        w.is_thin = w.queries.count <= FEW_QUERIES && has_unit_step(&f->strides[ATTENTION_K]) &&
                    has_unit_step(&f->strides[ATTENTION_V]);
        w.out = (float *)s->out[0] + head_offset(&out, &w.queries, entry, head);
        if (a->masked)
            w.mask =
                (const float *)s->in[ATTENTION_MASK] + entry * a->mask_batch + head * a->mask_head;
        if (!w.is_thin && *held_head(s, worker) != number) {
            pack_operand(&w, ATTENTION_K);
            pack_operand(&w, ATTENTION_V);
        }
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
