#include "loom/schedule.h"

#include <string.h>

/* Fresh pages cost as much as recording into them, so a schedule of some size leaves its memory to
 * the next. */
enum { FEWEST_SPARE_WORDS = 1 << 12, MOST_SPARE_WORDS = 1 << 21 };

ov_status_e schedule_open(schedule *s, loom *l) {
    schedule *spare = l->spare ? atomic_exchange(&l->spare, NULL) : NULL;
    if (spare) *s = *spare;
    mem_free(spare);
    s->loom = loom_retain(l);
    TRY(mem_reserve(&s->values, &s->value_capacity, l->tensor_count, sizeof *s->values));
    for (size_t i = 0; i < l->tensor_count; i++)
        s->values[i] = (recorded_value){l->tensors[i].kind, 0};
    schedule_clear(s);
    return OK;
}

void schedule_free_spare(schedule *spare) {
    if (!spare) return;
    mem_free(spare->words);
    mem_free(spare->values);
    mem_free(spare);
}

void schedule_close(schedule *s) {
    const bool worth = s->used.words >= FEWEST_SPARE_WORDS && s->word_capacity <= MOST_SPARE_WORDS;
    schedule *spare = worth ? mem_alloc(1, sizeof *spare) : NULL;
    if (spare) {
        *spare = *s;
        schedule_free_spare(atomic_exchange(&s->loom->spare, spare));
    } else {
        mem_free(s->words);
        mem_free(s->values);
    }
    loom_release(s->loom);
    *s = (schedule){0};
}

void schedule_clear(schedule *s) { s->used = (schedule_extent){.values = s->loom->tensor_count}; }

ov_status_e record_blame(const loom *l, size_t code, ov_status_e status) {
    static const char *const names[] = {"constant", "sum", "mean", "max", "row", "output"};
    if (code < COUNT_OF(names)) return fail_within(status, "%s", names[code]);
    if (code - RECORD_CALL >= l->op_count) return status;
    return fail_within(status, "op '%s'", l->ops[code - RECORD_CALL].name);
}

static ov_status_e fail_too_large(void) {
    return fail(OUT_OF_BOUNDS, "a schedule holds at most %d words, and as many values", MAX_WORDS);
}

ov_status_e schedule_begin(schedule *s, size_t code, size_t length, uint32_t **payload) {
    const size_t end = s->used.words + RECORD_HEAD + length;
    if (length > MAX_WORDS || end > MAX_WORDS) return fail_too_large();
    if (end > s->word_capacity)
        TRY(mem_reserve(&s->words, &s->word_capacity, end, sizeof(uint32_t)));
    record *r = (record *)(s->words + s->used.words);
    r->code = (uint32_t)code;
    r->length = (uint32_t)length;
    *payload = r->payload;
    return OK;
}

/* ---- Checks. Each gives the kinds of the record's values, and their depth. ---- */

typedef struct verdict {
    const uint32_t *kinds;
    uint32_t depth;
} verdict;

static ov_status_e check_length(const record *r, size_t length) {
    if (r->length == length) return OK;
    return fail(PARAMETER_MISMATCH, "expected %zu words, got %" PRIu32, length, r->length);
}

static inline ov_status_e check_operand(const schedule *s, size_t position, uint32_t value,
                                        uint32_t kind, verdict *v) {
    TRY(check_index(value, s->used.values, "value"));
    const recorded_value given = s->values[value];
    if (given.depth > v->depth) v->depth = given.depth;
    if (given.kind == kind) return OK;
    return fail(PARAMETER_MISMATCH, "argument %zu: expected %s, got %s", position,
                KIND_TEXT(&s->loom->kinds[kind]), KIND_TEXT(&s->loom->kinds[given.kind]));
}

HOT static ov_status_e check_call(const schedule *s, const record *r, verdict *v) {
    TRY(check_index(r->code - RECORD_CALL, s->loom->op_count, "op"));
    const loom_op *op = &s->loom->ops[r->code - RECORD_CALL];
    if (r->length != op->input_count)
        return fail(PARAMETER_MISMATCH, "expected %zu argument%s, got %" PRIu32, op->input_count,
                    op->input_count == 1 ? "" : "s", r->length);
    for (size_t i = 0; i < r->length; i++)
        TRY(check_operand(s, i, r->payload[i], op->input_kinds[i], v));
    v->kinds = op->output_kinds;
    if (++v->depth <= s->loom->max_depth) return OK;
    return fail(OUT_OF_BOUNDS, "the call is at depth %" PRIu32 ", and the maximum is %zu", v->depth,
                s->loom->max_depth);
}

static size_t constant_length(const type_shape *k) {
    return 1 + div_up(k->bytes, sizeof(uint32_t));
}

static ov_status_e check_constant_or_reduction(const schedule *s, const record *r, verdict *v) {
    if (!r->length) return fail(PARAMETER_MISMATCH, "expected a kind, got an empty record");
    TRY(check_index(r->payload[0], s->loom->kind_count, "kind"));
    const type_shape *k = &s->loom->kinds[r->payload[0]];
    v->kinds = r->payload;
    if (r->code == RECORD_CONSTANT) return check_length(r, constant_length(k));
    const bool averages = r->code == RECORD_MEAN;
    if (!type_is_real(k->type) && (averages || !type_is_integer(k->type)))
        return fail(PARAMETER_MISMATCH, "expected %s, got %s", averages ? "reals" : "numbers",
                    KIND_TEXT(k));
    for (size_t i = 1; i < r->length; i++)
        TRY(check_operand(s, i - 1, r->payload[i], r->payload[0], v));
    return OK;
}

