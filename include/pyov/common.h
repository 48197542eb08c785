/* Messages, element types and lists of names. Every pyov_ call follows ov_common.h's rules. */
#pragma once

#include "openvino/c/ov_common.h"

typedef struct {
    const char *const *items;
    size_t count;
} pyov_names_t;

/* The message of this thread's last failure, or "". The next failure overwrites it. */
OPENVINO_C_API(const char *) pyov_last_error(void);

/* Static text such as "f32", or NULL for a value outside the enum. */
OPENVINO_C_API(const char *) pyov_type_name(ov_element_type_e type);
/* Bits in one element, or 0 if there is no such number. */
OPENVINO_C_API(size_t) pyov_type_bits(ov_element_type_e type);
