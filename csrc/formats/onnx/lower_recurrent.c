/* Recurrent layers. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "formats/onnx/control.h"

enum { X, W, R, BIAS, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { MOST_ACTIVATIONS = 6 };

typedef struct activations {
    char names[MOST_ACTIVATIONS * sizeof "thresholdedrelu"];
    double alpha[MOST_ACTIVATIONS], beta[MOST_ACTIVATIONS];
    size_t count;
} activations;

static const struct {
    const char *name;
    int parameters;
    float alpha, beta;
} known_activations[] = {
    {"sigmoid", 0, 0, 0},           {"tanh", 0, 0, 0},       {"relu", 0, 0, 0},
    {"softsign", 0, 0, 0},          {"softplus", 0, 0, 0},   {"leakyrelu", 1, 0.01F, 0},
    {"thresholdedrelu", 1, 1, 0},   {"elu", 1, 1, 0},        {"affine", 2, 1, 0},
    {"hardsigmoid", 2, 0.2F, 0.5F}, {"scaledtanh", 2, 1, 1},
};

static double next_parameter(const onnx_attr *list, size_t *taken, bool takes, double fallback) {
    return takes && list && *taken < list->reals.count ? list->reals.items[(*taken)++] : fallback;
}

/* ONNX lists a parameter only for the activations that take one. */
static activations read_activations(call *c, size_t count, const char *fallback) {
    const onnx_attr *names = find_attr(c, "activations", ONNX_STRINGS);
    const onnx_attr *alphas = find_attr(c, "activation_alpha", ONNX_FLOATS);
    const onnx_attr *betas = find_attr(c, "activation_beta", ONNX_FLOATS);
    activations a = {.count = names ? min_size(names->texts.count, count) : 0};
    if (!a.count) (void)snprintf(a.names, sizeof a.names, "%s", fallback);
    size_t length = 0, alphas_taken = 0, betas_taken = 0;
    for (size_t i = 0; i < a.count; i++) {
        const char *name = symbol_text(names->texts.items[i]);
        size_t k = 0;
        while (k < COUNT_OF(known_activations) && strcasecmp(name, known_activations[k].name) != 0)
            k++;
        if (k == COUNT_OF(known_activations)) {
            REFUSE(c->g, NOT_IMPLEMENTED, "the activation '%.100s' is not supported", name);
            break;
        }
        length += (size_t)snprintf(a.names + length, sizeof a.names - length, "%s%s", i ? "," : "",
                                   known_activations[k].name);
        const int parameters = known_activations[k].parameters;
        a.alpha[i] =
            next_parameter(alphas, &alphas_taken, parameters > 0, known_activations[k].alpha);
        a.beta[i] = next_parameter(betas, &betas_taken, parameters > 1, known_activations[k].beta);
    }
    return a;
}

/* From ONNX's order of an LSTM's gates, i o f c, to OpenVINO's f i c o. A forget gate that is
 * coupled to the input gate is 1 - sigmoid(z), which is sigmoid(-z). */
static value *reorder_gates(graph *g, value *x, bool coupled) {
    const node *gates = emit_split(g, x, 1, 4);
    value *forget = coupled ? emit_unary(g, "Negative", gates->out[0]) : node_output(gates, 2);
    return CONCAT(g, 1, forget, gates->out[0], node_output(gates, 3), node_output(gates, 1));
}

/* ONNX has the biases of W, and then those of R. */
static value *merge_biases(graph *g, value *both, int64_t hidden, bool keeps_last_apart) {
    const node *halves = emit_split(g, both, 1, 2);
    value *of_w = node_output(halves, 0), *of_r = node_output(halves, 1),
          *sum = emit_add(g, of_w, of_r);
    if (!keeps_last_apart) return sum;
    return CONCAT(g, 1, slice_between(g, sum, 1, 0, -hidden),
                  slice_between(g, of_w, 1, -hidden, INT64_MAX),
                  slice_between(g, of_r, 1, -hidden, INT64_MAX));
}

static bool is_all_zero(const value *v) {
    const void *data;
    if (!value_is_constant(v) || value_fetch(v, &data) != OK) return false;
    for (size_t i = 0; i < value_count(v); i++)
        if (element_get_real(v->type, data, i) != 0) return false;
    return true;
}

typedef struct cell {
    int64_t gates;
    size_t states, activation_count;
    const char *activations;
} cell;

enum { FORWARD, REVERSE, BOTH_WAYS };

/* A layer with its operands as OpenVINO has them, batch first. */
typedef struct layer {
    int direction;
    int64_t ways, hidden;
    double clip;
    bool time_first, linear, coupled;
    value *x, *states[2], *lengths, *weights[3]; /* W, R and the bias */
} layer;

