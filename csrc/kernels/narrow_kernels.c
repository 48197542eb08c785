#include "kernels/narrow_kernels.h"

#include <math.h>

#include "kernels/vec_groups.h"

#if VF_HAS_GROUPS
enum { ROWS = 8, MOST_VECTORS = 3, MOST_COLUMNS = 24, CACHE_LINE = 64 };

/* For each width: the size of its groups, which then fill a whole number of vectors. */
#define WIDTHS(X) X(1, 16) X(2, 8) X(3, 16) X(4, 4) X(6, 8) X(8, 2) X(12, 4) X(16, 2) X(24, 2)

static size_t group_size(size_t n) {
#define LIST_GROUP(columns, group) [columns] = (group),
    static const unsigned char groups[MOST_COLUMNS + 1] = {WIDTHS(LIST_GROUP)};
    return n <= MOST_COLUMNS ? groups[n] : 0;
}

static void arrange(const gemm *g, float *to) {
    const size_t group = group_size(g->n), runs = g->a_rows ? g->taps : 1, depth = g->k / runs;
    for (size_t run = 0; run < runs; run++)
        for (size_t k = 0; k < depth; k += group)
            for (size_t j = 0; j < g->n; j++) {
                const float *b = g->b + j / GEMM_PANEL * g->b_panel_stride + j % GEMM_PANEL;
                for (size_t i = k; i < k + group; i++)
                    *to++ = i < depth ? b[(run * depth + i) * g->b_row_stride] : 0;
            }
}

/* With a `count`, the groups of A are cut short. */
VEC_INLINE void add_groups(int vectors, int group, vf *sums, const float *const *a, size_t k,
                           const float *b, size_t count) {
    vf right[MOST_VECTORS];
    UNROLL for (int j = 0; j < vectors; j++) { right[j] = vf_load(b + (size_t)j * VF_LANES); }
    UNROLL for (int i = 0; i < ROWS; i++) {
        const vf left =
            count ? vf_load_group_n(a[i] + k, group, count) : vf_load_group(a[i] + k, group);
        UNROLL for (int j = 0; j < vectors; j++) {
            sums[i * vectors + j] = vf_fma(left, right[j], sums[i * vectors + j]);
        }
    }
}

/* What the tiles of one product share. */
typedef struct product {
    float bias[MOST_VECTORS * VF_LANES]; /* in the first lane of each group */
    const float *b;
    size_t runs, depth;
    size_t a_step, entry_step; /* from one row to the next, in floats or else in `a_rows` */
    activation activation;
} product;

/* Adding up the groups leaves the tile's results in the order that they have in C. */
VEC_INLINE void finish_tile(int columns, int group, vf *sums, const product *p,
                            const float *residual, float *c) {
    const int vectors = ROWS * columns * group / VF_LANES, size = ROWS * columns;
    UNROLL for (int level = 0; level < 4; level++) {
        UNROLL for (int i = 0; i < ROWS * MOST_VECTORS; i += 2) {
            if (group >> level > 1 && i < vectors >> level)
                sums[i / 2] = vf_add_neighbours(sums[i], sums[i + (i + 1 < vectors >> level)]);
        }
    }
    const bool clamps = p->activation.kind == ACTIVATION_CLAMP;
    const vf low = vf_splat(clamps ? p->activation.alpha : -INFINITY);
    const vf high = vf_splat(clamps ? p->activation.beta : INFINITY);
    if (residual) {
        UNROLL for (int i = 0; i < size; i += VF_LANES) {
            sums[i / VF_LANES] += vf_load_upto(residual + i, (size_t)(size - i));
        }
    }
    UNROLL for (int i = 0; i < size; i += VF_LANES) {
        vf_store_upto(c + i, vf_clamp(sums[i / VF_LANES], low, high), (size_t)(size - i));
    }
}

