/* What a switch's operating system must be told about its ports, so that they act as the simulated
 * ones do. The writers for SONiC and Cumulus Linux only put it in their own words. */
#ifndef RW_PLAN_EXPORT_SWITCH_SETUP_H
#define RW_PLAN_EXPORT_SWITCH_SETUP_H

#include <stdio.h>

#include "plan/cages.h"

/* The usual code points of RoCE and of its congestion notices, and their traffic classes. Trimmed
 * headers go with the notices, ahead of the data, and no chip trims to less than this size. */
enum {
    RW_DATA_DSCP = 26,
    RW_DATA_CLASS = 3,
    RW_CONTROL_DSCP = 48,
    RW_CONTROL_CLASS = 6,
    RW_TRIMMED_BYTES = 256
};

/* A setting that ports share as a named profile. `value` is 0 for a port without one. */
typedef struct {
    uint64_t value;
    bool is_first; /* No earlier port of the switch has this value. */
} rw_shared_setting;

typedef struct {
    uint32_t port; /* The plan's. */
    rw_cage_place place;
    bool opens_cage;               /* No earlier port is in its cage. */
    rw_shared_setting subnet;      /* The index of a server's. */
    rw_shared_setting headroom;    /* In bytes, on a lossless fabric. */
    rw_shared_setting queue_limit; /* In bytes, on a lossy one. */
    rw_shared_setting ecn;         /* The two thresholds below, in one number. */
    uint32_t ecn_low, ecn_high;
} rw_port_setup;

typedef struct {
    const rw_plan *plan;
    const rw_plan_device *device;
    rw_port_setup *ports; /* In the order of rw_nth_port. */
    bool counts_lanes;    /* The plan already names the ports as SONiC does. */
    uint32_t sessions;    /* Its ports to other switches, each of which has a BGP session. */
    /* The front end is not simulated, so there the fields below are 0. */
    bool has_queues, pauses, trims, adapts;
    uint64_t shared_bytes;
    uint32_t reserved_bytes; /* What each lossless port has to itself, besides its headroom. */
    int alpha_log2;          /* The nearest power of two to the dynamic threshold. */
    uint32_t ecn_percent;    /* The chance of a mark at the high threshold. */
} rw_switch_setup;

/* The setup must be freed even after a failure. */
rw_status rw_set_up_switch(rw_switch_setup *setup, const rw_plan *plan,
                           const rw_plan_device *device, rw_diag *diag);
void rw_switch_setup_free(rw_switch_setup *setup);

void rw_write_sonic(const rw_switch_setup *setup, FILE *out);
void rw_write_cumulus(const rw_switch_setup *setup, FILE *out);

#endif
