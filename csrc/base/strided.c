#include "base/strided.h"

#include <string.h>

#include "base/walker.h"

HOT static void gather(const walker *w, size_t size, const char *from, char *to) {
    const bool whole_runs = w->strides[0][0] == (ptrdiff_t)size;
    walk at;
    for (walk_start(&at, w, 0, w->count); at.length; walk_next(&at))
        for (size_t i = 0; i < (whole_runs ? 1 : at.length); i++)
            memcpy(to + (at.position + i) * size,
                   from + at.offset[0] + (ptrdiff_t)i * w->strides[0][0],
                   whole_runs ? at.length * size : size);
}

ov_status_e tensor_from_strided(element_type type, const shape *s, const int64_t *strides,
                                const void *data, buffer *storage, bool copy, tensor **out) {
    if (!shape_count(s)) return tensor_create(type, s, out);
    const size_t size = type_size(type);
    walker w;
    walker_init(&w, 1);
    for (int axis = s->rank; axis--;)
        walker_add_outer(&w, (size_t)s->dims[axis], &(ptrdiff_t){strides[axis]});
    const bool row_major = w.count == 1 || (w.rank == 1 && w.strides[0][0] == (ptrdiff_t)size);
    if (!copy && row_major && (uintptr_t)data % size == 0)
        return tensor_wrap(type, s, (void *)data, storage, out);
    TRY(tensor_create(type, s, out));
    gather(&w, size, data, (*out)->data);
    return OK;
}
