/* A switch's NVUE configuration, in the syntax of Cumulus Linux 5.14. The only texts of the user's
 * in it are plain names, in quotes. */
#include <inttypes.h>
#include <math.h>

#include "plan/addresses.h"
#include "plan/export/switch_setup.h"
#include "plan/queues.h"

enum { USUAL_PATHS = 64, MOST_PATHS = 128, MOST_CAGES = 64 };

/* Mentions what was simulated, or planned, and is not in the file. */
static void write_notes(const rw_switch_setup *s, FILE *out) {
    const rw_switching *switching = &s->plan->scenario->model.network.switching;
    uint32_t cages = 0;
    for (uint32_t n = 0; n < s->device->port_count; n++)
        cages = RW_MAX(cages, s->ports[n].place.cage);
    fputs("# For Cumulus Linux 5.14: nv config patch FILE, and then nv config apply.\n", out);
    if (cages > MOST_CAGES && !s->plan->site->breakout)
        fprintf(out,
                "# These ports take %u cages. For fewer, plan with site.cable.breakout: true.\n",
                cages);
    if (s->has_queues && !s->adapts && switching->forwarding->select)
        fprintf(out, "# NVUE has nothing for the simulated 'forwarding: %s'.\n",
                rw_plain_name(switching->forwarding->module.name, "").text);
}

static rw_label interface_of(const rw_switch_setup *s, const rw_port_setup *p) {
    return rw_is_bonded(s->plan, p->port) ? rw_interface_of(s->plan, p->port)
                                          : rw_swp_name(p->place);
}

static void write_gateway(const rw_switch_setup *s, const rw_port_setup *p, FILE *out) {
    fprintf(out, "        ip: {address: {%s/%d: {}}}\n",
            rw_spell_ipv4(rw_attachment_of(s->plan, rw_far_port(p->port)).gateway).text,
            s->plan->site->point_to_point ? 31 : 32);
}

/* A bond's MAC address is also its LACP system id, which the server's two leaves must share. The
 * server may send its ARP reply to the other one, so its own address is static. */
static void write_bond(const rw_switch_setup *s, const rw_port_setup *p, FILE *out) {
    uint32_t address = rw_attachment_of(s->plan, rw_far_port(p->port)).address;
    fprintf(out,
            "      %s:\n        type: bond\n"
            "        bond: {mode: lacp, lacp-rate: fast, member: {%s: {}}}\n"
            "        link: {mtu: %u, mac-address: \"" RW_SHARED_MAC "\"}\n"
            "        neighbor: {ipv4: {%s: {lladdr: {\"%s\": {}}}}}\n",
            interface_of(s, p).text, rw_swp_name(p->place).text, rw_interface_mtu(s->plan),
            rw_spell_ipv4(address).text, rw_bond_mac(address).text);
}

static rw_label pfc_profile(const rw_port_setup *p) {
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, "headroom_%" PRIu64, p->headroom.value);
    return name;
}

static rw_label ecn_profile(const rw_port_setup *p) {
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, p->ecn.value ? "ecn_%u_%u" : "no_ecn", p->ecn_low,
              p->ecn_high);
    return name;
}

/* A bond's members take their queues' settings from the bond. */
static void write_profiles(const rw_switch_setup *s, const rw_port_setup *p, FILE *out) {
    fprintf(out, "        qos: {congestion-control: {profile: %s}", ecn_profile(p).text);
    if (s->pauses)
        fprintf(out, ", pfc: {profile: %s}", pfc_profile(p).text);
    fputs("}\n", out);
}

