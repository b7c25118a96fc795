/* What else is under way as an operation begins. Fair shares hardly show that for a collective with
 * many connections, or for one that a library paces, though its packets queue behind the others'.
 * The log, each sample and the final run all have their own overlaps, and so their own companies.
 */
#ifndef RW_ENGINE_HYBRID_COMPANY_H
#define RW_ENGINE_HYBRID_COMPANY_H

#include "engine/hybrid/log.h"

enum { RW_TRAFFIC_CLASSES = 56 };

/* Follows one run. */
typedef struct {
    const rw_log *log;
    uint32_t under_way[RW_TRAFFIC_CLASSES];
    uint64_t classes; /* A bit for each of those that is not 0. */
    struct rw_job_activity *jobs;
    uint32_t active_jobs;
} rw_overlaps;

/* Sets each series' `traffic_class` and `longer_classes`, and each interval's `company`. False when
 * memory is short. */
bool rw_find_logged_companies(rw_log *log);

/* False when memory is short. They must be freed either way. */
bool rw_overlaps_init(rw_overlaps *overlaps, const rw_log *log);
void rw_overlaps_free(rw_overlaps *overlaps);
/* A job is active from the start of its first operation until all that were expected have ended. */
void rw_expect_operation(rw_overlaps *overlaps, uint32_t series);
void rw_operation_begins(rw_overlaps *overlaps, uint32_t series);
void rw_operation_ends(rw_overlaps *overlaps, uint32_t series);
/* Of an operation that has just begun. */
rw_company rw_company_of(const rw_overlaps *overlaps, uint32_t series);

/* An operation of a run that is over. `end` may be RW_NEVER, and with it `start`. */
typedef struct {
    rw_time start, end;
    uint32_t series;
    rw_company *company;
} rw_operation_span;

/* Sets each one's company. False when memory is short. */
bool rw_find_companies(const rw_log *log, const rw_operation_span *spans, size_t count);

/* 0 for the same. Another job counts for more than any classes of the operation's own. */
uint32_t rw_company_distance(rw_company one, rw_company other);

#endif
