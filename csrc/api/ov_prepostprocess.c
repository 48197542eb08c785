/* The handles of a preprocessor. They only record what is asked; passes/preprocess.c builds it. */
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "api/handles.h"
#include "passes/preprocess.h"

/* Every handle for one input or output points here, and is a reference to the preprocessor. */
typedef struct port_info {
    ov_preprocess_prepostprocessor_t *owner;
    recipe *how;
} port_info;

struct ov_preprocess_prepostprocessor {
    ov_model_t *model;
    size_t input_count, output_count; /* of the model, when this was made */
    bool built;
    recipe *recipes;
    port_info *infos;
    arena memory;
    atomic_size_t references;
};

static recipe *recipe_of(const void *handle) { return ((const port_info *)handle)->how; }
static arena *memory_of(const void *handle) { return &((const port_info *)handle)->owner->memory; }

static void *info_retain(const void *handle) {
    ((const port_info *)handle)->owner->references++;
    return (void *)handle;
}

static void info_release(void *handle) {
    if (handle) ov_preprocess_prepostprocessor_free(((port_info *)handle)->owner);
}

ov_status_e ov_preprocess_prepostprocessor_create(const ov_model_t *model,
                                                  ov_preprocess_prepostprocessor_t **preprocess) {
    NEED(model, preprocess);
    ov_preprocess_prepostprocessor_t *p = mem_zalloc(1, sizeof *p);
    if (!p) return fail_no_memory();
    atomic_init(&p->references, 1);
    p->model = model_retain(model);
    p->input_count = model->graph->input_count;
    p->output_count = model->graph->output_count;
    const size_t count = p->input_count + p->output_count;
    p->recipes = arena_alloc(&p->memory, count, sizeof *p->recipes);
    p->infos = arena_alloc(&p->memory, count, sizeof *p->infos);
    if (!p->recipes || !p->infos) {
        ov_preprocess_prepostprocessor_free(p);
        return fail_no_memory();
    }
    for (size_t i = 0; i < count; i++) p->infos[i] = (port_info){p, &p->recipes[i]};
    *preprocess = p;
    return OK;
}

void ov_preprocess_prepostprocessor_free(ov_preprocess_prepostprocessor_t *preprocess) {
    if (!preprocess || --preprocess->references > 0) return;
    ov_model_free(preprocess->model);
    arena_clear(&preprocess->memory);
    mem_free(preprocess);
}

static ov_status_e check_same_ports(const ov_preprocess_prepostprocessor_t *p) {
    const graph *g = p->model->graph;
    if (p->built)
        return fail(PARAMETER_MISMATCH, "this preprocessor has been built: make a new one");
    if (p->input_count != g->input_count || p->output_count != g->output_count)
        return fail(PARAMETER_MISMATCH, "the model's ports have changed: make a new preprocessor");
    return OK;
}

ov_status_e ov_preprocess_prepostprocessor_build(const ov_preprocess_prepostprocessor_t *preprocess,
                                                 ov_model_t **model) {
    NEED(preprocess, model);
    TRY(check_same_ports(preprocess));
    graph *g, *old = graph_retain(preprocess->model->graph); /* custom steps could replace it */
    const ov_status_e status = preprocess_apply(old, preprocess->recipes, &g);
    graph_release(old);
    TRY(status);
    TRY(model_replace_inputs(preprocess->model, g));
    ((ov_preprocess_prepostprocessor_t *)preprocess)->built = true;
    *model = model_retain(preprocess->model);
    return OK;
}

/* ---- Handles ---- */

/* `info` is the address of a handle of either side's type. */
static ov_status_e get_info(const ov_preprocess_prepostprocessor_t *preprocess, port_side side,
                            port_choice choice, void *info) {
    NEED(preprocess, info);
    size_t index;
    TRY(check_same_ports(preprocess));
    TRY(port_pick(preprocess->model->graph, side, choice, &index));
    if (side == SIDE_OUTPUT) index += preprocess->input_count;
    const void *handle = info_retain(&preprocess->infos[index]);
    memcpy(info, &handle, sizeof handle);
    return OK;
}

ov_status_e
ov_preprocess_prepostprocessor_get_input_info(const ov_preprocess_prepostprocessor_t *preprocess,
                                              ov_preprocess_input_info_t **info) {
    return get_info(preprocess, SIDE_INPUT, PORT_ONLY, info);
}

