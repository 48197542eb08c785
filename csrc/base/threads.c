/* Each worker has a mailbox. A caller posts a share of its job to idle workers, works through all
 * the shares itself, takes back the posts that nobody opened, and waits for the rest. So no call
 * depends on a worker being awake, or there at all. */
#include "base/threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    CACHE_LINE = 64,
    SHORTEST_SHARE_NS = 3000, /* below this, moving the data to another core costs more */
    SHORTEST_RANGE_NS = 1500,
    RANGES_IN_SHARE = 16,
    SPIN_NS = 500000, /* an idle worker sleeps after this long */
    SPINS_PER_CHECK = 64,
    STACK_SIZE = 1 << 20,
};

typedef struct share {
    _Alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
    struct job *job;
    struct worker *posted_to;
} share;

typedef struct job {
    parallel_fn fn;
    const void *context;
    size_t grain;
    uint64_t float_mode;
    int share_count;
    atomic_int finished; /* workers */
    share shares[MAX_THREADS];
} job;

typedef struct worker {
    _Alignas(CACHE_LINE) _Atomic(share *) mailbox; /* NULL when idle, &working once opened */
    atomic_int asleep;
} worker;

static share working;

static struct {
    worker workers[MAX_THREADS - 1];
    _Alignas(CACHE_LINE) atomic_int started, callers;
    atomic_flag starting;
} pool = {.starting = ATOMIC_FLAG_INIT};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Rounding, and the flushing of subnormals, which other libraries turn on for their thread. Workers
 * follow the caller, or results would depend on who computed them. */
static uint64_t get_float_mode(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    enum { EXCEPTIONS_SEEN = 0x3F };
    mode = __builtin_ia32_stmxcsr() & ~(unsigned)EXCEPTIONS_SEEN;
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
#endif
    return mode;
}

static void set_float_mode(uint64_t mode) {
    if (mode == get_float_mode()) return;
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr((unsigned)mode);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#endif
}

static void work(job *j, int index) {
    for (int turn = 0; turn < j->share_count; turn++) {
        share *s = &j->shares[(index + turn) % j->share_count];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            const size_t first =
                atomic_fetch_add_explicit(&s->next, j->grain, memory_order_relaxed);
            if (first < s->end) j->fn(j->context, first, min_size(first + j->grain, s->end), index);
        }
    }
}

static share *await_post(worker *w) {
    for (int64_t spins = 1, since = 0;; spins++) {
        share *s = atomic_load_explicit(&w->mailbox, memory_order_relaxed);
        if (s && atomic_compare_exchange_strong(&w->mailbox, &s, &working)) return s;
        relax();
        if (spins % SPINS_PER_CHECK) continue;
        if (!since) since = clock_nanoseconds();
        if (clock_nanoseconds() - since < SPIN_NS) continue;
        w->asleep = 1;
        if (!w->mailbox) syscall(SYS_futex, &w->asleep, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
        w->asleep = 0;
        since = 0;
    }
}

static void *serve(void *argument) {
    for (worker *w = argument;;) {
        share *s = await_post(w);
        job *j = s->job;
        set_float_mode(j->float_mode);
        work(j, (int)(s - j->shares));
        atomic_store_explicit(&w->mailbox, NULL, memory_order_release);
        atomic_fetch_add_explicit(&j->finished, 1, memory_order_release);
    }
    return NULL;
}

/* A child has none of its parent's threads. */
static void forget_workers(void) {
    for (size_t i = 0; i < COUNT_OF(pool.workers); i++) {
        pool.workers[i].mailbox = NULL;
        pool.workers[i].asleep = 0;
    }
    pool.started = 0;
    pool.callers = 0;
    atomic_flag_clear(&pool.starting);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* Starts as many of `wanted` workers as the system allows, with signals left to other threads. */
static void start_workers(int wanted) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (atomic_flag_test_and_set(&pool.starting)) return;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    while (pool.started < wanted &&
           pthread_create(&thread, &attributes, serve, &pool.workers[pool.started]) == 0)
        pool.started++;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    atomic_flag_clear(&pool.starting);
}

static void post_shares(job *j) {
    const int started = pool.started;
    for (int i = 0, next = 1; i < started && next < j->share_count; i++) {
        worker *w = &pool.workers[i];
        share *idle = NULL;
        if (!atomic_compare_exchange_strong(&w->mailbox, &idle, &j->shares[next])) continue;
        j->shares[next++].posted_to = w;
        if (w->asleep && atomic_exchange(&w->asleep, 0))
            syscall(SYS_futex, &w->asleep, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
}

static void await_workers(job *j) {
    int opened = 0;
    for (int i = 1; i < j->share_count && j->shares[i].posted_to; i++) {
        share *posted = &j->shares[i];
        opened += !atomic_compare_exchange_strong(&posted->posted_to->mailbox, &posted, NULL);
    }
    for (size_t spins = 0; atomic_load_explicit(&j->finished, memory_order_acquire) < opened;
         spins++) {
        if (spins < (size_t)SPINS_PER_CHECK * SPINS_PER_CHECK)
            relax();
        else
            sched_yield();
    }
}

static void run_shared(int threads, size_t count, double cost, parallel_fn fn,
                       const void *context) {
    job j; /* not zeroed: most of its shares are unused */
    j.fn = fn;
    j.context = context;
    j.float_mode = get_float_mode();
    j.share_count = threads;
    const size_t share_size = div_up(count, (size_t)threads);
    j.grain = max_size(div_up(share_size, RANGES_IN_SHARE),
                       min_size((size_t)(SHORTEST_RANGE_NS / cost), share_size));
    atomic_init(&j.finished, 0);
    for (size_t i = 0; i < (size_t)threads; i++) {
        atomic_init(&j.shares[i].next, count * i / (size_t)threads);
        j.shares[i].end = count * (i + 1) / (size_t)threads;
        j.shares[i].job = &j;
        j.shares[i].posted_to = NULL;
    }
    post_shares(&j);
    work(&j, 0);
    await_workers(&j);
}

void parallel_for(int threads, size_t count, double cost, parallel_fn fn, const void *context) {
    const double worth = (double)count * cost / SHORTEST_SHARE_NS;
    if (threads < 2 || count < 2 || !(worth >= 2)) {
        if (count) fn(context, 0, count, 0);
        return;
    }
    /* Callers that overlap divide the cores among them. */
    const size_t cores =
        min_size(max_size((size_t)threads, (size_t)threads_default()), MAX_THREADS);
    const size_t callers = (size_t)++pool.callers;
    size_t used = min_size(min_size((size_t)threads, cores / callers), count);
    if (worth < (double)used) used = (size_t)worth;
    if (used >= 2) {
        const int wanted = (int)((used - 1) * callers);
        if (pool.started < wanted) start_workers(wanted);
        run_shared((int)used, count, cost, fn, context);
    } else {
        fn(context, 0, count, 0);
    }
    pool.callers--;
}
