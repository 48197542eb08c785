/* Activations as nodes, and as attributes of the fused ops that apply them. */
#pragma once

#include "graph/graph.h"
#include "kernels/activation.h"

/* Whether `n` applies an activation to its input 0, which is f32, and keeps its shape. */
bool activation_of_node(const node *n, activation *out);

/* Three entries for a schema or an attribute list. */
#define A_ACTIVATION(kind, alpha, beta) \
    A_INT("activation", kind), A_REAL("activation_alpha", alpha), A_REAL("activation_beta", beta)

/* The activation in the attributes of a fused node. */
activation attr_activation(const node *n);
