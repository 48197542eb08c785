#include "formats/ir/detectors.h"

#include <math.h>

#include "formats/build.h"

enum { MOST_BOXES = 256 };

/* The boxes around each cell of a grid. The inputs are the grid's and the image's height and width.
 */
typedef struct priors {
    value *grid, *image; /* f32 pairs, with x before y */
    value *step;         /* between cells, likewise; NULL to spread them over the image */
    value *unit;         /* of the corners; NULL for pixels */
    double offset;       /* of a centre within its cell */
    size_t count;
    float corners[MOST_BOXES][4];
} priors;

static value *real_pair(graph *g, double x, double y) {
    return graph_add_data(g, F32, &SHAPE(2), (const float[]){(float)x, (float)y});
}

static void read_sizes(graph *g, const layer *l, priors *p) {
    p->grid = emit_convert(g, emit_gather(g, l->in[0], INTS(g, 1, 0), 0), F32);
    p->image = emit_convert(g, emit_gather(g, l->in[1], INTS(g, 1, 0), 0), F32);
    p->offset = layer_attr(l, "offset")->real;
}

static void add_box(graph *g, priors *p, double width, double height) {
    if (p->count == MOST_BOXES) {
        REFUSE(g, NOT_IMPLEMENTED, "it has more than %d boxes a cell", MOST_BOXES);
        return;
    }
    float *corners = p->corners[p->count++];
    corners[2] = (float)(width / 2);
    corners[3] = (float)(height / 2);
    corners[0] = -corners[2];
    corners[1] = -corners[3];
}

/* The positions along one axis of the grid, as [count, 1, 4] with zeros for the other axis. */
static value *cell_positions(graph *g, const layer *l, int64_t axis) {
    value *count = emit_convert(g, emit_gather(g, l->in[0], graph_add_int(g, axis), 0), I64);
    value *along = real_pair(g, axis == 1, axis == 0);
    return emit_multiply(g, append_axes(g, emit_convert(g, emit_iota(g, count), F32), 2),
                         CONCAT(g, 0, along, along));
}

/* One row of all the corners, as shares of the image, and one of their variances. */
static value *emit_priors(graph *g, const layer *l, const priors *p) {
    static const double usual_variance = 0.1;
    const attr *given = layer_attr(l, "variance");
    value *step = p->step ? p->step : emit_divide(g, p->image, p->grid);
    value *cells =
        emit_add(g, emit_unsqueeze(g, cell_positions(g, l, 0), 1), cell_positions(g, l, 1));
    value *centres =
        emit_multiply(g, emit_with_scalar(g, "Add", cells, p->offset), CONCAT(g, 0, step, step));
    value *corners = graph_add_data(g, F32, &SHAPE((int64_t)p->count, 4), p->corners);
    if (p->unit) corners = emit_multiply(g, corners, p->unit);
    value *boxes = emit_divide(g, emit_add(g, centres, corners), CONCAT(g, 0, p->image, p->image));
    if (layer_attr(l, "clip")->integer) boxes = emit_clamp(g, boxes, 0, 1);
    float variances[4];
    for (size_t i = 0; i < COUNT_OF(variances); i++)
        variances[i] = (float)(given->count ? given->reals[i % given->count] : usual_variance);
    value *spread =
        emit_expand(g, graph_add_data(g, F32, &SHAPE(4), variances), shape_of(g, boxes));
    return emit_reshape(g, CONCAT(g, 0, boxes, spread), INTS(g, 2, -1));
}

const attr clustered_prior_box_attrs[] = {A_REQUIRED("width", ATTR_REALS),
                                          A_REQUIRED("height", ATTR_REALS),
                                          A_BOOL("clip", true),
                                          A_REAL("step", 0),
                                          A_REAL("step_w", 0),
                                          A_REAL("step_h", 0),
                                          A_REAL("offset", 0),
                                          A_REALS("variance", NULL, 0),
                                          {0}};

void lower_clustered_prior_box(graph *g, const layer *l) {
    priors p = {0};
    read_sizes(g, l, &p);
    const attr *widths = layer_attr(l, "width"), *heights = layer_attr(l, "height");
    if (widths->count != heights->count)
        REFUSE(g, PARAMETER_MISMATCH, "it has %zu widths and %zu heights", widths->count,
               heights->count);
    for (size_t i = 0; i < widths->count && g->status == OK; i++)
        add_box(g, &p, widths->reals[i], heights->reals[i]);
    double x = layer_attr(l, "step_w")->real, y = layer_attr(l, "step_h")->real;
    if (x == 0) x = layer_attr(l, "step")->real;
    if (y == 0) y = layer_attr(l, "step")->real;
    if (x != 0 || y != 0) p.step = real_pair(g, x, y);
    l->out[0] = emit_priors(g, l, &p);
}

