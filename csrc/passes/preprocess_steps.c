/* The nodes for each kind of step. */
#include <float.h>
#include <string.h>

#include "ops/color.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/building.h"
#include "passes/preprocess.h"

static const char *const color_names[] = {
    "an undefined format", "NV12", "NV12", "I420", "I420", "RGB", "BGR", "GRAY", "RGBX", "BGRX"};

size_t color_plane_count(ov_color_format_e color) {
    return color == I420_THREE_PLANES ? 3 : color == NV12_TWO_PLANES ? 2 : 1;
}

bool color_is_yuv(ov_color_format_e color) {
    return color >= NV12_SINGLE_PLANE && color <= I420_THREE_PLANES;
}

static graph *target(const prep_state *p) { return p->rewrite->to; }

static ov_status_e advance(prep_state *p, value *x) {
    p->planes[0] = x;
    return graph_take_status(target(p));
}

static ov_status_e find_axis(const prep_state *p, const char *name, int *axis) {
    const int rank = p->planes[0]->shape.rank;
    axis_layout full = p->layout;
    if (rank != UNKNOWN) TRY(layout_expand(&p->layout, rank, &full));
    if (layout_find(&full, name, axis)) return OK;
    return fail(PARAMETER_MISMATCH, "expected a layout with the axis %s, got %s: set one", name,
                LAYOUT_TEXT(&p->layout));
}

static value *as_type(graph *g, value *x, element_type type) {
    return type == DYNAMIC || x->type == type ? x : converted(g, x, type);
}

static value *sliced(graph *g, value *x, int axis, int64_t start, int64_t stop, int64_t stride) {
    return OP(g, &op_slice, x, INTS(g, start), INTS(g, stop), INTS(g, stride), INTS(g, axis));
}

/* ---- Types and layouts ---- */

static ov_status_e convert_type(prep_state *p, element_type type) {
    for (size_t i = 0; i < color_plane_count(p->color); i++)
        p->planes[i] = as_type(target(p), p->planes[i], type == DYNAMIC ? p->final_type : type);
    return graph_take_status(target(p));
}

int prep_raise_layout(axis_layout *l, int rank) {
    const int missing = l->gap == NO_GAP && rank > l->count ? rank - l->count : 0;
    if (missing == 0) return 0;
    memmove(l->names + missing, l->names, (size_t)l->count * sizeof *l->names);
    memset(l->names, 0, (size_t)missing * sizeof *l->names);
    l->count = rank;
    return missing;
}

static ov_status_e transpose(prep_state *p, const int64_t *order, int rank) {
    graph *g = target(p);
    for (int i = 0; i < rank; i++)
        if (order[i] != i)
            return advance(
                p, OP(g, &op_transpose, p->planes[0], graph_add_ints(g, order, (size_t)rank)));
    return OK;
}

static ov_status_e convert_layout(prep_state *p, const axis_layout *to) {
    if (layout_is_empty(to) || layout_equal(&p->layout, to)) return OK;
    if (layout_is_empty(&p->layout))
        return fail(PARAMETER_MISMATCH, "the layout before %s is not known: set it",
                    LAYOUT_TEXT(to));
    graph *g = target(p);
    int64_t order[MAX_RANK];
    const int added = to->gap == NO_GAP ? prep_raise_layout(&p->layout, to->count) : 0;
    for (int i = 0; i < added; i++) order[i] = i;
    if (added > 0)
        TRY(advance(p,
                    OP(g, &op_unsqueeze, p->planes[0], graph_add_ints(g, order, (size_t)added))));
    int rank = p->planes[0]->shape.rank;
    if (rank == UNKNOWN && to->gap == NO_GAP) rank = to->count;
    if (rank == UNKNOWN && p->layout.gap == NO_GAP) rank = p->layout.count;
    TRY(layout_order(&p->layout, to, rank, order));
    p->layout = *to;
    return transpose(p, order, rank);
}

static ov_status_e step_layout(prep_state *p, const prep_step *s) {
    axis_layout to;
    TRY(layout_parse(s->text, &to));
    return convert_layout(p, layout_is_empty(&to) ? &p->final_layout : &to);
}

static ov_status_e step_permute(prep_state *p, const prep_step *s) {
    TRY(layout_permute(&p->layout, s->begin, (int)s->count));
    return transpose(p, s->begin, (int)s->count);
}

/* ---- Values ---- */

