/* Reading and writing the properties of cores and compiled models. */
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/utsname.h>

#include "api/handles.h"
#include "base/threads.h"
#include "kernels/cpu.h"
#include "pyov/properties.h"

static pthread_mutex_t defaults_lock = PTHREAD_MUTEX_INITIALIZER; /* for every core */
static void take_lock(void) { pthread_mutex_lock(&defaults_lock); }
static void unlock_defaults(void) { pthread_mutex_unlock(&defaults_lock); }
static void hold_across_fork(void) { pthread_atfork(take_lock, unlock_defaults, unlock_defaults); }

static void lock_defaults(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_fork);
    take_lock();
}

/* As OpenVINO spells it. */
static const char *architecture(void) {
    static const char *const names[][2] = {{"x86_64", "intel64"}, {"aarch64", "arm64"}};
    struct utsname system;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (uname(&system) == 0 && strcmp(system.machine, names[i][0]) == 0) return names[i][1];
    return "generic";
}

/* A read-only property. Lists of them end with a zeroed entry. */
typedef struct fact {
    const char *key, *text;
} fact;

static ov_status_e list_keys(const fact *facts, char **out) {
    size_t size = sizeof "SUPPORTED_PROPERTIES";
    for (const fact *f = facts; f->key; f++) size += strlen(f->key) + 1;
    for (size_t i = 0; config_key(i); i++) size += strlen(config_key(i)) + 1;
    char *text = mem_alloc(size, 1);
    if (!text) return fail_no_memory();
    char *at = stpcpy(text, "SUPPORTED_PROPERTIES");
    for (const fact *f = facts; f->key; f++) at = stpcpy(stpcpy(at, " "), f->key);
    /* Callers read whatever is listed, and the callbacks cannot be read. */
    for (size_t i = 0; config_key(i); i++)
        if (i != SET_CACHE_ENCRYPTION) at = stpcpy(stpcpy(at, " "), config_key(i));
    *out = text;
    return OK;
}

static ov_status_e get_property(const fact *facts, const config *c, const char *key, char **out) {
    if (strcmp(key, "SUPPORTED_PROPERTIES") == 0) return list_keys(facts, out);
    for (const fact *f = facts; f->key; f++)
        if (strcmp(f->key, key) == 0) return text_export(f->text, out);
    return config_get(c, key, out);
}

static ov_status_e get_core_property(const config *c, const char *key, char **out) {
    char stream_range[32], streams[32];
    config resolved = *c;
    config_resolve(&resolved);
    (void)snprintf(stream_range, sizeof stream_range, "1 %d", threads_default());
    (void)snprintf(streams, sizeof streams, "%d", resolved.values[SET_NUM_STREAMS]);
    const fact facts[] = {
        {"AVAILABLE_DEVICES", ""},
        {"RANGE_FOR_ASYNC_INFER_REQUESTS", "1 1 1"},
        {"RANGE_FOR_STREAMS", stream_range},
        {"OPTIMAL_NUMBER_OF_INFER_REQUESTS", streams},
        {"EXECUTION_DEVICES", "CPU"},
        {"FULL_DEVICE_NAME", cpu_brand()},
        {"OPTIMIZATION_CAPABILITIES", cpu_has_bf16() ? "BF16 WINOGRAD FP32 INT8 EXPORT_IMPORT"
                                                     : "WINOGRAD FP32 INT8 EXPORT_IMPORT"},
        {"DEVICE_TYPE", "integrated"},
        {"DEVICE_ARCHITECTURE", architecture()},
        {"PYOV_ISA", isa_name(cpu_isa())},
        {0},
    };
    return get_property(facts, c, key, out);
}