static void write_port(const rw_switch_setup *s, const rw_port_setup *p, FILE *out) {
    const rw_plan *plan = s->plan;
    uint32_t far = rw_far_port(p->port);
    rw_rate rate = rw_cable_at(plan, p->port)->rate;
    bool is_whole = rate % RW_GBPS == 0;
    if (p->place.parts > 1 && p->opens_cage)
        fprintf(out, "      swp%u:\n        type: swp\n        link: {breakout: {%ux: {}}}\n",
                p->place.cage, p->place.parts);
    fprintf(out,
            "      %s:\n        type: swp\n        description: \"to %s %s\"\n"
            "        link: {speed: %" PRIu64 "%c, mtu: %u}\n",
            rw_swp_name(p->place).text, rw_device_at(plan, far)->hostname,
            plan->ports.items[far].name, rate / (is_whole ? RW_GBPS : RW_MBPS),
            is_whole ? 'G' : 'M', rw_interface_mtu(plan));
    if (s->trims)
        fprintf(out, "        packet-trim: {egress-eligibility: {traffic-class: {\"%d\": {}}}}\n",
                RW_DATA_CLASS);
    if (rw_is_bonded(plan, p->port))
        write_bond(s, p, out);
    else if (s->adapts)
        fputs("        router: {adaptive-routing: {enable: \"on\"}}\n", out);
    if (rw_faces_server(plan, p->port))
        write_gateway(s, p, out);
    if (s->has_queues)
        write_profiles(s, p, out);
}

/* A port pauses once it holds `xoff-threshold` beyond its share, so the rest of `port-buffer` is
 * its headroom. */
static void write_pfc(const rw_switch_setup *s, FILE *out) {
    fprintf(out,
            "      advance-buffer-config:\n"
            "        default-global: {ingress-lossless-buffer: {shared-alpha: alpha_%s%d}}\n",
            s->alpha_log2 < 0 ? "1_" : "",
            1 << (s->alpha_log2 < 0 ? -s->alpha_log2 : s->alpha_log2));
    fputs(s->device->port_count ? "      pfc:\n" : "", out);
    for (const rw_port_setup *p = s->ports; p < s->ports + s->device->port_count; p++)
        if (p->headroom.is_first)
            fprintf(out,
                    "        %s: {switch-priority: {\"%d\": {}}, tx: enable, rx: enable, "
                    "cable-length: %.0f, port-buffer: %" PRIu64
                    ", xoff-threshold: %u, xon-threshold: %u}\n",
                    pfc_profile(p).text, RW_DATA_CLASS, ceil(rw_cable_at(s->plan, p->port)->length),
                    p->headroom.value + s->reserved_bytes, s->reserved_bytes,
                    s->reserved_bytes / 2);
}

/* The RoCE mode sets the classes, their scheduling and the pools. It also marks by default, so a
 * port that must not needs a profile too. */
static void write_qos(const rw_switch_setup *s, FILE *out) {
    fprintf(out,
            "    qos:\n      roce: {enable: \"on\", mode: %s}\n      congestion-control:\n"
            "        no_ecn: {traffic-class: {\"%d\": {ecn: disable}}}\n",
            s->pauses ? "lossless" : "lossy", RW_DATA_CLASS);
    for (const rw_port_setup *p = s->ports; p < s->ports + s->device->port_count; p++)
        if (p->ecn.is_first)
            fprintf(out,
                    "        %s: {traffic-class: {\"%d\": {ecn: enable, red: disable, "
                    "min-threshold: %u, max-threshold: %u, probability: %u}}}\n",
                    ecn_profile(p).text, RW_DATA_CLASS, p->ecn_low, p->ecn_high, s->ecn_percent);
    if (s->pauses)
        write_pfc(s, out);
}

static void write_system(const rw_switch_setup *s, FILE *out) {
    fprintf(out, "    system:\n      hostname: \"%s\"\n      forwarding:\n        hash-seed: %u\n",
            s->device->hostname, rw_hash_seed_of(s->plan, s->device));
    if (s->trims)
        fprintf(out,
                "        packet-trim: {state: enabled, size: %d, switch-priority: %d, "
                "remark: {dscp: %d}}\n",
                RW_TRIMMED_BYTES, RW_CONTROL_CLASS, RW_CONTROL_DSCP);
}

