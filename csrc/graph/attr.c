#include "graph/attr.h"

#include <string.h>

const attr *attr_find(const attr *list, const char *name) {
    for (; list && list->name; list++)
        if (list->name == name || (*list->name == *name && strcmp(list->name, name) == 0))
            return list;
    return NULL;
}
