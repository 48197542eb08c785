/* Where our ops allow more than OpenVINO's. */
#pragma once

#include "graph/graph.h"

/* The version of a layer that OpenVINO would run with other results. It refuses this one. */
#define OWN_VERSION "pyov1"

bool dialect_is_own(const node *n);

/* A copy of `g`, but not of its bodies, that spells out the defaults which OpenVINO lacks. */
MUST_USE ov_status_e dialect_spell_out(const graph *g, graph **out);
