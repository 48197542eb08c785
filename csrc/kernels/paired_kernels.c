#include "kernels/paired_kernels.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/gemm_tile.h"
#include "kernels/vec_permute.h"
#include "kernels/vec_pinned.h"

enum {
    /* Fewer than ten sums leave the multiply-add units waiting on one another. */
    ROWS = VF_LANES == 8 ? 5 : VF_LANES / 2,
    VECTORS = 2,
    COLUMNS = VECTORS * VF_LANES,
    /* In each group of k, 0 is paired with 2 and 1 with 3. The last two are plain. */
    GROUP = 6,
    /* A block is a header and then bands of BAND rows. A band is a header and then, for each k, an
     * element of each row. A tile's rows may lie in two bands. */
    BAND = VF_LANES / 2,
    HEADER = 16,
    HAS_PLAIN_ROWS = 0, /* in the block's header */
    INVERSES = 0,       /* in a band's: what undoes each row's scale, or NaN for a plain row */
    ROW_SUMS = 8,
    CACHE_LINE = 64,
    MOST_FETCHED = 400 << 10,
    CACHED_OUTPUT = 64 << 10, /* floats */
    LONG_TILE = 256,
};

static size_t band_count(size_t k) { return HEADER + round_up(k, GEMM_PANEL) * BAND; }
static size_t block_count(size_t m, size_t k) {
    return HEADER + div_up(m, BAND) * band_count(k) + k * BAND;
}

/* The power of two at or below x, which is positive. */
VEC_INLINE vf power_below(vf x) { return (vf)((vi)x & 0x7F800000); }
VEC_INLINE vf inverse_or_zero(vf x) { return vf_select(x > 0.0f, 1.0f / x, vf_zero()); }

static float *lanes_of(float *packed, size_t k, size_t column) {
    return packed + column / GEMM_PANEL * k * GEMM_PANEL + column % GEMM_PANEL;
}

/* For a vector of columns: the mean of |b| under the rows' factors. */
static vf mean_size(size_t k, const float *b, const float *factors) {
    vf sums[4] = {{0}};
    for (size_t i = 0; i < k; i += 4) {
        UNROLL for (size_t j = 0; j < 4; j++) {
            if (i + j < k)
                sums[j] = vf_fma(vf_abs(vf_load(b + (i + j) * GEMM_PANEL)),
                                 vf_splat(factors[i + j]), sums[j]);
        }
    }
    return (sums[0] + sums[1] + sums[2] + sums[3]) / (float)k;
}

/* Sets each row's scale, from its size among columns of equal weight, and its inverse in `factors`.
 */
static void measure_rows(size_t k, size_t n, float *packed, float *scales, float *factors) {
    for (size_t i = 0; i < k; i++) scales[i] = 1;
    memset(factors, 0, k * VF_LANES * sizeof *factors);
    for (size_t column = 0; column < n; column += VF_LANES) {
        const float *b = lanes_of(packed, k, column);
        const vf weights = inverse_or_zero(mean_size(k, b, scales));
        for (size_t i = 0; i < k; i++)
            vf_store(factors + i * VF_LANES, vf_fma(vf_abs(vf_load(b + i * GEMM_PANEL)), weights,
                                                    vf_load(factors + i * VF_LANES)));
    }
    float largest = 0;
    for (size_t i = 0; i < k; i++) {
        scales[i] = vf_sum(vf_load(factors + i * VF_LANES));
        largest = scales[i] > largest ? scales[i] : largest;
    }
    for (size_t i = 0; i < k; i++) {
        const float size = scales[i] / largest * 1.5f;
        scales[i] = size > 0 ? power_below(vf_splat(size > 0x1p-40f ? size : 0x1p-40f))[0] : 0;
        factors[i] = size > 0 ? 1 / scales[i] : 0;
    }
}

