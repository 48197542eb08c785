/* Pre- and postprocessing beyond OpenVINO's C API: what its Python API adds, and token pooling. */
#pragma once

#include "openvino/c/ov_prepostprocess.h"

/* The shape of the tensor that you will pass. For YUV formats, it is that of the decoded image. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_input_set_shape(ov_preprocess_input_tensor_info_t *info, ov_partial_shape_t shape);
/* Any height and width, to go with a resize step. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_input_set_spatial_dynamic_shape(ov_preprocess_input_tensor_info_t *info);

/* The layout that you want back. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_output_set_layout(ov_preprocess_output_tensor_info_t *info,
                                  const ov_layout_t *layout);
/* What the model itself gives. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_output_set_model_layout(ov_preprocess_output_info_t *output,
                                        const ov_layout_t *layout);
OPENVINO_C_API(ov_status_e)
pyov_preprocess_output_set_model_color_format(ov_preprocess_output_info_t *output,
                                              ov_color_format_e color_format);

/* The steps after an output, to free with ov_preprocess_preprocess_steps_free. Every step that
 * works on inputs works here too. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_output_get_steps(const ov_preprocess_output_info_t *output,
                                 ov_preprocess_preprocess_steps_t **steps);

/* The first three equal OpenVINO's. The last two filter as Pillow does when they shrink. */
typedef enum {
    PYOV_RESIZE_LINEAR,
    PYOV_RESIZE_CUBIC,
    PYOV_RESIZE_NEAREST,
    PYOV_RESIZE_BILINEAR_PILLOW,
    PYOV_RESIZE_BICUBIC_PILLOW,
} pyov_resize_e;

/* A height and a width of 0 mean the model's. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_steps_resize(ov_preprocess_preprocess_steps_t *steps, pyov_resize_e algorithm,
                             size_t height, size_t width);
/* New axis i is old axis order[i]. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_steps_permute(ov_preprocess_preprocess_steps_t *steps, const int32_t *order,
                              size_t rank);
OPENVINO_C_API(ov_status_e)
pyov_preprocess_steps_clamp(ov_preprocess_preprocess_steps_t *steps, double min, double max);

typedef enum { PYOV_POOL_MEAN, PYOV_POOL_FIRST } pyov_pooling_e;

/* Turns an output of [batch,tokens,features] into [batch,features]. The mean counts the tokens
 * where the input called `mask_name` is 1, or all if that is NULL; a row with none gives zeros.
 * `normalize` then scales each row to unit length. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_steps_pool(ov_preprocess_preprocess_steps_t *steps, pyov_pooling_e pooling,
                           const char *mask_name, bool normalize);

/* Makes a model with one input, of the given type and shape, and one output. The library frees it.
 */
typedef ov_status_e (*pyov_preprocess_custom_func)(void *context, ov_element_type_e type,
                                                   const ov_partial_shape_t *shape,
                                                   ov_model_t **model);

/* Calls `func` during the build, and inserts the nodes of its model. */
OPENVINO_C_API(ov_status_e)
pyov_preprocess_steps_custom(ov_preprocess_preprocess_steps_t *steps,
                             pyov_preprocess_custom_func func, void *context);
