#include <string.h>

#include "base/tensor.h"
#include "kernels/attention_kernels.h"
#include "ops/attention.h"

static size_t row_count(const node *n) {
    return (size_t)(attr_int(n, "batch") * attr_int(n, "length"));
}

static ov_status_e live_rows_infer(node *n) {
    n->out[0]->type = I64;
    n->out[0]->shape = SHAPE(UNKNOWN);
    return OK;
}

static ov_status_e live_rows_prepare(step *s) {
    s->scratch_size = row_count(s->node) * sizeof(float);
    return OK;
}

static void mark_keys(const shape *s, const float *mask, size_t batch, float *live) {
    const size_t keys = (size_t)s->dims[3], rows = shape_span(s, 1, 3);
    for (size_t entry = 0; entry < batch; entry++)
        for (size_t row = 0; row < rows; row++)
            attention_kernels_get()->mark_open(
                keys, mask + ((s->dims[0] > 1 ? entry * rows : 0) + row) * keys,
                live + entry * keys);
}

static void mark_weighted(const float *weights, size_t rows, size_t width, float *live) {
    for (size_t row = 0; row < rows; row++)
        for (size_t j = 0; j < width && live[row] == 0; j++)
            live[row] = (float)(weights[row * width + j] != 0);
}

static ov_status_e live_rows_run(const step *s) {
    const node *n = s->node;
    const size_t rows = row_count(n), masks = (size_t)attr_int(n, "masks"),
                 weights = (size_t)attr_int(n, "weights");
    float *live = memset(s->scratch, 0, s->scratch_size);
    for (size_t i = 0; i < n->in_count; i++) {
        if (i < masks)
            mark_keys(&n->in[i]->shape, s->in[i], (size_t)attr_int(n, "batch"), live);
        else if (i < masks + weights)
            mark_weighted(s->in[i], rows, value_count(n->in[i]) / rows, live);
        else
            for (size_t j = 0; j < value_count(n->in[i]); j++)
                live[((const int64_t *)s->in[i])[j]] = 1;
    }
    tensor *out = s->dynamic_out[0];
    TRY(tensor_resize(out, &SHAPE((int64_t)rows)));
    int64_t *listed = out->data, count = 0;
    for (size_t row = 0; row < rows; row++)
        if (live[row] != 0) listed[count++] = (int64_t)row;
    return tensor_resize(out, &SHAPE(count));
}

const op_def op_live_rows = {
    .name = "LiveRows",
    .min_inputs = 1,
    .max_inputs = ANY_COUNT,
    .flags = OP_INTERNAL | OP_DYNAMIC,
    .attrs = SCHEMA(A_REQUIRED("batch", ATTR_INT), A_REQUIRED("length", ATTR_INT),
                    A_INT("masks", 0), A_INT("weights", 0)),
    .infer = live_rows_infer,
    .prepare = live_rows_prepare,
    .run = live_rows_run,
};
