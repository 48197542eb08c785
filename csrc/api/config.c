#include "api/config.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/threads.h"

typedef enum { AS_CHOICE, AS_FLAG, AS_NUMBER, AS_STREAMS, AS_PRECISION, AS_TEXT, AS_CODEC } form;

typedef struct setting_def {
    const char *key;
    form form;
    int initial;
    const char *text; /* the choices, separated by spaces; or the initial text */
} setting_def;

enum { HINT_LATENCY };
enum { STREAMS_UNSET = 0, STREAMS_AUTO = -1, STREAMS_NUMA = -2 };

static const setting_def settings[] = {
    [SET_PERFORMANCE_HINT] = {"PERFORMANCE_HINT", AS_CHOICE, HINT_LATENCY,
                              "LATENCY THROUGHPUT CUMULATIVE_THROUGHPUT"},
    [SET_NUM_REQUESTS] = {"PERFORMANCE_HINT_NUM_REQUESTS", AS_NUMBER, 0, NULL},
    [SET_NUM_STREAMS] = {"NUM_STREAMS", AS_STREAMS, STREAMS_UNSET, NULL},
    [SET_NUM_THREADS] = {"INFERENCE_NUM_THREADS", AS_NUMBER, 0, NULL},
    [SET_PRECISION] = {"INFERENCE_PRECISION_HINT", AS_PRECISION, DYNAMIC, NULL},
    [SET_PERF_COUNT] = {"PERF_COUNT", AS_FLAG, false, NULL},
    [SET_LOG_LEVEL] = {"LOG_LEVEL", AS_CHOICE, LOG_NONE,
                       "LOG_NONE LOG_ERROR LOG_WARNING LOG_INFO LOG_DEBUG LOG_TRACE"},
    [SET_OPTIMIZE] = {"PYOV_OPTIMIZE", AS_FLAG, true, NULL},
    [SET_CACHE_DIR] = {"CACHE_DIR", AS_TEXT, 0, ""},
    [SET_CACHE_ENCRYPTION] = {"CACHE_ENCRYPTION_CALLBACKS", AS_CODEC, 0, NULL},
    [SET_FIRST_IDLE] = {"EXECUTION_MODE_HINT", AS_CHOICE, 0, "PERFORMANCE ACCURACY"},
    {"CACHE_MODE", AS_CHOICE, 0, "OPTIMIZE_SPEED OPTIMIZE_SIZE optimize_speed optimize_size"},
    {"MODEL_PRIORITY", AS_CHOICE, 1, "LOW MEDIUM HIGH DEFAULT"},
    {"SCHEDULING_CORE_TYPE", AS_CHOICE, 0, "ANY_CORE PCORE_ONLY ECORE_ONLY"},
    {"ENABLE_CPU_PINNING", AS_FLAG, true, NULL},
    {"ENABLE_CPU_RESERVATION", AS_FLAG, false, NULL},
    {"ENABLE_HYPER_THREADING", AS_FLAG, true, NULL},
    {"ENABLE_TENSOR_PARALLEL", AS_FLAG, false, NULL},
    {"ENABLE_MMAP", AS_FLAG, true, NULL},
    {"ENABLE_WEIGHTLESS", AS_FLAG, false, NULL},
    {"FORCE_TBB_TERMINATE", AS_FLAG, false, NULL},
    {"CPU_DENORMALS_OPTIMIZATION", AS_FLAG, false, NULL},
    {"DEVICE_BIND_BUFFER", AS_FLAG, false, NULL},
    {"ENABLE_STARTUP_FALLBACK", AS_FLAG, true, NULL},
    {"ENABLE_RUNTIME_FALLBACK", AS_FLAG, true, NULL},
    {"COMPILE_FOR_ALL", AS_FLAG, false, NULL},
    {"ALLOW_AUTO_BATCHING", AS_FLAG, true, NULL},
    {"AUTO_BATCH_TIMEOUT", AS_NUMBER, 1000, NULL},
    {"COMPILATION_NUM_THREADS", AS_NUMBER, 0, NULL},
    {"DYNAMIC_QUANTIZATION_GROUP_SIZE", AS_TEXT, 0, "0"},
    {"KEY_CACHE_GROUP_SIZE", AS_NUMBER, 0, NULL},
    {"VALUE_CACHE_GROUP_SIZE", AS_NUMBER, 0, NULL},
    {"KV_CACHE_PRECISION", AS_TEXT, 0, "f32"},
    {"KEY_CACHE_PRECISION", AS_TEXT, 0, "f32"},
    {"VALUE_CACHE_PRECISION", AS_TEXT, 0, "f32"},
    {"CPU_SPARSE_WEIGHTS_DECOMPRESSION_RATE", AS_TEXT, 0, "1"},
    {"SNIPPETS_MODE", AS_TEXT, 0, "ENABLE"},
    {"MODEL_DISTRIBUTION_POLICY", AS_TEXT, 0, ""},
    {"MULTI_DEVICE_PRIORITIES", AS_TEXT, 0, ""},
    {"TBB_PARTITIONER", AS_TEXT, 0, "STATIC"},
    {"DEVICE_ID", AS_TEXT, 0, ""},
    {"WEIGHTS_PATH", AS_TEXT, 0, ""},
};
_Static_assert(COUNT_OF(settings) <= SETTING_CAPACITY, "a config must hold every setting");

