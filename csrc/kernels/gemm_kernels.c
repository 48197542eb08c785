#include "base/memory.h"
#include "kernels/gemm_tile.h"

enum {
    CACHE_LINE = 64,
    LARGEST_STRIP = 400 << 10, /* bytes of B: L2 has to hold this strip and the next */
    SMALL_B = 32 << 10,        /* bytes that stay in L1, and are not worth fetching ahead */
    SHORT_K = 48,
    SHALLOW_VECTORS = 8, /* of a B with a short k that is not small, taken at once */
    SMALL_SUMS = 12,
};

VEC_INLINE void activate_as(activation_kind kind, const activation *f, size_t rows, size_t columns,
                            float *x, size_t stride) {
    const vf alpha = vf_splat(f->alpha), beta = vf_splat(f->beta);
    for (size_t i = 0; i < rows; i++, x += stride) {
        size_t j = 0;
        for (; j + VF_LANES <= columns; j += VF_LANES)
            vf_store(x + j, vf_activate(kind, vf_load(x + j), alpha, beta));
        if (j < columns)
            vf_store_n(x + j, vf_activate(kind, vf_load_n(x + j, columns - j), alpha, beta),
                       columns - j);
    }
}

static __attribute__((noinline)) void activate(const activation *f, size_t rows, size_t columns,
                                               float *x, size_t stride) {
#define ACTIVATE(kind) \
    case kind: activate_as(kind, f, rows, columns, x, stride); break
    switch (f->kind) {
        ACTIVATE(ACTIVATION_CLAMP);
        ACTIVATE(ACTIVATION_LEAKY_RELU);
        ACTIVATE(ACTIVATION_HARD_SIGMOID);
        ACTIVATE(ACTIVATION_HARD_SWISH);
        ACTIVATE(ACTIVATION_SIGMOID);
        ACTIVATE(ACTIVATION_SWISH);
        ACTIVATE(ACTIVATION_TANH);
        ACTIVATE(ACTIVATION_GELU_ERF);
        ACTIVATE(ACTIVATION_GELU_TANH);
    default: break;
    }
}

/* With a short k, starting and ending a tile take a good part of the time. A core does that while
 * it multiplies the neighbouring tiles, but only if they have few sums and no calls between them.
 * These small tiles also take what is left over by the large ones. */

typedef struct patch {
    size_t top, bottom, left, right;
    tile_fetch fetch;
} patch;

VEC_INLINE void small_tiles(const int rows, const int vectors, const gemm *g, patch *p) {
    const row_runs r = row_runs_of(g);
    for (size_t row = p->top; row < p->bottom; row += (size_t)rows) {
        const size_t count = min_size((size_t)rows, p->bottom - row);
        for (size_t column = p->left; column < p->right; column += (size_t)vectors * VF_LANES) {
            tile_fetch_next(&p->fetch);
            gemm_tile(rows, vectors, g, &r, row, count, column, NULL);
        }
        if (!activation_is_cheap(g->activation.kind))
            activate(&g->activation, count, p->right - p->left, g->c + row * g->c_stride + p->left,
                     g->c_stride);
    }
}

#define DEFINE_SMALL_TILES(rows, vectors)                                                     \
    static __attribute__((noinline)) void small_##rows##x##vectors(const gemm *g, patch *p) { \
        small_tiles(rows, vectors, g, p);                                                     \
    }
DEFINE_SMALL_TILES(8, 1)
DEFINE_SMALL_TILES(6, 2)
DEFINE_SMALL_TILES(4, 3)

/* `size` bytes at `next` are fetched evenly over the tiles. */
static void multiply_patch(const gemm *g, patch p, const void *next, size_t size) {
    const size_t vectors = div_up(p.right - p.left, VF_LANES), right = p.right;
    p.fetch = tile_fetch_over(next, size, div_up((p.bottom - p.top) * vectors, SMALL_SUMS));
    /* An odd vector joins two others, if those start a panel. */
    const size_t last = vectors % 2 && vectors > 1 && 2 * VF_LANES >= GEMM_PANEL ? 3 : vectors % 2;
    if (last) p.right = p.left + (vectors - last) * VF_LANES;
    if (p.right > p.left) small_6x2(g, &p);
    p.left = p.right;
    p.right = right;
    if (last == 1) small_8x1(g, &p);
    if (last == 3) small_4x3(g, &p);
}

