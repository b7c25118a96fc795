#include "plan/addresses.h"

#include <assert.h>

/* RFC 6996's private 32-bit numbers, with a block for each role. */
#define FIRST_AS 4200000000U
enum { AS_PER_ROLE = 1000000 };
/* Subnets of a fixed size keep their addresses when the fabric grows. */
enum { USUAL_SUBNET_BITS = 16, LOOPBACK_STRIDE = 8, UNUSABLE_ADDRESSES = 3 };
enum { FIRST_TABLE = 1000 };
enum { LACP_OFFSET = 300, LAST_LACP_PORT = 65535 };

static bool training_is_bonded(const rw_plan *plan) {
    return plan->site->bond && plan->scenario->fabric_settings.is_clos && plan->nic_ports > 1;
}

bool rw_is_bonded(const rw_plan *plan, uint32_t port) {
    if (!rw_is_server(rw_device_at(plan, port & ~1U)) || rw_is_server(rw_device_at(plan, port | 1)))
        return false;
    return rw_is_frontend(plan, port) ? plan->site->bond : training_is_bonded(plan);
}

rw_label rw_interface_of(const rw_plan *plan, uint32_t port) {
    const rw_plan_port *p = &plan->ports.items[port];
    rw_label name = {""};
    if (rw_is_bonded(plan, port))
        rw_append(name.text, sizeof name.text, "bond%u", port % 2 ? p->number : p->nic);
    else
        rw_append(name.text, sizeof name.text, "%s", p->name);
    return name;
}

bool rw_begins_interface(const rw_plan *plan, uint32_t port) {
    return !rw_is_bonded(plan, port) || !plan->ports.items[port].number;
}

static uint32_t subnets_per_nic(const rw_plan *plan) {
    return training_is_bonded(plan) ? 1 : plan->nic_ports;
}

static uint32_t addresses_per_server(const rw_plan *plan) {
    return plan->site->point_to_point ? 2 : 1;
}

/* Backup and storage servers are numbered down from the subnet's end, so that adding hosts does not
 * change their addresses. */
rw_attachment rw_attachment_of(const rw_plan *plan, uint32_t port) {
    const rw_plan_port *p = &plan->ports.items[port];
    uint32_t subnet_index =
        1 + p->nic * subnets_per_nic(plan) + (rw_is_bonded(plan, port) ? 0 : p->number);
    assert(subnet_index >> (plan->span_bits - plan->subnet_bits) == 0);
    uint32_t subnet = plan->site->first_address + (subnet_index << plan->subnet_bits);
    uint32_t hosts = plan->count[RW_ROLE_HOST], last = (1U << plan->subnet_bits) - 2;
    uint32_t each = addresses_per_server(plan);
    uint32_t offset =
        p->device < hosts ? 1 + each * (p->device + 1) : last + 1 - each * (p->device - hosts + 1);
    assert(rw_is_server(rw_device_at(plan, port)) && offset >= 2 && offset <= last);
    return (rw_attachment){subnet_index, subnet,
                           subnet + (plan->site->point_to_point ? offset - 1 : 1), subnet + offset};
}

uint32_t rw_table_of(rw_attachment attachment) {
    return FIRST_TABLE + attachment.subnet_index;
}

uint32_t rw_loopback_of(const rw_plan *plan, const rw_plan_device *device) {
    return plan->site->first_address + device->index * LOOPBACK_STRIDE + device->role -
           RW_ROLE_LEAF + 1;
}

/* In a Clos, as in RFC 7938, a pod's spines share an AS number, and so do all cores. BGP's loop
 * detection then rejects routes that go down and up again. Other fabrics may need such routes, so
 * there each switch has its own number. */
uint32_t rw_as_number_of(const rw_plan *plan, const rw_plan_device *device) {
    uint32_t own = device->index;
    if (plan->scenario->fabric_settings.is_clos && device->role == RW_ROLE_SPINE &&
        device->pod != RW_NONE)
        own = device->pod;
    if (plan->scenario->fabric_settings.is_clos && device->role == RW_ROLE_CORE)
        own = 0;
    if (device->role == RW_ROLE_FRONT_SPINE) /* The index of its first leaf identifies its pod. */
        own = rw_device_at(plan, rw_far_port(rw_nth_port(plan, device, 0)))->index;
    if (device->role == RW_ROLE_FRONT_CORE)
        own = 0;
    return FIRST_AS + (device->role - RW_ROLE_LEAF) * AS_PER_ROLE + own;
}

uint32_t rw_hash_seed_of(const rw_plan *plan, const rw_plan_device *device) {
    bool is_shared = plan->scenario->model.network.switching.shared_hash;
    return is_shared && device->role <= RW_ROLE_CORE ? 1 : rw_loopback_of(plan, device) & INT32_MAX;
}

/* A server has the same port number on both of its leaves, so the different offsets keep the two
 * ids distinct. */
uint32_t rw_lacp_port_id(const rw_plan *plan, uint32_t port) {
    uint32_t offset = LACP_OFFSET * (plan->ports.items[rw_far_port(port)].number + 1);
    return (plan->ports.items[port].number + offset - 1) % LAST_LACP_PORT + 1;
}

rw_label rw_spell_ipv4(uint32_t address) {
    rw_label out = {""};
    rw_append(out.text, sizeof out.text, "%u.%u.%u.%u", address >> 24, address >> 16 & 255,
              address >> 8 & 255, address & 255);
    return out;
}

rw_mac_spelling rw_bond_mac(uint32_t address) {
    rw_label digits = {""};
    rw_append(digits.text, sizeof digits.text, "0200%08x", address);
    return rw_spell_mac(digits.text);
}

rw_status rw_divide_addresses(rw_plan *plan, rw_diag *diag) {
    const rw_site_settings *site = plan->site;
    uint32_t subnets = 1 + plan->scenario->model.fabric.host.nics * subnets_per_nic(plan);
    uint32_t needed = plan->servers * addresses_per_server(plan) + UNUSABLE_ADDRESSES;
    subnets += !site->frontend ? 0 : site->bond ? 1 : 2;
    for (int role = RW_ROLE_LEAF; role <= RW_ROLE_FRONT_CORE; role++)
        needed = RW_MAX(needed, plan->count[role] * LOOPBACK_STRIDE);
    uint32_t index_bits = rw_log2_up(subnets), least_bits = rw_log2_up(needed);
    if (index_bits + least_bits > site->address_bits)
        return rw_fail_at(diag, rw_where_given(&site->section, "addresses"),
                          "this plan needs %u subnets of %u addresses, which is a /%d; %s", subnets,
                          1U << least_bits, 32 - (int)(index_bits + least_bits),
                          site->address_bits < 24 ? "widen site.addresses" : "plan a part of it");
    plan->subnet_bits =
        RW_MIN(RW_MAX(least_bits, USUAL_SUBNET_BITS), site->address_bits - index_bits);
    plan->span_bits = plan->subnet_bits + index_bits;
    return RW_OK;
}
