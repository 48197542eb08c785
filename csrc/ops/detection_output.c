/* DetectionOutput, the last layer of an SSD: it moves the prior boxes by their predicted offsets,
 * and lists the best that do not overlap a better one of their class.
 *
 * (offsets [N, P * 4, times C unless they are shared], scores [N, P * C], priors [1 or N, 2, P *
 * 4]) gives [1, 1, rows, 7]: image, class, score and corners. The row after the last has the image
 * -1. The priors' second row has their variances, unless those are in the offsets already. Priors
 * that are not `normalized` are in pixels, and each has one more number before its corners. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/int_list.h"

enum { OFFSETS, SCORES, PRIORS, ROW = 7 };

typedef struct detection {
    float score;
    uint32_t label, prior;
    float box[4];
} detection;

typedef struct detector {
    size_t images, priors, classes, prior_size, rows;
    size_t most_candidates, most_kept;
    int64_t background;
    bool shared, centred, has_variances, clip_before, clip_after;
    bool one_label; /* a prior stands for its best class alone, and class 0 is left out */
    float least_score, most_overlap, scale[2];
} detector;

static size_t limit_of(int64_t count) { return count < 0 ? SIZE_MAX : (size_t)count; }

static ov_status_e read_sizes(const node *n, detector *d) {
    const shape *offsets = &n->in[OFFSETS]->shape, *scores = &n->in[SCORES]->shape;
    const shape *priors = &n->in[PRIORS]->shape;
    d->images = (size_t)offsets->dims[0];
    d->priors = (size_t)priors->dims[2] / d->prior_size;
    d->classes = d->priors ? (size_t)scores->dims[1] / d->priors : 0;
    const size_t all = d->priors * d->classes;
    if (!all || all > UINT32_MAX || !shape_equal(scores, &SHAPE(offsets->dims[0], (int64_t)all)) ||
        (size_t)offsets->dims[1] != 4 * (d->shared ? d->priors : all) ||
        (priors->dims[0] != 1 && priors->dims[0] != offsets->dims[0]) ||
        priors->dims[1] < 1 + d->has_variances)
        return fail(PARAMETER_MISMATCH, "offsets %s, scores %s and priors %s do not fit together",
                    SHAPE_TEXT(offsets), SHAPE_TEXT(scores), SHAPE_TEXT(priors));
    size_t each = d->most_kept == SIZE_MAX ? all : d->most_kept;
    const bool by_class = d->most_kept == SIZE_MAX && d->most_candidates != SIZE_MAX;
    if ((by_class && !checked_mul(d->most_candidates, d->classes, &each)) ||
        !checked_mul(each, d->images, &d->rows) || d->rows > MAX_ELEMENTS)
        return fail(PARAMETER_MISMATCH, "top_k or keep_top_k is too large");
    return OK;
}

static ov_status_e describe(const node *n, detector *d) {
    const attr *keep = node_attr(n, "keep_top_k");
    const bool normalized = attr_bool(n, "normalized");
    *d = (detector){
        .prior_size = normalized ? 4 : 5,
        .most_candidates = limit_of(attr_int(n, "top_k")),
        .most_kept = limit_of(keep->count ? keep->ints[0] : -1),
        .background = attr_int(n, "background_label_id"),
        .shared = attr_bool(n, "share_location"),
        .centred = attr_choice(n, "code_type") == 1,
        .has_variances = !attr_bool(n, "variance_encoded_in_target"),
        .clip_before = attr_bool(n, "clip_before_nms"),
        .clip_after = attr_bool(n, "clip_after_nms"),
        .one_label = attr_bool(n, "decrease_label_id"),
        .least_score = (float)attr_real(n, "confidence_threshold"),
        .most_overlap = (float)attr_real(n, "nms_threshold"),
        .scale = {normalized ? 1 : (float)attr_int(n, "input_width"),
                  normalized ? 1 : (float)attr_int(n, "input_height")},
    };
    return read_sizes(n, d);
}

static ov_status_e infer(node *n) {
    static const char *const names[] = {"offsets", "scores", "priors"};
    if (!type_is_real(n->in[0]->type))
        return fail(PARAMETER_MISMATCH, "the offsets are %s, expected reals",
                    type_name(n->in[0]->type));
    bool known = true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const int rank = i == PRIORS ? 3 : 2;
        TRY(expect_type(n->in[i], names[i], n->in[0]->type));
        TRY(expect_rank(n->in[i], names[i], rank, rank));
        known &= shape_is_static(&n->in[i]->shape);
    }
    detector d = {0};
    if (known) TRY(describe(n, &d));
    n->out[0]->shape = SHAPE(1, 1, known ? (int64_t)d.rows : UNKNOWN, ROW);
    return OK;
}

static ov_status_e prepare(step *s) {
    detector *d = step_alloc(s, 1, sizeof *d);
    if (!d) return fail_no_memory();
    TRY(describe(s->node, d));
    s->params = d;
    s->scratch_size = d->priors * d->classes * sizeof(detection);
    return OK;
}

static int by_score(const void *left, const void *right) {
    const detection *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->prior != b->prior) return a->prior < b->prior ? -1 : 1;
    return (a->label > b->label) - (a->label < b->label);
}

static int by_label(const void *left, const void *right) {
    const detection *a = left, *b = right;
    return a->label == b->label ? by_score(a, b) : a->label < b->label ? -1 : 1;
}

