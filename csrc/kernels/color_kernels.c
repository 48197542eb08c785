#include "kernels/color_kernels.h"

#include "kernels/vec_pixels.h"

/* Elements first..first+n-1 as reals, with n at most VF_LANES. */
VEC_INLINE vf load_samples(bool bytes, const void *from, size_t first, size_t n) {
    if (!bytes) return vf_load_upto((const float *)from + first, n);
    v_u8 x = {0};
    memcpy(&x, (const uint8_t *)from + first, n);
    return vf_from_int(vi_from_u8(x));
}

/* u0 v0 u1 v1 ... from two planes, with n at most VF_LANES / 2. */
VEC_INLINE vf load_pairs(bool bytes, const yuv_rows *rows, size_t first, size_t n) {
    if (bytes) {
        half_u8 u = {0}, v = {0};
        memcpy(&u, (const uint8_t *)rows->u + first, n);
        memcpy(&v, (const uint8_t *)rows->v + first, n);
        return vf_from_int((vi)(vl_from_u8(u) | vl_from_u8(v) << 32));
    }
    vf pairs, unused;
    vf_zip(load_samples(false, rows->u, first, n), load_samples(false, rows->v, first, n), &pairs,
           &unused);
    return pairs;
}

/* The chroma of `n` pixels from `x` on, centred on zero. Each sample serves two of them. */
VEC_INLINE void load_chroma(bool bytes, const yuv_rows *rows, size_t x, size_t n, vf *u, vf *v) {
    const vf pairs = rows->interleaved ? load_samples(bytes, rows->u, x, n)
                                       : load_pairs(bytes, rows, x / 2, n / 2);
    const vul both = (vul)(pairs - 128.0F), first = both << 32, second = both >> 32;
    *u = (vf)(first | first >> 32);
    *v = (vf)(second | second << 32);
}

VEC_INLINE vf in_range(vf x) { return vf_clamp(x, vf_zero(), vf_splat(255)); }
VEC_INLINE vu rounded_byte(vf x) { return (vu)(x + 0x1.8p23F) & 0xFF; }

/* With `spare`, more pixels follow in the row, and a whole register may be stored. */
VEC_INLINE void store_bytes(vf a, vf b, vf c, size_t n, bool spare, uint8_t *to) {
    const vb packed =
        vu_pack_triples(rounded_byte(a) | rounded_byte(b) << 8 | rounded_byte(c) << 16);
    if (spare)
        vf_store((void *)to, (vf)packed);
    else
        vec_store_part(to, (vf)packed, 3 * n, 1);
}

VEC_INLINE void store_reals(vf a, vf b, vf c, size_t n, float *restrict to) {
    float planes[3][VF_LANES];
    vf_store(planes[0], a);
    vf_store(planes[1], b);
    vf_store(planes[2], c);
    _Pragma("GCC unroll 1") for (size_t i = 0; i < n; i++) {
        to[3 * i] = planes[0][i];
        to[3 * i + 1] = planes[1][i];
        to[3 * i + 2] = planes[2][i];
    }
}

VEC_INLINE void convert_pixels(bool bytes, const yuv_rows *rows, size_t x, size_t n, bool spare) {
    vf u, v;
    load_chroma(bytes, rows, x, n, &u, &v);
    UNROLL for (size_t row = 0; row < 2; row++) {
        const size_t pixel = row * rows->width + x;
        const vf y = (load_samples(bytes, rows->y, pixel, n) - 16.0F) * 1.164F;
        const vf r = in_range(y + 1.596F * v), g = in_range(y - 0.391F * u - 0.813F * v),
                 b = in_range(y + 2.018F * u);
        const vf first = rows->bgr ? b : r, last = rows->bgr ? r : b;
        if (bytes)
            store_bytes(first, g, last, n, spare, (uint8_t *)rows->out + 3 * pixel);
        else
            store_reals(first, g, last, n, (float *)rows->out + 3 * pixel);
    }
}

VEC_INLINE void convert_rows(bool bytes, yuv_rows rows) {
    size_t x = 0;
    for (; x + VF_LANES + VF_LANES / 2 <= rows.width; x += VF_LANES)
        convert_pixels(bytes, &rows, x, VF_LANES, true);
    for (; x < rows.width; x += VF_LANES)
        convert_pixels(bytes, &rows, x, rows.width - x < VF_LANES ? rows.width - x : VF_LANES,
                       false);
}

static void yuv_u8(const yuv_rows *rows) { convert_rows(true, *rows); }
static void yuv_f32(const yuv_rows *rows) { convert_rows(false, *rows); }

KERNEL_TABLE(color_kernels) = {.yuv_u8 = yuv_u8, .yuv_f32 = yuv_f32};
