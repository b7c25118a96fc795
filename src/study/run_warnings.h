/* The first warnings of many runs, each once. What is kept depends on the runs' numbers, and not on
 * which thread or process ran them, or when. */
#ifndef RW_STUDY_RUN_WARNINGS_H
#define RW_STUDY_RUN_WARNINGS_H

#include <pthread.h>

#include "base/cargo.h"
#include "base/diag.h"

typedef struct {
    uint64_t order; /* Of its first appearance: by run, and then within the run. */
    char text[RW_MESSAGE_BYTES];
} rw_run_warning;

typedef struct {
    pthread_mutex_t lock;
    size_t count;
    rw_run_warning items[RW_MAX_WARNINGS];
} rw_run_warnings;

#define RW_NO_RUN_WARNINGS \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

/* Any thread may call this one. */
void rw_run_warnings_add(rw_run_warnings *warnings, uint32_t run, const rw_diag *of_run);
void rw_run_warnings_put(const rw_run_warnings *warnings, rw_cargo *cargo);
/* Merges another process's into these. */
void rw_run_warnings_take(rw_run_warnings *warnings, rw_cargo *cargo);
/* Gives `diag` those that it lacks, in order. */
void rw_run_warnings_tell(rw_run_warnings *warnings, rw_diag *diag);

#endif
