/* The calls of pyov/loom.h on weavers. A result is its weaver's mark plus the index of its value.
 */
#include "api/loom_handles.h"
#include "loom/runner.h"

struct pyov_weaver {
    schedule schedule;
    _Atomic int64_t mark;
    atomic_flag busy;
    run_report last_run;
};

/* Marks are far apart, and far from the small numbers that a caller might pass by mistake. */
static int64_t new_mark(void) {
    static atomic_uint serial;
    return (int64_t)(1U << 30 | (++serial * 0x9e3779b1U) % (1U << 30)) << 32;
}

static ov_status_e enter(pyov_weaver_t *w) {
    if (!atomic_flag_test_and_set_explicit(&w->busy, memory_order_acquire)) return OK;
    return fail(REQUEST_BUSY, "another thread is using the weaver");
}

static ov_status_e leave(pyov_weaver_t *w, ov_status_e status) {
    atomic_flag_clear_explicit(&w->busy, memory_order_release);
    return status;
}

/* The same, with the last value as the result of a success. */
static ov_status_e leave_with_last(pyov_weaver_t *w, ov_status_e status, pyov_result_t *result) {
    if (status == OK) *result = w->mark + (int64_t)w->schedule.used.values - 1;
    return leave(w, status);
}

/* `count` is how many values there were when the caller entered. */
static inline ov_status_e find_value(const pyov_weaver_t *w, size_t count, size_t position,
                                     pyov_result_t result, uint32_t *value) {
    const uint64_t index = (uint64_t)result - (uint64_t)w->mark;
    *value = (uint32_t)index;
    if (index < count) return OK;
    return fail(INVALID_C_PARAM, "argument %zu: it is not a result of this weaver", position);
}

HOT static ov_status_e find_values(const pyov_weaver_t *w, size_t code,
                                   const pyov_result_t *results, size_t count, uint32_t *values) {
    for (size_t i = 0; i < count; i++) {
        const ov_status_e status =
            find_value(w, w->schedule.used.values, i, results[i], &values[i]);
        if (status != OK) return record_blame(w->schedule.loom, code, status);
    }
    return OK;
}

ov_status_e pyov_weaver_create(const pyov_loom_t *handle, pyov_weaver_t **weaver) {
    NEED(handle, weaver);
    pyov_weaver_t *w = *weaver = mem_zalloc(1, sizeof *w);
    if (!w) return fail_no_memory();
    w->mark = new_mark();
    const ov_status_e status = schedule_open(&w->schedule, loom_of(handle));
    if (status == OK) return OK;
    pyov_weaver_free(w);
    *weaver = NULL;
    return status;
}

void pyov_weaver_free(pyov_weaver_t *weaver) {
    if (weaver) schedule_close(&weaver->schedule);
    mem_free(weaver);
}

ov_status_e pyov_weaver_clear(pyov_weaver_t *weaver) {
    NEED(weaver);
    TRY(enter(weaver));
    schedule_clear(&weaver->schedule);
    weaver->mark = new_mark();
    return leave(weaver, OK);
}

/* ---- Leaves ---- */

ov_status_e pyov_weaver_constant(pyov_weaver_t *weaver, size_t kind, const void *data,
                                 size_t byte_size, pyov_result_t *result) {
    NEED(weaver, result);
    if (byte_size) NEED(data);
    const loom *l = weaver->schedule.loom;
    TRY(check_index(kind, l->kind_count, "kind"));
    if (byte_size != l->kinds[kind].bytes)
        return fail(PARAMETER_MISMATCH, "expected %zu bytes for %s, got %zu", l->kinds[kind].bytes,
                    KIND_TEXT(&l->kinds[kind]), byte_size);
    TRY(enter(weaver));
    return leave_with_last(weaver, schedule_add_constant(&weaver->schedule, (uint32_t)kind, data),
                           result);
}

ov_status_e pyov_weaver_named(pyov_weaver_t *weaver, const char *name, pyov_result_t *result) {
    NEED(weaver, name, result);
    size_t index;
    TRY(loom_find_tensor(weaver->schedule.loom, name, &index));
    TRY(enter(weaver));
    *result = weaver->mark + (int64_t)index;
    return leave(weaver, OK);
}

static ov_status_e add_row(schedule *s, const char *input, int64_t row) {
    size_t index;
    uint32_t *payload;
    TRY(loom_find_input(s->loom, input, &index));
    if (row < 0 || row > UINT32_MAX)
        return fail(OUT_OF_BOUNDS, "the batch input '%s' can have no row %" PRId64, input, row);
    TRY(schedule_begin(s, RECORD_ROW, 2, &payload));
    payload[0] = (uint32_t)index;
    payload[1] = (uint32_t)row;
    return schedule_commit(s);
}

