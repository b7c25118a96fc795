/* The names of devices, ports and cables, and their look-up under the spellings that other tools
 * use. */
#ifndef RW_PLAN_NAMING_H
#define RW_PLAN_NAMING_H

#include "fabric/cabling/spelling.h"
#include "plan/plan.h"

enum { RW_MAX_HOSTNAME = 63, RW_MAX_INTERFACE = 15 };

rw_status rw_name_parts(rw_plan *plan, rw_diag *diag);
/* Fills `port_names`, if it is empty. Only rw_find_port needs that. */
rw_status rw_index_ports(rw_plan *plan, rw_diag *diag);
/* Registers another name or a MAC address for a device or, unless `port` is RW_NONE, for that port.
 * Sets `owner` to the device or port that now has the name, which is a different one if the name
 * was taken. */
rw_status rw_add_alias(rw_plan *plan, uint32_t device, uint32_t port, const char *alias,
                       uint32_t *owner, rw_diag *diag);

/* The two look-ups take any letter case and any spelling of a MAC address, and give RW_NONE for no
 * match. */

/* The name may have or lack a domain, and may have a file extension. */
uint32_t rw_find_device(const rw_plan *plan, const char *name);
/* The name may be abbreviated, as Et1/2 is for Ethernet1/2, or end in a logical unit or a VLAN, as
 * in et-0/0/1.0. */
uint32_t rw_find_port(const rw_plan *plan, uint32_t device, const char *name);

typedef struct {
    char text[RW_MAX_HOSTNAME + RW_MAX_INTERFACE + 2];
} rw_label;

/* Whether the text is safe in any configuration or script: only letters, digits, and inside also
 * '.', '_' and '-'. */
bool rw_is_plain_name(const char *text, size_t most_bytes);
/* Makes a plain name from any text, with a hyphen for each run of other characters, and short
 * enough to take a number. Gives `fallback` if nothing is left. */
rw_label rw_plain_name(const char *text, const char *fallback);
/* A canonical form of a port's name, which is equal for Et1/2, Eth1/2 and Ethernet1/2. */
rw_label rw_abbreviated_port(const char *name);
/* The N of a name such as core12 or core12.dc.example, whether or not the plan has it. RW_NONE for
 * any other name. */
uint32_t rw_generated_core_number(const char *name);
/* A cable is labelled by its end nearer to the servers, so adding or removing other cables does not
 * change its label. */
rw_label rw_cable_label(const rw_plan *plan, uint32_t cable);
rw_label rw_rack_name(const rw_plan *plan, uint32_t rack);

#endif