typedef void (*tile_fn)(const gemm *g, size_t row, size_t column, gemm_fetch fetch);

#define DEFINE_TILE(rows, vectors)                                                      \
    static void tile_##rows##x##vectors(const gemm *g, size_t row, size_t column,       \
                                        gemm_fetch fetch) {                             \
        const row_runs r = row_runs_of(g);                                              \
        gemm_tile(rows, vectors, g, &r, row, rows, column, (rows) > 2 ? &fetch : NULL); \
    }
#define LIST_TILE(rows, vectors) [vectors][rows] = tile_##rows##x##vectors,
#define OF_HEIGHTS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#if VF_REGISTERS == 32
#define TILES(X) OF_HEIGHTS(X, 4) X(1, 1) X(1, 2) X(6, 2) X(1, 8)
#elif VF_LANES == 8
#define TILES(X) OF_HEIGHTS(X, 2) X(1, 1) X(1, 8) X(2, 4)
#else
#define TILES(X) X(1, 2) X(1, 8)
#endif

TILES(DEFINE_TILE)
static const tile_fn tiles[MOST_TILE_VECTORS + 1][TILE_ROWS + 1] = {TILES(LIST_TILE)};

/* How many vectors of columns the next strip takes, when `left` remain. */
static size_t strip_vectors(const gemm *g, size_t left) {
    if (g->m <= 2) { /* few rows need many columns to hide the multiply-add's latency */
        const size_t wide = g->m == 1 ? MOST_TILE_VECTORS : MOST_TILE_VECTORS / 2;
        if (left >= wide) return wide;
    } else if (VF_LANES == GEMM_PANEL) {
        if (g->m > TILE_ROWS && g->k * TILE_COLUMNS * sizeof(float) > LARGEST_STRIP)
            return min_size(left, TILE_VECTORS / 2);
    }
    return min_size(left, TILE_VECTORS);
}

/* How many rows the next tile takes, when `left` remain. It leaves no tile of one or two rows. */
static size_t tile_rows(size_t left) {
    return left <= TILE_ROWS ? left : left < 2 * (size_t)TILE_ROWS ? div_up(left, 2) : TILE_ROWS;
}

/* `size` bytes at `next` are fetched evenly over the strip's rows. */
static void multiply_strip(const gemm *g, size_t column, size_t vectors, const char *next,
                           size_t size) {
    const size_t columns = min_size(vectors * VF_LANES, g->n - column);
    const size_t per_row = size ? div_up(size, g->m) : 0;
    for (size_t row = 0, rows; row < g->m; row += rows) {
        rows = tile_rows(g->m - row);
        if (!tiles[vectors][rows]) { /* so the strip is narrow, or the set is the portable one */
            multiply_patch(g, (patch){row, g->m, column, column + columns, {0}},
                           size ? next + row * per_row : NULL, (g->m - row) * per_row);
            return;
        }
        gemm_fetch fetch = {(const char *)g, 0};
        if (size)
            fetch = (gemm_fetch){next + row * per_row,
                                 min_size(div_up(rows * per_row, g->k), 2 * (size_t)CACHE_LINE)};
        tiles[vectors][rows](g, row, column, fetch);
        if (!activation_is_cheap(g->activation.kind))
            activate(&g->activation, rows, columns, g->c + row * g->c_stride + column, g->c_stride);
    }
}

