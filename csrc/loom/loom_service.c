/* Serves schedules by merging them. A job's rows of batch inputs are copied into it as constants.
 */
#include <string.h>

#include "loom/runner.h"
#include "loom/services.h"

typedef struct loom_service {
    service base;
    loom *loom;
} loom_service;

typedef struct loom_job {
    job base;
    schedule schedule;
} loom_job;

static ov_status_e merge_and_run(schedule *merged, char **destinations, job *const *jobs,
                                 size_t count) {
    for (size_t i = 0; i < count; i++) {
        const schedule *own = &((const loom_job *)jobs[i])->schedule;
        memcpy(destinations + merged->used.outputs, jobs[i]->outputs->addresses,
               own->used.outputs * sizeof(char *));
        TRY(schedule_append(merged, own->words, own->used.words, NULL));
    }
    return schedule_run(merged, NULL, destinations, NULL, &(run_report){0});
}

static ov_status_e run(const service *s, void **workspace, job *const *jobs, size_t count) {
    (void)workspace;
    size_t outputs = 0;
    for (size_t i = 0; i < count; i++) outputs += jobs[i]->outputs->shown.count;
    schedule merged = {0};
    char **destinations = mem_alloc(outputs, sizeof(char *));
    ov_status_e status =
        destinations ? schedule_open(&merged, ((const loom_service *)s)->loom) : fail_no_memory();
    if (status == OK) status = merge_and_run(&merged, destinations, jobs, count);
    schedule_close(&merged);
    mem_free(destinations);
    return status;
}

static void free_service(service *s) {
    loom_release(((loom_service *)s)->loom);
    mem_free(s);
}

ov_status_e loom_service_create(loom *l, service **out) {
    loom_service *s = mem_alloc(1, sizeof *s);
    if (!s) return fail_no_memory();
    *s = (loom_service){{.run = run, .free = free_service, .max_size = SIZE_MAX}, loom_retain(l)};
    *out = &s->base;
    return OK;
}

ov_status_e loom_service_get(const service *s, const loom **l) {
    if (s->run != run) return fail(INVALID_C_PARAM, "the batcher serves a model, not schedules");
    *l = ((const loom_service *)s)->loom;
    return OK;
}

static void free_job(job *j) {
    schedule_close(&((loom_job *)j)->schedule);
    mem_free(j);
}

ov_status_e loom_job_create(const service *s, const void *bytes, size_t size,
                            const tensor *const *inputs, job **out) {
    job *j = job_create(s, sizeof(loom_job), free_job);
    if (!j) return fail_no_memory();
    schedule *own = &((loom_job *)j)->schedule;
    ov_status_e status = schedule_open(own, ((const loom_service *)s)->loom);
    if (status == OK) status = schedule_merge(own, bytes, size, inputs);
    if (status == OK) status = outputs_for_schedule(own, &j->outputs);
    j->size = max_size(own->used.calls, 1);
    if (status != OK) job_free(j);
    *out = status == OK ? j : NULL;
    return status;
}
