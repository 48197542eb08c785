/* What stands behind the public handles, and the conversions between public and internal forms. */
#pragma once

#include "api/async.h"
#include "api/config.h"
#include "base/strings.h"
#include "graph/bounds.h"
#include "openvino/c/ov_core.h"
#include "runtime/request.h"

/* Returns INVALID_C_PARAM from the calling function if an argument is NULL: NEED(model, out). */
#define NEED(...)                                                                       \
    do {                                                                                \
        const void *const need_list[] = {__VA_ARGS__};                                  \
        _Pragma("GCC unroll 8") for (size_t need_at = 0; need_at < COUNT_OF(need_list); \
                                     need_at++) {                                       \
            if (!need_list[need_at])                                                    \
                return error_null(__func__, #__VA_ARGS__, need_at), INVALID_C_PARAM;    \
        }                                                                               \
    } while (0)
void error_null(const char *function, const char *names, size_t index) __attribute__((cold));

/* Refuses a value outside the enum. */
MUST_USE ov_status_e check_element_type(ov_element_type_e type);

/* A copy for the caller to free with ov_free, which is mem_free. */
MUST_USE ov_status_e text_export(const char *text, char **out);

/* Sends a line to the log callback, if `settings` lets its level through. */
void log_line(const config *settings, log_level level, const char *format, ...) PRINTF_LIKE(3);

/* ---- Shapes ---- */

/* The imports check the caller's struct; the exports allocate its dims. */
MUST_USE ov_status_e shape_import(ov_shape_t from, shape *out);
MUST_USE ov_status_e shape_export(const shape *s, ov_shape_t *out);
MUST_USE ov_status_e partial_shape_import(ov_partial_shape_t from, bounded_shape *out);
/* `min` and `max` are as in graph_port, and may be NULL. */
MUST_USE ov_status_e partial_shape_export(const shape *s, const int64_t *min, const int64_t *max,
                                          ov_partial_shape_t *out);

/* ---- Tensors and layouts ---- */

/* A tensor handle is one reference to the tensor itself. */
static inline tensor *tensor_of(const ov_tensor_t *handle) { return (tensor *)handle; }
/* Hands over a reference that the caller holds. */
static inline ov_tensor_t *tensor_handle(tensor *t) { return (ov_tensor_t *)t; }

struct ov_layout {
    char *text; /* canonical, as in graph_port.layout; see graph/layout.h */
};

/* ---- Models and ports ---- */

/* A model handle is one reference to this. Changing a model means replacing its graph. */
struct ov_model {
    graph *graph;      /* complete, with its uses counted */
    size_t generation; /* goes up when the inputs are exchanged for others */
    atomic_size_t references;
};

/* Takes over the caller's reference to `g`, even on failure, and counts its uses. */
MUST_USE ov_status_e model_wrap(graph *g, ov_model_t **out);
ov_model_t *model_retain(const ov_model_t *model);
/* Takes over `g` likewise. Ports follow by index, so `g` keeps the old ones in their places. */
MUST_USE ov_status_e model_replace(const ov_model_t *model, graph *g);
/* The same where `g` has other inputs: input ports taken earlier go on describing the old ones. */
MUST_USE ov_status_e model_replace_inputs(const ov_model_t *model, graph *g);

static inline const char *model_name(const graph *g) { return g->name ? g->name : "Model"; }

typedef enum { SIDE_INPUT, SIDE_OUTPUT } port_side;

static inline size_t side_count(const graph *g, port_side side) {
    return side == SIDE_INPUT ? g->input_count : g->output_count;
}
static inline graph_port *side_ports(const graph *g, port_side side) {
    return side == SIDE_INPUT ? g->inputs : g->outputs;
}

/* The ways to pick a port. Their messages say what the model has. */
MUST_USE ov_status_e port_find_only(const graph *g, port_side side, size_t *index);
MUST_USE ov_status_e port_find_name(const graph *g, port_side side, const char *name,
                                    size_t *index);
MUST_USE ov_status_e port_check_index(const graph *g, port_side side, size_t index);
/* Any of those three. A NULL name is refused. */
typedef struct port_choice {
    enum { PICK_ONLY, PICK_NAME, PICK_INDEX } by;
    const char *name;
    size_t index;
} port_choice;
#define PORT_ONLY ((port_choice){.by = PICK_ONLY})
#define PORT_NAMED(text) ((port_choice){.by = PICK_NAME, .name = (text)})
#define PORT_AT(position) ((port_choice){.by = PICK_INDEX, .index = (position)})
MUST_USE ov_status_e port_pick(const graph *g, port_side side, port_choice choice, size_t *index);
/* Among the inputs, and then the outputs. */
MUST_USE ov_status_e port_find_any(const graph *g, const char *name, port_side *side,
                                   size_t *index);
/* The name that sorts first, or NULL. */
const char *port_any_name(const graph_port *port);

/* Also what an ov_output_port_t points at. */
struct ov_output_const_port {
    ov_model_t *model;
    graph *taken_from; /* the model's graph and generation when the port was made */
    size_t generation;
    port_side side;
    size_t index;
};

static inline const ov_output_const_port_t *const_port(const ov_output_port_t *port) {
    return (const ov_output_const_port_t *)port;
}

/* Checks `index`. */
MUST_USE ov_status_e port_create(const ov_model_t *model, port_side side, size_t index,
                                 ov_output_const_port_t **out);
/* The graph that the port describes now, and its entry there. */
graph *port_graph(const ov_output_const_port_t *port);
graph_port *port_of(const ov_output_const_port_t *port);
/* The port of `g`, on the same side, that `port` stands for: by name, or else by position. */
MUST_USE ov_status_e port_match(const graph *g, const ov_output_const_port_t *port, size_t *index);

/* ---- Cores, compiled models and requests ---- */

struct ov_core {
    config defaults; /* read through core_config */
};

/* A copy of the core's defaults with `properties` applied, to free with config_clear. It checks
 * `device`, which may be NULL. */
MUST_USE ov_status_e core_config(const ov_core_t *core, const char *device, size_t count,
                                 const ov_property_t *properties, config *out);

/* Accepts the spellings of the CPU. */
MUST_USE ov_status_e check_device(const char *device);
/* A copy of a model that the caller lends only for the call. */
MUST_USE ov_status_e bytes_copy(const void *bytes, size_t size, buffer **out);
/* UTF-8 for a wide path, to free with mem_free. */
MUST_USE ov_status_e path_from_wide(const wchar_t *wide, char **out);

/* A compiled model's handle is one reference to this. */
struct ov_compiled_model {
    compiled_model *compiled;
    ov_model_t *ports; /* holds compiled->source */
    config settings;   /* with streams and threads resolved */
    bool from_cache;
    async_lane lane;
    atomic_size_t references;
};

/* RUN_TORN is for good: the thread that ran the request stayed behind in a fork. */
typedef enum { RUN_IDLE, RUN_SYNC, RUN_QUEUED, RUN_ASYNC, RUN_TORN } run_state;

struct ov_infer_request {
    request *request;
    ov_compiled_model_t *owner;
    _Atomic run_state state;
    struct async_state *_Atomic async; /* made by the first asynchronous call */
};

/* Around a run on this thread (request_infer or request_infer_with): the first waits for an
 * asynchronous run to end, and gives REQUEST_BUSY if another thread is between the two. */
MUST_USE ov_status_e infer_begin(ov_infer_request_t *r);
static inline void infer_end(ov_infer_request_t *r) {
    atomic_store_explicit(&r->state, RUN_IDLE, memory_order_release);
}
/* Gives REQUEST_BUSY while the request runs. */
MUST_USE ov_status_e infer_check_idle(const ov_infer_request_t *r);
/* Moves an idle request to `state`, and forgets any earlier cancellation. */
MUST_USE ov_status_e infer_claim(ov_infer_request_t *r, run_state state);
/* Frees a request that no other thread can reach. */
void infer_request_destroy(ov_infer_request_t *r);
