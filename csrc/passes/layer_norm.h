#pragma once

#include "ops/axes.h"

/* Whether a LayerNorm can normalise `x` over these axes. */
bool layer_norm_fits(const value *x, axis_set axes);
/* A LayerNorm with no scale or shift yet. */
value *layer_norm_plain(graph *g, value *x, double epsilon, bool centered);
