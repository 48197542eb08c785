/* Steps that are nothing but strided copies. `prepare` lists them, and they run in that order. */
#pragma once

#include "graph/graph.h"

/* The types whose elements have addresses, for op_def.native_types. */
#define TYPES_ADDRESSABLE                                                                        \
    (((TYPES_INTEGER | TYPES_REAL) | TYPE_BIT(BOOLEAN)) &                                        \
     ~(TYPE_BIT(I4) | TYPE_BIT(U1) | TYPE_BIT(U2) | TYPE_BIT(U3) | TYPE_BIT(U4) | TYPE_BIT(U6) | \
       TYPE_BIT(NF4) | TYPE_BIT(F4E2M1)))

enum { REGION_AXES = 2 * MAX_RANK, COPY_FILL = -1 };
/* The most regions that an op cuts one tensor into, so that its plan stays small. */
enum { MAX_COPIES = 1 << 16 };

/* Elements to copy from one of the step's inputs to one of its outputs. Axes are listed outermost
 * first, and strides and offsets count elements. */
typedef struct region {
    int input; /* or COPY_FILL, with strides of 0 */
    int output;
    uint64_t fill; /* the bytes of the element that COPY_FILL repeats; 0 at first */
    int rank;
    int64_t to_offset, from_offset;
    int64_t dims[REGION_AXES], to[REGION_AXES], from[REGION_AXES];
} region;

/* A region with no axes yet, from input 0 to output 0. */
void region_init(region *r);
/* The same with the axes of `dims`, at the start of dense tensors of the shapes `to` and `from`.
 * All three have one rank. Without `from`, its strides are 0. */
void region_between(region *r, const shape *dims, const shape *to, const shape *from);
/* Adds an innermost axis, whose destination stride is left to copy_whole. */
static inline void region_add_axis(region *r, int64_t length, int64_t from_stride) {
    r->dims[r->rank] = length;
    r->from[r->rank++] = from_stride;
}

/* Appends a copy to the step's params, for copy_run. An empty region adds nothing. */
MUST_USE ov_status_e copy_add(step *s, const region *r);
/* Makes the step write all of output 0 in the region's order, setting its `to` strides; or makes it
 * a view, if the source is contiguous. */
MUST_USE ov_status_e copy_whole(step *s, region *r);
ov_status_e copy_run(const step *s);

/* For a step that does more than copy: takes the copies added so far out of its params, and runs
 * them later, into `out` instead of the step's outputs. A list may be NULL. */
const struct copy *copy_take(step *s);
void copy_run_list(const step *s, const struct copy *list, void *const *out);
/* Such a list, which writes input 0, [images, channels, pixels...], with its channels last. */
MUST_USE ov_status_e copy_channels_last(step *s, const struct copy **list);

/* A memcpy that threads share. */
void copy_bytes(int threads, void *to, const void *from, size_t size);

/* The fields of an op that only copies elements of input 0. */
#define COPYING_OP .native_types = TYPES_ADDRESSABLE, .run = copy_run
