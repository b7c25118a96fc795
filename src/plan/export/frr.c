/* A switch's FRR configuration: unnumbered eBGP with BFD to other switches, and a /32 route for
 * each server, which lasts as long as its port has a carrier. */
#include "plan/addresses.h"
#include "plan/files.h"

void rw_write_frr_daemons(const rw_plan *plan, FILE *out) {
    (void)plan;
    fputs("# As /etc/frr/daemons.\nbgpd=yes\nbfdd=yes\nvtysh_enable=yes\n"
          "zebra_options=\"-A 127.0.0.1 -s 90000000\"\nbgpd_options=\"-A 127.0.0.1\"\n"
          "bfdd_options=\"-A 127.0.0.1\"\nstaticd_options=\"-A 127.0.0.1\"\n",
          out);
}

static void write_interfaces(const rw_plan *plan, const rw_plan_device *device, FILE *out) {
    fprintf(out, "interface lo\n ip address %s/32\nexit\n!\n",
            rw_spell_ipv4(rw_loopback_of(plan, device)).text);
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n), far = rw_far_port(port);
        fprintf(out, "interface %s\n description to %s %s\n", rw_interface_of(plan, port).text,
                rw_device_at(plan, far)->hostname, plan->ports.items[far].name);
        if (rw_faces_server(plan, port)) {
            rw_attachment at = rw_attachment_of(plan, far);
            fprintf(out, " ip address %s peer %s/32\n", rw_spell_ipv4(at.gateway).text,
                    rw_spell_ipv4(at.address).text);
        }
        fputs("exit\n!\n", out);
    }
}

/* There is no maximum-paths. Without it FRR uses all the paths that it was built for, and it
 * refuses a larger number: its own image has 64, and Debian's package 256. */
static void write_bgp(const rw_plan *plan, const rw_plan_device *device, FILE *out) {
    uint32_t uplinks = 0;
    fprintf(out,
            "router bgp %u\n bgp router-id %s\n bgp bestpath as-path multipath-relax\n"
            " neighbor FABRIC peer-group\n neighbor FABRIC remote-as external\n"
            " neighbor FABRIC bfd\n neighbor FABRIC bfd profile fabric\n",
            rw_as_number_of(plan, device), rw_spell_ipv4(rw_loopback_of(plan, device)).text);
    for (uint32_t n = 0; n < device->port_count; n++) {
        uint32_t port = rw_nth_port(plan, device, n);
        uplinks += rw_device_at(plan, rw_far_port(port))->role >= device->role;
        if (!rw_faces_server(plan, port))
            fprintf(out, " neighbor %s interface peer-group FABRIC\n",
                    plan->ports.items[port].name);
    }
    if (uplinks && plan->scenario->fabric_settings.is_clos)
        fprintf(out, " ! A route to a server that is not below this switch has %u next hops.\n",
                uplinks);
    fputs(" !\n address-family ipv4 unicast\n  redistribute connected route-map PLANNED\n"
          " exit-address-family\nexit\n!\n",
          out);
}

void rw_write_frr(const rw_plan *plan, const rw_plan_device *device, FILE *out) {
    unsigned interval = (unsigned)(plan->site->bfd_interval / RW_MS);
    fprintf(
        out,
        "frr defaults datacenter\nhostname %s\n!\n"
        "! Linux drops a failed link from its next-hop groups, and FRR 8 does not put it back.\n"
        "no zebra nexthop kernel enable\n!\n",
        device->hostname);
    write_interfaces(plan, device, out);
    fprintf(
        out,
        "ip prefix-list PLANNED seq 10 permit %s/%u ge 32\n!\n"
        "route-map PLANNED permit 10\n match ip address prefix-list PLANNED\nexit\n!\n"
        "bfd\n profile fabric\n  transmit-interval %u\n  receive-interval %u\n exit\n !\nexit\n!\n",
        rw_spell_ipv4(plan->site->first_address).text, 32 - plan->span_bits, interval, interval);
    write_bgp(plan, device, out);
    fputs("end\n", out);
}