/* A constant like `x` in type, with one value for all or one for each channel. */
static ov_status_e channel_constant(prep_state *p, const value *x, const float *values,
                                    size_t count, bool invert, value **out) {
    shape s = SHAPE(1);
    if (count > 1) {
        int axis;
        TRY(find_axis(p, "C", &axis));
        const int rank = x->shape.rank != UNKNOWN  ? x->shape.rank
                         : p->layout.gap == NO_GAP ? p->layout.count
                                                   : -axis;
        if (rank <= 0)
            return fail(PARAMETER_MISMATCH, "layout %s needs a known rank",
                        LAYOUT_TEXT(&p->layout));
        const int64_t channels = shape_dim(&x->shape, axis);
        if (channels != UNKNOWN && channels != (int64_t)count)
            return fail(PARAMETER_MISMATCH,
                        "expected a value for each of %" PRId64 " channels, got %zu", channels,
                        count);
        s.rank = rank;
        for (int i = 0; i < rank; i++) s.dims[i] = 1;
        s.dims[axis < 0 ? 0 : axis] = (int64_t)count;
    } else if (x->shape.rank <= 0) {
        s = SHAPE_SCALAR;
    }
    void *data;
    *out = graph_add_blank(target(p), x->type, &s, &data);
    for (size_t i = 0; data && i < count; i++)
        element_set_real(x->type, data, i, invert ? 1.0 / values[i] : values[i]);
    return graph_take_status(target(p));
}

/* A scale multiplies by the reciprocal, as in OpenVINO, so that both give the same bits. */
static ov_status_e step_affine(prep_state *p, const prep_step *s) {
    value *x = p->planes[0], *operand;
    if (!type_is_real(x->type))
        return fail(PARAMETER_MISMATCH,
                    "expected real data, got %s: convert the element type first",
                    type_name(x->type));
    TRY(channel_constant(p, x, s->values, s->count, s->kind == PREP_SCALE, &operand));
    return advance(p,
                   OP(target(p), s->kind == PREP_SCALE ? &op_multiply : &op_subtract, x, operand));
}

static value *clamped(graph *g, value *x, double low, double high) {
    return OP_WITH(g, &op_clamp, ATTRS(A_REAL("min", low), A_REAL("max", high)), x);
}

static ov_status_e step_clamp(prep_state *p, const prep_step *s) {
    return advance(p, clamped(target(p), p->planes[0], s->low, s->high));
}

/* ---- Geometry ---- */

static ov_status_e step_resize(prep_state *p, const prep_step *s) {
    static const char *const modes[] = {"linear", "cubic", "nearest", "bilinear_pillow",
                                        "bicubic_pillow"};
    graph *g = target(p);
    int rows, columns;
    TRY(find_axis(p, "H", &rows));
    TRY(find_axis(p, "W", &columns));
    const int64_t height = s->begin[0] ? s->begin[0] : p->final_height;
    const int64_t width = s->begin[1] ? s->begin[1] : p->final_width;
    const double cube = s->choice == PYOV_RESIZE_BICUBIC_PILLOW ? -0.5 : -0.75;
    if (height == UNKNOWN || width == UNKNOWN)
        return fail(PARAMETER_MISMATCH, "the model has no fixed height and width to resize to");
    return advance(
        p, OP_WITH(g, &op_interpolate,
                   ATTRS(A_TEXT("mode", modes[s->choice]),
                         A_TEXT("shape_calculation_mode", "sizes"), A_REAL("cube_coeff", cube)),
                   p->planes[0], INTS(g, height, width), INTS(g, rows, columns)));
}

static ov_status_e step_crop(prep_state *p, const prep_step *s) {
    graph *g = target(p);
    int64_t ones[MAX_RANK], axes[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++) ones[i] = 1, axes[i] = i;
    return advance(p, OP(g, &op_slice, p->planes[0], graph_add_ints(g, s->begin, s->count),
                         graph_add_ints(g, s->end, s->count), graph_add_ints(g, ones, s->count),
                         graph_add_ints(g, axes, s->count)));
}

static ov_status_e step_pad(prep_state *p, const prep_step *s) {
    static const char *const modes[] = {"constant", "edge", "reflect", "symmetric"};
    graph *g = target(p);
    value *x = p->planes[0];
    return advance(p, OP_WITH(g, &op_pad, ATTRS(A_TEXT("pad_mode", modes[s->choice])), x,
                              graph_add_ints(g, s->begin, s->count),
                              graph_add_ints(g, s->end, s->count),
                              graph_add_scalar(g, x->type, s->low)));
}

