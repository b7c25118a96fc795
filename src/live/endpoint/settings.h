/* A rank's settings: from the caller, else from the environment, else from the launcher's. */
#ifndef RW_LIVE_ENDPOINT_SETTINGS_H
#define RW_LIVE_ENDPOINT_SETTINGS_H

#include <stdbool.h>

#include "base/units.h"
#include "live/endpoint/job_id.h"
#include "live/endpoint/launcher.h"
#include "live/endpoint/wire_mechanisms.h"
#include "live/fault.h"
#include "live/limits.h"

enum { RW_MAX_SOCKETS = 64, RW_LEAST_MTU = 576 };

/* The pointers are valid only during rw_endpoint_join. */
typedef struct {
    uint32_t world_rank, world_size;
    const char *size_variable; /* The variable that gave `world_size`, or NULL. */
    bool one_host;             /* The launcher says that all ranks are on this host. */
    rw_root_hosts root;        /* Empty if the ranks meet through `exchange` and none is known. */
    uint16_t port;
    rw_job_id job_id;
    const char *key, *interfaces; /* NULL if not given. */
    rw_time join_timeout, timeout;
    rw_time dead_after; /* The silence after which a rank counts as dead. */
    uint32_t mtu;       /* The largest IP packet. */
    uint32_t paths;
    rw_rate rate; /* Of each interface; 0 takes what the kernel reports. */
    rw_wire_mechanisms mechanisms;
    bool shared_memory, offload, encrypt;
    int (*exchange)(void *context, const void *mine, void *all, size_t bytes);
    void *context;
} rw_live_settings;

rw_comm_code rw_live_settings_read(rw_live_settings *settings, const rw_comm_config *given,
                                   rw_live_fault *fault);
/* Reads only the RAILWEAVE_ variables, for an endpoint that belongs to no job. */
rw_comm_code rw_live_settings_read_options(rw_live_settings *settings, rw_live_fault *fault);

#endif
