#pragma once

#include "base/shape.h"
#include "pyov/ops.h"

/* Checks a caller's operand, and gives its shape, which is static. */
MUST_USE ov_status_e operand_shape(const pyov_operand_t *operand, shape *out);
