/* A switch's config_db.json for SONiC, by the tables of its YANG models. It has a line for each
 * entry. Only plain names and numbers go into it, so nothing needs escaping, and a large plan's
 * millions of entries are printed without building a tree. */
#include <inttypes.h>
#include <stdarg.h>

#include "plan/addresses.h"
#include "plan/export/switch_setup.h"
#include "plan/queues.h"

enum { FIRST_VLAN = 100, USUAL_PATHS = 64, MOST_PATHS = 256, DSCP_VALUES = 64, CLASSES = 8 };

typedef struct {
    const rw_switch_setup *setup;
    const rw_plan *plan;
    const rw_port_setup *ports, *end;
    uint32_t cage_lanes;
    FILE *out;
    const char *next_table; /* Written before its first entry, so that no table is empty. */
    bool has_tables;
} writer;

static void table(writer *w, const char *name) {
    w->next_table = name;
}

/* Writes an entry of the current table. `format` has apostrophes in place of JSON's quotes. */
RW_PRINTF(2) static void entry(writer *w, const char *format, ...) {
    char text[1024];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    for (char *c = text; *c; c++)
        *c = (char)(*c == '\'' ? '"' : *c);
    if (w->next_table)
        fprintf(w->out, "%s\n \"%s\": {", w->has_tables ? "\n }," : "{", w->next_table);
    fputs(w->next_table ? "\n  " : ",\n  ", w->out);
    fputs(text, w->out);
    w->next_table = NULL;
    w->has_tables = true;
}

/* A cage has 8 lanes where the switch needs them for a breakout or for over 400G, and otherwise 4.
 */
static uint32_t cage_lanes(const rw_switch_setup *s) {
    bool needs_all = s->counts_lanes;
    for (const rw_port_setup *p = s->ports; p < s->ports + s->device->port_count; p++)
        needs_all |= p->place.parts > 1 || rw_cable_at(s->plan, p->port)->rate > 400 * RW_GBPS;
    return needs_all ? RW_CAGE_LANES : RW_CAGE_LANES / 2;
}

/* SONiC numbers a port by its first lane. */
static uint32_t first_lane(const writer *w, const rw_port_setup *p) {
    return (p->place.cage - 1) * w->cage_lanes + p->place.part * w->cage_lanes / p->place.parts;
}

/* The port, or the port channel that it is the only member of. */
static rw_label interface_of(const writer *w, const rw_port_setup *p) {
    rw_label name = {""};
    if (rw_is_bonded(w->plan, p->port))
        rw_append(name.text, sizeof name.text, "PortChannel%u",
                  w->plan->ports.items[p->port].number);
    else
        rw_append(name.text, sizeof name.text, "Ethernet%u", first_lane(w, p));
    return name;
}

static void write_identity(writer *w) {
    const rw_plan_device *device = w->setup->device;
    static const char *const types[RW_ROLES] = {
        [RW_ROLE_LEAF] = "ToRRouter",         [RW_ROLE_SPINE] = "LeafRouter",
        [RW_ROLE_CORE] = "SpineRouter",       [RW_ROLE_FRONT_LEAF] = "ToRRouter",
        [RW_ROLE_FRONT_SPINE] = "LeafRouter", [RW_ROLE_FRONT_CORE] = "SpineRouter"};
    table(w, "DEVICE_METADATA");
    entry(w,
          "'localhost': {'hostname': '%s', 'type': '%s', 'bgp_asn': '%u', 'buffer_model': "
          "'traditional', 'docker_routing_config_mode': 'unified', 'frr_mgmt_framework_config': "
          "'true'}",
          device->hostname, types[device->role], rw_as_number_of(w->plan, device));
    table(w, "LOOPBACK_INTERFACE");
    entry(w, "'Loopback0': {}");
    entry(w, "'Loopback0|%s/32': {}", rw_spell_ipv4(rw_loopback_of(w->plan, device)).text);
}

/* LLDP sends a port's alias, so that is the plan's name for it. */
static void write_ports(writer *w) {
    table(w, "PORT");
    for (const rw_port_setup *p = w->ports; p < w->end; p++) {
        uint32_t first = first_lane(w, p), far = rw_far_port(p->port);
        rw_rate rate = rw_cable_at(w->plan, p->port)->rate;
        rw_label lanes = {""};
        for (uint32_t lane = 0; lane < w->cage_lanes / p->place.parts; lane++)
            rw_append(lanes.text, sizeof lanes.text, lane ? ",%u" : "%u", first + lane);
        entry(w,
              "'Ethernet%u': {'alias': '%s', 'index': '%u', 'subport': '%u', 'lanes': '%s', "
              "'speed': '%" PRIu64
              "', %s'mtu': '%u', 'admin_status': 'up', 'description': 'to %s %s'}",
              first, w->plan->ports.items[p->port].name, p->place.cage,
              p->place.parts > 1 ? p->place.part + 1 : 0, lanes.text, rate / RW_MBPS,
              rate >= 100 * RW_GBPS ? "'fec': 'rs', " : "", rw_interface_mtu(w->plan),
              rw_device_at(w->plan, far)->hostname, w->plan->ports.items[far].name);
    }
    table(w, "BREAKOUT_CFG");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (p->place.parts > 1 && p->opens_cage)
            entry(w, "'Ethernet%u': {'brkout_mode': '%ux%.15gG'}",
                  (p->place.cage - 1) * w->cage_lanes, p->place.parts,
                  rw_to_gbps(rw_cable_at(w->plan, p->port)->rate));
}

