/* Asynchronous requests. Nothing here depends on how long anything takes: a run is kept pending by
 * a gate in the log callback, which a failing run passes on its way. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "api_support.h"

static sem_t entered, released;

static void hold_run(const char *message) {
    (void)message;
    sem_post(&entered);
    sem_wait(&released);
}

static ov_compiled_model_t *compile_gated(const char *hint) {
    ov_compiled_model_t *compiled;
    MUST(ov_core_compile_model_from_file(core, "open_pair.onnx", "CPU", 6, &compiled, "LOG_LEVEL",
                                         "LOG_ERROR", "PERFORMANCE_HINT", hint,
                                         "INFERENCE_NUM_THREADS", "2"));
    return compiled;
}

/* Its first result is `first`. */
static ov_infer_request_t *good_request(ov_compiled_model_t *compiled, float first) {
    ov_infer_request_t *request;
    MUST(ov_compiled_model_create_infer_request(compiled, &request));
    feed(request, 0, DIMS(3), first);
    feed(request, 1, DIMS(3), 0);
    return request;
}

/* It occupies a stream until `released` is posted, and then fails. */
static ov_infer_request_t *held_request(ov_compiled_model_t *compiled) {
    ov_infer_request_t *request = good_request(compiled, 0);
    feed(request, 1, DIMS(4), 0);
    MUST(ov_infer_request_start_async(request));
    sem_wait(&entered);
    return request;
}

static void count_call(void *calls) { ++*(atomic_int *)calls; }

static void test_busy_and_cancel(void) {
    ov_compiled_model_t *compiled = compile_gated("LATENCY");
    ov_infer_request_t *held = held_request(compiled), *queued = good_request(compiled, 7);
    atomic_int calls = 0;
    const ov_callback_t callback = {count_call, &calls};
    ov_tensor_t *tensor = counting(DIMS(3), 0), *unused;
    ov_profiling_info_list_t profile;
    MUST(ov_infer_request_set_callback(queued, &callback));
    MUST(ov_infer_request_start_async(queued));
    for (int i = 0; i < 2; i++) {
        ov_infer_request_t *request = i ? held : queued;
        FAILS(ov_infer_request_start_async(request), REQUEST_BUSY, "running");
        FAILS(ov_infer_request_set_tensor(request, "a", tensor), REQUEST_BUSY, "running");
        FAILS(ov_infer_request_get_output_tensor(request, &unused), REQUEST_BUSY, "running");
        FAILS(ov_infer_request_set_callback(request, &callback), REQUEST_BUSY, "running");
        FAILS(ov_infer_request_get_profiling_info(request, &profile), REQUEST_BUSY, "running");
        FAILS(ov_infer_request_wait_for(request, i), RESULT_NOT_READY, "still running");
    }
    MUST(ov_infer_request_cancel(queued));
    FAILS(ov_infer_request_wait(queued), INFER_CANCELLED, "cancelled");
    FAILS(ov_infer_request_wait_for(queued, 0), INFER_CANCELLED, "cancelled");
    CHECK(calls == 1);

    MUST(ov_infer_request_start_async(queued));
    sem_post(&released);
    MUST(ov_infer_request_infer(queued));
    CHECK(calls == 2 && first_result(queued) == 7);
    FAILS(ov_infer_request_wait_for(held, INT64_MAX), PARAMETER_MISMATCH, "[4]");
    ov_tensor_free(tensor);
    ov_compiled_model_free(compiled);
    ov_infer_request_free(held);
    ov_infer_request_free(queued);
}

static void test_throughput_runs_side_by_side(void) {
    ov_compiled_model_t *compiled = compile_gated("THROUGHPUT");
    ov_infer_request_t *held = held_request(compiled), *other = good_request(compiled, 3);
    MUST(ov_infer_request_start_async(other));
    MUST(ov_infer_request_wait(other));
    CHECK(first_result(other) == 3);
    sem_post(&released);
    ov_infer_request_free(held);
    ov_infer_request_free(other);
    ov_compiled_model_free(compiled);
}

typedef struct script {
    ov_infer_request_t *request, *other;
    int calls;
    sem_t done;
    pthread_t starter;
} script;

static void restart_wait_and_free(void *args) {
    script *s = args;
    CHECK(!pthread_equal(pthread_self(), s->starter));
    MUST(ov_infer_request_wait(s->request));
    CHECK(first_result(s->request) == (float)s->calls);
    feed(s->request, 0, DIMS(3), (float)++s->calls);
    MUST(ov_infer_request_start_async(s->request));
    if (s->calls % 2 == 0) {
        MUST(ov_infer_request_wait(s->request));
        CHECK(first_result(s->request) == (float)s->calls);
        MUST(ov_infer_request_start_async(s->other));
        MUST(ov_infer_request_infer(s->other));
    }
    if (s->calls < 101) return;
    ov_infer_request_free(s->other);
    ov_infer_request_free(s->request);
    sem_post(&s->done);
}

