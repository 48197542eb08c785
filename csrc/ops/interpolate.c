/* Interpolate's rules: the output's shape, and the filter for each axis.
 *
 * For ONNX's Resize it goes beyond OpenVINO's op: any axes; the transformations
 * half_pixel_symmetric and tf_crop_and_resize, whose region [starts..., ends...] is a fourth input;
 * antialias with the modes linear_onnx and cubic; exclude_outside; and keep_aspect_ratio_policy. */
#include <math.h>

#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"
#include "ops/resize.h"

enum { NEAREST, LINEAR, LINEAR_ONNX, CUBIC, BILINEAR_PILLOW, BICUBIC_PILLOW };
enum { SIZES, SCALES };
enum { HALF_PIXEL, PYTORCH_HALF_PIXEL, ASYMMETRIC, TF_HALF_PIXEL, ALIGN_CORNERS, SYMMETRIC, CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, SIMPLE };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };
enum { MOST_PAD = 1 << 20 };

/* Coordinates are computed in f32, as ONNX Runtime and OpenVINO do: ties then fall as theirs do. */
typedef struct axis_scaling {
    int64_t before, padded, out; /* zeros before the data, and the lengths with both margins */
    float scale, crop_start, crop_end;
} axis_scaling;

typedef struct scaling {
    int rank, mode, transformation, rounding;
    bool antialias, exclude_outside;
    float cube;
    axis_scaling axes[MAX_RANK];
} scaling;

static int64_t margin(const node *n, const char *name, int axis) {
    const attr *margins = node_attr(n, name);
    return (size_t)axis < margins->count ? margins->ints[axis] : 0;
}

static ov_status_e read_settings(const node *n, scaling *s) {
    const shape *x = &n->in[0]->shape;
    s->rank = x->rank;
    s->mode = attr_choice(n, "mode");
    const bool pillow = s->mode >= BILINEAR_PILLOW;
    s->transformation = pillow ? HALF_PIXEL : attr_choice(n, "coordinate_transformation_mode");
    s->rounding = attr_choice(n, "nearest_mode");
    s->antialias = pillow || attr_bool(n, "antialias");
    s->exclude_outside = pillow || s->mode == LINEAR || attr_bool(n, "exclude_outside");
    const double cube = attr_real(n, "cube_coeff");
    if (!(fabs(cube) <= 1e6))
        return fail(PARAMETER_MISMATCH, "expected a small cube_coeff, got %g", cube);
    s->cube = pillow ? -0.5F : (float)cube;
    for (int i = 0; i < x->rank; i++) {
        const int64_t before = margin(n, "pads_begin", i), after = margin(n, "pads_end", i);
        if (before < 0 || after < 0 || before > MOST_PAD || after > MOST_PAD ||
            ((before || after) && s->transformation == CROP))
            return fail(PARAMETER_MISMATCH,
                        "expected pads of 0 to %d, and none with a crop; got %" PRId64
                        " and %" PRId64,
                        MOST_PAD, before, after);
        s->axes[i] = (axis_scaling){.before = before, .scale = 1, .crop_end = 1};
        TRY(dim_pad(x->dims[i], before, after, &s->axes[i].padded));
        s->axes[i].out = s->axes[i].padded;
    }
    return OK;
}

/* Checks a vector of reals, which has no data while it is not known. */
static ov_status_e expect_reals(const value *v, const char *what, int count) {
    if (type_is_real(v->type) && (!shape_is_static(&v->shape) || value_count(v) == (size_t)count))
        return OK;
    return fail(PARAMETER_MISMATCH, "expected %d real numbers for the %s, got %s %s", count, what,
                type_name(v->type), SHAPE_TEXT(&v->shape));
}

static ov_status_e set_length(axis_scaling *a, float scale, float length) {
    if (!(scale > 0 && length <= (float)MAX_ELEMENTS))
        return fail(PARAMETER_MISMATCH, "cannot scale a length of %" PRId64 " by %g", a->padded,
                    (double)scale);
    a->scale = scale;
    a->out = a->padded == UNKNOWN ? UNKNOWN : (int64_t)length;
    return OK;
}

