/* Describes the data that you have and the data that the model wants, and adds the conversions to
 * the model as nodes. Steps are checked when they are built. Every handle here is freed on its own,
 * in any order. */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_layout.h"
#include "openvino/c/ov_model.h"
#include "openvino/c/ov_tensor.h"

typedef struct ov_preprocess_prepostprocessor ov_preprocess_prepostprocessor_t;
typedef struct ov_preprocess_input_info ov_preprocess_input_info_t;
typedef struct ov_preprocess_input_tensor_info ov_preprocess_input_tensor_info_t;
typedef struct ov_preprocess_input_model_info ov_preprocess_input_model_info_t;
typedef struct ov_preprocess_preprocess_steps ov_preprocess_preprocess_steps_t;
typedef struct ov_preprocess_output_info ov_preprocess_output_info_t;
typedef struct ov_preprocess_output_tensor_info ov_preprocess_output_tensor_info_t;

/* The YUV formats are NHWC. A single plane has the shape [N,H*3/2,W,1]. */
typedef enum {
    UNDEFINE = 0,
    NV12_SINGLE_PLANE,
    NV12_TWO_PLANES,
    I420_SINGLE_PLANE,
    I420_THREE_PLANES,
    RGB,
    BGR,
    GRAY,
    RGBX,
    BGRX,
} ov_color_format_e;

typedef enum { RESIZE_LINEAR, RESIZE_CUBIC, RESIZE_NEAREST } ov_preprocess_resize_algorithm_e;

typedef enum { CONSTANT = 0, EDGE, REFLECT, SYMMETRIC } ov_padding_mode_e;

OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_create(const ov_model_t *model,
                                      ov_preprocess_prepostprocessor_t **preprocess);
OPENVINO_C_API(void)
ov_preprocess_prepostprocessor_free(ov_preprocess_prepostprocessor_t *preprocess);

/* Changes the model that `preprocess` was made for, and gives a new handle to it. On failure the
 * model is unchanged. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_build(const ov_preprocess_prepostprocessor_t *preprocess,
                                     ov_model_t **model);

/* With no name or index, the model must have just one input or output. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_get_input_info(const ov_preprocess_prepostprocessor_t *preprocess,
                                              ov_preprocess_input_info_t **info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_get_input_info_by_name(
    const ov_preprocess_prepostprocessor_t *preprocess, const char *tensor_name,
    ov_preprocess_input_info_t **info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_get_input_info_by_index(
    const ov_preprocess_prepostprocessor_t *preprocess, size_t tensor_index,
    ov_preprocess_input_info_t **info);
OPENVINO_C_API(void) ov_preprocess_input_info_free(ov_preprocess_input_info_t *info);

OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_get_output_info(const ov_preprocess_prepostprocessor_t *preprocess,
                                               ov_preprocess_output_info_t **info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_get_output_info_by_name(
    const ov_preprocess_prepostprocessor_t *preprocess, const char *tensor_name,
    ov_preprocess_output_info_t **info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_prepostprocessor_get_output_info_by_index(
    const ov_preprocess_prepostprocessor_t *preprocess, size_t tensor_index,
    ov_preprocess_output_info_t **info);
OPENVINO_C_API(void) ov_preprocess_output_info_free(ov_preprocess_output_info_t *info);

/* The tensor that you will pass. What is not set is taken from the model's input. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_info_get_tensor_info(const ov_preprocess_input_info_t *input,
                                         ov_preprocess_input_tensor_info_t **info);
OPENVINO_C_API(void) ov_preprocess_input_tensor_info_free(ov_preprocess_input_tensor_info_t *info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_element_type(ov_preprocess_input_tensor_info_t *info,
                                                 ov_element_type_e element_type);
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_layout(ov_preprocess_input_tensor_info_t *info,
                                           ov_layout_t *layout);
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_spatial_static_shape(ov_preprocess_input_tensor_info_t *info,
                                                         size_t input_height, size_t input_width);
/* Takes the element type and the shape of `tensor`. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_from(ov_preprocess_input_tensor_info_t *info,
                                         const ov_tensor_t *tensor);
/* Has no effect: all memory is the host's. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_memory_type(ov_preprocess_input_tensor_info_t *info,
                                                const char *mem_type);

/* A format of several planes makes one input for each. Sub-names, one a plane, name them
 * "input/sub". */
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_color_format(ov_preprocess_input_tensor_info_t *info,
                                                 ov_color_format_e color_format);
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_color_format_with_subname(
    ov_preprocess_input_tensor_info_t *info, ov_color_format_e color_format, size_t sub_names_size,
    ...);
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_tensor_info_set_color_format_with_subnames(
    ov_preprocess_input_tensor_info_t *info, ov_color_format_e color_format, size_t sub_names_size,
    const char **sub_names);

