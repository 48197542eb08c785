/* Models with strings for inputs and outputs. Ops can only move strings, so the optimised graph
 * works on their numbers: the inputs' strings count from 1, and 0 is the empty string. */
#pragma once

#include "runtime/request.h"

static inline element_type string_stand_in(element_type type) {
    return type == STRING ? I64 : type;
}

bool string_ports_exist(const graph *g);
/* Refuses a graph that does more with strings than move them. */
MUST_USE ov_status_e string_ports_check(const graph *g);

typedef ov_status_e (*run_fn)(request *r, tensor *const *inputs, tensor *const *outputs);
/* Calls `run` with numbers in the place of strings, and then looks up the outputs' strings. */
MUST_USE ov_status_e string_ports_run(request *r, run_fn run, tensor *const *inputs,
                                      tensor *const *outputs);
