/* Two neighbouring pixels have most of their zeros in the same places, but more pixels have few in
 * common. So a tile is two rows, and loads a vector of B for every two multiply-adds, which keeps
 * pace only from the first cache. B is therefore taken in slices of SKIPPING_DEPTH rows of a strip,
 * and all the tiles pass over one slice before the next. */
#include "kernels/skipping_kernels.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/vec.h"

enum {
    ROWS = 2,
    VECTORS = VF_REGISTERS == 32 ? 8
              : VF_LANES == 8    ? 6
                                 : 4,
    PANEL_VECTORS = GEMM_PANEL / VF_LANES,
    WIDTH_UNIT = 2 * VF_LANES > GEMM_PANEL ? 2 * VF_LANES : GEMM_PANEL,
    ROWS_AHEAD = 4,
    COLUMNS = VECTORS * VF_LANES,
    CACHE_LINE = 64,
    MOST_FETCHED = 128 << 10,
};

typedef struct slice {
    const float *panels[VECTORS]; /* of B; the last is repeated where a strip ends early */
    size_t tap, first;            /* where it starts in a row of A */
    size_t column, columns;
    bool is_first, is_last;
    const uint64_t *marks; /* for each tile, a bit for each k at which a row is not zero */
    const float *next;     /* the next slice of B, or NULL */
    const uint64_t *next_marks;
    const char *upcoming; /* each tile fetches `upcoming_step` bytes of this */
    size_t upcoming_step;
} slice;

/* A tile that begins at the last row takes it twice. */
VEC_INLINE void point_to_rows(const gemm *g, size_t row, size_t tap, size_t first,
                              const float **a) {
    UNROLL for (size_t i = 0; i < ROWS; i++) {
        const size_t at = min_size(row + i, g->m - 1);
        a[i] = (g->a_rows ? g->a_rows[at * g->taps + tap] : g->a + at * g->a_stride) + first;
    }
}

VEC_INLINE uint64_t mark_slice(const float *const *a, size_t first, size_t count) {
    uint64_t marks = 0;
    for (size_t at = 0; at < count; at += VF_LANES) {
        const vi bits = (vi)vf_load_upto(a[0] + first + at, count - at) |
                        (vi)vf_load_upto(a[1] + first + at, count - at);
        marks |= (uint64_t)vi_bits((bits & INT32_MAX) != 0) << at;
    }
    return marks;
}

static void mark_tiles(const gemm *g, size_t taps, size_t depth, uint64_t *marks) {
    const size_t tiles = div_up(g->m, ROWS);
    for (size_t tile = 0; tile < tiles; tile++) {
        uint64_t *to = marks + tile;
        for (size_t tap = 0; tap < taps; tap++) {
            const float *a[ROWS];
            point_to_rows(g, tile * ROWS, tap, 0, a);
            for (size_t k = 0; k < depth; k += SKIPPING_DEPTH, to += tiles)
                *to = depth - k >= SKIPPING_DEPTH ? mark_slice(a, k, SKIPPING_DEPTH)
                                                  : mark_slice(a, k, (depth - k) % SKIPPING_DEPTH);
        }
    }
}

/* GCC would load it again for each use. */
VEC_INLINE vf vf_load_once(const float *p) { return *(const volatile vf_unaligned *)p; }

