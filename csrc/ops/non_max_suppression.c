/* NonMaxSuppression: for each image and class, the best boxes that do not overlap a better one. The
 * outputs have a row for each box that is kept, with no padding. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/tensor.h"
#include "base/threads.h"
#include "kernels/selection_kernels.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { LIMIT_INPUT = 2, OVERLAP_INPUT, SCORE_INPUT, SIGMA_INPUT };

typedef struct candidate {
    float score;
    uint32_t box;
    uint32_t compared; /* with this many kept boxes, whose overlaps have lowered the score */
} candidate;

typedef struct detection {
    float score;
    uint32_t box;
    size_t list; /* image * classes + class */
} detection;

typedef struct suppression {
    const step *step;
    size_t boxes, classes, limit;
    float overlap, least_score, sigma;
    bool centred;
    detection *kept; /* `limit` for each list */
    size_t *counts;
} suppression;

static ov_status_e nms_infer(node *n) {
    const shape *boxes = &n->in[0]->shape, *scores = &n->in[1]->shape;
    if (!type_is_real(n->in[0]->type) || !type_is_real(n->in[1]->type) ||
        !shape_compatible(boxes, &SHAPE(shape_dim(scores, 0), shape_dim(scores, 2), 4)) ||
        !shape_compatible(scores, &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN)) ||
        shape_dim(scores, 2) > UINT32_MAX)
        return fail(PARAMETER_MISMATCH,
                    "expected real boxes [N,B,4] and scores [N,C,B], got %s %s and %s %s",
                    type_name(n->in[0]->type), SHAPE_TEXT(boxes), type_name(n->in[1]->type),
                    SHAPE_TEXT(scores));
    for (size_t i = LIMIT_INPUT; i < n->in_count; i++)
        if (n->in[i]->type == STRING ||
            (shape_is_static(&n->in[i]->shape) && value_count(n->in[i]) > 1))
            return fail(PARAMETER_MISMATCH, "expected one number for input %zu, got %s %s", i,
                        type_name(n->in[i]->type), SHAPE_TEXT(&n->in[i]->shape));
    TRY(set_index_type(n, 0, "output_type"));
    TRY(set_index_type(n, 2, "output_type"));
    n->out[1]->type = n->in[0]->type;
    n->out[0]->shape = n->out[1]->shape = SHAPE(UNKNOWN, 3);
    n->out[2]->shape = SHAPE(1);
    return OK;
}

/* For each box: a candidate, its fields if it is kept, and a position or an overlap. */
static size_t worker_size(size_t boxes) {
    return round_up(boxes * (sizeof(candidate) + (BOX_FIELDS + 1) * sizeof(float)), MEM_ALIGNMENT);
}

static ov_status_e nms_prepare(step *s) {
    TRY(expect_type(s->node->in[1], "scores", F32));
    s->scratch_size = worker_size((size_t)s->node->in[1]->shape.dims[2]) * (size_t)s->threads;
    return OK;
}

static inline bool is_better(candidate a, candidate b) {
    return a.score > b.score || (a.score == b.score && a.box < b.box);
}

/* Puts `c` at or below place `at` of a heap whose best is first. */
HOT static void sift_down(candidate *heap, size_t count, size_t at, candidate c) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_better(heap[child + 1], heap[child]);
        if (!is_better(heap[child], c)) break;
        heap[at] = heap[child];
    }
    heap[at] = c;
}

static inline void read_box(const float *given, bool centred, float *box) {
    for (int k = 0; k < 2; k++) {
        const float a = centred ? given[k] - given[k + 2] / 2 : given[k];
        const float b = centred ? given[k] + given[k + 2] / 2 : given[k + 2];
        box[BOX_LOW_Y + k] = a < b || centred ? a : b;
        box[BOX_HIGH_Y + k] = a < b || centred ? b : a;
    }
    box[BOX_AREA] = (box[BOX_HIGH_Y] - box[BOX_LOW_Y]) * (box[BOX_HIGH_X] - box[BOX_LOW_X]);
}

/* Soft suppression: lowers the score for each kept box that it has not met. False if none does. */
static bool decay(const suppression *p, candidate *c, const float *box, const float *kept,
                  size_t count, float *overlaps) {
    const size_t fresh = count - c->compared;
    const float before = c->score;
    selection_kernels_get()->overlaps(box, fresh, kept + c->compared, p->boxes, overlaps);
    for (size_t i = fresh; i-- > 0;)
        if (overlaps[i] > 0) c->score *= expf(-0.5F / p->sigma * overlaps[i] * overlaps[i]);
    c->compared = (uint32_t)count;
    return c->score != before;
}

