/* Reads a scenario's `network` section. Its table of keys is built at run time, from the fixed keys
 * and those of every mechanism in a registry. Call the three functions in the order given here. */
#ifndef RW_SCENARIO_NETWORK_KEYS_H
#define RW_SCENARIO_NETWORK_KEYS_H

#include "base/registry.h"
#include "model/network.h"
#include "scenario/keys.h"
#include "workload/workload.h"

/* The section while it is read. Most values are parsed straight into `settings`, which the model
 * keeps. The choices and `ecn` need translating first, and so are held here. */
typedef struct {
    rw_section section;
    rw_key_table table;
    uint32_t stack, overflow, hash, routing, provider;
    uint32_t chosen[RW_MODULE_KINDS]; /* By kind: the index of the chosen value of its key. */
    const rw_node *ecn;
    rw_network_settings *settings;
    rw_key *keys;                  /* The rows of `table`, writable. */
    const rw_param_group **groups; /* By key: its mechanism's group, or NULL for a fixed key. */
} rw_network_section;

/* Builds the table of keys in the arena, and points its rows at the fields of `settings`. `network`
 * must start zeroed. */
rw_status rw_list_network_keys(rw_network_section *network, const rw_registry *registry,
                               rw_network_settings *settings, rw_arena *arena, rw_diag *diag);
/* Reads the values, and applies the stack's defaults. `map` is NULL if the scenario has no such
 * section, and messages then point to `where`. */
rw_status rw_read_network(rw_network_section *network, const rw_registry *registry,
                          const rw_node *map, rw_where where, rw_arena *arena, rw_diag *diag);

/* Facts about the rest of the scenario that decide whether some keys have an effect. */
typedef struct {
    /* NULL if the scenario has no jobs, so that no key is ruled out by them. */
    const rw_workload *workload;
    bool has_collectives, has_outages, as_flows, has_slow_cables;
} rw_network_use;

/* Marks the keys that have an effect, which the saved scenario lists, and warns of any other that
 * the user gave. Call it after rw_size_network has worked out the defaults. */
rw_status rw_settle_network(rw_network_section *network, rw_network_use use, rw_arena *arena,
                            rw_diag *diag);

#endif