/* Sums are ROWS rows of COLUMNS floats. */
VEC_INLINE void multiply_tile(const int vectors, const float *const *panels, const float *upper,
                              const float *lower, uint64_t marks, const float *from, float *to) {
    vf sums[ROWS][VECTORS];
    UNROLL for (size_t i = 0; i < ROWS; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            sums[i][j] = vf_load(from + i * COLUMNS + (size_t)j * VF_LANES);
        }
    }
    for (; marks; marks &= marks - 1) {
        const size_t k = (size_t)__builtin_ctzll(marks);
        const vf left[ROWS] = {vf_splat(upper[k]), vf_splat(lower[k])};
        UNROLL for (int j = 0; j < vectors; j++) {
            const vf right = vf_load_once(panels[j / PANEL_VECTORS] + k * GEMM_PANEL +
                                          (size_t)(j % PANEL_VECTORS) * VF_LANES);
            UNROLL for (size_t i = 0; i < ROWS; i++) {
                sums[i][j] = vf_fma(left[i], right, sums[i][j]);
            }
        }
    }
    UNROLL for (size_t i = 0; i < ROWS; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            vf_store(to + i * COLUMNS + (size_t)j * VF_LANES, sums[i][j]);
        }
    }
}

typedef void tile_fn(const float *const *panels, const float *upper, const float *lower,
                     uint64_t marks, const float *from, float *to);

#define DEFINE_TILE(vectors)                                                                       \
    static void tile_##vectors(const float *const *panels, const float *upper, const float *lower, \
                               uint64_t marks, const float *from, float *to) {                     \
        multiply_tile(vectors, panels, upper, lower, marks, from, to);                             \
    }
#define LIST_TILE(vectors) tile_##vectors,
#if VF_LANES == 16
#define WIDTHS(X) X(2) X(4) X(6) X(8)
#elif VF_LANES == 8
#define WIDTHS(X) X(2) X(4) X(6)
#elif VF_REGISTERS == 32
#define WIDTHS(X) X(4) X(8)
#else
#define WIDTHS(X) X(4)
#endif
WIDTHS(DEFINE_TILE)
static tile_fn *const tiles[] = {WIDTHS(LIST_TILE)};

/* Whether a sum is -0 can depend on the terms that its neighbour brought in, so none is left so. */
VEC_INLINE void finish_vector(const float *sum, const float *residual, vf low, vf high, float *c,
                              size_t at, size_t lanes) {
    vf x = vf_load(sum + at) + 0.0f;
    if (residual) x += vf_load_upto(residual + at, lanes);
    vf_store_upto(c + at, vf_clamp(x, low, high), lanes);
}

/* Also fetches the lines that a later tile ends on. */
static void finish_tile(const gemm *g, const slice *s, size_t row, const float *sums) {
    const bool clamps = g->activation.kind == ACTIVATION_CLAMP;
    const vf low = vf_splat(clamps ? g->activation.alpha : -INFINITY),
             high = vf_splat(clamps ? g->activation.beta : INFINITY);
    const size_t columns = s->columns, ahead = ROWS_AHEAD * g->c_stride;
    for (size_t i = row; i < min_size(row + ROWS, g->m); i++, sums += COLUMNS) {
        const float *residual =
            g->residual ? g->residual + i * g->residual_stride + s->column : NULL;
        float *c = g->c + i * g->c_stride + s->column;
        size_t at = 0;
        UNROLL for (int j = 0; j < VECTORS; j++, at += VF_LANES) {
            if (at + VF_LANES > columns) break;
            __builtin_prefetch(c + ahead + at, 1, 2);
            if (residual) __builtin_prefetch(residual + ahead + at, 0, 2);
            finish_vector(sums, residual, low, high, c, at, VF_LANES);
        }
        if (at < columns) finish_vector(sums, residual, low, high, c, at, columns % VF_LANES);
    }
}

