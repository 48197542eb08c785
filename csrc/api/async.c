/* One lock guards everything here. Workers take two kinds of job from the lanes: a run, while its
 * model has a free stream, and a callback, while its model is calling no other. A callback holds no
 * stream, so it may block, even on a run that it has just started. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "api/handles.h"
#include "base/clock.h"

/* Waking a thread takes longer than a small model runs, so both sides poll this long first. */
enum { POLL_NANOSECONDS = 30000 };
#define FOREVER INT64_MAX

typedef struct async_link {
    struct async_link *next;
    ov_infer_request_t *request;
} async_link;

typedef struct async_state {
    async_link run_link, callback_link;
    const ov_callback_t *callback;
    size_t started, finished; /* runs */
    size_t due;               /* finished runs whose callback has not been entered */
    ov_status_e status;       /* of the last finished run */
    char *message;
    int sleepers;
    atomic_uint changes;
    bool dying, orphaned; /* being freed; by its callback's worker */
} async_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_came, request_changed;
static async_lane *lanes;
static struct {
    int total, asleep;
    int coming; /* are starting, polling or woken, and will look for a job without being told */
    int wakeups;
    bool retiring, exiting;
} workers;
static atomic_uint offers; /* changes when a polling worker should look again */
static _Thread_local ov_infer_request_t *in_callback_of;
static _Thread_local bool in_run;

/* Lets go of the lock until `counter` changes or the time is up. */
static void poll_for_change(const atomic_uint *counter, int64_t deadline) {
    const unsigned seen = *counter;
    pthread_mutex_unlock(&lock);
    while (*counter == seen && clock_nanoseconds() < deadline) sched_yield();
    while (pthread_mutex_trylock(&lock) != 0)
        if (clock_nanoseconds() >= deadline) {
            pthread_mutex_lock(&lock);
            break;
        }
}

static void queue_push(async_queue *q, async_link *link) {
    link->next = NULL;
    *(q->last ? &q->last->next : &q->first) = link;
    q->last = link;
    q->length++;
}

static void queue_remove(async_queue *q, async_link *link) {
    async_link *before = NULL, **at = &q->first;
    for (; *at != link; at = &before->next) before = *at;
    *at = link->next;
    if (q->last == link) q->last = before;
    q->length--;
}

static async_lane *lane_of(const ov_infer_request_t *r) { return &r->owner->lane; }

static void announce(async_state *a) {
    a->changes++;
    if (a->sleepers > 0) pthread_cond_broadcast(&request_changed);
}

/* Waits for a change of the request, or spuriously. */
static void await_change(async_state *a, int64_t deadline) {
    const struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    a->sleepers++;
    if (deadline == FOREVER)
        pthread_cond_wait(&request_changed, &lock);
    else
        pthread_cond_timedwait(&request_changed, &lock, &until);
    a->sleepers--;
}

static void drop_callbacks(ov_infer_request_t *r) {
    async_state *a = r->async;
    if (a->due > 0) queue_remove(&lane_of(r)->callbacks, &a->callback_link);
    a->due = 0;
    announce(a);
}

/* Ends a run that is in `from`. On failure the message is this thread's. */
static void finish_run(ov_infer_request_t *r, async_queue *from, ov_status_e status) {
    async_state *a = r->async;
    queue_remove(from, &a->run_link);
    mem_free(a->message);
    a->message = status == OK ? NULL : mem_strdup(error_message());
    a->status = status;
    a->finished++;
    if (a->callback && !a->dying && !workers.exiting && a->due++ == 0)
        queue_push(&lane_of(r)->callbacks, &a->callback_link);
    r->state = RUN_IDLE;
    announce(a);
}

static ov_status_e fail_cancelled(void) {
    return fail(INFER_CANCELLED, "the inference was cancelled");
}

/* ---- Workers ---- */

static bool can_call(const async_lane *lane) { return lane->callbacks.first && !lane->calling; }
static bool can_run(const async_lane *lane) {
    return lane->waiting.first && lane->running.length < lane->streams;
}

