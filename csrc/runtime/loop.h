/* Running a Loop node, whose body has an executor of its own. */
#pragma once

#include "runtime/request.h"

MUST_USE ov_status_e loop_prepare(step *s, const node *n, request *owner, arena *memory);
/* See executor_rest. */
void loop_rest(const step *s);
