/* A queue that merges the work of many callers, and gives each its own outputs.
 *
 * All calls are thread-safe. Threads start with the first job. In the child of a fork, the jobs
 * that had not ended are cancelled, and the batcher goes on working. A timeout below 0 means none.
 */
#pragma once

#include "pyov/loom.h"

typedef struct pyov_batcher pyov_batcher_t;
typedef struct pyov_job pyov_job_t;

typedef struct {
    size_t max_size;      /* of a batch: rows, or calls of a loom. A larger job runs alone */
    int64_t max_delay_us; /* how long a job may wait for company */
    size_t capacity;      /* jobs that may wait */
    size_t workers;       /* batches that may run at once */
} pyov_batcher_options_t;

/* Inputs that differ along a padded axis can share a batch. They are filled up at its end, and the
 * outputs that have the axis are cut back. */
typedef struct {
    const char *name; /* axes with one name have one length */
    const char *port; /* NULL for every axis that the model's file calls `name` */
    int64_t axis;     /* of `port` */
} pyov_padded_axis_t;

typedef struct {
    const pyov_padded_axis_t *axes;
    size_t axis_count;
    const double *fills; /* one for each input of the model, or NULL for zeros */
    double max_share;    /* of a batch that may be padding, from 0 to 1 */
} pyov_padding_t;

/* Serves requests to a model whose rows, along axis 0, do not depend on each other. Requests share
 * a batch if their other dimensions are equal, as well as any inputs without a dynamic axis 0.
 * `padding` may be NULL. */
OPENVINO_C_API(ov_status_e)
pyov_batcher_create(const ov_compiled_model_t *model, const pyov_padding_t *padding,
                    const pyov_batcher_options_t *options, pyov_batcher_t **created);
/* Serves schedules. */
OPENVINO_C_API(ov_status_e)
pyov_batcher_create_for_loom(const pyov_loom_t *served, const pyov_batcher_options_t *options,
                             pyov_batcher_t **created);

/* Refuses new jobs with INFER_CANCELLED, and waits until the others and the threads have ended. */
OPENVINO_C_API(ov_status_e) pyov_batcher_close(pyov_batcher_t *handle);
/* Cancels the jobs that have not begun, and closes. Jobs may outlive their batcher. */
OPENVINO_C_API(void) pyov_batcher_free(pyov_batcher_t *handle);

typedef struct {
    size_t waiting, jobs, batches; /* the last two count those that have run */
} pyov_batcher_info_t;

OPENVINO_C_API(ov_status_e)
pyov_batcher_get_info(const pyov_batcher_t *handle, pyov_batcher_info_t *info);

/* A job for a batcher of a model, with a tensor for each input; or for one of a loom, with a
 * serialized schedule. Both check and copy all that they are given. */
OPENVINO_C_API(ov_status_e)
pyov_job_create(const pyov_batcher_t *handle, const ov_tensor_t *const *inputs, size_t input_count,
                pyov_job_t **created);
OPENVINO_C_API(ov_status_e)
pyov_job_create_from_schedule(const pyov_batcher_t *handle, const void *bytes, size_t byte_size,
                              const pyov_batch_input_t *inputs, size_t input_count,
                              pyov_job_t **created);
/* Withdraws the job if it has not begun. It never waits. */
OPENVINO_C_API(void) pyov_job_free(pyov_job_t *handle);

/* Queues a job that was created for this batcher. While the queue is full it waits, and at the
 * timeout it gives REQUEST_BUSY, after which the job may be submitted again.
 *
 * Unless `notify` is -1, it is a non-blocking eventfd or pipe that stays open until the job is
 * freed. The job's end writes the 64-bit number 1 to it. */
OPENVINO_C_API(ov_status_e)
pyov_batcher_submit(pyov_batcher_t *handle, pyov_job_t *submitted, int64_t timeout_us, int notify);

/* Gives the job's own status and message, or RESULT_NOT_READY at the timeout. The outputs live as
 * long as the job. */
OPENVINO_C_API(ov_status_e)
pyov_job_wait(pyov_job_t *handle, int64_t timeout_us, const pyov_outputs_t **outputs);