void config_init(config *c) {
    *c = (config){0};
    for (size_t i = 0; i < COUNT_OF(settings); i++) c->values[i] = settings[i].initial;
}

void config_clear(config *c) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        mem_free(c->texts[i]);
        c->texts[i] = NULL;
    }
}

ov_status_e config_copy(const config *c, config *out) {
    bool complete = true;
    *out = *c;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!c->texts[i]) continue;
        out->texts[i] = mem_strdup(c->texts[i]);
        complete = complete && out->texts[i];
    }
    if (complete) return OK;
    config_clear(out);
    return fail_no_memory();
}

const char *config_key(size_t index) {
    return index < COUNT_OF(settings) ? settings[index].key : NULL;
}

static const setting_def *find_setting(const char *key) {
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(settings[i].key, key) == 0) return &settings[i];
    return NULL;
}

bool config_has(const char *key) { return find_setting(key) != NULL; }

static ov_status_e fail_unknown(const char *key) {
    return fail(NOT_FOUND, "there is no property \"%.200s\"; SUPPORTED_PROPERTIES lists them", key);
}

/* Word `index` of `words` and its length, or NULL. */
static const char *word_at(const char *words, int index, size_t *length) {
    for (; words && index > 0; index--) {
        words = strchr(words, ' ');
        if (words) words++;
    }
    if (words) *length = strcspn(words, " ");
    return words;
}

static bool parse_word(const char *words, const char *text, int *index) {
    size_t length;
    const char *word;
    for (*index = 0; (word = word_at(words, *index, &length)); ++*index)
        if (strlen(text) == length && memcmp(word, text, length) == 0) return true;
    return false;
}

static bool parse_number(const char *text, int lowest, int *out) {
    char *end;
    errno = 0;
    const long number = strtol(text, &end, 10);
    if (errno || end == text || *end || number < lowest || number > INT_MAX) return false;
    *out = (int)number;
    return true;
}

static bool parse_flag(const char *text, int *out) {
    static const char *const words[] = {"NO", "YES", "false", "true", "0", "1", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *out = (int)(i % 2);
        if (strcasecmp(words[i], text) == 0) return true;
    }
    return false;
}

/* f16 is a hint for other processors; the next more exact type stands in for it. */
static bool parse_precision(const char *text, int *out) {
    if (!parse_word("bf16 BF16 bfloat16 f32 FP32 float32 f16 FP16 float16 dynamic undefined", text,
                    out))
        return false;
    *out = *out < 3 ? BF16 : F32;
    return true;
}

