/* Reads a scenario's `fabric` section, and builds the graph that it describes. */
#ifndef RW_SCENARIO_FABRIC_KEYS_H
#define RW_SCENARIO_FABRIC_KEYS_H

#include "fabric/clos.h"
#include "fabric/lengths.h"
#include "scenario/keys.h"

/* The most that one switch can have. */
typedef struct {
    rw_rate rate;   /* Of all its ports together. */
    uint32_t ports; /* 0 for any number. */
} rw_switch_chip;

typedef struct {
    rw_section section;
    uint32_t topology, gpu;
    uint32_t nvlink_domain; /* 0 for a host's GPUs. */
    bool nvswitch;
    bool spans_hosts;                /* An NVLink domain holds several hosts. */
    const rw_node *oversubscription; /* NULL unless it is in force. */
    double ratio;                    /* Its value. */
    const char *file, *host_names, *nic_names;
    const rw_node *links, *remove_links, *add_links;
    bool is_clos; /* The Clos generator built the fabric, so the shape in `clos` is valid. */
    rw_clos clos;
    uint32_t switches_per_side;
    rw_rate host_link, fabric_link;
    rw_time latency; /* 0 if it follows each cable's length. */
    rw_time switch_latency;
    rw_switch_chip chip; /* The site's. */
} rw_fabric_settings;

extern const rw_key_table rw_fabric_keys;

/* Reads `map` into `settings`, and builds `fabric` from them. Both must start zeroed, but
 * for `settings->chip`. */
rw_status rw_read_fabric(const rw_node *map, rw_fabric_settings *settings, rw_fabric *fabric,
                         rw_arena *arena, rw_diag *diag);

/* The delay of a cable that is not long and does not state its own. */
static inline rw_time rw_ordinary_latency(const rw_fabric_settings *settings) {
    return settings->latency ? settings->latency : RW_USUAL_LATENCY;
}

#endif
