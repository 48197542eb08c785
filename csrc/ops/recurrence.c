#include "ops/recurrence.h"

#include <string.h>

#include "base/memory.h"
#include "base/shape.h"
#include "base/threads.h"
#include "ops/gemm.h"

enum {
    MOST_TASK_ROWS = 96,
    /* Enough rows for the projection to run at the pace of arithmetic, not of its weights. */
    CHUNK_ROWS = 192,
    /* Beyond this, the recurrent weights may not stay in a core's own cache from step to step. */
    CACHED_WEIGHTS = 384 << 10,
    SWEEP_COLUMNS = 8 * GEMM_PANEL,
};

/* Each direction's packed weights are W, R and B in turn. Every gate is padded to whole panels. */
static size_t width_of(const recurrence *r) { return r->cells[0].width; }
static size_t columns_of(const recurrence *r) { return r->gates * width_of(r); }
static size_t direction_count(const recurrence *r) {
    return columns_of(r) * (r->features + r->hidden) + recurrence_biases(r) * width_of(r);
}

bool recurrence_packed_count(const recurrence *r, size_t *count) {
    size_t most;
    if (!checked_mul(columns_of(r), r->features + r->hidden + 2, &most) || most > MAX_ELEMENTS)
        return false;
    *count = r->directions * direction_count(r);
    return true;
}

static float *pack_gates(const recurrence *r, const float *from, size_t depth, float *to) {
    for (size_t gate = 0; depth && gate < r->gates; gate++)
        gemm_kernels_get()->pack(depth, r->hidden, from + gate * r->hidden * depth, 1, depth,
                                 to + gate * width_of(r) * depth, depth * GEMM_PANEL);
    return to + columns_of(r) * depth;
}

void recurrence_pack(const recurrence *r, const float *w, const float *recurrent, const float *bias,
                     float *packed) {
    const size_t rows = r->gates * r->hidden;
    for (size_t d = 0; d < r->directions; d++) {
        packed = pack_gates(r, w + d * rows * r->features, r->features, packed);
        packed = pack_gates(r, recurrent + d * rows * r->hidden, r->hidden, packed);
        for (size_t gate = 0; gate < recurrence_biases(r); gate++) {
            memset(packed, 0, width_of(r) * sizeof *packed);
            memcpy(packed, bias, r->hidden * sizeof *packed);
            packed += width_of(r);
            bias += r->hidden;
        }
    }
}

static size_t task_count(const recurrence *r) {
    return r->directions * div_up(r->batch, r->task_rows);
}

size_t recurrence_plan(recurrence *r, int threads) {
    const size_t shares = div_up((size_t)threads, r->directions);
    const size_t blocks = round_up(div_up(r->batch, MOST_TASK_ROWS), shares);
    r->task_rows = div_up(r->batch, blocks);
    r->chunk_steps = max_size(min_size(CHUNK_ROWS / r->task_rows, r->time), 1);
    r->task_bytes =
        r->task_rows * (3 * width_of(r) + r->chunk_steps * columns_of(r)) * sizeof(float);
    return r->task_bytes * (task_count(r) > 1 ? (size_t)threads : 1);
}

typedef struct task_row {
    size_t index, length;
} task_row;

/* Rows are sorted longest first, so those still running at a step come before the others. */
typedef struct task {
    const recurrence *r;
    const recurrence_data *data;
    const cell *cell;
    size_t direction, row_count;
    bool reverse;
    int threads;
    const float *w, *recurrent, *bias;
    float *states[2], *spare, *gates;
    task_row rows[MOST_TASK_ROWS];
} task;

static size_t time_of(const task *t, size_t row, size_t step) {
    return t->reverse ? t->rows[row].length - 1 - step : step;
}

static size_t rows_at(const task *t, size_t step, size_t before) {
    while (before && t->rows[before - 1].length <= step) before--;
    return before;
}

/* Where a row of this task is among the [batch, direction] rows of a state or of Y. */
static size_t place_of(const task *t, size_t row) {
    return t->rows[row].index * t->r->directions + t->direction;
}

