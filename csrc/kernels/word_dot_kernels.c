#include "kernels/word_dot_kernels.h"

#include "base/memory.h"
#include "kernels/gemm_tile.h"
#include "kernels/vec_dot.h"

enum { MOST_FETCHED = 256 << 10 };

/* A tile's sums, before its epilogue. */
typedef struct raw_tile {
    vf sums[TILE_ROWS][TILE_VECTORS];
} raw_tile;

VEC_INLINE void sum_tile(const bool bytes, const int rows, const int vectors, const gemm *g,
                         const float *a, const float *b, gemm_fetch fetch, raw_tile *out) {
    const size_t stride = g->a_stride, panel_stride = g->b_panel_stride;
    vi integers[TILE_ROWS][TILE_VECTORS] = {{{0}}};
    vf reals[TILE_ROWS][TILE_VECTORS] = {{{0}}};
    for (const float *end = a + g->k; a < end; a++, b += GEMM_PANEL) {
        vi right[TILE_VECTORS];
        UNROLL for (int j = 0; j < vectors; j++) {
            right[j] = vi_load(b + gemm_vector_offset(j, panel_stride));
        }
        gemm_fetch_next(&fetch);
        UNROLL for (int i = 0; i < rows; i++) {
            int32_t word;
            memcpy(&word, (const char *)a + (size_t)i * stride * sizeof word, sizeof word);
            UNROLL for (int j = 0; j < vectors; j++) {
                if (bytes)
                    integers[i][j] = vi_dot_bytes(integers[i][j], vi_splat(word), right[j]);
                else
                    reals[i][j] = vf_dot_bf16(reals[i][j], vi_splat(word), right[j]);
            }
        }
    }
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            out->sums[i][j] = bytes ? (vf)integers[i][j] : reals[i][j];
        }
    }
}

typedef void (*tile_fn)(const gemm *g, const float *a, const float *b, gemm_fetch fetch,
                        raw_tile *out);

#define DEFINE_TILE(kind, bytes, rows, vectors)                                          \
    static void kind##_##rows##x##vectors(const gemm *g, const float *a, const float *b, \
                                          gemm_fetch fetch, raw_tile *out) {             \
        sum_tile(bytes, rows, vectors, g, a, b, fetch, out);                             \
    }
#define LIST_TILE(kind, bytes, rows, vectors) \
    [bytes][(vectors)-1][(rows)-1] = kind##_##rows##x##vectors,
#define OF_HEIGHTS(X, k, b, v) \
    X(k, b, 1, v) X(k, b, 2, v) X(k, b, 3, v) X(k, b, 4, v) X(k, b, 5, v) X(k, b, 6, v)
#if VF_REGISTERS == 32
#define OF_SIZES(X, k, b) OF_HEIGHTS(X, k, b, 1) OF_HEIGHTS(X, k, b, 2) OF_HEIGHTS(X, k, b, 4)
#else
#define OF_SIZES(X, k, b) OF_HEIGHTS(X, k, b, 1) OF_HEIGHTS(X, k, b, 2)
#endif
#define TILES(X) OF_SIZES(X, bf16, 0) OF_SIZES(X, byte, 1)

TILES(DEFINE_TILE)
static const tile_fn tiles[2][TILE_VECTORS][TILE_ROWS] = {TILES(LIST_TILE)};

VEC_INLINE void store_quantized(uint8_t *to, vf x, const quantization *q, size_t lanes) {
    const vf level =
        vf_min(vf_max(vf_round(x / q->divisor) + q->zero, vf_splat(q->low)), vf_splat(q->high));
    const v_u8 bytes = VEC_CONVERT(vf_to_int(level), v_u8);
    if (lanes >= VF_LANES)
        memcpy(to, &bytes, VF_LANES);
    else
        for (size_t i = 0; i < lanes; i++) to[i] = bytes[i];
}

