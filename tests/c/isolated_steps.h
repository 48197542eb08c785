/* Runs every step on copies of its inputs, outputs and scratch, each in a block of its own. In the
 * plan's one arena, a kernel that overran its buffer would only reach a neighbour.
 *
 * Link with --wrap=step_prepare, and define the three functions below. */
#pragma once

#include <string.h>

#include "graph/step.h"

/* Aligned to the largest power of two up to 64 that divides `size`. NULL if there is no memory. */
static void *borrow_block(size_t size);
static void return_block(void *block, size_t size);
/* Stands in for the `run` of every step, and calls run_isolated. */
static ov_status_e run_checked(const step *s);

typedef struct original_step {
    ov_status_e (*run)(const step *s);
    const void *params;
} original_step;

/* Inputs, then outputs. */
static const value *port_value(const node *n, size_t index) {
    return index < n->in_count ? n->in[index] : n->out[index - n->in_count];
}

static void *port_data(const step *s, size_t index) {
    const size_t inputs = s->node->in_count;
    return index < inputs ? (void *)s->in[index] : s->out[index - inputs];
}

/* A table whose rows are fetched during the run has to stay where they arrive. The ops on sparse
 * inputs, which alone are both internal and never folded, get a description instead of elements. */
static bool stays_in_place(const step *s, size_t index) {
    const node *n = s->node;
    const bool takes_sparse = (n->op->flags & OP_INTERNAL) && (n->op->flags & OP_RANDOM);
    if (takes_sparse && value_is_from(port_value(n, index), &op_parameter)) return true;
    return !port_data(s, index) || !shape_is_static(&port_value(n, index)->shape) ||
           (index == 0 && (n->op->flags & OP_FETCHES) && n->in[0]->storage);
}

/* Outputs and scratch start with this in every byte, which makes reals NaN. */
enum { POISON = 0xFF };

static void *copy_port(const step *s, size_t index) {
    if (stays_in_place(s, index)) return port_data(s, index);
    const value *v = port_value(s->node, index);
    const size_t size = value_bytes(v);
    void *block = borrow_block(size);
    if (!block) return NULL;
    return index < s->node->in_count ? memcpy(block, port_data(s, index), size)
                                     : memset(block, POISON, size);
}

static ov_status_e run_on_copies(const step *s, void **copies) {
    const node *n = s->node;
    for (size_t i = 0; i < n->in_count + n->out_count; i++) {
        copies[i] = copy_port(s, i);
        if (!copies[i] && port_data(s, i)) return fail_no_memory();
    }
    const original_step *original = s->params;
    const size_t scratch_size = round_up(s->scratch_size, MEM_ALIGNMENT);
    step isolated = *s;
    isolated.run = original->run;
    isolated.params = original->params;
    isolated.in = (const void *const *)copies;
    isolated.out = copies + n->in_count;
    isolated.scratch = borrow_block(scratch_size);
    if (!isolated.scratch) return fail_no_memory();
    memset(isolated.scratch, POISON, scratch_size);
    const ov_status_e status = isolated.run(&isolated);
    return_block(isolated.scratch, scratch_size);
    TRY(status);
    for (size_t i = 0; i < n->in_count; i++)
        if (!stays_in_place(s, i) && memcmp(copies[i], s->in[i], value_bytes(n->in[i])) != 0)
            __builtin_trap(); /* the kernel wrote to an input */
    return OK;
}

/* Without `keep`, the results are thrown away. */
static ov_status_e run_isolated(const step *s, bool keep) {
    const node *n = s->node;
    void **copies = mem_zalloc(n->in_count + n->out_count, sizeof *copies);
    if (!copies) return fail_no_memory();
    const ov_status_e status = run_on_copies(s, copies);
    for (size_t i = 0; i < n->in_count + n->out_count; i++) {
        if (!copies[i] || stays_in_place(s, i)) continue;
        const size_t size = value_bytes(port_value(n, i));
        if (status == OK && keep && i >= n->in_count) memcpy(port_data(s, i), copies[i], size);
        return_block(copies[i], size);
    }
    mem_free(copies);
    return status;
}

ov_status_e real_step_prepare(step *s, const node *n, int threads,
                              arena *memory) __asm__("__real_step_prepare");
ov_status_e wrap_step_prepare(step *s, const node *n, int threads,
                              arena *memory) __asm__("__wrap_step_prepare");

ov_status_e wrap_step_prepare(step *s, const node *n, int threads, arena *memory) {
    TRY(real_step_prepare(s, n, threads, memory));
    if (!s->run) return OK;
    original_step *original = step_alloc(s, 1, sizeof *original);
    if (!original) return fail_no_memory();
    *original = (original_step){s->run, s->params};
    s->run = run_checked;
    s->params = original;
    return OK;
}
