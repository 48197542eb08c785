#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, LARGEST_PAGE = 64 << 10 };

/* Blocks of this size are mapped. Sanitizers only watch the heap. */
#ifdef PYOV_FAULT_INJECTION
#define MAPPED_SIZE ((size_t)64 << 20)
#else
#define MAPPED_SIZE ((size_t)256 << 10)
#endif

#ifdef PYOV_FAULT_INJECTION
static atomic_bool injecting, injection_lasts;
static atomic_size_t attempts, failing_attempt, failures, live_blocks;

void mem_fail_at(size_t nth, bool lasting) {
    attempts = 0;
    failures = 0;
    failing_attempt = nth;
    injection_lasts = lasting;
    injecting = true;
}

size_t mem_fail_stop(void) {
    injecting = false;
    return failures;
}

size_t mem_live_blocks(void) { return live_blocks; }

static bool refused(void) {
    if (!injecting) return false;
    const size_t attempt = attempts++;
    const bool refuse = injection_lasts ? attempt >= failing_attempt : attempt == failing_attempt;
    failures += refuse;
    return refuse;
}

static void *counted(void *block, int change) {
    if (block) live_blocks += (size_t)change;
    return block;
}
#else
static bool refused(void) { return false; }

static void *counted(void *block, int change) {
    (void)change;
    return block;
}
#endif

static bool may_allocate(size_t count, size_t size, size_t *bytes) {
    if (!checked_mul(count, size, bytes) || *bytes > PTRDIFF_MAX / 2 || refused()) return false;
    *bytes = max_size(*bytes, 1);
    return true;
}

void *mem_alloc(size_t count, size_t size) {
    size_t bytes;
    return may_allocate(count, size, &bytes) ? counted(malloc(bytes), 1) : NULL;
}

void *mem_zalloc(size_t count, size_t size) {
    size_t bytes;
    return may_allocate(count, size, &bytes) ? counted(calloc(1, bytes), 1) : NULL;
}

void *mem_resize(void *block, size_t count, size_t size) {
    const int change = block == NULL;
    size_t bytes;
    return may_allocate(count, size, &bytes) ? counted(realloc(block, bytes), change) : NULL;
}

char *mem_strdup(const char *text) {
    const size_t size = strlen(text) + 1;
    char *copy = mem_alloc(size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

void mem_free(void *block) { free(counted(block, -1)); }

ov_status_e mem_reserve(void *items, size_t *capacity, size_t count, size_t size) {
    if (count <= *capacity) return OK;
    const size_t grown = max_size(max_size(count, 8), *capacity * 2);
    void *block;
    memcpy(&block, items, sizeof block);
    block = mem_resize(block, grown, size);
    if (!block) return fail_no_memory();
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return OK;
}

/* Starts on a huge page's boundary, by mapping more and trimming. */
static void *map_pages(size_t size, page_use use) {
    const size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == PAGES_SPARSE ? MAP_NORESERVE : 0);
    char *mapped = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    if (!slack) return mapped;
    const size_t lead = -(uintptr_t)mapped % HUGE_PAGE;
    if (lead) munmap(mapped, lead);
    munmap(mapped + lead + size, slack - lead);
    madvise(mapped + lead, size, use == PAGES_DENSE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return mapped + lead;
}

void *mem_alloc_aligned(size_t size, page_use use) {
    size_t bytes;
    if (!may_allocate(1, size, &bytes)) return NULL;
    if (size >= MAPPED_SIZE) return counted(map_pages(round_up(size, LARGEST_PAGE), use), 1);
    void *block;
    return posix_memalign(&block, MEM_ALIGNMENT, bytes) == 0 ? counted(block, 1) : NULL;
}

void mem_free_aligned(void *block, size_t size) {
    if (block && size >= MAPPED_SIZE)
        munmap(counted(block, -1), round_up(size, LARGEST_PAGE));
    else
        mem_free(block);
}

void mem_make_dense(void *block, size_t size) {
    const size_t lead = -(uintptr_t)block % HUGE_PAGE;
    if (size >= MAPPED_SIZE && size >= lead + HUGE_PAGE)
        madvise((char *)block + lead, size - lead, MADV_HUGEPAGE);
}

void mem_zero_fresh(void *block, size_t size) {
    if (size < MAPPED_SIZE) memset(block, 0, size);
}

void mem_discard(void *block, size_t size) {
    if (size >= MAPPED_SIZE) madvise(block, size, MADV_DONTNEED);
}
