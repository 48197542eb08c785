/* Writing the .bin file of an IR model. */
#pragma once

#include "base/sink.h"
#include "formats/blocks.h"
#include "graph/graph.h"

static inline bool node_has_bodies(const node *n) {
    for (const attr *a = n->attrs; a && a->name; a++)
        if (a->kind == ATTR_GRAPH) return true;
    return false;
}

/* Sets compressed[id] for each constant of `g` that may be stored as f16: those of wider reals,
 * unless they would overflow or mostly vanish, or their exact values decide a shape or a range of
 * quantisation. */
MUST_USE ov_status_e weights_choose_compressed(const graph *g, bool *compressed);

/* Appends a constant to `bin` unless `blocks` shows that it is there, and says where it is. */
MUST_USE ov_status_e weights_store(sink *bin, block_table *blocks, const value *v, bool as_f16,
                                   uint64_t *offset, size_t *size);
