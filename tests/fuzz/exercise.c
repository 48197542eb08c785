/* Using a model that a reader accepted, within bounds on memory and time. */
#include <stdio.h>
#include <stdlib.h>

#include "../c/isolated_steps.h"
#include "api/exported.h"
#include "base/sparse.h"
#include "formats/ir/ir.h"
#include "fuzz.h"
#include "runtime/request.h"

enum { LARGEST_TENSOR = 512 << 10, MOST_STEPS = 300 };

void *real_alloc_aligned(size_t size, page_use use) __asm__("__real_mem_alloc_aligned");
void *wrap_alloc_aligned(size_t size, page_use use) __asm__("__wrap_mem_alloc_aligned");

void *wrap_alloc_aligned(size_t size, page_use use) {
    return size <= LARGEST_TENSOR ? real_alloc_aligned(size, use) : NULL;
}

bool refusing_large_blocks;

static bool is_refused(size_t count, size_t size) {
    return refusing_large_blocks && size && count > 8 * (size_t)LARGEST_TENSOR / size;
}

void *real_alloc(size_t count, size_t size) __asm__("__real_mem_alloc");
void *wrap_alloc(size_t count, size_t size) __asm__("__wrap_mem_alloc");
void *real_zalloc(size_t count, size_t size) __asm__("__real_mem_zalloc");
void *wrap_zalloc(size_t count, size_t size) __asm__("__wrap_mem_zalloc");

void *wrap_alloc(size_t count, size_t size) {
    return is_refused(count, size) ? NULL : real_alloc(count, size);
}
void *wrap_zalloc(size_t count, size_t size) {
    return is_refused(count, size) ? NULL : real_zalloc(count, size);
}

ov_status_e real_reserve(void *items, size_t *capacity, size_t count,
                         size_t size) __asm__("__real_mem_reserve");
ov_status_e wrap_reserve(void *items, size_t *capacity, size_t count,
                         size_t size) __asm__("__wrap_mem_reserve");

ov_status_e wrap_reserve(void *items, size_t *capacity, size_t count, size_t size) {
    return is_refused(count, size) ? fail_no_memory() : real_reserve(items, capacity, count, size);
}

static void *borrow_block(size_t size) { return real_alloc_aligned(size, PAGES_DENSE); }
static void return_block(void *block, size_t size) { mem_free_aligned(block, size); }
static ov_status_e run_checked(const step *s) { return run_isolated(s, true); }

void require_at(bool holds, const char *text) {
    if (holds) return;
    fprintf(stderr, "ERROR: failed: %s\nlast error: %s\n", text, error_message());
    abort();
}

buffer *buffer_of(const uint8_t *data, size_t size) {
    buffer *copy;
    REQUIRE(buffer_create(size, &copy) == OK);
    if (size) memcpy(copy->data, data, size);
    return copy;
}

static void count_step(request *r) {
    size_t *steps = r->poll_context;
    if (++*steps > MOST_STEPS) r->cancelled = true;
}

/* Small values, which make good indices and shapes, and at times one that does not. */
static void fill(tensor *t, uint64_t *state) {
    static const double odd_reals[] = {__builtin_nan(""), __builtin_inf(), -1e30, 1e-40, 3e9};
    const size_t count = shape_count(&t->shape), limit = 2 + random_below(state, 3);
    for (size_t i = 0; i < min_size(count, 512); i++)
        element_set_int(t->type, t->data, i, (int64_t)random_below(state, limit));
    if (!count || random_below(state, 4)) return;
    const size_t at = random_below(state, count);
    if (type_is_real(t->type))
        element_set_real(t->type, t->data, at, odd_reals[random_below(state, COUNT_OF(odd_reals))]);
    else
        element_set_int(t->type, t->data, at, random_edge(state));
}

static ov_status_e feed(request *r, uint64_t *state) {
    const graph *g = r->model->source;
    const int64_t length = (int64_t)random_below(state, 9);
    for (size_t i = 0; i < g->input_count; i++) {
        shape s = g->inputs[i].value->shape;
        if (s.rank == UNKNOWN) TRY(shape_of_rank((int64_t)random_below(state, 5), &s));
        for (int axis = 0; axis < s.rank; axis++)
            if (s.dims[axis] == UNKNOWN)
                s.dims[axis] = random_below(state, 6) ? length : (int64_t)random_below(state, 4);
        TRY(tensor_resize(r->inputs[i], &s));
        fill(r->inputs[i], state);
    }
    return OK;
}

static void make_input_sparse(request *r, uint64_t *state) {
    const size_t index = random_below(state, r->model->source->input_count);
    const pyov_sparse_target_t target = {.format = PYOV_FORMAT_COO + random_below(state, 4)};
    sparse *s;
    if (sparse_from_dense(r->inputs[index], &target, &s) != OK) return;
    (void)request_set_sparse_input(r, index, s);
    sparse_release(s);
}

static void run(compiled_model *m, uint64_t *state) {
    request *r;
    if (request_create(m, &r) == OK) {
        size_t steps = 0;
        r->poll = count_step;
        r->poll_context = &steps;
        refusing_large_blocks = true;
        for (int turn = 0; turn < 2; turn++) {
            if (feed(r, state) != OK) continue;
            if (turn && m->source->input_count && !random_below(state, 6))
                make_input_sparse(r, state);
            if (request_infer(r) != OK) continue;
            for (size_t i = 0; i < m->source->output_count; i++)
                REQUIRE(tensor_bytes(r->outputs[i]) <= r->outputs[i]->capacity);
        }
        refusing_large_blocks = false;
        request_free(r);
    }
    compiled_model_release(m);
}

static void save_as_ir(const graph *g, bool compress) {
    buffer *xml, *weights;
    graph *again;
    if (ir_write(g, compress, &xml, &weights) != OK) return;
    if (ir_read(xml, weights, &again) == OK) graph_release(again);
    buffer_release(xml);
    buffer_release(weights);
}

static void export_and_import(const compiled_model *m) {
    buffer *bytes;
    compiled_model *again;
    if (compiled_model_export(m, &bytes) != OK) return;
    const ov_status_e status = compiled_model_import(bytes, &m->options, &again);
    REQUIRE(status == OK || status == NOT_ALLOCATED);
    compiled_model_release(again);
    buffer_release(bytes);
}

void exercise_model(graph *g, uint64_t seed) {
    const compile_options options = {.threads = 1,
                                     .precision = random_below(&seed, 8) ? F32 : BF16,
                                     .unoptimized = random_below(&seed, 4) == 0};
    const size_t extra = random_below(&seed, 24);
    if (extra < 2) save_as_ir(g, extra);
    compiled_model *m;
    if (compiled_model_create(g, &options, &m) == OK) {
        if (extra == 2) export_and_import(m);
        run(m, &seed);
    }
    graph_release(g);
}

void exercise_compiled(graph *source, graph *optimized, uint64_t seed) {
    compiled_model *m;
    if (compiled_model_restore(source, optimized, &(compile_options){.threads = 1}, &m) == OK)
        run(m, &seed);
}
