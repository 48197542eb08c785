/* The queue of pyov/batcher.h, for any service that can run several jobs as one. */
#pragma once

#include "loom/outputs.h"
#include "pyov/batcher.h"

/* A service's jobs begin with this. */
typedef struct job {
    void (*free)(struct job *j); /* the service's part, and the block itself */
    size_t size;                 /* toward a batch's max_size */
    output_set *outputs;
    atomic_size_t references;
    uint64_t service_serial;
    /* The rest is the queue's. */
    atomic_uint state;
    struct batcher *queued_in;
    struct job *next, *previous;
    int64_t arrival;
    int notify;
    ov_status_e status;
    char *message;
} job;

/* A service begins with this, and is immutable. */
typedef struct service {
    /* Whether two jobs can share a batch: an equivalence. NULL if all can. */
    bool (*match)(const struct service *s, const job *a, const job *b);
    /* Optional: puts first those of some matching jobs that should run with jobs[0], the oldest,
     * and counts them. The others stay in the queue. */
    size_t (*cut)(const struct service *s, job **jobs, size_t count);
    /* Fills the jobs' outputs. `*workspace` is the calling worker's, and starts as NULL. */
    ov_status_e (*run)(const struct service *s, void **workspace, job *const *jobs, size_t count);
    void (*free_workspace)(void *workspace);
    void (*free)(struct service *s);
    size_t max_size; /* that it can run at once */
    uint64_t serial; /* set by batcher_create */
} service;

typedef struct batcher batcher;

/* Takes over the service, even on failure. */
MUST_USE ov_status_e batcher_create(service *s, const pyov_batcher_options_t *options,
                                    batcher **out);
void batcher_close(batcher *b);
void batcher_free(batcher *b);
const service *batcher_service(const batcher *b);
pyov_batcher_info_t batcher_info(const batcher *b);
MUST_USE ov_status_e batcher_submit(batcher *b, job *j, int64_t timeout_us, int notify);

/* A zeroed job in a block of `bytes`, or NULL. */
job *job_create(const service *s, size_t bytes, void (*free)(job *j));
MUST_USE ov_status_e job_wait(job *j, int64_t timeout_us);
void job_free(job *j);