static bool parse_streams(const char *text, int *out) {
    if (!parse_word("AUTO NUMA", text, out)) return parse_number(text, STREAMS_NUMA, out);
    *out = *out == 0 ? STREAMS_AUTO : STREAMS_NUMA;
    return true;
}

/* NULL if `text` is good, and otherwise what was expected. */
static const char *parse_value(const setting_def *def, const char *text, int *out) {
    switch (def->form) {
    case AS_CHOICE: return parse_word(def->text, text, out) ? NULL : def->text;
    case AS_FLAG: return parse_flag(text, out) ? NULL : "YES or NO";
    case AS_STREAMS: return parse_streams(text, out) ? NULL : "a count or AUTO";
    case AS_PRECISION: return parse_precision(text, out) ? NULL : "f32, bf16 or f16";
    default: return parse_number(text, 0, out) ? NULL : "a whole number of 0 or more";
    }
}

ov_status_e config_set(config *c, const char *key, const void *value) {
    const setting_def *def = find_setting(key);
    if (!def) return fail_unknown(key);
    const size_t index = (size_t)(def - settings);
    if (def->form == AS_CODEC) {
        c->encryption = *(const ov_encryption_callbacks *)value;
    } else if (def->form == AS_TEXT) {
        char *copy = mem_strdup(value);
        if (!copy) return fail_no_memory();
        mem_free(c->texts[index]);
        c->texts[index] = copy;
    } else {
        int parsed;
        const char *expected = parse_value(def, value, &parsed);
        if (expected)
            return fail(PARAMETER_MISMATCH, "%s expects %s%s, got \"%.200s\"", key,
                        def->form == AS_CHOICE ? "one of " : "", expected, (const char *)value);
        c->values[index] = parsed;
    }
    return OK;
}

ov_status_e config_get(const config *c, const char *key, char **out) {
    const setting_def *def = find_setting(key);
    if (!def) return fail_unknown(key);
    const size_t index = (size_t)(def - settings);
    const int value = c->values[index];
    char formatted[32];
    const char *text = formatted;
    size_t length = 0;
    (void)snprintf(formatted, sizeof formatted, "%d", value);
    switch (def->form) {
    case AS_CODEC: return fail(PARAMETER_MISMATCH, "%s can only be set", key);
    case AS_TEXT: text = c->texts[index] ? c->texts[index] : def->text; break;
    case AS_FLAG: text = value ? "YES" : "NO"; break;
    case AS_PRECISION: text = value == BF16 ? "bf16" : "f32"; break;
    case AS_NUMBER: break;
    case AS_STREAMS:
        if (value <= 0)
            text = value == STREAMS_AUTO ? "AUTO" : value == STREAMS_NUMA ? "NUMA" : "1";
        break;
    case AS_CHOICE: {
        const char *word = word_at(def->text, value, &length);
        (void)snprintf(formatted, sizeof formatted, "%.*s", (int)length, word ? word : "");
    }
    }
    char *copy = mem_strdup(text);
    if (!copy) return fail_no_memory();
    *out = copy;
    return OK;
}

static int at_most(int value, int limit) { return value < limit ? value : limit; }

void config_resolve(config *c) {
    int *threads = &c->values[SET_NUM_THREADS], *streams = &c->values[SET_NUM_STREAMS];
    const int requests = c->values[SET_NUM_REQUESTS];
    *threads = threads_resolve(*threads);
    if (*streams == STREAMS_UNSET && c->values[SET_PERFORMANCE_HINT] != HINT_LATENCY)
        *streams = STREAMS_AUTO;
    /* Threads that share no work never wait for each other, so each stream gets just one. */
    if (*streams == STREAMS_AUTO) *streams = requests > 0 ? requests : *threads;
    *streams = *streams > 0 ? at_most(*streams, *threads) : 1;
}