/* ---- Colour ---- */

static ov_status_e step_reverse(prep_state *p, const prep_step *s) {
    (void)s;
    int axis;
    TRY(find_axis(p, "C", &axis));
    return advance(p, sliced(target(p), p->planes[0], axis, -1, INT32_MIN, -1));
}

static value *luma_of_single_plane(graph *g, value *x) {
    value *rows = OP(g, &op_gather, OP(g, &op_shape_of, x), INTS(g, 1), graph_add_int(g, 0));
    value *height = OP(g, &op_divide, OP(g, &op_multiply, rows, INTS(g, 2)), INTS(g, 3));
    return OP(g, &op_slice, x, INTS(g, 0), height, INTS(g, 1), INTS(g, 1));
}

static ov_status_e decode_yuv(prep_state *p, ov_color_format_e to) {
    graph *g = target(p);
    const size_t planes = color_plane_count(p->color);
    if (to == GRAY) return planes > 1 ? OK : advance(p, luma_of_single_plane(g, p->planes[0]));
    const bool nv12 = p->color <= NV12_TWO_PLANES;
    const op_def *op = to == RGB ? (nv12 ? &op_nv12_to_rgb : &op_i420_to_rgb)
                                 : (nv12 ? &op_nv12_to_bgr : &op_i420_to_bgr);
    return advance(p, graph_add(g, op, p->planes, planes, NULL)->out[0]);
}

static ov_status_e make_gray(prep_state *p, bool bgr, int axis) {
    const float weights[] = {bgr ? 0.114F : 0.299F, 0.587F, bgr ? 0.299F : 0.114F};
    graph *g = target(p);
    const element_type type = p->planes[0]->type;
    value *x = as_type(g, p->planes[0], type_is_real(type) ? type : F32), *factors;
    TRY(graph_take_status(g));
    TRY(channel_constant(p, x, weights, COUNT_OF(weights), false, &factors));
    x = OP_WITH(g, &op_reduce_sum, ATTRS(A_BOOL("keep_dims", true)),
                OP(g, &op_multiply, x, factors), INTS(g, axis));
    return advance(p, type_is_real(type) ? x : as_type(g, OP(g, &op_round, x), type));
}

static ov_status_e recolor(prep_state *p, ov_color_format_e to) {
    const bool bgr = p->color == BGR || p->color == BGRX;
    int axis;
    TRY(find_axis(p, "C", &axis));
    if (p->color == RGBX || p->color == BGRX)
        TRY(advance(p, sliced(target(p), p->planes[0], axis, 0, 3, 1)));
    if (to == GRAY) return make_gray(p, bgr, axis);
    return bgr == (to == BGR) ? OK : step_reverse(p, NULL);
}

static ov_status_e step_color(prep_state *p, const prep_step *s) {
    const ov_color_format_e to = (ov_color_format_e)s->choice;
    if (to == p->color) return OK;
    if (p->color == UNDEFINE)
        return fail(PARAMETER_MISMATCH, "the colour format before %s is not known: set it",
                    color_names[to]);
    if (p->color == GRAY || (to != RGB && to != BGR && to != GRAY))
        return fail(NOT_IMPLEMENTED, "cannot convert %s to %s", color_names[p->color],
                    color_names[to]);
    TRY(color_is_yuv(p->color) ? decode_yuv(p, to) : recolor(p, to));
    p->color = to;
    return OK;
}

/* ---- Pooling and custom steps ---- */

static ov_status_e find_mask(const prep_state *p, const char *name, value **mask) {
    const graph *g = p->rewrite->from;
    for (size_t i = 0; i < g->input_count; i++) {
        if (!name_list_has(&g->inputs[i].names, name)) continue;
        const shape *tokens = &p->planes[0]->shape;
        const shape expected = SHAPE(shape_dim(tokens, 0), shape_dim(tokens, 1));
        *mask = rewrite_get(p->rewrite, g->inputs[i].value);
        if (shape_compatible(&(*mask)->shape, &expected)) return OK;
        return fail(PARAMETER_MISMATCH, "the mask \"%s\" has the shape %s, expected %s", name,
                    SHAPE_TEXT(&(*mask)->shape), SHAPE_TEXT(&expected));
    }
    return fail(NOT_FOUND, "the model has no input \"%.200s\" to use as the mask", name);
}

