/* Looking axes up in a layout. */
#pragma once

#include "openvino/c/ov_layout.h"

/* The axis called `name`, in any case; NOT_FOUND if there is none. An axis that follows "..." is
 * negative, and counts from the end. */
OPENVINO_C_API(ov_status_e)
pyov_layout_find(const ov_layout_t *layout, const char *name, int *axis);
