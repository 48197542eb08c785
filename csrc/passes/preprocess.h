/* Pre- and postprocessing, added to a model as standard nodes when the user asks for it. */
#pragma once

#include "graph/bounds.h"
#include "graph/layout.h"
#include "graph/rewrite.h"
#include "pyov/preprocess.h"

enum { MAX_PLANES = 3 };

typedef enum {
    PREP_TYPE,
    PREP_LAYOUT,
    PREP_PERMUTE,
    PREP_MEAN,
    PREP_SCALE,
    PREP_CLAMP,
    PREP_RESIZE,
    PREP_CROP,
    PREP_PAD,
    PREP_REVERSE_CHANNELS,
    PREP_COLOR,
    PREP_POOL,
    PREP_CUSTOM,
} prep_kind;

typedef struct prep_step {
    prep_kind kind;
    int choice; /* an element type, resize algorithm, padding mode, colour format or pooling */
    const char *text; /* a layout, or the name of a mask */
    size_t count;     /* of `values`, or of `begin` and `end` */
    const float *values;
    int64_t begin[MAX_RANK], end[MAX_RANK]; /* `begin` also holds an order, or a height and width */
    double low, high;                       /* `low` is also the value to pad with */
    bool normalize;
    /* Of a custom step: gives a graph of one input, like `x`, and one output. */
    ov_status_e (*make)(const struct prep_step *s, const value *x, graph **out);
    pyov_preprocess_custom_func func;
    void *context;
    struct prep_step *next;
} prep_step;

/* What is wanted of one input or output. All zeros changes nothing. */
typedef struct recipe {
    element_type type;                        /* of the user's tensor */
    const char *tensor_layout, *model_layout; /* may be NULL */
    ov_color_format_e color;                  /* of the data before the steps */
    const char *plane_names[MAX_PLANES];
    const bounded_shape *shape; /* of an input tensor; may be NULL */
    bool has_size;
    int64_t height, width; /* may be UNKNOWN */
    prep_step *steps;
} recipe;

/* There is a recipe for each input of `g`, and then one for each output. */
MUST_USE ov_status_e preprocess_apply(const graph *g, const recipe *recipes, graph **out);

size_t color_plane_count(ov_color_format_e color);
bool color_is_yuv(ov_color_format_e color);

/* Data on its way through the steps. */
typedef struct prep_state {
    rewrite *rewrite;
    value *planes[MAX_PLANES]; /* as many as `color` has */
    axis_layout layout;
    ov_color_format_e color;
    bool is_output;
    /* Where it must end up. The type may be DYNAMIC, the layout empty and the size UNKNOWN. */
    element_type final_type;
    axis_layout final_layout;
    int64_t final_height, final_width;
} prep_state;

/* Adds the steps, and then whatever the final type and layout still need. */
MUST_USE ov_status_e prep_run(prep_state *p, const prep_step *steps);

/* Adds unnamed axes in front of a layout of fewer than `rank`, and returns how many. */
int prep_raise_layout(axis_layout *l, int rank);
