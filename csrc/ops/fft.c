#include "ops/fft.h"

#include <math.h>
#include <string.h>

/* The radix of the next stage, or 0 if every factor is too large. */
static size_t next_radix(size_t length) {
    if (length % 2 == 0) return length % 4 == 0 ? 4 : 2;
    for (size_t radix = 3; radix <= FFT_MOST_RADIX; radix += 2)
        if (length % radix == 0) return radix;
    return 0;
}

static bool has_small_factors(size_t length) {
    for (size_t radix; length > 1; length /= radix) {
        radix = next_radix(length);
        if (!radix) return false;
    }
    return true;
}

static ov_status_e complex_alloc(arena *memory, size_t count, complex_array *out) {
    out->re = arena_alloc(memory, count, 2 * sizeof(float));
    if (!out->re) return fail_no_memory();
    out->im = out->re + count;
    return OK;
}

/* Sets element `at` to exp(-2 pi i part / whole). */
static void set_root(complex_array x, size_t at, size_t part, size_t whole) {
    const double angle = -2 * M_PI * (double)part / (double)whole;
    x.re[at] = (float)cos(angle);
    x.im[at] = (float)sin(angle);
}

/* Leaves the result in `*x`. */
static void run_stages(const fft_plan *p, size_t signals, complex_array *x, complex_array *spare) {
    const signal_kernels *kernels = signal_kernels_get();
    fft_stage stage = {.groups = p->padded, .run = signals, .roots = p->roots, .root_step = 1};
    while (stage.groups > 1 && (stage.radix = next_radix(stage.groups))) {
        stage.groups /= stage.radix;
        kernels->fft(&stage, *x, *spare);
        stage.run *= stage.radix;
        stage.root_step *= stage.radix;
        const complex_array result = *spare;
        *spare = *x;
        *x = result;
    }
}

static ov_status_e plan_convolution(fft_plan *p, arena *memory) {
    complex_array spare;
    TRY(complex_alloc(memory, p->length, &p->chirp));
    TRY(complex_alloc(memory, p->padded, &p->response));
    TRY(complex_alloc(memory, p->padded, &spare));
    for (size_t k = 0, square = 0; k < p->length;
         square = (square + 2 * k++ + 1) % (2 * p->length)) {
        set_root(p->chirp, k, square, 2 * p->length);
        const size_t mirror = k ? p->padded - k : 0;
        p->response.re[k] = p->response.re[mirror] = p->chirp.re[k] / (float)p->padded;
        p->response.im[k] = p->response.im[mirror] = -p->chirp.im[k] / (float)p->padded;
    }
    run_stages(p, 1, &p->response, &spare);
    return OK;
}

ov_status_e fft_plan_init(fft_plan *p, size_t length, arena *memory) {
    *p = (fft_plan){.length = length, .padded = length};
    if (!has_small_factors(length))
        for (p->padded = 1; p->padded < 2 * length - 1;) p->padded *= 2;
    TRY(complex_alloc(memory, p->padded, &p->roots));
    for (size_t k = 0; k < p->padded; k++) set_root(p->roots, k, k, p->padded);
    return p->padded > length ? plan_convolution(p, memory) : OK;
}

complex_array fft_forward(const fft_plan *p, size_t signals, complex_array x, complex_array spare) {
    if (p->padded == p->length) {
        run_stages(p, signals, &x, &spare);
        return x;
    }
    const signal_kernels *kernels = signal_kernels_get();
    kernels->multiply_runs(p->length, signals, p->chirp, x);
    memset(x.re + p->length * signals, 0, (p->padded - p->length) * signals * sizeof(float));
    memset(x.im + p->length * signals, 0, (p->padded - p->length) * signals * sizeof(float));
    run_stages(p, signals, &x, &spare);
    kernels->multiply_runs(p->padded, signals, p->response, x);
    x = complex_exchanged(x);
    run_stages(p, signals, &x, &spare);
    x = complex_exchanged(x);
    kernels->multiply_runs(p->length, signals, p->chirp, x);
    return x;
}
