#include "ops/image_pipeline.h"

#include "base/threads.h"

static bool is_f32_with_elements(const value *v) {
    return v->type == F32 && shape_is_static(&v->shape) && value_count(v) > 0;
}

ov_status_e pipeline_layer(const node *n, arena *memory, layer *l) {
    *l = (layer){0};
    if (!n->in_count || n->in_count > MOST_LAYER_INPUTS || n->out_count != 1 ||
        n->out[0]->shape.rank != IMAGE_RANK || n->out[0]->shape.dims[1] > INT32_MAX ||
        !is_f32_with_elements(n->in[0]) || !is_f32_with_elements(n->out[0]))
        return OK;
    if (is_image_op(n)) return layer_of_image_op(n, memory, l);
    layer_of_map(n, l);
    return OK;
}

interval pipeline_rows_read(const node *n, const layer *l, size_t index, interval rows) {
    if (l->reads_planes) return (interval){0};
    const int64_t height = n->in[index]->shape.dims[1];
    if (height == 1) return (interval){0, 1};
    if (index > 0) return rows;
    const window_axis *a = &l->window.axes[AXIS_Y];
    const int64_t reach = window_extent(a) - 1;
    tap_range read;
    if (l->filters.transposed) {
        read = range_within(reach - a->pad_begin - (int64_t)rows.first, a->stride, height,
                            (int64_t)interval_size(rows) + reach);
    } else {
        /* The last tiles of Winograd's convolution read as if they were whole. */
        const int64_t first = window_start(a, (int64_t)rows.first);
        const int64_t last = window_start(a, (int64_t)round_up(rows.last, l->row_step) - 1) + reach;
        read = (tap_range){first < 0 ? 0 : first, last < height ? last + 1 : height};
    }
    return read.first < read.last ? (interval){(size_t)read.first, (size_t)read.last}
                                  : (interval){0};
}

size_t pipeline_slices(size_t batch, size_t threads) {
    enum { ENOUGH_IMAGES_EACH = 6 };
    size_t slices = 1;
    while (batch * slices % threads && batch * slices < ENOUGH_IMAGES_EACH * threads) slices++;
    return slices;
}

/* Where the value of one of the body's nodes lies. */
typedef struct place {
    enum { IN_RING, IN_INPUT, IN_OUTPUT, IN_CONSTANT } kind;
    size_t port;
    const void *constant;
    size_t image_size, row_size; /* in floats; the former is 0 if all images share the value */
    size_t kept_at;
    uint32_t input_count, inputs[MOST_LAYER_INPUTS]; /* a layer's, as node ids */
} place;

typedef struct pipeline {
    const graph *body;
    layer *layers; /* these two by node id */
    place *places;
    band_schedule *schedules;
    size_t batch, slices;
    double cost;
    /* A thread's memory starts with an image for each node. */
    size_t scratch_at, rings_at, worker_size;
} pipeline;

static image image_of(const step *s, size_t id, size_t sample, const band_ring *ring,
                      float *rings) {
    const place *at = &((const pipeline *)s->params)->places[id];
    if (at->kind == IN_RING) return (image){rings + ring->offset, at->row_size, ring->rows};
    const void *data = at->kind == IN_INPUT    ? s->in[at->port]
                       : at->kind == IN_OUTPUT ? s->out[at->port]
                                               : at->constant;
    return (image){(float *)data + sample * at->image_size, at->row_size, SIZE_MAX};
}

static void run_slices(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const pipeline *p = s->params;
    char *memory = (char *)s->scratch + (size_t)worker * p->worker_size;
    image *images = (image *)memory, in[MOST_LAYER_INPUTS];
    for (size_t job = first; job < last; job++) {
        const band_schedule *schedule = &p->schedules[job % p->slices];
        for (size_t id = 0; id < p->body->node_count; id++)
            images[id] = image_of(s, id, job / p->slices, &schedule->rings[id],
                                  (float *)(memory + p->rings_at));
        for (size_t i = 0; i < schedule->task_count; i++) {
            const band *task = &schedule->tasks[i].output, *next = &schedule->tasks[i].upcoming;
            const image *ahead = &images[next->node];
            const place *at = &p->places[task->node];
            const layer *l = &p->layers[task->node];
            for (size_t j = 0; j < at->input_count; j++) in[j] = images[at->inputs[j]];
            const layer_buffers b = {in,
                                     images[task->node],
                                     memory + p->scratch_at,
                                     memory + at->kept_at,
                                     next->last ? image_row(ahead, next->first) : NULL,
                                     (next->last - next->first) * ahead->row_size * sizeof(float)};
            l->compute(l, &b,
                       &(image_part){
                           {task->first, task->last}, {0, layer_width(l)}, {0, l->out_channels}});
        }
    }
}

static ov_status_e pipeline_run(const step *s) {
    const pipeline *p = s->params;
    for (size_t id = 0; id < p->body->node_count; id++)
        for (size_t i = 0; p->layers[id].kept_size && i < (size_t)s->threads; i++)
            *(size_t *)((char *)s->scratch + i * p->worker_size + p->places[id].kept_at) = 0;
    const size_t jobs = p->batch * p->slices;
    parallel_for(s->threads, jobs, p->cost / (double)jobs, run_slices, s);
    return OK;
}