static void write_router(const rw_switch_setup *s, FILE *out) {
    const rw_plan *plan = s->plan;
    fprintf(out,
            "    router:\n      bgp: {enable: \"on\", autonomous-system: %u, router-id: %s}\n"
            "      policy:\n        prefix-list:\n"
            "          PLANNED: {type: ipv4, rule: {\"10\": {action: permit, match: {%s/%u: "
            "{min-prefix-len: 31, max-prefix-len: 32}}}}}\n        route-map:\n"
            "          PLANNED: {rule: {\"10\": {action: {permit: {}}, match: {type: ipv4, "
            "ip-prefix-list: PLANNED}}}}\n",
            rw_as_number_of(plan, s->device), rw_spell_ipv4(rw_loopback_of(plan, s->device)).text,
            rw_spell_ipv4(plan->site->first_address).text, 32 - plan->span_bits);
    if (s->adapts)
        fputs("      adaptive-routing: {enable: \"on\"}\n", out);
}

static void write_bgp(const rw_switch_setup *s, FILE *out) {
    unsigned interval = (unsigned)(s->plan->site->bfd_interval / RW_MS);
    fprintf(out,
            "          bgp:\n            enable: \"on\"\n"
            "            path-selection: {multipath: {aspath-ignore: \"on\"}}\n"
            "            address-family:\n              ipv4-unicast:\n"
            "                enable: \"on\"\n                multipaths: {ebgp: %u}\n"
            "                redistribute:\n"
            "                  connected: {enable: \"on\", route-map: PLANNED}\n"
            "                  static: {enable: \"on\", route-map: PLANNED}\n"
            "            peer-group:\n              FABRIC:\n                remote-as: external\n"
            "                bfd: {enable: \"on\", detect-multiplier: 3, min-rx-interval: %u, "
            "min-tx-interval: %u}\n%s",
            RW_MIN(RW_MAX(s->sessions, USUAL_PATHS), MOST_PATHS), interval, interval,
            s->sessions ? "            neighbor:\n" : "");
    for (const rw_port_setup *p = s->ports; p < s->ports + s->device->port_count; p++)
        if (!rw_faces_server(s->plan, p->port))
            fprintf(out, "              %s: {type: unnumbered, peer-group: FABRIC}\n",
                    rw_swp_name(p->place).text);
}

/* A shared gateway is a /32 on each port, which gives no route to the server. A route through the
 * port does, and is withdrawn with the port's carrier. */
static void write_server_routes(const rw_switch_setup *s, FILE *out) {
    if (s->plan->site->point_to_point || s->sessions == s->device->port_count)
        return;
    fputs("          static:\n", out);
    for (const rw_port_setup *p = s->ports; p < s->ports + s->device->port_count; p++)
        if (rw_faces_server(s->plan, p->port))
            fprintf(out,
                    "            %s/32: {address-family: ipv4-unicast, via: {%s: {type: "
                    "interface}}}\n",
                    rw_spell_ipv4(rw_attachment_of(s->plan, rw_far_port(p->port)).address).text,
                    interface_of(s, p).text);
}

void rw_write_cumulus(const rw_switch_setup *s, FILE *out) {
    write_notes(s, out);
    fputs("- set:\n", out);
    write_system(s, out);
    fprintf(
        out,
        "    interface:\n      lo:\n        type: loopback\n        ip: {address: {%s/32: {}}}\n",
        rw_spell_ipv4(rw_loopback_of(s->plan, s->device)).text);
    for (uint32_t n = 0; n < s->device->port_count; n++)
        write_port(s, &s->ports[n], out);
    if (s->has_queues)
        write_qos(s, out);
    write_router(s, out);
    fputs("    vrf:\n      default:\n        router:\n", out);
    write_bgp(s, out);
    write_server_routes(s, out);
}
