/* The settings of a core or a compiled model, and their text forms. */
#pragma once

#include "base/memory.h"
#include "base/types.h"
#include "openvino/c/ov_property.h"

typedef enum { LOG_NONE, LOG_ERROR, LOG_WARNING, LOG_INFO, LOG_DEBUG, LOG_TRACE } log_level;

typedef enum {
    SET_PERFORMANCE_HINT,
    SET_NUM_REQUESTS,
    SET_NUM_STREAMS,
    SET_NUM_THREADS,
    SET_PRECISION, /* an element type; DYNAMIC until one is asked for */
    SET_PERF_COUNT,
    SET_LOG_LEVEL,
    SET_OPTIMIZE,
    SET_CACHE_DIR,
    SET_CACHE_ENCRYPTION,
    SET_FIRST_IDLE, /* from here on, settings are only checked and reported back */
    SETTING_CAPACITY = 48,
} setting;

typedef struct config {
    int values[SETTING_CAPACITY]; /* a number, a truth value, or a position among the choices */
    char *texts[SETTING_CAPACITY];
    ov_encryption_callbacks encryption;
} config;

void config_init(config *c);
void config_clear(config *c);
/* On failure `out` needs no clearing. */
MUST_USE ov_status_e config_copy(const config *c, config *out);
MUST_USE ov_status_e config_set(config *c, const char *key, const void *value);
/* The text of a setting, to free with mem_free. */
MUST_USE ov_status_e config_get(const config *c, const char *key, char **out);
/* The key of setting `index`; NULL past the last. */
const char *config_key(size_t index);
bool config_has(const char *key);

/* Turns hints and defaults into numbers of streams and threads. */
void config_resolve(config *c);