HOT static size_t suppress_list(const suppression *p, size_t list, void *memory) {
    const selection_kernels *kernels = selection_kernels_get();
    const float *scores = (const float *)p->step->in[1] + list * p->boxes;
    const float *boxes = (const float *)p->step->in[0] + list / p->classes * p->boxes * 4;
    candidate *heap = memory;
    float *kept = (float *)(heap + p->boxes);
    void *spare = kept + BOX_FIELDS * p->boxes;
    uint32_t *positions = spare;
    size_t waiting = kernels->find_above(p->boxes, scores, p->least_score, spare), count = 0;
    for (size_t i = 0; p->least_score == -INFINITY && i < p->boxes; i++) /* no threshold at all */
        if (scores[i] == -INFINITY) positions[waiting++] = (uint32_t)i;
    for (size_t i = waiting; i-- > 0;)
        sift_down(heap, waiting, i, (candidate){scores[positions[i]], positions[i], 0});
    while (waiting && count < p->limit) {
        candidate best = heap[0];
        float box[BOX_FIELDS];
        read_box(boxes + 4 * (size_t)best.box, p->centred, box);
        const bool lowered = p->sigma > 0 && decay(p, &best, box, kept, count, spare);
        if (lowered && best.score > p->least_score) {
            sift_down(heap, waiting, 0, best);
            continue;
        }
        waiting--;
        sift_down(heap, waiting, 0, heap[waiting]);
        if (p->sigma > 0 ? lowered : kernels->overlaps_any(box, count, kept, p->boxes, p->overlap))
            continue;
        for (size_t k = 0; k < BOX_FIELDS; k++) kept[k * p->boxes + count] = box[k];
        p->kept[list * p->limit + count++] = (detection){best.score, best.box, list};
    }
    return count;
}

HOT static void suppress_lists(const void *context, size_t first, size_t last, int worker) {
    const suppression *p = context;
    void *memory = (char *)p->step->scratch + (size_t)worker * worker_size(p->boxes);
    for (size_t list = first; list < last; list++) p->counts[list] = suppress_list(p, list, memory);
}

static int compare_detections(const void *left, const void *right) {
    const detection *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->list != b->list) return a->list < b->list ? -1 : 1;
    return (a->box > b->box) - (a->box < b->box);
}

static ov_status_e write_detections(const suppression *p, size_t lists) {
    size_t count = 0;
    for (size_t list = 0; list < lists; count += p->counts[list++])
        memmove(p->kept + count, p->kept + list * p->limit, p->counts[list] * sizeof *p->kept);
    if (attr_bool(p->step->node, "sort_result_descending"))
        qsort(p->kept, count, sizeof *p->kept, compare_detections);
    tensor *const *out = p->step->dynamic_out;
    TRY(tensor_resize(out[0], &SHAPE((int64_t)count, 3)));
    TRY(tensor_resize(out[1], &SHAPE((int64_t)count, 3)));
    TRY(tensor_resize(out[2], &SHAPE(1)));
    for (size_t i = 0; i < count; i++) {
        const size_t row[] = {p->kept[i].list / p->classes, p->kept[i].list % p->classes,
                              p->kept[i].box};
        for (size_t k = 0; k < 3; k++) {
            element_set_int(out[0]->type, out[0]->data, 3 * i + k, (int64_t)row[k]);
            ((float *)out[1]->data)[3 * i + k] = k == 2 ? p->kept[i].score : (float)row[k];
        }
    }
    element_set_int(out[2]->type, out[2]->data, 0, (int64_t)count);
    return OK;
}

static double optional_number(const step *s, size_t input) {
    const node *n = s->node;
    return input < n->in_count && value_count(n->in[input])
               ? element_get_real(n->in[input]->type, s->in[input], 0)
               : 0;
}

static ov_status_e nms_run(const step *s) {
    const shape *scores = &s->node->in[1]->shape;
    const double limit = optional_number(s, LIMIT_INPUT);
    suppression p = {
        .step = s,
        .boxes = (size_t)scores->dims[2],
        .classes = (size_t)scores->dims[1],
        .limit = limit > 0 ? (size_t)fmin(limit, (double)scores->dims[2]) : 0,
        .overlap = (float)optional_number(s, OVERLAP_INPUT),
        .least_score = (float)optional_number(s, SCORE_INPUT),
        .sigma = (float)optional_number(s, SIGMA_INPUT),
        .centred = attr_choice(s->node, "box_encoding") == 1,
    };
    const size_t lists = p.limit ? shape_span(scores, 0, 2) : 0;
    p.kept = mem_alloc(lists, p.limit * sizeof *p.kept + sizeof *p.counts);
    if (!p.kept) return fail_no_memory();
    p.counts = (size_t *)(p.kept + lists * p.limit);
    parallel_for(s->threads, lists, 20 + 2 * (double)p.boxes, suppress_lists, &p);
    const ov_status_e status = write_detections(&p, lists);
    mem_free(p.kept);
    return status;
}

OP_DEFINE(op_non_max_suppression) = {
    .name = "NonMaxSuppression",
    .opset = 9,
    .min_inputs = 2,
    .max_inputs = 6,
    .outputs = 3,
    .attrs = SCHEMA(A_CHOICE("box_encoding", "corner", "corner|center"),
                    A_BOOL("sort_result_descending", true), A_TYPE("output_type", I64)),
    .flags = OP_DYNAMIC,
    .native_types = TYPE_BIT(F32),
    .infer = nms_infer,
    .prepare = nms_prepare,
    .run = nms_run,
};
