/* Status texts, error messages, returned strings and the log. */
#include <stdarg.h>
#include <string.h>

#include "api/handles.h"
#include "openvino/c/ov_util.h"

const char *ov_get_error_info(ov_status_e status) {
    switch (status) {
    case OK: return "success";
    case GENERAL_ERROR: return "general error";
    case NOT_IMPLEMENTED: return "not implemented";
    case NETWORK_NOT_LOADED: return "the model could not be loaded";
    case PARAMETER_MISMATCH: return "a parameter does not fit";
    case NOT_FOUND: return "not found";
    case OUT_OF_BOUNDS: return "out of bounds";
    case UNEXPECTED: return "unexpected error";
    case REQUEST_BUSY: return "the request is busy";
    case RESULT_NOT_READY: return "the result is not ready";
    case NOT_ALLOCATED: return "out of memory";
    case INFER_NOT_STARTED: return "the inference was not started";
    case NETWORK_NOT_READ: return "the model could not be read";
    case INFER_CANCELLED: return "the inference was cancelled";
    case INVALID_C_PARAM: return "invalid argument";
    case UNKNOWN_C_ERROR: return "unknown error in the C interface";
    case NOT_IMPLEMENT_C_METHOD: return "not implemented in the C interface";
    default: return "unknown error";
    }
}

void ov_free(const char *content) { mem_free((void *)content); }

const char *ov_get_last_err_msg(void) {
    return *error_message() ? mem_strdup(error_message()) : NULL;
}

void error_null(const char *function, const char *names, size_t index) {
    for (; index > 0 && strchr(names, ','); index--) names = strchr(names, ',') + 1;
    names += strspn(names, " ");
    error_set("%s: %.*s is NULL", function, (int)strcspn(names, ","), names);
}

ov_status_e check_element_type(ov_element_type_e type) {
    if ((unsigned)type >= TYPE_COUNT)
        return fail(INVALID_C_PARAM, "%d is not an element type", (int)type);
    return OK;
}

ov_status_e text_export(const char *text, char **out) {
    char *copy = mem_strdup(text);
    if (!copy) return fail_no_memory();
    *out = copy;
    return OK;
}

static _Atomic(ov_util_log_callback_func) log_callback;

void ov_util_set_log_callback(ov_util_log_callback_func func) { log_callback = func; }
void ov_util_reset_log_callback(void) { log_callback = NULL; }

void log_line(const config *settings, log_level level, const char *format, ...) {
    const ov_util_log_callback_func callback = log_callback;
    if (!callback || (int)level > settings->values[SET_LOG_LEVEL]) return;
    char line[ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    callback(line);
}
