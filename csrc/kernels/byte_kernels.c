#include "kernels/byte_kernels.h"

#include <math.h>

#include "base/memory.h"
#include "kernels/gemm_tile.h"
#include "kernels/vec_dot.h"

#define ROUNDER 0x1.8p23f

VEC_INLINE void store_bytes(uint8_t *to, vi x, size_t lanes) {
    const v_u8 bytes = vi_to_u8(x);
    vf wide = {0};
    memcpy(&wide, &bytes, sizeof bytes);
    if (lanes >= VF_LANES)
        memcpy(to, &bytes, sizeof bytes);
    else
        vec_store_part(to, wide, lanes, 1);
}

VEC_INLINE vf load_bytes(const uint8_t *from, uint8_t flip, size_t lanes) {
    v_u8 bytes;
    const vf wide = lanes >= VF_LANES ? vf_zero() : vec_load_part(from, lanes, 1);
    memcpy(&bytes, lanes >= VF_LANES ? (const void *)from : &wide, sizeof bytes);
    return vf_from_int(vi_from_u8(bytes ^ flip));
}

/* NaN gives `low`. */
VEC_INLINE vf bounded(vf x, float low, float high) {
    return vf_min(vf_max(x, vf_splat(low)), vf_splat(high));
}

VEC_INLINE vi quantized(vf x, const quantization *q) {
    return vf_to_int(bounded(vf_round(x / q->divisor) + q->zero, q->low, q->high));
}

__attribute__((noinline)) static void quantize(size_t count, const float *x,
                                               const quantization *given, uint8_t *to) {
    const quantization q = *given;
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        store_bytes(to + i, quantized(vf_load(x + i), &q), VF_LANES);
    if (i < count) store_bytes(to + i, quantized(vf_load_n(x + i, count - i), &q), count - i);
}

static void find_range(size_t count, const float *x, float range[2]) {
    enum { WAYS = 4 };
    vf low[WAYS], high[WAYS];
    vi has_nan = {0}; /* in the sign bits */
    UNROLL for (size_t j = 0; j < WAYS; j++) { low[j] = high[j] = vf_splat(*x); }
    for (size_t i = 0; i < count; i += (size_t)WAYS * VF_LANES) {
        UNROLL for (size_t j = 0; j < WAYS; j++) {
            const size_t at = min_size(i + j * VF_LANES, count), left = count - at;
            const vf v = __builtin_expect(left >= VF_LANES, 1)
                             ? vf_load(x + at)
                             : vf_keep_n(vf_load_n(x + at, left), left, *x);
            low[j] = vf_min(low[j], v);
            high[j] = vf_max(high[j], v);
            has_nan |= 0x7F800000 - (vi)vf_abs(v);
        }
    }
    UNROLL for (size_t j = 1; j < WAYS; j++) {
        low[0] = vf_min(low[0], low[j]);
        high[0] = vf_max(high[0], high[j]);
    }
    range[0] = vi_any(has_nan < 0) ? NAN : -vf_largest(-low[0]);
    range[1] = vi_any(has_nan < 0) ? NAN : vf_largest(high[0]);
}

static void open_strip(byte_strip *s, uint32_t shortfall) {
    const gemm *g = s->product;
    const byte_epilogue *e = s->epilogue;
    const activation *f = &g->activation;
    const bool clamps = f->kind == ACTIVATION_CLAMP;
    s->is_direct = e->bytes && !(e->factors && e->residual) && !g->residual &&
                   !e->residual == (e->step == 0) && (clamps || f->kind == ACTIVATION_NONE);
    const float unit = s->is_direct ? e->quantization.divisor : 1;
    const float first_unit = e->step != 0 ? e->levels.divisor : unit;
    const float least = e->quantization.low - e->quantization.zero,
                most = e->quantization.high - e->quantization.zero;
    s->step = e->step / unit;
    s->residual_scale = e->residual_scale / unit;
    s->residual_shift = -e->residual_zero * s->residual_scale;
    for (size_t j = 0; j < s->columns; j += VF_LANES) {
        const size_t column = s->column + j, lanes = s->columns - j;
        vu offset = (vu)vi_load(e->column_sums + column) * (shortfall - (uint32_t)e->zero);
        if (e->offsets) offset += (vu)vf_load_upto((const float *)e->offsets + column, lanes);
        if (e->column_zeros)
            offset += (vu)vi_load(e->column_zeros + column) * (shortfall * (uint32_t)e->depth);
        vi_store(s->offsets + j, (vi)offset);
        __builtin_prefetch(e->column_sums + column + TILE_COLUMNS);
        if (g->bias) __builtin_prefetch(g->bias + column + TILE_COLUMNS);
        if (e->scales_vary) __builtin_prefetch(e->scales + column + TILE_COLUMNS);
        const vf scale = e->scales_vary ? vf_load_upto(e->scales + column, lanes)
                                        : vf_splat(e->scales ? *e->scales : 1);
        const vf bias = g->bias ? vf_load_upto(g->bias + column, lanes) : vf_zero();
        const vf factor =
            s->is_direct && e->factors ? vf_load_upto(e->factors + column, lanes) : vf_splat(1);
        vf_store(s->scales + j, scale * factor / first_unit);
        vf_store(s->bias + j, bias * factor / first_unit);
        vf_store(s->low + j, bounded(factor * (clamps ? f->alpha / unit : -INFINITY), least, most));
        vf_store(s->high + j, bounded(factor * (clamps ? f->beta / unit : INFINITY), least, most));
    }
}

