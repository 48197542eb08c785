/* Looms and batchers on the public API. With fault injection, each allocation also fails in turn.
 */
#include <pthread.h>
#include <pyov/batcher.h>
#include <sys/eventfd.h>

#include "api_support.h"
#ifdef PYOV_FAULT_INJECTION
#include "base/memory.h"
#endif

#define PASS(call)                                 \
    do {                                           \
        const ov_status_e pass_status = (call);    \
        if (pass_status != OK) return pass_status; \
    } while (0)

enum { CELL, LEAF }; /* ops are numbered by name */
enum { STATE_KIND, WIDTH = 4 };

static ov_compiled_model_t *leaf, *cell, *negate;
static ov_tensor_t *ones, *rows;
static pyov_loom_t *shared;

static ov_status_e create_loom(pyov_loom_t **made) {
    const pyov_loom_op_t ops[] = {{.name = "leaf", .model = leaf}, {.name = "cell", .model = cell}};
    const pyov_loom_tensor_t named = {"start", ones, NULL};
    const pyov_loom_input_t input = {"rows", {F32, DIMS(WIDTH), NULL}};
    return pyov_loom_create(&(pyov_loom_spec_t){ops, 2, &named, 1, &input, 1, 0}, made);
}

/* A chain of `length` cells over all sorts of leaf. The first element of its output is below. */
static ov_status_e record_chain(pyov_weaver_t *w, int length) {
    pyov_result_t parts[4], pair[2];
    const int64_t word = pyov_weaver_record(w, LEAF, &(int64_t){1}, 1);
    if (word < 0) return (ov_status_e)word;
    pyov_weaver_info_t info;
    MUST(pyov_weaver_get_info(w, &info));
    parts[0] = info.origin + word;
    PASS(pyov_weaver_named(w, "start", &parts[1]));
    PASS(pyov_weaver_row(w, "rows", 1, &parts[2]));
    PASS(pyov_weaver_constant(w, STATE_KIND, (float[WIDTH]){7}, sizeof(float[WIDTH]), &parts[3]));
    PASS(pyov_weaver_reduce(w, PYOV_REDUCE_SUM, -1, parts, 4, &pair[1]));
    pair[0] = parts[1];
    for (int i = 0; i < length; i++) PASS(pyov_weaver_call(w, CELL, pair, 2, &pair[1]));
    return pyov_weaver_add_outputs(w, &pair[1], 1);
}

static float chain_result(int length) { return 10 + 1 + 4 + 7 + 2 * (float)length; }

static float output_at(const pyov_outputs_t *outputs, size_t index) {
    pyov_tensor_info_t info;
    MUST(pyov_outputs_get(outputs, index, &info));
    return *(const float *)info.data;
}

static pyov_weaver_t *chain(int length) {
    pyov_weaver_t *w;
    MUST(pyov_weaver_create(shared, &w));
    MUST(record_chain(w, length));
    return w;
}

static ov_tensor_t *serialized(pyov_weaver_t *w) {
    ov_tensor_t *bytes;
    MUST(pyov_weaver_serialize(w, &bytes));
    return bytes;
}

static ov_tensor_t *serialized_chain(int length) {
    pyov_weaver_t *w = chain(length);
    ov_tensor_t *bytes = serialized(w);
    pyov_weaver_free(w);
    return bytes;
}

static ov_status_e run_and_check(pyov_weaver_t *w, const int *lengths, size_t count) {
    pyov_outputs_t *outputs;
    PASS(pyov_weaver_run(w, &(pyov_batch_input_t){"rows", rows}, 1, NULL, &outputs));
    CHECK(outputs->count == count);
    for (size_t i = 0; i < count; i++) CHECK(output_at(outputs, i) == chain_result(lengths[i]));
    pyov_outputs_free(outputs);
    return OK;
}

static void check_holds(pyov_weaver_t *w, const ov_tensor_t *expected) {
    ov_tensor_t *bytes = serialized(w);
    CHECK(size_of(bytes) == size_of(expected) &&
          memcmp(data_of(bytes), data_of(expected), size_of(bytes)) == 0);
    ov_tensor_free(bytes);
}

