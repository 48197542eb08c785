/* A vector of channels slides along the rows with its nine weights in registers. Each input is
 * loaded once, and added to every output that it reaches. */
#include "kernels/depthwise_kernels.h"

#include "kernels/gemm_kernels.h"
#include "kernels/vec_math.h"

enum { TAPS = DEPTHWISE_TAPS, ROWS = VF_REGISTERS / 8 };

typedef struct slider {
    vf weights[TAPS][TAPS];
    vf sums[TAPS][ROWS]; /* the columns of outputs that are under way, the oldest first */
} slider;

/* Adds input column `x`, which is tap `tap` of the oldest outputs. */
VEC_INLINE void add_column(const int rows, const int stride, const int tap, const depthwise_band *d,
                           int64_t x, size_t channel, slider *s) {
    if (__builtin_expect((uint64_t)x >= (uint64_t)d->width, 0)) return;
    const size_t at = (size_t)x * d->in_step + channel;
    UNROLL for (int i = 0; i < (rows - 1) * stride + TAPS; i++) {
        if (__builtin_expect(!d->in[i], 0)) continue;
        const vf in = vf_load(d->in[i] + at);
        UNROLL for (int r = 0; r < rows; r++) {
            if (i < r * stride || i >= r * stride + TAPS) continue;
            UNROLL for (int j = 0; j <= tap / stride; j++) {
                s->sums[j][r] =
                    vf_fma(in, s->weights[i - r * stride][tap - j * stride], s->sums[j][r]);
            }
        }
    }
}

VEC_INLINE void store_column(const int rows, activation_kind kind, const depthwise_band *d,
                             size_t at, const slider *s) {
    const vf alpha = vf_splat(d->activation.alpha), beta = vf_splat(d->activation.beta);
    UNROLL for (int r = 0; r < rows; r++) {
        vf_store(d->out[r] + at, vf_activate(kind, s->sums[0][r], alpha, beta));
    }
}

VEC_INLINE const float *weights_of(const depthwise_band *d, size_t channel) {
    return d->weights + channel / GEMM_PANEL * TAPS * TAPS * GEMM_PANEL + channel % GEMM_PANEL;
}

VEC_INLINE void slide(const int rows, const int stride, const depthwise_band *d, size_t channel) {
    const float *weights = weights_of(d, channel);
    const vf bias = vf_load(d->bias + channel);
    const int lead = (TAPS - 1) / stride; /* columns that begin before the first is complete */
    slider s;
    UNROLL for (size_t i = 0; i < TAPS; i++) {
        UNROLL for (size_t j = 0; j < TAPS; j++) {
            s.weights[i][j] = vf_load(weights + (i * TAPS + j) * GEMM_PANEL);
        }
        UNROLL for (int r = 0; r < rows; r++) { s.sums[i][r] = bias; }
    }
    int64_t x = d->start;
    for (int64_t column = -lead; column < (int64_t)d->columns; column++, x += stride) {
        if (stride == 2 && column >= 0) add_column(rows, stride, 1, d, x - 1, channel, &s);
        add_column(rows, stride, 2, d, x, channel, &s);
        if (column >= 0) {
            const size_t at = (size_t)column * d->out_step + channel;
            if (d->activation.kind == ACTIVATION_CLAMP)
                store_column(rows, ACTIVATION_CLAMP, d, at, &s);
            else if (d->activation.kind == ACTIVATION_HARD_SWISH)
                store_column(rows, ACTIVATION_HARD_SWISH, d, at, &s);
            else
                store_column(rows, ACTIVATION_NONE, d, at, &s);
        }
        UNROLL for (int r = 0; r < rows; r++) {
            UNROLL for (int j = 0; j < lead; j++) { s.sums[j][r] = s.sums[j + 1][r]; }
            s.sums[lead][r] = bias;
        }
    }
}

#define DEFINE_BAND(rows, stride)                                                       \
    static void band_##rows##_by_##stride(const depthwise_band *band) {                 \
        const depthwise_band d = *band; /* stores cannot alias a copy */                \
        for (size_t channel = 0; channel + VF_LANES <= d.channels; channel += VF_LANES) \
            slide(rows, stride, &d, channel);                                           \
    }
#define LIST_BAND(rows, stride) [(stride)-1][(rows)-1] = band_##rows##_by_##stride,
#if VF_REGISTERS == 32
#define BANDS(X) X(1, 1) X(2, 1) X(3, 1) X(4, 1) X(1, 2) X(2, 2)
#else
#define BANDS(X) X(1, 1) X(2, 1) X(1, 2)
#endif
BANDS(DEFINE_BAND)
static void (*const bands[2][ROWS])(const depthwise_band *d) = {BANDS(LIST_BAND)};

/* The channels after the last whole vector are computed with some before them, a second time. */
static void convolve_last_channels(depthwise_band d) {
    const size_t first = d.channels - VF_LANES;
    float weights[TAPS * TAPS][GEMM_PANEL];
    for (size_t lane = 0; lane < VF_LANES; lane++) {
        const float *from = weights_of(&d, first + lane);
        UNROLL for (size_t tap = 0; tap < (size_t)TAPS * TAPS; tap++) {
            weights[tap][lane] = from[tap * GEMM_PANEL];
        }
    }
    for (size_t i = 0; i < MOST_DEPTHWISE_INPUT_ROWS; i++)
        if (d.in[i]) d.in[i] += first;
    for (size_t r = 0; r < d.rows; r++) d.out[r] += first;
    d.weights = (const float *)weights;
    d.bias += first;
    d.channels = VF_LANES;
    bands[d.stride - 1][d.rows - 1](&d);
}

static void convolve(const depthwise_band *d) {
    bands[d->stride - 1][d->rows - 1](d);
    if (d->channels % VF_LANES) convolve_last_channels(*d);
    for (size_t r = 0; !activation_is_cheap(d->activation.kind) && r < d->rows; r++)
        gemm_kernels_get()->activate(&d->activation, d->columns, d->channels, d->out[r],
                                     d->out_step);
}

KERNEL_TABLE(depthwise_kernels) = {.lanes = VF_LANES, .most_rows = ROWS, .convolve = convolve};
