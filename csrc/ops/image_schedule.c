/* Scheduling one slice of a pipeline. Asking for a band of the output asks, in turn, for the rows
 * that it reads. Doing so without computing shows how many rows of each image are needed at once,
 * and which images can share memory. */
#include "ops/image_pipeline.h"

/* The least that a band holds: pixels in a matrix product or a transposition, and floats in any
 * layer. */
enum { BAND_PIXELS = 96, BAND_FLOATS = 8 << 10 };

typedef struct progress {
    interval rows; /* all that this slice needs */
    size_t done;
    size_t band, step; /* rows are computed `band` at most at a time, up to a multiple of `step` */
    size_t first_task, last_task;
    bool is_output;
    interval cached; /* the rows that were last touched */
} progress;

typedef struct scheduler {
    const graph *body;
    const layer *layers;
    progress *progress;
    band_schedule *schedule;
    band_task *tasks;
    size_t capacity;
} scheduler;

static bool is_layer(const scheduler *s, size_t id) { return s->layers[id].compute != NULL; }

static band band_of(size_t id, interval rows) {
    return (band){(uint32_t)id, (uint32_t)rows.first, (uint32_t)rows.last};
}

static size_t row_floats(const layer *l) { return layer_width(l) * l->out_step; }

static bool multiplies_matrices(const layer *l) {
    return l->filters.groups && !filters_are_depthwise(&l->filters);
}

/* Matrix products want enough pixels to pay for reading their weights. Other layers compute no
 * more than they are asked for. */
static void size_bands(const layer *l, progress *p) {
    const size_t widest =
        max_size(row_floats(l), (size_t)l->window.axes[AXIS_X].in * l->in_channels);
    p->band = div_up(BAND_FLOATS, widest);
    p->step = 1;
    if (multiplies_matrices(l) || l->reads_planes || l->writes_planes) {
        p->band = max_size(p->band, div_up(BAND_PIXELS, layer_width(l)));
        p->step = p->band = round_up(p->band, l->row_step);
    } else if (l->best_rows > 1) {
        p->step = p->band = l->best_rows;
    }
}

static void widen(interval *rows, interval more) {
    if (more.first == more.last) return;
    if (rows->first == rows->last) *rows = more;
    *rows = (interval){min_size(rows->first, more.first), max_size(rows->last, more.last)};
}

/* Outputs all have one height, and only the first can have a row step. */
static void find_needed_rows(scheduler *s, size_t slice, size_t slices) {
    const graph *g = s->body;
    const layer *root = &s->layers[g->outputs[0].value->producer->id];
    const size_t height = layer_height(root), steps = div_up(height, root->row_step);
    for (size_t i = 0; i < g->output_count; i++) {
        progress *p = &s->progress[g->outputs[i].value->producer->id];
        p->is_output = true;
        p->rows = (interval){min_size(steps * slice / slices * root->row_step, height),
                             min_size(steps * (slice + 1) / slices * root->row_step, height)};
    }
    for (size_t id = g->node_count; id-- > 0;) {
        const node *n = g->nodes[id];
        const layer *l = &s->layers[id];
        progress *p = &s->progress[id];
        if (!is_layer(s, id) || p->rows.first == p->rows.last) continue;
        size_bands(l, p);
        p->rows.first -= p->rows.first % l->row_step;
        p->rows.last = min_size(round_up(p->rows.last, l->row_step), layer_height(l));
        p->done = p->rows.first;
        for (size_t i = 0; i < n->in_count; i++)
            if (is_layer(s, n->in[i]->producer->id))
                widen(&s->progress[n->in[i]->producer->id].rows,
                      pipeline_rows_read(n, l, i, p->rows));
    }
}

static void keep_rows_from(scheduler *s, size_t id, size_t first) {
    progress *p = &s->progress[id];
    band_ring *ring = &s->schedule->rings[id];
    if (!p->is_output) ring->rows = max_size(ring->rows, p->done - first);
    p->last_task = s->schedule->task_count;
}

/* Recurses no deeper than MOST_PIPELINE_LAYERS. */
static ov_status_e compute_until(scheduler *s, size_t id, size_t until) {
    const node *n = s->body->nodes[id];
    progress *p = &s->progress[id];
    while (p->done < until) {
        const size_t asked = min_size(until, (p->done / p->step + p->band / p->step) * p->step);
        const interval rows = {p->done, min_size(round_up(asked, p->step), p->rows.last)};
        interval reads[MOST_LAYER_INPUTS] = {0};
        for (size_t i = 0; i < n->in_count; i++) {
            if (!is_layer(s, n->in[i]->producer->id)) continue;
            reads[i] = pipeline_rows_read(n, &s->layers[id], i, rows);
            TRY(compute_until(s, n->in[i]->producer->id, reads[i].last));
        }
        for (size_t i = 0; i < n->in_count; i++)
            if (reads[i].last) keep_rows_from(s, n->in[i]->producer->id, reads[i].first);
        if (p->done == p->rows.first) p->first_task = s->schedule->task_count;
        p->done = rows.last;
        keep_rows_from(s, id, rows.first);
        TRY(mem_reserve(&s->tasks, &s->capacity, s->schedule->task_count + 1, sizeof *s->tasks));
        s->tasks[s->schedule->task_count++] = (band_task){.output = band_of(id, rows)};
    }
    return OK;
}