typedef struct column_terms {
    vf scale, bias, low, high;
} column_terms;

VEC_INLINE column_terms terms_at(const byte_strip *s, size_t j) {
    return (column_terms){vf_load(s->scales + j), vf_load(s->bias + j), vf_load(s->low + j),
                          vf_load(s->high + j)};
}

/* Some vectors of a tile's columns, from the strip's column `j`. A lone one may have fewer `lanes`.
 */
typedef struct tile_lanes {
    size_t row, rows, j, lanes;
    float *sums;
} tile_lanes;

VEC_INLINE void finish_directly(const byte_strip *s, tile_lanes t, const int vectors,
                                const bool adds) {
    const byte_epilogue *e = s->epilogue;
    const size_t stride = s->product->c_stride, at = t.row * stride + s->column + t.j;
    const float first = e->levels.low - e->levels.zero, last = e->levels.high - e->levels.zero;
    const vf step = vf_splat(s->step), residual_scale = vf_splat(s->residual_scale),
             residual_shift = vf_splat(s->residual_shift);
    const int32_t zero = (int32_t)e->quantization.zero;
    const uint8_t *residual = e->residual, flip = e->residual_flip;
    uint8_t *to = e->bytes;
    column_terms terms[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) { terms[v] = terms_at(s, t.j + (size_t)v * VF_LANES); }
    for (size_t i = 0, place = at; i < t.rows; i++, place += stride) {
        /* A short sum leaves no time to wait for the lines that the next rows end on. */
        __builtin_prefetch(to + place + FINISHED_ROWS * stride + (size_t)(vectors - 1) * VF_LANES,
                           1);
        if (adds)
            __builtin_prefetch(residual + place + FINISHED_ROWS * stride +
                               (size_t)(vectors - 1) * VF_LANES);
        vi levels[TILE_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) {
            const size_t j = (size_t)v * VF_LANES;
            const vi sum = vi_load(t.sums + i * TILE_COLUMNS + t.j + j);
            vf x = vf_fma(vf_from_int(sum), terms[v].scale, terms[v].bias);
            if (adds)
                x = vf_fma(vf_round(bounded(x, first, last)), step,
                           vf_fma(load_bytes(residual + place + j, flip, t.lanes), residual_scale,
                                  residual_shift));
            /* Adding ROUNDER rounds, and leaves the whole number in the lowest bits. */
            levels[v] = (vi)(vf_min(vf_max(x, terms[v].low), terms[v].high) + ROUNDER);
            if (vectors != 4) store_bytes(to + place + j, levels[v] + zero, t.lanes);
        }
        if (vectors == 4) vi_store(to + place, (vi)(vb_from_four(levels) + (uint8_t)zero));
    }
}

VEC_INLINE void finish_as_reals(const byte_strip *s, tile_lanes t, const int vectors, float *to,
                                size_t to_stride) {
    const gemm *g = s->product;
    const byte_epilogue *e = s->epilogue;
    const size_t stride = g->c_stride, at = t.row * stride + s->column + t.j;
    const bool real = e->scales != NULL;
    const float *residual = g->residual;
    column_terms terms[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) { terms[v] = terms_at(s, t.j + (size_t)v * VF_LANES); }
    for (size_t i = 0, place = at; i < t.rows; i++, place += stride) {
        UNROLL for (int v = 0; v < vectors; v++) {
            const size_t j = (size_t)v * VF_LANES;
            vf x = vf_load(t.sums + i * TILE_COLUMNS + t.j + j);
            if (real) x = vf_from_int((vi)x) * terms[v].scale + terms[v].bias;
            if (vectors == 1 && s->step != 0)
                x = s->step * vf_round(bounded(x, e->levels.low - e->levels.zero,
                                               e->levels.high - e->levels.zero));
            if (residual) x += vf_load_upto(residual + place + j, t.lanes);
            if (vectors == 1 && e->residual)
                x += (load_bytes(e->residual + place, e->residual_flip, t.lanes) -
                      e->residual_zero) *
                     e->residual_scale;
            vf_store_upto(to + i * to_stride + t.j + j, x, t.lanes);
        }
    }
}

/* Several vectors at once leave out the rare case of reals with a quantised residual. */
VEC_INLINE void finish_lanes(const byte_strip *s, tile_lanes t, const int vectors, float *to,
                             size_t stride) {
    if (!s->is_direct)
        finish_as_reals(s, t, vectors, to, stride);
    else if (s->epilogue->residual)
        finish_directly(s, t, vectors, true);
    else
        finish_directly(s, t, vectors, false);
}

