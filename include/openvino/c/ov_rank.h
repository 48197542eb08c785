/* The numbers of axes that a shape may have. */
#pragma once

#include "openvino/c/ov_dimension.h"

typedef ov_dimension_t ov_rank_t;

/* Whether more than one rank fits. */
OPENVINO_C_API(bool) ov_rank_is_dynamic(ov_rank_t rank);
