/* Serves requests to one model by stacking their rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "loom/port_axes.h"
#include "loom/services.h"
#include "runtime/request.h"

typedef struct model_service {
    service base;
    compiled_model *model;
    double max_share;
    size_t length_count;
    port_axes ports[]; /* the inputs, and then the outputs */
} model_service;

/* The size of a job or of a batch. */
typedef struct extent {
    int64_t rows, lengths[MAX_LENGTHS];
} extent;

typedef struct model_job {
    job base;
    extent extent;
    double row_volume; /* the product of its lengths */
    double distance;   /* from that of the oldest job, while a batch is cut */
    size_t input_count;
    tensor *inputs[];
} model_job;

static bool match(const service *base, const job *first, const job *second) {
    const model_service *s = (const model_service *)base;
    for (size_t i = 0; i < s->model->source->input_count; i++) {
        const tensor *a = ((const model_job *)first)->inputs[i];
        const tensor *b = ((const model_job *)second)->inputs[i];
        if (a->shape.rank != b->shape.rank) return false;
        for (int axis = s->ports[i].batched; axis < a->shape.rank; axis++)
            if (!s->ports[i].padded[axis] && a->shape.dims[axis] != b->shape.dims[axis])
                return false;
        if (!s->ports[i].batched && memcmp(a->data, b->data, tensor_bytes(a)) != 0) return false;
    }
    return true;
}

static void include_job(extent *batch, const job *j) {
    const extent *own = &((const model_job *)j)->extent;
    batch->rows += own->rows;
    for (size_t i = 0; i < MAX_LENGTHS; i++)
        if (own->lengths[i] > batch->lengths[i]) batch->lengths[i] = own->lengths[i];
}

static double row_volume(const model_service *s, const extent *e) {
    double volume = 1;
    for (size_t i = 0; i < s->length_count; i++) volume *= (double)e->lengths[i];
    return volume;
}

static int compare_distances(const void *a, const void *b) {
    const double first = (*(model_job *const *)a)->distance;
    const double second = (*(model_job *const *)b)->distance;
    return (first > second) - (first < second);
}

/* The jobs nearest in length to the oldest, for as long as little enough is padding. */
static size_t cut(const service *base, job **jobs, size_t count) {
    const model_service *s = (const model_service *)base;
    for (size_t i = 1; i < count; i++) {
        model_job *j = (model_job *)jobs[i];
        j->distance = fabs(j->row_volume - ((model_job *)jobs[0])->row_volume);
    }
    qsort(jobs + 1, count - 1, sizeof(job *), compare_distances);
    extent batch = {0};
    double real = 0;
    for (size_t i = 0; i < count; i++) {
        const model_job *j = (const model_job *)jobs[i];
        include_job(&batch, jobs[i]);
        real += (double)j->extent.rows * j->row_volume;
        if (i && real < (1 - s->max_share) * (double)batch.rows * row_volume(s, &batch)) return i;
    }
    return count;
}

/* `s`, with the batch axis and the padded axes of `e`. */
static shape resized(shape s, const port_axes *axes, const extent *e) {
    if (axes->batched) s.dims[0] = e->rows;
    for (int axis = 1; axis < s.rank; axis++)
        if (axes->padded[axis]) s.dims[axis] = e->lengths[axes->padded[axis] - 1];
    return s;
}

/* Copies between `part` and the corner of `whole` that begins at `row`. */
static void copy_corner(tensor *whole, size_t row, tensor *part, bool into_whole) {
    if (!tensor_bytes(part)) return;
    const shape *small = &part->shape, *large = &whole->shape;
    int last =
        small->rank ? small->rank - 1 : 0; /* from this axis on, a run is contiguous in both */
    while (last > 0 && small->dims[last] == large->dims[last]) last--;
    const size_t size = type_size(part->type), bytes = shape_span(small, last, small->rank) * size;
    for (size_t run = 0, runs = shape_span(small, 0, last); run < runs; run++) {
        size_t offset = row * shape_span(large, 1, large->rank), rest = run;
        for (int axis = last - 1; axis >= 0; axis--) {
            offset += rest % (size_t)small->dims[axis] * shape_span(large, axis + 1, large->rank);
            rest /= (size_t)small->dims[axis];
        }
        char *in_whole = (char *)whole->data + offset * size;
        char *in_part = (char *)part->data + run * bytes;
        memcpy(into_whole ? in_whole : in_part, into_whole ? in_part : in_whole, bytes);
    }
}

static void fill(tensor *t, const char *element) {
    const size_t bytes = tensor_bytes(t);
    if (bytes) memcpy(t->data, element, type_size(t->type));
    for (size_t done = type_size(t->type); done < bytes; done *= 2)
        memcpy((char *)t->data + done, t->data, min_size(done, bytes - done));
}

static ov_status_e stack_input(const port_axes *axes, size_t index, const extent *batch,
                               job *const *jobs, size_t count, tensor *to) {
    const shape s = resized(((model_job *)jobs[0])->inputs[index]->shape, axes, batch);
    TRY(tensor_resize(to, &s));
    if (axes->is_padded) fill(to, axes->fill);
    for (size_t i = 0, row = 0; i < (axes->batched ? count : 1); i++) {
        const model_job *j = (const model_job *)jobs[i];
        copy_corner(to, row, j->inputs[index], true);
        row += (size_t)j->extent.rows;
    }
    return OK;
}

