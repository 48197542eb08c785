/* What compiling may cost: a fixed amount, and more in proportion to the model's own weights. So a
 * small file cannot make it take gigabytes or minutes. */
#pragma once

#include "passes/pass.h"

/* Runs the AT_COMPILE passes. Folding leaves to run time what the budget does not cover; any other
 * pass that exceeds it fails. */
MUST_USE ov_status_e passes_run_on_budget(graph **g, pass_context *context);
