/* The distinct buffers of weights that a file stores, each once. */
#pragma once

#include "base/buffer.h"

typedef struct block {
    buffer *storage; /* retained by the table */
    size_t size;
    uint64_t offset, checksum; /* in the file */
    bool read_whole; /* set by decoding: some node needs more than the rows that it fetches */
} block;

/* A zeroed table is empty. */
typedef struct block_table {
    block *items;
    size_t count, capacity;
    size_t *slots; /* for blocks_find: indices plus one, hashed by storage */
    size_t slot_count;
} block_table;

/* Takes over the reference to `b.storage`, even on failure. */
MUST_USE ov_status_e blocks_append(block_table *blocks, block b);
/* The index of the block with the first `size` bytes of `storage`, which is added if it is new. */
MUST_USE ov_status_e blocks_find(block_table *blocks, buffer *storage, size_t size, size_t *index);
void blocks_clear(block_table *blocks);