static void test_deep_chains_merge(void) {
    pyov_weaver_t *w = chain(3);
    ov_tensor_t *deep = serialized_chain(100000);
    MUST(pyov_weaver_merge(w, data_of(deep), size_of(deep)));
    MUST(run_and_check(w, (int[]){3, 100000}, 2));
    pyov_weaver_info_t info;
    MUST(pyov_weaver_get_info(w, &info));
    CHECK(info.depth == 100001 && info.batches == 100001 && info.value_bytes < 256);
    ov_tensor_free(deep);
    pyov_weaver_free(w);
}

static void test_refusals_change_nothing(void) {
    pyov_weaver_t *w = chain(2), *other = chain(2);
    ov_tensor_t *before = serialized(w);
    pyov_result_t own, foreign, unused;
    MUST(pyov_weaver_named(w, "start", &own));
    MUST(pyov_weaver_named(other, "start", &foreign));
    FAILS(pyov_weaver_call(w, CELL, (pyov_result_t[]){own, foreign}, 2, &unused), INVALID_C_PARAM,
          "op 'cell': argument 1");
    FAILS(pyov_weaver_call(w, CELL, &own, 1, &unused), PARAMETER_MISMATCH, "expected 2 arguments");
    FAILS(pyov_weaver_call(w, LEAF, &own, 1, &unused), PARAMETER_MISMATCH, "expected i64[]");
    FAILS(pyov_weaver_call(w, 2, &own, 1, &unused), OUT_OF_BOUNDS, "no op 2");
    FAILS(pyov_weaver_constant(w, STATE_KIND, "", 1, &unused), PARAMETER_MISMATCH, "16 bytes");
    FAILS(pyov_weaver_call(w, CELL, NULL, 2, &unused), INVALID_C_PARAM, "arguments");
    CHECK(pyov_weaver_record(w, CELL, (int64_t[]){own, 5}, 2) == PARAMETER_MISMATCH);
    for (size_t size = 0; size < size_of(before); size++)
        CHECK(pyov_weaver_merge(w, data_of(before), size) == NETWORK_NOT_READ);
    check_holds(w, before);
    ov_tensor_free(before);
    pyov_weaver_free(other);
    pyov_weaver_free(w);
}

static ov_status_e weave_forest(pyov_weaver_t *w) {
    ov_tensor_t *words;
    PASS(ov_tensor_create_from_host_ptr(I64, DIMS(2), (int64_t[]){2, 0}, &words));
    const pyov_forest_rule_t rules[] = {
        {.op = CELL}, {LEAF, (const ov_tensor_t *[]){words}, 1, PYOV_REDUCE_NONE}};
    const pyov_forest_t forest = {
        rules, 2, (int64_t[]){0, 1, 1}, 3, (int64_t[]){0, 0}, (int64_t[]){1, 2}, 2};
    pyov_result_t firsts[3];
    const ov_status_e status = pyov_weaver_call_forest(w, &forest, firsts);
    ov_tensor_free(words);
    PASS(status);
    PASS(pyov_weaver_add_outputs(w, firsts, 1));
    pyov_outputs_t *outputs;
    PASS(pyov_weaver_run(w, NULL, 0, NULL, &outputs));
    CHECK(output_at(outputs, 0) == 2 * 100 + 1);
    pyov_outputs_free(outputs);
    return OK;
}

static ov_status_e weave_from_nothing(void) {
    pyov_loom_t *l = NULL;
    pyov_weaver_t *w = NULL;
    ov_tensor_t *bytes = NULL;
    ov_status_e status = create_loom(&l);
    if (status == OK) status = pyov_weaver_create(l, &w);
    pyov_loom_free(l);
    if (status == OK) status = weave_forest(w);
    if (status == OK) status = pyov_weaver_clear(w);
    if (status == OK) status = record_chain(w, 20);
    if (status == OK) status = pyov_weaver_serialize(w, &bytes);
    if (status == OK) status = pyov_weaver_merge(w, data_of(bytes), size_of(bytes));
    if (status == OK) status = run_and_check(w, (int[]){20, 20}, 2);
    ov_tensor_free(bytes);
    pyov_weaver_free(w);
    return status;
}

