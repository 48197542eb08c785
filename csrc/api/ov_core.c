/* Cores, versions, devices, and reading models. */
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "api/handles.h"
#include "formats/ir/ir.h"
#include "formats/onnx/onnx.h"
#include "pyov/version.h"

#define API_LEVEL "2026.5.1"

ov_status_e ov_get_openvino_version(ov_version_t *version) {
    NEED(version);
    ov_version_t made = {mem_strdup(API_LEVEL "-0-pyov-" PYOV_VERSION),
                         mem_strdup("pyov " PYOV_VERSION)};
    if (!made.buildNumber || !made.description) {
        ov_version_free(&made);
        return fail_no_memory();
    }
    *version = made;
    return OK;
}

void ov_version_free(ov_version_t *version) {
    if (!version) return;
    ov_free(version->buildNumber);
    ov_free(version->description);
    *version = (ov_version_t){0};
}

static bool lists_cpu(const char *devices) {
    for (; *devices; devices += strcspn(devices, ","), devices += strspn(devices, ", "))
        if (strcspn(devices, ",(") == 3 && strncmp(devices, "CPU", 3) == 0) return true;
    return false;
}

ov_status_e check_device(const char *device) {
    static const char *const groups[] = {"AUTO:", "HETERO:", "MULTI:", "BATCH:"};
    if (strcmp(device, "CPU") == 0 || strcmp(device, "AUTO") == 0) return OK;
    if (strncmp(device, "AUTO:-", 6) == 0 && !strstr(device, "-CPU")) return OK; /* all but those */
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const size_t length = strlen(groups[i]);
        if (strncmp(device, groups[i], length) == 0 && lists_cpu(device + length)) return OK;
    }
    return fail(NOT_FOUND, "there is no device \"%.200s\": use \"CPU\" or \"AUTO\"", device);
}

ov_status_e ov_core_get_available_devices(const ov_core_t *core, ov_available_devices_t *devices) {
    NEED(core, devices);
    ov_available_devices_t made = {mem_zalloc(1, sizeof(char *)), 1};
    if (!made.devices) return fail_no_memory();
    const ov_status_e status = text_export("CPU", made.devices);
    if (status == OK)
        *devices = made;
    else
        ov_available_devices_free(&made);
    return status;
}

void ov_available_devices_free(ov_available_devices_t *devices) {
    if (!devices) return;
    for (size_t i = 0; i < devices->size; i++) mem_free(devices->devices[i]);
    mem_free(devices->devices);
    *devices = (ov_available_devices_t){0};
}

ov_status_e ov_core_get_versions_by_device_name(const ov_core_t *core, const char *device_name,
                                                ov_core_version_list_t *versions) {
    NEED(core, device_name, versions);
    TRY(check_device(device_name));
    ov_core_version_list_t made = {mem_zalloc(1, sizeof *made.versions), 1};
    if (!made.versions) return fail_no_memory();
    made.versions->device_name = mem_strdup(strcmp(device_name, "AUTO") == 0 ? "AUTO" : "CPU");
    const ov_status_e status = made.versions->device_name
                                   ? ov_get_openvino_version(&made.versions->version)
                                   : fail_no_memory();
    if (status == OK)
        *versions = made;
    else
        ov_core_versions_free(&made);
    return status;
}

void ov_core_versions_free(ov_core_version_list_t *versions) {
    if (!versions) return;
    for (size_t i = 0; i < versions->size; i++) {
        ov_free(versions->versions[i].device_name);
        ov_version_free(&versions->versions[i].version);
    }
    mem_free(versions->versions);
    *versions = (ov_core_version_list_t){0};
}

ov_status_e path_from_wide(const wchar_t *wide, char **out) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    unsigned char *text = mem_alloc(wcslen(wide) + 1, 4), *at = text;
    if (!text) return fail_no_memory();
    for (; *wide; wide++) {
        const uint32_t c = (uint32_t)*wide;
        if (c > 0x10FFFF || (c >= 0xD800 && c < 0xE000)) {
            mem_free(text);
            return fail(INVALID_C_PARAM, "a path holds U+%04" PRIX32 ", which is no character", c);
        }
        int trailing = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
        *at++ = (unsigned char)(leads[trailing] | c >> 6 * trailing);
        while (trailing-- > 0) *at++ = (unsigned char)(0x80 | (c >> 6 * trailing & 0x3F));
    }
    *at = '\0';
    *out = (char *)text;
    return OK;
}

ov_status_e ov_core_create(ov_core_t **core) {
    NEED(core);
    ov_core_t *made = mem_alloc(1, sizeof *made);
    if (!made) return fail_no_memory();
    config_init(&made->defaults);
    *core = made;
    return OK;
}