static bool measure_columns(size_t k, const float *b, const float *factors, float *scales) {
    const vf mean = mean_size(k, b, factors), small = mean * 0x1p-5f;
    vi near_zero = {0};
    for (size_t i = 0; i < k; i++)
        near_zero -= vf_abs(vf_load(b + i * GEMM_PANEL)) * factors[i] < small;
    vf_store(scales, power_below(mean * 1.5f));
    const vi usable =
        (mean == 0.0f) | ((mean > 0x1p-100f) & (mean < 0x1p40f) & (near_zero * 5 < (int32_t)k * 2));
    return !vi_any(~usable);
}

static void scale_columns(size_t k, float *b, const float *factors, float *table) {
    const vf inverse = inverse_or_zero(vf_load(table));
    for (size_t i = 0; i < k; i++)
        vf_store(b + i * GEMM_PANEL, vf_load(b + i * GEMM_PANEL) * factors[i] * inverse);
    vf sums[2] = {{0}};
    for (size_t group = 0; group + GROUP <= k; group += GROUP)
        for (size_t i = 0; i < 2; i++)
            sums[i] +=
                vf_load(b + (group + i) * GEMM_PANEL) * vf_load(b + (group + i + 2) * GEMM_PANEL);
    vf_store(table + GEMM_PANEL, sums[0] + sums[1]);
}

static size_t table_lanes(size_t column) {
    return column / GEMM_PANEL * 2 * GEMM_PANEL + column % GEMM_PANEL;
}

static bool balance(size_t k, size_t n, float *packed, float *table, float *work) {
    float *columns = table + pairing_offset(k, 0);
    if (k < GROUP || k > INT32_MAX / 8) return false;
    memset(table, 0, pairing_offset(k, n) * sizeof *table);
    measure_rows(k, n, packed, table, work);
    for (size_t column = 0; column < n; column += VF_LANES)
        if (!measure_columns(k, lanes_of(packed, k, column), work, columns + table_lanes(column)))
            return false;
    /* After a Relu every a0 a1 is positive, and their sum would cost digits. With one sign turned
     * on both sides, the two pairs of a group cancel instead. */
    for (size_t i = 0; i < k; i += GROUP) {
        table[i] = -table[i];
        work[i] = -work[i];
    }
    for (size_t column = 0; column < n; column += VF_LANES)
        scale_columns(k, lanes_of(packed, k, column), work, columns + table_lanes(column));
    return true;
}

/* Each row's two lanes, added. */
VEC_INLINE vf fold_halves(vf x) { return x + vf_permute(x, x, vi_lane_numbers() ^ BAND); }

/* Interleaves `count` elements of each row, under the scales of B's rows, and adds up their sizes.
 */
VEC_INLINE void interleave(const float *const *a, size_t at, size_t count, const float *scales,
                           float *to, vf *squares, vi *bits) {
    vf x[BAND];
    UNROLL for (size_t i = 0; i < BAND; i++) {
        x[i] = vf_load_upto(a[i] + at, count) * vf_load(scales + at);
    }
    UNROLL for (int width = BAND; width > 1; width /= 2) {
        vf zipped[BAND];
        UNROLL for (size_t i = 0; i < BAND / 2; i++) {
            vf_zip(x[i], x[i + BAND / 2], &zipped[2 * i], &zipped[2 * i + 1]);
        }
        UNROLL for (size_t i = 0; i < BAND; i++) { x[i] = zipped[i]; }
    }
    UNROLL for (size_t i = 0; i < BAND; i++) {
        vf_store(to + at * BAND + i * VF_LANES, x[i]);
        squares[i % 2] = vf_fma(x[i], x[i], squares[i % 2]);
        *bits |= (vi)x[i];
    }
}