static void write_bonds(writer *w) {
    table(w, "PORTCHANNEL");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (rw_is_bonded(w->plan, p->port))
            entry(w,
                  "'%s': {'admin_status': 'up', 'mtu': '%u', 'min_links': '1', 'fast_rate': "
                  "'true', 'lacp_key': '%d', 'system_mac': '" RW_SHARED_MAC "'}",
                  interface_of(w, p).text, rw_interface_mtu(w->plan), RW_LACP_KEY);
    table(w, "PORTCHANNEL_MEMBER");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (rw_is_bonded(w->plan, p->port))
            entry(w, "'%s|Ethernet%u': {}", interface_of(w, p).text, first_lane(w, p));
}

static rw_attachment server_at(const writer *w, const rw_port_setup *p) {
    return rw_attachment_of(w->plan, rw_far_port(p->port));
}

/* SONiC refuses one address on two interfaces, so servers that share a gateway share a VLAN. */
static bool is_in_vlan(const writer *w, const rw_port_setup *p) {
    return rw_faces_server(w->plan, p->port) && !w->plan->site->point_to_point;
}

static rw_label vlan_of(const writer *w, const rw_port_setup *p) {
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, "Vlan%u", FIRST_VLAN + server_at(w, p).subnet_index);
    return name;
}

/* Both leaves of a bond must answer for the gateway with one MAC address. */
static const char *gateway_fields(const writer *w, const rw_port_setup *p) {
    return rw_is_bonded(w->plan, p->port) ? "'mac_addr': '" RW_SHARED_MAC "'" : "";
}

static void write_routed_ports(writer *w, bool bonded) {
    table(w, bonded ? "PORTCHANNEL_INTERFACE" : "INTERFACE");
    for (const rw_port_setup *p = w->ports; p < w->end; p++) {
        if (is_in_vlan(w, p) || rw_is_bonded(w->plan, p->port) != bonded)
            continue;
        rw_label name = interface_of(w, p);
        if (!rw_faces_server(w->plan, p->port)) {
            entry(w, "'%s': {'ipv6_use_link_local_only': 'enable'}", name.text);
            continue;
        }
        entry(w, "'%s': {%s}", name.text, gateway_fields(w, p));
        entry(w, "'%s|%s/31': {}", name.text, rw_spell_ipv4(server_at(w, p).gateway).text);
    }
}

static void write_vlans(writer *w) {
    table(w, "VLAN");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (is_in_vlan(w, p) && p->subnet.is_first)
            entry(w, "'%s': {'vlanid': '%u', 'mtu': '%u'}", vlan_of(w, p).text,
                  FIRST_VLAN + server_at(w, p).subnet_index, rw_interface_mtu(w->plan));
    table(w, "VLAN_INTERFACE");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (is_in_vlan(w, p) && p->subnet.is_first) {
            entry(w, "'%s': {%s}", vlan_of(w, p).text, gateway_fields(w, p));
            entry(w, "'%s|%s/%u': {}", vlan_of(w, p).text,
                  rw_spell_ipv4(server_at(w, p).gateway).text, 32 - w->plan->subnet_bits);
        }
    table(w, "VLAN_MEMBER");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (is_in_vlan(w, p))
            entry(w, "'%s|%s': {'tagging_mode': 'untagged'}", vlan_of(w, p).text,
                  interface_of(w, p).text);
    /* Other leaves have the same subnet, so BGP must announce each server by itself. FRR would not
     * resolve a route whose next hop is the server. */
    table(w, "STATIC_ROUTE");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (is_in_vlan(w, p))
            entry(w, "'default|%s/32': {'ifname': '%s'}",
                  rw_spell_ipv4(server_at(w, p).address).text, vlan_of(w, p).text);
}

/* A server's bond may send its ARP reply to the other leaf. */
static void write_neighbours(writer *w) {
    table(w, "NEIGH");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (rw_is_bonded(w->plan, p->port))
            entry(w, "'%s|%s': {'neigh': '%s', 'family': 'IPv4'}",
                  (is_in_vlan(w, p) ? vlan_of(w, p) : interface_of(w, p)).text,
                  rw_spell_ipv4(server_at(w, p).address).text,
                  rw_bond_mac(server_at(w, p).address).text);
}