ov_status_e ov_preprocess_prepostprocessor_get_input_info_by_name(
    const ov_preprocess_prepostprocessor_t *preprocess, const char *tensor_name,
    ov_preprocess_input_info_t **info) {
    return get_info(preprocess, SIDE_INPUT, PORT_NAMED(tensor_name), info);
}

ov_status_e ov_preprocess_prepostprocessor_get_input_info_by_index(
    const ov_preprocess_prepostprocessor_t *preprocess, size_t tensor_index,
    ov_preprocess_input_info_t **info) {
    return get_info(preprocess, SIDE_INPUT, PORT_AT(tensor_index), info);
}

ov_status_e
ov_preprocess_prepostprocessor_get_output_info(const ov_preprocess_prepostprocessor_t *preprocess,
                                               ov_preprocess_output_info_t **info) {
    return get_info(preprocess, SIDE_OUTPUT, PORT_ONLY, info);
}

ov_status_e ov_preprocess_prepostprocessor_get_output_info_by_name(
    const ov_preprocess_prepostprocessor_t *preprocess, const char *tensor_name,
    ov_preprocess_output_info_t **info) {
    return get_info(preprocess, SIDE_OUTPUT, PORT_NAMED(tensor_name), info);
}

ov_status_e ov_preprocess_prepostprocessor_get_output_info_by_index(
    const ov_preprocess_prepostprocessor_t *preprocess, size_t tensor_index,
    ov_preprocess_output_info_t **info) {
    return get_info(preprocess, SIDE_OUTPUT, PORT_AT(tensor_index), info);
}

#define DEFINE_GETTER(name, parent_type, child_type)                          \
    ov_status_e name(const parent_type##_t *parent, child_type##_t **child) { \
        NEED(parent, child);                                                  \
        *child = info_retain(parent);                                         \
        return OK;                                                            \
    }

DEFINE_GETTER(ov_preprocess_input_info_get_tensor_info, ov_preprocess_input_info,
              ov_preprocess_input_tensor_info)
DEFINE_GETTER(ov_preprocess_input_info_get_model_info, ov_preprocess_input_info,
              ov_preprocess_input_model_info)
DEFINE_GETTER(ov_preprocess_input_info_get_preprocess_steps, ov_preprocess_input_info,
              ov_preprocess_preprocess_steps)
DEFINE_GETTER(ov_preprocess_output_info_get_tensor_info, ov_preprocess_output_info,
              ov_preprocess_output_tensor_info)
DEFINE_GETTER(pyov_preprocess_output_get_steps, ov_preprocess_output_info,
              ov_preprocess_preprocess_steps)

void ov_preprocess_input_info_free(ov_preprocess_input_info_t *handle) { info_release(handle); }
void ov_preprocess_input_tensor_info_free(ov_preprocess_input_tensor_info_t *handle) {
    info_release(handle);
}
void ov_preprocess_input_model_info_free(ov_preprocess_input_model_info_t *handle) {
    info_release(handle);
}
void ov_preprocess_preprocess_steps_free(ov_preprocess_preprocess_steps_t *handle) {
    info_release(handle);
}
void ov_preprocess_output_info_free(ov_preprocess_output_info_t *handle) { info_release(handle); }
void ov_preprocess_output_tensor_info_free(ov_preprocess_output_tensor_info_t *handle) {
    info_release(handle);
}

/* ---- Descriptions of tensors ---- */

static ov_status_e check_choice(int choice, int last, const char *what) {
    return choice >= 0 && choice <= last ? OK : fail(INVALID_C_PARAM, "%d is not %s", choice, what);
}

static ov_status_e keep_text(const void *handle, const char *text, const char **out) {
    const char *copy = arena_text(memory_of(handle), text, strlen(text));
    if (!copy) return fail_no_memory();
    *out = copy;
    return OK;
}

static ov_status_e set_type(void *info, ov_element_type_e type) {
    NEED(info);
    TRY(check_element_type(type));
    recipe_of(info)->type = type;
    return OK;
}

static ov_status_e set_layout(void *info, const ov_layout_t *layout, bool of_model) {
    NEED(info, layout);
    recipe *how = recipe_of(info);
    return keep_text(info, layout->text, of_model ? &how->model_layout : &how->tensor_layout);
}

static ov_status_e set_shape(void *info, const bounded_shape *s) {
    const bounded_shape *copy = arena_copy(memory_of(info), s, 1, sizeof *s);
    if (!copy) return fail_no_memory();
    recipe_of(info)->shape = copy;
    return OK;
}

static ov_status_e set_size(void *info, int64_t height, int64_t width) {
    NEED(info);
    recipe *how = recipe_of(info);
    how->has_size = true;
    how->height = height;
    how->width = width;
    return OK;
}

