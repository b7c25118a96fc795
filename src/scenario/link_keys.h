/* Reads the keys of the `fabric` section that list cables. */
#ifndef RW_SCENARIO_LINK_KEYS_H
#define RW_SCENARIO_LINK_KEYS_H

#include "scenario/fabric_keys.h"

/* Builds a zeroed fabric from `links`. */
rw_status rw_build_listed_fabric(const rw_fabric_settings *settings, rw_fabric *fabric,
                                 rw_diag *diag);
/* Applies `add_links` and `remove_links` to a finished fabric. */
rw_status rw_change_links(const rw_fabric_settings *settings, rw_fabric *fabric, rw_diag *diag);

#endif