static __attribute__((noinline)) void multiply_slice(const gemm *g, slice *s, const float *bias,
                                                     float *sums) {
    _Alignas(CACHE_LINE) float last_sums[ROWS * COLUMNS];
    tile_fn *const tile = tiles[(s->columns - 1) / WIDTH_UNIT];
    const uint64_t *marks = s->marks;
    const size_t count = div_up(g->m, ROWS), panel_stride = g->b_panel_stride;
    uint64_t needed = 0;
    for (size_t i = 0; s->next && i < count; i++) needed |= s->next_marks[i];
    size_t lines = (size_t)__builtin_popcountll(needed) * div_up(s->columns, GEMM_PANEL);
    const size_t share = div_up(lines, count);
    const float *next = s->next;
    uint64_t left = needed;
    for (size_t row = 0; row < g->m; row += ROWS, sums += (size_t)ROWS * COLUMNS) {
        /* Memory is twice as quick if each panel is asked for in order. */
        for (size_t i = min_size(share, lines); i; i--, lines--, left &= left - 1) {
            if (!left) {
                left = needed;
                next += panel_stride;
            }
            __builtin_prefetch(next + (size_t)__builtin_ctzll(left) * GEMM_PANEL);
        }
        for (size_t i = 0; i < s->upcoming_step; i += CACHE_LINE)
            __builtin_prefetch(s->upcoming + i, 0, 2);
        s->upcoming += s->upcoming_step;
        const float *a[ROWS];
        point_to_rows(g, row, s->tap, s->first, a);
        tile(s->panels, a[0], a[1], *marks++, s->is_first ? bias : sums,
             s->is_last ? last_sums : sums);
        if (s->is_last) finish_tile(g, s, row, last_sums);
    }
    s->marks = marks;
}

static void multiply_strip(const gemm *g, slice *s, float *scratch) {
    const size_t depth = g->a_rows ? g->k / g->taps : g->k;
    const uint64_t *first_marks = s->marks;
    const size_t panels = div_up(s->columns, GEMM_PANEL);
    const float *b = g->b + s->column / GEMM_PANEL * g->b_panel_stride;
    for (size_t j = 0; j < COLUMNS; j += VF_LANES) {
        const vf bias =
            j < s->columns ? vf_load_upto(g->bias + s->column + j, s->columns - j) : vf_zero();
        UNROLL for (size_t i = 0; i < ROWS; i++) { vf_store(scratch + i * COLUMNS + j, bias); }
    }
    for (size_t k = 0; k < g->k;) {
        for (size_t j = 0; j < COLUMNS / GEMM_PANEL; j++)
            s->panels[j] = b + min_size(j, panels - 1) * g->b_panel_stride + k * GEMM_PANEL;
        s->tap = k / depth;
        s->first = k % depth;
        s->is_first = k == 0;
        k += min_size(SKIPPING_DEPTH, depth - s->first);
        s->is_last = k == g->k;
        s->next = !s->is_last                     ? b + k * GEMM_PANEL
                  : s->column + s->columns < g->n ? b + panels * g->b_panel_stride
                                                  : NULL;
        s->next_marks = s->is_last ? first_marks : s->marks + div_up(g->m, ROWS);
        multiply_slice(g, s, scratch, scratch + (size_t)ROWS * COLUMNS);
    }
    if (g->activation.kind > ACTIVATION_CLAMP)
        gemm_kernels_get()->activate(&g->activation, g->m, s->columns, g->c + s->column,
                                     g->c_stride);
}

static void multiply(const gemm *g, void *scratch) {
    const size_t taps = g->a_rows ? g->taps : 1, depth = g->k / taps, count = div_up(g->m, ROWS);
    const size_t turns = count * taps * div_up(depth, SKIPPING_DEPTH) * div_up(g->n, COLUMNS);
    uint64_t *marks = (uint64_t *)((float *)scratch + (count + 1) * ROWS * COLUMNS);
    mark_tiles(g, taps, depth, marks);
    slice s = {.upcoming = g->upcoming_size ? g->upcoming : g->b,
               .upcoming_step = min_size(g->upcoming_size, MOST_FETCHED) / turns};
    for (; s.column < g->n; s.column += s.columns) {
        const size_t left = g->n - s.column;
        s.columns = min_size(round_up(div_up(left, div_up(left, COLUMNS)), WIDTH_UNIT), left);
        s.marks = marks;
        multiply_strip(g, &s, scratch);
    }
}

KERNEL_TABLE(skipping_kernels) = {.multiply = multiply};
