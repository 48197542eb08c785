/* Between passes_run and the lists of passes. */
#pragma once

#include "passes/pass.h"

MUST_USE ov_status_e passes_at_compile(graph **g, pass_context *context);
MUST_USE ov_status_e passes_at_plan(graph **g, pass_context *context);

/* Runs one pass, unless the context rules it out or the graph gives it nothing to do. */
MUST_USE ov_status_e pass_apply(const pass_def *pass, graph **g, pass_context *context);
