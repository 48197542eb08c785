/* Joins elementwise nodes of one shape, whose results nothing else reads, into one node that passes
 * over memory once. The results keep their bits. */
#include "graph/step.h"
#include "ops/elementwise.h"

#include "passes/pass.h"

enum { FRONTIER = PROGRAM_INPUTS + MAP_INPUTS };

/* Grown from its last node upstream. A node joins after all that read it. */
typedef struct chain {
    const node *members[PROGRAM_LENGTH];
    const value *inputs[FRONTIER];
    size_t reads[FRONTIER]; /* of each input, by members */
    size_t length, input_count;
} chain;

static bool is_fusable(const node *n) {
    map_kernel k;
    return elementwise_kernel(n, &k) && node_is_runnable(n) && shape_is_static(&n->out[0]->shape);
}

static size_t input_index(const chain *c, const value *v) {
    size_t i = 0;
    while (i < c->input_count && c->inputs[i] != v) i++;
    return i;
}

/* Says whether the chain is still within a program's limits. */
static bool add_member(chain *c, const node *n) {
    c->members[c->length++] = n;
    for (size_t j = 0; j < n->in_count; j++) {
        const size_t i = input_index(c, n->in[j]);
        if (i == c->input_count) c->reads[c->input_count++] = 0;
        c->inputs[i] = n->in[j];
        c->reads[i]++;
    }
    size_t tensors = 0;
    for (size_t i = 0; i < c->input_count; i++) tensors += value_count(c->inputs[i]) != 1;
    return c->input_count <= PROGRAM_INPUTS && tensors <= PROGRAM_TENSORS;
}

static bool absorb_input(chain *c, size_t i) {
    const value *v = c->inputs[i];
    if (c->reads[i] != v->uses || value_count(v) != value_count(c->members[0]->out[0]) ||
        !is_fusable(v->producer))
        return false;
    chain grown = *c;
    grown.inputs[i] = grown.inputs[--grown.input_count];
    grown.reads[i] = grown.reads[grown.input_count];
    if (!add_member(&grown, v->producer)) return false;
    *c = grown;
    return true;
}

static void grow_chain(const node *last, chain *c) {
    c->length = c->input_count = 0;
    add_member(c, last);
    for (size_t i = 0; i < c->input_count && c->length < PROGRAM_LENGTH;)
        i = absorb_input(c, i) ? 0 : i + 1;
}

static uint8_t operand_of(const chain *c, const value *v) {
    size_t at = input_index(c, v);
    if (at < c->input_count) return (uint8_t)at;
    for (size_t i = c->length - 1; c->members[i] != v->producer; i--) at++;
    return (uint8_t)at;
}

/* Merges each f32 product that only a sum reads into that sum. Returns the new length. */
static size_t merge_products(const chain *c, instruction *program) {
    bool merged[PROGRAM_LENGTH] = {0};
    for (size_t i = 0; i < c->length; i++) {
        const instruction sum = program[i];
        for (size_t j = 0; sum.kernel.function == MAP_ADD && sum.kernel.from == F32 && j < 2; j++) {
            if (sum.operands[j] < c->input_count) continue;
            const size_t at = sum.operands[j] - c->input_count;
            const instruction *product = &program[at];
            if (product->kernel.function != MAP_MULTIPLY ||
                c->members[c->length - 1 - at]->out[0]->uses != 1)
                continue;
            program[i] =
                (instruction){{MAP_MULTIPLY_ADD, 3, .from = F32, .to = F32},
                              {product->operands[0], product->operands[1], sum.operands[!j]}};
            merged[at] = true;
            break;
        }
    }
    uint8_t renumbered[PROGRAM_LENGTH];
    size_t length = 0;
    for (size_t i = 0; i < c->length; i++) {
        if (merged[i]) continue;
        uint8_t *operands = program[i].operands;
        for (int j = 0; j < program[i].kernel.arity; j++)
            if (operands[j] >= c->input_count)
                operands[j] = renumbered[operands[j] - c->input_count];
        renumbered[i] = (uint8_t)(c->input_count + length);
        program[length++] = program[i];
    }
    return length;
}

typedef enum { ALONE, ABSORBED, LAST } chain_role;

static bool emit_chain(rewrite *r, const node *n) {
    const chain_role role = ((const uint8_t *)r->context)[n->id];
    if (role != LAST) return role == ABSORBED;
    chain c;
    grow_chain(n, &c);
    instruction program[PROGRAM_LENGTH];
    for (size_t i = 0; i < c.length; i++) {
        const node *member = c.members[c.length - 1 - i];
        program[i] = (instruction){0};
        elementwise_kernel(member, &program[i].kernel);
        for (size_t j = 0; j < member->in_count; j++)
            program[i].operands[j] = operand_of(&c, member->in[j]);
    }
    value *in[PROGRAM_INPUTS];
    for (size_t i = 0; i < c.input_count; i++) in[i] = rewrite_get(r, c.inputs[i]);
    const value *y = n->out[0];
    const size_t length = merge_products(&c, program);
    return rewrite_set(r, y,
                       fused_elementwise_add(r->to, program, length, in, c.input_count, &y->shape));
}

static ov_status_e fuse_chains(graph **g, pass_context *context) {
    (void)context;
    uint8_t *roles = mem_zalloc((*g)->node_count, 1);
    if (!roles) return fail_no_memory();
    bool any = false;
    for (size_t id = (*g)->node_count; id--;) {
        const node *n = (*g)->nodes[id];
        if (!n->live || roles[id] != ALONE || !is_fusable(n)) continue;
        chain c;
        grow_chain(n, &c);
        for (size_t i = 1; i < c.length; i++) roles[c.members[i]->id] = ABSORBED;
        if (c.length > 1) roles[id] = LAST;
        any |= c.length > 1;
    }
    const ov_status_e status = any ? graph_apply(g, emit_chain, roles) : OK;
    mem_free(roles);
    return status;
}

const pass_def pass_fuse_elementwise = {.run = fuse_chains};
