/* The plan's CSV tables: cables, devices, the bill, queues, dual-ToR settings and addresses. */
#include <inttypes.h>

#include "base/csv.h"
#include "plan/addresses.h"
#include "plan/files.h"
#include "plan/queues.h"
#include "switching/buffer.h"

static const char *medium_name(rw_medium medium) {
    return (const char *[]){"multi-mode", "single-mode", "copper"}[medium];
}

static void write_end(const rw_plan *plan, uint32_t port, FILE *out) {
    rw_write_cell(rw_device_at(plan, port)->name, ',', out);
    fprintf(out, "%s,", plan->ports.items[port].name);
}

static void write_if_any(uint32_t number, FILE *out) {
    if (number != RW_NONE)
        fprintf(out, "%u", number);
    fputc(',', out);
}

void rw_write_cables(const rw_plan *plan, FILE *out) {
    fputs("label,a_device,a_port,b_device,b_port,gbps,length_m,medium\n", out);
    for (uint32_t c = 0; c < plan->cables.count; c++) {
        const rw_plan_cable *cable = &plan->cables.items[c];
        fprintf(out, "%s,", rw_cable_label(plan, c).text);
        write_end(plan, 2 * c, out);
        write_end(plan, 2 * c + 1, out);
        fprintf(out, "%.15g,%.15g,%s\n", rw_to_gbps(cable->rate), cable->length,
                medium_name(rw_medium_of(plan, cable)));
    }
}

void rw_write_devices(const rw_plan *plan, FILE *out) {
    fputs("device,hostname,role,pod,segment,rack,unit,ports,gbps,chip_gbps,loopback,as_number",
          out);
    fputs(plan->domains ? ",nvlink_domain\n" : "\n", out);
    for (size_t i = 0; i < rw_racked_count(plan); i++) {
        const rw_plan_device *device = rw_racked_at(plan, i);
        rw_write_cell(device->name, ',', out);
        fprintf(out, "%s,%s,", device->hostname, rw_role_names[device->role]);
        write_if_any(device->pod, out);
        write_if_any(device->segment, out);
        fprintf(out, "%s,%u,%u,%.15g,", rw_rack_name(plan, device->rack).text, device->unit,
                device->port_count, rw_to_gbps(device->used));
        if (rw_is_server(device) || device->role == RW_ROLE_NVSWITCH)
            fputs(",,", out);
        else if (!rw_is_configurable(plan))
            fprintf(out, "%.15g,,", rw_to_gbps(rw_chip_of(plan)));
        else
            fprintf(out, "%.15g,%s,%u", rw_to_gbps(rw_chip_of(plan)),
                    rw_spell_ipv4(rw_loopback_of(plan, device)).text,
                    rw_as_number_of(plan, device));
        fputs(plan->domains ? "," : "", out);
        if (rw_planned_domain(plan, device) != RW_NONE)
            fprintf(out, "%u", rw_planned_domain(plan, device));
        fputc('\n', out);
    }
}

void rw_write_bill(const rw_plan *plan, FILE *out) {
    static const char *const items[RW_PARTS] = {"server",
                                                "GPU",
                                                "NIC",
                                                "switch",
                                                "NVLink switch tray",
                                                "multi-mode optic",
                                                "single-mode optic",
                                                "multi-mode breakout optic",
                                                "single-mode breakout optic",
                                                "copper cable",
                                                "fibre",
                                                "rack"};
    fputs("item,gbps,length_m,quantity,unit_price,price,unit_watts,watts\n", out);
    for (size_t i = 0; i < plan->bill.count; i++) {
        const rw_bill_line *line = &plan->bill.items[i];
        if (line->part == RW_PART_FIBRE)
            fprintf(out, "%s fibre,,%.15g,", medium_name(line->medium),
                    (double)line->variant / 1000);
        else if (line->variant)
            fprintf(out, "%s,%.15g,,", items[line->part], rw_to_gbps(line->variant));
        else
            fprintf(out, "%s,,,", items[line->part]);
        fprintf(out, "%" PRIu64 ",%.12g,%.12g,%.12g,%.12g\n", line->quantity, line->price,
                line->price * (double)line->quantity, line->watts,
                line->watts * (double)line->quantity);
    }
}

void rw_write_queues(const rw_plan *plan, FILE *out) {
    const rw_switching *switching = &plan->scenario->model.network.switching;
    fputs("device,port,gbps,length_m,pfc_headroom_bytes,ecn_low_bytes,ecn_high_bytes,ecn_"
          "probability,pause_response_bytes,cell_factor\n",
          out);
    for (size_t i = 0; i < plan->ports.count; i++) {
        uint32_t port = plan->ports_by_device[i];
        if (rw_is_server(rw_device_at(plan, port)) || rw_is_frontend(plan, port))
            continue;
        const rw_plan_cable *cable = rw_cable_at(plan, port);
        uint64_t headroom = rw_planned_headroom(plan, port);
        rw_marker marker = rw_planned_marker(plan, port);
        write_end(plan, port, out);
        fprintf(out, "%.15g,%.15g,", rw_to_gbps(cable->rate), cable->length);
        if (headroom)
            fprintf(out, "%" PRIu64, headroom);
        if (marker.high == UINT64_MAX)
            fputs(",,,", out);
        else
            fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%.15g", marker.low, marker.high,
                    switching->ecn_probability);
        if (headroom && switching->overflow == RW_PFC)
            fprintf(out, ",%" PRIu64 ",%.15g\n", rw_pause_response_bytes(switching, cable->rate),
                    switching->cell_factor);
        else
            fputs(",,\n", out);
    }
}

void rw_write_dual_tor(const rw_plan *plan, FILE *out) {
    fputs("device,port,host,host_port,host_bond,lacp_system_id,lacp_system_priority,lacp_key,"
          "lacp_port_id,arp_proxy,gateway,host_route,host_mac\n",
          out);
    for (size_t i = 0; i < plan->ports.count; i++) {
        uint32_t port = plan->ports_by_device[i], far = rw_far_port(port);
        if (rw_is_server(rw_device_at(plan, port)) || !rw_is_bonded(plan, port))
            continue;
        rw_attachment at = rw_attachment_of(plan, far);
        write_end(plan, port, out);
        write_end(plan, far, out);
        fprintf(out, "%s," RW_SHARED_MAC ",%d,%d,%u,on,%s,%s/32,%s\n",
                rw_interface_of(plan, far).text, RW_LACP_PRIORITY, RW_LACP_KEY,
                rw_lacp_port_id(plan, port), rw_spell_ipv4(at.gateway).text,
                rw_spell_ipv4(at.address).text, rw_bond_mac(at.address).text);
    }
}

void rw_write_addresses(const rw_plan *plan, FILE *out) {
    fputs("device,interface,address,gateway\n", out);
    for (size_t i = 0; i < plan->ports.count; i++) {
        uint32_t port = plan->ports_by_device[i];
        if (!rw_is_server(rw_device_at(plan, port)) || !rw_begins_interface(plan, port))
            continue;
        rw_attachment at = rw_attachment_of(plan, port);
        fprintf(out, "%s,%s,%s/%u,%s\n", rw_device_at(plan, port)->hostname,
                rw_interface_of(plan, port).text, rw_spell_ipv4(at.address).text,
                32 - plan->subnet_bits,
                rw_faces_server(plan, port) ? "" : rw_spell_ipv4(at.gateway).text);
    }
}
