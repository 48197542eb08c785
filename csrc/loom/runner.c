/* A batch runs in blocks: gather the arguments, run the op, and put each result that has a reader
 * in a slot. A wave of blocks is shared among threads. How a batch is cut into blocks does not
 * depend on their number, so neither do the results. */
#include "loom/runner.h"

#include "base/clock.h"
#include "base/threads.h"
#include "loom/reduction.h"
#include "loom/slots.h"
#include "runtime/request.h"

enum {
    /* Reading more weights than this takes longer than planning for a new number of rows. */
    LIGHT_WEIGHT_BYTES = 2 << 20,
    /* A light op sees multiples of the step, or less than one step: few enough sizes for a request
     * to keep all their plans. */
    LIGHT_ROWS = 128,
    LIGHT_STEP = 16,
    LIGHT_BLOCK_BYTES = 512 << 10,
    HEAVY_ROWS = 144,
    HEAVY_BLOCK_BYTES = 16 << 20,
    BLOCKS_PER_THREAD = 4, /* in a wave */
    PREFETCH_ROWS = 8,
    PREFETCH_BYTES = 1024,
    KEPT_BYTES = 64 << 20,
    POLL_NANOSECONDS = 80 * 1000 * 1000,
};

/* What one thread works with. */
typedef struct lane {
    request **requests; /* for each op's `model` and then its `serial`, made at their first use */
    ov_status_e status;
    char *message;
} lane;

typedef struct runner {
    const loom *loom;
    agenda agenda;
    slot_pool slots;
    reducer reducer;
    size_t *cuts; /* where the blocks of a wave begin, and where the last one ends */
    lane lanes[];
} runner;

typedef struct wave {
    runner *runner;
    const schedule *schedule;
    const task *tasks;
    bool shared; /* each block has one thread, instead of all */
} wave;

void runner_free(runner *r) {
    if (!r) return;
    for (lane *n = r->lanes; n < r->lanes + r->loom->threads; n++) {
        for (size_t i = 0; n->requests && i < 2 * r->loom->op_count; i++)
            request_free(n->requests[i]);
        mem_free(n->requests);
    }
    agenda_clear(&r->agenda);
    slots_clear(&r->slots);
    reducer_clear(&r->reducer);
    mem_free(r->cuts);
    mem_free(r);
}

/* These two take no lock, which a fork could leave held. */
static runner *take_runner(loom *l) {
    for (size_t i = 0; i < IDLE_RUNNERS; i++) {
        runner *idle = l->idle[i] ? atomic_exchange(&l->idle[i], NULL) : NULL;
        if (idle) return idle;
    }
    runner *r = mem_zalloc(1, sizeof *r + (size_t)l->threads * sizeof(lane));
    if (!r) return NULL;
    r->loom = l;
    r->cuts = mem_alloc((size_t)l->threads * BLOCKS_PER_THREAD + 1, sizeof(size_t));
    if (r->cuts) return r;
    runner_free(r);
    return NULL;
}

static void leave_runner(loom *l, runner *r) {
    if (r->slots.allocated > KEPT_BYTES) slots_clear(&r->slots);
    if (agenda_bytes(&r->agenda) > KEPT_BYTES) agenda_clear(&r->agenda);
    for (size_t i = 0; i < IDLE_RUNNERS; i++)
        if (atomic_compare_exchange_strong(&l->idle[i], &(runner *){NULL}, r)) return;
    runner_free(r);
}

/* ---- Blocks ---- */

static bool is_light(const loom_op *op) { return op->weight_bytes <= LIGHT_WEIGHT_BYTES; }

static size_t next_block(const loom_op *op, size_t left) {
    const size_t fitting =
        (is_light(op) ? LIGHT_BLOCK_BYTES : HEAVY_BLOCK_BYTES) / max_size(op->row_bytes, 1);
    const size_t wanted = min_size(fitting, is_light(op) ? LIGHT_ROWS : HEAVY_ROWS);
    const size_t most = min_size(max_size(wanted, op->min_rows), op->max_rows);
    if (!is_light(op)) return div_up(left, div_up(left, most));
    const size_t rows = min_size(left, most), stepped = rows - rows % LIGHT_STEP;
    return stepped >= op->min_rows ? stepped : rows;
}