static ov_status_e describe_nodes(pipeline *p, arena *memory) {
    const graph *g = p->body;
    size_t layer_count = 0;
    for (size_t id = 0; id < g->node_count; id++) {
        const node *n = g->nodes[id];
        const shape *s = &n->out[0]->shape;
        place *at = &p->places[id];
        if (s->rank == IMAGE_RANK) {
            at->row_size = shape_span(s, 2, IMAGE_RANK);
            at->image_size = s->dims[0] > 1 ? shape_span(s, 1, IMAGE_RANK) : 0;
        }
        if (n->op == &op_constant) {
            at->kind = IN_CONSTANT;
            TRY(value_fetch(n->out[0], &at->constant));
        } else if (n->op != &op_parameter) {
            TRY(pipeline_layer(n, memory, &p->layers[id]));
            if (!p->layers[id].compute || ++layer_count > MOST_PIPELINE_LAYERS)
                return fail(NOT_IMPLEMENTED, "a pipeline cannot hold this %s", n->op->name);
            p->cost += p->layers[id].cost;
            for (; at->input_count < n->in_count; at->input_count++)
                at->inputs[at->input_count] = (uint32_t)n->in[at->input_count]->producer->id;
        }
    }
    for (size_t i = 0; i < g->input_count + g->output_count; i++) {
        const bool is_input = i < g->input_count;
        const size_t port = is_input ? i : i - g->input_count;
        place *at = &p->places[(is_input ? g->inputs : g->outputs)[port].value->producer->id];
        at->kind = is_input ? IN_INPUT : IN_OUTPUT;
        at->port = port;
    }
    return OK;
}

/* A vector that straddles two cache lines is slow to load and store. So in the rings, pixels start
 * on a line if that takes little room and every layer that touches them allows it. */
static void align_pixels(pipeline *p) {
    const graph *g = p->body;
    for (size_t id = g->node_count; id-- > 0;) {
        const node *n = g->nodes[id];
        layer *l = &p->layers[id];
        const size_t aligned = round_up(l->out_channels, GEMM_PANEL);
        if (l->allows_out_gaps && p->places[id].kind == IN_RING &&
            2 * aligned <= 3 * l->out_channels) {
            l->out_step = aligned;
            p->places[id].row_size = layer_width(l) * aligned;
        }
        for (size_t i = 0; i < n->in_count; i++)
            if (i > 0 || !l->allows_in_gaps)
                p->layers[n->in[i]->producer->id].allows_out_gaps = false;
    }
    for (size_t id = 0; id < g->node_count; id++) {
        const layer *source =
            g->nodes[id]->in_count ? &p->layers[g->nodes[id]->in[0]->producer->id] : NULL;
        if (source && source->compute) p->layers[id].in_step = source->out_step;
    }
}

static void lay_out_memory(pipeline *p) {
    size_t size = p->body->node_count * sizeof(image), scratch = 0, ring_floats = 0;
    for (size_t id = 0; id < p->body->node_count; id++) {
        p->places[id].kept_at = mem_append(&size, p->layers[id].kept_size);
        scratch = max_size(scratch, p->layers[id].scratch_size);
    }
    for (size_t i = 0; i < p->slices; i++)
        ring_floats = max_size(ring_floats, p->schedules[i].ring_floats);
    p->scratch_at = mem_append(&size, scratch);
    p->rings_at = mem_append(&size, ring_floats * sizeof(float));
    p->worker_size = round_up(size, MEM_ALIGNMENT);
}

static ov_status_e pipeline_prepare(step *s) {
    pipeline *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    p->body = attr_body(s->node, "body");
    p->batch = (size_t)s->node->out[0]->shape.dims[0];
    p->slices = pipeline_slices(p->batch, (size_t)s->threads);
    p->layers = step_alloc(s, p->body->node_count, sizeof *p->layers);
    p->places = step_alloc(s, p->body->node_count, sizeof *p->places);
    p->schedules = step_alloc(s, p->slices, sizeof *p->schedules);
    if (!p->layers || !p->places || !p->schedules) return fail_no_memory();
    TRY(describe_nodes(p, s->memory));
    align_pixels(p);
    for (size_t i = 0; i < p->slices; i++)
        TRY(band_schedule_make(p->body, p->layers, i, p->slices, s->memory, &p->schedules[i]));
    lay_out_memory(p);
    s->params = p;
    s->kernel = "pipeline";
    return checked_mul(p->worker_size, (size_t)s->threads, &s->scratch_size) ? OK
                                                                             : fail_no_memory();
}

static size_t pipeline_outputs(const node *n) { return attr_body(n, "body")->output_count; }

static ov_status_e pipeline_infer(node *n) {
    const graph *body = attr_body(n, "body");
    bool fits = n->in_count == body->input_count && n->out_count > 0;
    for (size_t i = 0; fits && i < n->in_count; i++)
        fits = n->in[i]->type == body->inputs[i].value->type &&
               shape_equal(&n->in[i]->shape, &body->inputs[i].value->shape);
    if (!fits) return fail(PARAMETER_MISMATCH, "the inputs do not match the body");
    for (size_t i = 0; i < n->out_count; i++) {
        n->out[i]->type = F32;
        n->out[i]->shape = body->outputs[i].value->shape;
    }
    return OK;
}

const op_def op_image_pipeline = {
    .name = "ImagePipeline",
    .max_inputs = ANY_COUNT,
    .count_outputs = pipeline_outputs,
    .attrs = SCHEMA(A_REQUIRED("body", ATTR_GRAPH)),
    .flags = OP_INTERNAL,
    .infer = pipeline_infer,
    .prepare = pipeline_prepare,
    .run = pipeline_run,
};
