/* Sorts a log's operations into kinds, and weighs how much each matters. Operations are of one kind
 * if they have the same shape, faults and about the same duration. */
#ifndef RW_ENGINE_HYBRID_KINDS_H
#define RW_ENGINE_HYBRID_KINDS_H

#include "engine/hybrid/log.h"

typedef struct {
    double weight; /* The time for which any of its intervals was under way. */
    rw_time until; /* The end of the latest. */
    uint32_t latest;
    uint32_t job;
    bool is_local;
    bool is_shown; /* For the choice of windows: one of them has it. */
    bool is_onset; /* Its operations met a fault's first moments. */
} rw_logged_kind;

typedef struct {
    RW_VECTOR(rw_logged_kind) list;
    uint32_t *kind_of; /* By interval. */
    double packets;    /* Of all the log. */
    double all_weights;
} rw_kinds;

/* False when memory is short. They must be freed either way. */
bool rw_find_kinds(const rw_log *log, rw_kinds *kinds);
void rw_kinds_free(rw_kinds *kinds);

bool rw_begins_a_fault(const rw_faults *faults, rw_time at);

#endif