/* Rows lie anywhere, so the CPU cannot guess the next. It does follow a long one by itself. */
static inline void prefetch_row(const char *row, size_t bytes) {
    for (size_t at = 0; row && at < min_size(bytes, PREFETCH_BYTES); at += MEM_ALIGNMENT)
        __builtin_prefetch(row + at);
}

static inline const char *operand(const wave *w, const task *t, size_t input) {
    return w->runner->agenda.places[record_at(w->schedule, t->word)->payload[input]].address;
}

/* A model that takes more rows than there are gets the last one again. */
HOT static ov_status_e gather(const wave *w, const task *tasks, size_t count, size_t rows,
                              size_t input, tensor *to) {
    const loom *l = w->runner->loom;
    const type_shape *k = &l->kinds[l->ops[tasks->group].input_kinds[input]];
    const shape stacked = kind_stacked(k, rows);
    TRY(tensor_resize(to, &stacked));
    for (size_t row = 0; row < rows; row++) {
        if (row + PREFETCH_ROWS < count)
            prefetch_row(operand(w, &tasks[row + PREFETCH_ROWS], input), k->bytes);
        memcpy((char *)to->data + row * k->bytes,
               operand(w, &tasks[min_size(row, count - 1)], input), k->bytes);
    }
    return OK;
}

HOT static ov_status_e scatter(const wave *w, const task *tasks, size_t count, size_t rows,
                               size_t output, const tensor *from) {
    const loom *l = w->runner->loom;
    const type_shape *k = &l->kinds[l->ops[tasks->group].output_kinds[output]];
    const shape stacked = kind_stacked(k, rows);
    if (!shape_equal(&stacked, &from->shape))
        return fail(PARAMETER_MISMATCH, "output %zu: expected %s for %zu rows, got %s", output,
                    SHAPE_TEXT(&stacked), rows, SHAPE_TEXT(&from->shape));
    const place *places = w->runner->agenda.places + output;
    for (size_t row = 0; row < count; row++) {
        if (row + PREFETCH_ROWS < count)
            prefetch_row(places[tasks[row + PREFETCH_ROWS].first_value].address, k->bytes);
        char *address = places[tasks[row].first_value].address;
        if (address) memcpy(address, (const char *)from->data + row * k->bytes, k->bytes);
    }
    return OK;
}

HOT static ov_status_e run_block(const wave *w, lane *n, size_t block) {
    const loom *l = w->runner->loom;
    const task *tasks = w->tasks + w->runner->cuts[block];
    const loom_op *op = &l->ops[tasks->group];
    const size_t count = w->runner->cuts[block + 1] - w->runner->cuts[block];
    const size_t rows = max_size(count, op->min_rows);
    if (!n->requests) n->requests = mem_zalloc(2 * l->op_count, sizeof(request *));
    if (!n->requests) return fail_no_memory();
    request **kept = &n->requests[2 * tasks->group + w->shared];
    if (!*kept) TRY(request_create(w->shared ? op->serial : op->model, kept));
    request *r = *kept;
    for (size_t i = 0; i < op->input_count; i++)
        TRY(gather(w, tasks, count, rows, i, r->inputs[i]));
    TRY(request_infer(r));
    for (size_t i = 0; i < op->output_count; i++)
        TRY(scatter(w, tasks, count, rows, i, r->outputs[i]));
    return OK;
}

static void run_blocks(const void *context, size_t first, size_t last, int worker) {
    const wave *w = context;
    lane *n = &w->runner->lanes[worker];
    for (size_t block = first; block < last && n->status == OK; block++) {
        n->status = run_block(w, n, block);
        if (n->status != OK) n->message = mem_strdup(error_message());
    }
}

/* Makes a failure in any lane this thread's. */
static ov_status_e collect_failures(runner *r) {
    ov_status_e status = OK;
    for (lane *n = r->lanes; n < r->lanes + r->loom->threads; n++) {
        if (n->status == OK) continue;
        status = n->message ? fail(n->status, "%s", n->message) : fail_no_memory();
        mem_free(n->message);
        n->message = NULL;
        n->status = OK;
    }
    return status;
}

/* ---- Lifetimes ---- */

HOT static ov_status_e place_results(runner *r, const task *tasks, size_t count, size_t results) {
    for (const task *t = tasks; t < tasks + count; t++) {
        place *p = &r->agenda.places[t->first_value];
        for (const place *end = p + results; p < end; p++)
            if (p->readers && !p->address)
                TRY(slots_take(&r->slots, r->loom, p->kind, &p->address));
    }
    return OK;
}

