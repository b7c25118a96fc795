#include "plan/found.h"

#include <stdlib.h>

#include "base/csv.h"
#include "base/formatted.h"

void rw_write_found_cables(const rw_wiring *w, FILE *out) {
    fputs("a_device,a_port,b_device,b_port,gbps\n", out);
    for (uint32_t s = 0; s < w->ports.count; s++) {
        const rw_found_port *a = &w->ports.items[s];
        if (a->peer == RW_NONE || a->peer < s)
            continue;
        const rw_found_port *b = &w->ports.items[a->peer];
        rw_write_cell(a->device_name, ',', out);
        rw_write_cell(a->name ? a->name : "unknown", ',', out);
        rw_write_cell(b->device_name, ',', out);
        rw_write_cell(b->name ? b->name : "unknown", ',', out);
        if (rw_found_rate(w, s))
            fprintf(out, "%.15g", rw_to_gbps(rw_found_rate(w, s)));
        fputc('\n', out);
    }
}

/* A new `add_links` or `remove_links` list, which begins with the user's own entries. */
typedef struct {
    rw_node list, *last;
    rw_arena *arena;
    bool short_of_memory;
} link_list;

static rw_node *append(link_list *links) {
    rw_node *link = rw_arena_take(links->arena, sizeof *link);
    links->short_of_memory |= !link;
    if (link) {
        *(links->last ? &links->last->next : &links->list.first) = link;
        links->last = link;
    }
    return link;
}

static link_list continuing(const rw_node *given, rw_arena *arena) {
    link_list links = {.list = {.text = "", .kind = RW_LIST}, .arena = arena};
    for (const rw_node *old = given ? given->first : NULL; old; old = old->next) {
        rw_node *link = append(&links);
        if (link)
            *link = (rw_node){.text = "", .first = old->first, .kind = RW_LIST};
    }
    return links;
}

/* Appends the link [a, b], with the rate and the latency of `like` unless that is NULL. */
static void add_link(link_list *links, const rw_fabric *fabric, uint32_t a, uint32_t b,
                     const rw_link *like) {
    rw_name_buffer names[2];
    rw_spelling rate = rw_spell_exact(like ? like->rate : 0, RW_RATE);
    rw_spelling latency = rw_spell_exact(like ? (uint64_t)like->latency : 0, RW_TIME);
    const char *texts[] = {rw_device_name(fabric, RW_MIN(a, b), &names[0]),
                           rw_device_name(fabric, RW_MAX(a, b), &names[1]), rate.text,
                           latency.text};
    rw_node *link = append(links);
    if (!link)
        return;
    *link = (rw_node){.text = "", .kind = RW_LIST};
    for (int i = like ? 4 : 2; i-- > 0;) {
        rw_node *part = rw_arena_take(links->arena, sizeof *part);
        const char *text = rw_arena_print(links->arena, "%s", texts[i]);
        links->short_of_memory |= !part || !text;
        if (!part)
            return;
        *part = (rw_node){.text = text, .next = link->first};
        link->first = part;
    }
}

/* The simulated NIC or switch that a port belongs to, or RW_NONE. An unplanned port of a switch
 * still belongs to that switch, but one of a server belongs to no simulated NIC. */
static uint32_t simulated_device(const rw_wiring *w, uint32_t port) {
    const rw_fabric *fabric = &w->plan->scenario->model.fabric;
    uint32_t device = w->ports.items[port].device, servers = w->plan->servers;
    if (device != RW_NONE && device >= servers)
        return device - servers < fabric->switches.count ? fabric->nics + device - servers
                                                         : RW_NONE;
    return rw_is_planned(w, port) ? w->plan->ports.items[port].simulated : RW_NONE;
}

/* The slower of the cables planned for the two ports. NULL if neither port has one. */
static const rw_link *link_between(const rw_wiring *w, uint32_t a, uint32_t b) {
    const rw_fabric *fabric = &w->plan->scenario->model.fabric;
    const rw_link *x = a < rw_port_count(fabric) ? &fabric->cables.items[a / 2].link : NULL;
    const rw_link *y = b < rw_port_count(fabric) ? &fabric->cables.items[b / 2].link : NULL;
    return !x || (y && y->rate < x->rate) ? y : x;
}

