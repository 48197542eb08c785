/* Properties beyond OpenVINO's are "PYOV_OPTIMIZE" (NO skips the optional rewrites of the graph)
 * and "PYOV_ISA" (read-only: the instruction set in use). */
#pragma once

#include "openvino/c/ov_property.h"

/* Whether `key` can be set on a core, or passed when compiling. */
OPENVINO_C_API(bool) pyov_property_is_setting(const char *key);
