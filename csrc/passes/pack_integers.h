#pragma once

#include "graph/graph.h"

/* Whether `n` widens weights that the pass reads as bytes, so that folding it would be waste. */
bool pack_integers_reads(const node *n);

/* The weights of a depthwise convolution with their channels along axis 0, from before any Reshape
 * into groups; or NULL for any other node. */
const value *depthwise_weights(const node *n);
