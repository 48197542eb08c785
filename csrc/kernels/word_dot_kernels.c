#include "kernels/word_dot_kernels.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/byte_skipping.h"

enum { MOST_FETCHED = 256 << 10, CACHE_LINE = 64 };

typedef enum { OF_BF16, OF_BYTES, DEPTHWISE } product_kind;

/* A tile's operands, and where its sums go before their epilogue. */
typedef struct tile {
    vf *sums;
    const uint32_t *offsets; /* what sums of bytes start from */
    const uint8_t *starts[TILE_ROWS];
    const size_t *runs;
    size_t run_count, run_words;
    const float *b;
    size_t panel_stride;
    gemm_fetch fetch;
} tile;

/* Kept apart by type: GCC spills sums that are cast within the loop. */
typedef struct tile_sums {
    vi integers[TILE_ROWS][TILE_VECTORS];
    vf reals[TILE_ROWS][TILE_VECTORS];
} tile_sums;

/* Adds the products of word `at` of each row, or for DEPTHWISE those of its first bytes. */
VEC_INLINE void add_products(const product_kind kind, const int rows, const int vectors,
                             tile_sums *sums, const uint8_t *const *a, size_t at, const float *b,
                             size_t panel_stride) {
    vi right[TILE_VECTORS];
    UNROLL for (int j = 0; j < vectors; j++) {
        right[j] = vi_load(b + gemm_vector_offset(j, panel_stride));
    }
    UNROLL for (int i = 0; i < rows; i++) {
        int32_t word = 0;
        if (kind != DEPTHWISE) memcpy(&word, a[i] + at, sizeof word);
        UNROLL for (int j = 0; j < vectors; j++) {
            v_u8 bytes = {0};
            if (kind == DEPTHWISE) memcpy(&bytes, a[i] + at + (size_t)j * VF_LANES, sizeof bytes);
            if (kind == OF_BF16)
                sums->reals[i][j] = vf_dot_bf16(sums->reals[i][j], vi_splat(word), right[j]);
            else if (kind == OF_BYTES)
                sums->integers[i][j] = vi_dot_bytes(sums->integers[i][j], vi_splat(word), right[j]);
            else
                sums->integers[i][j] =
                    vi_add_product(sums->integers[i][j], vi_from_u8(bytes), right[j]);
        }
    }
}

VEC_INLINE void sum_tile(const product_kind kind, const int rows, const int vectors, tile *t) {
    tile_sums sums;
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            sums.integers[i][j] =
                kind == OF_BF16 ? vi_splat(0) : vi_load(t->offsets + (size_t)j * VF_LANES);
            sums.reals[i][j] = vf_zero();
        }
    }
    const float *b = t->b;
    const char *fetched = t->fetch.at;
    const size_t panel_stride = t->panel_stride, fetch_step = t->fetch.step;
    const uint8_t *a[TILE_ROWS];
    UNROLL for (int i = 0; i < rows; i++) { a[i] = t->starts[i]; }
    /* One loop over all the runs: compilers move the sums about between nested ones. */
    const size_t *run = t->runs, *last = run + t->run_count - 1;
    const size_t run_size = t->run_words * sizeof(uint32_t);
    for (size_t at = *run, end = at + run_size;; b += GEMM_PANEL, fetched += fetch_step) {
        if (kind != DEPTHWISE) __builtin_prefetch(fetched, 0, 2);
        add_products(kind, rows, vectors, &sums, a, at, b, panel_stride);
        if (kind != DEPTHWISE && __builtin_expect((at += sizeof(uint32_t)) < end, 1)) continue;
        if (kind == OF_BF16 || run == last) break;
        at = *++run;
        end = at + run_size;
    }
    vf *to = t->sums;
    UNROLL for (int i = 0; i < rows; i++, to += TILE_VECTORS) {
        UNROLL for (int j = 0; j < vectors; j++) {
            to[j] = kind == OF_BF16 ? sums.reals[i][j] : (vf)sums.integers[i][j];
        }
    }
}

typedef void (*tile_fn)(tile *t);

#define DEFINE_TILE(kind, rows, vectors) \
    static void tile_##kind##_##rows##x##vectors(tile *t) { sum_tile(kind, rows, vectors, t); }
#define LIST_TILE(kind, rows, vectors) \
    [kind][(vectors)-1][(rows)-1] = tile_##kind##_##rows##x##vectors,
/* Where a height has no tile, a higher one repeats the last row. */
#define OF_BYTE_KINDS(X, v) X(OF_BYTES, 1, v) X(OF_BYTES, 6, v) X(DEPTHWISE, 6, v)
#define LOW_TILES(X, kind, v) X(kind, 2, v) X(kind, 4, v)
#define BF16_TILES(X) X(OF_BF16, 6, 1) X(OF_BF16, 6, 2)
#if DOT_HAS_BF16
#define TILES(X) BF16_TILES(X) X(OF_BF16, 1, 4) LOW_TILES(X, OF_BF16, 4) X(OF_BF16, 6, 4)
#elif VF_REGISTERS == 32
#define TILES(X)  \
    BF16_TILES(X) \
    OF_BYTE_KINDS(X, 1) OF_BYTE_KINDS(X, 2) OF_BYTE_KINDS(X, 4) LOW_TILES(X, OF_BYTES, 4)
