/* Connects the ports that were observed at the two ends of a cable. A port that cannot be
 * identified is left unconnected, and never guessed to be wrong. */
#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "base/map.h"
#include "plan/naming.h"
#include "plan/verify/device_pairs.h"

typedef struct {
    rw_wiring *wiring;
    rw_plan *plan;
    rw_names unplanned_ports; /* The ports that the plan lacks, by device and port name. */
    rw_map second_neighbours; /* The extra links already listed as mistakes, by their two ports. */
    rw_diag *diag;
} matcher;

static rw_status find_or_add_port(matcher *m, const rw_link_end *e, uint32_t *port) {
    rw_wiring *w = m->wiring;
    *port = e->port;
    if (e->port != RW_NONE)
        return RW_OK;
    const char *device =
        e->device == RW_NONE ? e->device_name : m->plan->devices.items[e->device].name;
    const char *key = rw_arena_print(&w->arena, "%s\n%s", device,
                                     e->port_name ? rw_abbreviated_port(e->port_name).text : "");
    uint32_t count = (uint32_t)w->ports.count;
    /* Two ports without names may be different ones, so each gets a scope of its own. */
    const rw_name *entry =
        key ? rw_names_add(&m->unplanned_ports, e->port_name ? 0 : count, key, count) : NULL;
    if (!entry || (entry->value == count &&
                   !RW_PUSH(w->ports, (rw_found_port){device, e->port_name, e->device, RW_NONE,
                                                      .neighbour = RW_NONE})))
        return rw_fail_memory(m->diag);
    *port = entry->value;
    return RW_OK;
}

/* Handles a second link on the port `taken`. In a cable list that is an error in the list. In LLDP
 * it can be a stale entry, a hub, or a NIC's own LLDP agent. */
static rw_status add_second_neighbour(matcher *m, const rw_resolved_link *r, uint32_t taken,
                                      uint32_t other) {
    const rw_found_port *port = &m->wiring->ports.items[taken],
                        *far = &m->wiring->ports.items[other];
    rw_where here = r->observation->where, there = port->where;
    if (r->observation->from_cable_list && here.file == there.file)
        return rw_fail_at(m->diag, ((rw_where){here.file, RW_MAX(here.line, there.line)}),
                          "%.60s %.60s has different cables on lines %u and %u, but a port takes "
                          "one; correct either line",
                          port->device_name, port->name, RW_MIN(here.line, there.line),
                          RW_MAX(here.line, there.line));
    if (far->device == RW_NONE) {
        rw_warn(m->diag, here,
                "%.60s %.60s also has the neighbour '%.60s', which is not in the plan",
                port->device_name, port->name, far->device_name);
        return RW_OK;
    }
    rw_map_entry *seen = rw_map_add(&m->second_neighbours,
                                    (uint64_t)RW_MIN(taken, other) << 32 | RW_MAX(taken, other));
    if (!seen || (!seen->number++ &&
                  !RW_PUSH(m->wiring->mistakes,
                           (rw_mistake){RW_UNEXPECTED, .ports = {taken, other}, .port_count = 2})))
        return rw_fail_memory(m->diag);
    return RW_OK;
}

static void note_rate(rw_found_port *port, rw_rate rate) {
    if (rate && (!port->rate || rate < port->rate))
        port->rate = rate;
}

static rw_status add_identified_link(matcher *m, const rw_resolved_link *r) {
    uint32_t a = 0, b = 0;
    RW_TRY(find_or_add_port(m, &r->ends[0], &a));
    RW_TRY(find_or_add_port(m, &r->ends[1], &b));
    const rw_found_port *ports = m->wiring->ports.items;
    if (a == b)
        return rw_fail_at(m->diag, r->observation->where, "this cable has both ends in one port");
    if (ports[a].peer != b && (ports[a].peer != RW_NONE || ports[b].peer != RW_NONE))
        return ports[a].peer != RW_NONE ? add_second_neighbour(m, r, a, b)
                                        : add_second_neighbour(m, r, b, a);
    if (ports[a].peer != b)
        rw_connect_ports(m->wiring, a, b, r->observation->where);
    note_rate(&m->wiring->ports.items[a], r->observation->rate);
    return RW_OK;
}

/* Links are matched in this order, the most certain first, so that the order of the files does not
 * matter. */
typedef enum {
    AS_PLANNED,
    WITHIN_PLAN,
    WITH_UNPLANNED_PORT,
    WITH_UNKNOWN_DEVICE,
    UNIDENTIFIED,
    IRRELEVANT
} certainty;

static certainty certainty_of(const rw_resolved_link *r) {
    const rw_link_end *a = &r->ends[0], *b = &r->ends[1];
    if (r->is_ignored)
        return IRRELEVANT;
    if (a->port != RW_NONE && b->port != RW_NONE)
        return a->port == rw_far_port(b->port) ? AS_PLANNED : WITHIN_PLAN;
    if (!a->is_identified || !b->is_identified)
        return UNIDENTIFIED;
    return a->device == RW_NONE || b->device == RW_NONE ? WITH_UNKNOWN_DEVICE : WITH_UNPLANNED_PORT;
}

/* For a link with an unidentified end, records the neighbouring device at the end that is
 * identified. If a port reports several devices, the planned one is kept. */
