#include "kernels/compressed_kernels.h"

#include "base/memory.h"
#include "kernels/gemm_tile.h"
#include "kernels/vec_lanes.h"

enum { MOST_ROWS = 4 };

/* What a vector of columns shares over one group of rows. */
typedef struct group_scale {
    vf scale, zero, upper_zero;
} group_scale;

VEC_INLINE group_scale load_scale(const int bits, const float *table) {
    if (bits == 16) return (group_scale){{0}, {0}, {0}};
    const vf zero = vf_load(table + GEMM_PANEL);
    return (group_scale){vf_load(table), bits == 4 ? zero + 0x1p23f : zero, zero + 0x1p19f};
}

/* The weights of one row, or at 4 bits of two. A nibble becomes a real in place, under the exponent
 * at which its lowest bit is worth 1. */
VEC_INLINE void load_weights(const int bits, const uint8_t *from, const group_scale *s, vf *out) {
    v_u8 bytes;
    memcpy(&bytes, from, sizeof bytes);
    const vi x = vi_from_u8(bytes);
    if (bits == 16) out[0] = vf_load_f16((const uint16_t *)from);
    if (bits == 8) out[0] = (vf_from_int(x) - s->zero) * s->scale;
    if (bits != 4) return;
    out[0] = ((vf)((x & 0x0F) | (vi)vf_splat(0x1p23f)) - s->zero) * s->scale;
    out[1] = ((vf)((x & 0xF0) | (vi)vf_splat(0x1p19f)) - s->upper_zero) * s->scale;
}

/* Rows in a line of a panel, and bytes in one of its columns. */
VEC_INLINE size_t line_rows(int bits) { return bits == 4 ? 2 : 1; }
VEC_INLINE size_t line_bytes(int bits) { return bits == 16 ? 2 : 1; }

VEC_INLINE const uint8_t *lanes_at(const int bits, const compressed_matrix *w, size_t column) {
    return w->panels + column / GEMM_PANEL * compressed_panel_size(w) +
           column % GEMM_PANEL * line_bytes(bits);
}

VEC_INLINE const float *scales_at(const compressed_matrix *w, size_t column, size_t group) {
    return w->scales + compressed_scale_offset(w, column) + group * 2 * GEMM_PANEL +
           column % GEMM_PANEL;
}

/* A tile of TILE_COLUMNS, which starts as its bias and ends as its sums. */
typedef struct tile {
    vf sums[MOST_ROWS][TILE_VECTORS];
    const float *a[MOST_ROWS];
    size_t column;
    const uint8_t *fetched;
} tile;

VEC_INLINE void sum_tile(const int bits, const int rows, const compressed_matrix *w, tile *t) {
    vf sums[MOST_ROWS][TILE_VECTORS];
    const uint8_t *b[TILE_VECTORS];
    UNROLL for (int j = 0; j < TILE_VECTORS; j++) {
        b[j] = lanes_at(bits, w, t->column + (size_t)j * VF_LANES);
        UNROLL for (int i = 0; i < rows; i++) { sums[i][j] = t->sums[0][j]; }
    }
    const size_t group_size = w->depth / w->groups, line = GEMM_PANEL * line_bytes(bits);
    for (size_t group = 0, k = 0, at = 0; group < w->groups; group++) {
        group_scale scales[TILE_VECTORS];
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) {
            const size_t column = t->column + (size_t)j * VF_LANES;
            scales[j] = load_scale(bits, bits == 16 ? NULL : scales_at(w, column, group));
        }
        for (const size_t end = k + group_size; k < end; k += line_rows(bits), at += line) {
            UNROLL for (size_t part = 0; part < line_bytes(bits); part++) {
                __builtin_prefetch(
                    t->fetched + (at + part * GEMM_PANEL) * (TILE_COLUMNS / GEMM_PANEL), 0, 2);
            }
            UNROLL for (int j = 0; j < TILE_VECTORS; j++) {
                vf right[2];
                load_weights(bits, b[j] + at, &scales[j], right);
                UNROLL for (size_t part = 0; part < line_rows(bits); part++) {
                    UNROLL for (int i = 0; i < rows; i++) {
                        sums[i][j] = vf_fma(vf_splat(t->a[i][k + part]), right[part], sums[i][j]);
                    }
                }
            }
        }
    }
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) { t->sums[i][j] = sums[i][j]; }
    }
}

