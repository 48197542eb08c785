/* Resizing that only picks elements. A row is the last resized axis with all that lies inside it.
 */
#include <string.h>

#include "base/threads.h"
#include "base/walker.h"
#include "kernels/copy_kernels.h"
#include "ops/resize.h"

enum { LANE_CHANNELS = 8, LONG_PIXEL = 2048 };

typedef struct nearest {
    shape rows;                       /* the output's outer axes */
    const int64_t *sources[MAX_RANK]; /* for each of them, or NULL where it stays */
    int64_t strides[MAX_RANK];        /* of the input, in bytes */
    picking pixels;
    lane_filter lanes; /* used instead, if it has offsets */
} nearest;

ov_status_e lane_filter_build(step *s, const filter *f, size_t channels, lane_filter *out) {
    const size_t count = f->out_length * channels, padded = round_up(count, LANE_FILTER_PADDING);
    *out = (lane_filter){0};
    if (f->in_length * channels > INT32_MAX) return OK;
    int32_t *offsets = step_alloc(s, padded, sizeof *offsets);
    float *weights = f->weights ? step_alloc(s, padded, f->taps * sizeof *weights) : NULL;
    if (!offsets || (f->weights && !weights)) return fail_no_memory();
    for (size_t j = 0, i = 0; j < f->out_length; j++)
        for (size_t c = 0; c < channels; c++, i++) {
            offsets[i] = (int32_t)((size_t)f->first[j] * channels + c);
            for (size_t t = 0; weights && t < f->taps; t++)
                weights[t * padded + i] = f->weights[j * f->taps + t];
        }
    for (size_t i = count; i < padded; i++) offsets[i] = offsets[count - 1];
    *out =
        (lane_filter){f->in_length * channels, count, padded, channels, f->taps, offsets, weights};
    return OK;
}

ov_status_e resize_nearest_prepare(step *s, const resizing *r, const void **params) {
    const value *x = s->node->in[0];
    nearest *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    *params = p;
    int last = x->shape.rank - 1;
    while (!r->axes[last].taps) last--;
    const size_t size = type_size(x->type),
                 channels = shape_span(&x->shape, last + 1, x->shape.rank);
    const bool pixel_rows = channels * size >= LONG_PIXEL;
    p->rows = s->node->out[0]->shape;
    p->rows.rank = last + pixel_rows;
    index_strides(&x->shape, p->strides);
    for (int i = 0; i < p->rows.rank; i++) {
        p->sources[i] = r->axes[i].first;
        p->strides[i] *= (int64_t)size;
    }
    static const int64_t only_pixel = 0;
    const filter *f = &r->axes[last];
    p->pixels = (picking){.block = channels * size,
                          .rows = 1,
                          .count = pixel_rows ? 1 : f->out_length,
                          .indices = pixel_rows ? &only_pixel : f->first};
    if (size != sizeof(float) || channels >= LANE_CHANNELS || f->in_length > 2 * f->out_length)
        return OK;
    return lane_filter_build(s, f, channels, &p->lanes);
}

typedef struct nearest_job {
    const nearest *params;
    const char *from;
    char *to;
} nearest_job;

static inline int64_t source_offset(const nearest *p, int axis, int64_t index) {
    return (p->sources[axis] ? p->sources[axis][index] : index) * p->strides[axis];
}

HOT static void pick_rows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const nearest_job *job = context;
    const nearest *p = job->params;
    const resample_kernels *resample = resample_kernels_get();
    const copy_kernels *copy = copy_kernels_get();
    const size_t row_size = p->pixels.count * p->pixels.block;
    const int inner = p->rows.rank - 1;
    int64_t index[MAX_RANK], base = 0, previous = -1;
    index_from_offset(&p->rows, (int64_t)first, index);
    for (size_t row = first; row < last; row++, index_next(&p->rows, index)) {
        if (inner > 0 && (row == first || index[inner] == 0)) {
            base = 0;
            for (int i = 0; i < inner; i++) base += source_offset(p, i, index[i]);
        }
        const int64_t offset = inner < 0 ? 0 : base + source_offset(p, inner, index[inner]);
        char *to = job->to + row * row_size;
        if (offset == previous && p->pixels.block < 64)
            memcpy(to, to - row_size, row_size);
        else if (p->lanes.offsets)
            resample->filter_lanes(&p->lanes, (const void *)(job->from + offset), (void *)to);
        else
            copy->pick(&p->pixels, to, job->from + offset);
        previous = offset;
    }
}

void resize_nearest_run(const step *s, const void *params) {
    const nearest *p = params;
    const double cost = 5 + 0.03 * (double)(p->pixels.count * p->pixels.block);
    parallel_for(s->threads, shape_count(&p->rows), cost, pick_rows,
                 &(nearest_job){p, s->in[0], s->out[0]});
}
