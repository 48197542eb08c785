#include "kernels/narrow_kernels.h"

#include <math.h>

#include "kernels/row_runs.h"
#include "kernels/vec_groups.h"

#if VF_HAS_GROUPS
enum { MOST_ROWS = 8, MOST_VECTORS = 3, MOST_SUMS = 16, MOST_COLUMNS = 24 };

VEC_INLINE int tile_rows(int vectors) {
    return vectors == MOST_VECTORS ? MOST_ROWS / 2 : MOST_ROWS;
}

/* For each width: the size of its groups, which then fill a whole number of vectors. */
#define WIDTHS(X) X(1, 16) X(2, 8) X(3, 16) X(4, 4) X(6, 8) X(8, 2) X(12, 4) X(16, 2) X(24, 2)

static size_t group_size(size_t n) {
#define LIST_GROUP(columns, group) [columns] = (group),
    static const unsigned char groups[MOST_COLUMNS + 1] = {WIDTHS(LIST_GROUP)};
    return n <= MOST_COLUMNS ? groups[n] : 0;
}

/* The usual groups, which are quick enough to arrange for every block of rows. */
static void arrange_pair(const gemm *g, const float *b, bool is_whole, float *to) {
    for (size_t j = 0; j < g->n; j += GEMM_PANEL, b += g->b_panel_stride) {
        vf low, high;
        vf_zip(vf_load(b), is_whole ? vf_load(b + g->b_row_stride) : vf_zero(), &low, &high);
        vf_store(to + 2 * j, low);
        if (j + GEMM_PANEL <= g->n) vf_store(to + 2 * j + VF_LANES, high);
    }
}

static void arrange(const gemm *g, float *to) {
    const size_t group = group_size(g->n), runs = g->a_rows ? g->taps : 1, depth = g->k / runs;
    for (size_t run = 0; run < runs; run++)
        for (size_t k = 0; k < depth; k += group, to += group * g->n) {
            const float *b = g->b + (run * depth + k) * g->b_row_stride;
            if (group == 2) arrange_pair(g, b, k + 1 < depth, to);
            for (size_t j = 0; group > 2 && j < g->n; j++) /* all in one panel */
                for (size_t i = 0; i < group; i++)
                    to[j * group + i] = k + i < depth ? b[i * g->b_row_stride + j] : 0;
        }
}

