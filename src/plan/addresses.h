/* IPv4 addresses, AS numbers and LACP settings. The site's prefix is cut into equal subnets. The
 * first holds the switches' loopbacks. Each of the others holds the same interface of every server,
 * which is a NIC's bond or a routed port. A subnet's first address is its gateway, on every leaf
 * alike. With `site.point_to_point`, each interface has instead the other address of its /31. */
#ifndef RW_PLAN_ADDRESSES_H
#define RW_PLAN_ADDRESSES_H

#include "plan/naming.h"

/* A MAC address from VRRP's reserved range. Both leaves of every pair use it, as their LACP system
 * id and for the gateway. */
#define RW_SHARED_MAC "00:00:5e:00:01:01"
enum { RW_LACP_PRIORITY = 65535, RW_LACP_KEY = 1 };

rw_status rw_divide_addresses(rw_plan *plan, rw_diag *diag);

/* Whether the cable at this port is part of a server's bond. */
bool rw_is_bonded(const rw_plan *plan, uint32_t port);
/* The interface that has the addresses: the port itself, or its bond. */
rw_label rw_interface_of(const rw_plan *plan, uint32_t port);
/* Whether the port is unbonded or the first of its bond, so that a loop over a server's ports meets
 * each interface once. */
bool rw_begins_interface(const rw_plan *plan, uint32_t port);

typedef struct {
    uint32_t subnet_index; /* From 1, since subnet 0 holds the loopbacks. */
    uint32_t subnet, gateway, address;
} rw_attachment;

/* The subnet and the address of a server's port. */
rw_attachment rw_attachment_of(const rw_plan *plan, uint32_t port);
/* The number of the server's routing table for that interface, and the priority of its rule. */
uint32_t rw_table_of(rw_attachment attachment);
uint32_t rw_loopback_of(const rw_plan *plan, const rw_plan_device *device);
uint32_t rw_as_number_of(const rw_plan *plan, const rw_plan_device *device);
/* The seed of a switch's ECMP hash: its own, unless the scenario has `hash: shared`. */
uint32_t rw_hash_seed_of(const rw_plan *plan, const rw_plan_device *device);
/* The LACP port id of a leaf's bonded port: its number, plus an offset that differs between the two
 * leaves of the bond. */
uint32_t rw_lacp_port_id(const rw_plan *plan, uint32_t port);

rw_label rw_spell_ipv4(uint32_t address);
/* A locally administered address for a server's bond, made from its IPv4 address. */
rw_mac_spelling rw_bond_mac(uint32_t address);

#endif
