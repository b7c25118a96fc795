#include "plan/queues.h"

#include "plan/naming.h"
#include "switching/buffer.h"

/* Framing is the preamble, the header with a VLAN tag, the checksum and the gap. */
enum { USUAL_MTU = 9000, LARGEST_MTU = 65535, FRAMING_BYTES = 42 };

uint32_t rw_interface_mtu(const rw_plan *plan) {
    uint32_t packet = RW_MIN(plan->scenario->model.network.switching.packet, LARGEST_MTU);
    return plan->site->mtu ? plan->site->mtu : RW_MAX(USUAL_MTU, packet);
}

uint32_t rw_largest_frame(const rw_plan *plan) {
    return RW_MAX(plan->scenario->model.network.switching.packet,
                  rw_interface_mtu(plan) + FRAMING_BYTES);
}

uint64_t rw_headroom_with(const rw_plan *plan, const rw_switching *switching, uint32_t port) {
    rw_switching with_frames = *switching;
    const rw_plan_cable *cable = rw_cable_at(plan, port);
    with_frames.packet = rw_largest_frame(plan);
    return rw_headroom_for(&with_frames, cable->rate,
                           2 * rw_flight_time(cable->length) + rw_device_at(plan, port)->latency +
                               rw_device_at(plan, rw_far_port(port))->latency);
}

uint64_t rw_planned_headroom(const rw_plan *plan, uint32_t port) {
    const rw_switching *switching = &plan->scenario->model.network.switching;
    bool is_infiniband = plan->scenario->model.network.routing == RW_SUBNET_MANAGER;
    if (!rw_is_lossless(switching) || switching->lane_buffer || is_infiniband)
        return 0;
    return rw_headroom_with(plan, switching, port);
}

rw_port_scale rw_planned_scale(const rw_plan *plan, uint32_t port) {
    const rw_model *model = &plan->scenario->model;
    const rw_switching *switching = &model->network.switching;
    rw_port_scale scale = {rw_cable_at(plan, port)->rate, switching->round_trip};
    if (port / 2 < model->fabric.cables.count) /* The fabric's cables come first in a plan. */
        scale.round_trip +=
            rw_cable_excess(&switching->long_cables, &model->fabric.cables.items[port / 2].link);
    return scale;
}

rw_marker rw_planned_marker(const rw_plan *plan, uint32_t port) {
    return rw_marker_for(&plan->scenario->model.network.switching, rw_planned_scale(plan, port),
                         rw_faces_server(plan, port));
}

static void warn_of_long_cables(const rw_plan *plan, rw_diag *diag) {
    const rw_fabric *fabric = &plan->scenario->model.fabric;
    const rw_plan_cable *cables = plan->cables.items;
    uint32_t count = 0, longest = 0;
    for (uint32_t c = 0; c < fabric->cables.count; c++)
        if (rw_flight_time(cables[c].length) >
                fabric->cables.items[c].link.latency + RW_TIME_PER_METRE &&
            (!count++ || cables[c].length > cables[longest].length))
            longest = c;
    if (count)
        rw_warn(diag, rw_where_given(&plan->scenario->fabric_settings.section, "latency"),
                "%u cables are longer than simulated: %s is %.15g m, which takes %s, not %s", count,
                rw_cable_label(plan, longest).text, cables[longest].length,
                rw_spell_time(rw_flight_time(cables[longest].length)).text,
                rw_spell_time(fabric->cables.items[longest].link.latency).text);
}

rw_status rw_check_queues(const rw_plan *plan, rw_diag *diag) {
    const rw_network_settings *network = &plan->scenario->model.network;
    warn_of_long_cables(plan, diag);
    for (size_t i = plan->servers; network->switching.buffer && i < plan->devices.count; i++) {
        const rw_plan_device *device = &plan->devices.items[i];
        double headroom = 0;
        for (uint32_t n = 0; device->role <= RW_ROLE_CORE && n < device->port_count; n++)
            headroom += (double)rw_planned_headroom(plan, rw_nth_port(plan, device, n));
        if (headroom > (double)network->switching.buffer)
            return rw_fail_at(diag, rw_where_stated(network, "buffer"),
                              "%s needs %s of headroom for its planned cables, over its buffer of "
                              "%s; raise buffer, lower site.mtu or use a lossy stack",
                              device->hostname,
                              rw_spell_rounded((uint64_t)RW_MIN(headroom, 0x1p62), RW_SIZE).text,
                              rw_spell_rounded(network->switching.buffer, RW_SIZE).text);
    }
    return RW_OK;
}