ov_status_e ov_core_create_with_config(const char *xml_config_file, ov_core_t **core) {
    NEED(xml_config_file, core);
    if (*xml_config_file && access(xml_config_file, R_OK) != 0)
        return fail(NOT_FOUND, "cannot open \"%s\": %s", xml_config_file, strerror(errno));
    return ov_core_create(core);
}

ov_status_e ov_core_create_with_config_unicode(const wchar_t *xml_config_file, ov_core_t **core) {
    NEED(xml_config_file, core);
    char *path;
    TRY(path_from_wide(xml_config_file, &path));
    const ov_status_e status = ov_core_create_with_config(path, core);
    mem_free(path);
    return status;
}

void ov_core_free(ov_core_t *core) {
    if (core) config_clear(&core->defaults);
    mem_free(core);
}

/* ---- Reading ---- */

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool is_foreign(const char *path) {
    static const char *const extensions[] = {".tflite", ".pb",  ".pdmodel",     ".pt",
                                             ".pth",    ".ort", ".safetensors", ".gguf"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (has_extension(path, extensions[i])) return true;
    return false;
}

static ov_status_e read_file(buffer *file, const char *path, const char *bin_path, graph **out) {
    static const char pointer[] = "version https://git-lfs";
    char head[sizeof pointer - 1];
    const size_t size = min_size(file->size, sizeof head);
    TRY(buffer_read(file, 0, size, head));
    if (ir_recognize(head, size) || (size == 0 && has_extension(path, ".xml")))
        return ir_read_file(path, bin_path, out);
    if (size == sizeof head && memcmp(head, pointer, size) == 0)
        return fail(NETWORK_NOT_READ, "\"%s\" is only a Git LFS pointer: run `git lfs pull`", path);
    const ov_status_e status = onnx_read(file, path, out);
    if (status == NETWORK_NOT_READ && is_foreign(path))
        return fail(status, "\"%s\" is neither ONNX nor OpenVINO IR: convert it to one of them",
                    path);
    return status;
}

ov_status_e ov_core_read_model(const ov_core_t *core, const char *model_path, const char *bin_path,
                               ov_model_t **model) {
    NEED(core, model_path, model);
    buffer *file;
    graph *g;
    TRY(buffer_open(model_path, &file));
    const ov_status_e status = read_file(file, model_path, bin_path, &g);
    buffer_release(file);
    return status == OK ? model_wrap(g, model) : status;
}

ov_status_e ov_core_read_model_unicode(const ov_core_t *core, const wchar_t *model_path,
                                       const wchar_t *bin_path, ov_model_t **model) {
    NEED(core, model_path, model);
    char *path, *bin = NULL;
    TRY(path_from_wide(model_path, &path));
    ov_status_e status = bin_path ? path_from_wide(bin_path, &bin) : OK;
    if (status == OK) status = ov_core_read_model(core, path, bin, model);
    mem_free(path);
    mem_free(bin);
    return status;
}

static ov_status_e read_ir_memory(const buffer *xml, const tensor *weights, graph **out) {
    buffer *bin = NULL;
    if (weights)
        TRY(buffer_borrow(weights->data, tensor_bytes(weights), buffer_cleanup,
                          weights->storage ? buffer_retain(weights->storage) : NULL, &bin));
    const ov_status_e status = ir_read(xml, bin, out);
    buffer_release(bin);
    return status;
}

ov_status_e bytes_copy(const void *bytes, size_t size, buffer **out) {
    if (size == 0) return fail(INVALID_C_PARAM, "expected a model, got 0 bytes");
    TRY(buffer_create(size, out));
    memcpy((*out)->data, bytes, size);
    return OK;
}

ov_status_e ov_core_read_model_from_memory_buffer(const ov_core_t *core, const char *model_str,
                                                  size_t str_len, const ov_tensor_t *weights,
                                                  ov_model_t **model) {
    NEED(core, model_str, model);
    const bool is_ir = ir_recognize(model_str, str_len);
    /* Callers often count the terminator of a C string. */
    if (is_ir && model_str[str_len - 1] == '\0' && !memchr(model_str, 0, str_len - 1)) str_len--;
    buffer *copy;
    graph *g;
    TRY(bytes_copy(model_str, str_len, &copy));
    const ov_status_e status =
        is_ir ? read_ir_memory(copy, tensor_of(weights), &g) : onnx_read(copy, NULL, &g);
    buffer_release(copy);
    return status == OK ? model_wrap(g, model) : status;
}