static ov_status_e check_size(size_t height, size_t width) {
    if (height <= INT32_MAX && width <= INT32_MAX) return OK;
    return fail(INVALID_C_PARAM, "an image of %zu by %zu is too large", height, width);
}

ov_status_e
ov_preprocess_input_tensor_info_set_element_type(ov_preprocess_input_tensor_info_t *info,
                                                 ov_element_type_e element_type) {
    return set_type(info, element_type);
}

ov_status_e ov_preprocess_output_set_element_type(ov_preprocess_output_tensor_info_t *info,
                                                  ov_element_type_e element_type) {
    return set_type(info, element_type);
}

ov_status_e ov_preprocess_input_tensor_info_set_layout(ov_preprocess_input_tensor_info_t *info,
                                                       ov_layout_t *layout) {
    return set_layout(info, layout, false);
}

ov_status_e ov_preprocess_input_model_info_set_layout(ov_preprocess_input_model_info_t *info,
                                                      ov_layout_t *layout) {
    return set_layout(info, layout, true);
}

ov_status_e pyov_preprocess_output_set_layout(ov_preprocess_output_tensor_info_t *info,
                                              const ov_layout_t *layout) {
    return set_layout(info, layout, false);
}

ov_status_e pyov_preprocess_output_set_model_layout(ov_preprocess_output_info_t *output,
                                                    const ov_layout_t *layout) {
    return set_layout(output, layout, true);
}

ov_status_e
ov_preprocess_input_tensor_info_set_spatial_static_shape(ov_preprocess_input_tensor_info_t *info,
                                                         size_t input_height, size_t input_width) {
    TRY(check_size(input_height, input_width));
    return set_size(info, (int64_t)input_height, (int64_t)input_width);
}

ov_status_e
pyov_preprocess_input_set_spatial_dynamic_shape(ov_preprocess_input_tensor_info_t *info) {
    return set_size(info, UNKNOWN, UNKNOWN);
}

ov_status_e pyov_preprocess_input_set_shape(ov_preprocess_input_tensor_info_t *info,
                                            ov_partial_shape_t dims) {
    NEED(info);
    bounded_shape s;
    TRY(partial_shape_import(dims, &s));
    return set_shape(info, &s);
}

ov_status_e ov_preprocess_input_tensor_info_set_from(ov_preprocess_input_tensor_info_t *info,
                                                     const ov_tensor_t *handle) {
    NEED(info, handle);
    TRY(set_shape(info, &(bounded_shape){.shape = tensor_of(handle)->shape}));
    return set_type(info, tensor_of(handle)->type);
}

ov_status_e ov_preprocess_input_tensor_info_set_memory_type(ov_preprocess_input_tensor_info_t *info,
                                                            const char *mem_type) {
    NEED(info, mem_type);
    return OK;
}

static ov_status_e set_color(void *info, ov_color_format_e color, size_t count,
                             const char **names) {
    NEED(info);
    TRY(check_choice((int)color, BGRX, "a colour format"));
    if (count != 0 && count != color_plane_count(color))
        return fail(PARAMETER_MISMATCH, "expected a name for each of %zu planes, got %zu",
                    color_plane_count(color), count);
    const char *kept[MAX_PLANES] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!names || !names[i]) return fail(INVALID_C_PARAM, "the name of plane %zu is NULL", i);
        TRY(keep_text(info, names[i], &kept[i]));
    }
    recipe_of(info)->color = color;
    memcpy(recipe_of(info)->plane_names, kept, sizeof kept);
    return OK;
}

ov_status_e
ov_preprocess_input_tensor_info_set_color_format(ov_preprocess_input_tensor_info_t *info,
                                                 ov_color_format_e color_format) {
    return set_color(info, color_format, 0, NULL);
}

ov_status_e ov_preprocess_input_tensor_info_set_color_format_with_subnames(
    ov_preprocess_input_tensor_info_t *info, ov_color_format_e color_format, size_t sub_names_size,
    const char **sub_names) {
    return set_color(info, color_format, sub_names_size, sub_names);
}

ov_status_e ov_preprocess_input_tensor_info_set_color_format_with_subname(
    ov_preprocess_input_tensor_info_t *info, ov_color_format_e color_format, size_t sub_names_size,
    ...) {
    const char *names[MAX_PLANES] = {0};
    va_list arguments;
    va_start(arguments, sub_names_size);
    for (size_t i = 0; i < min_size(sub_names_size, MAX_PLANES); i++)
        names[i] = va_arg(arguments, const char *);
    va_end(arguments);
    return set_color(info, color_format, sub_names_size, names);
}