static rw_status add_unidentified_link(matcher *m, const rw_resolved_link *r) {
    if (!m->wiring->first_unidentified)
        m->wiring->first_unidentified = r->observation;
    for (int i = 0; i < 2; i++) {
        const rw_link_end *here = &r->ends[i], *there = &r->ends[!i];
        uint32_t index = 0;
        if (here->device != RW_NONE && (here->port_name || i == 0) && !here->is_identified)
            m->wiring->is_complete[here->device] = false;
        if (here->device == RW_NONE || !here->is_identified)
            continue;
        RW_TRY(find_or_add_port(m, here, &index));
        rw_found_port *port = &m->wiring->ports.items[index];
        if (here->port != RW_NONE &&
            there->device == m->plan->ports.items[rw_far_port(index)].device)
            note_rate(port, r->observation->rate);
        if (port->peer != RW_NONE)
            continue;
        if (port->neighbour == RW_NONE ||
            (here->port != RW_NONE &&
             there->device == m->plan->ports.items[rw_far_port(index)].device))
            port->neighbour = there->device;
        port->has_neighbour = true;
        port->where = r->observation->where;
    }
    return RW_OK;
}

static bool has_wrong_neighbour(const rw_wiring *w, uint32_t index) {
    const rw_found_port *port = &w->ports.items[index];
    return port->peer == RW_NONE && port->neighbour != RW_NONE &&
           (!rw_is_planned(w, index) ||
            port->neighbour != w->plan->ports.items[rw_far_port(index)].device);
}

/* Deduces which port of the neighbour a wrong cable ends in. It is the only port that wrongly
 * reports this device or, if there is none, the only free port whose planned cable was found
 * elsewhere. Otherwise RW_NONE. */
static uint32_t deduce_port(const rw_wiring *w, uint32_t index) {
    const rw_found_port *ports = w->ports.items;
    const rw_plan_device *neighbour = &w->plan->devices.items[ports[index].neighbour];
    uint32_t found[2] = {RW_NONE, RW_NONE}, count[2] = {0};
    for (uint32_t n = 0; n < neighbour->port_count; n++) {
        uint32_t port = rw_nth_port(w->plan, neighbour, n), planned = rw_far_port(port);
        bool reports_this_device =
            has_wrong_neighbour(w, port) && ports[port].neighbour == ports[index].device;
        bool is_displaced = ports[port].peer == RW_NONE && !ports[port].has_neighbour &&
                            (has_wrong_neighbour(w, planned) || ports[planned].peer != RW_NONE);
        if (port != index && (reports_this_device || is_displaced)) {
            found[!reports_this_device] = port;
            count[!reports_this_device]++;
        }
    }
    return count[0] == 1 ? found[0] : !count[0] && count[1] == 1 ? found[1] : RW_NONE;
}

/* Connects each port that reports the wrong device, since that is a mistake even if the remote port
 * is unknown. */
static rw_status place_wrong_devices(matcher *m) {
    rw_wiring *w = m->wiring;
    size_t known = w->ports.count;
    for (uint32_t index = 0; index < known; index++) {
        uint32_t far = has_wrong_neighbour(w, index) ? deduce_port(w, index) : RW_NONE;
        if (far != RW_NONE)
            rw_connect_ports(w, index, far, w->ports.items[index].where);
    }
    for (uint32_t index = 0, far = 0; index < known; index++)
        if (has_wrong_neighbour(w, index)) {
            RW_TRY(find_or_add_port(
                m, &(rw_link_end){.device = w->ports.items[index].neighbour, .port = RW_NONE},
                &far));
            rw_connect_ports(w, index, far, w->ports.items[index].where);
        }
    return RW_OK;
}

static rw_status match(matcher *m, rw_resolved_link *links) {
    const rw_survey *observed = m->wiring->observed;
    size_t count = observed->observations.count;
    bool has_unidentified = false;
    memcpy(m->wiring->is_complete, observed->has_report, m->plan->devices.count * sizeof(bool));
    RW_TRY(rw_resolve_observations(m->plan, observed, links, m->diag));
    for (certainty level = AS_PLANNED; level < IRRELEVANT; level++)
        for (const rw_resolved_link *r = links; r < links + count; r++)
            if (certainty_of(r) == level)
                RW_TRY(level == UNIDENTIFIED ? add_unidentified_link(m, r)
                                             : add_identified_link(m, r));
    RW_TRY(place_wrong_devices(m));
    for (const rw_resolved_link *r = links; r < links + count; r++)
        has_unidentified |= !r->ends[0].is_identified || !r->ends[1].is_identified;
    return has_unidentified ? rw_match_device_pairs(m->wiring, links, count, m->diag) : RW_OK;
}

/* The name that the operator knows a planned port by. */
static const char *shown_name(const rw_plan *plan, const rw_plan_port *port) {
    return port->alias && plan->scenario->model.fabric.cabling ? port->alias : port->name;
}

rw_status rw_match_observations(rw_wiring *w, rw_plan *plan, rw_diag *diag) {
    for (uint32_t p = 0; p < plan->ports.count; p++)
        if (!RW_PUSH(w->ports,
                     (rw_found_port){rw_device_at(plan, p)->name,
                                     shown_name(plan, &plan->ports.items[p]),
                                     plan->ports.items[p].device, RW_NONE, .neighbour = RW_NONE}))
            return rw_fail_memory(diag);
    matcher m = {w, plan, .diag = diag};
    rw_resolved_link *links = RW_NEW(rw_resolved_link, w->observed->observations.count);
    w->is_complete = RW_NEW(bool, plan->devices.count);
    rw_status status = RW_OK;
    if (links && w->is_complete)
        status = match(&m, links);
    else
        status = rw_fail_memory(diag);
    free(links);
    rw_names_free(&m.unplanned_ports);
    free(m.second_neighbours.entries);
    return status;
}