/* Gives false if some row has to be multiplied plainly. */
static bool fill_band(size_t k, const float *const *a, const float *table, float *band) {
    float *x = band + HEADER;
    vf squares[2] = {{0}}, pairs = vf_zero();
    vi bits = {0};
    size_t at = 0;
    for (; at + VF_LANES <= k; at += VF_LANES)
        interleave(a, at, VF_LANES, table, x, squares, &bits);
    if (at < k) interleave(a, at, k - at, table, x, squares, &bits);

    const vf mean = fold_halves(squares[0] + squares[1]) * (1.5f / (float)k);
    const vi regular = (mean > 0x1p-80f) & (mean < 0x1p80f);
    const vi all_zero = fold_halves(vf_from_int(bits & INT32_MAX)) == 0.0f;
    /* Powers of two near the root of the mean and its inverse, by arithmetic on exponents. */
    const vu one = (vu)vf_splat(1);
    const vf inverse = vf_select(regular, power_below((vf)(((vu)mean + one) >> 1)), vf_splat(1)),
             scale = (vf)(one + one - (vu)inverse);
    for (at = 0; at + GROUP <= k; at += GROUP, x += (size_t)GROUP * BAND) {
        const vf first = vf_load(x) * scale, second = vf_load(x + VF_LANES) * scale;
        pairs = vf_fma(first, second, pairs);
        vf_store(x, first);
        vf_store(x + VF_LANES, second);
        vf_store(x + (size_t)2 * VF_LANES, vf_load(x + (size_t)2 * VF_LANES) * scale);
    }
    for (; at < k; at += 2, x += VF_LANES) vf_store(x, vf_load(x) * scale);
    vf_store_n(band + INVERSES,
               vf_select(regular, inverse, vf_select(all_zero, vf_zero(), vf_splat(NAN))), BAND);
    vf_store_n(band + ROW_SUMS, -fold_halves(pairs), BAND);
    return !vi_any(~(regular | all_zero));
}

/* A row of A in one piece: its taps are joined in `spare` if need be. */
static const float *whole_row(const gemm *g, size_t row, float *spare) {
    if (!g->a_rows) return g->a + row * g->a_stride;
    if (g->taps == 1) return g->a_rows[row];
    for (size_t tap = 0, depth = g->k / g->taps; tap < g->taps; tap++)
        memcpy(spare + tap * depth, g->a_rows[row * g->taps + tap], depth * sizeof *spare);
    return spare;
}

static void fill_block(const gemm *g, const float *table, float *block) {
    float *band = block + HEADER, *spare = band + div_up(g->m, BAND) * band_count(g->k);
    block[HAS_PLAIN_ROWS] = 0;
    for (size_t row = 0; row < g->m; row += BAND, band += band_count(g->k)) {
        const float *a[BAND];
        for (size_t i = 0; i < BAND; i++)
            a[i] = row + i < g->m ? whole_row(g, row + i, spare + i * g->k) : a[0];
        if (!fill_band(g->k, a, table, band)) block[HAS_PLAIN_ROWS] = 1;
    }
}

/* One tile's operands. */
typedef struct tile_work {
    const gemm *g;
    const float *bands, *b, *columns;
    size_t second; /* where B's second vector is; 0 if there is none */
    size_t row, column;
    gemm_fetch fetch;
} tile_work;

/* A row's place in the header of its band. */
static const float *header_of(const tile_work *w, size_t row) {
    return w->bands + row / BAND * band_count(w->g->k) + row % BAND;
}

/* `a` has each row's header, and `at` counts floats from there. */
VEC_INLINE void add_products(const int rows, gemm_sums sums, const float *const *a, size_t at,
                             const float *b, size_t second) {
    const vf right[VECTORS] = {vf_load(b), vf_load(b + second)};
    UNROLL for (int i = 0; i < rows; i++) {
        const vf left = vf_splat(a[i][at]);
        UNROLL for (int j = 0; j < VECTORS; j++) {
            sums[i][j] = vf_fma_pinned(left, right[j], sums[i][j]);
        }
    }
}

/* With few registers, the second vector's factors come from the first's, by the difference of their
 * columns. That frees the two registers that would hold A. */
