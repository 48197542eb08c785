/* Col2Im: adds sliding blocks back into images, with any number of spatial axes. */
#include <string.h>

#include "base/threads.h"
#include "base/walker.h"
#include "kernels/resample_kernels.h"
#include "ops/int_list.h"
#include "ops/movement.h"

typedef struct folding {
    shape image, kernel, blocks; /* `blocks` counts the places of the kernel on each axis */
    int64_t strides[MAX_RANK], dilations[MAX_RANK], before[MAX_RANK];
} folding;

static ov_status_e read_setting(const node *n, const char *name, int axis, int64_t least,
                                int64_t *out) {
    const attr *list = node_attr(n, name);
    *out = (size_t)axis < list->count ? list->ints[axis] : least;
    if (*out >= least && *out <= INT32_MAX) return OK;
    return fail(PARAMETER_MISMATCH, "expected %" PRId64 " to %d in %s, got %" PRId64, least,
                INT32_MAX, name, *out);
}

static ov_status_e read_folding(const node *n, folding *f) {
    TRY(int_list_read_shape(n->in[1], "output size", &f->image));
    TRY(int_list_read_shape(n->in[2], "kernel size", &f->kernel));
    TRY(shape_check(&f->kernel));
    f->blocks = SHAPE_UNRANKED;
    if (!shape_is_static(&f->image) || !shape_is_static(&f->kernel)) return OK;
    f->blocks.rank = f->image.rank;
    bool fits = f->image.rank > 0 && f->kernel.rank == f->image.rank && shape_count(&f->kernel) > 0;
    for (int i = 0; fits && i < f->image.rank; i++) {
        int64_t after, reach;
        TRY(read_setting(n, "strides", i, 1, &f->strides[i]));
        TRY(read_setting(n, "dilations", i, 1, &f->dilations[i]));
        TRY(read_setting(n, "pads_begin", i, 0, &f->before[i]));
        TRY(read_setting(n, "pads_end", i, 0, &after));
        TRY(dim_multiply(f->kernel.dims[i] - 1, f->dilations[i], &reach));
        const int64_t room = f->image.dims[i] + f->before[i] + after - reach - 1;
        fits = room >= 0;
        f->blocks.dims[i] = room / f->strides[i] + 1;
    }
    if (fits) return shape_check(&f->blocks);
    return fail(PARAMETER_MISMATCH, "a kernel of %s does not fit an image of %s",
                SHAPE_TEXT(&f->kernel), SHAPE_TEXT(&f->image));
}

static ov_status_e col2im_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    folding f;
    TRY(expect_rank(n->in[0], "data", 2, 3));
    TRY(read_folding(n, &f));
    if (x->rank == UNKNOWN || f.image.rank == UNKNOWN) return OK;
    *y = *x;
    int64_t *channels = &y->dims[--y->rank - 1];
    const int64_t rows = *channels;
    *channels = UNKNOWN;
    if (f.blocks.rank != UNKNOWN) {
        const int64_t cells = (int64_t)shape_count(&f.kernel);
        int64_t blocks = (int64_t)shape_count(&f.blocks);
        if ((rows != UNKNOWN && rows % cells) || !dim_merge(&blocks, shape_dim(x, -1)))
            return fail(PARAMETER_MISMATCH,
                        "expected a multiple of %" PRId64 " rows of %" PRId64 " blocks, got %s",
                        cells, blocks, SHAPE_TEXT(x));
        if (rows != UNKNOWN) *channels = rows / cells;
    }
    return shape_append(y, &f.image, 0, f.image.rank);
}

static ov_status_e col2im_prepare(step *s) {
    folding *f = step_alloc(s, 1, sizeof *f);
    s->params = f;
    return f ? read_folding(s->node, f) : fail_no_memory();
}

/* Walks the blocks whose kernel cell `cell` lies within the image. Operand 0 is the image. */
static void walk_cell(const folding *f, const int64_t *cell, walker *w, ptrdiff_t *offsets) {
    ptrdiff_t image_stride = 1, block_stride = 1;
    walker_init(w, 2);
    offsets[0] = offsets[1] = 0;
    for (int i = f->image.rank - 1; i >= 0; i--) {
        const int64_t shift = cell[i] * f->dilations[i] - f->before[i], stride = f->strides[i];
        const int64_t first = shift < 0 ? (stride - 1 - shift) / stride : 0;
        int64_t last = (f->image.dims[i] - shift + stride - 1) / stride;
        if (last > f->blocks.dims[i]) last = f->blocks.dims[i];
        const int64_t count = last > first ? last - first : 0;
        walker_add_outer(w, (size_t)count,
                         (ptrdiff_t[]){count > 1 ? image_stride * stride : 0, block_stride});
        if (!count) return;
        offsets[0] += (first * stride + shift) * image_stride;
        offsets[1] += first * block_stride;
        image_stride *= f->image.dims[i];
        block_stride *= f->blocks.dims[i];
    }
}

HOT static void add_blocks(walker *w, float *to, const float *from) {
    const bool dense = w->strides[0][0] == 1 && w->strides[0][1] == 1;
    const size_t run = dense ? w->dims[0] : 1;
    if (dense) walker_remove_axis(w, 0);
    walk at;
    for (walk_start(&at, w, 0, w->count); at.length; walk_next(&at)) {
        const ptrdiff_t *strides = w->strides[0];
        if (dense) {
            resample_kernels_get()->add_rows(at.length, run, from + at.offset[1], strides[1],
                                             to + at.offset[0], strides[0]);
            continue;
        }
        for (ptrdiff_t i = 0; i < (ptrdiff_t)at.length; i++)
            to[at.offset[0] + i * strides[0]] += from[at.offset[1] + i * strides[1]];
    }
}

HOT static void fold_planes(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const folding *f = s->params;
    const size_t pixels = shape_count(&f->image), blocks = shape_count(&f->blocks);
    const float *from = (const float *)s->in[0] + first * shape_count(&f->kernel) * blocks;
    for (size_t plane = first; plane < last; plane++) {
        float *to = memset((float *)s->out[0] + plane * pixels, 0, pixels * sizeof *to);
        int64_t cell[MAX_RANK] = {0};
        do {
            walker w;
            ptrdiff_t offsets[2];
            walk_cell(f, cell, &w, offsets);
            if (w.count) add_blocks(&w, to + offsets[0], from + offsets[1]);
            from += blocks;
        } while (index_next(&f->kernel, cell));
    }
}

static ov_status_e col2im_run(const step *s) {
    const folding *f = s->params;
    const size_t planes = value_count(s->node->out[0]) / shape_count(&f->image);
    parallel_for(s->threads, planes, 0.3 * (double)value_count(s->node->in[0]) / (double)planes,
                 fold_planes, s);
    return OK;
}

static const int64_t ones[] = {1, 1}, zeros[] = {0, 0};

OP_DEFINE(op_col2im) = {
    .name = "Col2Im",
    .opset = 15,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_INTS("strides", ones, 2), A_INTS("dilations", ones, 2),
                    A_INTS("pads_begin", zeros, 2), A_INTS("pads_end", zeros, 2)),
    .shape_inputs = INPUT(1) | INPUT(2),
    .native_types = TYPE_BIT(F32),
    .infer = col2im_infer,
    .prepare = col2im_prepare,
    .run = col2im_run,
};
