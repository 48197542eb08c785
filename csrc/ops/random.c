/* RandomUniform and Multinomial. With both seeds 0, every run is seeded by the system. Otherwise a
 * request's runs give one fixed series of tensors, the first being TensorFlow's or PyTorch's. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/random.h>

#include "kernels/signal_kernels.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { TWISTER_WORDS = 624, TWISTER_SHIFT = 397 };

/* Random words, from Philox or from the Mersenne Twister. */
typedef struct generator {
    bool twisted;
    uint64_t key, stream, counter;
    size_t used, count;
    uint32_t words[TWISTER_WORDS], state[TWISTER_WORDS];
} generator;

static ov_status_e generator_start(const step *s, bool twisted, generator *g) {
    uint64_t seeds[] = {(uint64_t)attr_int(s->node, "global_seed"),
                        (uint64_t)attr_int(s->node, "op_seed")};
    if (!seeds[0] && !seeds[1] && getentropy(seeds, sizeof seeds) != 0)
        return fail(GENERAL_ERROR, "the system gave no random seed: error %d", errno);
    const uint64_t runs = s->series->runs++;
    g->twisted = twisted;
    g->key = seeds[0];
    g->stream = seeds[1];
    g->counter = s->series->numbers * 256;
    s->series->numbers += value_count(s->node->out[0]);
    g->used = g->count = 0;
    g->state[0] = (uint32_t)(seeds[0] + runs * 0x9E3779B9U);
    for (uint32_t i = 1; twisted && i < TWISTER_WORDS; i++)
        g->state[i] = 1812433253U * (g->state[i - 1] ^ g->state[i - 1] >> 30) + i;
    return OK;
}

HOT static void refill(generator *g) {
    g->used = 0;
    g->count = g->twisted ? TWISTER_WORDS : PHILOX_WORDS;
    if (!g->twisted) {
        signal_kernels_get()->philox(g->key, g->stream, g->counter, g->words);
        g->counter += PHILOX_BLOCKS;
        return;
    }
    for (size_t i = 0; i < TWISTER_WORDS; i++) {
        uint32_t x =
            (g->state[i] & 0x80000000U) | (g->state[(i + 1) % TWISTER_WORDS] & 0x7FFFFFFFU);
        x = g->state[i] =
            g->state[(i + TWISTER_SHIFT) % TWISTER_WORDS] ^ x >> 1 ^ (x & 1) * 0x9908B0DFU;
        x ^= x >> 11;
        x ^= x << 7 & 0x9D2C5680U;
        x ^= x << 15 & 0xEFC60000U;
        g->words[i] = x ^ x >> 18;
    }
}

static inline uint32_t next_word(generator *g) {
    if (g->used == g->count) refill(g);
    return g->words[g->used++];
}

static uint64_t next_long(generator *g, bool high_first) {
    const uint64_t first = next_word(g), second = next_word(g);
    return high_first ? first << 32 | second : second << 32 | first;
}

/* A multiple of 2^-bits in [0, 1). */
static inline double next_fraction(generator *g, int bits) {
    const uint64_t steps = UINT64_C(1) << bits;
    return (double)(int64_t)((bits > 32 ? next_long(g, true) : next_word(g)) & (steps - 1)) /
           (double)steps;
}

static ov_status_e random_uniform_infer(node *n) {
    const element_type type = attr_type(n, "output_type");
    if (!type_in(type, TYPE_BIT(F16) | TYPE_BIT(BF16) | TYPE_BIT(F32) | TYPE_BIT(F64) |
                           TYPE_BIT(I32) | TYPE_BIT(I64)))
        return fail(PARAMETER_MISMATCH,
                    "expected f16, bf16, f32, f64, i32 or i64 for output_type, got %s",
                    type_name(type));
    for (size_t i = 1; i < 3; i++)
        if (!type_in(n->in[i]->type, TYPES_INTEGER | TYPES_REAL) ||
            (shape_is_static(&n->in[i]->shape) && value_count(n->in[i]) != 1))
            return fail(PARAMETER_MISMATCH, "expected one number for each bound, got %s %s",
                        type_name(n->in[i]->type), SHAPE_TEXT(&n->in[i]->shape));
    n->out[0]->type = type;
    return int_list_read_shape(n->in[0], "shape", &n->out[0]->shape);
}

static ov_status_e uniform_integers(const step *s, generator *g) {
    const value *y = s->node->out[0];
    const int64_t low = element_get_int(s->node->in[1]->type, s->in[1], 0);
    const int64_t high = element_get_int(s->node->in[2]->type, s->in[2], 0);
    if (low >= high)
        return fail(PARAMETER_MISMATCH,
                    "expected a minimum below the maximum, got %" PRId64 " and %" PRId64, low,
                    high);
    const uint64_t range = (uint64_t)high - (uint64_t)low;
    const bool wide = y->type == I64 && (!g->twisted || range > UINT32_MAX);
    for (size_t i = 0, count = value_count(y); i < count; i++)
        element_set_int(
            y->type, s->out[0], i,
            (int64_t)((uint64_t)low + (wide ? next_long(g, g->twisted) : next_word(g)) % range));
    return OK;
}