VEC_INLINE void add_pairs(const int rows, gemm_sums sums, const float *const *a, size_t at,
                          const float *b, size_t second) {
    const bool by_difference = VF_REGISTERS < 32;
    const float *later = b + (size_t)2 * GEMM_PANEL;
    vf b0[VECTORS] = {vf_load(b), vf_load(b + second)},
       b1[VECTORS] = {vf_load(later), vf_load(later + second)};
    if (by_difference) {
        b0[1] -= b0[0];
        b1[1] -= b1[0];
    }
    UNROLL for (int i = 0; i < rows; i++) {
        const vf a0 = vf_splat(a[i][at]), a1 = vf_splat(a[i][at + (size_t)2 * BAND]);
        vf x = a0, y = a1;
        UNROLL for (int j = 0; j < VECTORS; j++) {
            x = by_difference ? vf_add_pinned(x, b1[j]) : a0 + b1[j];
            y = by_difference ? vf_add_pinned(y, b0[j]) : a1 + b0[j];
            sums[i][j] = vf_fma_pinned(x, y, sums[i][j]);
        }
    }
}

/* For three k. With few tiles to a strip, B comes from memory about as fast as it can, and the
 * strip in hand may not have arrived either. A tile that is alone in its strip fetches only that.
 */
VEC_INLINE void fetch_ahead(bool alone, gemm_fetch *fetch, const float *b, size_t second) {
    enum { NEAR = 24 * GEMM_PANEL, FAR = 48 * GEMM_PANEL };
    if (alone) {
        UNROLL for (size_t i = 0; i < 3; i++) {
            __builtin_prefetch(b + FAR + i * GEMM_PANEL);
            if (VF_LANES == GEMM_PANEL) __builtin_prefetch(b + second + FAR + i * GEMM_PANEL);
        }
        return;
    }
    __builtin_prefetch(fetch->at, 0, 2);
    if (fetch->step > CACHE_LINE) {
        __builtin_prefetch(fetch->at + CACHE_LINE, 0, 2);
        __builtin_prefetch(fetch->at + (size_t)2 * CACHE_LINE, 0, 2);
        __builtin_prefetch(b + NEAR);
        __builtin_prefetch(b + second + NEAR);
    }
    fetch->at += fetch->step;
}

/* Undoes the scales, adds the bias and stores. */
VEC_INLINE void finish_tile(const int rows, const int vectors, bool paired, gemm_sums sums,
                            const float *const *a, const tile_work *w, size_t last) {
    const gemm *g = w->g;
    UNROLL for (int j = 0; j < vectors; j++) {
        const float *table = w->columns + table_lanes((size_t)j * VF_LANES);
        const vf scale = vf_load(table), column_sums = vf_load(table + GEMM_PANEL);
        const vf bias = g->bias ? gemm_load(g->bias + w->column, j, vectors, last) : vf_zero();
        UNROLL for (int i = 0; i < rows; i++) {
            if (paired) sums[i][j] = (sums[i][j] - column_sums) * a[i][INVERSES];
            sums[i][j] = vf_fma(sums[i][j], scale, bias);
        }
    }
    gemm_finish(rows, vectors, sums, g, w->row, w->column, last);
}

/* The same for the tiles at the edges, which are too few to repay code of their own. */
static __attribute__((noinline)) void finish_edge(size_t rows, bool paired, const vf *sums,
                                                  const tile_work *w) {
    tile_work part = *w;
    for (size_t j = 0; j < VECTORS && part.column < w->g->n; j++) {
        part.columns = w->columns + table_lanes(j * VF_LANES);
        for (size_t i = 0; i < rows; i++) {
            part.row = w->row + i;
            const float *header = header_of(w, part.row);
            gemm_sums one;
            one[0][0] = sums[i * VECTORS + j];
            finish_tile(1, 1, paired, one, &header, &part, w->g->n - part.column);
        }
        part.column += VF_LANES;
    }
}

VEC_INLINE void fetch_lines(const int rows, const bool writes, const float *at, size_t stride) {
    UNROLL for (int i = 0; i < rows; i++, at += stride) {
        UNROLL for (size_t j = 0; j < COLUMNS; j += GEMM_PANEL) {
            if (writes)
                fetch_to_write(at + j);
            else
                __builtin_prefetch(at + j, 0, 2);
        }
    }
}

/* Brings in the lines of C and of the residual that a tile will end on. A small C is in some cache,
 * though perhaps another core's, so only long tiles take the time. */
