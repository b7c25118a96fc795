/* Tells a user's jobs apart. They share a key, so the key alone would let their ranks mix. */
#ifndef RW_LIVE_ENDPOINT_JOB_ID_H
#define RW_LIVE_ENDPOINT_JOB_ID_H

#include "live/endpoint/launcher.h"

typedef struct {
    uint64_t hash;  /* Of the variables that identify the job; 0 if none is set. */
    char text[100]; /* Those variables, for messages. It may be cut short. */
} rw_job_id;

/* Reads the id from the environment. Only variables that all of the job's ranks must share
 * count. `launcher` may be NULL. */
rw_job_id rw_job_id_read(const rw_launcher_variables *launcher, uint32_t world_size);

#endif
