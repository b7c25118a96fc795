/* The scenario's `faults`. */
#ifndef RW_SCENARIO_FAULT_KEYS_H
#define RW_SCENARIO_FAULT_KEYS_H

#include "fabric/faults.h"
#include "scenario/keys.h"

enum { RW_MAX_FAULTS = 1 << 16 };

typedef struct {
    rw_section section;
    rw_fault fault;
    const rw_node *link;
    const char *switch_name;
    uint32_t cables;
} rw_fault_settings;

extern const rw_key_table rw_fault_keys;

/* `list` may be NULL or empty. `settings` gets an array in the arena. */
rw_status rw_read_faults(const rw_node *list, const rw_fabric *fabric, rw_faults *faults,
                         rw_fault_settings **settings, rw_arena *arena, rw_diag *diag);

#endif