/* What the chosen mistakes say of the cable that was found in a port. */
typedef enum { NOT_CONCERNED, MISPLACED, SLOW } port_state;

/* Removes the planned cables, and marks the ports whose found cables take their place. */
static void list_removals(const rw_wiring *w, const rw_mistake *m, port_state *states,
                          link_list *removed) {
    const rw_fabric *fabric = &w->plan->scenario->model.fabric;
    for (const uint32_t *c = m->cables; c < m->cables + m->cable_count; c++)
        if (*c < fabric->cables.count)
            add_link(removed, fabric, fabric->cables.items[*c].ends[0],
                     fabric->cables.items[*c].ends[1], NULL);
    for (uint32_t i = 0; m->kind == RW_TOO_SLOW && i < 2 * m->cable_count; i++)
        states[2 * m->cables[i / 2] + i % 2] = SLOW;
    uint32_t plugs = m->kind == RW_SWAPPED                             ? 4
                     : m->kind == RW_MISSING || m->kind == RW_TOO_SLOW ? 0
                                                                       : 2;
    for (uint32_t i = 0; i < plugs; i++)
        states[m->ports[i]] = RW_MAX(states[m->ports[i]], MISPLACED);
}

static void list_additions(const rw_wiring *w, const port_state *states, link_list *added) {
    const rw_fabric *fabric = &w->plan->scenario->model.fabric;
    /* Links are added in the order of the servers' ports, so that rw_rewire keeps each NIC's port
     * order. */
    for (uint32_t s = 0; s < w->ports.count; s++) {
        uint32_t peer = w->ports.items[s].peer;
        bool is_slow = states[s] == SLOW;
        peer = is_slow ? rw_far_port(s) : peer;
        if (!states[s] || peer == RW_NONE || !states[peer] ||
            (rw_is_planned(w, s) && peer == rw_far_port(s) && !is_slow))
            continue;
        uint32_t a = simulated_device(w, s), b = simulated_device(w, peer);
        if (a >= b || b == RW_NONE)
            continue;
        const rw_link *planned = link_between(w, s, peer);
        rw_link link = planned ? *planned : (rw_link){0};
        if (rw_is_slower(rw_found_rate(w, s), link.rate))
            link.rate = RW_MAX(rw_found_rate(w, s), RW_MIN_RATE);
        add_link(added, fabric, a, b, planned ? &link : NULL);
    }
}

rw_status rw_write_scenario_with(const rw_wiring *w, const rw_scenario *scenario,
                                 const rw_mistake *mistakes, size_t count, FILE *out,
                                 rw_diag *diag) {
    port_state *states = RW_NEW(port_state, w->ports.count);
    if (!states)
        return rw_fail_memory(diag);
    rw_arena arena = {0};
    rw_scenario found = *scenario; /* A shallow copy, whose settings alone are changed. */
    rw_fabric_settings *settings = &found.fabric_settings;
    link_list added = continuing(settings->add_links, &arena);
    link_list removed = continuing(settings->remove_links, &arena);
    for (size_t i = 0; i < count; i++)
        list_removals(w, &mistakes[i], states, &removed);
    list_additions(w, states, &added);
    free(states);
    settings->section.values = settings;
    settings->add_links = added.last ? &added.list : NULL;
    settings->remove_links = removed.last ? &removed.list : NULL;
    bool ok = !added.short_of_memory && !removed.short_of_memory && rw_write_resolved(&found, out);
    rw_arena_free(&arena);
    return ok ? RW_OK : rw_fail_memory(diag);
}

rw_status rw_write_found_scenario(const rw_wiring *w, FILE *out, rw_diag *diag) {
    return rw_write_scenario_with(w, w->plan->scenario, w->mistakes.items, w->mistakes.count, out,
                                  diag);
}