static ov_status_e check_record(const schedule *s, const record *r, verdict *v) {
    if (r->code >= RECORD_CALL) return check_call(s, r, v);
    if (r->code <= RECORD_MAX) return check_constant_or_reduction(s, r, v);
    if (r->code == RECORD_ROW) {
        TRY(check_length(r, 2));
        TRY(check_index(r->payload[0], s->loom->input_count, "batch input"));
        v->kinds = &s->loom->inputs[r->payload[0]].kind;
        return OK;
    }
    if (r->code != RECORD_OUTPUTS)
        return fail(PARAMETER_MISMATCH, "there is no record with the code %" PRIu32, r->code);
    for (size_t i = 0; i < r->length; i++) TRY(check_index(r->payload[i], s->used.values, "value"));
    return OK;
}

ov_status_e schedule_commit(schedule *s) {
    const record *r = record_at(s, s->used.words);
    verdict v = {0};
    const ov_status_e status = check_record(s, r, &v);
    if (status != OK) return record_blame(s->loom, r->code, status);
    const size_t count = record_value_count(s->loom, r), end = s->used.values + count;
    if (end > MAX_WORDS) return fail_too_large();
    if (end > s->value_capacity)
        TRY(mem_reserve(&s->values, &s->value_capacity, end, sizeof *s->values));
    for (size_t i = 0; i < count; i++)
        s->values[s->used.values + i] = (recorded_value){v.kinds[i], v.depth};
    s->used.values = end;
    s->used.words += RECORD_HEAD + r->length;
    s->used.records++;
    s->used.calls += r->code >= RECORD_CALL;
    s->used.outputs += r->code == RECORD_OUTPUTS ? r->length : 0;
    s->used.depth = max_size(s->used.depth, v.depth);
    return OK;
}

ov_status_e schedule_add_constant(schedule *s, uint32_t kind, const void *data) {
    const type_shape *k = &s->loom->kinds[kind];
    uint32_t *payload;
    TRY(schedule_begin(s, RECORD_CONSTANT, constant_length(k), &payload));
    payload[constant_length(k) - 1] = 0;
    payload[0] = kind;
    if (k->bytes) memcpy(payload + 1, data, k->bytes);
    return schedule_commit(s);
}

ov_status_e schedule_find_row(const loom *l, const uint32_t *payload, const tensor *const *inputs,
                              const void **row) {
    const loom_leaf *input = &l->inputs[payload[0]];
    const tensor *t = inputs[payload[0]];
    if (!t) return fail(PARAMETER_MISMATCH, "the batch input '%s' is missing", input->name);
    if (payload[1] >= t->shape.dims[0])
        return fail(OUT_OF_BOUNDS,
                    "the batch input '%s' has no row %" PRIu32 ", as it has %" PRId64, input->name,
                    payload[1], t->shape.dims[0]);
    const size_t bytes = l->kinds[input->kind].bytes;
    *row = bytes ? (const char *)t->data + payload[1] * bytes : "";
    return OK;
}

/* Takes one record off the front of `*from`. The other side's own values move up by `shift`. */
HOT static ov_status_e append_record(schedule *s, const char **from, size_t *left, size_t shift,
                                     const tensor *const *inputs) {
    record head;
    if (*left >= RECORD_HEAD) memcpy(&head, *from, sizeof head);
    if (*left < RECORD_HEAD || head.length > *left - RECORD_HEAD)
        return fail(NETWORK_NOT_READ, "it overruns the schedule");
    uint32_t *payload;
    TRY(schedule_begin(s, head.code, head.length, &payload));
    memcpy(payload, *from + sizeof head, head.length * sizeof(uint32_t));
    *from += sizeof head + head.length * sizeof(uint32_t);
    *left -= RECORD_HEAD + head.length;
    for (size_t i = record_first_operand(&head); i < head.length; i++)
        if (payload[i] >= s->loom->tensor_count)
            payload[i] = (uint32_t)min_size(payload[i] + shift, UINT32_MAX);
    const schedule_extent before = s->used;
    const ov_status_e status = schedule_commit(s);
    if (status != OK) return status == NOT_ALLOCATED ? status : NETWORK_NOT_READ;
    if (head.code != RECORD_ROW || !inputs) return OK;
    const void *row;
    TRY(schedule_find_row(s->loom, payload, inputs, &row));
    s->used = before;
    return schedule_add_constant(s, s->loom->inputs[payload[0]].kind, row);
}

ov_status_e schedule_append(schedule *s, const void *words, size_t word_count,
                            const tensor *const *inputs) {
    const schedule_extent before = s->used;
    const char *from = words;
    for (size_t index = 0; word_count; index++) {
        const ov_status_e status =
            append_record(s, &from, &word_count, before.values - s->loom->tensor_count, inputs);
        if (status == OK) continue;
        s->used = before;
        return fail_within(status, "record %zu of the schedule", index);
    }
    return OK;
}
