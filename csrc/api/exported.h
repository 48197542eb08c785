/* Models and compiled models in our own format, and the cache of compiled models. */
#pragma once

#include "runtime/compiled_model.h"

/* A model alone, exactly and with its weights, for pickling. `g` must have its uses counted. */
MUST_USE ov_status_e model_serialize(const graph *g, buffer **out);
/* Also takes the model out of an exported compiled model. Constants are slices of `bytes`. */
MUST_USE ov_status_e model_deserialize(buffer *bytes, graph **out);

MUST_USE ov_status_e compiled_model_export(const compiled_model *m, buffer **out);
/* A failure leaves the old file as it was. */
MUST_USE ov_status_e compiled_model_export_file(const compiled_model *m, const char *path);

/* `bytes` may come from buffer_open. Constants are slices of it, so copy memory that will not last.
 * A precision of DYNAMIC in `options` means the one that the model was exported with. */
MUST_USE ov_status_e compiled_model_import(buffer *bytes, const compile_options *options,
                                           compiled_model **out);

typedef struct cache_settings {
    const char *directory;          /* made if need be; NULL or empty means no cache */
    ov_encryption_callbacks cipher; /* zeroed for none */
} cache_settings;

/* compiled_model_create through a cache. Trouble with the cache is never an error. */
MUST_USE ov_status_e compiled_model_create_cached(const graph *source,
                                                  const compile_options *options,
                                                  const cache_settings *cache, bool *from_cache,
                                                  compiled_model **out);
