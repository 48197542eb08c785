/* Fourier transforms, windows and mel filters. */
#include <math.h>

#include "formats/onnx/lowering.h"

enum { LONGEST_SHORT_FRAME = 32 };

static value *half_spectrum(graph *g, value *size) {
    return emit_with_scalar(g, "Add", emit_with_scalar(g, "Divide", size, 2), 1);
}

/* `x` ends with an axis of 1 for real numbers or 2 for complex ones. `axis` is a vector that counts
 * from the front, and `size` a vector or NULL. */
static value *transform(graph *g, value *x, value *axis, value *size, bool inverse, bool onesided) {
    const bool from_real = onesided && !inverse && shape_dim(&x->shape, -1) == 1;
    value *parts = emit_subtract(g, int_vector(g, 2), dim_of(g, x, -1));
    value *in[] = {from_real ? emit_squeeze(g, x, -1)
                             : pad_axis(g, x, -1, int_vector(g, 0), parts, NULL),
                   axis, size};
    const char *op = inverse ? (onesided ? "IRDFT" : "IDFT") : (from_real ? "RDFT" : "DFT");
    value *y = emit(g, op, in, size ? 3 : 2, NULL)->out[0];
    if (!onesided || from_real) return y;
    if (inverse) return append_axes(g, y, 1);
    return EMIT(g, "Slice", y, int_vector(g, 0),
                half_spectrum(g, emit_gather(g, shape_of(g, y), axis, 0)), int_vector(g, 1), axis);
}

static value *length_input(call *c, size_t index) {
    return c->in[index] ? emit_convert(c->g, as_vector(c->g, c->in[index]), I64) : NULL;
}

static value *lower_dft(call *c) {
    graph *g = c->g;
    value *axis =
        c->in[2] ? length_input(c, 2) : int_vector(g, int_attr(c, "axis", c->opset < 20 ? 1 : -2));
    axis = emit_gather(g, axes_from(g, c->in[0], 0), axis, 0);
    return transform(g, c->in[0], axis, length_input(c, 1), flag_attr(c, "inverse", false),
                     flag_attr(c, "onesided", false));
}

/* Real frames times a windowed basis, in f64. In f32 the spectrum of a short, flat frame is often
 * exactly zero where the true one is not, and vocoders divide its parts to find the phase. */
static value *transform_short(graph *g, value *frames, value *window, value *size, bool onesided) {
    value *bins = onesided ? half_spectrum(g, size) : size;
    value *steps = emit_multiply(g, append_axes(g, emit_iota(g, size), 1), emit_iota(g, bins));
    steps = append_axes(g, emit_binary(g, "FloorMod", steps, size), 1);
    value *angles = emit_divide(g, emit_scale(g, emit_convert(g, steps, F64), -2 * M_PI),
                                emit_convert(g, size, F64));
    /* The first and the middle bin are real, and so lie on the cut of atan2 when they are negative.
     * PyTorch gives them a phase of pi, but its export of atan2 gives -pi unless the imaginary part
     * is above zero. A turn far below the rounding of f32 puts them on the side that models
     * learned. */
    angles = emit_with_scalar(g, "Subtract", angles, 1e-13);
    value *sines = emit_unary(g, "Sin", angles);
    value *basis =
        reshape_keeping(g, CONCAT(g, 2, emit_unary(g, "Cos", angles), sines), INTS(g, 0, -1));
    if (window) basis = emit_multiply(g, basis, append_axes(g, emit_convert(g, window, F64), 1));
    value *y =
        emit_matmul(g, emit_convert(g, emit_squeeze(g, frames, -1), F64), basis, false, false);
    return reshape_keeping(g, emit_convert(g, y, frames->type), INTS(g, 0, 0, -1, 2));
}

static value *lower_stft(call *c) {
    graph *g = c->g;
    value *signal = c->in[0], *step = length_input(c, 1), *window = c->in[2],
          *size = length_input(c, 3);
    if (signal->shape.rank == 2) signal = append_axes(g, signal, 1);
    if (!size) size = window ? shape_of(g, window) : dim_of(g, signal, 1);
    value *room = emit_subtract(g, dim_of(g, signal, 1), size);
    value *starts = emit_multiply(
        g, emit_iota(g, emit_with_scalar(g, "Add", emit_divide(g, room, step), 1)), step);
    value *frames =
        emit_gather(g, signal, emit_add(g, append_axes(g, starts, 1), emit_iota(g, size)), 1);
    const bool onesided = flag_attr(c, "onesided", true);
    if (shape_dim(&frames->shape, 3) == 1 && shape_dim(&frames->shape, 2) > 0 &&
        frames->shape.dims[2] <= LONGEST_SHORT_FRAME)
        return transform_short(g, frames, window, size, onesided);
    if (window) frames = emit_multiply(g, frames, append_axes(g, window, 1));
    return transform(g, frames, int_vector(g, 2), NULL, false, onesided);
}

