/* A server's netplan file, with the bonds, addresses and routes of its shell script. Interfaces'
 * names are in quotes, so that YAML takes none for a number or a truth value. */
#include "plan/addresses.h"
#include "plan/export/switch_setup.h"
#include "plan/files.h"
#include "plan/queues.h"

void rw_write_sysctls(const rw_plan *plan, FILE *out) {
    (void)plan;
    fputs("# As /etc/sysctl.d/90-railweave.conf, beside a netplan file, which cannot set these.\n"
          "# An interface answers and sends ARP only with its own address.\n"
          "net.ipv4.conf.all.arp_ignore = 1\nnet.ipv4.conf.all.arp_announce = 2\n"
          "# A reply may come in by another rail than the main table would choose.\n"
          "net.ipv4.conf.all.rp_filter = 2\n",
          out);
}

static void write_routes_via_gateway(const rw_plan *plan, rw_attachment at, FILE *out) {
    rw_label gateway = rw_spell_ipv4(at.gateway), address = rw_spell_ipv4(at.address);
    rw_label all = rw_spell_ipv4(plan->site->first_address);
    /* Netplan cannot leave out the direct route to the subnet, so its two halves override it. */
    for (uint32_t half = 0; half < 2; half++)
        fprintf(out, "        - {to: %s/%u, via: %s, on-link: true}\n",
                rw_spell_ipv4(at.subnet + (half << (plan->subnet_bits - 1))).text,
                33 - plan->subnet_bits, gateway.text);
    fprintf(out,
            "        - {to: %s/%u, via: %s, on-link: true, from: %s, metric: %u}\n"
            "        - {to: %s/%u, via: %s, on-link: true, table: %u}\n",
            all.text, 32 - plan->span_bits, gateway.text, address.text, rw_table_of(at), all.text,
            32 - plan->span_bits, gateway.text, rw_table_of(at));
}

static void write_addressing(const rw_plan *plan, uint32_t port, FILE *out) {
    rw_attachment at = rw_attachment_of(plan, port);
    rw_label address = rw_spell_ipv4(at.address);
    fprintf(out, "      addresses: [%s/%u]\n      routes:\n", address.text, 32 - plan->subnet_bits);
    if (rw_faces_server(plan, port)) {
        rw_label far = rw_spell_ipv4(rw_attachment_of(plan, rw_far_port(port)).address);
        fprintf(out,
                "        - {to: %s/32, scope: link, from: %s}\n"
                "        - {to: %s/32, scope: link, table: %u}\n",
                far.text, address.text, far.text, rw_table_of(at));
    } else {
        write_routes_via_gateway(plan, at, out);
    }
    fprintf(out, "      routing-policy:\n        - {from: %s, table: %u, priority: %u}\n",
            address.text, rw_table_of(at), rw_table_of(at));
}

/* The bond begins with the device's n-th port, and has the following ones of the same NIC. */
static void write_bond(const rw_plan *plan, const rw_plan_device *device, uint32_t n, FILE *out) {
    uint32_t first = rw_nth_port(plan, device, n);
    fprintf(out, "    %s:\n      interfaces: [\"%s\"", rw_interface_of(plan, first).text,
            plan->ports.items[first].name);
    while (++n < device->port_count && !rw_begins_interface(plan, rw_nth_port(plan, device, n)))
        fprintf(out, ", \"%s\"", plan->ports.items[rw_nth_port(plan, device, n)].name);
    fprintf(out,
            "]\n      macaddress: \"%s\"\n      mtu: %u\n"
            "      parameters: {mode: 802.3ad, lacp-rate: fast, mii-monitor-interval: 100, "
            "transmit-hash-policy: layer3+4}\n",
            rw_bond_mac(rw_attachment_of(plan, first).address).text, rw_interface_mtu(plan));
    write_addressing(plan, first, out);
}

void rw_write_netplan(const rw_plan *plan, const rw_plan_device *device, FILE *out) {
    bool has_bonds = false;
    fprintf(out,
            "# As /etc/netplan/90-railweave.yaml. The switches expect RoCE with DSCP %d, which is "
            "NCCL_IB_TC=%d.\nnetwork:\n  version: 2\n%s",
            RW_DATA_DSCP, RW_DATA_DSCP << 2 | 2, device->port_count ? "  ethernets:\n" : "");
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        fprintf(out, "    \"%s\":\n      mtu: %u\n", plan->ports.items[port].name,
                rw_interface_mtu(plan));
        if (!rw_is_bonded(plan, port))
            write_addressing(plan, port, out);
        has_bonds |= rw_is_bonded(plan, port);
    }
    fputs(has_bonds ? "  bonds:\n" : "", out);
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        if (rw_is_bonded(plan, port) && rw_begins_interface(plan, port))
            write_bond(plan, device, n, out);
    }
}
