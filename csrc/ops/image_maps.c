/* Standard ops as layers, so that a pipeline can hold them: sums and products, activations,
 * concatenation of channels, upsampling by repeating pixels, and moving channels last or first. */
#include <string.h>

#include "kernels/copy_kernels.h"
#include "kernels/image_kernels.h"
#include "ops/image_pipeline.h"
#include "ops/math.h"
#include "ops/movement.h"

static const node *node_of(const layer *l) { return l->params; }

/* How many rows from `row` on can be treated as one. */
static size_t adjacent_rows(const layer_buffers *b, const bool *counts, size_t inputs, size_t row,
                            size_t last) {
    size_t rows = min_size(last - row, image_adjacent_rows(&b->out, row));
    for (size_t i = 0; i < inputs; i++)
        if (!counts || counts[i]) rows = min_size(rows, image_adjacent_rows(&b->in[i], row));
    return rows;
}

static bool is_one_pixel(const value *v, const value *of) {
    const size_t channels = (size_t)shape_dim(&v->shape, -1), count = value_count(v);
    return count == 1 || (channels == (size_t)shape_dim(&of->shape, -1) &&
                          (count == channels || (v->shape.rank == IMAGE_RANK &&
                                                 count == channels * (size_t)v->shape.dims[0])));
}

static bool is_whole(const value *v, const value *of) { return shape_equal(&v->shape, &of->shape); }

static bool is_pixel_arithmetic(const node *n) {
    if (n->op != &op_add && n->op != &op_multiply) return false;
    const size_t main = !is_whole(n->in[0], n->out[0]);
    return is_whole(n->in[main], n->out[0]) &&
           (is_whole(n->in[!main], n->out[0]) || is_one_pixel(n->in[!main], n->out[0]));
}

static void arithmetic_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    const node *n = node_of(l);
    const bool whole[] = {is_whole(n->in[0], n->out[0]), is_whole(n->in[1], n->out[0])};
    const size_t main = !whole[0], channels = l->out_channels;
    pixel_map m = {.op = n->op == &op_add ? PIXELS_ADD : PIXELS_MULTIPLY,
                   .channels = channels,
                   .b = b->in[!main].data,
                   .a_step = main ? channels : l->in_step,
                   .b_step = whole[!main] ? channels : 0,
                   .out_step = l->out_step};
    if (!whole[!main] && value_count(n->in[!main]) == 1) {
        for (size_t i = 0; i < channels; i++) ((float *)b->scratch)[i] = *m.b;
        m.b = b->scratch;
    }
    for (size_t row = part->rows.first, rows; row < part->rows.last; row += rows) {
        rows = adjacent_rows(b, whole, 2, row, part->rows.last);
        m.count = rows * layer_width(l);
        m.a = image_row(&b->in[main], row);
        if (whole[!main]) m.b = image_row(&b->in[!main], row);
        m.out = image_row(&b->out, row);
        image_kernels_get()->map(&m);
    }
}

static void activation_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    for (size_t row = part->rows.first; row < part->rows.last; row++) {
        float *out = image_row(&b->out, row);
        memcpy(out, image_row(&b->in[0], row), b->out.row_size * sizeof(float));
        gemm_kernels_get()->activate(&l->activation, 1, b->out.row_size, out, 0);
    }
}

static bool joins_channels(const node *n) {
    if (n->op != &op_concat || n->in_count > MOST_LAYER_INPUTS) return false;
    for (size_t i = 0; i < n->in_count; i++)
        if (!value_count(n->in[i])) return false;
    return attr_int(n, "axis") == -1 || attr_int(n, "axis") == IMAGE_RANK - 1;
}

static void concat_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    const node *n = node_of(l);
    for (size_t row = part->rows.first, rows; row < part->rows.last; row += rows) {
        rows = adjacent_rows(b, NULL, n->in_count, row, part->rows.last);
        pixel_map m = {PIXELS_COPY, rows * layer_width(l), .out = image_row(&b->out, row),
                       .out_step = l->out_channels};
        for (size_t i = 0; i < n->in_count; i++, m.out += m.channels) {
            m.a_step = m.channels = (size_t)shape_dim(&n->in[i]->shape, -1);
            m.a = image_row(&b->in[i], row);
            image_kernels_get()->map(&m);
        }
    }
}

bool interpolation_is_unpadded(const node *n) {
    const attr *pads[] = {node_attr(n, "pads_begin"), node_attr(n, "pads_end")};
    for (size_t side = 0; side < COUNT_OF(pads); side++)
        for (size_t i = 0; i < pads[side]->count; i++)
            if (pads[side]->ints[i]) return false;
    return true;
}

