/* Shell scripts that set up a Linux server's or switch's interfaces. Each can be run again. */
#include "plan/addresses.h"
#include "plan/files.h"
#include "plan/queues.h"

#define BOND "mode 802.3ad lacp_rate fast miimon 100"
#define HASH_SEED "ipv4/fib_multipath_hash_seed"

static void write_preamble(FILE *out) {
    fputs("# Run it with sh, as root.\nset -eu\n"
          "option() { echo \"$2\" > \"/proc/sys/net/$1\"; }\n"
          "bond() { [ -e \"/proc/sys/net/ipv4/conf/$1\" ] || ip link add name \"$@\"; }\n\n"
          "ip link set dev lo up\noption ipv4/conf/all/rp_filter 0\n",
          out);
}

static void write_member(const rw_plan *plan, uint32_t port, FILE *out) {
    const char *name = plan->ports.items[port].name;
    fprintf(out, "ip link set dev %s down\nip link set dev %s master %s\nip link set dev %s up\n",
            name, name, rw_interface_of(plan, port).text, name);
}

static void write_up(const rw_plan *plan, const char *interface, FILE *out) {
    fprintf(out, "option ipv4/conf/%s/rp_filter 0\nip link set dev %s mtu %u up\n", interface,
            interface, rw_interface_mtu(plan));
}

/* A server's bond may send its ARP reply to the other leaf, so each leaf gets a static neighbour
 * entry for the server. */
static void write_leaf_bond(const rw_plan *plan, uint32_t port, FILE *out) {
    rw_label bond = rw_interface_of(plan, port);
    uint32_t address = rw_attachment_of(plan, rw_far_port(port)).address;
    fprintf(out,
            "# LACP port id %u, which Linux cannot set.\n"
            "bond %s address " RW_SHARED_MAC " type bond " BOND " ad_actor_system " RW_SHARED_MAC
            " ad_actor_sys_prio %d ad_user_port_key %d\n",
            rw_lacp_port_id(plan, port), bond.text, RW_LACP_PRIORITY, RW_LACP_KEY);
    write_member(plan, port, out);
    write_up(plan, bond.text, out);
    fprintf(out, "ip neigh replace %s lladdr %s dev %s nud permanent\n",
            rw_spell_ipv4(address).text, rw_bond_mac(address).text, bond.text);
}

void rw_write_switch_script(const rw_plan *plan, const rw_plan_device *device, FILE *out) {
    write_preamble(out);
    fputs("option ipv4/ip_forward 1\noption ipv6/conf/all/forwarding 1\n"
          "# ECMP hashes addresses, protocol and ports, and passes over a port without a carrier.\n"
          "option ipv4/fib_multipath_hash_fields 55\noption ipv4/fib_multipath_hash_policy 3\n"
          "option ipv4/conf/all/ignore_routes_with_linkdown 1\n",
          out);
    fprintf(out,
            "# Different seeds keep the tiers from choosing alike. Linux has one from 6.11 on.\n"
            "[ ! -e /proc/sys/net/" HASH_SEED " ] || option " HASH_SEED " %u\n",
            rw_hash_seed_of(plan, device));
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        rw_label interface = rw_interface_of(plan, port);
        fprintf(out, "\n# To %s.\n", rw_device_at(plan, rw_far_port(port))->hostname);
        if (!rw_faces_server(plan, port))
            fprintf(out, "option ipv6/conf/%s/disable_ipv6 0\noption ipv6/conf/%s/accept_dad 0\n",
                    interface.text, interface.text);
        if (rw_is_bonded(plan, port))
            write_leaf_bond(plan, port, out);
        else
            write_up(plan, interface.text, out);
        if (rw_faces_server(plan, port))
            fprintf(out, "option ipv4/conf/%s/proxy_arp 1\noption ipv4/neigh/%s/proxy_delay 0\n",
                    interface.text, interface.text);
    }
}

/* Each interface has its own subnet, and its own table for what is sent from its address. The route
 * to all the plan's addresses serves a sender that has not chosen an interface. */
static void write_routes(const rw_plan *plan, uint32_t port, FILE *out) {
    rw_attachment at = rw_attachment_of(plan, port);
    rw_label interface = rw_interface_of(plan, port), address = rw_spell_ipv4(at.address);
    rw_label gateway = rw_spell_ipv4(at.gateway);
    uint32_t table = rw_table_of(at);
    fprintf(out, "ip address replace %s/%u dev %s noprefixroute\n", address.text,
            32 - plan->subnet_bits, interface.text);
    rw_path route = rw_path_of("dev %s src %s", interface.text, address.text);
    if (rw_faces_server(plan, port)) {
        rw_label far = rw_spell_ipv4(rw_attachment_of(plan, rw_far_port(port)).address);
        fprintf(out, "ip route replace %s/32 %s\nip route replace %s/32 %s table %u\n", far.text,
                route.text, far.text, route.text, table);
    } else {
        route =
            rw_path_of("via %s dev %s onlink src %s", gateway.text, interface.text, address.text);
        fprintf(out, "ip route replace %s/%u %s\n", rw_spell_ipv4(at.subnet).text,
                32 - plan->subnet_bits, route.text);
        rw_label far = rw_spell_ipv4(plan->site->first_address);
        fprintf(out, "ip route replace %s/%u %s metric %u\nip route replace %s/%u %s table %u\n",
                far.text, 32 - plan->span_bits, route.text, table, far.text, 32 - plan->span_bits,
                route.text, table);
    }
    fprintf(out,
            "ip rule flush table %u\nip rule add from %s table %u priority %u\n"
            "ip rule add oif %s table %u priority %u\n",
            table, address.text, table, table, interface.text, table, table);
}

rw_path rw_interface_list(const rw_plan *plan, const rw_plan_device *device) {
    rw_path list = {""};
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        if (rw_begins_interface(plan, port) && !rw_is_frontend(plan, port))
            rw_append(list.text, sizeof list.text, "%s%s", n ? "," : "",
                      rw_interface_of(plan, port).text);
    }
    return list;
}

void rw_write_server_script(const rw_plan *plan, const rw_plan_device *device, FILE *out) {
    if (device->role != RW_ROLE_STORAGE)
        fprintf(out, "# Give jobs RAILWEAVE_INTERFACES=%s\n", rw_interface_list(plan, device).text);
    write_preamble(out);
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        rw_label interface = rw_interface_of(plan, port);
        bool begins = rw_begins_interface(plan, port);
        fprintf(out, "\n# To %s.\n", rw_device_at(plan, rw_far_port(port))->hostname);
        if (rw_is_bonded(plan, port) && begins)
            fprintf(out, "bond %s address %s type bond " BOND " xmit_hash_policy layer3+4\n",
                    interface.text, rw_bond_mac(rw_attachment_of(plan, port).address).text);
        if (rw_is_bonded(plan, port))
            write_member(plan, port, out);
        if (!begins)
            continue;
        fprintf(out, "option ipv4/conf/%s/arp_ignore 1\noption ipv4/conf/%s/arp_announce 2\n",
                interface.text, interface.text);
        write_up(plan, interface.text, out);
        write_routes(plan, port, out);
    }
}
