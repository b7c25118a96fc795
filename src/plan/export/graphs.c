/* The plan as a graph for other tools: PTM's topology.dot, and containerlab's topology. */
#include <string.h>

#include "plan/addresses.h"
#include "plan/files.h"

#define IMAGE "quay.io/frrouting/frr:10.5.1"

/* The addresses of containerlab's default management subnet, 172.20.20.0/24, less the gateway; and
 * the ports of a Linux bridge, which that network is. */
enum { USUAL_MANAGED_NODES = 253, UNUSABLE_ADDRESSES = 3, BRIDGE_PORTS = 1023 };
#define IPV4(a, b, c) ((uint32_t)(a) << 24 | (uint32_t)(b) << 16 | (uint32_t)(c) << 8)

static bool has_domain(const rw_plan_device *device) {
    return strchr(device->hostname, '.') != NULL;
}

/* `hostnametype` is how PTM finds its own device. It cuts a neighbour's name at the first dot,
 * unless the LLDP attribute says otherwise. Where neither end is planned with a domain, one that
 * the neighbour announces must still be cut. */
void rw_write_dot(const rw_plan *plan, FILE *out) {
    bool has_domains = false;
    for (size_t i = 0; i < plan->devices.count; i++)
        has_domains |= has_domain(&plan->devices.items[i]);
    fprintf(out, "graph G {\n    hostnametype=%s\n",
            has_domains ? "\"fqdn\"\n    LLDP=\"match_hostname=fqdn\"" : "\"hostname\"");
    for (uint32_t port = 0; port < plan->ports.count; port += 2) {
        const rw_plan_device *a = rw_device_at(plan, port), *b = rw_device_at(plan, port + 1);
        bool is_exception = has_domains && !has_domain(a) && !has_domain(b);
        fprintf(out, "    \"%s\":\"%s\" -- \"%s\":\"%s\"%s;\n", a->hostname,
                plan->ports.items[port].name, b->hostname, plan->ports.items[port + 1].name,
                is_exception ? " [LLDP=\"match_hostname=hostname\"]" : "");
    }
    fputs("}\n", out);
}

static bool overlaps_plan(const rw_plan *plan, uint32_t first, uint32_t bits) {
    return (first ^ plan->site->first_address) >> RW_MAX(bits, plan->span_bits) == 0;
}

/* Docker keeps a network of the same name as it is, so a new subnet needs a name of its own. */
static void write_management(const rw_plan *plan, const char *lab, FILE *out) {
    if (plan->devices.count <= USUAL_MANAGED_NODES && !overlaps_plan(plan, IPV4(172, 20, 20), 8))
        return;
    uint32_t bits = RW_MAX(rw_log2_up(plan->devices.count + UNUSABLE_ADDRESSES), 8);
    uint32_t first =
        overlaps_plan(plan, IPV4(172, 24, 0), bits) ? IPV4(10, 248, 0) : IPV4(172, 24, 0);
    fprintf(out, "mgmt:\n  network: \"clab-%s\"\n  ipv4-subnet: %s/%u\n", lab,
            rw_spell_ipv4(first).text, 32 - bits);
}

/* The management interface is eth0, so no cable may have that name either. */
static bool can_manage(const rw_plan *plan) {
    for (size_t port = 0; port < plan->ports.count; port++)
        if (!strcmp(plan->ports.items[port].name, "eth0"))
            return false;
    return plan->devices.count <= BRIDGE_PORTS;
}

/* Servers use FRR's image too, for its shell and iproute2; it starts no routing protocol there. */
void rw_write_containerlab(const rw_plan *plan, FILE *out) {
    rw_label lab = rw_plain_name(plan->site->name, "site");
    fprintf(out, "name: \"%s\"\n", lab.text);
    write_management(plan, lab.text, out);
    fprintf(out, "topology:\n  defaults:\n    kind: linux\n    image: " IMAGE "\n%s  nodes:\n",
            can_manage(plan) ? "" : "    network-mode: none\n");
    for (size_t i = 0; i < plan->devices.count; i++) {
        const rw_plan_device *device = &plan->devices.items[i];
        fprintf(out, "    \"%s\":\n      binds:\n        - \"%s:/etc/railweave.sh:ro\"\n",
                device->hostname, rw_script_name(device).text);
        if (!rw_is_server(device))
            fprintf(out,
                    "        - \"frr/%s.conf:/etc/frr/frr.conf\"\n"
                    "        - \"switches/frr-daemons:/etc/frr/daemons\"\n",
                    device->hostname);
        fputs("      exec:\n        - sh /etc/railweave.sh\n", out);
    }
    fputs(plan->ports.count ? "  links:\n" : "", out);
    for (uint32_t port = 0; port < plan->ports.count; port += 2)
        fprintf(out, "    - endpoints: [\"%s:%s\", \"%s:%s\"]\n",
                rw_device_at(plan, port)->hostname, plan->ports.items[port].name,
                rw_device_at(plan, port + 1)->hostname, plan->ports.items[port + 1].name);
}