static ov_status_e read_scales(const value *v, const int_list *axes, scaling *s) {
    TRY(expect_reals(v, "scales", axes->count));
    for (int i = 0; i < axes->count; i++) {
        axis_scaling *a = &s->axes[axes->at[i]];
        a->out = UNKNOWN;
        if (!v->data) continue;
        const float scale = (float)element_get_real(v->type, v->data, (size_t)i);
        TRY(set_length(a, scale, fabsf((float)a->padded) * scale + 1e-6F));
        if (scale == 1) a->out = a->padded;
    }
    return OK;
}

static ov_status_e read_sizes(const value *v, const int_list *axes, int policy, scaling *s) {
    shape sizes;
    TRY(int_list_read_shape(v, "sizes", &sizes));
    if (sizes.rank != UNKNOWN && sizes.rank != axes->count)
        return fail(PARAMETER_MISMATCH, "expected %d sizes, got %s", axes->count,
                    SHAPE_TEXT(&sizes));
    float common = policy == NOT_LARGER ? INFINITY : 0;
    bool known = true;
    for (int i = 0; i < axes->count; i++) {
        axis_scaling *a = &s->axes[axes->at[i]];
        a->out = shape_dim(&sizes, i);
        known &= a->out != UNKNOWN && a->padded != UNKNOWN;
        if (a->padded == 0 && a->out > 0)
            return fail(PARAMETER_MISMATCH, "cannot resize an empty axis to %" PRId64, a->out);
        if (a->padded > 0 && a->out != UNKNOWN) a->scale = (float)a->out / (float)a->padded;
        common = policy == NOT_LARGER ? fminf(common, a->scale) : fmaxf(common, a->scale);
    }
    for (int i = 0; policy != STRETCH && i < axes->count; i++) {
        axis_scaling *a = &s->axes[axes->at[i]];
        a->out = known ? 0 : UNKNOWN;
        if (known && common > 0) TRY(set_length(a, common, roundf(common * (float)a->padded)));
    }
    return OK;
}

static ov_status_e read_crop(const node *n, const int_list *axes, scaling *s) {
    if (n->in_count < 4)
        return fail(PARAMETER_MISMATCH, "a crop needs its region as a fourth input");
    const value *v = n->in[3];
    TRY(expect_reals(v, "region", 2 * axes->count));
    for (int i = 0; v->data && i < axes->count; i++) {
        axis_scaling *a = &s->axes[axes->at[i]];
        a->crop_start = (float)element_get_real(v->type, v->data, (size_t)i);
        a->crop_end = (float)element_get_real(v->type, v->data, (size_t)i + (size_t)axes->count);
    }
    return OK;
}

static ov_status_e read_scaling(const node *n, scaling *s) {
    TRY(read_settings(n, s));
    int_list axes = {.count = s->rank};
    for (int i = 0; i < s->rank; i++) axes.at[i] = i;
    uint32_t named;
    if (n->in_count > 2) TRY(int_list_read_axes(n->in[2], s->rank, false, &axes, &named));
    if (!int_list_is_known(&axes)) {
        for (int i = 0; i < s->rank; i++) s->axes[i].out = UNKNOWN;
        return OK;
    }
    if (s->transformation == CROP) TRY(read_crop(n, &axes, s));
    if (attr_choice(n, "shape_calculation_mode") == SCALES) return read_scales(n->in[1], &axes, s);
    return read_sizes(n->in[1], &axes, attr_choice(n, "keep_aspect_ratio_policy"), s);
}

static ov_status_e interpolate_infer(node *n) {
    if (n->in[0]->type == F64 && attr_choice(n, "mode") != NEAREST)
        return fail(NOT_IMPLEMENTED, "the mode '%s' computes in f32, and would round an f64 input",
                    attr_text(n, "mode"));
    if (n->in[0]->shape.rank == UNKNOWN) return OK;
    scaling s;
    TRY(read_scaling(n, &s));
    n->out[0]->shape.rank = s.rank;
    for (int i = 0; i < s.rank; i++) n->out[0]->shape.dims[i] = s.axes[i].out;
    return OK;
}

