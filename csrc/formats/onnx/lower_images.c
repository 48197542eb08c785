/* Resampling and detection. */
#include <math.h>
#include <string.h>

#include "formats/onnx/lowering.h"

static bool is_given(const value *v) { return v && shape_dim(&v->shape, 0) != 0; }

/* Leaves out the axes whose constant scale is 1, as the batch and the channels nearly always are.
 */
static void drop_unscaled_axes(graph *g, value **scales, value **axes) {
    const value *all = *scales;
    if (*axes || !value_is_constant(all) || !all->data || all->type != F32) return;
    if (value_count(all) > MAX_RANK) return;
    float kept[MAX_RANK];
    int64_t positions[MAX_RANK], count = 0;
    for (size_t i = 0; i < value_count(all); i++) {
        kept[count] = ((const float *)all->data)[i];
        positions[count] = (int64_t)i;
        count += i >= 2 || kept[count] != 1;
    }
    if (!count) return;
    *scales = graph_add_data(g, F32, &SHAPE(count), kept);
    *axes = graph_add_ints(g, positions, (size_t)count);
}

static value *interpolate(call *c, value *target, bool by_sizes, const char *transformation,
                          const char *nearest) {
    static const char *const modes[] = {"nearest", "linear_onnx", "linear_onnx", "cubic"};
    graph *g = c->g;
    value *x = c->in[0], *axes = ints_as_value(c, "axes"), *region = NULL;
    const int mode = choice_attr(c, "mode", "nearest|linear|bilinear|cubic");
    if (strcmp(transformation, "tf_crop_and_resize") == 0 && is_given(c->in[1]))
        region = emit_convert(g, c->in[1], F32);
    if (!by_sizes && !region) drop_unscaled_axes(g, &target, &axes);
    value *in[] = {x, target, axes ? axes : axes_from(g, x, 0), region};
    return emit(g, "Interpolate", in, region ? 4 : 3,
                ATTRS(A_TEXT("mode", modes[mode]),
                      A_TEXT("shape_calculation_mode", by_sizes ? "sizes" : "scales"),
                      A_TEXT("coordinate_transformation_mode", transformation),
                      A_TEXT("nearest_mode", nearest),
                      A_TEXT("keep_aspect_ratio_policy",
                             text_attr(c, "keep_aspect_ratio_policy", "stretch")),
                      A_BOOL("antialias", flag_attr(c, "antialias", false) && mode),
                      A_REAL("cube_coeff", real_attr(c, "cubic_coeff_a", -0.75)),
                      A_BOOL("exclude_outside", flag_attr(c, "exclude_outside", false)),
                      A_REAL("extrapolation_value", real_attr(c, "extrapolation_value", 0))))
        ->out[0];
}

static value *lower_upsample(call *c) {
    value *scales = c->in[1] ? c->in[1] : reals_as_value(c, "scales");
    if (!scales) return REFUSE(c->g, NETWORK_NOT_READ, "'scales' is missing");
    return interpolate(c, scales, false, "asymmetric", "simple");
}

static value *lower_resize(call *c) {
    if (c->opset < 11) return lower_upsample(c);
    const bool by_sizes = is_given(c->in[3]);
    value *target = c->in[by_sizes ? 3 : 2];
    if (!target) return REFUSE(c->g, NETWORK_NOT_READ, "expected scales or sizes, got neither");

    return interpolate(c, target, by_sizes,
                       text_attr(c, "coordinate_transformation_mode", "half_pixel"),
                       text_attr(c, "nearest_mode", "round_prefer_floor"));
}

static value *lower_grid_sample(call *c) {
    static const char *const modes[] = {"bilinear", "bilinear", "nearest", "bicubic", "bicubic"};
    const int mode = choice_attr(c, "mode", "linear|bilinear|nearest|cubic|bicubic");
    return EMIT_WITH(c->g, "GridSample",
                     ATTRS(A_BOOL("align_corners", flag_attr(c, "align_corners", false)),
                           A_TEXT("mode", modes[mode]),
                           A_TEXT("padding_mode", text_attr(c, "padding_mode", "zeros"))),
                     c->in[0], c->in[1]);
}

