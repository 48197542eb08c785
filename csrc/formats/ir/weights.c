#include "formats/ir/weights.h"

#include <math.h>
#include <string.h>

#include "graph/step.h"

enum { RUN = 4096, SMALL_CONSTANT = 64 };

#define F16_LARGEST 65504.0f
#define F16_LEAST_NORMAL 0x1p-14f

typedef union run_of_reals {
    float narrow[RUN];
    double wide[RUN];
} run_of_reals;

/* Reads up to RUN elements from `first` on into run->narrow, and fills the rest with zeros. Finite
 * numbers stay finite. */
static ov_status_e read_run(const value *v, size_t first, run_of_reals *run, size_t *count) {
    const size_t size = type_size(v->type);
    *count = min_size(value_count(v) - first, RUN);
    TRY(buffer_read(v->storage, first * size, *count * size, run));
    for (size_t i = 0; v->type == F64 && i < *count; i++) {
        const double x = run->wide[i];
        run->narrow[i] = (float)(isfinite(x) && fabs(x) > 1e30 ? copysign(1e30, x) : x);
    }
    memset(run->narrow + *count, 0, (RUN - *count) * sizeof *run->narrow);
    return OK;
}

typedef float four_reals __attribute__((vector_size(16)));
typedef int32_t four_ints __attribute__((vector_size(16)));

/* Counts the numbers of a run that are not zero, and those that f16 could not hold. */
static void count_magnitudes(const run_of_reals *run, size_t count, size_t *nonzero,
                             size_t *too_small, size_t *too_large) {
    four_ints some = {0}, small = {0}, large = {0};
    for (size_t i = 0; i < count; i += 4) {
        four_ints bits;
        memcpy(&bits, run->narrow + i, sizeof bits);
        const four_reals size = (four_reals)(bits & INT32_MAX);
        some -= size != 0;
        small -= (size > 0) & (size < F16_LEAST_NORMAL);
        large -= (size > F16_LARGEST) & (size < INFINITY);
    }
    for (int lane = 0; lane < 4; lane++) {
        *nonzero += (size_t)some[lane];
        *too_small += (size_t)small[lane];
        *too_large += (size_t)large[lane];
    }
}

static ov_status_e fits_f16(const value *v, bool *fits) {
    run_of_reals run;
    size_t too_large = 0, too_small = 0, nonzero = 0, count = 0;
    for (size_t first = 0; first < value_count(v); first += RUN) {
        TRY(read_run(v, first, &run, &count));
        count_magnitudes(&run, count, &nonzero, &too_small, &too_large);
    }
    *fits = count && !too_large && too_small * 4 <= nonzero * 3;
    /* One number saves nothing, and its error would be common to all that it touches. */
    if (*fits && value_count(v) == 1)
        *fits = f16_to_float(f16_from_float(run.narrow[0])) == run.narrow[0];
    return OK;
}

/* Marks what a node needs exact, given what is needed of its outputs. */
static void mark_exact(const node *n, bool *exact) {
    bool decides = node_has_bodies(n);
    for (size_t i = 0; i < n->out_count; i++) decides |= exact[n->out[i]->id];
    if (n->op->flags & OP_SHAPE_ONLY) return;
    const bool quantizes = strncmp(n->op->name, "Fake", 4) == 0;
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = n->in[i];
        const bool is_weight = value_is_constant(v) && value_count(v) > SMALL_CONSTANT;
        exact[v->id] |=
            (quantizes && i > 0) || (!is_weight && (decides || input_in(i, n->op->shape_inputs)));
    }
}

/* Going backwards, a value's entry says "exact" until its producer is reached. */
ov_status_e weights_choose_compressed(const graph *g, bool *compressed) {
    for (size_t i = g->node_count; i--;) {
        const node *n = g->nodes[i];
        if (!n->live) continue;
        mark_exact(n, compressed);
        const value *v = n->out[0];
        const bool may =
            n->op == &op_constant && (v->type == F32 || v->type == F64) && !compressed[v->id];
        for (size_t j = 0; j < n->out_count; j++) compressed[n->out[j]->id] = false;
        if (may) TRY(fits_f16(v, &compressed[v->id]));
    }
    return OK;
}

/* `g` is empty, and gets the Convert that rounds each run. */
static ov_status_e write_halves(sink *bin, const value *v, graph *g) {
    value *x = graph_add_input(g, F32, &SHAPE((int64_t)min_size(value_count(v), RUN)), NULL);
    const node *convert =
        graph_add(g, op_find("Convert"), &x, 1, ATTRS(A_TYPE("destination_type", F16)));
    TRY(graph_take_status(g));
    run_of_reals run;
    uint16_t halves[RUN];
    for (size_t first = 0, count; first < value_count(v) && bin->status == OK; first += RUN) {
        TRY(read_run(v, first, &run, &count));
        TRY(node_evaluate(convert, (const void *[]){run.narrow}, (void *[]){halves}, 1));
        sink_write(bin, halves, count * sizeof *halves);
    }
    return OK;
}

static ov_status_e write_as_f16(sink *bin, const value *v) {
    graph *g;
    TRY(graph_create(&g));
    const ov_status_e status = write_halves(bin, v, g);
    graph_release(g);
    return status;
}

ov_status_e weights_store(sink *bin, block_table *blocks, const value *v, bool as_f16,
                          uint64_t *offset, size_t *size) {
    const element_type type = as_f16 ? F16 : v->type;
    const size_t known = blocks->count;
    size_t index;
    *size = type_bytes(type, value_count(v));
    TRY(blocks_find(blocks, v->storage, *size, &index));
    if (index == known) {
        sink_align(bin, max_size(type_size(type), 1));
        blocks->items[index].offset = bin->size;
        if (as_f16)
            TRY(write_as_f16(bin, v));
        else
            sink_copy(bin, v->storage, 0, *size);
        if (!*size) sink_write(bin, "", 1); /* OpenVINO wants a byte even for an empty constant */
    }
    *offset = blocks->items[index].offset;
    *size = max_size(*size, 1);
    return bin->status;
}
