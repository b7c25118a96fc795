/* A fabric given as a list of cables between named devices. */
#ifndef RW_FABRIC_CUSTOM_H
#define RW_FABRIC_CUSTOM_H

#include "fabric/fabric.h"

/* "gpuN" is a host with one GPU, and any other name a switch. Letter case does not matter. */
typedef struct {
    const char *ends[2];
    rw_link link;
    rw_where where;
} rw_named_cable;

typedef struct {
    const rw_named_cable *cables;
    size_t cable_count;
    rw_host_design host;
    rw_time switch_latency;
} rw_custom;

/* The N of "gpuN", capped at RW_MAX_GPUS, or RW_NONE for any other name. */
uint32_t rw_gpu_named(const char *name);
/* Finds a device of any fabric by name, or fails with the nearest name. A GPU's name stands for its
 * NIC. */
rw_status rw_device_named(const rw_fabric *fabric, const char *name, rw_where where,
                          uint32_t *device, rw_diag *diag);
/* The two ends of a link that a scenario names. */
typedef struct {
    uint32_t devices[2];
    uint32_t cable; /* The one in a port that was named, or RW_NONE. */
} rw_named_link;

/* As rw_device_named for both. With the operator's names, an end may also be "DEVICE/PORT", or a
 * host that has just one NIC at the other end. */
rw_status rw_link_named(const rw_fabric *fabric, const char *a, const char *b, rw_where where,
                        rw_named_link *link, rw_diag *diag);
/* Fills a zeroed fabric. */
rw_status rw_custom_build(const rw_custom *custom, rw_fabric *fabric, rw_where where,
                          rw_diag *diag);

#endif