HOT static void release_operands(runner *r, const schedule *s, const task *tasks, size_t count) {
    for (const task *t = tasks; t < tasks + count; t++) {
        const record *reader = record_at(s, t->word);
        for (size_t i = record_first_operand(reader); i < reader->length; i++) {
            place *p = &r->agenda.places[reader->payload[i]];
            if (--p->readers == 0) slots_give_back(&r->slots, p->kind, p->address);
        }
    }
}

/* ---- Batches ---- */

/* Runs the first `*done` of `count` calls. A heavy op has the threads to itself. */
static ov_status_e run_wave(runner *r, const schedule *s, const task *tasks, size_t count,
                            size_t *done) {
    const loom_op *op = &r->loom->ops[tasks->group];
    const int threads = is_light(op) ? op->model->options.threads : 1;
    const size_t most = threads > 1 ? (size_t)threads * BLOCKS_PER_THREAD : 1;
    size_t blocks = 0;
    for (r->cuts[0] = 0; blocks < most && r->cuts[blocks] < count; blocks++)
        r->cuts[blocks + 1] = r->cuts[blocks] + next_block(op, count - r->cuts[blocks]);
    *done = r->cuts[blocks];
    TRY(place_results(r, tasks, *done, op->output_count));
    /* Sharing whole blocks pays once there are two full ones. */
    const bool shared = blocks > 1 && r->cuts[2] == 2 * r->cuts[1];
    const double row_nanoseconds = (double)op->row_bytes / 16 + (double)op->weight_bytes / 512;
    parallel_for(shared ? threads : 1, blocks, row_nanoseconds * (double)r->cuts[1], run_blocks,
                 &(wave){r, s, tasks, shared});
    return collect_failures(r);
}

static ov_status_e run_reduction(runner *r, const schedule *s, const task *t) {
    TRY(place_results(r, t, 1, 1));
    const place *places = r->agenda.places;
    return reducer_run(&r->reducer, r->loom, record_at(s, t->word), places,
                       places[t->first_value].address);
}

static ov_status_e poll_when_due(pyov_poll_fn *poll, int64_t *due) {
    if (!*poll || clock_nanoseconds() < *due) return OK;
    const pyov_poll_e answer = (*poll)();
    if (answer == PYOV_POLL_NO_MORE) *poll = NULL;
    *due = clock_nanoseconds() + POLL_NANOSECONDS;
    return answer == PYOV_POLL_CANCEL ? fail(INFER_CANCELLED, "the run was cancelled") : OK;
}

static ov_status_e run_tasks(runner *r, const schedule *s, pyov_poll_fn poll, run_report *report) {
    const task *t = r->agenda.tasks, *const end = t + r->agenda.task_count;
    int64_t due = clock_nanoseconds() + POLL_NANOSECONDS;
    for (const task *batch_end = t; t < end;) {
        const bool reduces = t->group == r->loom->op_count;
        report->batches += t == batch_end && !reduces;
        if (t == batch_end)
            while (batch_end < end && batch_end->depth == t->depth && batch_end->group == t->group)
                batch_end++;
        size_t done = 1;
        const ov_status_e status =
            reduces ? run_reduction(r, s, t) : run_wave(r, s, t, (size_t)(batch_end - t), &done);
        if (status != OK) return record_blame(r->loom, record_at(s, t->word)->code, status);
        release_operands(r, s, t, done);
        t += done;
        if (!reduces) TRY(poll_when_due(&poll, &due));
    }
    return OK;
}

ov_status_e schedule_run(const schedule *s, const tensor *const *inputs, char *const *destinations,
                         pyov_poll_fn poll, run_report *report) {
    *report = (run_report){0};
    runner *r = take_runner(s->loom);
    if (!r) return fail_no_memory();
    ov_status_e status = slots_reset(&r->slots, s->loom->kind_count);
    if (status == OK) status = agenda_make(&r->agenda, s, inputs, destinations);
    if (status == OK) status = run_tasks(r, s, poll, report);
    for (size_t i = 0; status == OK && i < s->used.outputs; i++) {
        const place *p = &r->agenda.places[r->agenda.outputs[i]];
        if (p->address != destinations[i])
            memcpy(destinations[i], p->address, s->loom->kinds[p->kind].bytes);
    }
    report->value_bytes = r->slots.taken;
    leave_runner(s->loom, r);
    return status;
}