/* Starts the gates' sums for steps first..last-1, one step's rows after another's. */
static void project(const task *t, size_t first, size_t last) {
    const recurrence *r = t->r;
    const float *inputs[CHUNK_ROWS];
    size_t count = 0, running = t->row_count;
    for (size_t step = first; step < last; step++) {
        running = rows_at(t, step, running);
        for (size_t row = 0; row < running; row++)
            inputs[count++] =
                t->data->x + (t->rows[row].index * r->time + time_of(t, row, step)) * r->features;
    }
    gemm_run(&(gemm){.m = count,
                     .n = columns_of(r),
                     .k = r->features,
                     .a_rows = inputs,
                     .taps = 1,
                     .b = t->w,
                     .b_panel_stride = r->features * GEMM_PANEL,
                     .b_row_stride = GEMM_PANEL,
                     .bias = t->bias,
                     .c = t->gates,
                     .c_stride = columns_of(r)},
             t->threads);
}

/* `state` times the recurrent weights of some gates, added to those gates' sums. */
static gemm recurrent_product(const task *t, size_t rows, const float *state, size_t first_gate,
                              size_t gate_count, float *gates) {
    const recurrence *r = t->r;
    const size_t first = first_gate * width_of(r);
    return (gemm){.m = rows,
                  .n = gate_count * width_of(r),
                  .k = r->hidden,
                  .a = state,
                  .a_stride = width_of(r),
                  .b = t->recurrent + first * r->hidden,
                  .b_panel_stride = r->hidden * GEMM_PANEL,
                  .b_row_stride = GEMM_PANEL,
                  .residual = gates + first,
                  .residual_stride = columns_of(r),
                  .c = gates + first,
                  .c_stride = columns_of(r)};
}

/* The products of one step, which do not depend on one another. Each thread has the same share of
 * their columns at every step and sweeps it to and fro, so it starts on what is still in cache. */
typedef struct sweep {
    const gemm *products;
    size_t count, shares;
    bool backward;
} sweep;

static void sweep_product(const sweep *s, const gemm *g, size_t share) {
    const size_t strips = div_up(g->n, SWEEP_COLUMNS);
    const size_t first = strips * share / s->shares, last = strips * (share + 1) / s->shares;
    const size_t at_once = s->backward ? 1 : last - first;
    for (size_t end = last; end > first; end -= at_once) {
        const size_t column = (end - at_once) * SWEEP_COLUMNS;
        const gemm part =
            gemm_part(g, 0, g->m, column, min_size(end * SWEEP_COLUMNS, g->n) - column);
        gemm_kernels_get()->multiply(&part);
    }
}

static void sweep_shares(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const sweep *s = context;
    for (size_t share = first; share < last; share++)
        for (size_t i = 0; i < s->count; i++)
            sweep_product(s, &s->products[s->backward ? s->count - 1 - i : i], share);
}

/* Nanoseconds to multiply `rows` by one weight. With few, the time goes into reading it. */
static double weight_cost(size_t rows) { return 0.02 + 0.007 * (double)rows; }

HOT static void multiply(const task *t, const gemm *products, size_t count, size_t step) {
    size_t weights = 0;
    for (size_t i = 0; i < count; i++) weights += products[i].n * products[i].k;
    const bool large = weights * sizeof(float) > CACHED_WEIGHTS;
    const size_t shares =
        large ? min_size((size_t)t->threads, div_up(products->n, SWEEP_COLUMNS)) : 1;
    parallel_for(t->threads, shares, weight_cost(products->m) * (double)weights / (double)shares,
                 sweep_shares, &(sweep){products, count, shares, large && step % 2});
}

static void advance_gru(const task *t, size_t step, size_t rows, float *gates) {
    const cell_kernels *kernels = cell_kernels_get();
    const bool linear = t->r->linear_before_reset;
    float *h = t->states[0];
    gemm products[] = {recurrent_product(t, rows, h, 0, 2, gates),
                       recurrent_product(t, rows, linear ? h : t->spare, 2, 1, gates)};
    gemm *candidate = &products[1];
    if (linear) {
        candidate->bias = t->bias + columns_of(t->r);
        candidate->residual = NULL;
        candidate->c = t->spare;
        candidate->c_stride = width_of(t->r);
        multiply(t, products, 2, step);
    } else {
        multiply(t, products, 1, step);
        kernels->gru_reset(t->cell, rows, gates, h, t->spare);
        multiply(t, candidate, 1, step);
    }
    kernels->gru(t->cell, rows, gates, linear ? t->spare : NULL, h);
}

