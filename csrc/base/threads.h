/* The process's one thread pool. It starts with the first parallel call and survives fork. */
#pragma once

#include <stddef.h>

enum { MAX_THREADS = 256 };

/* PYOV_NUM_THREADS, or else the number of cores that this process may use. */
int threads_default(void);
/* The count that a caller's setting stands for, in which 0 means the default. It is capped at
 * PYOV_MAX_THREADS, or else at the default or the usable logical CPUs, whichever is more. */
int threads_resolve(int wanted);

/* Handles items first..last-1. `worker` is below the thread count, and no two calls that run at
 * the same time share one, so it can index scratch memory. */
typedef void (*parallel_fn)(const void *context, size_t first, size_t last, int worker);

/* Covers items 0..count-1 in ranges, on up to `threads` threads including the caller's. `cost` is
 * a rough time for one item in nanoseconds: work too short to share stays on the caller. Each
 * thread starts on its own contiguous share, in order, and then helps the others. Results must not
 * depend on where the ranges are cut. */
void parallel_for(int threads, size_t count, double cost, parallel_fn fn, const void *context);
