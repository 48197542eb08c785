/* ReverseSequence: reverses the first few steps of each entry of a batch. */
#include <string.h>

#include "base/threads.h"
#include "base/walker.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { ENTRY, TIME };

typedef struct reversal {
    walker blocks;      /* whose offsets are the entry and the time step */
    size_t block;       /* bytes inside both axes */
    size_t time_stride; /* in blocks */
    int64_t entries, steps;
} reversal;

static ov_status_e read_axes(const node *n, int *batch_axis, int *time_axis) {
    TRY(shape_axis(n->in[0]->shape.rank, attr_int(n, "batch_axis"), batch_axis));
    TRY(shape_axis(n->in[0]->shape.rank, attr_int(n, "seq_axis"), time_axis));
    if (*batch_axis != *time_axis) return OK;
    return fail(PARAMETER_MISMATCH, "expected two axes, got axis %d twice", *time_axis);
}

static ov_status_e reverse_sequence_infer(node *n) {
    shape *y = &n->out[0]->shape;
    *y = n->in[0]->shape;
    if (!type_is_real(n->in[1]->type)) TRY(expect_integers(n->in[1], "lengths"));
    TRY(expect_rank(n->in[1], "lengths", 1, 1));
    if (y->rank == UNKNOWN) return OK;
    int batch_axis, time_axis;
    TRY(read_axes(n, &batch_axis, &time_axis));
    if (dim_merge(&y->dims[batch_axis], shape_dim(&n->in[1]->shape, 0))) return OK;
    return fail(PARAMETER_MISMATCH, "expected %" PRId64 " lengths, got the shape %s",
                y->dims[batch_axis], SHAPE_TEXT(&n->in[1]->shape));
}

static ov_status_e reverse_sequence_prepare(step *s) {
    const value *x = s->node->in[0];
    int batch_axis, time_axis;
    TRY(read_axes(s->node, &batch_axis, &time_axis));
    reversal *r = step_alloc(s, 1, sizeof *r);
    if (!r) return fail_no_memory();
    const int outer = (batch_axis > time_axis ? batch_axis : time_axis) + 1;
    walker_init(&r->blocks, 2);
    for (int i = outer - 1; i >= 0; i--)
        walker_add_outer(&r->blocks, (size_t)x->shape.dims[i],
                         (ptrdiff_t[]){i == batch_axis, i == time_axis});
    r->block = type_bytes(x->type, shape_span(&x->shape, outer, x->shape.rank));
    r->time_stride = shape_span(&x->shape, time_axis + 1, outer);
    r->entries = x->shape.dims[batch_axis];
    r->steps = x->shape.dims[time_axis];
    s->params = r;
    s->scratch_size = (size_t)r->entries * sizeof(int64_t);
    return OK;
}

HOT static void reverse_blocks(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const reversal *r = s->params;
    const int64_t *lengths = s->scratch;
    const ptrdiff_t *stride = r->blocks.strides[0];
    walk at;
    for (walk_start(&at, &r->blocks, first, last); at.length; walk_next(&at))
        for (ptrdiff_t i = 0; i < (ptrdiff_t)at.length; i++) {
            const int64_t length = lengths[at.offset[ENTRY] + i * stride[ENTRY]];
            const int64_t time = at.offset[TIME] + i * stride[TIME];
            const size_t to = at.position + (size_t)i;
            const int64_t shift =
                time < length ? (length - 1 - 2 * time) * (int64_t)r->time_stride : 0;
            memcpy((char *)s->out[0] + to * r->block,
                   (const char *)s->in[0] + (size_t)((int64_t)to + shift) * r->block, r->block);
        }
}

static ov_status_e reverse_sequence_run(const step *s) {
    const reversal *r = s->params;
    int64_t *lengths = s->scratch;
    for (int64_t i = 0; i < r->entries; i++) {
        lengths[i] = element_get_int(s->node->in[1]->type, s->in[1], (size_t)i);
        if (lengths[i] < 0 || lengths[i] > r->steps)
            return fail(OUT_OF_BOUNDS,
                        "expected lengths of 0 to %" PRId64 ", got %" PRId64 " for entry %" PRId64,
                        r->steps, lengths[i], i);
    }
    parallel_for(s->threads, r->blocks.count, 3 + 0.03 * (double)r->block, reverse_blocks, s);
    return OK;
}

OP_DEFINE(op_reverse_sequence) = {
    .name = "ReverseSequence",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_INT("batch_axis", 0), A_INT("seq_axis", 1)),
    .moved_inputs = INPUT(0),
    .native_types = TYPES_ADDRESSABLE,
    .infer = reverse_sequence_infer,
    .prepare = reverse_sequence_prepare,
    .run = reverse_sequence_run,
};
