/* ROIAlign: each box is cut into bins, and each bin pools a grid of bilinear samples. Besides
 * OpenVINO's modes it has ONNX's maximum, `max_onnx`, which is over the samples' weighted corners.
 */
#include <math.h>

#include "base/threads.h"
#include "ops/copy.h"
#include "ops/indices.h"
#include "ops/int_list.h"
#include "ops/movement.h"
#include "ops/sampling.h"

enum { AVERAGE, LARGEST_SAMPLE, LARGEST_CORNER };
enum { ASYMMETRIC, HALF_PIXEL_FOR_NN, HALF_PIXEL };
enum { MOST_RATIO = 1 << 10, MOST_LENGTH = 1 << 22, BATCH_BINS = 256, BATCH_TAPS = 4096 };

/* The samples of one bin along one axis. Each that lies on the image has two taps. */
typedef struct bin_samples {
    tap *taps;
    size_t tap_count;
    float samples; /* with those outside */
} bin_samples;

typedef struct roi_pooling {
    int mode, alignment;
    float scale;
    size_t ratio, channels, lengths[2], bins[2];
    size_t axis_taps, batch_taps, worker_size, workers_at, repacked_at;
    const struct copy *repack;
} roi_pooling;

static ov_status_e roi_align_infer(node *n) {
    const shape *boxes = &n->in[1]->shape;
    TRY(expect_rank(n->in[0], "data", 4, 4));
    TRY(expect_type(n->in[1], "boxes", n->in[0]->type));
    TRY(expect_integers(n->in[2], "batch indices"));
    TRY(expect_rank(n->in[2], "batch indices", 1, 1));
    int64_t count = shape_dim(&n->in[2]->shape, 0);
    if (!shape_compatible(boxes, &SHAPE(count, 4)))
        return fail(PARAMETER_MISMATCH, "expected boxes of shape %s, got %s",
                    SHAPE_TEXT(&SHAPE(count, 4)), SHAPE_TEXT(boxes));
    dim_merge(&count, shape_dim(boxes, 0));
    const int64_t height = attr_int(n, "pooled_h"), width = attr_int(n, "pooled_w");
    const int64_t ratio = attr_int(n, "sampling_ratio");
    if (height < 1 || width < 1 || ratio < 0 || ratio > MOST_RATIO)
        return fail(PARAMETER_MISMATCH,
                    "expected at least one bin and a sampling_ratio of 0 to %d, got %" PRId64
                    "x%" PRId64 " and %" PRId64,
                    MOST_RATIO, height, width, ratio);
    n->out[0]->shape = SHAPE(count, shape_dim(&n->in[0]->shape, 1), height, width);
    return OK;
}

static ov_status_e roi_align_prepare(step *s) {
    const node *n = s->node;
    const shape *x = &n->in[0]->shape, *y = &n->out[0]->shape;
    const size_t pixels = shape_span(x, 2, 4),
                 longest = max_size((size_t)x->dims[2], (size_t)x->dims[3]);
    if (pixels == 0 || pixels > INT32_MAX || longest > MOST_LENGTH)
        return fail(PARAMETER_MISMATCH, "cannot pool over images of the shape %s", SHAPE_TEXT(x));
    roi_pooling *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    *p = (roi_pooling){
        .mode = attr_choice(n, "mode"),
        .alignment = attr_choice(n, "aligned_mode"),
        .scale = (float)attr_real(n, "spatial_scale"),
        .ratio = (size_t)attr_int(n, "sampling_ratio"),
        .channels = (size_t)x->dims[1],
        .lengths = {(size_t)x->dims[2], (size_t)x->dims[3]},
        .bins = {(size_t)y->dims[2], (size_t)y->dims[3]},
    };
    /* With no ratio, samples are more than half a pixel apart. */
    p->axis_taps = 2 * (p->ratio ? p->ratio : 2 * longest + 8);
    p->batch_taps =
        BATCH_TAPS + (p->ratio ? min_size(pixels, p->axis_taps * p->axis_taps) : pixels);
    p->worker_size = round_up((2 * p->axis_taps + p->batch_taps) * sizeof(tap), MEM_ALIGNMENT);
    p->workers_at = round_up((size_t)y->dims[0] * sizeof(int64_t), MEM_ALIGNMENT);
    s->scratch_size = p->repacked_at = p->workers_at + p->worker_size * (size_t)s->threads;
    const double taps = 9.0 * (double)shape_count(y) / (double)max_size(1, shape_count(x));
    if (p->mode == AVERAGE && sampling_prefers_channels_last(p->channels, taps)) {
        TRY(copy_channels_last(s, &p->repack));
        s->scratch_size += value_bytes(n->in[0]);
    }
    s->params = p;
    return OK;
}

