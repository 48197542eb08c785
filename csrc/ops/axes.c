#include "ops/axes.h"

#include "kernels/copy_kernels.h"
#include "ops/int_list.h"

ov_status_e axes_read(const value *list, int rank, axis_set *out, bool *known) {
    int_list axes;
    *out = 0;
    *known = false;
    if (rank == UNKNOWN) return int_list_read(list, "axes", &axes);
    TRY(int_list_read_axes(list, rank, true, &axes, out));
    *known = int_list_is_known(&axes);
    if (!*known) *out = 0;
    return OK;
}

bool axes_split(const shape *s, axis_set axes, axis_split *out) {
    *out = (axis_split){1, 1, 1};
    for (int axis = 0; axis < s->rank; axis++) {
        const size_t dim = (size_t)s->dims[axis];
        if (dim == 1) continue;
        if (!axis_in(axis, axes))
            *(out->length == 1 ? &out->outer : &out->inner) *= dim;
        else if (out->inner != 1)
            return false;
        else
            out->length *= dim;
    }
    return true;
}

void transpose_floats(size_t rows, size_t columns, const float *from, float *to) {
    const ptrdiff_t size = sizeof(float);
    const plane p = {.length = {sizeof(float), rows, columns},
                     .to = {1, size, size * (ptrdiff_t)rows},
                     .from = {1, size * (ptrdiff_t)columns, size}};
    copy_kernels_get()->choose (&p)(&p, (char *)to, (const char *)from);
}