#else
#define TILES(X) BF16_TILES(X) OF_BYTE_KINDS(X, 1) OF_BYTE_KINDS(X, 2) LOW_TILES(X, OF_BYTES, 2)
#endif

TILES(DEFINE_TILE)
static const tile_fn tiles[DEPTHWISE + 1][TILE_VECTORS][TILE_ROWS] = {TILES(LIST_TILE)};

static void finish_bf16(const gemm *g, const vf *sums, size_t row, size_t rows, size_t column,
                        size_t columns) {
    const size_t stride = g->c_stride, residual_stride = g->residual_stride;
    const bool clamps = g->activation.kind == ACTIVATION_CLAMP;
    const vf low = vf_splat(clamps ? g->activation.alpha : -INFINITY),
             high = vf_splat(clamps ? g->activation.beta : INFINITY);
    float *to = g->c + row * stride + column;
    const float *residual = g->residual ? g->residual + row * residual_stride + column : NULL;
    for (size_t j = 0; j < columns; j += VF_LANES, sums++) {
        const size_t lanes = columns - j;
        const vf bias = g->bias ? vf_load_upto(g->bias + column + j, lanes) : vf_zero();
        for (size_t i = 0; i < rows; i++) {
            vf x = sums[i * TILE_VECTORS] + bias;
            if (residual) {
                __builtin_prefetch(residual + (i + FINISHED_ROWS) * residual_stride + j, 0, 2);
                x += vf_load_upto(residual + i * residual_stride + j, lanes);
            }
            __builtin_prefetch(to + (i + FINISHED_ROWS) * stride + j, 1);
            vf_store_upto(to + i * stride + j, vf_clamp(x, low, high), lanes);
        }
    }
    if (g->activation.kind > ACTIVATION_CLAMP)
        gemm_kernels_get()->activate(&g->activation, rows, columns, to, stride);
}

/* Spreads the fetching of what follows the columns `column` to `end` over their tiles. */
static gemm_fetch plan_fetch(const gemm *g, size_t column, size_t end) {
    const size_t whole = gemm_packed_count(g->k, g->n);
    const char *next = end < g->n ? (const char *)(g->b + end * g->k) : g->upcoming;
    const size_t size = end < g->n
                            ? min_size((end - column) * g->k, whole - end * g->k) * sizeof(float)
                            : g->upcoming_size;
    const size_t step = div_up(min_size(size, MOST_FETCHED), div_up(g->m, TILE_ROWS) * g->k);
    return (gemm_fetch){size ? next : (const char *)g, min_size(step, CACHE_LINE)};
}

/* `first` is the byte of each run at which the tile starts. */
VEC_INLINE void sum_rows(const tile_fn *by_height, const gemm *g, const byte_rows *a, size_t first,
                         size_t row, tile *t) {
    const size_t rows = min_size(g->m - row, TILE_ROWS);
    _Pragma("GCC unroll 1") for (size_t i = 0; i < TILE_ROWS; i++) {
        const size_t source = row + min_size(i, rows - 1);
        t->starts[i] =
            a->starts ? a->starts[source] + first : (const uint8_t *)(g->a + source * g->a_stride);
    }
    const tile_fn *sum = by_height + rows - 1;
    while (!*sum) sum++;
    (*sum)(t);
}

__attribute__((noinline)) static void multiply(product_kind kind, const gemm *g, const byte_rows *a,
                                               size_t first, const byte_epilogue *e) {
    const byte_kernels *kernels = byte_kernels_get();
    vf sums[FINISHED_ROWS * TILE_VECTORS];
    byte_strip strip;
    strip.product = g;
    strip.epilogue = e;
    tile t = {.offsets = strip.offsets,
              .runs = a->runs,
              .run_count = a->run_count,
              .run_words = div_up(a->run_size, sizeof(uint32_t)),
              .panel_stride = g->b_panel_stride};
    for (size_t column = 0, vectors; column < g->n; column += vectors * VF_LANES) {
        const size_t left = div_up(g->n - column, VF_LANES);
        vectors = left >= TILE_VECTORS && tiles[kind][TILE_VECTORS - 1][TILE_ROWS - 1]
                      ? TILE_VECTORS
                      : min_size(left, 2);
        t.fetch = plan_fetch(g, column, column + vectors * VF_LANES);
        t.b = g->b + column / GEMM_PANEL * g->b_panel_stride + column % GEMM_PANEL;
        strip.column = column;
        strip.columns = min_size(vectors * VF_LANES, g->n - column);
        if (e) kernels->open_strip(&strip, kind == OF_BYTES ? DOT_BYTE_OFFSET : 0);
        const bool skips = DOT_HAS_COMPACTION && a->compacted && vectors == TILE_VECTORS;
        if (skips) take_strip_apart(g, t.b, a->compacted);
        for (size_t row = 0; row < g->m; row += FINISHED_ROWS) {
            const size_t rows = min_size(g->m - row, FINISHED_ROWS);
            for (size_t i = 0; i < rows; i += TILE_ROWS, t.fetch.at += t.fetch.step * g->k) {
                t.sums = sums + i * TILE_VECTORS;
                if (skips)
                    sum_compacted_tile(g, a->compacted, row + i, t.fetch, t.offsets, t.sums);
                else
                    sum_rows(tiles[kind][vectors - 1], g, a,
                             first + (kind == DEPTHWISE ? column : 0), row + i, &t);
            }
            if (e)
                kernels->finish_tile(&strip, row, rows, (float *)sums);
            else
                finish_bf16(g, sums, row, rows, column, strip.columns);
        }
    }
}