ov_status_e pyov_preprocess_output_set_model_color_format(ov_preprocess_output_info_t *output,
                                                          ov_color_format_e color_format) {
    if (color_plane_count(color_format) > 1)
        return fail(PARAMETER_MISMATCH, "an output cannot hold several planes");
    return set_color(output, color_format, 0, NULL);
}

/* ---- Steps ---- */

/* Copies the step, with its text and values. */
static ov_status_e add_step(const void *steps, prep_step given) {
    NEED(steps);
    if (given.text) TRY(keep_text(steps, given.text, &given.text));
    if (given.values) {
        given.values = arena_copy(memory_of(steps), given.values, given.count, sizeof(float));
        if (!given.values) return fail_no_memory();
    }
    prep_step **end = &recipe_of(steps)->steps;
    while (*end) end = &(*end)->next;
    *end = arena_copy(memory_of(steps), &given, 1, sizeof given);
    return *end ? OK : fail_no_memory();
}

static ov_status_e add_affine(const void *steps, prep_kind kind, const float *values,
                              int32_t count) {
    NEED(steps, values);
    if (count <= 0) return fail(INVALID_C_PARAM, "expected at least one value, got %d", count);
    for (int32_t i = 0; kind == PREP_SCALE && i < count; i++)
        if (values[i] == 0) return fail(PARAMETER_MISMATCH, "a scale divides, so it cannot be 0");
    return add_step(steps, (prep_step){.kind = kind, .values = values, .count = (size_t)count});
}

/* Adds a step with two numbers for each axis. */
static ov_status_e add_box(const void *steps, prep_step s, const int32_t *begin, size_t begin_size,
                           const int32_t *end, size_t end_size) {
    NEED(steps, begin, end);
    if (begin_size != end_size || begin_size > MAX_RANK)
        return fail(PARAMETER_MISMATCH,
                    "expected a begin and an end for each axis, got %zd and %zd",
                    (ssize_t)begin_size, (ssize_t)end_size);
    for (; s.count < begin_size; s.count++) {
        s.begin[s.count] = begin[s.count];
        s.end[s.count] = end[s.count];
    }
    return add_step(steps, s);
}

ov_status_e ov_preprocess_preprocess_steps_mean(ov_preprocess_preprocess_steps_t *steps,
                                                float mean) {
    return add_affine(steps, PREP_MEAN, &mean, 1);
}

ov_status_e
ov_preprocess_preprocess_steps_mean_multi_channels(ov_preprocess_preprocess_steps_t *steps,
                                                   const float *values, int32_t value_size) {
    return add_affine(steps, PREP_MEAN, values, value_size);
}

ov_status_e ov_preprocess_preprocess_steps_scale(ov_preprocess_preprocess_steps_t *steps,
                                                 float scale) {
    return add_affine(steps, PREP_SCALE, &scale, 1);
}

ov_status_e
ov_preprocess_preprocess_steps_scale_multi_channels(ov_preprocess_preprocess_steps_t *steps,
                                                    const float *values, int32_t value_size) {
    return add_affine(steps, PREP_SCALE, values, value_size);
}

ov_status_e ov_preprocess_preprocess_steps_crop(ov_preprocess_preprocess_steps_t *steps,
                                                int32_t *begin, int32_t begin_size, int32_t *end,
                                                int32_t end_size) {
    return add_box(steps, (prep_step){.kind = PREP_CROP}, begin, (size_t)begin_size, end,
                   (size_t)end_size);
}

ov_status_e ov_preprocess_preprocess_steps_pad(const ov_preprocess_preprocess_steps_t *steps,
                                               const int *pads_begin, size_t pads_begin_size,
                                               const int *pads_end, size_t pads_end_size,
                                               float fill, ov_padding_mode_e mode) {
    TRY(check_choice((int)mode, SYMMETRIC, "a padding mode"));
    return add_box(steps, (prep_step){.kind = PREP_PAD, .choice = (int)mode, .low = fill},
                   pads_begin, pads_begin_size, pads_end, pads_end_size);
}

ov_status_e pyov_preprocess_steps_resize(ov_preprocess_preprocess_steps_t *steps,
                                         pyov_resize_e algorithm, size_t height, size_t width) {
    TRY(check_choice((int)algorithm, PYOV_RESIZE_BICUBIC_PILLOW, "a resize algorithm"));
    TRY(check_size(height, width));
    return add_step(steps, (prep_step){.kind = PREP_RESIZE,
                                       .choice = (int)algorithm,
                                       .begin = {(int64_t)height, (int64_t)width}});
}

