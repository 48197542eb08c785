/* The calls for other devices and for C++ extensions, which check their arguments and refuse. */
#include "api/handles.h"

static ov_status_e fail_remote(void) {
    return fail(NOT_IMPLEMENTED,
                "remote contexts belong to GPUs and NPUs; the only device is the CPU");
}

ov_status_e ov_core_add_extension(const ov_core_t *core, const char *path) {
    NEED(core, path);
    return fail(NOT_IMPLEMENTED, "cannot load \"%s\": extensions need OpenVINO's C++ library",
                path);
}

ov_status_e ov_core_create_context(const ov_core_t *core, const char *device_name,
                                   size_t context_args_size, ov_remote_context_t **context, ...) {
    (void)context_args_size;
    NEED(core, device_name, context);
    return fail_remote();
}

ov_status_e ov_core_create_context_props(const ov_core_t *core, const char *device_name,
                                         size_t num_properties, const ov_property_t *properties,
                                         ov_remote_context_t **context) {
    (void)num_properties, (void)properties;
    NEED(core, device_name, context);
    return fail_remote();
}

ov_status_e ov_core_get_default_context(const ov_core_t *core, const char *device_name,
                                        ov_remote_context_t **context) {
    NEED(core, device_name, context);
    return fail_remote();
}

ov_status_e ov_core_compile_model_with_context(const ov_core_t *core, const ov_model_t *model,
                                               const ov_remote_context_t *context,
                                               size_t property_args_size,
                                               ov_compiled_model_t **compiled, ...) {
    (void)property_args_size;
    NEED(core, model, context, compiled);
    return fail_remote();
}

ov_status_e ov_core_compile_model_with_context_props(const ov_core_t *core, const ov_model_t *model,
                                                     const ov_remote_context_t *context,
                                                     size_t num_properties,
                                                     const ov_property_t *properties,
                                                     ov_compiled_model_t **compiled) {
    (void)num_properties, (void)properties;
    NEED(core, model, context, compiled);
    return fail_remote();
}

ov_status_e ov_compiled_model_get_context(const ov_compiled_model_t *compiled,
                                          ov_remote_context_t **context) {
    NEED(compiled, context);
    return fail_remote();
}

ov_status_e ov_remote_context_create_tensor(const ov_remote_context_t *context,
                                            ov_element_type_e type, ov_shape_t dims,
                                            size_t object_args_size, ov_tensor_t **remote_tensor,
                                            ...) {
    (void)type, (void)dims, (void)object_args_size;
    NEED(context, remote_tensor);
    return fail_remote();
}

ov_status_e ov_remote_context_create_tensor_props(const ov_remote_context_t *context,
                                                  ov_element_type_e type, ov_shape_t dims,
                                                  size_t num_properties,
                                                  const ov_property_t *properties,
                                                  ov_tensor_t **remote_tensor) {
    (void)type, (void)dims, (void)num_properties, (void)properties;
    NEED(context, remote_tensor);
    return fail_remote();
}

ov_status_e ov_remote_context_create_host_tensor(const ov_remote_context_t *context,
                                                 ov_element_type_e type, ov_shape_t dims,
                                                 ov_tensor_t **handle) {
    (void)type, (void)dims;
    NEED(context, handle);
    return fail_remote();
}

ov_status_e ov_remote_context_get_device_name(const ov_remote_context_t *context,
                                              char **device_name) {
    NEED(context, device_name);
    return fail_remote();
}

ov_status_e ov_remote_context_get_params(const ov_remote_context_t *context, size_t *size,
                                         char **params) {
    NEED(context, size, params);
    return fail_remote();
}

ov_status_e ov_remote_tensor_get_params(ov_tensor_t *handle, size_t *size, char **params) {
    NEED(handle, size, params);
    return fail_remote();
}

ov_status_e ov_remote_tensor_get_device_name(ov_tensor_t *remote_tensor, char **device_name) {
    NEED(remote_tensor, device_name);
    return fail_remote();
}

void ov_remote_context_free(ov_remote_context_t *context) { (void)context; }