static layer read_layer(call *c, const cell *kind) {
    graph *g = c->g;
    value **in = c->in;
    layer l = {.direction = choice_attr(c, "direction", "forward|reverse|bidirectional"),
               .hidden = shape_dim(&in[R]->shape, 2),
               .clip = real_attr(c, "clip", 0),
               .time_first = !flag_attr(c, "layout", false),
               .linear = kind->gates == 3 && flag_attr(c, "linear_before_reset", false),
               .coupled = kind->gates == 4 && flag_attr(c, "input_forget", false)};
    l.ways = l.direction == BOTH_WAYS ? 2 : 1;
    if (l.hidden < 0 || find_attr(c, "hidden_size", ONNX_INT))
        l.hidden = need_count(c, "hidden_size");
    l.x = l.time_first ? TRANSPOSE(g, in[X], 1, 0, 2) : in[X];
    value *batch = dim_of(g, l.x, 0), *zero = scalar_like(g, l.x, 0);
    for (size_t i = 0; i < kind->states; i++) {
        value *given = in[INITIAL_H + i];
        if (given)
            l.states[i] = l.time_first ? TRANSPOSE(g, given, 1, 0, 2) : given;
        else
            l.states[i] = emit_expand(g, zero, CONCAT(g, 0, batch, INTS(g, l.ways, l.hidden)));
    }
    l.lengths = in[LENGTHS] ? in[LENGTHS] : emit_expand(g, dim_of(g, l.x, 1), batch);
    l.weights[0] = in[W];
    l.weights[1] = in[R];
    l.weights[2] = in[BIAS]
                       ? merge_biases(g, in[BIAS], l.hidden, l.linear)
                       : emit_expand(g, zero, INTS(g, l.ways, (kind->gates + l.linear) * l.hidden));
    for (size_t i = 0; kind->gates == 4 && i < 3; i++)
        l.weights[i] = reorder_gates(g, l.weights[i], l.coupled);
    return l;
}

/* Fills `out` with all the hidden states, and then the last of each state. */
static void emit_layer(call *c, const cell *kind, const layer *l, const activations *a,
                       value **out) {
    static const char *const directions[] = {"forward", "reverse", "bidirectional"};
    value *in[7] = {l->x, l->states[0], l->states[1]};
    size_t count = 1 + kind->states;
    in[count++] = l->lengths;
    for (size_t i = 0; i < 3; i++) in[count++] = l->weights[i];
    attr attrs[8] = {A_INT("hidden_size", l->hidden),
                     A_TEXT("direction", directions[l->direction]),
                     A_REAL("clip", l->clip),
                     A_TEXT("activations", a->names),
                     A_REALS("activations_alpha", a->alpha, a->count),
                     A_REALS("activations_beta", a->beta, a->count)};
    if (l->linear) attrs[6] = (attr)A_BOOL("linear_before_reset", true);
    const node *n = emit(c->g, c->row->target, in, count, attrs);
    for (size_t i = 0; i <= kind->states; i++) out[i] = node_output(n, i);
}

static value *gate(graph *g, const layer *l, const char *op, value *sum, value *peephole,
                   value *state) {
    if (peephole) sum = emit_add(g, sum, emit_multiply(g, peephole, state));
    return emit_unary(g, op, l->clip > 0 ? emit_clamp(g, sum, -l->clip, l->clip) : sum);
}

static void fill_peephole_step(const loop_body *body, const void *context) {
    enum { PROJECTED, RECURRENT, PEEPS, ENDS };
    const layer *l = context;
    graph *g = body->scope->g;
    const item *given = body->given;
    value *h = body->carried[0].tensor, *state = body->carried[1].tensor;
    value *sum = emit_add(g, emit_gather(g, given[PROJECTED].tensor, body->iteration, 1),
                          emit_matmul(g, h, given[RECURRENT].tensor, false, true));
    const node *sums = emit_split(g, sum, 1, 4), *peeps = emit_split(g, given[PEEPS].tensor, 0, 3);
    value *admit = gate(g, l, "Sigmoid", node_output(sums, 1), node_output(peeps, 0), state);
    value *keep = l->coupled
                      ? emit_subtract(g, scalar_like(g, admit, 1), admit)
                      : gate(g, l, "Sigmoid", node_output(sums, 0), node_output(peeps, 2), state);
    value *next =
        emit_add(g, emit_multiply(g, keep, state),
                 emit_multiply(g, admit, gate(g, l, "Tanh", node_output(sums, 2), NULL, NULL)));
    value *y =
        emit_multiply(g, gate(g, l, "Sigmoid", node_output(sums, 3), node_output(peeps, 1), next),
                      emit_unary(g, "Tanh", next));
    value *running = emit_binary(g, "Less", body->iteration, given[ENDS].tensor);
    body->results[1].tensor = emit_select(g, running, y, h);
    body->results[2].tensor = emit_select(g, running, next, state);
    body->results[3].tensor = emit_select(g, running, y, scalar_like(g, y, 0));
}

