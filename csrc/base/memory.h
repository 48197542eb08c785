/* Every allocation goes through here. A NULL result sets no message: use fail_no_memory(). */
#pragma once

#include "base/error.h"

enum { MEM_ALIGNMENT = 64 };

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* A count of zero still gives a block; a product that overflows gives NULL. */
void *mem_alloc(size_t count, size_t size);
void *mem_zalloc(size_t count, size_t size);
void *mem_resize(void *block, size_t count, size_t size);
char *mem_strdup(const char *text);
void mem_free(void *block);

/* Grows the array at `*items` (pass its address) to hold `count` items, doubling `*capacity`. */
MUST_USE ov_status_e mem_reserve(void *items, size_t *capacity, size_t count, size_t size);

typedef enum { PAGES_DENSE, PAGES_SPARSE } page_use;

/* Tensor storage, aligned to MEM_ALIGNMENT and not zeroed. Large blocks come straight from the
 * system and go back to it; dense ones ask for huge pages, sparse ones cost only what is touched.
 */
void *mem_alloc_aligned(size_t size, page_use use);
void mem_free_aligned(void *block, size_t size);
/* Zeroes a block that mem_alloc_aligned just gave, touching no page that is zero already. */
void mem_zero_fresh(void *block, size_t size);
/* Says that a block's contents will not be read again. */
void mem_discard(void *block, size_t size);
/* Says that all of a sparse block is about to be written. */
void mem_make_dense(void *block, size_t size);

#ifdef PYOV_FAULT_INJECTION
/* Makes the nth allocation from now fail, and with `lasting` all later ones too. */
void mem_fail_at(size_t nth, bool lasting);
/* Ends the injection and returns how many allocations it failed. */
size_t mem_fail_stop(void);
size_t mem_live_blocks(void);
#endif

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t div_up(size_t a, size_t b) { return (a + b - 1) / b; }
static inline size_t round_up(size_t a, size_t b) { return div_up(a, b) * b; }

/* Checked arithmetic on any integer type: true when the result fits. */
#define checked_add(a, b, result) (!__builtin_add_overflow(a, b, result))
#define checked_mul(a, b, result) (!__builtin_mul_overflow(a, b, result))
