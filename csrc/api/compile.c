/* Every way to get a compiled model, and to export one. */
#include <stdarg.h>

#include "api/codec.h"
#include "api/exported.h"
#include "api/handles.h"
#include "kernels/cpu.h"
#include "pyov/compiled.h"

/* What to compile or import: exactly one is set. */
typedef struct origin {
    const graph *model;
    buffer **exported; /* replaced by its plain text if it is encrypted */
} origin;

static ov_status_e build(ov_compiled_model_t *m, origin from) {
    int *values = m->settings.values;
    config_resolve(&m->settings);
    m->lane.streams = (size_t)values[SET_NUM_STREAMS];
    compile_options options = {
        .threads = values[SET_NUM_THREADS] / values[SET_NUM_STREAMS],
        .precision = (element_type)values[SET_PRECISION],
        .profile = values[SET_PERF_COUNT],
        .unoptimized = !values[SET_OPTIMIZE],
    };
    if (from.exported) {
        TRY(codec_apply(m->settings.encryption.decrypt_func, from.exported));
        TRY(compiled_model_import(*from.exported, &options, &m->compiled));
    } else {
        if (options.precision == DYNAMIC) options.precision = F32;
        const cache_settings cache = {m->settings.texts[SET_CACHE_DIR], m->settings.encryption};
        TRY(compiled_model_create_cached(from.model, &options, &cache, &m->from_cache,
                                         &m->compiled));
    }
    values[SET_PRECISION] = (int)m->compiled->options.precision;
    log_line(&m->settings, LOG_INFO, "%s \"%s\" for %s: %zu nodes, %d streams of %d threads",
             from.exported || m->from_cache ? "loaded" : "compiled",
             model_name(m->compiled->source), isa_name(cpu_isa()),
             m->compiled->optimized->node_count, values[SET_NUM_STREAMS], options.threads);
    return model_wrap(graph_retain(m->compiled->source), &m->ports);
}

static ov_status_e create(const ov_core_t *core, origin from, const char *device, size_t count,
                          const ov_property_t *properties, ov_compiled_model_t **out) {
    config settings;
    TRY(core_config(core, device, count, properties, &settings));
    ov_compiled_model_t *m = mem_zalloc(1, sizeof *m);
    if (!m) {
        config_clear(&settings);
        return fail_no_memory();
    }
    m->settings = settings;
    atomic_init(&m->references, 1);
    const ov_status_e status = build(m, from);
    if (status == OK)
        *out = m;
    else
        ov_compiled_model_free(m);
    return status;
}

ov_status_e ov_core_compile_model_props(const ov_core_t *core, const ov_model_t *model,
                                        const char *device_name, size_t num_properties,
                                        const ov_property_t *properties,
                                        ov_compiled_model_t **compiled) {
    NEED(core, model, compiled);
    return create(core, (origin){.model = model->graph}, device_name, num_properties, properties,
                  compiled);
}

ov_status_e ov_core_compile_model_from_file_props(const ov_core_t *core, const char *model_path,
                                                  const char *device_name, size_t num_properties,
                                                  const ov_property_t *properties,
                                                  ov_compiled_model_t **compiled) {
    NEED(core, model_path, compiled);
    ov_model_t *model;
    TRY(ov_core_read_model(core, model_path, NULL, &model));
    const ov_status_e status =
        ov_core_compile_model_props(core, model, device_name, num_properties, properties, compiled);
    ov_model_free(model);
    return status;
}

ov_status_e ov_core_compile_model_from_file_unicode_props(
    const ov_core_t *core, const wchar_t *model_path, const char *device_name,
    size_t num_properties, const ov_property_t *properties, ov_compiled_model_t **compiled) {
    NEED(core, model_path, compiled);
    char *path;
    TRY(path_from_wide(model_path, &path));
    const ov_status_e status = ov_core_compile_model_from_file_props(
        core, path, device_name, num_properties, properties, compiled);
    mem_free(path);
    return status;
}

/* ---- The variadic forms ---- */

typedef struct property_list {
    size_t count;
    ov_property_t items[2 * SETTING_CAPACITY];
} property_list;

static ov_status_e gather(size_t argument_count, va_list arguments, property_list *list) {
    list->count = argument_count / 2;
    if (argument_count % 2 != 0 || list->count > COUNT_OF(list->items))
        return fail(INVALID_C_PARAM,
                    "expected up to %zu keys, each with a value; got %zu arguments",
                    COUNT_OF(list->items), argument_count);
    for (size_t i = 0; i < list->count; i++) {
        list->items[i].key = va_arg(arguments, const char *);
        list->items[i].value = va_arg(arguments, const void *);
    }
    return OK;
}