/* Keeps the best `most`, in the order of their labels. */
static size_t keep_best(detection *list, size_t count, size_t most) {
    if (count > most) qsort(list, count, sizeof *list, by_score);
    count = min_size(count, most);
    qsort(list, count, sizeof *list, by_label);
    return count;
}

HOT static size_t find_candidates(const detector *d, const float *scores, detection *list) {
    size_t count = 0;
    for (uint32_t prior = 0; prior < d->priors; prior++, scores += d->classes) {
        const size_t first = count;
        for (uint32_t label = d->one_label; label < d->classes; label++) {
            const float score = scores[label];
            if (!(score >= d->least_score) || label == d->background) continue;
            if (d->one_label ? count > first && score <= list[first].score
                             : score == d->least_score)
                continue;
            if (d->one_label) count = first;
            list[count++] = (detection){.score = score, .label = label, .prior = prior};
        }
    }
    return keep_best(list, count, d->one_label ? d->most_candidates : SIZE_MAX);
}

static float clip(float x) { return fminf(fmaxf(x, 0), 1); }

static void decode(const detector *d, const float *offsets, const float *priors, detection *it) {
    const float *prior = priors + (it->prior + 1) * d->prior_size - 4;
    const float *variances = priors + d->priors * d->prior_size + 4 * (size_t)it->prior;
    offsets += 4 * (d->shared ? it->prior : it->prior * d->classes + it->label);
    for (size_t k = 0; k < 2; k++) {
        const float low = prior[k] / d->scale[k], high = prior[k + 2] / d->scale[k];
        const float first = offsets[k] * (d->has_variances ? variances[k] : 1);
        const float second = offsets[k + 2] * (d->has_variances ? variances[k + 2] : 1);
        const float centre = first * (high - low) + (low + high) / 2;
        const float half = d->centred ? expf(second) * (high - low) / 2 : 0;
        it->box[k] = d->centred ? centre - half : low + first;
        it->box[k + 2] = d->centred ? centre + half : high + second;
    }
    for (size_t k = 0; d->clip_before && k < 4; k++) it->box[k] = clip(it->box[k]);
}

static float overlap(const float *a, const float *b) {
    const float width = (a[2] < b[2] ? a[2] : b[2]) - (a[0] > b[0] ? a[0] : b[0]);
    const float height = (a[3] < b[3] ? a[3] : b[3]) - (a[1] > b[1] ? a[1] : b[1]);
    if (!(width > 0 && height > 0)) return 0;
    const float both = width * height;
    return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both);
}

/* Moves the candidates that survive to the front of the list, which is in the order of labels. */
static size_t suppress(const detector *d, const float *offsets, const float *priors,
                       detection *list, size_t count) {
    size_t kept = 0;
    for (size_t next = 0, end = 0; next < count; next = end) {
        while (end < count && list[end].label == list[next].label) end++;
        const size_t last = next + min_size(end - next, d->most_candidates), first_kept = kept;
        for (; next < last; next++) {
            decode(d, offsets, priors, &list[next]);
            size_t i = first_kept;
            while (i < kept && !(overlap(list[i].box, list[next].box) > d->most_overlap)) i++;
            if (i == kept) list[kept++] = list[next];
        }
    }
    return kept;
}

static ov_status_e run(const step *s) {
    const detector *d = s->params;
    const shape *priors = &s->node->in[PRIORS]->shape;
    const size_t offsets_stride = (size_t)s->node->in[OFFSETS]->shape.dims[1];
    const size_t priors_stride = priors->dims[0] == 1 ? 0 : shape_span(priors, 1, 3);
    detection *list = s->scratch;
    float *row = s->out[0], *end = row + d->rows * ROW;
    memset(row, 0, d->rows * ROW * sizeof *row);
    for (size_t image = 0; image < d->images; image++) {
        size_t count =
            find_candidates(d, (const float *)s->in[SCORES] + image * d->priors * d->classes, list);
        count = suppress(d, (const float *)s->in[OFFSETS] + image * offsets_stride,
                         (const float *)s->in[PRIORS] + image * priors_stride, list, count);
        count = keep_best(list, count, d->most_kept);
        for (size_t i = 0; i < count; i++, row += ROW) {
            row[0] = (float)image;
            row[1] = (float)(list[i].label - d->one_label);
            row[2] = list[i].score;
            for (size_t k = 0; k < 4; k++)
                row[3 + k] = d->clip_after ? clip(list[i].box[k]) : list[i].box[k];
        }
    }
    if (row < end) *row = -1;
    return OK;
}

OP_DEFINE(op_detection_output) = {
    .name = "DetectionOutput",
    .opset = 8,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_INT("background_label_id", 0), A_INT("top_k", -1),
                    A_BOOL("variance_encoded_in_target", false),
                    A_REQUIRED("keep_top_k", ATTR_INTS),
                    A_CHOICE("code_type", "caffe.PriorBoxParameter.CORNER",
                             "caffe.PriorBoxParameter.CORNER|caffe.PriorBoxParameter.CENTER_SIZE"),
                    A_BOOL("share_location", true), A_REQUIRED("nms_threshold", ATTR_REAL),
                    A_REAL("confidence_threshold", 0), A_BOOL("clip_after_nms", false),
                    A_BOOL("clip_before_nms", false), A_BOOL("decrease_label_id", false),
                    A_BOOL("normalized", false), A_INT("input_height", 1), A_INT("input_width", 1)),
    .native_types = TYPE_BIT(F32),
    .infer = infer,
    .prepare = prepare,
    .run = run,
};
