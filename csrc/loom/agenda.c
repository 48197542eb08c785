#include "loom/agenda.h"

#include <string.h>

size_t agenda_bytes(const agenda *a) {
    return (a->task_capacity + a->spare_capacity) * sizeof(task) +
           a->place_capacity * sizeof(place) + a->output_capacity * sizeof(uint32_t);
}

void agenda_clear(agenda *a) {
    mem_free(a->tasks);
    mem_free(a->spare);
    mem_free(a->places);
    mem_free(a->outputs);
    mem_free(a->counts);
    *a = (agenda){0};
}

static void pin(place *p, const void *address) {
    p->address = (char *)address;
    p->readers = PINNED;
}

/* Places the leaves and the outputs, and lists every other record as a task. */
HOT static ov_status_e read_records(agenda *a, const schedule *s, const tensor *const *inputs,
                                    char *const *destinations) {
    const loom *l = s->loom;
    for (size_t i = 0; i < s->used.values; i++) a->places[i] = (place){.kind = s->values[i].kind};
    for (size_t i = 0; i < l->tensor_count; i++) pin(&a->places[i], l->tensors[i].data);
    a->task_count = 0;
    for (size_t word = 0, value = l->tensor_count, output = 0; word < s->used.words;) {
        const record *r = record_at(s, word);
        if (r->code == RECORD_OUTPUTS) {
            for (size_t i = 0; i < r->length; i++, output++) {
                place *p = &a->places[a->outputs[output] = r->payload[i]];
                if (!p->address) pin(p, destinations[output]);
            }
        } else if (r->code == RECORD_CONSTANT || r->code == RECORD_ROW) {
            const void *data = r->payload + 1;
            if (r->code == RECORD_ROW) TRY(schedule_find_row(l, r->payload, inputs, &data));
            pin(&a->places[value], data);
        } else {
            const size_t group = record_reduces(r) ? l->op_count : r->code - RECORD_CALL;
            a->tasks[a->task_count++] =
                (task){(uint32_t)word, (uint32_t)value, s->values[value].depth, (uint32_t)group};
        }
        word += RECORD_HEAD + r->length;
        value += record_value_count(l, r);
    }
    return OK;
}

/* Counts readers from the last task back, and moves the tasks that have any to the end. */
HOT static const task *keep_live_tasks(agenda *a, const schedule *s) {
    task *const end = a->tasks + a->task_count;
    task *kept = end;
    for (size_t at = a->task_count; at-- > 0;) {
        const task t = a->tasks[at];
        const record *r = record_at(s, t.word);
        bool live = false;
        for (size_t i = 0, count = record_value_count(s->loom, r); i < count; i++)
            live |= a->places[t.first_value + i].readers != 0;
        if (!live) continue;
        *--kept = t;
        for (size_t i = record_first_operand(r); i < r->length; i++) {
            place *p = &a->places[r->payload[i]];
            p->readers += p->readers != PINNED;
        }
    }
    a->task_count = (size_t)(end - kept);
    return kept;
}

/* A stable counting sort, by a key below `keys`. */
static inline void sort_tasks(const agenda *a, const task *from, task *to, bool by_depth,
                              size_t keys) {
    memset(a->counts, 0, (keys + 1) * sizeof(size_t));
    for (size_t i = 0; i < a->task_count; i++)
        a->counts[(by_depth ? from[i].depth : from[i].group) + 1]++;
    for (size_t key = 1; key < keys; key++) a->counts[key] += a->counts[key - 1];
    for (size_t i = 0; i < a->task_count; i++)
        to[a->counts[by_depth ? from[i].depth : from[i].group]++] = from[i];
}

ov_status_e agenda_make(agenda *a, const schedule *s, const tensor *const *inputs,
                        char *const *destinations) {
    const size_t groups = s->loom->op_count + 1, depths = s->used.depth + 1;
    TRY(mem_reserve(&a->tasks, &a->task_capacity, s->used.records + 1, sizeof(task)));
    TRY(mem_reserve(&a->places, &a->place_capacity, s->used.values, sizeof(place)));
    TRY(mem_reserve(&a->outputs, &a->output_capacity, s->used.outputs, sizeof(uint32_t)));
    TRY(mem_reserve(&a->counts, &a->count_capacity, max_size(groups, depths) + 1, sizeof(size_t)));
    TRY(read_records(a, s, inputs, destinations));
    const task *live = keep_live_tasks(a, s);
    TRY(mem_reserve(&a->spare, &a->spare_capacity, a->task_count, sizeof(task)));
    sort_tasks(a, live, a->spare, false, groups);
    sort_tasks(a, a->spare, a->tasks, true, depths);
    return OK;
}
