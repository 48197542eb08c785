#include "ops/color.h"

#include "base/threads.h"
#include "kernels/color_kernels.h"

typedef struct conversion {
    size_t planes; /* when they come apart */
    bool bgr;
} conversion;

static ov_status_e check_plane(const node *n, size_t index, const shape *expected) {
    const value *plane = n->in[index];
    if (plane->type != n->in[0]->type)
        return fail(PARAMETER_MISMATCH, "plane %zu is %s, expected %s", index,
                    type_name(plane->type), type_name(n->in[0]->type));
    if (!shape_compatible(&plane->shape, expected))
        return fail(PARAMETER_MISMATCH, "plane %zu has the shape %s, expected %s", index,
                    SHAPE_TEXT(&plane->shape), SHAPE_TEXT(expected));
    return OK;
}

static int64_t halved(int64_t dim) { return dim == UNKNOWN ? UNKNOWN : dim / 2; }

static ov_status_e color_infer(node *n) {
    const conversion *c = n->op->data;
    const value *y = n->in[0];
    if (n->in_count != 1 && n->in_count != c->planes)
        return fail(PARAMETER_MISMATCH, "expected 1 or %zu planes, got %zu", c->planes,
                    n->in_count);
    if (y->type != U8 && !type_is_real(y->type))
        return fail(PARAMETER_MISMATCH, "expected u8 or real pixels, got %s", type_name(y->type));
    TRY(check_plane(n, 0, &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN, 1)));
    const int64_t batch = shape_dim(&y->shape, 0), width = shape_dim(&y->shape, 2);
    int64_t height = shape_dim(&y->shape, 1);
    if (n->in_count == 1 && height != UNKNOWN) {
        if (height % 3 != 0)
            return fail(PARAMETER_MISMATCH,
                        "a single plane has 3/2 of an even height as its rows, got %" PRId64,
                        height);
        height = height / 3 * 2;
    }
    if (height % 2 == 1 || width % 2 == 1)
        return fail(PARAMETER_MISMATCH, "expected an even height and width, got the shape %s",
                    SHAPE_TEXT(&y->shape));
    for (size_t i = 1; i < n->in_count; i++)
        TRY(check_plane(n, i,
                        &SHAPE(batch, halved(height), halved(width), c->planes == 2 ? 2 : 1)));
    n->out[0]->shape = SHAPE(batch, height, width, 3);
    return OK;
}

static void convert_row_pairs(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const conversion *c = s->node->op->data;
    const value *out = s->node->out[0];
    const bool interleaved = c->planes == 2, single = s->node->in_count == 1;
    const size_t size = type_size(out->type), pairs = (size_t)out->shape.dims[1] / 2;
    const size_t width = (size_t)out->shape.dims[2], row = width * size;
    const size_t chroma_row = interleaved ? row : row / 2;
    const color_kernels *kernels = color_kernels_get();
    for (size_t i = first; i < last; i++) {
        const size_t pair = i % pairs;
        const char *image = (const char *)s->in[0] + (i - pair) * row * (single ? 3 : 2);
        const char *u = single ? image + 2 * pairs * row + pair * chroma_row
                               : (const char *)s->in[1] + i * chroma_row;
        const char *v = interleaved ? u + size
                        : single    ? u + pairs * chroma_row
                                    : (const char *)s->in[2] + i * chroma_row;
        const yuv_rows rows = {image + 2 * pair * row,
                               u,
                               v,
                               (char *)s->out[0] + 6 * i * row,
                               width,
                               interleaved,
                               c->bgr};
        (out->type == U8 ? kernels->yuv_u8 : kernels->yuv_f32)(&rows);
    }
}

static ov_status_e color_run(const step *s) {
    const shape *out = &s->node->out[0]->shape;
    parallel_for(s->threads, shape_span(out, 0, 2) / 2, (double)out->dims[2], convert_row_pairs, s);
    return OK;
}

#define COLOR_OP(symbol, op_name, plane_count, is_bgr)                     \
    OP_DEFINE(symbol) = {.name = (op_name),                                \
                         .opset = 8,                                       \
                         .min_inputs = 1,                                  \
                         .max_inputs = (plane_count),                      \
                         .native_types = TYPE_BIT(U8) | TYPE_BIT(F32),     \
                         .data = &(const conversion){plane_count, is_bgr}, \
                         .infer = color_infer,                             \
                         .run = color_run}

COLOR_OP(op_nv12_to_rgb, "NV12toRGB", 2, false);
COLOR_OP(op_nv12_to_bgr, "NV12toBGR", 2, true);
COLOR_OP(op_i420_to_rgb, "I420toRGB", 3, false);
COLOR_OP(op_i420_to_bgr, "I420toBGR", 3, true);
