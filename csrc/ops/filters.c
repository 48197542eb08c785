#include "ops/filters.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "ops/image.h"

size_t filters_packed_count(const filter_shape *f) {
    size_t rows = f->taps, columns = f->outputs, matrices = f->groups, count;
    if (filters_are_depthwise(f)) {
        columns *= f->groups;
        matrices = 1;
    } else if (f->transposed) {
        rows = f->taps / f->row_taps;
        if (!checked_mul(columns, f->row_taps, &columns)) return SIZE_MAX;
    }
    const bool fits = columns <= (size_t)MAX_ELEMENTS && checked_mul(rows, f->inputs, &count) &&
                      checked_mul(count, round_up(columns, GEMM_PANEL), &count) &&
                      checked_mul(count, matrices, &count) && count <= (size_t)MAX_ELEMENTS;
    return fits ? count : SIZE_MAX;
}

static filter_shape shape_of_filters(const node *n) {
    const shape *w = &n->in[0]->shape;
    const int first = attr_bool(n, "grouped");
    const bool transposed = attr_bool(n, "transposed");
    return (filter_shape){
        .groups = shape_span(w, 0, first),
        .inputs = (size_t)w->dims[first + !transposed],
        .outputs = (size_t)w->dims[first + transposed],
        .taps = shape_span(w, first + 2, w->rank),
        .row_taps = (size_t)w->dims[w->rank - 1],
        .transposed = transposed,
    };
}

typedef struct packing {
    filter_shape shape;
    const float *weights; /* or NULL, and they are in `file` */
    const buffer *file;
    const float *scale;
    float *scratch, *packed;
} packing;

static size_t scratch_count(const filter_shape *f) {
    return f->taps * max_size((size_t)2 * GEMM_PANEL * f->inputs, f->outputs);
}

static ov_status_e read_weights(const packing *p, size_t first, size_t count, const float **out) {
    *out = p->weights ? p->weights + first : p->scratch;
    if (p->weights) return OK;
    return buffer_read(p->file, first * sizeof(float), count * sizeof(float), p->scratch);
}

/* Subnormal operands slow some processors down many times over. */
static inline float flushed(float x) { return fabsf(x) < FLT_MIN ? 0 : x; }

HOT static void scale_panel_row(const float *restrict from, const float *restrict scale,
                                float *restrict to) {
    for (size_t i = 0; i < GEMM_PANEL; i++) to[i] = flushed(from[i] * scale[i]);
}

HOT static ov_status_e pack_forward(const packing *p) {
    const filter_shape *f = &p->shape;
    const size_t depth = f->inputs * f->taps;
    float *transposed = p->scratch + GEMM_PANEL * depth, *panel = p->packed;
    for (size_t group = 0; group < f->groups; group++)
        for (size_t column = 0; column < f->outputs; column += GEMM_PANEL) {
            const size_t output = group * f->outputs + column;
            const size_t count = min_size(GEMM_PANEL, f->outputs - column);
            const float *weights;
            TRY(read_weights(p, output * depth, count * depth, &weights));
            gemm_kernels_get()->pack(depth, count, weights, 1, depth, transposed, 0);
            float scale[GEMM_PANEL] = {0};
            memcpy(scale, p->scale + output, count * sizeof *scale);
            for (size_t tap = 0; tap < f->taps; tap++)
                for (size_t input = 0; input < f->inputs; input++, panel += GEMM_PANEL)
                    scale_panel_row(transposed + (input * f->taps + tap) * GEMM_PANEL, scale,
                                    panel);
        }
    return OK;
}

HOT static ov_status_e pack_transposed(const packing *p) {
    const filter_shape *f = &p->shape;
    const size_t rows = f->taps / f->row_taps;
    const size_t matrix = gemm_packed_count(f->inputs, f->row_taps * f->outputs);
    memset(p->packed, 0, filters_packed_count(f) * sizeof(float));
    for (size_t channel = 0; channel < f->groups * f->inputs; channel++) {
        const size_t group = channel / f->inputs, input = channel % f->inputs;
        const float *weights;
        TRY(read_weights(p, channel * f->outputs * f->taps, f->outputs * f->taps, &weights));
        for (size_t output = 0; output < f->outputs; output++)
            for (size_t row = 0; row < rows; row++)
                for (size_t tap = 0; tap < f->row_taps; tap++) {
                    const size_t column = tap * f->outputs + output;
                    const size_t line = column / GEMM_PANEL * f->inputs + input;
                    p->packed[(group * rows + row) * matrix + line * GEMM_PANEL +
                              column % GEMM_PANEL] =
                        flushed(*weights++ * p->scale[group * f->outputs + output]);
                }
    }
    return OK;
}

static ov_status_e pack(packing p) {
    if (filters_are_depthwise(&p.shape)) {
        p.shape.outputs *= p.shape.groups;
        p.shape.groups = 1;
        p.shape.transposed = false;
    }
    return p.shape.transposed ? pack_transposed(&p) : pack_forward(&p);
}

ov_status_e filters_pack_constants(const node *n, float *packed) {
    packing p = {
        .shape = shape_of_filters(n), .weights = n->in[0]->data, .file = n->in[0]->storage};
    const void *scale;
    TRY(value_fetch(n->in[1], &scale));
    p.scale = scale;
    p.packed = packed;
    p.scratch = mem_alloc(scratch_count(&p.shape), sizeof(float));
    if (!p.scratch) return fail_no_memory();
    const ov_status_e status = pack(p);
    mem_free(p.scratch);
    return status;
}

static ov_status_e pack_infer(node *n) {
    const shape *w = &n->in[0]->shape;
    if (n->in[0]->type != F32 || n->in[1]->type != F32 || !shape_is_static(w) ||
        w->rank < 3 + attr_bool(n, "grouped") || shape_count(w) == 0)
        return fail(PARAMETER_MISMATCH, "the weights are %s, expected f32 filters", SHAPE_TEXT(w));
    const filter_shape f = shape_of_filters(n);
    const size_t count = filters_packed_count(&f);
    if (count == SIZE_MAX ||
        !shape_equal(&n->in[1]->shape, &SHAPE((int64_t)(f.groups * f.outputs))))
        return fail(PARAMETER_MISMATCH, "weights %s cannot be packed with the scale %s",
                    SHAPE_TEXT(w), SHAPE_TEXT(&n->in[1]->shape));
    n->out[0]->shape = SHAPE((int64_t)count);
    return OK;
}

static ov_status_e pack_prepare(step *s) {
    const filter_shape f = shape_of_filters(s->node);
    s->scratch_size = scratch_count(&f) * sizeof(float);
    return OK;
}

static ov_status_e pack_run(const step *s) {
    return pack(
        (packing){shape_of_filters(s->node), s->in[0], NULL, s->in[1], s->scratch, s->out[0]});
}

OP_DEFINE(op_pack_filters) = {
    .name = "PackFilters",
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_BOOL("grouped", false), A_BOOL("transposed", false)),
    .flags = OP_INTERNAL,
    .infer = pack_infer,
    .prepare = pack_prepare,
    .run = pack_run,
};