#if DOT_HAS_BF16
/* This set adds nothing for bytes. */
static void multiply_bytes(const gemm *g, const byte_rows *a, size_t first,
                           const byte_epilogue *e) {
    word_dot_kernels_avx512_vnni.multiply_bytes(g, a, first, e);
}

static void multiply_depthwise(const gemm *g, const byte_rows *a, size_t first,
                               const byte_epilogue *e) {
    word_dot_kernels_avx512_vnni.multiply_depthwise(g, a, first, e);
}

static bool compact_rows(const gemm *g, const byte_rows *a, size_t columns) {
    return word_dot_kernels_avx512_vnni.compact_rows(g, a, columns);
}
#else
static void multiply_bytes(const gemm *g, const byte_rows *a, size_t first,
                           const byte_epilogue *e) {
    multiply(OF_BYTES, g, a, first, e);
}

static void multiply_depthwise(const gemm *g, const byte_rows *a, size_t first,
                               const byte_epilogue *e) {
    multiply(DEPTHWISE, g, a, first, e);
}
#endif

static void multiply_bf16(const gemm *g) {
    multiply(OF_BF16, g, &(byte_rows){NULL, &(size_t){0}, 1, g->k * sizeof(uint32_t), NULL}, 0,
             NULL);
}

/* To nearest, ties to even, in the upper half. */
VEC_INLINE vu round_to_bf16(vf x) {
    const vu bits = (vu)x, rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    return (vu)vi_select((vi)vf_abs(x) > 0x7F800000, (vi)(bits | 0x400000), (vi)rounded) &
           0xFFFF0000U;
}

/* Up to VF_LANES pairs. */
VEC_INLINE vi round_pairs(const float *from, size_t pairs) {
    const vf first = vf_load_upto(from, 2 * pairs),
             second = pairs > VF_LANES / 2 ? vf_load_upto(from + VF_LANES, 2 * pairs - VF_LANES)
                                           : vf_zero();
#if DOT_HAS_BF16
    return vi_from_two_as_bf16(first, second);
#else
    const v_u16 halves[] = {VEC_CONVERT(round_to_bf16(first) >> 16, v_u16),
                            VEC_CONVERT(round_to_bf16(second) >> 16, v_u16)};
    return vi_load(halves);
#endif
}

static void round_rows(const gemm *g, float *to) {
    const size_t taps = g->a_rows ? g->taps : 1, run = g->k / taps;
    for (size_t i = 0; i < g->m * taps; i++, to += run) {
        const float *a = g->a_rows ? g->a_rows[i] : g->a + i * g->a_stride;
        for (size_t j = 0; j < run; j += VF_LANES)
            vf_store_upto(to + j, (vf)round_pairs(a + 2 * j, run - j), run - j);
    }
}

static void pack_bf16(size_t pairs, const float *from, uint32_t *to) {
    for (size_t i = 0; i < pairs; i++, from += (size_t)2 * GEMM_PANEL, to += GEMM_PANEL)
        for (size_t j = 0; j < GEMM_PANEL; j += VF_LANES)
            vi_store(to + j, (vi)(round_to_bf16(vf_load(from + j)) >> 16 |
                                  round_to_bf16(vf_load(from + GEMM_PANEL + j))));
}

KERNEL_TABLE(word_dot_kernels) = {
    .tile_columns = (size_t)(TILE_COLUMNS + GEMM_PANEL - 1) / GEMM_PANEL * GEMM_PANEL,
    .multiply_bytes = multiply_bytes,
#if DOT_HAS_COMPACTION || DOT_HAS_BF16
    .compact_rows = compact_rows,
#endif
    .multiply_depthwise = multiply_depthwise,
    .multiply_bf16 = multiply_bf16,
    .round_rows = round_rows,
    .pack_bf16 = pack_bf16,
};