HOT static void advance(const task *t, size_t step, size_t rows, float *gates) {
    const recurrence *r = t->r;
    float *h = t->states[0];
    if (r->type == CELL_GRU) {
        advance_gru(t, step, rows, gates);
    } else {
        const gemm all = recurrent_product(t, rows, h, 0, r->gates, gates);
        multiply(t, &all, 1, step);
        if (r->type == CELL_LSTM)
            cell_kernels_get()->lstm(t->cell, rows, gates, h, t->states[1]);
        else
            cell_kernels_get()->rnn(t->cell, rows, gates, h);
    }
    for (size_t row = 0; row < rows; row++)
        memcpy(t->data->y + (place_of(t, row) * r->time + time_of(t, row, step)) * r->hidden,
               h + row * width_of(r), r->hidden * sizeof *h);
}

HOT static void list_rows(task *t, size_t first) {
    for (size_t i = 0; i < t->row_count; i++) {
        const task_row row = {
            first + i, (size_t)element_get_int(t->data->length_type, t->data->lengths, first + i)};
        size_t at = i;
        for (; at && t->rows[at - 1].length < row.length; at--) t->rows[at] = t->rows[at - 1];
        t->rows[at] = row;
    }
}

static void load_states(const task *t) {
    const size_t hidden = t->r->hidden, width = width_of(t->r);
    for (size_t i = 0; i < 2 && t->data->states[i]; i++)
        for (size_t row = 0; row < t->row_count; row++) {
            float *to = t->states[i] + row * width;
            memcpy(to, t->data->states[i] + place_of(t, row) * hidden, hidden * sizeof *to);
            memset(to + hidden, 0, (width - hidden) * sizeof *to);
        }
}

static void finish_rows(const task *t) {
    const size_t hidden = t->r->hidden, time = t->r->time;
    for (size_t row = 0; row < t->row_count; row++) {
        const size_t length = t->rows[row].length, place = place_of(t, row);
        if (length < time)
            memset(t->data->y + (place * time + length) * hidden, 0,
                   (time - length) * hidden * sizeof(float));
        for (size_t i = 0; i < 2; i++)
            if (t->data->last_states[i])
                memcpy(t->data->last_states[i] + place * hidden,
                       t->states[i] + row * width_of(t->r), hidden * sizeof(float));
    }
}

HOT static void run_task(const task *t) {
    const size_t steps = t->rows[0].length;
    size_t running = t->row_count;
    load_states(t);
    for (size_t first = 0; first < steps; first += t->r->chunk_steps) {
        const size_t last = min_size(first + t->r->chunk_steps, steps);
        project(t, first, last);
        float *gates = t->gates;
        for (size_t step = first; step < last; step++) {
            running = rows_at(t, step, running);
            advance(t, step, running, gates);
            gates += running * columns_of(t->r);
        }
    }
    finish_rows(t);
}

typedef struct job {
    const recurrence *r;
    const recurrence_data *data;
    int threads; /* for each task */
} job;

static void run_tasks(const void *context, size_t first, size_t last, int worker) {
    const job *j = context;
    const recurrence *r = j->r;
    const size_t blocks = div_up(r->batch, r->task_rows), state = r->task_rows * width_of(r);
    task t;
    t.r = r;
    t.data = j->data;
    t.threads = j->threads;
    t.states[0] = (float *)((char *)j->data->scratch + (size_t)worker * r->task_bytes);
    t.states[1] = t.states[0] + state;
    t.spare = t.states[1] + state;
    t.gates = t.spare + state;
    for (size_t item = first; item < last; item++) {
        const size_t first_row = item % blocks * r->task_rows;
        t.direction = item / blocks;
        t.cell = &r->cells[t.direction];
        t.reverse = r->reverse && t.direction + 1 == r->directions;
        t.row_count = min_size(r->task_rows, r->batch - first_row);
        t.w = j->data->packed + t.direction * direction_count(r);
        t.recurrent = t.w + columns_of(r) * r->features;
        t.bias = t.recurrent + columns_of(r) * r->hidden;
        list_rows(&t, first_row);
        run_task(&t);
    }
}

ov_status_e recurrence_run(const recurrence *r, const recurrence_data *data, int threads) {
    for (size_t i = 0; i < r->batch; i++) {
        const int64_t length = element_get_int(data->length_type, data->lengths, i);
        if (length < 0 || (size_t)length > r->time)
            return fail(OUT_OF_BOUNDS, "sequence %zu has length %" PRId64 ", expected 0 to %zu", i,
                        length, r->time);
    }
    const size_t tasks = task_count(r);
    if (tasks == 1) {
        run_tasks(&(job){r, data, threads}, 0, 1, 0);
        return OK;
    }
    const double cost = (double)r->time * (double)direction_count(r) * weight_cost(r->task_rows);
    parallel_for(threads, tasks, cost, run_tasks, &(job){r, data, 1});
    return OK;
}