ov_status_e
ov_preprocess_preprocess_steps_resize(ov_preprocess_preprocess_steps_t *steps,
                                      ov_preprocess_resize_algorithm_e resize_algorithm) {
    TRY(check_choice((int)resize_algorithm, RESIZE_NEAREST, "a resize algorithm"));
    return pyov_preprocess_steps_resize(steps, (pyov_resize_e)resize_algorithm, 0, 0);
}

ov_status_e ov_preprocess_preprocess_steps_convert_layout(ov_preprocess_preprocess_steps_t *steps,
                                                          ov_layout_t *layout) {
    NEED(layout);
    return add_step(steps, (prep_step){.kind = PREP_LAYOUT, .text = layout->text});
}

ov_status_e pyov_preprocess_steps_permute(ov_preprocess_preprocess_steps_t *steps,
                                          const int32_t *order, size_t rank) {
    NEED(order);
    if (rank == 0 || rank > MAX_RANK)
        return fail(PARAMETER_MISMATCH, "expected 1 to %d axes, got %zu", MAX_RANK, rank);
    uint32_t seen = 0;
    for (size_t i = 0; i < rank; i++) {
        if ((size_t)order[i] >= rank || (seen >> order[i] & 1))
            return fail(PARAMETER_MISMATCH,
                        "expected each axis below %zu once, got %d at place %zu", rank, order[i],
                        i);
        seen |= 1U << order[i];
    }
    return add_box(steps, (prep_step){.kind = PREP_PERMUTE}, order, rank, order, rank);
}

ov_status_e
ov_preprocess_preprocess_steps_convert_element_type(ov_preprocess_preprocess_steps_t *steps,
                                                    ov_element_type_e element_type) {
    TRY(check_element_type(element_type));
    return add_step(steps, (prep_step){.kind = PREP_TYPE, .choice = (int)element_type});
}

ov_status_e ov_preprocess_preprocess_steps_convert_color(ov_preprocess_preprocess_steps_t *steps,
                                                         ov_color_format_e color_format) {
    TRY(check_choice((int)color_format, BGRX, "a colour format"));
    return add_step(steps, (prep_step){.kind = PREP_COLOR, .choice = (int)color_format});
}

ov_status_e
ov_preprocess_preprocess_steps_reverse_channels(ov_preprocess_preprocess_steps_t *steps) {
    return add_step(steps, (prep_step){.kind = PREP_REVERSE_CHANNELS});
}

ov_status_e pyov_preprocess_steps_clamp(ov_preprocess_preprocess_steps_t *steps, double min,
                                        double max) {
    if (!islessequal(min, max))
        return fail(PARAMETER_MISMATCH, "expected min <= max, got %g and %g", min, max);
    return add_step(steps, (prep_step){.kind = PREP_CLAMP, .low = min, .high = max});
}

ov_status_e pyov_preprocess_steps_pool(ov_preprocess_preprocess_steps_t *steps,
                                       pyov_pooling_e pooling, const char *mask_name,
                                       bool normalize) {
    TRY(check_choice((int)pooling, PYOV_POOL_FIRST, "a kind of pooling"));
    return add_step(steps, (prep_step){.kind = PREP_POOL,
                                       .choice = (int)pooling,
                                       .text = mask_name,
                                       .normalize = normalize});
}

static ov_status_e make_custom(const prep_step *s, const value *x, graph **out) {
    ov_partial_shape_t dims;
    ov_model_t *model = NULL;
    TRY(partial_shape_export(&x->shape, NULL, NULL, &dims));
    const ov_status_e status = s->func(s->context, x->type, &dims, &model);
    ov_partial_shape_free(&dims);
    if (status != OK) return fail(status, "its function failed: %s", ov_get_error_info(status));
    if (!model) return fail(INVALID_C_PARAM, "its function gave no model");
    *out = graph_retain(model->graph);
    ov_model_free(model);
    return OK;
}

ov_status_e pyov_preprocess_steps_custom(ov_preprocess_preprocess_steps_t *steps,
                                         pyov_preprocess_custom_func func, void *context) {
    if (!func) return fail(INVALID_C_PARAM, "a custom step's function is NULL");
    return add_step(
        steps,
        (prep_step){.kind = PREP_CUSTOM, .make = make_custom, .func = func, .context = context});
}