/* Plain nodes, in which padding removal can see that masked tokens do not count. */
static value *masked_mean(graph *g, value *x, value *mask) {
    value *weights = as_type(g, OP(g, &op_unsqueeze, mask, INTS(g, 2)), x->type);
    value *sum = OP(g, &op_reduce_sum, OP(g, &op_multiply, x, weights), INTS(g, 1));
    value *count = OP(g, &op_reduce_sum, weights, INTS(g, 1));
    return OP(g, &op_divide, sum, clamped(g, count, x->type == F16 ? 1e-4 : 1e-9, FLT_MAX));
}

static ov_status_e step_pool(prep_state *p, const prep_step *s) {
    graph *g = target(p);
    value *x = p->planes[0], *mask;
    if (!p->is_output) return fail(PARAMETER_MISMATCH, "only outputs can be pooled");
    if (!type_is_real(x->type) || !shape_compatible(&x->shape, &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN)))
        return fail(PARAMETER_MISMATCH, "expected reals of [batch,tokens,features], got %s %s",
                    type_name(x->type), SHAPE_TEXT(&x->shape));
    if (s->choice == PYOV_POOL_FIRST) {
        x = OP(g, &op_gather, x, graph_add_int(g, 0), graph_add_int(g, 1));
    } else if (s->text) {
        TRY(find_mask(p, s->text, &mask));
        x = masked_mean(g, x, mask);
    } else {
        x = OP(g, &op_reduce_mean, x, INTS(g, 1));
    }
    if (s->normalize)
        x = OP_WITH(g, &op_normalize_l2, ATTRS(A_REAL("eps", 1e-24), A_TEXT("eps_mode", "max")), x,
                    INTS(g, 1));
    p->layout = (axis_layout){0};
    return advance(p, x);
}

static ov_status_e step_custom(prep_state *p, const prep_step *s) {
    graph *body;
    value *result = NULL;
    TRY(s->make(s, p->planes[0], &body));
    const size_t inputs = body->input_count, outputs = body->output_count;
    if (inputs == 1 && outputs == 1) graph_inline(target(p), body, p->planes, &result, NULL, NULL);
    graph_release(body);
    if (!result)
        return fail(PARAMETER_MISMATCH, "expected one input and one output, got %zu and %zu",
                    inputs, outputs);
    return advance(p, result);
}

static ov_status_e step_type(prep_state *p, const prep_step *s) {
    return convert_type(p, (element_type)s->choice);
}

static const struct {
    const char *name;
    ov_status_e (*add)(prep_state *p, const prep_step *s);
} kinds[] = {
    [PREP_TYPE] = {"convert_element_type", step_type},
    [PREP_LAYOUT] = {"convert_layout", step_layout},
    [PREP_PERMUTE] = {"convert_layout", step_permute},
    [PREP_MEAN] = {"mean", step_affine},
    [PREP_SCALE] = {"scale", step_affine},
    [PREP_CLAMP] = {"clamp", step_clamp},
    [PREP_RESIZE] = {"resize", step_resize},
    [PREP_CROP] = {"crop", step_crop},
    [PREP_PAD] = {"pad", step_pad},
    [PREP_REVERSE_CHANNELS] = {"reverse_channels", step_reverse},
    [PREP_COLOR] = {"convert_color", step_color},
    [PREP_POOL] = {"pool", step_pool},
    [PREP_CUSTOM] = {"custom", step_custom},
};

static ov_status_e fail_still_yuv(const prep_state *p) {
    return fail(PARAMETER_MISMATCH, "the data is still %s: it needs a convert_color step first",
                color_names[p->color]);
}

ov_status_e prep_run(prep_state *p, const prep_step *steps) {
    size_t number = 1;
    for (const prep_step *s = steps; s; s = s->next, number++) {
        const bool takes_planes = s->kind == PREP_TYPE || s->kind == PREP_COLOR;
        const ov_status_e status = color_plane_count(p->color) > 1 && !takes_planes
                                       ? fail_still_yuv(p)
                                       : kinds[s->kind].add(p, s);
        if (status != OK) return fail_within(status, "step %zu (%s)", number, kinds[s->kind].name);
    }
    if (color_is_yuv(p->color)) return fail_still_yuv(p);
    TRY(convert_type(p, DYNAMIC));
    if (!layout_is_empty(&p->layout)) return convert_layout(p, &p->final_layout);
    p->layout = p->final_layout;
    return OK;
}
