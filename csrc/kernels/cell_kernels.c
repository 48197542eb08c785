#include "kernels/cell_kernels.h"

#include <math.h>

#include "kernels/vec_math.h"

static __attribute__((noinline)) vf apply_any(const gate_function *f, vf x) {
    const vf alpha = vf_splat(f->alpha), beta = vf_splat(f->beta);
    switch (f->kind) {
    case GATE_SIGMOID: return vf_sigmoid(x);
    case GATE_TANH: return vf_tanh(x);
    case GATE_RELU: return vf_max(vf_zero(), x);
    case GATE_AFFINE: return vf_fma(x, alpha, beta);
    case GATE_LEAKY_RELU: return vf_activate(ACTIVATION_LEAKY_RELU, x, alpha, beta);
    case GATE_THRESHOLDED_RELU: return vf_select(x > alpha, x, vf_zero());
    case GATE_SCALED_TANH: return alpha * vf_tanh(beta * x);
    case GATE_HARD_SIGMOID: return vf_activate(ACTIVATION_HARD_SIGMOID, x, alpha, beta);
    case GATE_ELU: return vf_select(x < 0.0f, alpha * (vf_exp(x) - 1.0f), x);
    case GATE_SOFT_SIGN: return x / (1.0f + vf_abs(x));
    default: {
        vf tail = vf_exp(-vf_abs(x));
        for (int i = 0; i < VF_LANES; i++) tail[i] = log1pf(tail[i]);
        return vf_max(vf_zero(), x) + tail;
    }
    }
}

/* The function that nearly every model has here is inlined. */
VEC_INLINE vf apply(const gate_function *f, gate_kind usual, vf x) {
    if (__builtin_expect(f->kind != usual, 0)) return apply_any(f, x);
    return usual == GATE_SIGMOID ? vf_sigmoid(x) : vf_tanh(x);
}

VEC_INLINE vf clipped(const cell *c, vf x) {
    return vf_clamp(x, vf_splat(-c->clip), vf_splat(c->clip));
}

VEC_INLINE vf gate(const cell *c, const float *sum) {
    return apply(&c->functions[0], GATE_SIGMOID, clipped(c, vf_load(sum)));
}

VEC_INLINE vf candidate(const cell *c, vf sum) {
    return apply(&c->functions[1], GATE_TANH, clipped(c, sum));
}

/* Two short loops keep more vectors in flight than one with the whole chain of dependencies. */
static void lstm(const cell *given, size_t rows, const float *gates, float *h, float *memory) {
    const cell c = *given;
    const size_t width = c.width;
    for (; rows; rows--, gates += 4 * width, h += width, memory += width) {
        for (size_t i = 0; i < width; i += VF_LANES) {
            const vf added =
                gate(&c, gates + width + i) * candidate(&c, vf_load(gates + 2 * width + i));
            vf_store(memory + i, vf_fma(gate(&c, gates + i), vf_load(memory + i), added));
        }
        for (size_t i = 0; i < width; i += VF_LANES)
            vf_store(h + i, gate(&c, gates + 3 * width + i) *
                                apply(&c.functions[2], GATE_TANH, vf_load(memory + i)));
    }
}

static void gru_reset(const cell *given, size_t rows, const float *gates, const float *h,
                      float *out) {
    const cell c = *given;
    const size_t width = c.width;
    for (; rows; rows--, gates += 3 * width, h += width, out += width)
        for (size_t i = 0; i < width; i += VF_LANES)
            vf_store(out + i, gate(&c, gates + width + i) * vf_load(h + i));
}

static void gru(const cell *given, size_t rows, const float *gates, const float *linear, float *h) {
    const cell c = *given;
    const size_t width = c.width;
    for (size_t row = 0; row < rows; row++, gates += 3 * width, h += width)
        for (size_t i = 0; i < width; i += VF_LANES) {
            vf sum = vf_load(gates + 2 * width + i);
            if (linear)
                sum = vf_fma(gate(&c, gates + width + i), vf_load(linear + row * width + i), sum);
            const vf keep = gate(&c, gates + i);
            vf_store(h + i, vf_fma(keep, vf_load(h + i), (1.0f - keep) * candidate(&c, sum)));
        }
}

static void rnn(const cell *given, size_t rows, const float *gates, float *h) {
    const cell c = *given;
    for (size_t i = 0; i < rows * c.width; i += VF_LANES)
        vf_store(h + i, apply(&c.functions[0], GATE_TANH, clipped(&c, vf_load(gates + i))));
}

KERNEL_TABLE(cell_kernels) = {.lstm = lstm, .gru_reset = gru_reset, .gru = gru, .rnn = rnn};
