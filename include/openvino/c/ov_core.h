/* The core reads and compiles models, and holds the default settings. Threads may share one, and
 * everything that it makes may outlive it. The device is "CPU"; "AUTO" means the same. */
#pragma once

#include "openvino/c/deprecated.h"
#include "openvino/c/ov_common.h"
#include "openvino/c/ov_compiled_model.h"
#include "openvino/c/ov_model.h"
#include "openvino/c/ov_node.h"
#include "openvino/c/ov_property.h"
#include "openvino/c/ov_remote_context.h"
#include "openvino/c/ov_tensor.h"

typedef struct ov_core ov_core_t;

typedef struct ov_version {
    const char *buildNumber; /* starts with the level of the API, as year.minor */
    const char *description;
} ov_version_t;

typedef struct {
    const char *device_name;
    ov_version_t version;
} ov_core_version_t;

typedef struct {
    ov_core_version_t *versions;
    size_t size;
} ov_core_version_list_t;

typedef struct {
    char **devices;
    size_t size;
} ov_available_devices_t;

OPENVINO_C_API(ov_status_e) ov_get_openvino_version(ov_version_t *version);
OPENVINO_C_API(void) ov_version_free(ov_version_t *version);

OPENVINO_C_API(ov_status_e) ov_core_create(ov_core_t **core);
/* There are no plugins to configure: the file must exist unless the path is empty, but is not read.
 */
OPENVINO_C_API(ov_status_e)
ov_core_create_with_config(const char *xml_config_file, ov_core_t **core);
OPENVINO_C_API(ov_status_e)
ov_core_create_with_config_unicode(const wchar_t *xml_config_file, ov_core_t **core);
OPENVINO_C_API(void) ov_core_free(ov_core_t *core);

/* Reads ONNX or IR, told apart by content. A NULL or empty `bin_path` means the .bin file beside an
 * IR file. Wide paths are turned into UTF-8. */
OPENVINO_C_API(ov_status_e)
ov_core_read_model(const ov_core_t *core, const char *model_path, const char *bin_path,
                   ov_model_t **model);
OPENVINO_C_API(ov_status_e)
ov_core_read_model_unicode(const ov_core_t *core, const wchar_t *model_path,
                           const wchar_t *bin_path, ov_model_t **model);

/* `model_str` may be freed afterwards. `weights` holds the .bin of an IR model, or is NULL; its
 * memory is shared with the model, though its handle may be freed. */
OPENVINO_C_API(ov_status_e)
ov_core_read_model_from_memory_buffer(const ov_core_t *core, const char *model_str, size_t str_len,
                                      const ov_tensor_t *weights, ov_model_t **model);

/* Keys and values follow in turn, and `property_args_size` counts both. The device may be NULL. */
OPENVINO_C_API(ov_status_e)
ov_core_compile_model(const ov_core_t *core, const ov_model_t *model, const char *device_name,
                      size_t property_args_size, ov_compiled_model_t **compiled_model, ...);
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_from_file(const ov_core_t *core, const char *model_path,
                                const char *device_name, size_t property_args_size,
                                ov_compiled_model_t **compiled_model, ...);
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_from_file_unicode(const ov_core_t *core, const wchar_t *model_path,
                                        const char *device_name, size_t property_args_size,
                                        ov_compiled_model_t **compiled_model, ...);

/* The same with an array of properties. */
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_props(const ov_core_t *core, const ov_model_t *model, const char *device_name,
                            size_t num_properties, const ov_property_t *properties,
                            ov_compiled_model_t **compiled_model);
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_from_file_props(const ov_core_t *core, const char *model_path,
                                      const char *device_name, size_t num_properties,
                                      const ov_property_t *properties,
                                      ov_compiled_model_t **compiled_model);
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_from_file_unicode_props(const ov_core_t *core, const wchar_t *model_path,
                                              const char *device_name, size_t num_properties,
                                              const ov_property_t *properties,
                                              ov_compiled_model_t **compiled_model);

/* Loads the bytes that ov_compiled_model_export_model wrote; they may be freed afterwards. */
OPENVINO_C_API(ov_status_e)
ov_core_import_model(const ov_core_t *core, const char *content, size_t content_size,
                     const char *device_name, ov_compiled_model_t **compiled_model);

/* Sets one default for later compilations: a key and its value follow. */
OPENVINO_C_API(ov_status_e)
ov_core_set_property(const ov_core_t *core, const char *device_name, ...);
/* Sets all of them, or none. */
OPENVINO_C_API(ov_status_e)
ov_core_set_properties(const ov_core_t *core, const char *device_name, size_t num_properties,
                       const ov_property_t *properties);
/* Free the value with ov_free. Items of a list are separated by spaces. */
OPENVINO_C_API(ov_status_e)
ov_core_get_property(const ov_core_t *core, const char *device_name, const char *property_key,
                     char **property_value);

OPENVINO_C_API(ov_status_e)
ov_core_get_available_devices(const ov_core_t *core, ov_available_devices_t *devices);
OPENVINO_C_API(void) ov_available_devices_free(ov_available_devices_t *devices);

OPENVINO_C_API(ov_status_e)
ov_core_get_versions_by_device_name(const ov_core_t *core, const char *device_name,
                                    ov_core_version_list_t *versions);
OPENVINO_C_API(void) ov_core_versions_free(ov_core_version_list_t *versions);

/* C++ extensions and remote contexts do not exist here: these fail with NOT_IMPLEMENTED. */
OPENVINO_C_API(ov_status_e) ov_core_add_extension(const ov_core_t *core, const char *path);
OPENVINO_C_API(ov_status_e)
ov_core_create_context(const ov_core_t *core, const char *device_name, size_t context_args_size,
                       ov_remote_context_t **context, ...);
OPENVINO_C_API(ov_status_e)
ov_core_create_context_props(const ov_core_t *core, const char *device_name, size_t num_properties,
                             const ov_property_t *properties, ov_remote_context_t **context);
OPENVINO_C_API(ov_status_e)
ov_core_get_default_context(const ov_core_t *core, const char *device_name,
                            ov_remote_context_t **context);
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_with_context(const ov_core_t *core, const ov_model_t *model,
                                   const ov_remote_context_t *context, size_t property_args_size,
                                   ov_compiled_model_t **compiled_model, ...);
OPENVINO_C_API(ov_status_e)
ov_core_compile_model_with_context_props(const ov_core_t *core, const ov_model_t *model,
                                         const ov_remote_context_t *context, size_t num_properties,
                                         const ov_property_t *properties,
                                         ov_compiled_model_t **compiled_model);

/* Ends the idle threads that ran asynchronous requests. Optional; they come back on demand. */
OPENVINO_C_API(void) ov_shutdown(void);
