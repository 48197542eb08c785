/* Reading arithmetic out of a graph, whatever order and grouping an exporter gave it. */
#pragma once

#include "graph/rewrite.h"

/* Whether two numbers agree as well as constants that were typed in, or kept in f32, do. */
bool nearly_equal(double a, double b);

/* Whether broadcasting `operand` against `x` is sure to leave the shape of `x` as it is. */
bool keeps_shape(const value *x, const value *operand);

/* Whether input `index` of a binary node is a known number that leaves the other's shape alone. */
bool scalar_operand(const node *n, size_t index, double *out);

/* v = scale * base + shift */
typedef struct affine_form {
    const value *base;
    double scale, shift;
} affine_form;

/* Looks through sums and products with scalars, but not past `stop`, which may be NULL. */
affine_form match_affine(const value *v, const value *stop);

enum { MOST_FACTORS = 4 };

typedef struct product_form {
    double coefficient;
    size_t count;
    struct factor {
        const value *value;
        bool divides;
    } factors[MOST_FACTORS];
} product_form;

/* The factors of an f32 Multiply or Divide, and of those among its operands that nothing else
 * reads. Fails if there are too many. */
bool match_product(const node *n, product_form *out);

/* x * factor, or x itself. */
value *scaled_by(graph *g, value *x, double factor);

enum { MOST_FOLDED = 1 << 16 };

static inline bool is_small_constant(const value *v) {
    return value_is_constant(v) && value_count(v) <= MOST_FOLDED;
}

/* Output 0 of a node as a constant, if it and the node's inputs are small constants; else `v`. */
value *as_constant(value *v);
