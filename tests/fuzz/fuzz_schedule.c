/* Loom's schedules: the records behind the header, which are merged twice and run. */
#include <string.h>

#include "base/checksum.h"
#include "fuzz.h"
#include "loom/runner.h"

enum { WIDTH = 3, ROWS = 4 };

static void add_op(loom *l, const char *name, element_type type, const char *op, size_t inputs) {
    graph *g;
    compiled_model *m;
    value *in[2];
    REQUIRE(graph_create(&g) == OK);
    for (size_t i = 0; i < inputs; i++)
        in[i] = graph_add_input(g, type, &SHAPE(UNKNOWN, WIDTH), NULL);
    value *y = graph_add(g, op_find(op), in, inputs, NULL)->out[0];
    graph_add_output(g, y, NULL);
    if (inputs == 1)
        graph_add_output(
            g, OP_WITH(g, op_find("Convert"), ATTRS(A_TYPE("destination_type", I32)), y), NULL);
    graph_count_uses(g);
    REQUIRE(compiled_model_create(g, &(compile_options){.threads = 1}, &m) == OK);
    REQUIRE(loom_add_op(l, name, m, (name_list){0}, (name_list){0}) == OK);
    compiled_model_release(m);
    graph_release(g);
}

/* seeds.py makes schedules for the same loom. */
static loom *the_loom;
static tensor *rows;

static void make_loom(void) {
    tensor *named;
    REQUIRE(loom_create(0, &the_loom) == OK);
    add_op(the_loom, "add", F32, "Add", 2);
    add_op(the_loom, "negate", F32, "Negative", 1);
    add_op(the_loom, "less", I32, "Less", 2);
    REQUIRE(tensor_create(F32, &SHAPE(WIDTH), &named) == OK);
    REQUIRE(loom_add_tensor(the_loom, "zero", named, NULL) == OK);
    REQUIRE(loom_add_input(the_loom, "rows", F32, &named->shape, NULL) == OK);
    REQUIRE(tensor_create(F32, &SHAPE(ROWS, WIDTH), &rows) == OK);
    tensor_release(named);
    loom_finish(the_loom);
}

static void run(const schedule *s, const tensor *const *inputs) {
    arena memory = {0};
    char **outputs = arena_alloc(&memory, s->used.outputs, sizeof *outputs);
    size_t count = 0;
    for (size_t word = 0; word < s->used.words; word += RECORD_HEAD + record_at(s, word)->length) {
        const record *r = record_at(s, word);
        for (size_t i = 0; r->code == RECORD_OUTPUTS && i < r->length; i++)
            outputs[count++] =
                arena_alloc(&memory, the_loom->kinds[s->values[r->payload[i]].kind].bytes, 1);
    }
    REQUIRE(count == s->used.outputs);
    (void)schedule_run(s, inputs, outputs, NULL, &(run_report){0});
    arena_clear(&memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!the_loom) make_loom();
    const tensor *const inputs[] = {rows};
    const bool rows_are_constants = checksum_bytes(0, data, size) % 2;
    schedule s = {0};
    tensor *bytes;
    REQUIRE(schedule_open(&s, the_loom) == OK);
    (void)schedule_merge(&s, data, size, NULL);
    if (schedule_append(&s, data, size / 4, rows_are_constants ? inputs : NULL) == OK) {
        REQUIRE(schedule_serialize(&s, &bytes) == OK);
        REQUIRE(schedule_merge(&s, bytes->data, tensor_bytes(bytes), NULL) == OK);
        tensor_release(bytes);
        run(&s, inputs);
    }
    schedule_close(&s);
    return 0;
}

/* Changes a word to a small number, or inserts a record. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    uint64_t state = seed;
    const size_t way = random_below(&state, 4), at = 4 * random_below(&state, size / 4 + 1);
    if (way == 0) return LLVMFuzzerMutate(data, size, capacity);
    uint32_t words[RECORD_HEAD + 4];
    for (size_t i = 0; i < COUNT_OF(words); i++) words[i] = (uint32_t)random_below(&state, 20);
    if (way == 1 && at + 4 <= size) return replace_bytes(data, size, capacity, at, 4, words, 4);
    words[1] %= 5;
    return replace_bytes(data, size, capacity, way == 2 ? at : size / 4 * 4, 0, words,
                         4 * (RECORD_HEAD + words[1]));
}
