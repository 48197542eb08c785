#include "ops/recurrent.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { MOST_HIDDEN = 1 << 24, FORWARD = 0, BIDIRECTIONAL = 2 };

typedef struct cell_family {
    cell_type type;
    size_t gates, states, functions;
} cell_family;

static const cell_family lstm = {CELL_LSTM, 4, 2, 3}, gru = {CELL_GRU, 3, 1, 2},
                         rnn = {CELL_RNN, 1, 1, 1};

/* ONNX's names, with its default parameters. */
static const struct {
    const char *name;
    float alpha, beta;
} known_functions[GATE_KIND_COUNT] = {
    [GATE_SIGMOID] = {"sigmoid", 0, 0},
    [GATE_TANH] = {"tanh", 0, 0},
    [GATE_RELU] = {"relu", 0, 0},
    [GATE_AFFINE] = {"affine", 1, 0},
    [GATE_LEAKY_RELU] = {"leakyrelu", 0.01f, 0},
    [GATE_THRESHOLDED_RELU] = {"thresholdedrelu", 1, 0},
    [GATE_SCALED_TANH] = {"scaledtanh", 1, 1},
    [GATE_HARD_SIGMOID] = {"hardsigmoid", 0.2f, 0.5f},
    [GATE_ELU] = {"elu", 1, 0},
    [GATE_SOFT_SIGN] = {"softsign", 0, 0},
    [GATE_SOFT_PLUS] = {"softplus", 0, 0},
};

static const cell_family *family_of(const node *n) { return n->op->data; }
static bool is_packed(const node *n) { return n->op->flags & OP_INTERNAL; }
/* The lengths follow the states, and the weights follow them. */
static size_t lengths_input(const node *n) { return 1 + family_of(n)->states; }

static float parameter(const node *n, const char *name, size_t index, float fallback) {
    const attr *list = node_attr(n, name);
    return index < list->count ? (float)list->reals[index] : fallback;
}

static ov_status_e find_function(const char *name, size_t length, gate_kind *out) {
    for (int kind = 0; kind < GATE_KIND_COUNT; kind++) {
        const char *known = known_functions[kind].name;
        *out = (gate_kind)kind;
        if (strlen(known) == length && strncasecmp(known, name, length) == 0) return OK;
    }
    return fail(NOT_IMPLEMENTED, "there is no activation called '%.*s'", (int)min_size(length, 100),
                name);
}

static ov_status_e read_functions(const node *n, recurrence *r) {
    const size_t each = family_of(n)->functions;
    const char *text = attr_text(n, "activations");
    size_t count = 0;
    for (; count < each * r->directions; count++) {
        text += strspn(text, ", ");
        if (!*text) break;
        const size_t length = strcspn(text, ", ");
        gate_kind kind;
        TRY(find_function(text, length, &kind));
        r->cells[count / each].functions[count % each] = (gate_function){
            kind, parameter(n, "activations_alpha", count, known_functions[kind].alpha),
            parameter(n, "activations_beta", count, known_functions[kind].beta)};
        text += length;
    }
    if (!count || count % each)
        return fail(PARAMETER_MISMATCH, "it has %zu activations, expected %zu for each direction",
                    count, each);
    if (count == each) r->cells[1] = r->cells[0];
    return OK;
}

/* What the attributes alone say. */
static ov_status_e read_attributes(const node *n, recurrence *r) {
    const cell_family *family = family_of(n);
    const int64_t hidden = attr_int(n, "hidden_size");
    if (hidden < 1 || hidden > MOST_HIDDEN)
        return fail(PARAMETER_MISMATCH, "hidden_size is %" PRId64 ", expected 1 to %d", hidden,
                    MOST_HIDDEN);
    const int direction = attr_choice(n, "direction");
    const double clip = attr_real(n, "clip");
    *r = (recurrence){
        .type = family->type,
        .linear_before_reset = family == &gru && attr_bool(n, "linear_before_reset"),
        .reverse = direction != FORWARD,
        .directions = direction == BIDIRECTIONAL ? 2 : 1,
        .gates = family->gates,
        .hidden = (size_t)hidden,
    };
    r->cells[0] = r->cells[1] =
        (cell){.width = round_up(r->hidden, 16), .clip = clip > 0 ? (float)clip : INFINITY};
    return read_functions(n, r);
}

ov_status_e recurrence_of_node(const node *n, recurrence *out) {
    TRY(read_attributes(n, out));
    const value *holder = n->in[is_packed(n) ? 0 : lengths_input(n) + 1];
    out->features = (size_t)shape_dim(&holder->shape, 2);
    return OK;
}

/* Checks an input against `expected`, and fills in the dimensions that were not known there. */
static ov_status_e expect(const node *n, size_t index, const char *name, shape *expected) {
    const value *v = n->in[index];
    if (index == lengths_input(n) ? !type_is_integer(v->type) : v->type != n->in[0]->type)
        return fail(PARAMETER_MISMATCH, "%s is %s, expected %s", name, type_name(v->type),
                    index == lengths_input(n) ? "integers" : type_name(n->in[0]->type));
    if (!shape_compatible(&v->shape, expected))
        return fail(PARAMETER_MISMATCH, "%s has shape %s, expected %s", name, SHAPE_TEXT(&v->shape),
                    SHAPE_TEXT(expected));
    for (int i = 0; i < v->shape.rank; i++)
        if (expected->dims[i] == UNKNOWN) expected->dims[i] = v->shape.dims[i];
    return OK;
}