/* These are the tables of SONiC's FRR management framework, which alone has unnumbered sessions. */
static void write_bgp(writer *w) {
    const rw_plan *plan = w->plan;
    table(w, "PREFIX_SET");
    entry(w, "'PLANNED': {'mode': 'IPv4'}");
    table(w, "PREFIX");
    entry(w, "'PLANNED|10|%s/%u|31..32': {'action': 'permit'}",
          rw_spell_ipv4(plan->site->first_address).text, 32 - plan->span_bits);
    table(w, "ROUTE_MAP_SET");
    entry(w, "'PLANNED': {}");
    table(w, "ROUTE_MAP");
    entry(w, "'PLANNED|10': {'route_operation': 'permit', 'match_prefix_set': 'PLANNED'}");
    table(w, "BGP_GLOBALS");
    entry(w, "'default': {'local_asn': '%u', 'router_id': '%s', 'load_balance_mp_relax': 'true'}",
          rw_as_number_of(plan, w->setup->device),
          rw_spell_ipv4(rw_loopback_of(plan, w->setup->device)).text);
    table(w, "BGP_GLOBALS_AF");
    entry(w, "'default|ipv4_unicast': {'max_ebgp_paths': '%u'}",
          RW_MIN(RW_MAX(w->setup->sessions, USUAL_PATHS), MOST_PATHS));
    table(w, "ROUTE_REDISTRIBUTE");
    entry(w, "'default|connected|bgp|ipv4': {'route_map': ['PLANNED']}");
    entry(w, "'default|static|bgp|ipv4': {'route_map': ['PLANNED']}");
    table(w, "BGP_PEER_GROUP");
    entry(w, "'default|FABRIC': {'peer_type': 'external', 'bfd': 'true'}");
    table(w, "BGP_PEER_GROUP_AF");
    entry(w, "'default|FABRIC|ipv4_unicast': {'admin_status': 'up', 'route_map_in': ['PLANNED'], "
             "'route_map_out': ['PLANNED']}");
    table(w, "BGP_NEIGHBOR");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (!rw_faces_server(plan, p->port))
            entry(w, "'default|Ethernet%u': {'peer_group_name': 'FABRIC', 'name': '%s'}",
                  first_lane(w, p), rw_device_at(plan, rw_far_port(p->port))->hostname);
}

/* As on Cumulus Linux, a class has the eight code points that begin with its three bits. */
static uint32_t class_of_dscp(uint32_t dscp) {
    uint32_t class = dscp / (DSCP_VALUES / CLASSES);
    return class == RW_DATA_CLASS || class == RW_CONTROL_CLASS ? class : 0;
}

static void write_classes(writer *w) {
    char pairs[DSCP_VALUES * sizeof "'63': '0', "] = "";
    for (uint32_t dscp = 0; dscp < DSCP_VALUES; dscp++)
        rw_append(pairs, sizeof pairs, "%s'%u': '%u'", dscp ? ", " : "", dscp, class_of_dscp(dscp));
    table(w, "DSCP_TO_TC_MAP");
    entry(w, "'ROCE': {%s}", pairs);
    table(w, "TC_TO_QUEUE_MAP");
    entry(w, "'ROCE': {'0': '0', '3': '3', '6': '6'}");
    table(w, "TC_TO_PRIORITY_GROUP_MAP");
    entry(w, "'ROCE': {'0': '0', '3': '%d', '6': '0'}", w->setup->pauses ? RW_DATA_CLASS : 0);
    table(w, "MAP_PFC_PRIORITY_TO_QUEUE");
    if (w->setup->pauses)
        entry(w, "'ROCE': {'3': '3'}");
    table(w, "PORT_QOS_MAP");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        entry(w,
              "'Ethernet%u': {'dscp_to_tc_map': 'ROCE', 'tc_to_queue_map': 'ROCE', "
              "'tc_to_pg_map': 'ROCE'%s}",
              first_lane(w, p),
              w->setup->pauses ? ", 'pfc_to_queue_map': 'ROCE', 'pfc_enable': '3'" : "");
}

/* The two pools count the same memory. A lossless port is limited as its packets come in, and a
 * lossy one by its queue. */