static void quantize(size_t count, const float *x, const quantization *given, uint8_t *to) {
    const quantization q = *given;
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        store_quantized(to + i, vf_load(x + i), &q, VF_LANES);
    if (i < count) store_quantized(to + i, vf_load_n(x + i, count - i), &q, count - i);
}

/* Where a tile lies in C. */
typedef struct tile_place {
    size_t row, rows, column, columns;
} tile_place;

/* For one vector of columns, of which `lanes` remain. `e` is NULL for bf16. */
VEC_INLINE void finish_lanes(const gemm *g, const byte_epilogue *e, const tile_place *p,
                             size_t column, size_t lanes, const vf *sums, float *to,
                             size_t stride) {
    const bool real = !e || e->scales;
    const vf bias = g->bias ? vf_load_upto(g->bias + column, lanes) : vf_zero();
    const vf scale = !e || !real      ? vf_splat(1)
                     : e->scales_vary ? vf_load_upto(e->scales + column, lanes)
                                      : vf_splat(*e->scales);
    const float *residual = g->residual ? g->residual + p->row * g->residual_stride + column : NULL;
    const int32_t *row_sums = e && e->column_zeros ? e->row_sums + p->row : NULL;
    const size_t rows = p->rows, residual_stride = g->residual_stride;
    vu offset = {0}, zeros = {0};
    if (e) offset = (vu)vi_load(e->column_sums + column) * (uint32_t)(DOT_BYTE_OFFSET - e->zero);
    if (e && e->offsets) offset += (vu)vf_load_upto((const float *)e->offsets + column, lanes);
    if (row_sums) zeros = (vu)vi_load(e->column_zeros + column);
    if (row_sums) offset += zeros * (DOT_BYTE_OFFSET * (uint32_t)e->depth);
    for (size_t i = 0; i < rows; i++) {
        vf x = sums[i * TILE_VECTORS];
        if (e) x = (vf)((vu)x + (row_sums ? offset - zeros * (uint32_t)row_sums[i] : offset));
        if (real) x = (e ? vf_from_int((vi)x) * scale : x) + bias;
        if (residual) x += vf_load_upto(residual + i * residual_stride, lanes);
        vf_store_upto(to + i * stride, x, lanes);
    }
}

VEC_INLINE void finish_tile(const gemm *g, const byte_epilogue *e, const tile_place *p,
                            raw_tile *t) {
    const bool quantizes = e && e->bytes;
    float *to = quantizes ? (float *)t : g->c + p->row * g->c_stride + p->column;
    const size_t stride = quantizes ? TILE_COLUMNS : g->c_stride;
    size_t j = 0;
    for (; j + VF_LANES <= p->columns; j += VF_LANES)
        finish_lanes(g, e, p, p->column + j, VF_LANES, &t->sums[0][j / VF_LANES], to + j, stride);
    if (j < p->columns)
        finish_lanes(g, e, p, p->column + j, p->columns - j, &t->sums[0][j / VF_LANES], to + j,
                     stride);
    if (g->activation.kind != ACTIVATION_NONE)
        gemm_kernels_get()->activate(&g->activation, p->rows, p->columns, to, stride);
    for (size_t i = 0; quantizes && i < p->rows; i++)
        quantize(p->columns, to + i * stride, &e->quantization,
                 e->bytes + (p->row + i) * g->c_stride + p->column);
}

