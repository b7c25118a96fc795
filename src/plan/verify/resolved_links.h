/* Observations whose device and port names have been looked up in the plan. */
#ifndef RW_PLAN_VERIFY_RESOLVED_LINKS_H
#define RW_PLAN_VERIFY_RESOLVED_LINKS_H

#include "plan/survey.h"
#include "workload/dictionary.h"

typedef struct {
    uint32_t device, port;               /* RW_NONE where the plan has no such name. */
    const char *device_name, *port_name; /* NULL where the observation gives none. */
    /* Whether the port is known to be a particular planned one, or known to be unplanned. A port
     * that may be a planned one under another name is not identified. */
    bool is_identified;
} rw_link_end;

typedef struct {
    rw_link_end ends[2]; /* The local end, and then the remote one. */
    const rw_observation *observation;
    bool is_ignored; /* A device's report of itself, or a link of another network. */
} rw_resolved_link;

/* Fills one link for each observation. The plan learns the MAC addresses that its devices report of
 * themselves. */
rw_status rw_resolve_observations(rw_plan *plan, const rw_survey *observed, rw_resolved_link *links,
                                  rw_diag *diag);
/* Zero is the empty state. The owner clears `by_key`. */
typedef struct {
    rw_dictionary by_key; /* Each number plus 1. */
    uint32_t count;
} rw_port_numbers;

/* Numbers the pairs of a port and another `device` from 0, in the order in which they first come.
 * The long and the short name of a port get the same number. RW_NONE when memory is short. */
uint32_t rw_number_port(rw_port_numbers *numbers, const rw_link_end *end, uint32_t device);

#endif
