/* Our own file format, for exported models, the cache and pickles. docs/formats.md has its layout.
 */
#pragma once

#include "base/sink.h"
#include "graph/graph.h"

typedef struct archive {
    graph *source;    /* every later release can read it */
    graph *optimized; /* may be NULL; read only by a caller that gives the writer's tag */
    element_type precision;
    bool unoptimized;
} archive;

/* The graphs must have their uses counted. Without `with_source`, the file holds neither the source
 * nor the weights that the optimised graph shares with it, so the reader must bring the same one.
 */
void archive_write(sink *out, const archive *a, const char *tag, bool with_source);

/* Fills a zeroed archive, or one with the `source` that the file lacks. `optimized` stays NULL if
 * it is damaged or has another tag than `tag`, which may be NULL. Release the archive whatever
 * comes back. */
MUST_USE ov_status_e archive_read(buffer *bytes, const char *tag, archive *a);
void archive_release(archive *a);

/* A hash of everything in a graph. Weights that are in a file count by the file's identity and
 * times, and are not read. */
MUST_USE ov_status_e archive_fingerprint(const graph *g, uint64_t *out);