static value *in_step_order(graph *g, const layer *l, int64_t way, value *x) {
    if (way == 0 && l->direction != REVERSE) return x;
    return EMIT_WITH(g, "ReverseSequence", ATTRS(A_INT("batch_axis", 0), A_INT("seq_axis", 1)), x,
                     l->lengths);
}

/* OpenVINO's LSTM has no peepholes, so this one is a loop for each direction. */
static void emit_peephole_layer(call *c, const layer *l, value **out) {
    graph *g = c->g;
    for (int64_t way = 0; way < l->ways; way++) {
        value *index = graph_add_int(g, way), *own[3];
        for (size_t i = 0; i < 3; i++) own[i] = emit_gather(g, l->weights[i], index, 0);
        value *projected = emit_matmul(g, in_step_order(g, l, way, l->x), own[0], false, true);
        const item given[] = {{.tensor = emit_add(g, projected, own[2])},
                              {.tensor = own[1]},
                              {.tensor = emit_gather(g, c->in[PEEPHOLES], index, 0)},
                              {.tensor = append_axes(g, emit_convert(g, l->lengths, I64), 1)}};
        const item states[] = {{.tensor = emit_gather(g, l->states[0], index, 1)},
                               {.tensor = emit_gather(g, l->states[1], index, 1)}};
        item results[3];
        emit_loop(c,
                  &(loop_spec){.trips = dim_of(g, l->x, 1),
                               .carried = states,
                               .given = given,
                               .carried_count = 2,
                               .given_count = 4,
                               .collected_count = 1,
                               .fill = fill_peephole_step,
                               .context = l},
                  results);
        value *parts[] = {in_step_order(g, l, way, TRANSPOSE(g, results[2].tensor, 1, 0, 2)),
                          results[0].tensor, results[1].tensor};
        for (size_t i = 0; i < 3; i++) {
            value *part = emit_unsqueeze(g, parts[i], 1);
            out[i] = way ? CONCAT(g, 1, out[i], part) : part;
        }
    }
}

/* Whether each direction has the activations in `usual`. */
static bool are_usual(const activations *a, const char *usual) {
    const size_t length = strlen(usual);
    return strncmp(a->names, usual, length) == 0 &&
           (!a->names[length] || strcmp(a->names + length + 1, usual) == 0);
}

static value *lower_recurrent(call *c, const cell *kind) {
    graph *g = c->g;
    const layer l = read_layer(c, kind);
    const activations a =
        read_activations(c, kind->activation_count * (size_t)l.ways, kind->activations);
    const bool peeps = c->in[PEEPHOLES] && !is_all_zero(c->in[PEEPHOLES]);
    if ((peeps || l.coupled) && !are_usual(&a, kind->activations))
        return REFUSE(g, NOT_IMPLEMENTED,
                      "peepholes and input_forget need the default activations");
    value *out[3] = {0};
    if (peeps)
        emit_peephole_layer(c, &l, out);
    else
        emit_layer(c, kind, &l, &a, out);
    for (size_t i = 1; i <= kind->states; i++) {
        if (c->in[LENGTHS]) /* a row of no steps has no last output, and gets zeros */
            out[i] = emit_select(g, append_axes(g, emit_with_scalar(g, "Equal", l.lengths, 0), 2),
                                 scalar_like(g, out[i], 0), out[i]);
        set_output(c, i, l.time_first ? TRANSPOSE(g, out[i], 1, 0, 2) : out[i]);
    }
    return l.time_first ? TRANSPOSE(g, out[0], 2, 1, 0, 3) : TRANSPOSE(g, out[0], 0, 2, 1, 3);
}

static value *lower_lstm(call *c) {
    return lower_recurrent(c, &(cell){4, 2, 3, "sigmoid,tanh,tanh"});
}

static value *lower_gru(call *c) { return lower_recurrent(c, &(cell){3, 1, 2, "sigmoid,tanh"}); }

static value *lower_rnn(call *c) { return lower_recurrent(c, &(cell){1, 1, 1, "tanh"}); }

const lowering recurrent_lowerings[] = {
    {"GRU", lower_gru, 3, 6, "GRUSequence", 0},
    {"LSTM", lower_lstm, 3, 8, "LSTMSequence", 0},
    {"RNN", lower_rnn, 3, 6, "RNNSequence", 0},
    {0},
};