/* Whether output i reads input i / factor. Powers of two keep the op's own arithmetic exact. */
static bool repeats_pixels(const node *n) {
    if (n->op != &op_interpolate || !attr_is(n, "mode", "nearest")) return false;
    const char *const rule = "coordinate_transformation_mode";
    const bool rounds = strncmp(attr_text(n, "nearest_mode"), "round", strlen("round")) == 0;
    const bool floors = attr_is(n, "nearest_mode", "floor") || attr_is(n, "nearest_mode", "simple");
    if (!(rounds && attr_is(n, rule, "half_pixel")) &&
        !(floors && (attr_is(n, rule, "asymmetric") || attr_is(n, rule, "tf_half_pixel_for_nn"))))
        return false;
    const shape *x = &n->in[0]->shape, *y = &n->out[0]->shape;
    for (int i = 0; i < IMAGE_RANK; i++) {
        const int64_t factor = y->dims[i] / x->dims[i];
        const bool spatial = i == 1 || i == 2;
        if (y->dims[i] % x->dims[i] || (factor & (factor - 1)) || (!spatial && factor != 1))
            return false;
    }
    const value *scales = n->in[1];
    if (!scales->data) return false;
    for (size_t i = 0; i < value_count(scales); i++) {
        const double scale = element_get_real(scales->type, scales->data, i);
        if (scale != (double)element_get_int(scales->type, scales->data, i)) return false;
    }
    return interpolation_is_unpadded(n);
}

static void upsample_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    const window_axis *y = &l->window.axes[AXIS_Y], *x = y + 1;
    const size_t channels = l->out_channels, factor = (size_t)x->stride;
    for (size_t row = part->rows.first; row < part->rows.last; row++) {
        pixel_map m = {PIXELS_COPY,
                       (size_t)x->in,
                       channels,
                       image_row(&b->in[0], row / (size_t)y->stride),
                       .out = image_row(&b->out, row),
                       .a_step = channels,
                       .out_step = factor * channels};
        for (size_t i = 0; i < factor; i++, m.out += channels) image_kernels_get()->map(&m);
    }
}

/* Repeating is a transposed convolution whose kernel is as long as its stride. */
static void set_upsampling(const node *n, layer *l) {
    for (int i = AXIS_Y; i <= AXIS_X; i++) {
        window_axis *a = &l->window.axes[i];
        a->in = n->in[0]->shape.dims[i];
        a->kernel = a->stride = a->out / a->in;
    }
    l->filters.transposed = true;
}

/* A Transpose that moves nothing is better left as a view. */
static bool moves_channels(const node *n, layer *l) {
    static const int to_last[IMAGE_RANK] = {0, 2, 3, 1}, to_first[IMAGE_RANK] = {0, 3, 1, 2};
    int order[MAX_RANK];
    if (n->op != &op_transpose || !transpose_order(n, order)) return false;
    l->reads_planes = memcmp(order, to_last, sizeof to_last) == 0;
    l->writes_planes = memcmp(order, to_first, sizeof to_first) == 0;
    for (int i = AXIS_Y; l->writes_planes && i <= AXIS_X; i++)
        l->window.axes[i].in = l->window.axes[i].out = n->in[0]->shape.dims[i];
    if (l->writes_planes) l->out_step = l->out_channels = l->in_channels;
    return (l->reads_planes || l->writes_planes) && l->out_channels > 1 && layer_height(l) > 1;
}

static void transpose_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    const ptrdiff_t size = sizeof(float), pixel = size * (ptrdiff_t)l->out_channels;
    const ptrdiff_t area = size * (ptrdiff_t)(layer_height(l) * layer_width(l));
    const image *pixels = l->reads_planes ? &b->out : b->in;
    for (size_t row = part->rows.first, rows; row < part->rows.last; row += rows) {
        rows = min_size(part->rows.last - row, image_adjacent_rows(pixels, row));
        const size_t count = rows * layer_width(l), at = row * layer_width(l);
        const plane p = l->reads_planes ? (plane){{sizeof(float), l->out_channels, count},
                                                  {1, size, pixel},
                                                  {1, area, size}}
                                        : (plane){{sizeof(float), count, l->out_channels},
                                                  {1, size, area},
                                                  {1, pixel, size}};
        copy_kernels_get()->choose (&p)(
            &p, (char *)(l->reads_planes ? image_row(pixels, row) : b->out.data + at),
            (const char *)(l->reads_planes ? b->in[0].data + at : image_row(pixels, row)));
    }
}

bool layer_of_map(const node *n, layer *l) {
    layer_begin(n, l);
    l->params = (void *)n;
    l->cost = 2 * FLOAT_MOVE_COST * (double)value_count(n->out[0]);
    if (is_pixel_arithmetic(n)) {
        l->compute = arithmetic_compute;
        l->in_step = l->in_channels = l->out_channels; /* input 0 may be a scalar */
        l->allows_in_gaps = is_whole(n->in[0], n->out[0]);
        l->allows_out_gaps = true;
        l->scratch_size = l->out_channels * sizeof(float);
    } else if (activation_of_node(n, &l->activation)) {
        l->compute = activation_compute;
    } else if (joins_channels(n)) {
        l->compute = concat_compute;
    } else if (n->in[0]->shape.rank == IMAGE_RANK && repeats_pixels(n)) {
        l->compute = upsample_compute;
        set_upsampling(n, l);
    } else if (moves_channels(n, l)) {
        l->compute = transpose_compute;
    }
    return l->compute != NULL;
}