VEC_INLINE void fetch_output(const int rows, const tile_work *w) {
    const gemm *g = w->g;
    if (g->m * g->c_stride <= CACHED_OUTPUT && g->k < LONG_TILE) return;
    fetch_lines(rows, true, g->c + w->row * g->c_stride + w->column, g->c_stride);
    if (g->residual)
        fetch_lines(rows, false, g->residual + w->row * g->residual_stride + w->column,
                    g->residual_stride);
}

/* An `unhurried` tile has at most a cache line to fetch for each group, and starts at a multiple of
 * ROWS. */
VEC_INLINE void multiply_tile(const int rows, const bool paired, const bool unhurried,
                              const tile_work *w) {
    const size_t k = w->g->k, second = w->second;
    const float *a[ROWS], *b = w->b;
    const bool alone = w->g->m <= ROWS;
    gemm_fetch fetch = w->fetch;
    gemm_sums sums;
    UNROLL for (int i = 0; i < rows; i++) {
        a[i] = i && unhurried && ROWS == BAND ? a[0] + i : header_of(w, w->row + (size_t)i);
        sums[i][0] = sums[i][1] = vf_splat(paired ? a[i][ROW_SUMS] : 0);
    }
    fetch_output(rows, w);
    size_t at = HEADER;
    for (const size_t end = at + k / GROUP * GROUP * BAND; paired && at < end;
         at += (size_t)GROUP * BAND, b += (size_t)GROUP * GEMM_PANEL) {
        if (unhurried) __builtin_prefetch(fetch.at, 0, 2);
        if (unhurried) fetch.at += 2 * fetch.step;
        UNROLL for (size_t i = 0; i < 2; i++) {
            if (!unhurried) fetch_ahead(alone, &fetch, b + 3 * i * GEMM_PANEL, second);
            add_pairs(rows, sums, a, at + i * BAND, b + i * GEMM_PANEL, second);
            add_products(rows, sums, a, at + (4 + i) * BAND, b + (4 + i) * GEMM_PANEL, second);
        }
    }
    for (; at < HEADER + k * BAND; at += BAND, b += GEMM_PANEL)
        add_products(rows, sums, a, at, b, second);
    if (rows == ROWS && w->column + COLUMNS <= w->g->n) {
        finish_tile(rows, VECTORS, paired, sums, a, w, VF_LANES);
        return;
    }
    vf spilled[ROWS * VECTORS];
    UNROLL for (int i = 0; i < rows * VECTORS; i++) { spilled[i] = sums[i / VECTORS][i % VECTORS]; }
    finish_edge((size_t)rows, paired, spilled, w);
}

#define DEFINE_TILE(rows)                                         \
    FILLS_REGISTERS static void tile_##rows(const tile_work *w) { \
        multiply_tile(rows, true, false, w);                      \
    }
#define LIST_TILE(rows) tile_##rows,
#if VF_LANES == 16
#define TILES(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#elif VF_LANES == 8
#define TILES(X) X(1) X(2) X(3) X(4) X(5)
#else
#define TILES(X) X(1) X(2)
#endif
TILES(DEFINE_TILE)
static void (*const tiles[ROWS])(const tile_work *w) = {TILES(LIST_TILE)};

FILLS_REGISTERS static __attribute__((noinline)) void unhurried_tile(const tile_work *w) {
    multiply_tile(ROWS, true, true, w);
}

static void multiply_row_by_row(tile_work w, size_t rows) {
    for (size_t i = 0; i < rows; i++, w.row++) {
        if (isnan(header_of(&w, w.row)[INVERSES]))
            multiply_tile(1, false, false, &w);
        else
            tile_1(&w);
    }
}

static bool has_plain_row(const tile_work *w, size_t rows) {
    while (rows && !isnan(header_of(w, w->row + rows - 1)[INVERSES])) rows--;
    return rows;
}

/* Tiles are as even as can be, since each fetches an equal part of what comes next. */
static size_t tile_rows(size_t left) { return div_up(left, div_up(left, ROWS)); }