/* Where output coordinate `index` lies on the padded input. */
static float source_coordinate(const scaling *s, const axis_scaling *a, int64_t index) {
    const float x = (float)index, in = (float)a->padded, out = (float)a->out;
    if (s->transformation == CROP)
        return a->out == 1 ? 0.5F * (a->crop_start + a->crop_end) * (in - 1)
                           : a->crop_start * (in - 1) +
                                 x * (a->crop_end - a->crop_start) * (in - 1) / (out - 1);
    if (a->scale == 1) return x;
    const float centred = (x + 0.5F) / a->scale;
    switch (s->transformation) {
    case PYTORCH_HALF_PIXEL: return a->out == 1 ? 0 : centred - 0.5F;
    case ASYMMETRIC: return x / a->scale;
    case TF_HALF_PIXEL: return centred;
    case ALIGN_CORNERS: return a->out == 1 ? 0 : x * (in - 1) / (out - 1);
    case SYMMETRIC: return in / 2 * (1 - out / (a->scale * in)) + centred - 0.5F;
    default: return centred - 0.5F;
    }
}

static int64_t clamp_index(int64_t index, int64_t length) {
    return index < 0 || length == 0 ? 0 : index < length ? index : length - 1;
}

static int64_t nearest_index(const scaling *s, const axis_scaling *a, float x) {
    const bool shrinks = a->scale < 1;
    const double whole = s->rounding == PREFER_FLOOR  ? ceil((double)x - 0.5)
                         : s->rounding == PREFER_CEIL ? floor((double)x + 0.5)
                         : s->rounding == CEIL || (s->rounding == SIMPLE && shrinks) ? ceilf(x)
                                                                                     : floorf(x);
    return clamp_index((int64_t)whole, a->padded);
}

static bool is_cubic(const scaling *s) { return s->mode == CUBIC || s->mode == BICUBIC_PILLOW; }

static double weight_at(const scaling *s, double distance) {
    const double d = fabs(distance), a = s->cube;
    if (!is_cubic(s)) return d < 1 ? 1 - d : 0;
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
                   : 0;
}

/* How much narrower than the input's spacing the filter's argument is. */
static double filter_scale(const scaling *s, const axis_scaling *a) {
    return s->antialias && a->scale < 1 ? a->scale : 1;
}
static double filter_reach(const scaling *s, const axis_scaling *a) {
    return (is_cubic(s) ? 2 : 1) / filter_scale(s, a);
}

/* Sets pixel j of the filter. Taps beyond the edge go to the edge or are left out, and those in the
 * margins read zeros, so that the taps that remain are neighbours within the data. */
static void set_weights(const scaling *s, const axis_scaling *a, float x, filter *f, size_t j) {
    const double scale = filter_scale(s, a), reach = filter_reach(s, a);
    const int64_t first = (int64_t)floor(x - reach) + 1, span = (int64_t)ceil(2 * reach);
    f->first[j] = clamp_index(first - a->before, (int64_t)(f->in_length - f->taps) + 1);
    float *weights = f->weights + j * f->taps;
    double total = 0;
    for (int64_t i = first; i < first + span; i++) {
        if (s->exclude_outside && (i < 0 || i >= a->padded)) continue;
        const double weight = weight_at(s, ((double)i - x) * scale);
        const int64_t t = clamp_index(i, a->padded) - a->before - f->first[j];
        if (t >= 0 && t < (int64_t)f->taps) weights[t] += (float)weight;
        total += weight;
    }
    for (size_t t = 0; total != 0 && t < f->taps; t++) weights[t] = (float)(weights[t] / total);
}

/* Writes `fill` over the coordinates first..last-1 of one axis of the output. */
static ov_status_e fill_range(step *s, int axis, int64_t first, int64_t last, double fill) {
    const value *y = s->node->out[0];
    region r;
    region_between(&r, &y->shape, &y->shape, NULL);
    r.input = COPY_FILL;
    element_set_real(y->type, &r.fill, 0, fill);
    r.dims[axis] = last - first;
    r.to_offset = first * r.to[axis];
    return copy_add(s, &r);
}