static void write_buffers(writer *w) {
    const rw_switch_setup *s = w->setup;
    const char *kind = s->pauses ? "lossless" : "lossy";
    uint64_t egress = s->shared_bytes;
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        egress += p->headroom.value + s->reserved_bytes;
    table(w, "BUFFER_POOL");
    entry(w, "'ingress_%s_pool': {'type': 'ingress', 'mode': 'dynamic', 'size': '%" PRIu64 "'}",
          kind, s->shared_bytes);
    entry(w, "'egress_%s_pool': {'type': 'egress', 'mode': 'static', 'size': '%" PRIu64 "'}", kind,
          egress);
    table(w, "BUFFER_PROFILE");
    entry(w, "'ingress': {'pool': 'ingress_%s_pool', 'size': '0', 'dynamic_th': '3'}", kind);
    entry(w, "'egress': {'pool': 'egress_%s_pool', 'size': '0', 'static_th': '%" PRIu64 "'}", kind,
          egress);
    for (const rw_port_setup *p = w->ports; p < w->end; p++) {
        if (p->headroom.is_first)
            entry(w,
                  "'headroom_%" PRIu64 "': {'pool': 'ingress_lossless_pool', 'size': '%" PRIu64
                  "', 'xoff': '%" PRIu64 "', 'xon': '%u', 'dynamic_th': '%d'}",
                  p->headroom.value, p->headroom.value + s->reserved_bytes, p->headroom.value,
                  s->reserved_bytes, s->alpha_log2);
        if (p->queue_limit.is_first)
            entry(w,
                  "'queue_%" PRIu64 "': {'pool': 'egress_lossy_pool', 'size': '0', "
                  "'static_th': '%" PRIu64 "'%s}",
                  p->queue_limit.value, p->queue_limit.value,
                  s->trims ? ", 'packet_discard_action': 'trim'" : "");
    }
}

static void write_buffer_users(writer *w) {
    table(w, "BUFFER_PG");
    for (const rw_port_setup *p = w->ports; p < w->end; p++) {
        entry(w, "'Ethernet%u|0': {'profile': 'ingress'}", first_lane(w, p));
        if (w->setup->pauses)
            entry(w, "'Ethernet%u|3': {'profile': 'headroom_%" PRIu64 "'}", first_lane(w, p),
                  p->headroom.value);
    }
    table(w, "BUFFER_QUEUE");
    for (const rw_port_setup *p = w->ports; p < w->end; p++) {
        entry(w, "'Ethernet%u|%s': {'profile': 'egress'}", first_lane(w, p),
              w->setup->pauses ? "0-6" : "0-2");
        if (w->setup->pauses)
            continue;
        entry(w, "'Ethernet%u|3': {'profile': 'queue_%" PRIu64 "'}", first_lane(w, p),
              p->queue_limit.value);
        entry(w, "'Ethernet%u|4-6': {'profile': 'egress'}", first_lane(w, p));
    }
}

static void write_queues(writer *w) {
    table(w, "WRED_PROFILE");
    for (const rw_port_setup *p = w->ports; p < w->end; p++)
        if (p->ecn.is_first)
            entry(w,
                  "'ecn_%u_%u': {'ecn': 'ecn_all', 'wred_green_enable': 'true', "
                  "'green_min_threshold': '%u', 'green_max_threshold': '%u', "
                  "'green_drop_probability': '%u'}",
                  p->ecn_low, p->ecn_high, p->ecn_low, p->ecn_high, w->setup->ecn_percent);
    table(w, "SCHEDULER");
    entry(w, "'control': {'type': 'STRICT'}");
    table(w, "QUEUE");
    for (const rw_port_setup *p = w->ports; p < w->end; p++) {
        if (p->ecn.value)
            entry(w, "'Ethernet%u|3': {'wred_profile': 'ecn_%u_%u'}", first_lane(w, p), p->ecn_low,
                  p->ecn_high);
        entry(w, "'Ethernet%u|6': {'scheduler': 'control'}", first_lane(w, p));
    }
    table(w, "SWITCH_TRIMMING");
    if (w->setup->trims)
        entry(w, "'GLOBAL': {'size': '%d', 'dscp_value': '%d', 'queue_index': '%d'}",
              RW_TRIMMED_BYTES, RW_CONTROL_DSCP, RW_CONTROL_CLASS);
}

void rw_write_sonic(const rw_switch_setup *setup, FILE *out) {
    _Static_assert(RW_DATA_CLASS == 3 && RW_CONTROL_CLASS == 6, "the tables spell them out");
    writer w = {.setup = setup,
                .plan = setup->plan,
                .ports = setup->ports,
                .end = setup->ports + setup->device->port_count,
                .cage_lanes = cage_lanes(setup),
                .out = out};
    write_identity(&w);
    write_ports(&w);
    write_bonds(&w);
    write_routed_ports(&w, false);
    write_routed_ports(&w, true);
    write_vlans(&w);
    write_neighbours(&w);
    write_bgp(&w);
    if (setup->has_queues) {
        write_classes(&w);
        write_buffers(&w);
        write_buffer_users(&w);
        write_queues(&w);
    }
    fputs("\n }\n}\n", out);
}
