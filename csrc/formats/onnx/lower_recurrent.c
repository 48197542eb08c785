/* LSTM, GRU and RNN. */
#include <stdio.h>
#include <strings.h>

#include "formats/onnx/lowering.h"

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

/* From ONNX's order of an LSTM's gates, i o f c, to OpenVINO's f i c o. */
static value *reorder_gates(graph *g, value *x) {
    const node *gates = emit_split(g, x, 1, 4);
    return CONCAT(g, 1, node_output(gates, 2), node_output(gates, 0), node_output(gates, 3),
                  node_output(gates, 1));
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

static value *lower_recurrent(call *c, const cell *kind) {
    static const char *const directions[] = {"forward", "reverse", "bidirectional"};
    graph *g = c->g;
    value **in = c->in;
    const int direction = choice_attr(c, "direction", "forward|reverse|bidirectional");
    const int64_t ways = direction == 2 ? 2 : 1;
    int64_t hidden = shape_dim(&in[R]->shape, 2);
    if (hidden == UNKNOWN || find_attr(c, "hidden_size", ONNX_INT))
        hidden = need_count(c, "hidden_size");
    const bool time_first = !flag_attr(c, "layout", false);
    const bool linear = kind->gates == 3 && flag_attr(c, "linear_before_reset", false);
    const activations a =
        read_activations(c, kind->activation_count * (size_t)ways, kind->activations);

    value *x = time_first ? TRANSPOSE(g, in[X], 1, 0, 2) : in[X], *batch = dim_of(g, x, 0);
    value *zero = scalar_like(g, x, 0), *inputs[7] = {x};
    size_t count = 1;
    for (size_t i = 0; i < kind->states; i++) {
        value *state = in[INITIAL_H + i];
        inputs[count++] = !state ? emit_expand(g, zero, CONCAT(g, 0, batch, INTS(g, ways, hidden)))
                          : time_first ? TRANSPOSE(g, state, 1, 0, 2)
                                       : state;
    }
    inputs[count++] = in[LENGTHS] ? in[LENGTHS] : emit_expand(g, dim_of(g, x, 1), batch);
    value *bias = in[BIAS] ? merge_biases(g, in[BIAS], hidden, linear)
                           : emit_expand(g, zero, INTS(g, ways, (kind->gates + linear) * hidden));
    value *weights[] = {in[W], in[R], bias};
    for (size_t i = 0; i < 3; i++)
        inputs[count++] = kind->gates == 4 ? reorder_gates(g, weights[i]) : weights[i];

    attr attrs[8] = {A_INT("hidden_size", hidden),
                     A_TEXT("direction", directions[direction]),
                     A_REAL("clip", real_attr(c, "clip", 0)),
                     A_TEXT("activations", a.names),
                     A_REALS("activations_alpha", a.alpha, a.count),
                     A_REALS("activations_beta", a.beta, a.count)};
    if (linear) attrs[6] = (attr)A_BOOL("linear_before_reset", true);
    const node *n = emit(g, c->row->target, inputs, count, attrs);
    for (size_t i = 1; i <= kind->states; i++)
        set_output(c, i, time_first ? TRANSPOSE(g, node_output(n, i), 1, 0, 2) : node_output(n, i));
    return time_first ? TRANSPOSE(g, n->out[0], 2, 1, 0, 3) : TRANSPOSE(g, n->out[0], 0, 2, 1, 3);
}

static value *lower_lstm(call *c) {
    if (c->in[PEEPHOLES] && !is_all_zero(c->in[PEEPHOLES]))
        return REFUSE(c->g, NOT_IMPLEMENTED, "peepholes are not supported");
    if (flag_attr(c, "input_forget", false))
        return REFUSE(c->g, NOT_IMPLEMENTED, "coupled input and forget gates are not supported");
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