ov_status_e pyov_weaver_row(pyov_weaver_t *weaver, const char *input, int64_t row,
                            pyov_result_t *result) {
    NEED(weaver, input, result);
    TRY(enter(weaver));
    return leave_with_last(weaver, add_row(&weaver->schedule, input, row), result);
}

/* ---- Calls ---- */

static ov_status_e add_number(schedule *s, size_t position, uint32_t kind, int64_t number) {
    const type_shape *k = &s->loom->kinds[kind];
    int64_t element = number;
    bool holds = shape_count(&k->shape) == 1;
    if (holds && k->type != I64) {
        element_set_int(k->type, &element, 0, number);
        holds = element_get_int(k->type, &element, 0) == number && (k->type != U64 || number >= 0);
    }
    if (holds) return schedule_add_constant(s, kind, &element);
    return fail(PARAMETER_MISMATCH, "argument %zu: expected %s, got the number %" PRId64, position,
                KIND_TEXT(k), number);
}

static bool is_number(uint64_t numbers, size_t position) {
    return position < 64 && (numbers >> position & 1);
}

HOT static ov_status_e add_call(pyov_weaver_t *w, size_t index, const int64_t *arguments,
                                size_t count, uint64_t numbers) {
    schedule *s = &w->schedule;
    const loom_op *op = &s->loom->ops[index];
    const size_t before = s->used.values;
    const size_t filled = count == op->input_count ? count : 0; /* else the commit refuses it */
    ov_status_e status = OK;
    for (size_t i = 0; numbers && status == OK && i < filled; i++)
        if (is_number(numbers, i)) status = add_number(s, i, op->input_kinds[i], arguments[i]);
    uint32_t *payload = NULL;
    if (status == OK) status = schedule_begin(s, RECORD_CALL + index, count, &payload);
    for (size_t i = 0, constant = before; status == OK && i < filled; i++) {
        if (is_number(numbers, i))
            payload[i] = (uint32_t)constant++;
        else
            status = find_value(w, before, i, arguments[i], &payload[i]);
    }
    if (status != OK) return record_blame(s->loom, RECORD_CALL + index, status);
    return schedule_commit(s);
}

/* Gives the index of the first value, or a status. */
static int64_t record_call(pyov_weaver_t *w, size_t op, const int64_t *arguments, size_t count,
                           uint64_t numbers) {
    TRY(enter(w));
    schedule *s = &w->schedule;
    const schedule_extent before = s->used;
    const ov_status_e status = add_call(w, op, arguments, count, numbers);
    if (status != OK) s->used = before;
    const size_t first = s->used.values - s->loom->ops[op].output_count;
    return leave(w, status) == OK ? (int64_t)first : status;
}

int64_t pyov_weaver_record(pyov_weaver_t *weaver, size_t op, const void *arguments,
                           uint64_t numbers) {
    NEED(weaver, arguments);
    const loom *l = weaver->schedule.loom;
    TRY(check_index(op, l->op_count, "op"));
    return record_call(weaver, op, arguments, l->ops[op].input_count, numbers);
}

ov_status_e pyov_weaver_call(pyov_weaver_t *weaver, size_t op, const pyov_result_t *arguments,
                             size_t count, pyov_result_t *first) {
    NEED(weaver, first);
    if (count) NEED(arguments);
    TRY(check_index(op, weaver->schedule.loom->op_count, "op"));
    const int64_t answer = record_call(weaver, op, arguments, count, 0);
    if (answer < 0) return (ov_status_e)answer;
    *first = weaver->mark + answer;
    return OK;
}

static ov_status_e add_reduction(pyov_weaver_t *w, pyov_reduction_e how, int64_t kind,
                                 const pyov_result_t *values, size_t count) {
    schedule *s = &w->schedule;
    if (how < PYOV_REDUCE_SUM || how > PYOV_REDUCE_MAX)
        return fail(INVALID_C_PARAM, "there is no reduction %d", (int)how);
    if (kind == -1 && !count)
        return record_blame(s->loom, how,
                            fail(INVALID_C_PARAM, "with no values, it needs their type-shape"));
    if (kind != -1) TRY(check_index((size_t)kind, s->loom->kind_count, "kind"));
    uint32_t *payload;
    TRY(schedule_begin(s, how, min_size(count, MAX_WORDS) + 1, &payload));
    TRY(find_values(w, how, values, count, payload + 1));
    payload[0] = kind == -1 ? s->values[payload[1]].kind : (uint32_t)kind;
    return schedule_commit(s);
}

