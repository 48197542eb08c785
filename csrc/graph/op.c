#include "graph/op.h"

#include <strings.h>

/* The linker marks both ends of the section that OP_DEFINE fills. */
extern const op_def *const ops_begin[] __asm__("__start_pyov_ops")
    __attribute__((visibility("hidden")));
extern const op_def *const ops_end[] __asm__("__stop_pyov_ops")
    __attribute__((visibility("hidden")));

const op_def *const *op_list(size_t *count) {
    *count = ((uintptr_t)ops_end - (uintptr_t)ops_begin) / sizeof(void *);
    return ops_begin;
}

const op_def *op_find(const char *name) {
    size_t count;
    const op_def *const *ops = op_list(&count);
    for (size_t i = 0; i < count; i++)
        if ((*ops[i]->name | ' ') == (*name | ' ') && strcasecmp(ops[i]->name, name) == 0)
            return ops[i];
    return NULL;
}