/* `box` is x1, y1, x2, y2. Taps come out in rising order of their first pixel. */
HOT static void place_samples(const roi_pooling *p, const float *box, int axis, size_t bin,
                              bin_samples *out) {
    const float centre = p->alignment == HALF_PIXEL ? 0.5F : 0,
                shift = p->alignment == ASYMMETRIC ? 0 : 0.5F;
    const float start = (box[1 - axis] + centre) * p->scale - shift;
    float extent = (box[3 - axis] + centre) * p->scale - shift - start;
    if (p->alignment == ASYMMETRIC && extent < 1) extent = 1;
    const float size = extent / (float)p->bins[axis], low = start + (float)bin * size;
    const float length = (float)p->lengths[axis];
    out->samples = p->ratio ? (float)p->ratio : fmaxf(ceilf(size), 0);
    out->tap_count = 0;
    const float skipped =
        p->ratio || !(size > 0) ? 0 : fmaxf(floorf((-1 - low) / size * out->samples) - 1, 0);
    for (size_t k = 0; 2 * k < p->axis_taps && skipped + (float)k < out->samples; k++) {
        const float i = size < 0 ? out->samples - 1 - (float)k : skipped + (float)k;
        float x = low + (i + 0.5F) * size / out->samples;
        if (!(x >= -1 && x <= length)) continue;
        x = x < 0 ? 0 : x > length - 1 ? length - 1 : x;
        const uint32_t pixel = (uint32_t)x;
        const float part = x - (float)pixel;
        out->taps[out->tap_count++] = (tap){pixel, 1 - part};
        out->taps[out->tap_count++] = (tap){pixel + (pixel + 1 < p->lengths[axis]), part};
    }
}

/* Adds up the taps of each pixel, and divides them by the number of samples. */
HOT static void merge_taps(bin_samples *b) {
    size_t count = 0;
    for (size_t i = 0; i < b->tap_count; i++) {
        const tap next = {b->taps[i].offset, b->taps[i].weight / b->samples};
        if (count > 0 && b->taps[count - 1].offset == next.offset)
            b->taps[count - 1].weight += next.weight;
        else if (count > 1 && b->taps[count - 2].offset == next.offset)
            b->taps[count - 2].weight += next.weight;
        else
            b->taps[count++] = next;
    }
    b->tap_count = count;
}

/* Averages are separable. The taps of many bins are listed, and then applied to every channel. */
HOT static void average_box(const roi_pooling *p, const float *box, const float *image, float *to,
                            tap *memory) {
    bin_samples down = {.taps = memory}, across = {.taps = memory + p->axis_taps};
    tap *taps = memory + 2 * p->axis_taps;
    uint32_t starts[BATCH_BINS + 1] = {0};
    const size_t bins = p->bins[0] * p->bins[1];
    sampling batch = {0,    p->channels,      p->lengths[0] * p->lengths[1], bins, starts,
                      taps, p->repack != NULL};
    for (size_t bin = 0; bin < bins; bin++) {
        if (bin % p->bins[1] == 0) {
            place_samples(p, box, 0, bin / p->bins[1], &down);
            merge_taps(&down);
        }
        place_samples(p, box, 1, bin % p->bins[1], &across);
        merge_taps(&across);
        uint32_t count = starts[batch.points];
        for (size_t i = 0; i < down.tap_count; i++)
            for (size_t j = 0; j < across.tap_count && count < p->batch_taps; j++)
                taps[count++] =
                    (tap){down.taps[i].offset * (uint32_t)p->lengths[1] + across.taps[j].offset,
                          down.taps[i].weight * across.taps[j].weight};
        starts[++batch.points] = count;
        if (count < BATCH_TAPS && batch.points < BATCH_BINS && bin + 1 < bins) continue;
        sampling_apply(&batch, image, to + bin + 1 - batch.points);
        batch.points = 0;
    }
}