static async_lane *lane_with_job(void) {
    async_lane *lane = lanes;
    while (lane && !can_call(lane) && !can_run(lane)) lane = lane->next;
    return lane;
}

static void *work(void *unused);

/* Sees that a worker is on its way if there is a job. Each worker that takes one calls this again.
 */
static void staff(void) {
    if (!lane_with_job()) return;
    offers++;
    if (workers.coming > 0) return;
    if (workers.asleep > 0) {
        workers.asleep--;
        workers.wakeups++;
        pthread_cond_signal(&work_came);
    } else {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, NULL) != 0) return;
        pthread_detach(thread);
        workers.total++;
    }
    workers.coming++;
}

static void run_next(async_lane *lane) {
    async_link *link = lane->waiting.first;
    ov_infer_request_t *r = link->request;
    queue_remove(&lane->waiting, link);
    queue_push(&lane->running, link);
    r->state = RUN_ASYNC;
    staff();
    pthread_mutex_unlock(&lock);
    in_run = true;
    ov_status_e status = request_infer(r->request);
    if (status != OK && status != INFER_CANCELLED)
        log_line(&r->owner->settings, LOG_ERROR, "an asynchronous run failed: %s", error_message());
    in_run = false;
    pthread_mutex_lock(&lock);
    if (status == OK && r->request->cancelled) status = fail_cancelled();
    finish_run(r, &lane->running, status);
    if (workers.exiting) pthread_cond_broadcast(&request_changed);
}

static void state_free(ov_infer_request_t *r) {
    mem_free(r->async->message);
    mem_free(r->async);
}

static void call_next(async_lane *lane) {
    ov_infer_request_t *r = lane->callbacks.first->request;
    async_state *a = r->async;
    const ov_callback_t callback = *a->callback;
    if (--a->due == 0) queue_remove(&lane->callbacks, &a->callback_link);
    lane->calling = in_callback_of = r;
    staff();
    pthread_mutex_unlock(&lock);
    callback.callback_func(callback.args);
    pthread_mutex_lock(&lock);
    lane->calling = in_callback_of = NULL;
    announce(a);
    if (!a->orphaned) return;
    pthread_mutex_unlock(&lock);
    state_free(r);
    infer_request_destroy(r);
    pthread_mutex_lock(&lock);
}

/* Returns once there may be a job, or when the workers retire. */
static void rest(void) {
    if (workers.coming == 0) {
        workers.coming++;
        poll_for_change(&offers, clock_nanoseconds() + POLL_NANOSECONDS);
        workers.coming--;
        if (lane_with_job()) return;
    }
    workers.asleep++;
    while (workers.wakeups == 0 && !workers.retiring) pthread_cond_wait(&work_came, &lock);
    if (workers.wakeups > 0) {
        workers.wakeups--;
        workers.coming--;
    } else {
        workers.asleep--;
    }
}

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    workers.coming--;
    for (async_lane *lane; (lane = lane_with_job()) || !workers.retiring;) {
        if (!lane)
            rest();
        else if (can_call(lane))
            call_next(lane);
        else
            run_next(lane);
    }
    workers.total--;
    pthread_cond_broadcast(&request_changed);
    pthread_mutex_unlock(&lock);
    return unused;
}

void ov_shutdown(void) {
    pthread_mutex_lock(&lock);
    while (workers.asleep + workers.coming > 0) {
        workers.retiring = true;
        pthread_cond_broadcast(&work_came);
        pthread_mutex_unlock(&lock);
        sched_yield();
        pthread_mutex_lock(&lock);
    }
    workers.retiring = false;
    pthread_mutex_unlock(&lock);
}

/* ---- The ends of a process ---- */