/* The centres of `size` pixels, on a scale from -1 to 1. */
static value *pixel_centres(graph *g, value *size, element_type type, bool align_corners) {
    value *index = emit_convert(g, emit_iota(g, size), type), *count = emit_convert(g, size, type);
    if (align_corners)
        count = emit_with_scalar(g, "Maximum", emit_with_scalar(g, "Subtract", count, 1), 1);
    else
        index = emit_with_scalar(g, "Add", index, 0.5);
    return emit_with_scalar(g, "Subtract", emit_divide(g, emit_scale(g, index, 2), count), 1);
}

static value *lower_affine_grid(call *c) {
    graph *g = c->g;
    value *theta = c->in[0], *size = c->in[1];
    int64_t rank = shape_dim(&theta->shape, 1);
    if (rank == UNKNOWN) rank = shape_dim(&size->shape, 0) - 2;
    if (rank != 2 && rank != 3)
        return REFUSE(g, NOT_IMPLEMENTED, "expected 2 or 3 spatial axes, got a theta of shape %s",
                      SHAPE_TEXT(&theta->shape));
    const bool align_corners = flag_attr(c, "align_corners", false);
    value *dims = CONCAT(g, 0, slice_between(g, size, 0, 2, INT64_MAX), int_vector(g, 1));
    value *columns[4];
    for (int i = 0; i < rank; i++) { /* x comes first, and belongs to the last axis */
        value *count = emit_gather(g, size, int_vector(g, -1 - i), 0);
        value *centres = pixel_centres(g, count, theta->type, align_corners);
        columns[i] = emit_expand(g, append_axes(g, centres, i + 1), dims);
    }
    columns[rank] = emit_expand(g, scalar_like(g, theta, 1), dims);
    value *points =
        emit_reshape(g, emit_concat(g, -1, columns, (size_t)rank + 1), INTS(g, -1, rank + 1));
    return emit_reshape(
        g, emit_matmul(g, points, theta, false, true),
        CONCAT(g, 0, dim_of(g, theta, 0), slice_between(g, dims, 0, 0, -1), int_vector(g, rank)));
}

static value *lower_roi_align(call *c) {
    const bool shifts =
        !choice_attr(c, "coordinate_transformation_mode", "half_pixel|output_half_pixel") &&
        c->opset >= 16;
    return emit(c->g, "ROIAlign", c->in, 3,
                ATTRS(A_INT("pooled_h", int_attr(c, "output_height", 1)),
                      A_INT("pooled_w", int_attr(c, "output_width", 1)),
                      A_INT("sampling_ratio", int_attr(c, "sampling_ratio", 0)),
                      A_REAL("spatial_scale", real_attr(c, "spatial_scale", 1)),
                      A_TEXT("mode", choice_attr(c, "mode", "avg|max") ? "max_onnx" : "avg"),
                      A_TEXT("aligned_mode", shifts ? "half_pixel_for_nn" : "asymmetric")))
        ->out[0];
}

static value *scalar_input(call *c, size_t index, element_type type, double fallback) {
    return c->in[index] ? as_scalar(c->g, c->in[index]) : graph_add_scalar(c->g, type, fallback);
}

static value *lower_non_max_suppression(call *c) {
    const bool centred = flag_attr(c, "center_point_box", false);
    return EMIT_WITH(c->g, "NonMaxSuppression",
                     ATTRS(A_TEXT("box_encoding", centred ? "center" : "corner"),
                           A_BOOL("sort_result_descending", false), A_TYPE("output_type", I64)),
                     c->in[0], c->in[1], scalar_input(c, 2, I64, 0), scalar_input(c, 3, F32, 0),
                     scalar_input(c, 4, F32, -INFINITY));
}

const lowering image_lowerings[] = {
    {"AffineGrid", lower_affine_grid, 2, 2, NULL, IN_F32},
    {"GridSample", lower_grid_sample, 2, 2, NULL, 0},
    {"NonMaxSuppression", lower_non_max_suppression, 2, 5, NULL, 0},
    {"Resize", lower_resize, 1, 4, NULL, 0},
    {"RoiAlign", lower_roi_align, 3, 3, NULL, 0},
    {"Upsample", lower_upsample, 1, 2, NULL, 0},
    {"com.microsoft.GridSample", lower_grid_sample, 2, 2, NULL, 0},
    {0},
};
