/* The loops that change the width or the spacing of elements are plain C, which compilers turn
 * into the shuffles of each instruction set. */
#include "kernels/color_kernels.h"

#include "kernels/vec.h"

enum { CHUNK = 256 };

VEC_INLINE void load_floats(bool bytes, const void *from, size_t first, size_t stride, size_t n,
                            float *restrict to) {
    for (size_t i = 0; i < n; i++)
        to[i] = bytes ? (float)((const uint8_t *)from)[first + i * stride]
                      : ((const float *)from)[first + i * stride];
}

/* A chroma sample for each of `n` pixels, centred on zero. */
VEC_INLINE void load_chroma(bool bytes, const void *from, bool interleaved, size_t pixel, size_t n,
                            float *samples, float *to) {
    if (interleaved)
        load_floats(bytes, from, pixel, 2, n / 2, samples);
    else
        load_floats(bytes, from, pixel / 2, 1, n / 2, samples);
    for (size_t i = 0; 2 * i < n; i += VF_LANES) {
        const vf x = vf_load_upto(samples + i, n / 2 - i) - 128.0F;
        vf low, high;
        vf_zip(x, x, &low, &high);
        vf_store(to + 2 * i, low);
        vf_store(to + 2 * i + VF_LANES, high);
    }
}

VEC_INLINE vf in_range(vf x) { return vf_clamp(x, vf_zero(), vf_splat(255)); }
VEC_INLINE vu rounded_byte(vf x) { return (vu)(x + 0x1.8p23F) & 0xFF; }

/* Each pixel is stored as a word whose fourth byte the next pixel overwrites. */
VEC_INLINE void store_pixels(const uint32_t *words, size_t n, uint8_t *to) {
    for (size_t i = 0; i + 2 < n; i += 2) {
        const uint64_t pair = words[i] | (uint64_t)words[i + 1] << 24;
        memcpy(to + 3 * i, &pair, sizeof pair);
    }
    memcpy(to + 3 * (n - 2), &words[n - 2], 3);
    memcpy(to + 3 * (n - 1), &words[n - 1], 3);
}

VEC_INLINE void interleave(const float *restrict a, const float *restrict b,
                           const float *restrict c, size_t n, float *restrict to) {
    for (size_t i = 0; i < n; i++) {
        to[3 * i] = a[i];
        to[3 * i + 1] = b[i];
        to[3 * i + 2] = c[i];
    }
}

VEC_INLINE void convert_chunk(bool bytes, const yuv_rows *rows, size_t pixel, size_t n,
                              const float *u, const float *v) {
    _Alignas(64) float luma[CHUNK], planes[3][CHUNK];
    _Alignas(64) uint32_t words[CHUNK];
    const int red = rows->bgr ? 2 : 0, blue = 2 - red;
    load_floats(bytes, rows->y, pixel, 1, n, luma);
    for (size_t i = 0; i < n; i += VF_LANES) {
        const vf y = (vf_load_upto(luma + i, n - i) - 16.0F) * 1.164F;
        const vf d = vf_load(u + i), e = vf_load(v + i);
        const vf r = in_range(y + 1.596F * e), g = in_range(y - 0.391F * d - 0.813F * e),
                 b = in_range(y + 2.018F * d);
        if (bytes) {
            vi_store(words + i, (vi)(rounded_byte(r) << 8 * red | rounded_byte(g) << 8 |
                                     rounded_byte(b) << 8 * blue));
        } else {
            vf_store(planes[red] + i, r);
            vf_store(planes[1] + i, g);
            vf_store(planes[blue] + i, b);
        }
    }
    if (bytes)
        store_pixels(words, n, (uint8_t *)rows->out + 3 * pixel);
    else
        interleave(planes[0], planes[1], planes[2], n, (float *)rows->out + 3 * pixel);
}

VEC_INLINE void convert_rows(bool bytes, const yuv_rows *rows) {
    _Alignas(64) float samples[CHUNK / 2], u[CHUNK], v[CHUNK];
    for (size_t x = 0; x < rows->width; x += CHUNK) {
        const size_t n = rows->width - x < CHUNK ? rows->width - x : CHUNK;
        load_chroma(bytes, rows->u, rows->interleaved, x, n, samples, u);
        load_chroma(bytes, rows->v, rows->interleaved, x, n, samples, v);
        for (size_t pixel = x; pixel < 2 * rows->width; pixel += rows->width)
            convert_chunk(bytes, rows, pixel, n, u, v);
    }
}

static void yuv_u8(const yuv_rows *rows) { convert_rows(true, rows); }
static void yuv_f32(const yuv_rows *rows) { convert_rows(false, rows); }

KERNEL_TABLE(color_kernels) = {.yuv_u8 = yuv_u8, .yuv_f32 = yuv_f32};