static ov_status_e check_weights(const node *n, recurrence *r, int64_t features) {
    const size_t first = lengths_input(n) + 1;
    if (is_packed(n)) {
        size_t count = 0;
        r->features = (size_t)features;
        const bool known = features != UNKNOWN && recurrence_packed_count(r, &count);
        return expect(n, first, "the packed weights", &SHAPE(known ? (int64_t)count : UNKNOWN));
    }
    const int64_t directions = (int64_t)r->directions, hidden = (int64_t)r->hidden;
    const int64_t rows = (int64_t)r->gates * hidden;
    TRY(expect(n, first, "W", &SHAPE(directions, rows, features)));
    TRY(expect(n, first + 1, "R", &SHAPE(directions, rows, hidden)));
    return expect(n, first + 2, "B", &SHAPE(directions, (int64_t)recurrence_biases(r) * hidden));
}

static ov_status_e infer(node *n) {
    if (!type_is_real(n->in[0]->type))
        return fail(PARAMETER_MISMATCH, "X is %s, expected reals", type_name(n->in[0]->type));
    recurrence r;
    TRY(read_attributes(n, &r));
    shape x = SHAPE(UNKNOWN, UNKNOWN, UNKNOWN);
    TRY(expect(n, 0, "X", &x));
    shape state = SHAPE(x.dims[0], (int64_t)r.directions, (int64_t)r.hidden);
    for (size_t i = 1; i < lengths_input(n); i++)
        TRY(expect(n, i, i == 1 ? "the initial H" : "the initial C", &state));
    TRY(expect(n, lengths_input(n), "sequence_lengths", &SHAPE(state.dims[0])));
    TRY(check_weights(n, &r, x.dims[2]));
    n->out[0]->shape = SHAPE(state.dims[0], state.dims[1], x.dims[1], state.dims[2]);
    for (size_t i = 1; i < n->out_count; i++) n->out[i]->shape = state;
    return OK;
}

static ov_status_e prepare(step *s) {
    const node *n = s->node;
    recurrence *r = step_alloc(s, 1, sizeof *r);
    if (!r) return fail_no_memory();
    TRY(recurrence_of_node(n, r));
    r->batch = (size_t)n->in[0]->shape.dims[0];
    r->time = (size_t)n->in[0]->shape.dims[1];
    size_t packed_count;
    if (!recurrence_packed_count(r, &packed_count)) return fail_no_memory();
    s->scratch_size = recurrence_plan(r, s->threads);
    if (!is_packed(n)) s->scratch_size += packed_count * sizeof(float);
    s->params = r;
    return OK;
}

static ov_status_e run(const step *s) {
    const recurrence *r = s->params;
    const size_t lengths = lengths_input(s->node);
    const bool has_memory = r->type == CELL_LSTM;
    recurrence_data data = {
        .x = s->in[0],
        .states = {s->in[1], has_memory ? s->in[2] : NULL},
        .packed = s->in[lengths + 1],
        .lengths = s->in[lengths],
        .length_type = s->node->in[lengths]->type,
        .y = s->out[0],
        .last_states = {s->out[1], has_memory ? s->out[2] : NULL},
        .scratch = s->scratch,
    };
    size_t packed_count;
    if (!is_packed(s->node) && recurrence_packed_count(r, &packed_count)) {
        recurrence_pack(r, s->in[lengths + 1], s->in[lengths + 2], s->in[lengths + 3], s->scratch);
        data.packed = s->scratch;
        data.scratch = (float *)s->scratch + packed_count;
    }
    return recurrence_run(r, &data, s->threads);
}

#define COMMON_ATTRS(functions)                                                      \
    A_CHOICE("direction", "forward", "forward|reverse|bidirectional"),               \
        A_REQUIRED("hidden_size", ATTR_INT), A_TEXT("activations", functions),       \
        A_REALS("activations_alpha", NULL, 0), A_REALS("activations_beta", NULL, 0), \
        A_REAL("clip", 0)

static const attr lstm_attrs[] = {COMMON_ATTRS("sigmoid, tanh, tanh"), {0}};
static const attr gru_attrs[] = {
    COMMON_ATTRS("sigmoid, tanh"), A_BOOL("linear_before_reset", false), {0}};
static const attr rnn_attrs[] = {COMMON_ATTRS("tanh"), {0}};

#define RECURRENT_OP(text, family, states, weights, more_flags)                                   \
    {                                                                                             \
        .name = (text), .opset = 5, .min_inputs = 2 + (states) + (weights),                       \
        .max_inputs = 2 + (states) + (weights), .outputs = 1 + (states), .attrs = family##_attrs, \
        .flags = OP_SKIPS_UNUSED | OP_COSTLY | (more_flags), .native_types = TYPE_BIT(F32),       \
        .data = &(family), .infer = infer, .prepare = prepare, .run = run                         \
    }

OP_DEFINE(op_lstm_sequence) = RECURRENT_OP("LSTMSequence", lstm, 2, 3, 0);
OP_DEFINE(op_gru_sequence) = RECURRENT_OP("GRUSequence", gru, 1, 3, 0);
OP_DEFINE(op_rnn_sequence) = RECURRENT_OP("RNNSequence", rnn, 1, 3, 0);
OP_DEFINE(op_packed_lstm) = RECURRENT_OP("PackedLSTM", lstm, 2, 1, OP_INTERNAL);
OP_DEFINE(op_packed_gru) = RECURRENT_OP("PackedGRU", gru, 1, 1, OP_INTERNAL);
OP_DEFINE(op_packed_rnn) = RECURRENT_OP("PackedRNN", rnn, 1, 1, OP_INTERNAL);