/* A sample outside the image counts as 0, and OpenVINO's maximum is never below that. */
HOT static float largest_in_bin(const roi_pooling *p, const bin_samples *down,
                                const bin_samples *across, const float *plane) {
    const bool all_inside = down->tap_count && across->tap_count &&
                            (float)down->tap_count == 2 * down->samples &&
                            (float)across->tap_count == 2 * across->samples;
    float largest = p->mode == LARGEST_CORNER && all_inside ? -INFINITY : 0;
    for (const tap *y = down->taps; y < down->taps + down->tap_count; y += 2)
        for (const tap *x = across->taps; x < across->taps + across->tap_count; x += 2) {
            float sum = 0, corner = -INFINITY;
            _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++) {
                const float term = y[k / 2].weight * x[k % 2].weight *
                                   plane[y[k / 2].offset * p->lengths[1] + x[k % 2].offset];
                sum += term;
                corner = term > corner ? term : corner;
            }
            const float sample = p->mode == LARGEST_CORNER ? corner : sum;
            largest = sample > largest ? sample : largest;
        }
    return largest;
}

static void maximise_box(const roi_pooling *p, const float *box, const float *image, float *to,
                         tap *memory) {
    bin_samples down = {.taps = memory}, across = {.taps = memory + p->axis_taps};
    const size_t bins = p->bins[0] * p->bins[1], pixels = p->lengths[0] * p->lengths[1];
    for (size_t bin = 0; bin < bins; bin++) {
        place_samples(p, box, 0, bin / p->bins[1], &down);
        place_samples(p, box, 1, bin % p->bins[1], &across);
        for (size_t c = 0; c < p->channels; c++)
            to[c * bins + bin] = largest_in_bin(p, &down, &across, image + c * pixels);
    }
}

static void pool_boxes(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const roi_pooling *p = s->params;
    const int64_t *images = s->scratch;
    tap *memory = (void *)((char *)s->scratch + p->workers_at + (size_t)worker * p->worker_size);
    const float *data = p->repack ? (const void *)((char *)s->scratch + p->repacked_at) : s->in[0];
    for (size_t i = first; i < last; i++)
        (p->mode == AVERAGE ? average_box : maximise_box)(
            p, (const float *)s->in[1] + 4 * i,
            data + (size_t)images[i] * p->channels * p->lengths[0] * p->lengths[1],
            (float *)s->out[0] + i * p->channels * p->bins[0] * p->bins[1], memory);
}

static ov_status_e roi_align_run(const step *s) {
    const roi_pooling *p = s->params;
    const size_t count = value_count(s->node->in[2]);
    TRY(indices_load(s->node->in[2], s->in[2], 0, count, 0, s->node->in[0]->shape.dims[0],
                     s->scratch));
    copy_run_list(s, p->repack, (void *[]){(char *)s->scratch + p->repacked_at});
    parallel_for(s->threads, count, 3.0 * (double)((p->channels + 10) * p->bins[0] * p->bins[1]),
                 pool_boxes, s);
    return OK;
}

OP_DEFINE(op_roi_align) = {
    .name = "ROIAlign",
    .opset = 9,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_REQUIRED("pooled_h", ATTR_INT), A_REQUIRED("pooled_w", ATTR_INT),
                    A_INT("sampling_ratio", 0), A_REAL("spatial_scale", 1),
                    A_CHOICE("mode", "avg", "avg|max|max_onnx"),
                    A_CHOICE("aligned_mode", "asymmetric",
                             "asymmetric|half_pixel_for_nn|half_pixel")),
    .flags = OP_COSTLY,
    .native_types = TYPE_BIT(F32),
    .infer = roi_align_infer,
    .prepare = roi_align_prepare,
    .run = roi_align_run,
};
