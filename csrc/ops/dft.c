/* DFT, IDFT, RDFT and IRDFT: one pass for each axis. Signals are cut or padded with zeros to their
 * sizes, and inverses divide by them. The real transforms halve the last axis that is listed. */
#include <string.h>

#include "base/threads.h"
#include "ops/fft.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { MOST_SIGNALS = 16, CACHED_NUMBERS = 1 << 16 };

/* Shapes leave out the axis of a complex number's parts. */
typedef struct transform {
    shape in, out;
    int_list axes;
    int64_t sizes[INT_LIST_CAPACITY];
} transform;

/* Turns [outer, in_length, inner] into [outer, out_length, inner], `signals` lines at a time. */
typedef struct dft_pass {
    fft_plan plan;
    size_t outer, inner, in_length, out_length, signals;
    size_t in_parts, out_parts; /* 1 for real numbers. A real output's input is half a spectrum */
    bool inverse;
    size_t to_offset; /* of the result in the scratch memory, unless it is the last */
} dft_pass;

typedef struct dft_params {
    size_t worker_size;
    int count;
    dft_pass passes[];
} dft_params;

static ov_status_e size_axes(const node *n, const int_list *given, transform *t) {
    for (int i = 0; i < t->axes.count; i++) {
        const bool halved = i == t->axes.count - 1 && (n->op == &op_rdft || n->op == &op_irdft);
        const int64_t dim = t->in.dims[t->axes.at[i]];
        int64_t size = halved && n->op == &op_irdft && dim > 0 ? 2 * (dim - 1) : dim;
        if (n->in_count > 2 && !int_list_has(given, i)) {
            size = UNKNOWN;
        } else if (n->in_count > 2 && given->at[i] != -1) {
            size = given->at[i];
            if (size < 0 || size > MAX_ELEMENTS)
                return fail(PARAMETER_MISMATCH, "expected signal sizes or -1, got %" PRId64, size);
        }
        t->sizes[i] = size;
        t->out.dims[t->axes.at[i]] = halved && n->op == &op_rdft && size > 0 ? size / 2 + 1 : size;
    }
    return OK;
}

static ov_status_e read_transform(const node *n, transform *t) {
    t->in = n->in[0]->shape;
    if (n->op != &op_rdft) {
        if (t->in.rank < 2 || !dim_merge(&t->in.dims[t->in.rank - 1], 2))
            return fail(PARAMETER_MISMATCH, "expected complex numbers [...,2], got the shape %s",
                        SHAPE_TEXT(&n->in[0]->shape));
        t->in.rank--;
    }
    t->out = t->in;
    uint32_t named;
    int_list given = {.count = 0};
    TRY(int_list_read_axes(n->in[1], t->in.rank, false, &t->axes, &named));
    if (t->axes.count == 0)
        return fail(PARAMETER_MISMATCH, "expected an axis to transform, got none");
    if (n->in_count > 2)
        TRY(int_list_read_exactly(n->in[2], "signal sizes", t->axes.count, &given));
    return int_list_is_known(&t->axes) ? size_axes(n, &given, t)
                                       : shape_of_rank(t->in.rank, &t->out);
}

static ov_status_e dft_infer(node *n) {
    if (!type_is_real(n->in[0]->type))
        return fail(PARAMETER_MISMATCH, "expected real numbers, got %s", type_name(n->in[0]->type));
    if (n->in[0]->shape.rank == UNKNOWN) return OK;
    transform t;
    TRY(read_transform(n, &t));
    n->out[0]->shape = t.out;
    return n->op == &op_irdft ? OK : shape_append(&n->out[0]->shape, &SHAPE(2), 0, 1);
}

static ov_status_e dft_prepare(step *s) {
    const op_def *op = s->node->op;
    transform t;
    TRY(read_transform(s->node, &t));
    const int count = t.axes.count;
    dft_params *p = step_alloc(s, 1, sizeof *p + (size_t)count * sizeof(dft_pass));
    if (!p) return fail_no_memory();
    p->count = count;
    size_t between = 0;
    for (int i = 0; i < count; i++) {
        const int entry = op == &op_rdft ? count - 1 - i : i, axis = (int)t.axes.at[entry];
        dft_pass *pass = &p->passes[i];
        *pass = (dft_pass){
            .outer = shape_span(&t.in, 0, axis),
            .inner = shape_span(&t.in, axis + 1, t.in.rank),
            .in_length = (size_t)t.in.dims[axis],
            .out_length = (size_t)t.out.dims[axis],
            .in_parts = op == &op_rdft && i == 0 ? 1 : 2,
            .out_parts = op == &op_irdft && i == count - 1 ? 1 : 2,
            .inverse = op == &op_idft || op == &op_irdft,
            .to_offset = between,
        };
        t.in.dims[axis] = t.out.dims[axis];
        TRY(shape_check(&t.in));
        TRY(fft_plan_init(&pass->plan, (size_t)t.sizes[entry], s->memory));
        const size_t fitting = min_size(MOST_SIGNALS, CACHED_NUMBERS / pass->plan.padded);
        pass->signals = max_size(1, min_size(fitting, pass->outer * pass->inner));
        p->worker_size =
            max_size(p->worker_size, round_up(4 * pass->plan.padded * pass->signals * sizeof(float),
                                              MEM_ALIGNMENT));
        if (i < count - 1)
            between += round_up(shape_count(&t.in) * 2 * sizeof(float), MEM_ALIGNMENT);
    }
    s->params = p;
    s->scratch_size = p->worker_size * (size_t)s->threads + between;
    return OK;
}