/* a0 - a1 cos(t) + a2 cos(2t), over one turn. */
static value *cosine_window(call *c, double a0, double a1, double a2) {
    graph *g = c->g;
    value *size = length_input(c, 0), *period = emit_convert(g, size, F64);
    if (!flag_attr(c, "periodic", true)) period = emit_with_scalar(g, "Subtract", period, 1);
    value *angles =
        emit_divide(g, emit_scale(g, emit_convert(g, emit_iota(g, size), F64), 2 * M_PI), period);
    value *y = emit_with_scalar(g, "Add", emit_scale(g, emit_unary(g, "Cos", angles), -a1), a0);
    if (a2 != 0)
        y = emit_add(g, y, emit_scale(g, emit_unary(g, "Cos", emit_scale(g, angles, 2)), a2));
    return emit_convert(g, y, type_attr(c, "output_datatype", F32));
}

static value *lower_hann(call *c) { return cosine_window(c, 0.5, 0.5, 0); }

static value *lower_blackman(call *c) { return cosine_window(c, 0.42, 0.5, 0.08); }

static value *lower_hamming(call *c) {
    if (c->opset < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(c, real_attr(c, "alpha", 0.54), real_attr(c, "beta", 0.46), 0);
}

/* The DFT bin of each corner of the triangles. The mel scale is log(1 + f / 700), times a constant
 * that cancels. */
static value *mel_corners(call *c) {
    enum { BANDS, LENGTH, RATE, LOW, HIGH };
    graph *g = c->g;
    value *in[5];
    for (size_t i = 0; i < 5; i++) in[i] = emit_convert(g, as_scalar(g, c->in[i]), F64);
    for (size_t i = LOW; i <= HIGH; i++)
        in[i] = emit_unary(
            g, "Log", emit_with_scalar(g, "Add", emit_with_scalar(g, "Divide", in[i], 700), 1));
    value *count = emit_with_scalar(g, "Add", length_input(c, BANDS), 2);
    value *step = emit_divide(g, emit_subtract(g, in[HIGH], in[LOW]), emit_convert(g, count, F64));
    value *mels =
        emit_add(g, emit_multiply(g, emit_convert(g, emit_iota(g, count), F64), step), in[LOW]);
    value *hertz =
        emit_scale(g, emit_with_scalar(g, "Subtract", emit_unary(g, "Exp", mels), 1), 700);
    value *bins = emit_multiply(g, hertz, emit_with_scalar(g, "Add", in[LENGTH], 1));
    return emit_unary(g, "Floor", emit_divide(g, bins, in[RATE]));
}

static value *lower_mel_weight_matrix(call *c) {
    graph *g = c->g;
    value *corners = mel_corners(c), *peaks = slice_between(g, corners, 0, 1, -1);
    value *count = half_spectrum(g, length_input(c, 1));
    value *away =
        emit_subtract(g, append_axes(g, emit_convert(g, emit_iota(g, count), F64), 1), peaks);
    value *feet =
        emit_select(g, emit_with_scalar(g, "Less", away, 0), slice_between(g, corners, 0, 0, -2),
                    slice_between(g, corners, 0, 2, INT64_MAX));
    value *reach =
        emit_with_scalar(g, "Maximum", emit_unary(g, "Abs", emit_subtract(g, feet, peaks)), 1);
    value *y = emit_subtract(g, scalar_like(g, away, 1),
                             emit_divide(g, emit_unary(g, "Abs", away), reach));
    return emit_convert(g, emit_with_scalar(g, "Maximum", y, 0),
                        type_attr(c, "output_datatype", F32));
}

const lowering signal_lowerings[] = {
    {"BlackmanWindow", lower_blackman, 1, 1, NULL, 0},
    {"DFT", lower_dft, 1, 3, NULL, 0},
    {"HammingWindow", lower_hamming, 1, 1, NULL, 0},
    {"HannWindow", lower_hann, 1, 1, NULL, 0},
    {"MelWeightMatrix", lower_mel_weight_matrix, 5, 5, NULL, 0},
    {"STFT", lower_stft, 2, 4, NULL, IN_F32},
    {0},
};