/* `size` bytes at `next` are fetched evenly over the strip's tiles. */
static void multiply_strip(const gemm *g, const float *block, const float *columns, size_t column,
                           const char *next, size_t size) {
    const size_t width = min_size(COLUMNS, g->n - column), turns = g->k / GROUP * 2;
    const size_t step = min_size(div_up(size, div_up(g->m, ROWS) * turns), (size_t)3 * CACHE_LINE);
    tile_work w = {g,
                   block + HEADER,
                   .b = g->b + column / GEMM_PANEL * g->b_panel_stride + column % GEMM_PANEL,
                   .columns = columns + table_lanes(column),
                   .second = width > VF_LANES ? gemm_vector_offset(1, g->b_panel_stride) : 0,
                   .column = column,
                   .fetch = {size ? next : (const char *)g, step}};
    for (size_t rows; w.row < g->m; w.row += rows, w.fetch.at += step * turns) {
        rows = tile_rows(g->m - w.row);
        if (block[HAS_PLAIN_ROWS] != 0 && has_plain_row(&w, rows))
            multiply_row_by_row(w, rows);
        else if (rows == ROWS && g->m > ROWS && 2 * step <= CACHE_LINE)
            unhurried_tile(&w);
        else
            tiles[rows - 1](&w);
        if (!activation_is_cheap(g->activation.kind))
            gemm_kernels_get()->activate(&g->activation, rows, width,
                                         g->c + w.row * g->c_stride + column, g->c_stride);
    }
}

static void multiply(const gemm *g, const float *block, const float *columns) {
    const size_t whole = gemm_packed_count(g->k, g->n), strip = COLUMNS * g->k;
    for (size_t column = 0, end = strip; column < g->n; column += COLUMNS, end += strip) {
        if (column + COLUMNS >= g->n)
            multiply_strip(g, block, columns, column, g->upcoming,
                           min_size(g->upcoming_size, MOST_FETCHED));
        else
            multiply_strip(g, block, columns, column, (const char *)(g->b + end),
                           min_size(strip, whole - end) * sizeof(float));
    }
}

static void scale_few_rows(const gemm *g, const float *table, float *block) {
    for (size_t i = 0; i < g->m; i++)
        for (size_t j = 0; j < g->k; j += VF_LANES)
            vf_store_upto(block + i * g->k + j,
                          vf_load_upto(g->a + i * g->a_stride + j, g->k - j) * vf_load(table + j),
                          g->k - j);
}

static void multiply_few_rows(const gemm *g, const float *block, const float *columns) {
    enum { SPAN = 32 * GEMM_PANEL };
    _Alignas(CACHE_LINE) float sums[PAIRED_FEW_ROWS * SPAN];
    gemm span = {.m = g->m,
                 .k = g->k,
                 .a = block,
                 .a_stride = g->k,
                 .b_panel_stride = g->b_panel_stride,
                 .b_row_stride = GEMM_PANEL,
                 .c = sums,
                 .c_stride = SPAN};
    for (size_t first = 0; first < g->n; first += SPAN) {
        span.n = min_size(SPAN, g->n - first);
        span.b = g->b + first / GEMM_PANEL * g->b_panel_stride;
        gemm_kernels_get()->multiply(&span);
        for (size_t i = 0; i < g->m; i++)
            for (size_t j = first; j < first + span.n; j += VF_LANES) {
                const size_t left = g->n - j;
                vf y = vf_fma(vf_load_upto(sums + i * SPAN + j - first, left),
                              vf_load(columns + table_lanes(j)),
                              g->bias ? vf_load_upto(g->bias + j, left) : vf_zero());
                if (g->residual) y += vf_load_upto(g->residual + i * g->residual_stride + j, left);
                vf_store_upto(g->c + i * g->c_stride + j, y, left);
            }
    }
    gemm_kernels_get()->activate(&g->activation, g->m, g->n, g->c, g->c_stride);
}

KERNEL_TABLE(paired_kernels) = {
    .tile_columns = (size_t)(COLUMNS + GEMM_PANEL - 1) / GEMM_PANEL * GEMM_PANEL,
    .balance = balance,
    .block_count = block_count,
    .fill_block = fill_block,
    .multiply = multiply,
    .scale_few_rows = scale_few_rows,
    .multiply_few_rows = multiply_few_rows,
};
