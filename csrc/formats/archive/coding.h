/* Graphs as bytes. Small constants are part of the bytes; the others are numbered blocks. */
#pragma once

#include "base/sink.h"
#include "formats/blocks.h"
#include "graph/graph.h"

enum { INLINE_LIMIT = 512 };

void encode_number(sink *out, uint64_t x);
void encode_text(sink *out, const char *text);
/* Adds to `blocks` those that it lacks. */
void encode_graph(sink *out, const graph *g, block_table *blocks);

/* Bytes being decoded. After the first fault `damaged` is set, and reads give zeros and NULL. */
typedef struct cursor {
    const unsigned char *at, *end;
    bool damaged;
} cursor;

uint64_t decode_number(cursor *c);
/* A number of things that each take at least a byte of what is left. */
size_t decode_count(cursor *c);
/* Points into the bytes. */
const char *decode_text(cursor *c);
/* Only a `compiled` graph may hold internal ops, and only those that op_find lists. */
MUST_USE ov_status_e decode_graph(cursor *c, block_table *blocks, bool compiled, graph **out);