VEC_INLINE void multiply(const gemm *g, const byte_epilogue *e) {
    const size_t whole = gemm_packed_count(g->k, g->n);
    for (size_t column = 0, vectors; column < g->n; column += vectors * VF_LANES) {
        const size_t left = div_up(g->n - column, VF_LANES);
        vectors = left >= TILE_VECTORS ? TILE_VECTORS : min_size(left, 2);
        const size_t end = column + vectors * VF_LANES;
        const char *next = end < g->n ? (const char *)(g->b + end * g->k) : g->upcoming;
        const size_t size =
            end < g->n ? min_size((end - column) * g->k, whole - end * g->k) * sizeof(float)
                       : g->upcoming_size;
        const size_t step =
            min_size(div_up(min_size(size, MOST_FETCHED), div_up(g->m, TILE_ROWS) * g->k), 128);
        gemm_fetch fetch = {size ? next : (const char *)g, step};
        const float *b = g->b + column / GEMM_PANEL * g->b_panel_stride + column % GEMM_PANEL;
        tile_place p = {.column = column, .columns = min_size(end, g->n) - column};
        for (; p.row < g->m; p.row += p.rows, fetch.at += step * g->k) {
            const size_t rows = g->m - p.row;
            p.rows = rows <= TILE_ROWS ? rows : min_size(div_up(rows, 2), TILE_ROWS);
            raw_tile t;
            tiles[e != NULL][vectors - 1][p.rows - 1](g, g->a + p.row * g->a_stride, b, fetch, &t);
            finish_tile(g, e, &p, &t);
        }
    }
}

static void multiply_bytes(const gemm *g, const byte_epilogue *e) {
    const byte_epilogue own = *e; /* which no store can alias */
    multiply(g, &own);
}

static void multiply_bf16(const gemm *g) { multiply(g, NULL); }

static void pack_bytes(size_t k, size_t columns, const uint8_t *from, size_t stride, uint8_t flip,
                       uint32_t *panel, int32_t *sums) {
    uint32_t totals[GEMM_PANEL] = {0};
    for (size_t i = 0; i < k; i += 4, panel += GEMM_PANEL) {
        uint32_t words[GEMM_PANEL] = {0};
        for (size_t part = 0; part < min_size(4, k - i); part++) {
            const uint8_t *row = from + (i + part) * stride;
            uint8_t bytes[GEMM_PANEL];
            memset(bytes, flip, sizeof bytes);
            if (columns == GEMM_PANEL)
                memcpy(bytes, row, sizeof bytes);
            else
                memcpy(bytes, row, columns);
            for (size_t j = 0; j < GEMM_PANEL; j++) {
                words[j] |= (uint32_t)(bytes[j] ^ flip) << (8 * part);
                totals[j] += (uint32_t)(int8_t)(bytes[j] ^ flip);
            }
        }
        memcpy(panel, words, sizeof words);
    }
    memcpy(sums, totals, sizeof totals);
}

/* To nearest, ties to even, in the upper half. */
VEC_INLINE vu round_to_bf16(vf x) {
    const vu bits = (vu)x, rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    return (vu)vi_select((vi)vf_abs(x) > 0x7F800000, (vi)(bits | 0x400000), (vi)rounded) &
           0xFFFF0000U;
}

static void pack_bf16(size_t pairs, const float *from, uint32_t *to) {
    for (size_t i = 0; i < pairs; i++, from += (size_t)2 * GEMM_PANEL, to += GEMM_PANEL)
        for (size_t j = 0; j < GEMM_PANEL; j += VF_LANES)
            vi_store(to + j, (vi)(round_to_bf16(vf_load(from + j)) >> 16 |
                                  round_to_bf16(vf_load(from + GEMM_PANEL + j))));
}

static int32_t sum_bytes(size_t count, const uint8_t *x) {
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) sum += x[i];
    return (int32_t)sum;
}

static void flip_signs(size_t count, uint8_t *x) {
    for (size_t i = 0; i < count; i++) x[i] ^= 0x80;
}

KERNEL_TABLE(word_dot_kernels) = {
    .tile_columns = (size_t)(TILE_COLUMNS + GEMM_PANEL - 1) / GEMM_PANEL * GEMM_PANEL,
    .multiply_bytes = multiply_bytes,
    .multiply_bf16 = multiply_bf16,
    .pack_bytes = pack_bytes,
    .pack_bf16 = pack_bf16,
    .quantize = quantize,
    .sum_bytes = sum_bytes,
    .flip_signs = flip_signs,
};
