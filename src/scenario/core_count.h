/* The default number of core switches in a Clos. */
#ifndef RW_SCENARIO_CORE_COUNT_H
#define RW_SCENARIO_CORE_COUNT_H

#include "scenario/fabric_keys.h"

/* Sets the spines' uplinks and the cores, where the scenario leaves them out. The topology's own
 * number of cores, if it has one, is for pods with `preset_uplinks` uplinks in a plane. */
rw_status rw_shape_cores(rw_fabric_settings *settings, uint32_t preset_uplinks, rw_diag *diag);

#endif