/* With a `count`, the groups of A are cut short. */
VEC_INLINE void add_groups(int vectors, int group, vf *sums, const float *const *a, size_t k,
                           const float *b, size_t count) {
    vf right[MOST_VECTORS];
    UNROLL for (int j = 0; j < vectors; j++) { right[j] = vf_load(b + (size_t)j * VF_LANES); }
    UNROLL for (int i = 0; i < tile_rows(vectors); i++) {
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
    row_runs a;
    tile_fetch fetch;
    activation activation;
} product;

/* Adding up the groups leaves the tile's results in the order that they have in C. */
VEC_INLINE void finish_tile(int columns, int group, vf *sums, const product *p,
                            const float *residual, float *c) {
    const int size = tile_rows(columns * group / VF_LANES) * columns,
              vectors = size * group / VF_LANES;
    UNROLL for (int level = 0; level < 4; level++) {
        UNROLL for (int i = 0; i < MOST_SUMS; i += 2) {
            const int left = (vectors + (1 << level) - 1) >> level;
            if (group >> level > 1 && i < left)
                sums[i / 2] = vf_add_neighbours(sums[i], sums[i + (i + 1 < left)]);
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

VEC_INLINE void multiply_tile(int columns, int group, const product *p, size_t row,
                              const float *residual, float *c) {
    const int vectors = columns * group / VF_LANES, rows = tile_rows(vectors);
    const size_t depth = p->a.depth, whole = depth / (size_t)group * (size_t)group,
                 step = (size_t)vectors * VF_LANES;
    vf sums[MOST_SUMS];
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        sums[i] = vf_load(p->bias + (size_t)(i % vectors) * VF_LANES);
    }
    const float *b = p->b;
    size_t run = 0;
    do {
        const float *a[MOST_ROWS];
        row_runs_point(rows, &p->a, row, (size_t)rows, run, a);
        for (size_t k = 0; k < whole; k += (size_t)group, b += step)
            add_groups(vectors, group, sums, a, k, b, 0);
        if (whole < depth) {
            add_groups(vectors, group, sums, a, whole, b, depth - whole);
            b += step;
        }
    } while (++run < p->a.runs);
    finish_tile(columns, group, sums, p, residual, c);
}

/* The rows from `row` to `end`, which are whole tiles. `c` and `residual` are at the first. */
VEC_INLINE void multiply_tiles(int columns, int group, product *p, size_t row, size_t end,
                               const float *residual, float *c) {
    const size_t rows = (size_t)tile_rows(columns * group / VF_LANES);
    for (size_t at = 0; row < end; row += rows, at += rows * (size_t)columns) {
        tile_fetch_next(&p->fetch);
        multiply_tile(columns, group, p, row, residual ? residual + at : NULL, c + at);
    }
}

typedef void tiles_fn(product *p, size_t row, size_t end, const float *residual, float *c);

#define DEFINE_TILES(columns, group)                                                       \
    static void tiles_##columns(product *p, size_t row, size_t end, const float *residual, \
                                float *c) {                                                \
        multiply_tiles(columns, group, p, row, end, residual, c);                          \
    }
WIDTHS(DEFINE_TILES)
#define LIST_TILES(columns, group) [columns] = tiles_##columns,
static tiles_fn *const tiles[MOST_COLUMNS + 1] = {WIDTHS(LIST_TILES)};

/* Computes the tile from row `from` on in spare memory, and keeps the rows first..last-1. */
static __attribute__((noinline)) void partial_tile(const gemm *g, product *p, size_t from,
                                                   size_t first, size_t last) {
    float spare[MOST_SUMS * VF_LANES], *kept = spare + (first - from) * g->n;
    const size_t size = (last - first) * g->n * sizeof(float);
    if (g->residual) {
        memset(spare, 0, sizeof spare);
        memcpy(kept, g->residual + first * g->n, size);
    }
    tiles[g->n](p, from, from + 1, g->residual ? spare : NULL, spare);
    memcpy(g->c + first * g->n, kept, size);
}

static void multiply(const gemm *g, const float *arranged) {
    const size_t group = group_size(g->n), rows = (size_t)tile_rows((int)(g->n * group / VF_LANES));
    const size_t whole = g->m & ~(rows - 1);
    product p = {.b = arranged,
                 .a = row_runs_of(g),
                 .fetch = tile_fetch_over(g->upcoming, g->upcoming_size, g->m / rows + 1),
                 .activation = g->activation};
    for (size_t j = 0; g->bias && j < g->n; j++) p.bias[j * group] = g->bias[j];
    tiles[g->n](&p, 0, whole, g->residual, g->c);
    if (whole && whole < g->m) partial_tile(g, &p, g->m - rows, whole, g->m);
    for (size_t row = 0; !whole && row < g->m; row++) {
        p.a = row_runs_of(g);
        row_runs_repeat(&p.a, row);
        partial_tile(g, &p, row, row, row + 1);
    }
    if (g->activation.kind > ACTIVATION_CLAMP)
        gemm_kernels_get()->activate(&g->activation, 1, g->m * g->n, g->c, 0);
}

KERNEL_TABLE(narrow_kernels) = {
    .tile_rows = MOST_ROWS, .group_size = group_size, .arrange = arrange, .multiply = multiply};
#else
static size_t group_size(size_t n) {
    (void)n;
    return 0;
}

KERNEL_TABLE(narrow_kernels) = {.group_size = group_size};
#endif
