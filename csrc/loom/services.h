/* What a batcher can serve. A job is refused by a service of the other sort. */
#pragma once

#include "loom/batcher.h"

MUST_USE ov_status_e loom_service_create(loom *l, service **out);
MUST_USE ov_status_e loom_service_get(const service *s, const loom **l);
/* `s` has passed loom_service_get. The other arguments are those of schedule_merge. */
MUST_USE ov_status_e loom_job_create(const service *s, const void *bytes, size_t size,
                                     const tensor *const *inputs, job **out);

/* The names in `padding` are not NULL. */
MUST_USE ov_status_e model_service_create(compiled_model *model, const pyov_padding_t *padding,
                                          service **out);
MUST_USE ov_status_e model_job_create(const service *s, tensor *const *inputs, size_t count,
                                      job **out);
