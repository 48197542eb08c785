/* Many small allocations that die together. A zeroed arena is empty and ready. */
#pragma once

#include "base/memory.h"

typedef struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t left, block_size;
} arena;

/* Zeroed and aligned to 16 bytes. These give NULL when memory runs out. */
void *arena_alloc(arena *a, size_t count, size_t size);
void *arena_copy(arena *a, const void *items, size_t count, size_t size);
char *arena_text(arena *a, const char *text, size_t length);

/* Calls release(object) when the arena is cleared, latest first; or at once, if this fails. */
MUST_USE ov_status_e arena_defer(arena *a, void (*release)(void *), void *object);

/* Frees everything and leaves the arena empty. */
void arena_clear(arena *a);
