/* The variables of a request. After its public ports, an optimised graph has two inputs for each
 * variable (its value, and whether that is still the initial one) and one output (its next value).
 */
#pragma once

#include "base/tensor.h"
#include "graph/rewrite.h"

/* Takes the place of rewrite_nodes and of adding the outputs, once the public inputs are mapped. */
void state_rewrite(rewrite *r);

/* Whether `optimized` has just the ports that the variables of `source` add. */
bool state_has_ports(const graph *source, const graph *optimized);

typedef struct request_state request_state;
struct executor;

/* Gives NULL if `source`, which must outlive the state, has no variables. */
MUST_USE ov_status_e state_create(const graph *source, request_state **out);
void state_free(request_state *s);

/* Runs on tensors for the public ports. The variables change only if that succeeds. */
MUST_USE ov_status_e state_run(request_state *s, struct executor *e, tensor *const *inputs,
                               tensor *const *outputs);

/* `s` may be NULL here; the others need an index below the count. */
size_t state_count(const request_state *s);
const char *state_name(const request_state *s, size_t index);
/* Both copy the elements. */
MUST_USE ov_status_e state_get(const request_state *s, size_t index, tensor **out);
MUST_USE ov_status_e state_set(request_state *s, size_t index, const tensor *t);
MUST_USE ov_status_e state_reset(request_state *s, size_t index);
