#include "api/exported.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "api/codec.h"
#include "base/build_id.h"
#include "base/checksum.h"
#include "formats/archive/archive.h"
#include "graph/rewrite.h"
#include "kernels/cpu.h"

enum { TAG_CAPACITY = 17 };

/* A hash of `facts` and of what else an optimised graph depends on: the build, and the kind of CPU
 * that its weights run fastest on. */
static const char *make_tag(const void *facts, size_t size, char *tag) {
    const uint64_t compiler = checksum_bytes(cpu_has_separate_adders(), build_id, strlen(build_id));
    (void)snprintf(tag, TAG_CAPACITY, "%016" PRIx64, checksum_bytes(compiler, facts, size));
    return tag;
}
#define EXPORT_TAG make_tag(NULL, 0, (char[TAG_CAPACITY]){0})

static ov_status_e write_to_memory(const archive *a, const char *tag, bool with_source,
                                   buffer **out) {
    sink s = {0};
    archive_write(&s, a, tag, with_source);
    const ov_status_e status = sink_take(&s, out);
    sink_close(&s);
    return status;
}

/* A file with no source is an entry of the cache, which need not outlive a crash. */
static ov_status_e write_to_file(const archive *a, const char *tag, bool with_source,
                                 const char *path) {
    sink s = {0};
    sink_open(&s, path);
    archive_write(&s, a, tag, with_source);
    const ov_status_e status = sink_commit(&s, with_source);
    sink_close(&s);
    return status;
}

static archive archive_of(const compiled_model *m) {
    return (archive){m->source, m->optimized, m->options.precision == BF16 ? BF16 : F32,
                     m->options.unoptimized};
}

ov_status_e model_serialize(const graph *g, buffer **out) {
    return write_to_memory(&(archive){.source = (graph *)g, .precision = F32}, NULL, true, out);
}

ov_status_e model_deserialize(buffer *bytes, graph **out) {
    archive a = {0};
    const ov_status_e status = archive_read(bytes, NULL, &a);
    *out = status == OK ? graph_retain(a.source) : NULL;
    archive_release(&a);
    return status;
}

ov_status_e compiled_model_export(const compiled_model *m, buffer **out) {
    const archive a = archive_of(m);
    return write_to_memory(&a, EXPORT_TAG, true, out);
}

ov_status_e compiled_model_export_file(const compiled_model *m, const char *path) {
    const archive a = archive_of(m);
    return write_to_file(&a, EXPORT_TAG, true, path);
}

static ov_status_e import_into(archive *a, buffer *bytes, compile_options options,
                               compiled_model **out) {
    TRY(archive_read(bytes, EXPORT_TAG, a));
    if (options.precision == DYNAMIC) options.precision = a->precision;
    if (a->optimized && options.precision == a->precision && options.unoptimized == a->unoptimized)
        return compiled_model_restore(a->source, a->optimized, &options, out);
    if (a->optimized) {
        /* Compiling needs all the source's weights, and only some have been checked. */
        archive_release(a);
        TRY(archive_read(bytes, NULL, a));
    }
    return compiled_model_create(a->source, &options, out);
}

ov_status_e compiled_model_import(buffer *bytes, const compile_options *options,
                                  compiled_model **out) {
    *out = NULL;
    archive a = {0};
    const ov_status_e status = import_into(&a, bytes, *options, out);
    archive_release(&a);
    return status;
}

typedef struct cache_entry {
    const cache_settings *cache;
    char tag[TAG_CAPACITY]; /* the file's name, written into it as well */
    char path[PATH_MAX];
} cache_entry;

static ov_status_e name_entry(const graph *source, const compile_options *options,
                              cache_entry *entry) {
    uint64_t facts[] = {0, options->precision == BF16, options->unoptimized,
                        entry->cache->cipher.encrypt_func != NULL};
    TRY(archive_fingerprint(source, &facts[0]));
    const int length = snprintf(entry->path, sizeof entry->path, "%s/%s.blob",
                                entry->cache->directory, make_tag(facts, sizeof facts, entry->tag));
    return (size_t)length < sizeof entry->path
               ? OK
               : fail(GENERAL_ERROR, "the cache's path is too long");
}

static ov_status_e load_entry(const cache_entry *entry, const compile_options *options, archive *a,
                              compiled_model **out) {
    buffer *bytes;
    TRY(buffer_open(entry->path, &bytes));
    ov_status_e status = codec_apply(entry->cache->cipher.decrypt_func, &bytes);
    if (status == OK) status = archive_read(bytes, entry->tag, a);
    buffer_release(bytes);
    TRY(status);
    if (!a->optimized) return NOT_FOUND;
    return compiled_model_restore(a->source, a->optimized, options, out);
}

static ov_status_e store_entry(cache_entry *entry, const archive *a) {
    for (char *slash = entry->path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(entry->path, 0777); /* a failure that matters shows when the file is made */
        *slash = '/';
    }
    if (!entry->cache->cipher.encrypt_func) return write_to_file(a, entry->tag, false, entry->path);
    buffer *bytes;
    TRY(write_to_memory(a, entry->tag, false, &bytes));
    ov_status_e status = codec_apply(entry->cache->cipher.encrypt_func, &bytes);
    if (status == OK) status = codec_write_file(bytes, entry->path, false);
    buffer_release(bytes);
    return status;
}

/* `a` starts with a private copy of the source, which numbers the weights that an entry shares. */
static ov_status_e compile_through(const cache_settings *cache, const compile_options *options,
                                   archive *a, bool *from_cache, compiled_model **out) {
    cache_entry entry = {.cache = cache};
    const ov_status_e named = name_entry(a->source, options, &entry);
    const ov_status_e status = named == OK ? load_entry(&entry, options, a, out) : named;
    *from_cache = status == OK;
    if (status == OK || status == NOT_ALLOCATED) return status;
    TRY(compiled_model_create(a->source, options, out));
    archive compiled = archive_of(*out);
    compiled.source = a->source;
    if (named != OK || store_entry(&entry, &compiled) != NOT_ALLOCATED) return OK;
    compiled_model_release(*out);
    *out = NULL;
    return NOT_ALLOCATED;
}

ov_status_e compiled_model_create_cached(const graph *source, const compile_options *options,
                                         const cache_settings *cache, bool *from_cache,
                                         compiled_model **out) {
    *out = NULL;
    *from_cache = false;
    if (!cache->directory || !*cache->directory) return compiled_model_create(source, options, out);
    archive a = {0};
    TRY(graph_rewrite(source, NULL, NULL, &a.source));
    const ov_status_e status = compile_through(cache, options, &a, from_cache, out);
    archive_release(&a);
    return status;
}
