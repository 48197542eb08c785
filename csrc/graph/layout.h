/* Layouts: names for the axes of a tensor whose rank may be open. */
#pragma once

#include "base/shape.h"

enum {
    LAYOUT_NAME_CAPACITY = 48,
    LAYOUT_TEXT_CAPACITY = MAX_RANK * LAYOUT_NAME_CAPACITY + 8,
    NO_GAP = -1,
};

/* A zeroed layout is "[...]", which says nothing. */
typedef struct axis_layout {
    int count;
    int gap;                                    /* how many axes come before "...", or NO_GAP */
    char names[MAX_RANK][LAYOUT_NAME_CAPACITY]; /* in upper case; empty for "?" */
} axis_layout;

/* NULL is the empty layout. */
MUST_USE ov_status_e layout_parse(const char *text, axis_layout *out);
/* The canonical text, in a buffer of LAYOUT_TEXT_CAPACITY. */
const char *layout_format(const axis_layout *l, char *text);
#define LAYOUT_TEXT(l) layout_format(l, (char[LAYOUT_TEXT_CAPACITY]){0})

static inline bool layout_is_empty(const axis_layout *l) { return l->count == 0 && l->gap == 0; }
bool layout_equal(const axis_layout *a, const axis_layout *b);

/* Finds an axis by a name in any spelling. One that follows the gap counts from the end. */
bool layout_find(const axis_layout *l, const char *name, int *axis);
/* The same layout on exactly `rank` axes. */
MUST_USE ov_status_e layout_expand(const axis_layout *l, int rank, axis_layout *out);
/* The order for a Transpose from one layout to another, both on `rank` axes. Axes that the two do
 * not both name keep their order. */
MUST_USE ov_status_e layout_order(const axis_layout *from, const axis_layout *to, int rank,
                                  int64_t *order);
/* What a Transpose by `order` makes of a layout. An empty one stays empty. */
MUST_USE ov_status_e layout_permute(axis_layout *l, const int64_t *order, int rank);