/* The first row's runs start `at` floats after those that `a_rows` lists. */
VEC_INLINE void multiply_tile(int columns, int group, const product *p, size_t at,
                              const float *const *a_rows, const float *residual, float *c) {
    const int vectors = columns * group / VF_LANES;
    const size_t whole = p->depth / (size_t)group * (size_t)group,
                 step = (size_t)vectors * VF_LANES;
    vf sums[ROWS * MOST_VECTORS];
    UNROLL for (int i = 0; i < ROWS * vectors; i++) {
        sums[i] = vf_load(p->bias + (size_t)(i % vectors) * VF_LANES);
    }
    const float *b = p->b;
    size_t run = 0;
    do {
        const float *rows[ROWS];
        if (p->entry_step) {
            const float *const *entry = a_rows + run;
            UNROLL for (size_t i = 0; i < ROWS; i++, entry += p->entry_step) {
                __asm__("" : "+r"(entry)); /* or eight of these are kept on the stack */
                rows[i] = *entry;
            }
        } else {
            const float *a = a_rows[run] + at;
            UNROLL for (size_t i = 0; i < ROWS; i++, a += p->a_step) {
                __asm__("" : "+r"(a));
                rows[i] = a;
            }
        }
        for (size_t k = 0; k < whole; k += (size_t)group, b += step)
            add_groups(vectors, group, sums, rows, k, b, 0);
        if (whole < p->depth) {
            add_groups(vectors, group, sums, rows, whole, b, p->depth - whole);
            b += step;
        }
    } while (++run < p->runs);
    finish_tile(columns, group, sums, p, residual, c);
}

typedef void tile_fn(const product *p, size_t at, const float *const *a_rows, const float *residual,
                     float *c);

#define DEFINE_TILE(columns, group)                                                     \
    static void tile_##columns(const product *p, size_t at, const float *const *a_rows, \
                               const float *residual, float *c) {                       \
        multiply_tile(columns, group, p, at, a_rows, residual, c);                      \
    }
WIDTHS(DEFINE_TILE)
#define LIST_TILE(columns, group) [columns] = tile_##columns,
static tile_fn *const tiles[MOST_COLUMNS + 1] = {WIDTHS(LIST_TILE)};

static void tile_at(const gemm *g, const product *p, size_t row, const float *residual, float *c) {
    const size_t entry = g->a_stride ? 0 : row * p->runs;
    tiles[g->n](p, row * g->a_stride, g->a_rows ? g->a_rows + entry : &g->a, residual, c);
}

/* Computes a tile from row `from` on in spare memory, and keeps its rows first..last-1. */
static void partial_tile(const gemm *g, const product *p, size_t from, size_t first, size_t last) {
    float spare[ROWS * MOST_COLUMNS], *kept = spare + (first - from) * g->n;
    const size_t size = (last - first) * g->n * sizeof(float);
    if (g->residual) {
        memset(spare, 0, sizeof spare);
        memcpy(kept, g->residual + first * g->n, size);
    }
    tile_at(g, p, from, g->residual ? spare : NULL, spare);
    memcpy(g->c + first * g->n, kept, size);
}

static void multiply(const gemm *g, const float *arranged) {
    const size_t runs = g->a_rows ? g->taps : 1, group = group_size(g->n);
    product p = {.b = arranged,
                 .runs = runs,
                 .depth = g->k / runs,
                 .a_step = g->a_stride,
                 .entry_step = g->a_stride ? 0 : runs,
                 .activation = g->activation};
    for (size_t j = 0; g->bias && j < g->n; j++) p.bias[j * group] = g->bias[j];
    size_t row = 0;
    const size_t fetch_step = g->upcoming_size / (g->m / ROWS + 1) + 1;
    for (size_t fetched = 0, until = 0; row + ROWS <= g->m; row += ROWS) {
        until += fetch_step;
        for (; fetched < until && fetched < g->upcoming_size; fetched += CACHE_LINE)
            __builtin_prefetch((const char *)g->upcoming + fetched, 0, 2);
        tile_at(g, &p, row, g->residual ? g->residual + row * g->n : NULL, g->c + row * g->n);
    }
    if (row == 0) {
        p.a_step = p.entry_step = 0;
        for (; row < g->m; row++) partial_tile(g, &p, row, row, row + 1);
    } else if (row < g->m) {
        partial_tile(g, &p, g->m - ROWS, row, g->m);
    }
    if (g->activation.kind > ACTIVATION_CLAMP)
        gemm_kernels_get()->activate(&g->activation, 1, g->m * g->n, g->c, 0);
}

KERNEL_TABLE(narrow_kernels) = {
    .tile_rows = ROWS, .group_size = group_size, .arrange = arrange, .multiply = multiply};
#else
static size_t group_size(size_t n) {
    (void)n;
    return 0;
}

KERNEL_TABLE(narrow_kernels) = {.group_size = group_size};
#endif
