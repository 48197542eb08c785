/* How the tiles of a product find their rows of A. */
#pragma once

#include "base/memory.h"
#include "kernels/gemm_kernels.h"
#include "kernels/vec.h"

typedef struct row_runs {
    const float *const *list;
    size_t runs, depth;
    size_t step;   /* from one row to the next: in floats, or in the list if all rows are listed */
    size_t offset; /* added to what is listed for the first row */
    bool are_listed;
} row_runs;

VEC_INLINE row_runs row_runs_of(const gemm *g) {
    const size_t runs = g->a_rows ? g->taps : 1;
    const bool listed = g->a_rows && !g->a_stride;
    return (row_runs){g->a_rows ? g->a_rows : &g->a, runs, g->k / runs,
                      listed ? runs : g->a_stride,   0,    listed};
}

/* Makes every row the same as this one. */
VEC_INLINE void row_runs_repeat(row_runs *r, size_t row) {
    if (r->are_listed)
        r->list += row * r->step;
    else
        r->offset = row * r->step;
    r->step = 0;
}

/* Points to one run of `rows` rows. Those after the first `count` repeat the last of these. The
 * steps are hidden from the compiler, or it would keep each row's offset on the stack. */
VEC_INLINE void row_runs_point(const int rows, const row_runs *r, size_t row, size_t count,
                               size_t run, const float **to) {
    const size_t step = r->step;
    if (r->are_listed) {
        const float *const *entry = r->list + row * step + run;
        UNROLL for (int i = 0; i < rows; i++, entry += (size_t)i < count ? step : 0) {
            __asm__("" : "+r"(entry));
            to[i] = *entry;
        }
    } else {
        const float *a = r->list[run] + r->offset + row * step;
        UNROLL for (int i = 0; i < rows; i++, a += (size_t)i < count ? step : 0) {
            __asm__("" : "+r"(a));
            to[i] = a;
        }
    }
}

/* Fetches what the caller will need next, a share during each tile. */
typedef struct tile_fetch {
    const char *at;
    size_t share;
} tile_fetch;

VEC_INLINE tile_fetch tile_fetch_over(const void *at, size_t size, size_t tiles) {
    return (tile_fetch){at, size ? div_up(size, tiles) : 0};
}

VEC_INLINE void tile_fetch_next(tile_fetch *f) {
    enum { CACHE_LINE = 64 };
    if (!f->share) return;
    for (size_t i = 0; i < f->share; i += CACHE_LINE) __builtin_prefetch(f->at + i, 0, 2);
    f->at += f->share;
}
