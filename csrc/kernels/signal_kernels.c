#include "kernels/signal_kernels.h"

#include "kernels/vec.h"

typedef struct vc {
    vf re, im;
} vc;

VEC_INLINE vc vc_load(complex_array x, size_t at, size_t n) {
    return (vc){vf_load_upto(x.re + at, n), vf_load_upto(x.im + at, n)};
}
VEC_INLINE void vc_store(complex_array x, size_t at, vc v, size_t n) {
    vf_store_upto(x.re + at, v.re, n);
    vf_store_upto(x.im + at, v.im, n);
}
VEC_INLINE vc vc_add(vc a, vc b) { return (vc){a.re + b.re, a.im + b.im}; }
VEC_INLINE vc vc_sub(vc a, vc b) { return (vc){a.re - b.re, a.im - b.im}; }
VEC_INLINE vc vc_times_i(vc a) { return (vc){-a.im, a.re}; }
VEC_INLINE vc vc_add_scaled(vc sum, vc a, float scale) {
    return (vc){vf_fma(a.re, vf_splat(scale), sum.re), vf_fma(a.im, vf_splat(scale), sum.im)};
}
VEC_INLINE vc vc_multiply(vc a, complex_array factors, size_t at) {
    return vc_add_scaled((vc){a.re * factors.re[at], a.im * factors.re[at]}, vc_times_i(a),
                         factors.im[at]);
}

/* A transform of odd length, from the sums and differences of opposite inputs. */
VEC_INLINE void odd_butterfly(const fft_stage *s, size_t radix, vc *x, vc *y) {
    const size_t step = s->root_step * s->groups;
    y[0] = x[0];
    for (size_t j = 1; 2 * j < radix; j++) {
        const vc sum = vc_add(x[j], x[radix - j]);
        x[radix - j] = vc_sub(x[j], x[radix - j]);
        x[j] = sum;
        y[0] = vc_add(y[0], sum);
    }
    for (size_t k = 1; 2 * k < radix; k++) {
        vc even = x[0], odd = {vf_zero(), vf_zero()};
        for (size_t j = 1, turn = k; 2 * j < radix; j++, turn += turn + k < radix ? k : k - radix) {
            even = vc_add_scaled(even, x[j], s->roots.re[turn * step]);
            odd = vc_add_scaled(odd, x[radix - j], s->roots.im[turn * step]);
        }
        y[k] = vc_add(even, vc_times_i(odd));
        y[radix - k] = vc_sub(even, vc_times_i(odd));
    }
}

/* Where a butterfly reads and writes: `n` lanes from `at` on, in the runs of a group. */
typedef struct wings {
    const fft_stage *stage;
    size_t radix, group, at, n;
    complex_array from, to;
} wings;

VEC_INLINE vc take(const wings *w, size_t j) {
    return vc_load(w->from, (j * w->stage->groups + w->group) * w->stage->run + w->at, w->n);
}

VEC_INLINE void give(const wings *w, size_t k, vc y) {
    if (k) y = vc_multiply(y, w->stage->roots, w->group * k * w->stage->root_step);
    vc_store(w->to, (w->group * w->radix + k) * w->stage->run + w->at, y, w->n);
}

VEC_INLINE void butterfly(const wings *w) {
    if (w->radix == 2) {
        const vc first = take(w, 0), second = take(w, 1);
        give(w, 0, vc_add(first, second));
        give(w, 1, vc_sub(first, second));
    } else if (w->radix == 4) {
        const vc x[] = {take(w, 0), take(w, 1), take(w, 2), take(w, 3)};
        const vc a = vc_add(x[0], x[2]), b = vc_sub(x[0], x[2]);
        const vc c = vc_add(x[1], x[3]), d = vc_times_i(vc_sub(x[1], x[3]));
        give(w, 0, vc_add(a, c));
        give(w, 1, vc_sub(b, d));
        give(w, 2, vc_sub(a, c));
        give(w, 3, vc_add(b, d));
    } else {
        vc x[FFT_MOST_RADIX], y[FFT_MOST_RADIX];
        for (size_t j = 0; j < w->radix; j++) x[j] = take(w, j);
        odd_butterfly(w->stage, w->radix, x, y);
        for (size_t k = 0; k < w->radix; k++) give(w, k, y[k]);
    }
}

VEC_INLINE void stage_of_radix(fft_stage s, size_t radix, complex_array from, complex_array to) {
    for (size_t group = 0; group < s.groups; group++)
        for (size_t at = 0; at < s.run; at += VF_LANES)
            butterfly(&(wings){&s, radix, group, at, s.run - at, from, to});
}

static void fft(const fft_stage *s, complex_array from, complex_array to) {
    if (s->radix == 4)
        stage_of_radix(*s, 4, from, to);
    else if (s->radix == 2)
        stage_of_radix(*s, 2, from, to);
    else
        stage_of_radix(*s, s->radix | 1, from, to);
}

static void multiply_runs(size_t count, size_t run, complex_array factors, complex_array x) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < run; j += VF_LANES)
            vc_store(x, i * run + j, vc_multiply(vc_load(x, i * run + j, run - j), factors, i),
                     run - j);
}

static void philox(uint64_t key, uint64_t stream, uint64_t first, uint32_t *restrict words) {
    uint32_t a[PHILOX_BLOCKS], b[PHILOX_BLOCKS], c[PHILOX_BLOCKS], d[PHILOX_BLOCKS];
    for (size_t i = 0; i < PHILOX_BLOCKS; i++) {
        a[i] = (uint32_t)(first + i);
        b[i] = (uint32_t)((first + i) >> 32);
        c[i] = (uint32_t)stream;
        d[i] = (uint32_t)(stream >> 32);
    }
    for (uint32_t round = 0; round < 10; round++)
        for (size_t i = 0; i < PHILOX_BLOCKS; i++) {
            const uint64_t left = (uint64_t)a[i] * 0xD2511F53U,
                           right = (uint64_t)c[i] * 0xCD9E8D57U;
            a[i] = (uint32_t)(right >> 32) ^ b[i] ^ ((uint32_t)key + round * 0x9E3779B9U);
            b[i] = (uint32_t)right;
            c[i] = (uint32_t)(left >> 32) ^ d[i] ^ ((uint32_t)(key >> 32) + round * 0xBB67AE85U);
            d[i] = (uint32_t)left;
        }
    for (size_t i = 0; i < PHILOX_BLOCKS; i++) {
        words[4 * i] = a[i];
        words[4 * i + 1] = b[i];
        words[4 * i + 2] = c[i];
        words[4 * i + 3] = d[i];
    }
}

KERNEL_TABLE(signal_kernels) = {fft, multiply_runs, philox};
