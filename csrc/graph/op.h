/* What an op is, and what it gets when it runs. Ops have OpenVINO's names and semantics. */
#pragma once

#include "base/arena.h"
#include "base/shape.h"
#include "graph/attr.h"

struct node;
struct tensor;

/* How far a random op has come, over all the plans of a request. */
typedef struct random_series {
    uint64_t runs, numbers;
} random_series;

/* One node, ready to run on static shapes. Pointers are aligned to their element's size only. */
typedef struct step {
    ov_status_e (*run)(const struct step *s); /* starts as the op's; `prepare` may pick another */
    const void *params;                       /* from step_alloc, for `run` */
    const void *const *in;                    /* these three are set only while running */
    void *const *out;
    void *scratch;                     /* scratch_size bytes, aligned to 64, holding anything */
    size_t scratch_size;               /* set by `prepare` */
    int threads;                       /* the most that `run` may use */
    const struct node *node;           /* outlives the step */
    const char *kernel;                /* optional static text for profiles, such as "winograd" */
    struct tensor *const *dynamic_out; /* of an OP_DYNAMIC op: resize each, then fill it */
    random_series *series;             /* of an OP_RANDOM op */
    /* The next large constant that a later step reads, to fetch into cache meanwhile; or NULL. */
    const void *upcoming;
    size_t upcoming_size;
    arena *memory;
    size_t *view_offsets;
} step;

/* For `prepare`: zeroed memory that lives as long as the step, or NULL. */
static inline void *step_alloc(step *s, size_t count, size_t size) {
    return arena_alloc(s->memory, count, size);
}

/* For `prepare`: output `index` is the bytes of input 0 from `offset` on, so nothing runs. Call it
 * for every output or for none. */
MUST_USE ov_status_e step_view(step *s, size_t index, size_t offset);

enum {
    OP_VIEW = 1 << 0,        /* output 0 is input 0's bytes under another shape; has no `run` */
    OP_IN_PLACE = 1 << 1,    /* output 0 may lie on any input with its element count and size */
    OP_ELEMENTWISE = 1 << 2, /* each output element depends on the broadcast inputs' same element */
    OP_COMMUTATIVE = 1 << 3,
    OP_DYNAMIC = 1 << 4,      /* output shapes depend on data: see step.dynamic_out */
    OP_RANDOM = 1 << 5,       /* never folded or merged with an equal node */
    OP_SHAPE_ONLY = 1 << 6,   /* reads its input's shape and not its data */
    OP_FETCHES = 1 << 7,      /* if input 0 is a constant, `run` fetches the ranges that it reads */
    OP_SKIPS_UNUSED = 1 << 8, /* step.out[i] is NULL for an output after the first with no uses */
    OP_INTERNAL = 1 << 9,     /* made by passes alone; files and users cannot name it */
    OP_ROW_WISE = 1 << 10, /* each last-axis row of output 0 depends on the same row of the inputs
                              that are not constants, and on constants that all rows share */
    OP_COSTLY = 1 << 11,   /* may take far longer than its sizes suggest, so it waits for a run */
};

enum { ANY_COUNT = 1 << 20, MAX_OUTPUTS = 1 << 16 };
#define INPUT(index) ((uint32_t)1 << (index))
#define ALL_INPUTS UINT32_MAX

typedef struct op_def {
    const char *name;
    int opset; /* the OpenVINO opset that defines this version of the op */
    size_t min_inputs, max_inputs;
    size_t outputs;                                /* 0 means 1 */
    size_t (*count_outputs)(const struct node *n); /* instead, from inputs and attributes */
    const attr *attrs;
    unsigned flags;
    /* Inputs whose data `infer` or `prepare` needs. The planner makes them constants. */
    uint32_t shape_inputs;
    /* Inputs whose elements are only copied to the outputs. Partly known shapes pass through. */
    uint32_t moved_inputs;
    /* The types of input 0 that `run` handles; 0 means all that `infer` accepts. Others are
     * widened to one of these at compile time. */
    type_set native_types;
    const void *data; /* for families of ops that share their functions */

    /* Validates, and sets each output's type and shape, which start as input 0's type and an
     * unknown rank. Accepts unknown ranks and dimensions and shape inputs with no data; given none
     * of those, it must give static shapes unless the op is OP_DYNAMIC. */
    ov_status_e (*infer)(struct node *n);
    /* Optional. Sees static shapes, and runs for each new set of them, so it must be quick. */
    ov_status_e (*prepare)(step *s);
    /* Allocates nothing, unless OP_DYNAMIC. Neither function is called if all outputs are empty. */
    ov_status_e (*run)(const step *s);
} op_def;

static inline bool input_in(size_t index, uint32_t inputs) {
    return index < 32 ? (inputs >> index) & 1 : inputs == ALL_INPUTS;
}

/* Defines an op and lists it for op_find: OP_DEFINE(op_add) = {.name = "Add", ...}; */
#define OP_DEFINE(symbol)                                                                  \
    extern const op_def symbol;                                                            \
    static const op_def *const symbol##_entry __attribute__((used, section("pyov_ops"))) = \
        &symbol;                                                                           \
    const op_def symbol

/* The op called `name`, in any case, or NULL. Internal ops are found too. */
const op_def *op_find(const char *name);
/* Every op, in no particular order. */
const op_def *const *op_list(size_t *count);