static size_t ring_end(const scheduler *s, size_t id) {
    const band_ring *ring = &s->schedule->rings[id];
    return ring->offset + round_up(ring->rows * row_floats(&s->layers[id]), GEMM_PANEL);
}

/* Gives each ring, in the order of its first use, the lowest place that is free by then. */
static void place_rings(scheduler *s) {
    band_schedule *schedule = s->schedule;
    size_t live[MOST_PIPELINE_LAYERS], live_count = 0; /* by rising offset */
    for (size_t task = 0; task < schedule->task_count; task++) {
        const size_t id = s->tasks[task].output.node;
        const progress *p = &s->progress[id];
        if (p->first_task != task || p->is_output) continue;
        band_ring *ring = &schedule->rings[id];
        ring->rows = min_size(round_up(ring->rows, p->step), layer_height(&s->layers[id]));
        size_t kept = 0, at = 0;
        for (size_t i = 0; i < live_count; i++)
            if (s->progress[live[i]].last_task >= task) live[kept++] = live[i];
        for (; at < kept && schedule->rings[live[at]].offset < ring_end(s, id); at++)
            ring->offset = ring_end(s, live[at]);
        for (size_t i = kept; i > at; i--) live[i] = live[i - 1];
        live[at] = id;
        live_count = kept + 1;
        schedule->ring_floats = max_size(schedule->ring_floats, ring_end(s, id));
    }
}

static double fetching_time(const scheduler *s, const band_task *task) {
    const band *b = &task->output;
    const layer *l = &s->layers[b->node];
    return l->fetches ? l->cost * (b->last - b->first) / (double)layer_height(l) : 0;
}

/* Has the longest free matrix product shortly before `task` fetch whichever of these rows
 * are not in the cache. Layers that do little else than move data would wait for them. */
static void fetch_before(scheduler *s, size_t task, size_t id, interval rows) {
    enum { CACHE_FLOATS = 192 << 10, FURTHEST_BACK = 12 };
    const value *v = s->body->nodes[id]->out[0];
    const size_t ring = s->schedule->rings[id].rows;
    if (v->shape.rank != IMAGE_RANK || rows.first == rows.last ||
        (ring ? ring : (size_t)v->shape.dims[1]) * shape_span(&v->shape, 2, IMAGE_RANK) <
            CACHE_FLOATS)
        return;
    interval *cached = &s->progress[id].cached, missing = rows;
    if (rows.first >= cached->first) missing.first = max_size(rows.first, cached->last);
    if (missing.first >= missing.last) return;
    *cached = rows;
    band_task *longest = NULL;
    for (size_t i = task; i-- > 0 && task - i <= FURTHEST_BACK;) {
        band_task *earlier = &s->tasks[i];
        if (earlier->output.node == s->tasks[task].output.node && longest) break;
        if (!earlier->upcoming.last &&
            fetching_time(s, earlier) > (longest ? fetching_time(s, longest) : 0))
            longest = earlier;
    }
    if (longest) longest->upcoming = band_of(id, missing);
}

static void plan_fetches(scheduler *s) {
    for (size_t task = 0; task < s->schedule->task_count; task++) {
        const band *b = &s->tasks[task].output;
        const node *n = s->body->nodes[b->node];
        const interval rows = {b->first, b->last};
        for (size_t i = 0; i < n->in_count; i++)
            if (n->in[i]->shape.rank == IMAGE_RANK)
                fetch_before(s, task, n->in[i]->producer->id,
                             pipeline_rows_read(n, &s->layers[n->id], i, rows));
        if (!s->layers[n->id].writes_planes) fetch_before(s, task, n->id, rows);
    }
}

static ov_status_e fill_schedule(scheduler *s, size_t slice, size_t slices, arena *memory) {
    const graph *g = s->body;
    s->schedule->rings = arena_alloc(memory, g->node_count, sizeof(band_ring));
    if (!s->progress || !s->schedule->rings) return fail_no_memory();
    find_needed_rows(s, slice, slices);
    for (size_t i = g->output_count; i-- > 0;) {
        const size_t id = g->outputs[i].value->producer->id;
        TRY(compute_until(s, id, s->progress[id].rows.last));
    }
    place_rings(s);

    plan_fetches(s);
    if (!s->tasks) return OK;
    s->schedule->tasks = arena_copy(memory, s->tasks, s->schedule->task_count, sizeof *s->tasks);
    return s->schedule->tasks ? OK : fail_no_memory();
}

ov_status_e band_schedule_make(const graph *body, const layer *layers, size_t slice, size_t slices,
                               arena *memory, band_schedule *out) {
    *out = (band_schedule){0};
    scheduler s = {body, layers, mem_zalloc(body->node_count, sizeof(progress)), out, NULL, 0};
    const ov_status_e status = fill_schedule(&s, slice, slices, memory);
    mem_free(s.progress);
    mem_free(s.tasks);
    return status;
}
