/* Partial loads and stores for the sets that have four lanes and no masks. */
#pragma once

/* Inlined in every row of every tile, these would be half of the portable kernels' size. */
#if defined(KERNEL_NEON)
#define PARTIAL VEC_INLINE
#else
#define PARTIAL static __attribute__((noinline, unused))
#endif

PARTIAL vf vf_load_n(const float *p, size_t n) {
    vf x = {0};
    if (n >= VF_LANES) return vf_load(p);
    if (n > 0) x[0] = p[0];
    if (n > 1) x[1] = p[1];
    if (n > 2) x[2] = p[2];
    return x;
}

PARTIAL void vf_store_n(float *p, vf x, size_t n) {
    if (n > 0) p[0] = x[0];
    if (n > 1) p[1] = x[1];
    if (n > 2) p[2] = x[2];
    if (n > 3) p[3] = x[3];
}
