#include "ops/byte_windows.h"

#include <string.h>

#include "base/threads.h"
#include "ops/operands.h"
#include "ops/quantized.h"

static ov_status_e resolve_window(const node *n, window *w) {
    const shape *x = &n->in[0]->shape;
    const attr *kernel = node_attr(n, "kernel");
    if (x->rank != UNKNOWN && x->rank != (int)kernel->count + 2)
        return fail(PARAMETER_MISMATCH, "the input is %s, expected rank %zu", SHAPE_TEXT(x),
                    kernel->count + 2);
    for (size_t i = 0; i < kernel->count; i++) TRY(operands_check(kernel->ints[i] != UNKNOWN));
    const int64_t *lengths = x->rank == UNKNOWN ? NULL : x->dims + 1;
    return window_resolve(n, &(window_sizes){(int)kernel->count, lengths, kernel->ints, NULL}, w);
}

ov_status_e byte_windows_infer(node *n) {
    shape *y = &n->out[0]->shape;
    *y = n->in[0]->shape;
    TRY(operands_check(type_is_byte(n->in[0]->type)));
    if (!node_attr(n, "kernel")) return OK;
    window w;
    TRY(resolve_window(n, &w));
    if (y->rank != UNKNOWN) window_output_dims(&w, y->rank - 2, y->dims + 1);
    return OK;
}

/* From the first window's first tap to the last one's last. */
static int64_t covered_length(const window_axis *a) {
    return (a->out - 1) * a->stride + window_extent(a);
}

static ov_status_e choose_source(byte_windows *w, bool overreads) {
    bool copies = overreads || w->flip;
    for (int i = 0; i < WINDOW_AXES; i++) {
        const window_axis *a = &w->window.axes[i];
        copies |= a->pad_begin != 0 || covered_length(a) > a->in;
    }
    size_t size = w->images * w->channels;
    for (int i = 0; i < WINDOW_AXES; i++) {
        const window_axis *a = &w->window.axes[i];
        w->lengths[i] = (size_t)(copies ? covered_length(a) : a->in);
        if (!checked_mul(size, w->lengths[i], &size) || size > MAX_ELEMENTS)
            return fail(GENERAL_ERROR, "the padded input is too large");
    }
    w->copy_size = copies ? round_up(size + GEMM_PANEL, MEM_ALIGNMENT) : 0;
    return OK;
}

ov_status_e byte_windows_prepare(step *s, size_t run_taps, size_t unit, byte_windows *w) {
    const value *image = s->node->in[0];
    const window_axis *z = &w->window.axes[AXIS_Z], *y = z + AXIS_Y, *x = z + AXIS_X;
    *w = (byte_windows){.images = 1,
                        .channels = (size_t)shape_dim(&image->shape, -1),
                        .flip = unsigning_flip(image->type)};
    if (node_attr(s->node, "kernel")) {
        TRY(resolve_window(s->node, &w->window));
        w->images = (size_t)image->shape.dims[0];
    } else {
        for (int i = 0; i < WINDOW_AXES; i++) {
            const size_t length = i == AXIS_X ? value_count(image) / w->channels : 1;
            w->window.axes[i] = (window_axis){(int64_t)length, (int64_t)length, 1, 1, 1, 0, 0};
        }
    }
    w->rows.run_count = window_tap_count(&w->window) / run_taps;
    w->rows.run_size = run_taps * w->channels;
    TRY(choose_source(w, w->rows.run_size % unit != 0));
    size_t *run = step_alloc(s, w->rows.run_count, sizeof *run);
    if (!run) return fail_no_memory();
    w->rows.runs = run;
    for (int64_t i = 0; i < z->kernel; i++) {
        for (int64_t j = 0; j < y->kernel; j++) {
            const size_t line =
                (size_t)(i * z->dilation) * w->lengths[AXIS_Y] + (size_t)(j * y->dilation);
            for (int64_t k = 0; k < x->kernel; k += (int64_t)run_taps)
                *run++ = (line * w->lengths[AXIS_X] + (size_t)(k * x->dilation)) * w->channels;
        }
    }
    s->scratch_size = w->copy_size;
    return OK;
}

typedef struct padded_copy {
    const byte_windows *windows;
    const step *step;
    uint8_t fill;
} padded_copy;

static void copy_lines(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const padded_copy *c = context;
    const byte_windows *w = c->windows;
    const window_axis *z = &w->window.axes[AXIS_Z], *y = z + AXIS_Y, *x = z + AXIS_X;
    const size_t size = w->lengths[AXIS_X] * w->channels;
    const tap_range kept = range_within(-x->pad_begin, 1, (int64_t)w->lengths[AXIS_X], x->in);
    const size_t start = (size_t)kept.first * w->channels, end = (size_t)kept.last * w->channels;
    for (size_t line = first; line < last; line++) {
        uint8_t *to = (uint8_t *)c->step->scratch + line * size;
        const size_t plane = line / w->lengths[AXIS_Y];
        const int64_t image = (int64_t)(plane / w->lengths[AXIS_Z]),
                      at_z = (int64_t)(plane % w->lengths[AXIS_Z]) - z->pad_begin,
                      at_y = (int64_t)(line % w->lengths[AXIS_Y]) - y->pad_begin;
        if (at_z < 0 || at_z >= z->in || at_y < 0 || at_y >= y->in || start == end) {
            memset(to, c->fill, size);
            continue;
        }
        const int64_t at = ((image * z->in + at_z) * y->in + at_y) * x->in + kept.first;
        const uint8_t *from = c->step->in[0];
        memset(to, c->fill, start);
        byte_kernels_get()->copy(end - start, from + (size_t)(at - x->pad_begin) * w->channels,
                                 w->flip, to + start);
        memset(to + end, c->fill, size - end);
    }
}

const uint8_t *byte_windows_source(const byte_windows *w, const step *s, uint8_t fill) {
    if (!w->copy_size) return s->in[0];
    const size_t lines = w->images * w->lengths[AXIS_Z] * w->lengths[AXIS_Y],
                 size = w->lengths[AXIS_X] * w->channels;
    parallel_for(s->threads, lines, 10 + (double)size / 50, copy_lines, &(padded_copy){w, s, fill});
    memset((uint8_t *)s->scratch + lines * size, 0, GEMM_PANEL);
    return s->scratch;
}

void byte_windows_list(const byte_windows *w, const uint8_t *source, size_t first, size_t count,
                       const uint8_t **starts) {
    const window_axis *z = &w->window.axes[AXIS_Z], *y = z + AXIS_Y, *x = z + AXIS_X;
    const size_t width = (size_t)x->out, pitch = (size_t)x->stride * w->channels;
    for (size_t line = first / width, column = first % width; count; line++, column = 0) {
        const size_t plane = line / (size_t)y->out;
        const size_t at_z = plane / (size_t)z->out * w->lengths[AXIS_Z] +
                            plane % (size_t)z->out * (size_t)z->stride;
        const size_t at_y = at_z * w->lengths[AXIS_Y] + line % (size_t)y->out * (size_t)y->stride;
        const uint8_t *start = source + at_y * w->lengths[AXIS_X] * w->channels;
        for (; count && column < width; count--) *starts++ = start + column++ * pitch;
    }
}