#define DEFINE_TILE(bits, rows)                                             \
    static void tile_##bits##x##rows(const compressed_matrix *w, tile *t) { \
        sum_tile(bits, rows, w, t);                                         \
    }
#define LIST_TILE(bits, rows) [(bits) / 8][(rows) > 1] = tile_##bits##x##rows,
#define TILES(X) X(4, 1) X(4, 4) X(8, 1) X(8, 4) X(16, 1) X(16, 4)

TILES(DEFINE_TILE)
static void (*const tiles[3][2])(const compressed_matrix *, tile *) = {TILES(LIST_TILE)};

static void multiply_rows(const gemm *g, const compressed_matrix *w, size_t row, size_t column,
                          tile *t) {
    const size_t rows = min_size(g->m - row, MOST_ROWS),
                 columns = min_size(g->n - column, TILE_COLUMNS);
    for (size_t i = 0; i < MOST_ROWS; i++)
        t->a[i] = g->a + (row + min_size(i, rows - 1)) * g->a_stride;
    for (size_t j = 0; j < TILE_COLUMNS; j += VF_LANES)
        t->sums[0][j / VF_LANES] =
            j < columns ? vf_load_upto(g->bias + column + j, columns - j) : vf_zero();
    tiles[w->bits / 8][rows > 1](w, t);
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j += VF_LANES) {
            const size_t at = (row + i) * g->c_stride + column + j;
            vf x = t->sums[i][j / VF_LANES];
            if (g->residual) x += vf_load_upto(g->residual + at, columns - j);
            vf_store_upto(g->c + at, x, columns - j);
        }
    }
}

static void multiply(const gemm *g, const compressed_matrix *w, size_t first) {
    const size_t panel = compressed_panel_size(w);
    for (size_t column = 0; column < g->n; column += TILE_COLUMNS) {
        tile t;
        t.column = first + column;
        const bool is_last = column + TILE_COLUMNS >= g->n;
        t.fetched =
            is_last && g->upcoming_size
                ? g->upcoming
                : w->panels + (t.column + (is_last ? 0 : TILE_COLUMNS)) / GEMM_PANEL * panel;
        for (size_t row = 0; row < g->m; row += MOST_ROWS) multiply_rows(g, w, row, column, &t);
    }
    if (g->activation.kind != ACTIVATION_NONE)
        gemm_kernels_get()->activate(&g->activation, g->m, g->n, g->c, g->c_stride);
}

VEC_INLINE void widen_lanes(const int bits, const compressed_matrix *w, size_t column,
                            const float *row_factors, vf column_factors, float *to) {
    const uint8_t *from = lanes_at(bits, w, column);
    const size_t group_size = w->depth / w->groups;
    for (size_t group = 0, k = 0; group < w->groups; group++) {
        const group_scale scale = load_scale(bits, bits == 16 ? NULL : scales_at(w, column, group));
        for (const size_t end = k + group_size; k < end; from += GEMM_PANEL * line_bytes(bits)) {
            vf x[2];
            load_weights(bits, from, &scale, x);
            UNROLL for (size_t part = 0; part < line_rows(bits); part++, k++) {
                vf_store(to + k * GEMM_PANEL,
                         row_factors ? x[part] * row_factors[k] * column_factors : x[part]);
            }
        }
    }
}

static void widen(const compressed_matrix *w, size_t column, const float *row_factors,
                  const float *divisors, float *to) {
    _Pragma("GCC unroll 1") for (size_t j = 0; j < GEMM_PANEL; j += VF_LANES) {
        const vf divisor = row_factors ? vf_load(divisors + j) : vf_splat(1);
        const vf factors = vf_select(divisor > 0.0f, 1.0f / divisor, vf_zero());
        if (w->bits == 4)
            widen_lanes(4, w, column + j, row_factors, factors, to + j);
        else if (w->bits == 8)
            widen_lanes(8, w, column + j, row_factors, factors, to + j);
        else
            widen_lanes(16, w, column + j, row_factors, factors, to + j);
    }
}

KERNEL_TABLE(compressed_kernels) = {.multiply = multiply, .widen = widen};