/* The layout that the model expects. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_info_get_model_info(const ov_preprocess_input_info_t *input,
                                        ov_preprocess_input_model_info_t **info);
OPENVINO_C_API(void) ov_preprocess_input_model_info_free(ov_preprocess_input_model_info_t *info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_model_info_set_layout(ov_preprocess_input_model_info_t *info,
                                          ov_layout_t *layout);

/* Steps run in the order of the calls. The model's element type and layout follow by themselves. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_input_info_get_preprocess_steps(const ov_preprocess_input_info_t *input,
                                              ov_preprocess_preprocess_steps_t **steps);
OPENVINO_C_API(void) ov_preprocess_preprocess_steps_free(ov_preprocess_preprocess_steps_t *steps);
/* To the model's height and width. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_resize(ov_preprocess_preprocess_steps_t *steps,
                                      ov_preprocess_resize_algorithm_e resize_algorithm);
/* Subtracts from real data: one value, or one for each channel. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_mean(ov_preprocess_preprocess_steps_t *steps, float value);
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_mean_multi_channels(ov_preprocess_preprocess_steps_t *steps,
                                                   const float *values, int32_t value_size);
/* Divides real data likewise. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_scale(ov_preprocess_preprocess_steps_t *steps, float value);
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_scale_multi_channels(ov_preprocess_preprocess_steps_t *steps,
                                                    const float *values, int32_t value_size);
/* Keeps begin..end-1 on each axis. Negative positions count from the end. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_crop(ov_preprocess_preprocess_steps_t *steps, int32_t *begin,
                                    int32_t begin_size, int32_t *end, int32_t end_size);
/* Adds elements before and after each axis. `value` is for the CONSTANT mode. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_pad(const ov_preprocess_preprocess_steps_t *steps,
                                   const int *pads_begin, size_t pads_begin_size,
                                   const int *pads_end, size_t pads_end_size, float value,
                                   ov_padding_mode_e mode);
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_convert_layout(ov_preprocess_preprocess_steps_t *steps,
                                              ov_layout_t *layout);
/* DYNAMIC means the model's type. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_convert_element_type(ov_preprocess_preprocess_steps_t *steps,
                                                    ov_element_type_e element_type);
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_convert_color(ov_preprocess_preprocess_steps_t *steps,
                                             ov_color_format_e color_format);
OPENVINO_C_API(ov_status_e)
ov_preprocess_preprocess_steps_reverse_channels(ov_preprocess_preprocess_steps_t *steps);

/* The tensor that you will get back. */
OPENVINO_C_API(ov_status_e)
ov_preprocess_output_info_get_tensor_info(const ov_preprocess_output_info_t *output,
                                          ov_preprocess_output_tensor_info_t **info);
OPENVINO_C_API(void)
ov_preprocess_output_tensor_info_free(ov_preprocess_output_tensor_info_t *info);
OPENVINO_C_API(ov_status_e)
ov_preprocess_output_set_element_type(ov_preprocess_output_tensor_info_t *info,
                                      ov_element_type_e element_type);