/* ---- Batchers ---- */

enum { NEVER_US = 1000000000, CALLERS = 8, ROUNDS = 50 };

/* Two requests of different lengths, which wait for each other. */
static ov_status_e serve_padded_pair(void) {
    const pyov_padding_t padding = {&(pyov_padded_axis_t){.name = "L"}, 1, NULL, 1};
    pyov_batcher_t *b = NULL;
    pyov_job_t *jobs[2] = {0};
    float x[] = {1, 2, 3};
    ov_status_e status =
        pyov_batcher_create(negate, &padding, &(pyov_batcher_options_t){2, NEVER_US, 2, 1}, &b);
    for (int i = 0; status == OK && i < 2; i++) {
        ov_tensor_t *input = NULL;
        status = ov_tensor_create_from_host_ptr(F32, DIMS(1, 3 - i), x + i, &input);
        if (status == OK) status = pyov_job_create(b, (const ov_tensor_t *[]){input}, 1, &jobs[i]);
        if (status == OK) status = pyov_batcher_submit(b, jobs[i], -1, -1);
        ov_tensor_free(input);
    }
    for (int i = 0; status == OK && i < 2; i++) {
        const pyov_outputs_t *outputs;
        status = pyov_job_wait(jobs[i], -1, &outputs);
        CHECK(status != OK ||
              (output_at(outputs, 0) == -x[i] && size_of(outputs->tensors[0]) == 3U - i));
    }
    pyov_job_free(jobs[0]);
    pyov_batcher_free(b);
    pyov_job_free(jobs[1]);
    return status;
}

static pyov_job_t *chain_job(pyov_batcher_t *b, int length) {
    ov_tensor_t *bytes = serialized_chain(length);
    pyov_job_t *j;
    MUST(pyov_job_create_from_schedule(b, data_of(bytes), size_of(bytes),
                                       &(pyov_batch_input_t){"rows", rows}, 1, &j));
    ov_tensor_free(bytes);
    return j;
}

static void *call_repeatedly(void *b) {
    for (int length = 0; length < ROUNDS; length++) {
        pyov_job_t *j = chain_job(b, length);
        const pyov_outputs_t *outputs;
        MUST(pyov_batcher_submit(b, j, -1, -1));
        if (length % 5) {
            MUST(pyov_job_wait(j, -1, &outputs));
            CHECK(output_at(outputs, 0) == chain_result(length));
        }
        pyov_job_free(j);
    }
    return NULL;
}

static void test_many_callers(void) {
    pyov_batcher_t *b;
    MUST(pyov_batcher_create_for_loom(shared, &(pyov_batcher_options_t){100, 50, 3, 2}, &b));
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) CHECK(!pthread_create(&threads[i], NULL, call_repeatedly, b));
    for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);
    pyov_batcher_free(b);
}