const attr prior_box_attrs[] = {A_REALS("min_size", NULL, 0),
                                A_REALS("max_size", NULL, 0),
                                A_REALS("aspect_ratio", NULL, 0),
                                A_REALS("fixed_size", NULL, 0),
                                A_BOOL("clip", false),
                                A_BOOL("flip", false),
                                A_REAL("step", 0),
                                A_REAL("offset", 0),
                                A_REALS("variance", NULL, 0),
                                A_BOOL("scale_all_sizes", true),
                                A_BOOL("min_max_aspect_ratios_order", true),
                                {0}};

/* A box with the area of a square of `size` for each distinct aspect ratio but 1. */
static void add_oblongs(graph *g, const layer *l, priors *p, double size) {
    const attr *given = layer_attr(l, "aspect_ratio");
    double ratios[MOST_BOXES + 2] = {1};
    size_t count = 1;
    for (size_t i = 0; i < given->count && count <= MOST_BOXES; i++) {
        size_t known = 0;
        while (known < count && !(fabs(ratios[known] - given->reals[i]) < 1e-6)) known++;
        if (known < count) continue;
        ratios[count++] = given->reals[i];
        if (layer_attr(l, "flip")->integer) ratios[count++] = 1 / given->reals[i];
    }
    for (size_t i = 1; i < count; i++)
        add_box(g, p, size * sqrt(ratios[i]), size / sqrt(ratios[i]));
}

/* Without scale_all_sizes, sizes and the step are shares of the image's height, and only the first
 * size comes in several shapes. */
void lower_prior_box(graph *g, const layer *l) {
    priors p = {0};
    read_sizes(g, l, &p);
    const attr *least = layer_attr(l, "min_size"), *most = layer_attr(l, "max_size");
    const bool scale_all = layer_attr(l, "scale_all_sizes")->integer;
    const bool squares_first = layer_attr(l, "min_max_aspect_ratios_order")->integer;
    if (layer_attr(l, "fixed_size")->count || (most->count && !scale_all))
        REFUSE(g, NOT_IMPLEMENTED,
               "fixed_size is not supported, nor max_size without scale_all_sizes");
    for (size_t i = 0; i < least->count && g->status == OK; i++) {
        const double size = least->reals[i];
        const double larger = i < most->count ? sqrt(size * most->reals[i]) : 0;
        add_box(g, &p, size, size);
        if (i < most->count && squares_first) add_box(g, &p, larger, larger);
        if (scale_all || i + 1 == least->count)
            add_oblongs(g, l, &p, least->reals[scale_all ? i : 0]);
        if (i < most->count && !squares_first) add_box(g, &p, larger, larger);
    }
    const double step = layer_attr(l, "step")->real;
    if (!scale_all) p.unit = emit_gather(g, p.image, graph_add_int(g, 1), 0);
    if (step == 0)
        p.offset = 0.5;
    else if (!scale_all && step == -1)
        p.step = emit_gather(g, emit_divide(g, p.image, p.grid), INTS(g, 1, 1), 0);
    else
        p.step = scale_all ? real_pair(g, step, step)
                           : emit_multiply(g, real_pair(g, step, step), p.unit);
    l->out[0] = emit_priors(g, l, &p);
}

const attr region_yolo_attrs[] = {A_REQUIRED("coords", ATTR_INT), A_REQUIRED("classes", ATTR_INT),
                                  A_BOOL("do_softmax", true),     A_INT("axis", 1),
                                  A_INT("end_axis", 3),           {0}};

/* The channels are, for each anchor, a centre, a size, a confidence and the classes' scores. */
void lower_region_yolo(graph *g, const layer *l) {
    value *x = l->in[0];
    const int64_t coords = layer_attr(l, "coords")->integer,
                  classes = layer_attr(l, "classes")->integer;
    const bool softmax = layer_attr(l, "do_softmax")->integer;
    if (coords < 2 || classes < 0 || coords > MAX_ELEMENTS || classes > MAX_ELEMENTS) {
        l->out[0] = REFUSE(g, PARAMETER_MISMATCH, "coords or classes is out of range");
        return;
    }
    value *anchors =
        emit_reshape(g, x, CONCAT(g, 0, INTS(g, -1, coords + 1 + classes), dims_of(g, x, 2, 4)));
    const node *parts =
        emit(g, "VariadicSplit",
             VALUES(anchors, graph_add_int(g, 1), INTS(g, 2, coords - 2, 1, classes)), NULL);
    value *y = CONCAT(g, 1, emit_unary(g, "Sigmoid", node_output(parts, 0)), node_output(parts, 1),
                      emit_unary(g, "Sigmoid", node_output(parts, 2)),
                      emit_unary(g, softmax ? "Softmax" : "Sigmoid", node_output(parts, 3)));
    value *dims = shape_of(g, x);
    if (softmax) {
        const int first = known_axis(g, x, layer_attr(l, "axis")->integer);
        const int last = known_axis(g, x, layer_attr(l, "end_axis")->integer);
        dims = CONCAT(g, 0, dims_of(g, x, 0, first), product_of(g, dims_of(g, x, first, last + 1)),
                      dims_of(g, x, last + 1, MAX_RANK));
    }
    l->out[0] = emit_reshape(g, y, dims);
}
