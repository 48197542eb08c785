/* A node's attributes, with some replaced or added. */
#pragma once

#include <string.h>

#include "graph/graph.h"

typedef struct attr_set {
    attr items[24]; /* ends with a zeroed entry */
} attr_set;

static inline void attr_set_put(attr_set *set, const attr *list) {
    for (; list->name; list++) {
        attr *slot = set->items;
        while (slot->name && strcmp(slot->name, list->name) != 0) slot++;
        *slot = *list;
    }
}

static inline attr_set attr_set_of(const node *n) {
    attr_set set = {0};
    for (size_t i = 0; n->attrs && i < COUNT_OF(set.items) - 1 && n->attrs[i].name; i++)
        set.items[i] = n->attrs[i];
    return set;
}