ov_status_e pyov_weaver_reduce(pyov_weaver_t *weaver, pyov_reduction_e how, int64_t kind,
                               const pyov_result_t *values, size_t count, pyov_result_t *result) {
    NEED(weaver, result);
    if (count) NEED(values);
    TRY(enter(weaver));
    return leave_with_last(weaver, add_reduction(weaver, how, kind, values, count), result);
}

ov_status_e pyov_weaver_call_forest(pyov_weaver_t *weaver, const pyov_forest_t *forest,
                                    pyov_result_t *firsts) {
    NEED(weaver, forest);
    if (forest->node_count) NEED(forest->node_rules, firsts);
    if (forest->edge_count) NEED(forest->edge_parents, forest->edge_children);
    for (size_t i = 0; i < forest->rule_count; i++) {
        NEED(forest->rules);
        for (size_t j = 0; j < forest->rules[i].column_count; j++) {
            NEED(forest->rules[i].columns);
            NEED(forest->rules[i].columns[j]);
        }
    }
    TRY(enter(weaver));
    const ov_status_e status = schedule_add_forest(&weaver->schedule, forest, firsts);
    for (size_t i = 0; i < forest->node_count; i++)
        firsts[i] = status == OK ? firsts[i] + weaver->mark : 0;
    return leave(weaver, status);
}

static ov_status_e add_outputs(pyov_weaver_t *w, const pyov_result_t *results, size_t count) {
    uint32_t *payload;
    TRY(schedule_begin(&w->schedule, RECORD_OUTPUTS, count, &payload));
    TRY(find_values(w, RECORD_OUTPUTS, results, count, payload));
    return schedule_commit(&w->schedule);
}

ov_status_e pyov_weaver_add_outputs(pyov_weaver_t *weaver, const pyov_result_t *results,
                                    size_t count) {
    NEED(weaver);
    if (count) NEED(results);
    TRY(enter(weaver));
    return leave(weaver, add_outputs(weaver, results, count));
}

/* ---- Whole schedules ---- */

ov_status_e pyov_weaver_get_info(pyov_weaver_t *weaver, pyov_weaver_info_t *info) {
    NEED(weaver, info);
    TRY(enter(weaver));
    const schedule_extent *used = &weaver->schedule.used;
    *info = (pyov_weaver_info_t){used->calls,
                                 used->outputs,
                                 used->depth,
                                 weaver->last_run.batches,
                                 weaver->last_run.value_bytes,
                                 weaver->mark};
    return leave(weaver, OK);
}

ov_status_e pyov_weaver_get_kind(pyov_weaver_t *weaver, pyov_result_t result, size_t *kind) {
    NEED(weaver, kind);
    TRY(enter(weaver));
    uint32_t value;
    const ov_status_e status = find_value(weaver, weaver->schedule.used.values, 0, result, &value);
    if (status == OK) *kind = weaver->schedule.values[value].kind;
    return leave(weaver, status);
}

ov_status_e pyov_weaver_serialize(pyov_weaver_t *weaver, ov_tensor_t **bytes) {
    NEED(weaver, bytes);
    TRY(enter(weaver));
    tensor *t;
    const ov_status_e status = schedule_serialize(&weaver->schedule, &t);
    *bytes = tensor_handle(t);
    return leave(weaver, status);
}

ov_status_e pyov_weaver_merge(pyov_weaver_t *weaver, const void *bytes, size_t byte_size) {
    NEED(weaver);
    if (byte_size) NEED(bytes);
    TRY(enter(weaver));
    return leave(weaver, schedule_merge(&weaver->schedule, bytes, byte_size, NULL));
}

ov_status_e pyov_weaver_run(pyov_weaver_t *weaver, const pyov_batch_input_t *inputs,
                            size_t input_count, pyov_poll_fn poll, pyov_outputs_t **outputs) {
    NEED(weaver, outputs);
    *outputs = NULL;
    TRY(enter(weaver));
    const schedule *s = &weaver->schedule;
    const tensor **stacks;
    output_set *made = NULL;
    ov_status_e status = batch_inputs_import(s->loom, inputs, input_count, &stacks);
    if (status == OK) status = outputs_for_schedule(s, &made);
    if (status == OK) status = schedule_run(s, stacks, made->addresses, poll, &weaver->last_run);
    mem_free((void *)stacks);
    if (status == OK)
        *outputs = &made->shown;
    else
        outputs_free(made);
    return leave(weaver, status);
}