typedef struct dft_job {
    const dft_pass *pass;
    const float *from;
    float *to;
    char *scratch;
    size_t worker_size;
} dft_job;

/* Copies a line into its place among `signals` others. */
HOT static void load_line(const dft_job *job, size_t line, size_t signals, complex_array x) {
    const dft_pass *p = job->pass;
    const size_t length = p->plan.length, stride = p->inner * p->in_parts;
    const size_t count = min_size(p->in_length, p->out_parts == 1 ? length / 2 + 1 : length);
    if (count == 0) return;
    const float *from =
        job->from + line / p->inner * p->in_length * stride + line % p->inner * p->in_parts;
    for (size_t k = 0; k < count; k++) x.re[k * signals] = from[k * stride];
    for (size_t k = 0; p->in_parts == 2 && k < count; k++) x.im[k * signals] = from[k * stride + 1];
    for (size_t k = 1; p->out_parts == 1 && k < count && 2 * k < length; k++) {
        x.re[(length - k) * signals] = from[k * stride];
        x.im[(length - k) * signals] = -from[k * stride + 1];
    }
}

HOT static void store_line(const dft_job *job, size_t line, size_t signals, complex_array x) {
    const dft_pass *p = job->pass;
    const size_t stride = p->inner * p->out_parts;
    const float scale = p->inverse ? 1 / (float)p->plan.length : 1;
    float *to = job->to + line / p->inner * p->out_length * stride + line % p->inner * p->out_parts;
    for (size_t k = 0; k < p->out_length; k++) {
        to[k * stride] = x.re[k * signals] * scale;
        if (p->out_parts == 2) to[k * stride + 1] = x.im[k * signals] * scale;
    }
}

HOT static void transform_lines(const void *context, size_t first, size_t last, int worker) {
    const dft_job *job = context;
    const dft_pass *p = job->pass;
    float *memory = (void *)(job->scratch + (size_t)worker * job->worker_size);
    for (size_t group = first; group < last; group++) {
        const size_t line = group * p->signals,
                     signals = min_size(p->signals, p->outer * p->inner - line);
        const size_t count = p->plan.padded * signals;
        const complex_array x = {memory, memory + count},
                            spare = {memory + 2 * count, memory + 3 * count};
        memset(memory, 0, 2 * count * sizeof *memory);
        for (size_t i = 0; i < signals; i++)
            load_line(job, line + i, signals, (complex_array){x.re + i, x.im + i});
        complex_array y =
            fft_forward(&p->plan, signals, p->inverse ? complex_exchanged(x) : x, spare);
        if (p->inverse) y = complex_exchanged(y);
        for (size_t i = 0; i < signals; i++)
            store_line(job, line + i, signals, (complex_array){y.re + i, y.im + i});
    }
}

static ov_status_e dft_run(const step *s) {
    const dft_params *p = s->params;
    char *between = (char *)s->scratch + p->worker_size * (size_t)s->threads;
    dft_job job = {.from = s->in[0], .scratch = s->scratch, .worker_size = p->worker_size};
    for (int i = 0; i < p->count; i++, job.from = job.to) {
        const dft_pass *pass = job.pass = &p->passes[i];
        job.to = i == p->count - 1 ? s->out[0] : between + pass->to_offset;
        parallel_for(s->threads, div_up(pass->outer * pass->inner, pass->signals),
                     2.0 * (double)(pass->plan.padded * pass->signals), transform_lines, &job);
    }
    return OK;
}

#define FOURIER_OP(op_name, op_opset)                                                           \
    {                                                                                           \
        .name = (op_name), .opset = (op_opset), .min_inputs = 2, .max_inputs = 3,               \
        .shape_inputs = INPUT(1) | INPUT(2), .native_types = TYPE_BIT(F32), .infer = dft_infer, \
        .prepare = dft_prepare, .run = dft_run                                                  \
    }

OP_DEFINE(op_dft) = FOURIER_OP("DFT", 7);
OP_DEFINE(op_idft) = FOURIER_OP("IDFT", 7);
OP_DEFINE(op_rdft) = FOURIER_OP("RDFT", 9);
OP_DEFINE(op_irdft) = FOURIER_OP("IRDFT", 9);
