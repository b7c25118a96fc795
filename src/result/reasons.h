/* Writes the message that says why a job did not finish. Both engines use it. */
#ifndef RW_RESULT_REASONS_H
#define RW_RESULT_REASONS_H

#include "result/result.h"

/* Why an engine stopped: it had no events left, the caller asked, or it reached RW_LONGEST_RUN. */
typedef enum { RW_RAN_OUT, RW_INTERRUPTED, RW_OUT_OF_TIME } rw_ending;

/* A job's connections that ran out of retries. `at`, `from` and `to` are of the first. */
typedef struct {
    rw_time at, last_at;
    uint32_t from, to;      /* NICs. */
    uint64_t count;         /* How many connections failed; 0 if none did. */
    uint64_t is_livelocked; /* A flag, which is wide so that no padding is sent. */
} rw_failure;

static inline void rw_note_failure(rw_failure *first, rw_time at, uint32_t from, uint32_t to,
                                   bool is_livelocked) {
    first->last_at = RW_MAX(first->last_at, at);
    if (!first->count++ || at < first->at || (at == first->at && from < first->from))
        *first = (rw_failure){at, first->last_at, from, to, first->count, is_livelocked};
}

/* Appends `before` and a device's name to `text`, which has RW_MESSAGE_BYTES. */
void rw_append_device(char *text, const rw_fabric *fabric, const char *before, uint32_t device);
/* Gives each unfinished job its reason; call it after rw_result_take_jobs. Each reason begins with
 * `cause`. `failures` has an entry for each job. A job that is unfinished at the limit of simulated
 * time is refused as bad input. */
rw_status rw_give_reasons(rw_result *result, rw_ending ending, const char *cause,
                          const rw_failure *failures, rw_diag *diag);

#endif
