/* Tensors that are stored in other files, which must belong to the model. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/model.h"

/* The length of the folder part of `path`, with its last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

static bool stays_in_folder(const symbol *location) {
    if (location->text[0] == '/' || strlen(location->text) != location->length) return false;
    size_t depth = 0;
    for (const char *part = location->text; *part; part += *part == '/') {
        const size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            if (depth-- == 0) return false;
        } else if (length > 1 || (length == 1 && *part != '.')) {
            depth++;
        }
        part += length;
    }
    return true;
}

static ov_status_e beside_model(const onnx_model *m, const char *name, char *path) {
    const size_t folder = min_size(folder_length(m->path), PATH_MAX);
    if (snprintf(path, PATH_MAX, "%.*s%s", (int)folder, m->path, name) >= PATH_MAX)
        return fail(NETWORK_NOT_READ, "the path of its external data is too long");
    return OK;
}

static ov_status_e resolve(const char *path, char *real) {
    if (realpath(path, real)) return OK;
    return fail(errno == ENOMEM ? NOT_ALLOCATED : NOT_FOUND,
                "cannot find '%s' for its external data: %s", path, strerror(errno));
}

/* Where links may lead: the model's folder, or if the model is itself a link, as in a Hugging Face
 * cache, the smallest folder that holds both it and its target. It ends with a slash. */
static ov_status_e find_root(const onnx_model *m, char *root) {
    char path[PATH_MAX];
    TRY(beside_model(m, ".", path));
    TRY(resolve(path, root));
    if (root[1]) memcpy(root + strlen(root), "/", 2);
    TRY(resolve(m->path, path));
    size_t shared = 0;
    while (root[shared] && root[shared] == path[shared]) shared++;
    root[shared] = '\0';
    root[folder_length(root)] = '\0';
    return OK;
}

static ov_status_e open_location(onnx_model *m, symbol *location) {
    if (!m->path)
        return fail(NETWORK_NOT_READ,
                    "its data is in the file '%s', so the model must be read from its path",
                    location->text);
    if (!stays_in_folder(location))
        return fail(NETWORK_NOT_READ,
                    "expected external data inside the model's folder, got the location '%s'",
                    location->text);
    char path[PATH_MAX], real[PATH_MAX], root[PATH_MAX + 1];
    TRY(beside_model(m, location->text, path));
    TRY(resolve(path, real));
    TRY(find_root(m, root));
    if (strncmp(real, root, strlen(root)) != 0)
        return fail(NETWORK_NOT_READ,
                    "expected external data inside the model's folder, but '%s' is a link to '%s'",
                    location->text, real);
    buffer *file;
    TRY(buffer_open(real, &file));
    TRY(model_keep(m, file));
    location->file = file;
    return OK;
}

/* Leaves `*out` alone if there is no text. */
static ov_status_e parse_size(const symbol *text, uint64_t *out) {
    if (!text) return OK;
    *out = 0;
    for (size_t i = 0; i < text->length; i++) {
        const int digit = text->text[i] - '0';
        if (digit < 0 || digit > 9 || !checked_mul(*out, 10, out) || !checked_add(*out, digit, out))
            return fail(NETWORK_NOT_READ, "expected a byte count for its external data, got '%s'",
                        text->text);
    }
    return OK;
}

ov_status_e onnx_external_data(onnx_model *m, const onnx_tensor *t, size_t size, size_t alignment,
                               buffer **out) {
    if (!t->location) return fail(NETWORK_NOT_READ, "its external data has no location");
    uint64_t offset = 0, length = size;
    TRY(parse_size(t->offset, &offset));
    TRY(parse_size(t->length, &length));
    if (length != size && length != 0) /* to ONNX's own loader, 0 means "not given" */
        return fail(NETWORK_NOT_READ,
                    "its shape and type need %zu bytes of external data, but it has %" PRIu64, size,
                    length);
    if (!t->location->file) TRY(open_location(m, t->location));
    buffer *file = t->location->file;
    if (offset > file->size || size > file->size - offset)
        return fail(NETWORK_NOT_READ,
                    "'%s' is cut short: expected %zu bytes at offset %" PRIu64
                    ", but the file has only %zu",
                    t->location->text, size, offset, file->size);
    return buffer_slice(file, offset, size, alignment, out);
}
