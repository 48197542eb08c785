/* Several threads at once compile one model, and run and cancel requests of one compiled model,
 * each on several threads of the pool. It is meant for ThreadSanitizer. */
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "base/threads.h"
#include "cases.h"

enum { CALLERS = 3, ROUNDS = 4 };

static const compile_options options = {.threads = 3, .precision = F32};

typedef struct caller {
    const graph *model, *values;
    request *request; /* of the shared model */
    request *own;     /* of a model that this caller compiled */
    atomic_bool cancellable, done;
    ov_status_e status;
} caller;

static ov_status_e compile_and_run(caller *c) {
    compiled_model *compiled;
    TRY(compiled_model_create(c->model, &options, &compiled));
    const ov_status_e status = request_create(compiled, &c->own);
    compiled_model_release(compiled);
    TRY(status);
    TRY(bind_inputs(c->own, c->values));
    return request_infer(c->own);
}

static ov_status_e run_rounds(caller *c) {
    TRY(bind_inputs(c->request, c->values));
    TRY(request_infer(c->request));
    TRY(compile_and_run(c));
    for (int finished = 0; finished < ROUNDS;) {
        c->request->cancelled = false;
        c->cancellable = finished % 2;
        const ov_status_e status = request_infer(c->request);
        if (status == INFER_CANCELLED) {
            finished += finished % 2;
            continue;
        }
        TRY(status);
        if (!same_results(c->request, c->own)) return fail(GENERAL_ERROR, "the results differ");
        finished++;
    }
    return OK;
}

static void *call(void *argument) {
    caller *c = argument;
    c->status = run_rounds(c);
    if (c->status != OK) printf("%s\n", error_message());
    c->done = true;
    return NULL;
}

static ov_status_e run_callers(caller *callers) {
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        if (pthread_create(&threads[i], NULL, call, &callers[i]) != 0) abort();
    ov_status_e status = OK;
    for (int i = 0; i < CALLERS; i++) {
        for (; !callers[i].done; sched_yield())
            for (int k = 0; k < CALLERS; k++)
                if (atomic_exchange(&callers[k].cancellable, false))
                    callers[k].request->cancelled = true;
        pthread_join(threads[i], NULL);
        if (callers[i].status != OK) status = fail(callers[i].status, "caller %d failed", i);
    }
    return status;
}

static ov_status_e check_model(const char *path) {
    graph *model = NULL, *values = NULL;
    compiled_model *shared = NULL;
    caller callers[CALLERS] = {0};
    ov_status_e status = read_graph(path, &model);
    if (status == OK) status = read_values(path, &values);
    if (status == OK) status = compiled_model_create(model, &options, &shared);
    for (int i = 0; status == OK && i < CALLERS; i++) {
        callers[i].model = model;
        callers[i].values = values;
        status = request_create(shared, &callers[i].request);
    }
    compiled_model_release(shared);
    if (status == OK) status = run_callers(callers);
    for (int i = 0; i < CALLERS; i++) {
        request_free(callers[i].request);
        request_free(callers[i].own);
    }
    graph_release(model);
    graph_release(values);
    return status;
}

static atomic_int arrived, rounded_up;

/* Each item waits for the other, so that a worker takes one. */
static void divide(const void *context, size_t first, size_t last, int worker) {
    (void)context, (void)first, (void)last, (void)worker;
    for (arrived++; arrived % 2;) sched_yield();
    volatile float one = 1;
    rounded_up += one + 1e-20F > 1;
}

static bool workers_round_as_the_caller(void) {
    parallel_for(2, 2, 1e6, divide, NULL);
    fesetround(FE_UPWARD);
    parallel_for(2, 2, 1e6, divide, NULL);
    fesetround(FE_TONEAREST);
    return rounded_up == 2;
}

int main(int argc, char **argv) {
    setenv("PYOV_NUM_THREADS", "8", 1); /* so that the callers need not divide the cores */
    if (!workers_round_as_the_caller()) return printf("a worker rounds in its own way\n");
    return check_cases(argc, argv, check_model);
}
