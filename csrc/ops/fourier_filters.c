/* One step of Cooley and Tukey's factorisation, as two matrix products.
 *
 * A windowed frame is a matrix of R = length / 16 rows of 16. Bin k turns by 2 pi k / R from one
 * row to the next, so all bins with the same residue, k or -k modulo R, share the sums down the
 * columns. The first product makes those sums, 16 against the cosine and 16 against the sine for
 * each residue. The second makes each filter from the 32 sums of its residue. */
#include "ops/fourier_filters.h"

#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernels/gemm_kernels.h"

enum { SUMS = 2 * FOURIER_RADIX, BLOCK_FRAMES = 24 };

static size_t rows_of(const fourier_bank *b) { return b->length / FOURIER_RADIX; }
static size_t residues_of(const fourier_bank *b) { return rows_of(b) / 2 + 1; }

static size_t residue_of(const fourier_bank *b, size_t filter) {
    const size_t turn = filter % b->bins % rows_of(b);
    return min_size(turn, rows_of(b) - turn);
}

/* The second product has the filters grouped by residue, each group starting on a panel. */
static size_t most_columns(const fourier_bank *b) {
    return round_up(fourier_filter_count(b), GEMM_PANEL) + residues_of(b) * GEMM_PANEL;
}

/* Fills the column of each filter, and the first of each residue; `starts` has one more, zeroed. */
static void arrange(const fourier_bank *b, uint32_t *columns, uint32_t *starts) {
    for (size_t f = 0; f < fourier_filter_count(b); f++)
        columns[f] = starts[residue_of(b, f) + 1]++;
    for (size_t r = 0; r < residues_of(b); r++)
        starts[r + 1] = starts[r] + (uint32_t)round_up(starts[r + 1], GEMM_PANEL);
    for (size_t f = 0; f < fourier_filter_count(b); f++) columns[f] += starts[residue_of(b, f)];
}

/* The tables are the window, the first product's matrix, and the second's packed one. */
static size_t second_offset(const fourier_bank *b) {
    return b->length + round_up(2 * residues_of(b) * rows_of(b), GEMM_PANEL);
}

size_t fourier_table_count(const fourier_bank *b) {
    return second_offset(b) + SUMS * most_columns(b);
}

double *fourier_circle(size_t length) {
    double *circle = mem_alloc(length, sizeof *circle);
    for (size_t i = 0; circle && i < length; i++)
        circle[i] =
            i * 4 % length || i * 2 % length == 0 ? cos(2 * M_PI * (double)i / (double)length) : 0;
    return circle;
}

/* A filter's wave at `step`, or that many quarter turns later. */
static double wave(const fourier_bank *b, const double *circle, size_t filter, size_t step,
                   size_t quarters) {
    const bool is_sine = !b->cosines || filter >= b->bins;
    if (is_sine) quarters += b->sine_sign > 0 ? 3 : 1;
    return circle[(step + quarters * b->length / 4) % b->length];
}

double fourier_tap(const fourier_bank *b, const double *circle, size_t filter, size_t n) {
    return wave(b, circle, filter, filter % b->bins * n, 0);
}

ov_status_e fourier_fill_tables(const fourier_bank *b, const double *circle, float *tables) {
    const size_t rows = rows_of(b), filters = fourier_filter_count(b);
    float *first = tables + b->length;
    for (size_t i = 0; i < 2 * residues_of(b); i++)
        for (size_t row = 0; row < rows; row++)
            *first++ = (float)
                circle[(i / 2 * row * FOURIER_RADIX + i % 2 * 3 * b->length / 4) % b->length];
    uint32_t *columns = mem_zalloc(filters + residues_of(b) + 1, sizeof *columns);
    if (!columns) return fail_no_memory();
    arrange(b, columns, columns + filters);
    /* f(x + y) is cos x f(y) + sin x f(y + a quarter turn), and sin x changes sign with k. */
    for (size_t f = 0; f < filters; f++) {
        const size_t bin = f % b->bins, quarters = bin % rows == residue_of(b, f) ? 1 : 3;
        float *to = tables + second_offset(b) +
                    columns[f] / GEMM_PANEL * GEMM_PANEL * (size_t)SUMS + columns[f] % GEMM_PANEL;
        for (size_t n = 0; n < FOURIER_RADIX; n++) {
            to[n * GEMM_PANEL] = (float)wave(b, circle, f, bin * n, 0);
            to[(FOURIER_RADIX + n) * GEMM_PANEL] = (float)wave(b, circle, f, bin * n, quarters);
        }
    }
    mem_free(columns);
    return OK;
}

static fourier_bank bank_of(const node *n) {
    const int64_t sign = attr_int(n, "sine_sign");
    return (fourier_bank){(size_t)attr_int(n, "length"), (size_t)attr_int(n, "bins"),
                          attr_bool(n, "cosines"), (sign > 0) - (sign < 0)};
}

static ov_status_e infer(node *n) {
    const fourier_bank b = bank_of(n);
    const shape *x = &n->in[0]->shape;
    const int64_t stride = attr_int(n, "stride"), samples = shape_dim(x, 1);
    if (!b.length || b.length > FOURIER_LONGEST || b.length % FOURIER_RADIX || b.bins > b.length ||
        stride < 1 || n->in[0]->type != F32 || n->in[1]->type != F32 ||
        !shape_equal(&n->in[1]->shape, &SHAPE((int64_t)fourier_table_count(&b))))
        return fail(PARAMETER_MISMATCH, "its attributes and tables do not fit together");
    if (!shape_compatible(x, &SHAPE(UNKNOWN, UNKNOWN, 1)) ||
        (samples != UNKNOWN && samples < (int64_t)b.length))
        return fail(PARAMETER_MISMATCH,
                    "the padded input is %s as [batch, samples, channels], expected one channel of "
                    "at least %zu samples",
                    SHAPE_TEXT(x), b.length);
    const int64_t frames =
        samples == UNKNOWN ? UNKNOWN : (samples - (int64_t)b.length) / stride + 1;
    n->out[0]->shape = SHAPE(shape_dim(x, 0), frames, (int64_t)fourier_filter_count(&b));
    return OK;
}

