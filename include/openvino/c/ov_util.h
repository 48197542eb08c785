/* Where log messages go. The library never prints. */
#pragma once

#include "openvino/c/ov_common.h"

typedef void (*ov_util_log_callback_func)(const char *message);

/* One callback for the process, called on any thread with what LOG_LEVEL lets through. */
OPENVINO_C_API(void) ov_util_set_log_callback(ov_util_log_callback_func func);
OPENVINO_C_API(void) ov_util_reset_log_callback(void);