static void remove_column_zeros(const byte_strip *s, size_t row, size_t rows, float *sums) {
    const byte_epilogue *e = s->epilogue;
    for (size_t i = 0; i < rows; i++, sums += TILE_COLUMNS) {
        const uint32_t row_sum = (uint32_t)e->row_sums[row + i];
        for (size_t j = 0; j < s->columns; j += VF_LANES)
            vi_store(sums + j, (vi)((vu)vi_load(sums + j) -
                                    (vu)vi_load(e->column_zeros + s->column + j) * row_sum));
    }
}

static void finish_tile(const byte_strip *s, size_t row, size_t rows, float *sums) {
    const gemm *g = s->product;
    const byte_epilogue *e = s->epilogue;
    const size_t columns = s->columns, at = row * g->c_stride + s->column;
    float *to = e->bytes ? sums : g->c + at;
    const size_t stride = e->bytes ? TILE_COLUMNS : g->c_stride;
    if (e->column_zeros) remove_column_zeros(s, row, rows, sums);
    size_t j = 0;
    if (columns == TILE_COLUMNS && (s->is_direct || (s->step == 0 && !e->residual))) {
        finish_lanes(s, (tile_lanes){row, rows, 0, VF_LANES, sums}, TILE_VECTORS, to, stride);
        j = columns;
    }
    for (; j < columns; j += VF_LANES)
        finish_lanes(s, (tile_lanes){row, rows, j, columns - j, sums}, 1, to, stride);
    if (s->is_direct) return;
    if (g->activation.kind != ACTIVATION_NONE)
        gemm_kernels_get()->activate(&g->activation, rows, columns, to, stride);
    for (size_t i = 0; (e->factors || e->bytes) && i < rows; i++, to += stride) {
        for (j = 0; e->factors && j < columns; j += VF_LANES)
            vf_store_upto(to + j,
                          vf_load_upto(to + j, columns - j) *
                              vf_load_upto(e->factors + s->column + j, columns - j),
                          columns - j);
        if (e->bytes) quantize(columns, to, &e->quantization, e->bytes + at + i * g->c_stride);
    }
}

static void pack(size_t k, const uint8_t *from, uint32_t *panel, uint32_t *sums) {
    for (size_t j = 0; j < GEMM_PANEL; j += VF_LANES) {
        vu total = (vu)vi_load(sums + j);
        for (size_t i = 0; i < k; i += 4) {
            vu word = {0};
            for (size_t part = 0; part < min_size(4, k - i); part++) {
                v_i8 bytes;
                memcpy(&bytes, from + (i + part) * GEMM_PANEL + j, sizeof bytes);
                const vu wide = (vu)vi_from_i8(bytes);
                word |= (wide & 0xFF) << (8 * part);
                total += wide;
            }
            vi_store(panel + i / 4 * GEMM_PANEL + j, (vi)word);
        }
        vi_store(sums + j, (vi)total);
    }
}

VEC_INLINE void store_upto(uint8_t *to, vb x, size_t count) {
    if (count >= VF_BYTES)
        vi_store(to, (vi)x);
    else
        vec_store_part(to, (vf)x, count, 1);
}

static void copy(size_t count, const uint8_t *from, uint8_t flip, uint8_t *to) {
    for (size_t i = 0; i < count; i += VF_BYTES)
        store_upto(to + i, vb_load_upto(from + i, count - i) ^ flip, count - i);
}

static void sum_rows(const byte_rows *a, size_t rows, int32_t *sums) {
    for (size_t i = 0; i < rows; i++) {
        vu totals = {0};
        for (size_t run = 0; run < a->run_count; run++) {
            for (size_t at = 0; at < a->run_size; at += VF_BYTES) {
                const vu x = (vu)vb_load_upto(a->starts[i] + a->runs[run] + at, a->run_size - at);
                const vu pairs = (x & 0x00FF00FF) + (x >> 8 & 0x00FF00FF);
                totals += (pairs & 0xFFFF) + (pairs >> 16);
            }
        }
        uint32_t sum = 0;
        for (size_t lane = 0; lane < VF_LANES; lane++) sum += totals[lane];
        sums[i] = (int32_t)sum;
    }
}

static void pool_rows(const byte_rows *given, size_t rows, uint8_t flip, uint8_t *to) {
    const byte_rows a = *given;
    for (size_t i = 0; i < rows; i++, to += a.run_size) {
        for (size_t at = 0; at < a.run_size; at += VF_BYTES) {
            vb largest = {0};
            for (size_t run = 0; run < a.run_count; run++) {
                const vb x = vb_load_upto(a.starts[i] + a.runs[run] + at, a.run_size - at);
                largest = (vb)vi_select((vi)(x > largest), (vi)x, (vi)largest);
            }
            store_upto(to + at, largest ^ flip, a.run_size - at);
        }
    }
}

KERNEL_TABLE(byte_kernels) = {
    .open_strip = open_strip,
    .finish_tile = finish_tile,
    .pack = pack,
    .quantize = quantize,
    .find_range = find_range,
    .copy = copy,
    .sum_rows = sum_rows,
    .pool_rows = pool_rows,
};