static void make_conditions(void) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&work_came, NULL);
    pthread_cond_init(&request_changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* Cancels what has not begun, callbacks included. */
static void lane_abandon(async_lane *lane) {
    while (lane->waiting.first)
        finish_run(lane->waiting.first->request, &lane->waiting, fail_cancelled());
    while (lane->callbacks.first) drop_callbacks(lane->callbacks.first->request);
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

static void after_fork_in_child(void) {
    make_conditions();
    workers.total = in_callback_of != NULL;
    workers.asleep = workers.coming = workers.wakeups = 0;
    workers.retiring = false;
    for (async_lane *lane = lanes; lane; lane = lane->next) {
        while (lane->running.first) {
            ov_infer_request_t *r = lane->running.first->request;
            finish_run(r, &lane->running, fail_cancelled());
            r->state = RUN_TORN;
        }
        lane_abandon(lane);
        if (lane->calling != in_callback_of) lane->calling = NULL;
    }
    pthread_mutex_unlock(&lock);
}

static size_t count_running(void) {
    size_t count = 0;
    for (const async_lane *lane = lanes; lane; lane = lane->next) count += lane->running.length;
    return count;
}

/* The program's tensors and callback arguments are about to die, so nothing may touch them again.
 * A signal handler may call exit on a thread that holds the lock, or that is itself in a run. */
static void at_exit(void) {
    const struct timespec patience = {.tv_sec = time(NULL) + 2};
    if (pthread_mutex_timedlock(&lock, &patience) != 0) return;
    workers.exiting = true;
    for (async_lane *lane = lanes; lane; lane = lane->next) {
        lane_abandon(lane);
        for (async_link *link = lane->running.first; link; link = link->next)
            link->request->request->cancelled = true;
    }
    while (count_running() > (size_t)in_run) pthread_cond_wait(&request_changed, &lock);
    pthread_mutex_unlock(&lock);
}

static bool handlers_registered;

static void set_up(void) {
    make_conditions();
    handlers_registered =
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0 &&
        atexit(at_exit) == 0;
}

/* ---- Requests ---- */

/* Takes the lock, unless it fails. */
static ov_status_e lock_with_state(ov_infer_request_t *r) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    if (!handlers_registered) return fail_no_memory();
    pthread_mutex_lock(&lock);
    if (r->async) return OK;
    async_state *a = mem_zalloc(1, sizeof *a);
    if (!a) {
        pthread_mutex_unlock(&lock);
        return fail_no_memory();
    }
    a->run_link.request = a->callback_link.request = r;
    r->async = a;
    async_lane *lane = lane_of(r);
    if (!lane->listed) {
        lane->next = lanes;
        lane->listed = true;
        lanes = lane;
    }
    return OK;
}

static ov_status_e unlock_with(ov_status_e status) {
    pthread_mutex_unlock(&lock);
    return status;
}

void async_lane_close(async_lane *lane) {
    if (!lane->listed) return;
    pthread_mutex_lock(&lock);
    async_lane **at = &lanes;
    while (*at != lane) at = &(*at)->next;
    *at = lane->next;
    pthread_mutex_unlock(&lock);
}

/* How many runs are over, as this thread sees it: outside callbacks, those have returned too. */
static size_t runs_over(const ov_infer_request_t *r) {
    const async_state *a = r->async;
    return a->finished - (in_callback_of ? 0 : a->due + (lane_of(r)->calling == r));
}

/* A run's results are kept for its callback. */
static ov_status_e check_no_callback_due(const ov_infer_request_t *r) {
    if (r->async->due > 0 && !in_callback_of)
        return fail(REQUEST_BUSY, "the request's callback has yet to be called: wait for it");
    return OK;
}

static ov_status_e start(ov_infer_request_t *r) {
    async_state *a = r->async;
    if (workers.exiting) return fail(INFER_CANCELLED, "the process is exiting");
    if (a->dying) return fail(INFER_CANCELLED, "the request is being freed");
    TRY(check_no_callback_due(r));
    TRY(infer_check_idle(r));
    TRY(request_check_inputs(r->request));
    TRY(infer_claim(r, RUN_QUEUED));
    queue_push(&lane_of(r)->waiting, &a->run_link);
    staff();
    if (workers.total == 0) {
        queue_remove(&lane_of(r)->waiting, &a->run_link);
        r->state = RUN_IDLE;
        return fail(NOT_ALLOCATED, "cannot start a thread for the request");
    }
    a->started++;
    return OK;
}

ov_status_e ov_infer_request_start_async(ov_infer_request_t *infer_request) {
    NEED(infer_request);
    TRY(lock_with_state(infer_request));
    return unlock_with(start(infer_request));
}

static ov_status_e await_latest(const ov_infer_request_t *r, int64_t deadline) {
    async_state *a = r->async;
    const size_t latest = a->started;
    const int64_t poll_end = clock_nanoseconds() + POLL_NANOSECONDS;
    while (runs_over(r) < latest) {
        const int64_t now = clock_nanoseconds();
        if (now >= deadline) return fail(RESULT_NOT_READY, "the request is still running");
        if (now < poll_end)
            poll_for_change(&a->changes, poll_end);
        else
            await_change(a, deadline);
    }
    if (a->status == OK) return OK;
    return fail(a->status, "%s", a->message ? a->message : ov_get_error_info(a->status));
}

ov_status_e ov_infer_request_wait(ov_infer_request_t *infer_request) {
    NEED(infer_request);
    if (!infer_request->async) return OK;
    pthread_mutex_lock(&lock);
    return unlock_with(await_latest(infer_request, FOREVER));
}

ov_status_e ov_infer_request_wait_for(ov_infer_request_t *infer_request, int64_t timeout) {
    NEED(infer_request);
    if (timeout < 0)
        return fail(OUT_OF_BOUNDS, "expected a timeout of 0 ms or more, got %" PRId64, timeout);
    int64_t deadline;
    if (!checked_mul(timeout, 1000000, &deadline) ||
        !checked_add(deadline, clock_nanoseconds(), &deadline))
        deadline = FOREVER;
    TRY(lock_with_state(infer_request));
    if (infer_request->async->started == 0)
        return unlock_with(fail(RESULT_NOT_READY, "the request was never started"));
    return unlock_with(await_latest(infer_request, deadline));
}

ov_status_e ov_infer_request_cancel(ov_infer_request_t *infer_request) {
    NEED(infer_request);
    TRY(lock_with_state(infer_request));
    infer_request->request->cancelled = true;
    if (infer_request->state == RUN_QUEUED) {
        finish_run(infer_request, &lane_of(infer_request)->waiting, fail_cancelled());
        staff();
    }
    return unlock_with(OK);
}

ov_status_e ov_infer_request_set_callback(ov_infer_request_t *infer_request,
                                          const ov_callback_t *callback) {
    NEED(infer_request, callback);
    if (!callback->callback_func) return fail(INVALID_C_PARAM, "the callback's function is NULL");
    TRY(lock_with_state(infer_request));
    ov_status_e status = infer_check_idle(infer_request);
    if (status == OK) status = check_no_callback_due(infer_request);
    if (status == OK) infer_request->async->callback = callback;
    return unlock_with(status);
}

static void await_all(const ov_infer_request_t *r) {
    while (runs_over(r) < r->async->started) await_change(r->async, FOREVER);
}

ov_status_e async_claim_when_done(ov_infer_request_t *r) {
    pthread_mutex_lock(&lock);
    await_all(r);
    const ov_status_e status = infer_claim(r, RUN_SYNC);
    if (status == OK) r->async->status = OK;
    return unlock_with(status);
}

bool async_detach(ov_infer_request_t *r) {
    async_state *a = r->async;
    pthread_mutex_lock(&lock);
    a->dying = true;
    drop_callbacks(r);
    await_all(r);
    /* Its memory was left half changed, so it cannot even be freed. */
    if (r->state == RUN_TORN) r->request = NULL;
    const bool orphaned = a->orphaned = lane_of(r)->calling == r;
    pthread_mutex_unlock(&lock);
    if (!orphaned) state_free(r);
    return !orphaned;
}
