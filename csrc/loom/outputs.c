#include "loom/outputs.h"

void outputs_free(output_set *o) {
    if (!o) return;
    for (size_t i = 0; i < o->shown.tensor_count; i++) tensor_release(o->tensors[i]);
    mem_free(o->tensors);
    mem_free(o->places);
    mem_free(o->addresses);
    mem_free(o);
}

static ov_status_e begin(size_t count, size_t most_tensors, output_set **out) {
    output_set *o = *out = mem_zalloc(1, sizeof *o);
    if (o) o->tensors = mem_zalloc(most_tensors, sizeof(tensor *));
    if (!o || !o->tensors) return fail_no_memory();
    o->shown = (pyov_outputs_t){.count = count, .tensors = (ov_tensor_t **)o->tensors};
    return OK;
}

static ov_status_e end(ov_status_e status, output_set **out) {
    if (status == OK) return OK;
    outputs_free(*out);
    *out = NULL;
    return status;
}

/* `stacks` is zeroed, and has for each kind the place that its next output would take. */
static ov_status_e stack_by_kind(output_set *o, const schedule *s, pyov_place_t *stacks) {
    o->shown.places = o->places = mem_alloc(s->used.outputs, sizeof *o->places);
    o->addresses = mem_alloc(s->used.outputs, sizeof(char *));
    if (!o->places || !o->addresses || !stacks) return fail_no_memory();
    pyov_place_t *next = o->places;
    for (size_t word = 0; word < s->used.words; word += RECORD_HEAD + record_at(s, word)->length) {
        const record *r = record_at(s, word);
        for (size_t i = 0; r->code == RECORD_OUTPUTS && i < r->length; i++) {
            const uint32_t kind = s->values[r->payload[i]].kind;
            *next++ = (pyov_place_t){kind, stacks[kind].row++};
        }
    }
    const type_shape *kinds = s->loom->kinds;
    for (size_t kind = 0; kind < s->loom->kind_count; kind++) {
        if (!stacks[kind].row) continue;
        const shape stacked = kind_stacked(&kinds[kind], stacks[kind].row);
        stacks[kind].tensor = (uint32_t)o->shown.tensor_count;
        TRY(tensor_create(kinds[kind].type, &stacked, &o->tensors[o->shown.tensor_count++]));
    }
    for (size_t i = 0; i < s->used.outputs; i++) {
        pyov_place_t *p = &o->places[i];
        const size_t offset = p->row * kinds[p->tensor].bytes;
        p->tensor = stacks[p->tensor].tensor;
        o->addresses[i] = (char *)o->tensors[p->tensor]->data + offset;
    }
    return OK;
}

ov_status_e outputs_for_schedule(const schedule *s, output_set **out) {
    pyov_place_t *stacks = mem_zalloc(s->loom->kind_count, sizeof *stacks);
    ov_status_e status = begin(s->used.outputs, s->loom->kind_count, out);
    if (status == OK) status = stack_by_kind(*out, s, stacks);
    mem_free(stacks);
    return end(status, out);
}

ov_status_e outputs_for_model(const graph *g, output_set **out) {
    ov_status_e status = begin(g->output_count, g->output_count, out);
    for (size_t i = 0; status == OK && i < g->output_count; i++)
        status = tensor_create(g->outputs[i].value->type, &SHAPE(0),
                               &(*out)->tensors[(*out)->shown.tensor_count++]);
    return end(status, out);
}