static ov_status_e split_output(const port_axes *axes, size_t index, const extent *batch,
                                job *const *jobs, size_t count, tensor *from) {
    const shape expected = resized(from->shape, axes, batch);
    if (from->shape.rank < 1 || !shape_equal(&expected, &from->shape))
        return fail(PARAMETER_MISMATCH, "output %zu does not follow the batch", index);
    for (size_t i = 0, row = 0; i < count; i++) {
        const extent *own = &((const model_job *)jobs[i])->extent;
        const shape s = resized(from->shape, axes, own);
        TRY(tensor_resize(jobs[i]->outputs->tensors[index], &s));
        copy_corner(from, row, jobs[i]->outputs->tensors[index], false);
        row += (size_t)own->rows;
    }
    return OK;
}

static ov_status_e run(const service *base, void **workspace, job *const *jobs, size_t count) {
    const model_service *s = (const model_service *)base;
    const graph *g = s->model->source;
    request *r = *workspace;
    if (!r) TRY(request_create(s->model, &r));
    *workspace = r;
    if (count == 1)
        return request_infer_with(r, ((model_job *)jobs[0])->inputs, jobs[0]->outputs->tensors);
    extent batch = {0};
    for (size_t i = 0; i < count; i++) include_job(&batch, jobs[i]);
    for (size_t i = 0; i < g->input_count; i++)
        TRY(stack_input(&s->ports[i], i, &batch, jobs, count, r->inputs[i]));
    TRY(request_infer(r));
    for (size_t i = 0; i < g->output_count; i++)
        TRY(split_output(&s->ports[g->input_count + i], i, &batch, jobs, count, r->outputs[i]));
    return OK;
}

static void free_workspace(void *workspace) { request_free(workspace); }

static void free_service(service *s) {
    compiled_model_release(((model_service *)s)->model);
    mem_free(s);
}

ov_status_e model_service_create(compiled_model *model, const pyov_padding_t *padding,
                                 service **out) {
    if (!(padding->max_share >= 0 && padding->max_share <= 1))
        return fail(INVALID_C_PARAM, "expected a share of padding from 0 to 1, got %g",
                    padding->max_share);
    TRY(model_check_stateless(model));
    const graph *g = model->source;
    model_service *s =
        mem_zalloc(1, sizeof *s + (g->input_count + g->output_count) * sizeof(port_axes));
    if (!s) return fail_no_memory();
    const ov_status_e status = port_axes_find(g, padding, s->ports, &s->length_count);
    if (status != OK) return mem_free(s), status;
    s->base = (service){.match = match,
                        .cut = s->length_count ? cut : NULL,
                        .run = run,
                        .free_workspace = free_workspace,
                        .free = free_service,
                        .max_size = MAX_ELEMENTS};
    for (size_t i = 0; i < g->input_count; i++)
        if (s->ports[i].batched && g->inputs[i].max_dims && g->inputs[i].max_dims[0] > 0)
            s->base.max_size = min_size(s->base.max_size, (size_t)g->inputs[i].max_dims[0]);
    s->model = compiled_model_retain(model);
    s->max_share = padding->max_share;
    *out = &s->base;
    return OK;
}

/* ---- Jobs ---- */

static void free_job(job *base) {
    model_job *j = (model_job *)base;
    for (size_t i = 0; i < j->input_count; i++) tensor_release(j->inputs[i]);
    mem_free(j);
}

/* Checks a tensor's batch axis and padded axes against those of the inputs before it. */
static ov_status_e measure(const port_axes *axes, const shape *s, extent *e) {
    if (axes->batched && s->rank < 1)
        return fail(PARAMETER_MISMATCH, "expected a batch axis, got a scalar");
    for (int axis = 0; axes->batched && axis < s->rank; axis++) {
        if (axis && !axes->padded[axis]) continue;
        int64_t *known = axis ? &e->lengths[axes->padded[axis] - 1] : &e->rows;
        if (*known != UNKNOWN && *known != s->dims[axis])
            return fail(PARAMETER_MISMATCH,
                        "expected %" PRId64
                        " along axis %d, like the other inputs, got the shape %s",
                        *known, axis, SHAPE_TEXT(s));
        *known = s->dims[axis];
    }
    return OK;
}

static ov_status_e fill_job(const model_service *s, tensor *const *inputs, model_job *j) {
    const graph *g = s->model->source;
    j->extent.rows = UNKNOWN;
    for (size_t i = 0; i < s->length_count; i++) j->extent.lengths[i] = UNKNOWN;
    for (size_t i = 0; i < g->input_count; i++) {
        const ov_status_e status = measure(&s->ports[i], &inputs[i]->shape, &j->extent);
        if (status != OK) return port_blame(g, i, status);
        TRY(tensor_create(inputs[i]->type, &inputs[i]->shape, &j->inputs[j->input_count++]));
        if (tensor_bytes(inputs[i]))
            memcpy(j->inputs[i]->data, inputs[i]->data, tensor_bytes(inputs[i]));
    }
    j->row_volume = row_volume(s, &j->extent);
    j->base.size = max_size((size_t)j->extent.rows, 1);
    return outputs_for_model(g, &j->base.outputs);
}

ov_status_e model_job_create(const service *base, tensor *const *inputs, size_t count, job **out) {
    if (base->run != run) return fail(INVALID_C_PARAM, "the batcher serves schedules, not a model");
    const model_service *s = (const model_service *)base;
    if (count != s->model->source->input_count)
        return fail(PARAMETER_MISMATCH, "expected %zu inputs, got %zu",
                    s->model->source->input_count, count);
    TRY(request_check_inputs(&(request){.model = s->model, .inputs = (tensor **)inputs}));
    job *j = job_create(base, sizeof(model_job) + count * sizeof(tensor *), free_job);
    if (!j) return fail_no_memory();
    const ov_status_e status = fill_job(s, inputs, (model_job *)j);
    if (status != OK) job_free(j);
    *out = status == OK ? j : NULL;
    return status;
}