static ov_status_e apply(config *c, size_t count, const ov_property_t *properties) {
    if (count > 0) NEED(properties);
    for (size_t i = 0; i < count; i++) {
        const char *key = properties[i].key;
        if (!key || !properties[i].value)
            return fail(INVALID_C_PARAM, "property %zu has a NULL %s", i, key ? "value" : "key");
        char *text = NULL;
        if (!config_has(key) && get_core_property(c, key, &text) == OK) {
            mem_free(text);
            return fail(PARAMETER_MISMATCH, "%s is read-only", key);
        }
        TRY(config_set(c, key, properties[i].value));
    }
    return OK;
}

/* A copy of `base` with `properties` applied. */
static ov_status_e derive(const config *base, size_t count, const ov_property_t *properties,
                          config *out) {
    TRY(config_copy(base, out));
    const ov_status_e status = apply(out, count, properties);
    if (status != OK) config_clear(out);
    return status;
}

ov_status_e core_config(const ov_core_t *core, const char *device, size_t count,
                        const ov_property_t *properties, config *out) {
    if (device) TRY(check_device(device));
    lock_defaults();
    const ov_status_e status = derive(&core->defaults, count, properties, out);
    unlock_defaults();
    return status;
}

ov_status_e ov_core_set_properties(const ov_core_t *core, const char *device_name,
                                   size_t num_properties, const ov_property_t *properties) {
    NEED(core, device_name, properties);
    if (num_properties == 0) return fail(INVALID_C_PARAM, "expected at least one property");
    if (*device_name) TRY(check_device(device_name));
    config *defaults = (config *)&core->defaults, changed;
    lock_defaults();
    const ov_status_e status = derive(defaults, num_properties, properties, &changed);
    if (status == OK) {
        config_clear(defaults);
        *defaults = changed;
    }
    unlock_defaults();
    return status;
}

ov_status_e ov_core_set_property(const ov_core_t *core, const char *device_name, ...) {
    NEED(core, device_name);
    ov_property_t property;
    va_list arguments;
    va_start(arguments, device_name);
    property.key = va_arg(arguments, const char *);
    property.value = property.key ? va_arg(arguments, const void *) : NULL;
    va_end(arguments);
    return ov_core_set_properties(core, device_name, 1, &property);
}

ov_status_e ov_core_get_property(const ov_core_t *core, const char *device_name,
                                 const char *property_key, char **property_value) {
    NEED(core, device_name, property_key, property_value);
    config c;
    TRY(core_config(core, *device_name ? device_name : NULL, 0, NULL, &c));
    const ov_status_e status = get_core_property(&c, property_key, property_value);
    config_clear(&c);
    return status;
}

ov_status_e ov_compiled_model_get_property(const ov_compiled_model_t *compiled,
                                           const char *property_key, char **property_value) {
    NEED(compiled, property_key, property_value);
    char streams[32];
    (void)snprintf(streams, sizeof streams, "%d", compiled->settings.values[SET_NUM_STREAMS]);
    const fact facts[] = {
        {"NETWORK_NAME", model_name(compiled->compiled->source)},
        {"OPTIMAL_NUMBER_OF_INFER_REQUESTS", streams},
        {"EXECUTION_DEVICES", "CPU"},
        {"LOADED_FROM_CACHE", compiled->from_cache ? "YES" : "NO"},
        {0},
    };
    return get_property(facts, &compiled->settings, property_key, property_value);
}

static ov_status_e fail_fixed(void) {
    return fail(NOT_IMPLEMENTED,
                "a compiled model's properties are fixed: pass them when compiling");
}

ov_status_e ov_compiled_model_set_property(const ov_compiled_model_t *compiled, ...) {
    NEED(compiled);
    return fail_fixed();
}

ov_status_e ov_compiled_model_set_properties(const ov_compiled_model_t *compiled,
                                             size_t num_properties,
                                             const ov_property_t *properties) {
    NEED(compiled, properties);
    if (num_properties == 0) return fail(INVALID_C_PARAM, "expected at least one property");
    return fail_fixed();
}

bool pyov_property_is_setting(const char *key) { return key && config_has(key); }