static void test_the_life_of_a_job(void) {
    pyov_batcher_t *b, *other;
    const pyov_batcher_options_t patient = {1000, NEVER_US, 8, 1};
    MUST(pyov_batcher_create_for_loom(shared, &patient, &b));
    MUST(pyov_batcher_create_for_loom(shared, &patient, &other));
    pyov_job_t *drained = chain_job(b, 1), *late = chain_job(b, 2), *dropped = chain_job(other, 3);
    const pyov_outputs_t *outputs;
    const int notify = eventfd(0, EFD_NONBLOCK);
    eventfd_t count;
    FAILS(pyov_job_wait(drained, 0, &outputs), INFER_NOT_STARTED, "not been submitted");
    FAILS(pyov_batcher_submit(other, drained, 0, -1), INVALID_C_PARAM, "another batcher");
    FAILS(pyov_job_create(b, (const ov_tensor_t *[]){rows}, 1, &(pyov_job_t *){0}), INVALID_C_PARAM,
          "serves schedules");
    MUST(pyov_batcher_submit(b, drained, 0, notify));
    FAILS(pyov_batcher_submit(b, drained, 0, -1), INVALID_C_PARAM, "already");
    FAILS(pyov_job_wait(drained, 100, &outputs), RESULT_NOT_READY, "not ended");
    MUST(pyov_batcher_close(b));
    CHECK(eventfd_read(notify, &count) == 0 && count == 1);
    FAILS(pyov_batcher_submit(b, late, -1, -1), INFER_CANCELLED, "closed");
    MUST(pyov_batcher_submit(other, dropped, 0, -1));
    pyov_batcher_free(b);
    pyov_batcher_free(other);
    MUST(pyov_job_wait(drained, 0, &outputs));
    CHECK(output_at(outputs, 0) == chain_result(1));
    FAILS(pyov_job_wait(dropped, -1, &outputs), INFER_CANCELLED, "freed");
    pyov_job_free(drained);
    pyov_job_free(late);
    pyov_job_free(dropped);
    close(notify);
}

/* ---- Running out of memory ---- */

#ifdef PYOV_FAULT_INJECTION
static void test_a_merge_without_memory(void) {
    ov_tensor_t *added = serialized_chain(3000), *before = serialized_chain(1);
    size_t refusals = 0;
    for (size_t nth = 0, hits = 1; hits; nth++, refusals += hits) {
        pyov_loom_t *fresh; /* which has no spare memory */
        pyov_weaver_t *w;
        MUST(create_loom(&fresh));
        MUST(pyov_weaver_create(fresh, &w));
        pyov_loom_free(fresh);
        MUST(record_chain(w, 1));
        mem_fail_at(nth, false);
        const ov_status_e status = pyov_weaver_merge(w, data_of(added), size_of(added));
        hits = mem_fail_stop();
        CHECK(status == (hits ? NOT_ALLOCATED : OK));
        if (hits) {
            check_holds(w, before);
            MUST(pyov_weaver_merge(w, data_of(added), size_of(added)));
        }
        MUST(run_and_check(w, (int[]){1, 3000}, 2));
        pyov_weaver_free(w);
    }
    CHECK(refusals > 10);
    ov_tensor_free(added);
    ov_tensor_free(before);
}

/* A batcher tries a failed batch again in halves, so it may get over a single failure. */
static void walk_failures(ov_status_e (*scenario)(void), bool may_recover) {
    const size_t live = mem_live_blocks();
    for (int lasting = 0; lasting < 2; lasting++)
        for (size_t nth = 0, hits = 1; hits; nth++) {
            mem_fail_at(nth, lasting);
            const ov_status_e status = scenario();
            hits = mem_fail_stop();
            CHECK(status == (hits ? NOT_ALLOCATED : OK) || (may_recover && status == OK));
            CHECK(mem_live_blocks() == live);
        }
}
#endif

int main(int argc, char **argv) {
    start(argc, argv);
    leaf = compile_file("leaf.onnx");
    cell = compile_file("cell.onnx");
    negate = compile_file("negate.onnx");
    ones = counting(DIMS(WIDTH), 1);
    rows = counting(DIMS(2, WIDTH), 0);
    MUST(create_loom(&shared));
    test_deep_chains_merge();
    test_refusals_change_nothing();
    MUST(weave_from_nothing());
    MUST(serve_padded_pair());
    test_many_callers();
    test_the_life_of_a_job();
#ifdef PYOV_FAULT_INJECTION
    test_a_merge_without_memory();
    walk_failures(weave_from_nothing, false);
    walk_failures(serve_padded_pair, true);
#endif
    pyov_loom_free(shared);
    ov_tensor_free(ones);
    ov_tensor_free(rows);
    ov_compiled_model_free(leaf);
    ov_compiled_model_free(cell);
    ov_compiled_model_free(negate);
    ov_core_free(core);
    return 0;
}
