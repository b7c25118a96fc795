#include "plan/export/switch_setup.h"

#include <math.h>
#include <stdlib.h>

#include "base/map.h"
#include "plan/addresses.h"
#include "plan/queues.h"
#include "switching/buffer.h"

/* The range of dynamic thresholds that both systems take, from 1/128 to 64. */
enum { LEAST_ALPHA_LOG2 = -7, MOST_ALPHA_LOG2 = 6 };

/* False when memory is short. */
static bool share(rw_shared_setting *setting, uint64_t value, rw_map *seen) {
    rw_map_entry *entry = rw_map_add(seen, value);
    if (entry)
        *setting = (rw_shared_setting){value, value && !entry->number++};
    return entry != NULL;
}

static rw_status list_ports(rw_switch_setup *s, const rw_cage_place *places, rw_diag *diag) {
    rw_map cages = {0}, subnets = {0};
    bool ok = true;
    for (uint32_t n = 0; ok && n < s->device->port_count; n++) {
        rw_port_setup *p = &s->ports[n];
        rw_shared_setting cage = {0};
        ok = share(&cage, places[n].cage, &cages);
        *p = (rw_port_setup){.port = rw_nth_port(s->plan, s->device, n),
                             .place = places[n],
                             .opens_cage = cage.is_first};
        if (rw_faces_server(s->plan, p->port))
            ok &= share(&p->subnet, rw_attachment_of(s->plan, rw_far_port(p->port)).subnet_index,
                        &subnets);
        else
            s->sessions++;
    }
    free(cages.entries);
    free(subnets.entries);
    return ok ? RW_OK : rw_fail_memory(diag);
}

static rw_status size_queues(rw_switch_setup *s, const rw_switching *switching, rw_diag *diag) {
    rw_map sizes = {0}, markers = {0};
    bool ok = true;
    for (rw_port_setup *p = s->ports; ok && p < s->ports + s->device->port_count; p++) {
        rw_port_scale scale = rw_planned_scale(s->plan, p->port);
        rw_marker marker = rw_planned_marker(s->plan, p->port);
        if (marker.high != UINT64_MAX) {
            p->ecn_low = (uint32_t)RW_MIN(marker.low, INT32_MAX);
            p->ecn_high = (uint32_t)RW_MIN(marker.high, INT32_MAX);
        }
        ok = share(&p->ecn, (uint64_t)p->ecn_low << 32 | p->ecn_high, &markers) &&
             (s->pauses ? share(&p->headroom, rw_headroom_with(s->plan, switching, p->port), &sizes)
                        : share(&p->queue_limit, rw_queue_limit(switching, scale), &sizes));
    }
    free(sizes.entries);
    free(markers.entries);
    return ok ? RW_OK : rw_fail_memory(diag);
}

/* A stated buffer is the chip's, and the ports' own parts come out of it. Otherwise the switch
 * shares as much as the simulated one does. */
static uint64_t shared_bytes(const rw_switch_setup *s, const rw_switching *switching) {
    const rw_fabric *fabric = &s->plan->scenario->model.fabric;
    if (!switching->buffer) {
        uint32_t index = (uint32_t)(s->device - s->plan->devices.items) - s->plan->servers;
        return rw_plan_buffer(switching, fabric, fabric->nics + index).shared;
    }
    uint64_t left = switching->buffer;
    for (const rw_port_setup *p = s->ports; p < s->ports + s->device->port_count; p++)
        left -= RW_MIN(left, p->headroom.value + s->reserved_bytes);
    return left;
}

static rw_status set_up_queues(rw_switch_setup *s, rw_diag *diag) {
    const uint32_t adaptive = RW_FORWARDING_SPRAYS | RW_FORWARDING_USES_GRADES;
    rw_switching switching = s->plan->scenario->model.network.switching;
    s->has_queues = true;
    s->pauses = rw_is_lossless(&switching);
    s->trims = switching.overflow == RW_TRIM;
    s->adapts = (switching.forwarding->traits & adaptive) == adaptive;
    /* Neither system has link credit, so PFC stands in for it. */
    switching.overflow = s->pauses ? RW_PFC : switching.overflow;
    s->reserved_bytes = s->pauses ? 2 * rw_largest_frame(s->plan) : 0;
    s->alpha_log2 =
        (int)RW_MIN(RW_MAX(round(log2(switching.alpha)), LEAST_ALPHA_LOG2), MOST_ALPHA_LOG2);
    s->ecn_percent = (uint32_t)RW_MAX(round(100 * switching.ecn_probability),
                                      switching.ecn_probability > 0 ? 1 : 0);
    RW_TRY(size_queues(s, &switching, diag));
    s->shared_bytes = shared_bytes(s, &switching);
    return RW_OK;
}

rw_status rw_set_up_switch(rw_switch_setup *s, const rw_plan *plan, const rw_plan_device *device,
                           rw_diag *diag) {
    *s = (rw_switch_setup){
        .plan = plan, .device = device, .ports = RW_NEW(rw_port_setup, device->port_count)};
    rw_cage_place *places = RW_NEW(rw_cage_place, device->port_count);
    rw_status status = s->ports && places
                           ? rw_place_ports(plan, device, places, &s->counts_lanes, diag)
                           : rw_fail_memory(diag);
    if (status == RW_OK)
        status = list_ports(s, places, diag);
    free(places);
    return status == RW_OK && device->role <= RW_ROLE_CORE ? set_up_queues(s, diag) : status;
}

void rw_switch_setup_free(rw_switch_setup *setup) {
    free(setup->ports);
}
