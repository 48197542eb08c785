#include "passes/building.h"

#include "ops/math.h"
#include "ops/movement.h"

value *pass_reshape(graph *g, value *v, const shape *s) {
    if (shape_equal(&v->shape, s)) return v;
    return OP(g, &op_reshape, v, graph_add_ints(g, s->dims, (size_t)s->rank));
}

value *repeated_on(graph *g, const node *n, value *const *in, size_t count) {
    return graph_add_named(g, n->op, n->name, in, count, n->attrs)->out[0];
}

value *converted(graph *g, value *v, element_type type) {
    return OP_WITH(g, &op_convert, ATTRS(A_TYPE("destination_type", type)), v);
}

value *move_channels(graph *g, value *v, int spatial, bool to_last) {
    int64_t order[MAX_RANK] = {0};
    for (int i = 1; i < spatial + 2; i++)
        order[i] = to_last ? i % (spatial + 1) + 1 : i == 1 ? spatial + 1 : i - 1;
    return spatial ? OP(g, &op_transpose, v, graph_add_ints(g, order, (size_t)spatial + 2)) : v;
}
