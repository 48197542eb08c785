/* One lock guards all queues. Threads sleep on counters and not on condition variables, which would
 * remember, in the child of a fork, waiters that are not there. */
#include "loom/batcher.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/threads.h"

#define FOREVER INT64_MAX

enum { JOB_NEW, JOB_PENDING, JOB_ENDED };
enum { MOST_JOBS_IN_BATCH = 1 << 14 };

typedef struct worker {
    batcher *owner;
    pthread_t thread;
    job **jobs; /* its batch, with NULL for those that have ended */
    size_t job_count;
    void *workspace;
} worker;

struct batcher {
    service *service;
    pyov_batcher_options_t options;
    job *first, *last;
    size_t waiting_size;
    pyov_batcher_info_t counts;
    atomic_uint arrivals, departures; /* change when a worker, or a submitter, should look again */
    size_t started, alive, busy, blocked; /* three counts of workers, and one of submitters */
    bool closed;
    batcher *next;
    worker workers[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static batcher *batchers;

static int64_t deadline_after(int64_t start, int64_t microseconds) {
    int64_t deadline;
    const bool finite = microseconds >= 0 && checked_mul(microseconds, 1000, &deadline) &&
                        checked_add(deadline, start, &deadline);
    return finite ? deadline : FOREVER;
}

/* May return early. */
static void sleep_while(atomic_uint *word, unsigned value, int64_t deadline) {
    const struct timespec until = {deadline / 1000000000, deadline % 1000000000};
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline == FOREVER ? NULL : &until,
            NULL, FUTEX_BITSET_MATCH_ANY);
}

/* Adds one, and wakes all who sleep on it. */
static void advance(atomic_uint *word) {
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

static void await_unlocked(atomic_uint *counter, int64_t deadline) {
    const unsigned seen = *counter;
    pthread_mutex_unlock(&lock);
    sleep_while(counter, seen, deadline);
    pthread_mutex_lock(&lock);
}

/* ---- Jobs ---- */

job *job_create(const service *s, size_t bytes, void (*free)(job *j)) {
    job *j = mem_zalloc(1, bytes);
    if (j) *j = (job){.free = free, .references = 1, .service_serial = s->serial, .notify = -1};
    return j;
}

static void job_release(job *j) {
    if (--j->references) return;
    outputs_free(j->outputs);
    mem_free(j->message);
    j->free(j);
}

static void enqueue(batcher *b, job *j) {
    j->queued_in = b;
    j->previous = b->last;
    *(b->last ? &b->last->next : &b->first) = j;
    b->last = j;
    b->counts.waiting++;
    b->waiting_size += j->size;
}

static void dequeue(batcher *b, job *j) {
    *(j->previous ? &j->previous->next : &b->first) = j->next;
    *(j->next ? &j->next->previous : &b->last) = j->previous;
    j->queued_in = NULL;
    b->counts.waiting--;
    b->waiting_size -= j->size;
}

/* Drops the queue's reference. On failure the message is this thread's. */
static void end_job(job *j, ov_status_e status) {
    j->status = status;
    j->message = status == OK ? NULL : mem_strdup(error_message());
    advance(&j->state);
    /* If the descriptor is full, its reader has been told already. */
    if (j->notify >= 0) (void)!write(j->notify, &(uint64_t){1}, sizeof(uint64_t));
    job_release(j);
}

static void cancel_waiting(batcher *b, const char *why) {
    while (b->first) {
        job *j = b->first;
        dequeue(b, j);
        end_job(j, fail(INFER_CANCELLED, "%s", why));
    }
}

void job_free(job *j) {
    if (!j) return;
    if (j->state != JOB_NEW) {
        pthread_mutex_lock(&lock);
        j->notify = -1;
        batcher *b = j->queued_in;
        if (b) {
            dequeue(b, j);
            j->references--;
            if (b->blocked) advance(&b->departures);
        }
        pthread_mutex_unlock(&lock);
    }
    job_release(j);
}

ov_status_e job_wait(job *j, int64_t timeout_us) {
    if (j->state == JOB_NEW) return fail(INFER_NOT_STARTED, "the job has not been submitted");
    const int64_t deadline = deadline_after(clock_nanoseconds(), timeout_us);
    while (j->state == JOB_PENDING) {
        if (clock_nanoseconds() >= deadline) return fail(RESULT_NOT_READY, "the job has not ended");
        sleep_while(&j->state, JOB_PENDING, deadline);
    }
    if (j->status == OK) return OK;
    return fail(j->status, "%s", j->message ? j->message : "out of memory");
}

/* ---- Workers ---- */

static size_t batch_room(const batcher *b) {
    return min_size(min_size(b->options.max_size, b->options.capacity), MOST_JOBS_IN_BATCH);
}

static bool is_full(const batcher *b) {
    return b->waiting_size >= b->options.max_size || b->counts.waiting >= batch_room(b);
}

/* The oldest job, and those that match it and fit. */
static void take_batch(batcher *b, worker *w) {
    const service *s = b->service;
    size_t size = 0;
    for (job *j = b->first; j && size < b->options.max_size && w->job_count < batch_room(b);
         j = j->next) {
        if (w->job_count &&
            (j->size > b->options.max_size - size || (s->match && !s->match(s, w->jobs[0], j))))
            continue;
        w->jobs[w->job_count++] = j;
        size += j->size;
    }
    if (s->cut) w->job_count = s->cut(s, w->jobs, w->job_count);
    for (size_t i = 0; i < w->job_count; i++) dequeue(b, w->jobs[i]);
    if (b->blocked) advance(&b->departures);
}

/* Called and left with the lock held. A failed batch is halved until its bad jobs are alone. */
static void serve(worker *w, job **jobs, size_t count) {
    batcher *b = w->owner;
    pthread_mutex_unlock(&lock);
    const ov_status_e status = b->service->run(b->service, &w->workspace, jobs, count);
    pthread_mutex_lock(&lock);
    if (status != OK && count > 1) {
        serve(w, jobs, count / 2);
        serve(w, jobs + count / 2, count - count / 2);
        return;
    }
    b->counts.jobs += count;
    b->counts.batches++;
    for (size_t i = 0; i < count; i++) {
        end_job(jobs[i], status);
        jobs[i] = NULL;
    }
}

static void staff(batcher *b);

static void *work(void *argument) {
    worker *w = argument;
    batcher *b = w->owner;
    const service *s = b->service;
    pthread_mutex_lock(&lock);
    while (b->first || !b->closed) {
        const int64_t due =
            b->first ? deadline_after(b->first->arrival, b->options.max_delay_us) : FOREVER;
        if (!b->first || !(b->closed || is_full(b) || clock_nanoseconds() >= due)) {
            await_unlocked(&b->arrivals, due);
            continue;
        }
        take_batch(b, w);
        b->busy++;
        if (b->first) staff(b);
        serve(w, w->jobs, w->job_count);
        w->job_count = 0;
        b->busy--;
    }
    if (w->workspace) s->free_workspace(w->workspace);
    w->workspace = NULL;
    b->alive--;
    advance(&b->departures);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* Starts another worker if all are busy. Signals are left to other threads. */
static void staff(batcher *b) {
    if (b->busy < b->started || b->started == b->options.workers) return;
    worker *w = &b->workers[b->started];
    w->owner = b;
    if (!w->jobs) w->jobs = mem_alloc(batch_room(b), sizeof(job *));
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    const bool started = w->jobs && pthread_create(&w->thread, NULL, work, w) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    b->started += started;
    b->alive += started;
}

/* ---- Forks ---- */

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

/* A worker may have left its workspace and its jobs half changed, so those are never freed. The
 * descriptors are shared with the parent, whose jobs go on. */
static void after_fork_in_child(void) {
    static const char why[] = "the job stayed behind in the parent process";
    for (batcher *b = batchers; b; b = b->next) {
        for (job *j = b->first; j; j = j->next) j->notify = -1;
        cancel_waiting(b, why);
        for (worker *w = b->workers; w < b->workers + b->started; w++) {
            for (job **j = w->jobs; j < w->jobs + w->job_count; j++) {
                if (!*j) continue;
                (*j)->notify = -1;
                (*j)->references++;
                end_job(*j, fail(INFER_CANCELLED, "%s", why));
            }
            w->job_count = 0;
            w->workspace = NULL;
        }
        b->started = b->alive = b->busy = b->blocked = 0;
    }
    pthread_mutex_unlock(&lock);
}

static bool watching_forks;

static void watch_forks(void) {
    watching_forks = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

/* ---- Batchers ---- */

static ov_status_e check_options(const pyov_batcher_options_t *o) {
    if (!o->max_size || !o->capacity)
        return fail(INVALID_C_PARAM, "expected a size and a capacity of 1 or more, got %zu and %zu",
                    o->max_size, o->capacity);
    if (o->max_delay_us < 0)
        return fail(INVALID_C_PARAM, "expected a delay of 0 or more, got %" PRId64 " microseconds",
                    o->max_delay_us);
    if (!o->workers || o->workers > MAX_THREADS)
        return fail(INVALID_C_PARAM, "expected 1 to %d workers, got %zu", MAX_THREADS, o->workers);
    return OK;
}

ov_status_e batcher_create(service *s, const pyov_batcher_options_t *options, batcher **out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static uint64_t serial;
    pthread_once(&once, watch_forks);
    const ov_status_e status = check_options(options);
    batcher *b = *out = status == OK && watching_forks
                            ? mem_zalloc(1, sizeof *b + options->workers * sizeof(worker))
                            : NULL;
    if (!b) {
        s->free(s);
        return status != OK ? status : fail_no_memory();
    }
    b->service = s;
    b->options = *options;
    b->options.max_size = min_size(options->max_size, s->max_size);
    pthread_mutex_lock(&lock);
    s->serial = ++serial;
    b->next = batchers;
    batchers = b;
    pthread_mutex_unlock(&lock);
    return OK;
}

static void close_locked(batcher *b) {
    b->closed = true;
    advance(&b->arrivals);
    advance(&b->departures);
    while (b->alive) await_unlocked(&b->departures, FOREVER);
    for (; b->started; b->started--) pthread_join(b->workers[b->started - 1].thread, NULL);
}

void batcher_close(batcher *b) {
    pthread_mutex_lock(&lock);
    close_locked(b);
    pthread_mutex_unlock(&lock);
}

void batcher_free(batcher *b) {
    if (!b) return;
    pthread_mutex_lock(&lock);
    cancel_waiting(b, "the batcher was freed before the job began");
    close_locked(b);
    batcher **at = &batchers;
    while (*at != b) at = &(*at)->next;
    *at = b->next;
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < b->options.workers; i++) mem_free(b->workers[i].jobs);
    b->service->free(b->service);
    mem_free(b);
}

const service *batcher_service(const batcher *b) { return b->service; }

pyov_batcher_info_t batcher_info(const batcher *b) {
    pthread_mutex_lock(&lock);
    const pyov_batcher_info_t info = b->counts;
    pthread_mutex_unlock(&lock);
    return info;
}

static ov_status_e submit_locked(batcher *b, job *j, int64_t deadline, int notify) {
    while (!b->closed && b->counts.waiting >= b->options.capacity) {
        if (clock_nanoseconds() >= deadline)
            return fail(REQUEST_BUSY, "the batcher's queue is full, with %zu jobs",
                        b->counts.waiting);
        b->blocked++;
        await_unlocked(&b->departures, deadline);
        b->blocked--;
    }
    if (b->closed) return fail(INFER_CANCELLED, "the batcher is closed");
    if (j->state != JOB_NEW) return fail(INVALID_C_PARAM, "the job has been submitted already");
    staff(b);
    if (!b->started) return fail(NOT_ALLOCATED, "cannot start a thread for the batcher");
    j->state = JOB_PENDING;
    j->references++;
    j->notify = notify;
    j->arrival = clock_nanoseconds();
    enqueue(b, j);
    if (b->busy < b->started && (b->first == j || is_full(b))) advance(&b->arrivals);
    return OK;
}

ov_status_e batcher_submit(batcher *b, job *j, int64_t timeout_us, int notify) {
    if (j->service_serial != b->service->serial)
        return fail(INVALID_C_PARAM, "the job was created for another batcher");
    const int64_t deadline = deadline_after(clock_nanoseconds(), timeout_us);
    pthread_mutex_lock(&lock);
    const ov_status_e status = submit_locked(b, j, deadline, notify);
    pthread_mutex_unlock(&lock);
    return status;
}
