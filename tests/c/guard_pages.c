/* Runs each step twice: with all its buffers starting where a forbidden page ends, and with all of
 * them ending where one starts. Unlike a sanitizer, this sees the code as it is shipped. */
#include <sys/mman.h>
#include <unistd.h>

#include "isolated_steps.h"

static _Thread_local bool at_end;

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static void *borrow_block(size_t size) {
    const size_t page = page_size(), open = round_up(size, page);
    char *mapped = mmap(NULL, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    if (mprotect(mapped + page, open, PROT_READ | PROT_WRITE) == 0)
        return mapped + page + (at_end ? open - size : 0);
    munmap(mapped, open + 2 * page);
    return NULL;
}

static void return_block(void *block, size_t size) {
    const size_t page = page_size();
    munmap((char *)block - (uintptr_t)block % page - page, round_up(size, page) + 2 * page);
}

static ov_status_e run_checked(const step *s) {
    at_end = false;
    if (!(s->node->op->flags & OP_RANDOM)) TRY(run_isolated(s, false));
    at_end = true;
    return run_isolated(s, true);
}