/* Builds the filter, and adds copies that fill what lies outside the crop or the data. */
static ov_status_e build_filter(step *s, const scaling *all, int axis, filter *f) {
    const axis_scaling *a = &all->axes[axis];
    const int64_t length = s->node->in[0]->shape.dims[axis];
    const bool nearest = all->mode == NEAREST, crops = all->transformation == CROP;
    *f = (filter){.in_length = (size_t)length, .out_length = (size_t)a->out, .taps = 1};
    if (!nearest) f->taps = min_size((size_t)ceil(2 * filter_reach(all, a)), f->in_length);
    f->first = step_alloc(s, f->out_length, sizeof *f->first);
    if (!nearest) f->weights = step_alloc(s, f->out_length, f->taps * sizeof *f->weights);
    if (!f->first || (!nearest && !f->weights)) return fail_no_memory();
    const double fill = crops ? attr_real(s->node, "extrapolation_value") : 0;
    int64_t outside_from = 0;
    for (int64_t j = 0; j < a->out; j++) {
        const float x = source_coordinate(all, a, j);
        if (crops && !(x >= 0 && x <= (float)(length - 1))) continue;
        if (nearest) {
            const int64_t index = nearest_index(all, a, x) - a->before;
            if (index < 0 || index >= length) continue;
            f->first[j] = index;
        } else {
            set_weights(all, a, x, f, (size_t)j);
        }
        if (outside_from < j) TRY(fill_range(s, axis, outside_from, j, fill));
        outside_from = j + 1;
    }
    return outside_from < a->out ? fill_range(s, axis, outside_from, a->out, fill) : OK;
}

typedef struct interpolation {
    void (*resize)(const step *s, const void *params);
    const void *params;
    const struct copy *fills;
} interpolation;

static ov_status_e interpolate_run(const step *s) {
    const interpolation *p = s->params;
    p->resize(s, p->params);
    copy_run_list(s, p->fills, s->out);
    return OK;
}

static ov_status_e interpolate_prepare(step *s) {
    const value *x = s->node->in[0], *y = s->node->out[0];
    scaling all;
    TRY(read_scaling(s->node, &all));
    if (value_count(x) == 0) {
        s->run = copy_run;
        return fill_range(s, 0, 0, y->shape.dims[0], 0);
    }
    resizing r = {.rounds_between =
                      all.antialias && all.mode != LINEAR && (x->type == U8 || x->type == I8)};
    bool changes = !shape_equal(&x->shape, &y->shape);
    for (int i = 0; i < all.rank; i++) {
        const axis_scaling *a = &all.axes[i];
        changes |= a->padded != x->shape.dims[i] || a->crop_start != 0 || a->crop_end != 1;
    }
    if (!changes) return step_view(s, 0, 0);
    for (int i = 0; i < all.rank; i++) {
        axis_scaling *a = &all.axes[i];
        if (all.mode >= BILINEAR_PILLOW) a->scale = (float)a->out / (float)a->padded;
        if (a->scale != 1 || a->out != x->shape.dims[i] || a->out != a->padded ||
            a->crop_start != 0 || a->crop_end != 1)
            TRY(build_filter(s, &all, i, &r.axes[i]));
    }
    interpolation *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    p->fills = copy_take(s);
    s->params = p;
    p->resize = all.mode == NEAREST ? resize_nearest_run : resize_weighted_run;
    return (all.mode == NEAREST ? resize_nearest_prepare : resize_weighted_prepare)(s, &r,
                                                                                    &p->params);
}

OP_DEFINE(op_interpolate) = {
    .name = "Interpolate",
    .opset = 11,
    .min_inputs = 2,
    .max_inputs = 4,
    .attrs = SCHEMA(
        A_CHOICE("mode", "nearest",
                 "nearest|linear|linear_onnx|cubic|bilinear_pillow|bicubic_pillow"),
        A_CHOICE("shape_calculation_mode", "sizes", "sizes|scales"),
        A_CHOICE("coordinate_transformation_mode", "half_pixel",
                 "half_pixel|pytorch_half_pixel|asymmetric|tf_half_pixel_for_nn|align_corners|"
                 "half_pixel_symmetric|tf_crop_and_resize"),
        A_CHOICE("nearest_mode", "round_prefer_floor",
                 "round_prefer_floor|round_prefer_ceil|floor|ceil|simple"),
        A_BOOL("antialias", false), A_INTS("pads_begin", NULL, 0), A_INTS("pads_end", NULL, 0),
        A_REAL("cube_coeff", -0.75), A_BOOL("exclude_outside", false),
        A_REAL("extrapolation_value", 0),
        A_CHOICE("keep_aspect_ratio_policy", "stretch", "stretch|not_larger|not_smaller")),
    .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3),
    .native_types = TYPES_ADDRESSABLE,
    .infer = interpolate_infer,
    .prepare = interpolate_prepare,
    .run = interpolate_run,
};
