/* A model after the compile-time passes: counted, immutable, and shared by its requests. */
#pragma once

#include "passes/pass.h"

typedef struct compile_options {
    int threads;            /* for one inference; 0 means threads_default() */
    element_type precision; /* F32, or BF16 on request */
    bool profile;           /* time each step */
    bool unoptimized;       /* skip the optional passes */
} compile_options;

typedef struct compiled_model {
    graph *source;    /* a private copy of the model as given: its ports are the public ones */
    graph *optimized; /* the same ports first; see state.h and string_ports.h */
    struct program *program;
    compile_options options; /* with `threads` resolved */
    atomic_size_t references;
} compiled_model;

/* `source` must have its uses counted. */
MUST_USE ov_status_e compiled_model_create(const graph *source, const compile_options *options,
                                           compiled_model **out);
/* From the two graphs of an earlier compilation by this build, which are retained. */
MUST_USE ov_status_e compiled_model_restore(graph *source, graph *optimized,
                                            const compile_options *options, compiled_model **out);
compiled_model *compiled_model_retain(compiled_model *m);
void compiled_model_release(compiled_model *m);

/* Release its `weights` afterwards. */
pass_context compiled_model_pass_context(const compile_options *options);