typedef struct transform {
    fourier_bank bank;
    size_t samples, stride, frames, all_frames;
    size_t sums_stride, width; /* floats a frame, after the first product and after the second */
    size_t worker_floats;
    uint32_t *columns, *starts;
} transform;

static ov_status_e prepare(step *s) {
    const node *n = s->node;
    const fourier_bank b = bank_of(n);
    const size_t filters = fourier_filter_count(&b);
    transform *t = step_alloc(s, 1, sizeof *t);
    uint32_t *columns = step_alloc(s, filters + residues_of(&b) + 1, sizeof *columns);
    if (!t || !columns) return fail_no_memory();
    arrange(&b, columns, columns + filters);
    *t = (transform){.bank = b,
                     .samples = (size_t)n->in[0]->shape.dims[1],
                     .stride = (size_t)attr_int(n, "stride"),
                     .frames = (size_t)n->out[0]->shape.dims[1],
                     .all_frames = shape_span(&n->out[0]->shape, 0, 2),
                     .sums_stride = residues_of(&b) * SUMS,
                     .width = columns[filters + residues_of(&b)],
                     .columns = columns,
                     .starts = columns + filters};
    t->worker_floats =
        b.length + min_size(t->all_frames, BLOCK_FRAMES) * (t->sums_stride + t->width);
    s->scratch_size = t->worker_floats * sizeof(float) * (size_t)s->threads;
    s->params = t;
    return OK;
}

HOT static void apply_window(size_t length, const float *restrict x, const float *restrict window,
                             float *restrict out) {
    for (size_t row = 0; row < length; row += FOURIER_RADIX)
#pragma GCC unroll 4
        for (size_t i = 0; i < FOURIER_RADIX; i++) out[row + i] = x[row + i] * window[row + i];
}

HOT static void sum_columns(const step *s, size_t first, size_t count, float *windowed,
                            float *sums) {
    const transform *t = s->params;
    const float *x = s->in[0], *tables = s->in[1];
    const gemm_kernels *kernels = gemm_kernels_get();
    gemm g = {.m = 2 * residues_of(&t->bank),
              .n = FOURIER_RADIX,
              .k = rows_of(&t->bank),
              .a = tables + t->bank.length,
              .a_stride = rows_of(&t->bank),
              .b = windowed,
              .b_row_stride = FOURIER_RADIX,
              .c = sums,
              .c_stride = FOURIER_RADIX};
    for (size_t frame = first; frame < first + count; frame++, g.c += t->sums_stride) {
        apply_window(t->bank.length,
                     x + frame / t->frames * t->samples + frame % t->frames * t->stride, tables,
                     windowed);
        kernels->multiply(&g);
    }
}

HOT static void combine_sums(const step *s, size_t count, const float *sums, float *grouped) {
    const transform *t = s->params;
    const float *second = (const float *)s->in[1] + second_offset(&t->bank);
    const gemm_kernels *kernels = gemm_kernels_get();
    gemm g = {.m = count,
              .k = SUMS,
              .a_stride = t->sums_stride,
              .b_panel_stride = (size_t)SUMS * GEMM_PANEL,
              .b_row_stride = GEMM_PANEL,
              .c_stride = t->width};
    for (size_t r = 0; r < residues_of(&t->bank); r++) {
        g.n = t->starts[r + 1] - t->starts[r];
        g.a = sums + r * SUMS;
        g.b = second + (size_t)t->starts[r] * SUMS;
        g.c = grouped + t->starts[r];
        kernels->multiply(&g);
    }
}

HOT static void run_blocks(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const transform *t = s->params;
    const size_t filters = fourier_filter_count(&t->bank);
    float *windowed = (float *)s->scratch + (size_t)worker * t->worker_floats;
    float *sums = windowed + t->bank.length;
    for (size_t frame = first * BLOCK_FRAMES; first < last; first++, frame += BLOCK_FRAMES) {
        const size_t count = min_size(BLOCK_FRAMES, t->all_frames - frame);
        float *grouped = sums + count * t->sums_stride, *y = (float *)s->out[0] + frame * filters;
        sum_columns(s, frame, count, windowed, sums);
        combine_sums(s, count, sums, grouped);
        const uint32_t *columns = t->columns;
        for (size_t i = 0; i < count; i++, y += filters, grouped += t->width)
#pragma GCC unroll 4
            for (size_t f = 0; f < filters; f++) y[f] = grouped[columns[f]];
    }
}

static ov_status_e run(const step *s) {
    const transform *t = s->params;
    const double products = (double)(rows_of(&t->bank) * t->bank.length + SUMS * t->width);
    parallel_for(s->threads, div_up(t->all_frames, BLOCK_FRAMES), BLOCK_FRAMES * products / 80,
                 run_blocks, s);
    return OK;
}

OP_DEFINE(op_fourier_filters) = {
    .name = "FourierFilters",
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_INT("stride", 1), A_INT("length", 0), A_INT("bins", 0),
                    A_BOOL("cosines", true), A_INT("sine_sign", 0)),
    .flags = OP_INTERNAL,
    .infer = infer,
    .prepare = prepare,
    .run = run,
};