HOT static ov_status_e random_uniform_run(const step *s) {
    const value *y = s->node->out[0];
    generator g;
    TRY(generator_start(s, attr_choice(s->node, "alignment") == 1, &g));
    if (type_is_integer(y->type)) return uniform_integers(s, &g);
    const double low = element_get_real(s->node->in[1]->type, s->in[1], 0);
    const double high = element_get_real(s->node->in[2]->type, s->in[2], 0);
    if (!(low <= high))
        return fail(PARAMETER_MISMATCH, "expected a minimum below the maximum, got %g and %g", low,
                    high);
    const int bits = (y->type == F64   ? 52
                      : y->type == F32 ? 23
                      : y->type == F16 ? 10
                                       : 7) +
                     g.twisted;
    const size_t count = value_count(y);
    if (y->type != F32) {
        for (size_t i = 0; i < count; i++)
            element_set_real(y->type, s->out[0], i, next_fraction(&g, bits) * (high - low) + low);
        return OK;
    }
    const uint32_t mask = (1U << bits) - 1;
    const float unit = 1 / (float)(mask + 1), start = (float)low, range = (float)high - start;
    for (size_t first = 0; first < count; first += g.count) {
        refill(&g);
        float numbers[TWISTER_WORDS];
        const size_t whole = g.count & ~(size_t)15; /* all of them, but seen to fill vectors */
        for (size_t i = 0; i < whole; i++)
            numbers[i] = (float)(int32_t)(g.words[i] & mask) * unit * range + start;
        memcpy((float *)s->out[0] + first, numbers,
               min_size(g.count, count - first) * sizeof *numbers);
    }
    return OK;
}

OP_DEFINE(op_random_uniform) = {
    .name = "RandomUniform",
    .opset = 8,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_REQUIRED("output_type", ATTR_TYPE), A_INT("op_seed", 0),
                    A_INT("global_seed", 0),
                    A_CHOICE("alignment", "tensorflow", "tensorflow|pytorch")),
    .flags = OP_RANDOM,
    .shape_inputs = INPUT(0),
    .infer = random_uniform_infer,
    .run = random_uniform_run,
};

static ov_status_e multinomial_infer(node *n) {
    int64_t samples;
    if (!type_is_real(n->in[0]->type))
        return fail(PARAMETER_MISMATCH, "expected real probabilities, got %s",
                    type_name(n->in[0]->type));
    TRY(expect_rank(n->in[0], "probabilities", 2, 2));
    TRY(int_read_length(n->in[1], "number of samples", &samples));
    n->out[0]->shape = SHAPE(shape_dim(&n->in[0]->shape, 0), samples);
    return set_index_type(n, 0, "convert_type");
}

/* The weights are the leaves of a tree of sums, so that drawing and removing one are both quick. */
static size_t tree_leaves(const node *n) {
    size_t leaves = 1;
    while (leaves < (size_t)n->in[0]->shape.dims[1]) leaves *= 2;
    return leaves;
}

static ov_status_e multinomial_prepare(step *s) {
    s->scratch_size = 2 * tree_leaves(s->node) * sizeof(double);
    return OK;
}

HOT static ov_status_e build_tree(const step *s, size_t row, size_t leaves, double *tree) {
    const element_type type = s->node->in[0]->type;
    const size_t classes = (size_t)s->node->in[0]->shape.dims[1];
    const bool logarithms = attr_bool(s->node, "log_probs");
    double *weights = tree + leaves, largest = -INFINITY;
    for (size_t i = 0; i < classes; i++) {
        weights[i] = element_get_real(type, s->in[0], row * classes + i);
        if (!(weights[i] < INFINITY) || (!logarithms && weights[i] < 0))
            return fail(PARAMETER_MISMATCH, "expected probabilities, got %g in row %zu", weights[i],
                        row);
        if (weights[i] > largest) largest = weights[i];
    }
    for (size_t i = 0; logarithms && i < classes; i++) weights[i] = exp(weights[i] - largest);
    for (size_t i = classes; i < leaves; i++) weights[i] = 0;
    for (size_t i = leaves - 1; i > 0; i--) tree[i] = tree[2 * i] + tree[2 * i + 1];
    return OK;
}

HOT static size_t draw(generator *g, size_t leaves, bool replaces, double *tree) {
    double rest = next_fraction(g, 53) * tree[1];
    size_t at = 1;
    while (at < leaves) {
        at *= 2;
        if (rest >= tree[at] && tree[at + 1] > 0) rest -= tree[at++];
    }
    if (!replaces) {
        tree[at] = 0;
        for (size_t i = at / 2; i > 0; i /= 2) tree[i] = tree[2 * i] + tree[2 * i + 1];
    }
    return at - leaves;
}

HOT static ov_status_e multinomial_run(const step *s) {
    const value *y = s->node->out[0];
    const size_t samples = (size_t)y->shape.dims[1], leaves = tree_leaves(s->node);
    const bool replaces = attr_bool(s->node, "with_replacement");
    double *tree = s->scratch;
    generator g;
    TRY(generator_start(s, false, &g));
    for (size_t row = 0; row < (size_t)y->shape.dims[0]; row++) {
        TRY(build_tree(s, row, leaves, tree));
        for (size_t i = 0; i < samples; i++) {
            if (!(tree[1] > 0))
                return fail(PARAMETER_MISMATCH,
                            "expected %zu classes that can be drawn in row %zu, got %zu",
                            replaces ? 1 : samples, row, i);
            element_set_int(y->type, s->out[0], row * samples + i,
                            (int64_t)draw(&g, leaves, replaces, tree));
        }
    }
    return OK;
}

OP_DEFINE(op_multinomial) = {
    .name = "Multinomial",
    .opset = 13,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_TYPE("convert_type", I64), A_BOOL("with_replacement", true),
                    A_BOOL("log_probs", false), A_INT("global_seed", 0), A_INT("op_seed", 0)),
    .flags = OP_RANDOM,
    .shape_inputs = INPUT(1),
    .infer = multinomial_infer,
    .prepare = multinomial_prepare,
    .run = multinomial_run,
};
