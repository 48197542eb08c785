/* The lengths that one axis may have. */
#pragma once

#include "openvino/c/ov_common.h"

/* Both ends count. A min of -1 means 0, and a max of -1 or INT64_MAX means no limit. */
typedef struct ov_dimension {
    int64_t min;
    int64_t max;
} ov_dimension_t;

/* Whether more than one length fits. */
OPENVINO_C_API(bool) ov_dimension_is_dynamic(ov_dimension_t dim);