static void multiply(const gemm *g) {
    const size_t panel = g->k * GEMM_PANEL, whole = gemm_packed_count(g->k, g->n);
    const bool fits = whole * sizeof(float) <= SMALL_B;
    const bool is_shallow = g->m >= 2 * (size_t)TILE_ROWS && g->k <= SHORT_K;
    /* A tile that is alone in its strip reads B in order, which the CPU fetches ahead by itself. */
    const bool streams = g->m > TILE_ROWS && g->b_panel_stride == panel && !fits;
    for (size_t column = 0, vectors; column < g->n; column += vectors * VF_LANES) {
        const size_t left = div_up(g->n - column, VF_LANES);
        vectors = !is_shallow ? strip_vectors(g, left)
                  : fits      ? left
                              : min_size(left, SHALLOW_VECTORS);
        const size_t right = min_size(column + vectors * VF_LANES, g->n), end = right * g->k;
        const void *next = right == g->n ? g->upcoming : g->b + end;
        const size_t size = right == g->n ? (g->k ? min_size(g->upcoming_size, LARGEST_STRIP) : 0)
                            : streams
                                ? min_size((right - column) * g->k, whole - end) * sizeof(float)
                                : 0;
        if (is_shallow)
            multiply_patch(g, (patch){0, g->m, column, right, {0}}, next, size);
        else
            multiply_strip(g, column, vectors, next, size);
    }
}

static void pack_rows(size_t k, size_t n, const float *from, size_t row_stride, float *to,
                      size_t panel_stride) {
    enum { ROWS_AT_ONCE = 16 }; /* so that both sides move in runs */
    for (size_t top = 0; top < k; top += ROWS_AT_ONCE)
        for (size_t j = 0; j < round_up(n, GEMM_PANEL); j += VF_LANES) {
            float *column = to + j / GEMM_PANEL * panel_stride + j % GEMM_PANEL;
            for (size_t i = top; i < min_size(top + ROWS_AT_ONCE, k); i++)
                vf_store(column + i * GEMM_PANEL,
                         j < n ? vf_load_upto(from + i * row_stride + j, n - j) : vf_zero());
        }
}

static void pack_columns(size_t k, size_t n, const float *from, size_t column_stride, float *to,
                         size_t panel_stride) {
    for (size_t j = 0; j < round_up(n, GEMM_PANEL); j += VF_LANES) {
        float *column = to + j / GEMM_PANEL * panel_stride + j % GEMM_PANEL;
        for (size_t i = 0; i < k; i += VF_LANES) {
            vf square[VF_LANES];
            UNROLL for (size_t lane = 0; lane < VF_LANES; lane++) {
                square[lane] = j + lane < n
                                   ? vf_load_upto(from + (j + lane) * column_stride + i, k - i)
                                   : vf_zero();
            }
            vf_transpose(square);
            UNROLL for (size_t lane = 0; lane < VF_LANES; lane++) {
                if (i + lane < k) vf_store(column + (i + lane) * GEMM_PANEL, square[lane]);
            }
        }
    }
}

static void pack(size_t k, size_t n, const float *from, size_t row_stride, size_t column_stride,
                 float *to, size_t panel_stride) {
    if (column_stride == 1)
        pack_rows(k, n, from, row_stride, to, panel_stride);
    else if (row_stride == 1)
        pack_columns(k, n, from, column_stride, to, panel_stride);
    else
        for (size_t j = 0; j < round_up(n, GEMM_PANEL); j++)
            for (size_t i = 0; i < k; i++)
                to[j / GEMM_PANEL * panel_stride + i * GEMM_PANEL + j % GEMM_PANEL] =
                    j < n ? from[i * row_stride + j * column_stride] : 0;
}

static void flush_subnormals(size_t count, float *x) {
    for (size_t i = 0; i < count; i += VF_LANES) {
        const vf v = vf_load_upto(x + i, count - i);
        vf_store_upto(x + i, vf_select(((vi)v & 0x7F800000) == 0, vf_zero(), v), count - i);
    }
}

KERNEL_TABLE(gemm_kernels) = {
    .tile_rows = TILE_ROWS,
    .tile_columns = (size_t)(TILE_COLUMNS + GEMM_PANEL - 1) / GEMM_PANEL * GEMM_PANEL,
    .multiply = multiply,
    .pack = pack,
    .activate = activate,
    .flush_subnormals = flush_subnormals,
};