static void test_calls_inside_the_callback(void) {
    ov_compiled_model_t *compiled = compile_gated("LATENCY");
    static script s;
    static atomic_int other_calls;
    static const ov_callback_t callback = {restart_wait_and_free, &s},
                               other = {count_call, &other_calls};
    s = (script){good_request(compiled, 0), good_request(compiled, 0), .starter = pthread_self()};
    sem_init(&s.done, 0, 0);
    ov_compiled_model_free(compiled);
    MUST(ov_infer_request_set_callback(s.request, &callback));
    MUST(ov_infer_request_set_callback(s.other, &other));
    MUST(ov_infer_request_start_async(s.request));
    sem_wait(&s.done);
    CHECK(s.calls == 101);
}

static void restart(void *request) { (void)ov_infer_request_start_async(request); }

static void test_free_ends_an_endless_chain(void) {
    ov_compiled_model_t *compiled = compile_gated("LATENCY");
    for (int i = 0; i < 50; i++) {
        ov_infer_request_t *request = good_request(compiled, 0);
        const ov_callback_t callback = {restart, request};
        MUST(ov_infer_request_set_callback(request, &callback));
        MUST(ov_infer_request_start_async(request));
        if (i % 2) MUST(ov_infer_request_wait(request));
        ov_infer_request_free(request);
        if (i % 10 == 0) ov_shutdown();
    }
    ov_compiled_model_free(compiled);
}

enum { THREADS = 4, ROUNDS = 300 };
static int unguarded_calls; /* the callbacks of one model never overlap */

static void count_unguarded(void *unused) {
    (void)unused;
    const int before = unguarded_calls;
    sched_yield();
    unguarded_calls = before + 1;
}

static void *hammer(void *compiled) {
    ov_infer_request_t *request = good_request(compiled, 0);
    const ov_callback_t callback = {count_unguarded, NULL};
    MUST(ov_infer_request_set_callback(request, &callback));
    for (int i = 0; i < ROUNDS; i++) {
        feed(request, 0, DIMS(3), (float)i);
        MUST(ov_infer_request_start_async(request));
        if (i % 3 == 0) MUST(ov_infer_request_cancel(request));
        const ov_status_e status = ov_infer_request_wait(request);
        CHECK(status == OK ? first_result(request) == (float)i
                           : status == INFER_CANCELLED && i % 3 == 0);
    }
    ov_infer_request_free(request);
    return NULL;
}

static void test_many_threads(void) {
    ov_compiled_model_t *compiled = compile_gated("THROUGHPUT");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, hammer, compiled) == 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    CHECK(unguarded_calls == THREADS * ROUNDS);
    ov_compiled_model_free(compiled);
}

static void expect_success(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void test_fork(void) {
    ov_compiled_model_t *compiled = compile_gated("LATENCY");
    ov_infer_request_t *held = held_request(compiled), *queued = good_request(compiled, 5);
    MUST(ov_infer_request_start_async(queued));
    const pid_t child = fork();
    if (child == 0) {
        CHECK(ov_infer_request_wait(queued) == INFER_CANCELLED);
        CHECK(ov_infer_request_wait(held) == INFER_CANCELLED);
        FAILS(ov_infer_request_infer(held), UNEXPECTED, "forked");
        ov_infer_request_free(held);
        MUST(ov_infer_request_start_async(queued));
        MUST(ov_infer_request_wait(queued));
        _Exit(first_result(queued) != 5);
    }
    expect_success(child);
    sem_post(&released);
    MUST(ov_infer_request_wait(queued));
    ov_infer_request_free(held);
    ov_infer_request_free(queued);
    ov_compiled_model_free(compiled);
}

static ov_infer_request_t *pending[4];

/* It is registered first, so it runs after the library has wound its work up. */
static void check_nothing_is_pending(void) {
    for (size_t i = 0; i < COUNT(pending); i++) {
        CHECK(ov_infer_request_wait_for(pending[i], 0) != RESULT_NOT_READY);
        CHECK(ov_infer_request_start_async(pending[i]) == INFER_CANCELLED);
        ov_infer_request_free(pending[i]);
    }
}

static void leave_work_pending(void) {
    ov_compiled_model_t *compiled = compile_file("slow.onnx");
    for (size_t i = 0; i < COUNT(pending); i++) {
        MUST(ov_compiled_model_create_infer_request(compiled, &pending[i]));
        feed(pending[i], 0, DIMS(256, 256), 0);
    }
    for (size_t i = 0; i < COUNT(pending); i++) MUST(ov_infer_request_start_async(pending[i]));
    ov_compiled_model_free(compiled);
}

int main(int argc, char **argv) {
    CHECK(setenv("PYOV_MAX_THREADS", "4", 1) == 0);
    start(argc, argv);
    CHECK(atexit(check_nothing_is_pending) == 0);
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    ov_util_set_log_callback(hold_run);
    test_fork();
    test_busy_and_cancel();
    test_throughput_runs_side_by_side();
    test_calls_inside_the_callback();
    test_free_ends_an_endless_chain();
    test_many_threads();
    leave_work_pending();
    ov_core_free(core);
    return 0;
}
