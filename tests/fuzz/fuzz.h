/* What the fuzz targets share. */
#pragma once

#include "graph/graph.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* For what no input may bring about. */
#define REQUIRE(condition) require_at(condition, #condition)
void require_at(bool holds, const char *text);

/* Tensors are always capped. Set this while a run or a conversion makes tables in proportion to
 * them; while loading, a large block is a finding. */
extern bool refusing_large_blocks;

/* A copy of the input, in a block that ends where it does. */
buffer *buffer_of(const uint8_t *data, size_t size);

/* Compiles and runs a model that a reader accepted, and sometimes saves it and reads it back. The
 * choice of options, sizes and input values follows from `seed`. Releases `g`. */
void exercise_model(graph *g, uint64_t seed);
/* Runs a graph that an earlier compilation is said to have made. */
void exercise_compiled(graph *source, graph *optimized, uint64_t seed);

/* Advances `*state`, and gives a number below `limit`. */
size_t random_below(uint64_t *state, size_t limit);
/* A small number, or one at the edge of some integer type. */
int64_t random_edge(uint64_t *state);
/* Overwrites one aligned i32 or i64 with such a number. */
void mutate_integers(uint8_t *data, size_t size, uint64_t *state);

enum { LONGEST_VARINT = 10 };
/* Gives the length. */
size_t varint_write(uint8_t *to, uint64_t x);
/* Replaces `removed` bytes at `at`. Gives the new size, or the old one if there is no room. */
size_t replace_bytes(uint8_t *data, size_t size, size_t capacity, size_t at, size_t removed,
                     const void *added, size_t added_size);