/* Fills `list` from the arguments that follow `last`, or returns the failure. */
#define GATHER(count, last, list)                                      \
    do {                                                               \
        va_list arguments;                                             \
        va_start(arguments, last);                                     \
        const ov_status_e gathered = gather(count, arguments, (list)); \
        va_end(arguments);                                             \
        TRY(gathered);                                                 \
    } while (0)

ov_status_e ov_core_compile_model(const ov_core_t *core, const ov_model_t *model,
                                  const char *device_name, size_t property_args_size,
                                  ov_compiled_model_t **compiled, ...) {
    property_list list;
    GATHER(property_args_size, compiled, &list);
    return ov_core_compile_model_props(core, model, device_name, list.count, list.items, compiled);
}

ov_status_e ov_core_compile_model_from_file(const ov_core_t *core, const char *model_path,
                                            const char *device_name, size_t property_args_size,
                                            ov_compiled_model_t **compiled, ...) {
    property_list list;
    GATHER(property_args_size, compiled, &list);
    return ov_core_compile_model_from_file_props(core, model_path, device_name, list.count,
                                                 list.items, compiled);
}

ov_status_e ov_core_compile_model_from_file_unicode(const ov_core_t *core,
                                                    const wchar_t *model_path,
                                                    const char *device_name,
                                                    size_t property_args_size,
                                                    ov_compiled_model_t **compiled, ...) {
    property_list list;
    GATHER(property_args_size, compiled, &list);
    return ov_core_compile_model_from_file_unicode_props(core, model_path, device_name, list.count,
                                                         list.items, compiled);
}

/* ---- Import and export ---- */

/* Takes over `bytes`. */
static ov_status_e import(const ov_core_t *core, buffer *bytes, const char *device, size_t count,
                          const ov_property_t *properties, ov_compiled_model_t **out) {
    const ov_status_e status =
        create(core, (origin){.exported = &bytes}, device, count, properties, out);
    buffer_release(bytes);
    return status;
}

ov_status_e pyov_core_import_model(const ov_core_t *core, const void *content, size_t content_size,
                                   const char *device_name, size_t num_properties,
                                   const ov_property_t *properties,
                                   ov_compiled_model_t **compiled) {
    NEED(core, content, compiled);
    buffer *bytes;
    TRY(bytes_copy(content, content_size, &bytes));
    return import(core, bytes, device_name, num_properties, properties, compiled);
}

ov_status_e pyov_core_import_model_from_file(const ov_core_t *core, const char *path,
                                             const char *device_name, size_t num_properties,
                                             const ov_property_t *properties,
                                             ov_compiled_model_t **compiled) {
    NEED(core, path, compiled);
    buffer *bytes;
    TRY(buffer_open(path, &bytes));
    return import(core, bytes, device_name, num_properties, properties, compiled);
}

ov_status_e ov_core_import_model(const ov_core_t *core, const char *content, size_t content_size,
                                 const char *device_name, ov_compiled_model_t **compiled) {
    NEED(device_name);
    return pyov_core_import_model(core, content, content_size, device_name, 0, NULL, compiled);
}

/* The caller releases `*bytes`, even on failure. */
static ov_status_e export_bytes(const ov_compiled_model_t *compiled, buffer **bytes) {
    TRY(compiled_model_export(compiled->compiled, bytes));
    return codec_apply(compiled->settings.encryption.encrypt_func, bytes);
}

ov_status_e ov_compiled_model_export_model(const ov_compiled_model_t *compiled,
                                           const char *export_model_path) {
    NEED(compiled, export_model_path);
    if (!compiled->settings.encryption.encrypt_func)
        return compiled_model_export_file(compiled->compiled, export_model_path);
    buffer *bytes = NULL;
    ov_status_e status = export_bytes(compiled, &bytes);
    if (status == OK) status = codec_write_file(bytes, export_model_path, true);
    buffer_release(bytes);
    return status;
}

ov_status_e pyov_compiled_model_export(const ov_compiled_model_t *compiled, ov_tensor_t **out) {
    NEED(compiled, out);
    buffer *bytes = NULL;
    tensor *t;
    ov_status_e status = export_bytes(compiled, &bytes);
    if (status == OK)
        status = tensor_wrap(U8, &SHAPE((int64_t)bytes->size), bytes->data, bytes, &t);
    buffer_release(bytes);
    if (status == OK) *out = tensor_handle(t);
    return status;
}
