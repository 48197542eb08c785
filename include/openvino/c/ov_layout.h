/* Layouts give names to axes. */
#pragma once

#include "openvino/c/ov_common.h"

typedef struct ov_layout ov_layout_t;

/* Takes a letter for each axis ("NCHW") or names in brackets ("[batch,time]"). "?" is an axis with
 * no name, and one "..." stands for any number of them. */
OPENVINO_C_API(ov_status_e) ov_layout_create(const char *layout_desc, ov_layout_t **layout);
OPENVINO_C_API(void) ov_layout_free(ov_layout_t *layout);

/* Text such as "[N,C,H,W]", for ov_free; NULL on failure. */
OPENVINO_C_API(const char *) ov_layout_to_string(const ov_layout_t *layout);
