/* Groups a host's ports into NICs, and gives the host its GPUs. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/sets.h"
#include "fabric/cabling/graph.h"
#include "fabric/cabling/spelling.h"

/* A plan's own names, which state the NIC. */
#define NUMBERED_PORT "nic[0-9]*p[0-9]*"

enum { USUAL_GPUS = 8 };

size_t rw_card_name_length(const char *port) {
    const char *mark = NULL;
    if (rw_name_matches(NUMBERED_PORT, port))
        mark = strpbrk(port, "pP");
    else if (rw_name_matches("en*f[0-9] en*f[0-9]np[0-9] ib[ps]*f[0-9]", port))
        mark = strrchr(port, 'f');
    else if (rw_name_matches("en*np[0-9]", port))
        mark = port + strlen(port) - strlen("np0");
    else if (rw_name_matches("*[!/]/[2-9]", port))
        mark = strrchr(port, '/');
    return mark ? (size_t)(mark - port) : strlen(port);
}

static bool share_a_card(const char *a, const char *b) {
    return a && b && rw_card_name_length(a) == rw_card_name_length(b) &&
           !strncasecmp(a, b, rw_card_name_length(a));
}

/* Each of these fills `nic_of_slot`, and returns the number of NICs. */

static uint32_t group_by_cards(rw_cable_graph *g) {
    uint32_t nics = 0;
    for (uint32_t slot = 0; slot < g->slots; slot++) {
        nics += !slot || !share_a_card(g->slot_names[slot - 1], g->slot_names[slot]);
        g->nic_of_slot[slot] = nics - 1;
    }
    return nics;
}

static uint32_t group_in_order(rw_cable_graph *g, uint32_t nics) {
    for (uint32_t slot = 0; slot < g->slots; slot++)
        g->nic_of_slot[slot] = slot / (g->slots / nics);
    return nics;
}

/* If the slots lead into separate networks, each with several of them and all with equally many,
 * those are planes, and a NIC has a port in each. */
static uint32_t group_by_planes(rw_cable_graph *g, uint32_t *sets) {
    rw_vote networks[RW_MAX_GPUS_PER_HOST] = {0};
    for (uint32_t c = 0; c < g->cables.count; c++) {
        uint32_t a = g->ports.items[g->cables.items[c].ports[0]].device;
        uint32_t b = g->ports.items[g->cables.items[c].ports[1]].device;
        if (!g->cables.items[c].is_left_out && g->devices.items[a].kind == RW_IS_SWITCH &&
            g->devices.items[b].kind == RW_IS_SWITCH)
            rw_sets_join(sets, a, b);
    }
    for (size_t i = 0; i < g->hosts.count; i++)
        RW_FOR_CABLED_PORTS(port, g, g->hosts.items[i]) {
            rw_cast_vote(&networks[g->ports.items[port].slot],
                         rw_sets_find(sets, rw_far_seen_port(g, port)->device));
        }
    uint32_t nics = 0, planes = 0;
    for (uint32_t slot = 0; slot < g->slots; slot++) {
        uint32_t earlier = 0;
        for (uint32_t other = 0; other < slot; other++)
            earlier += networks[other].value == networks[slot].value;
        g->nic_of_slot[slot] = earlier;
        planes += !earlier;
        nics = RW_MAX(nics, earlier + 1);
    }
    /* Eight ports whose halves lead apart are more often eight rails under two sets of spines. */
    bool is_plausible = g->slots > USUAL_GPUS || networks[0].value != networks[1].value;
    if (nics == 1 || planes == 1 || nics * planes != g->slots || !is_plausible ||
        2ULL * networks[0].lead < g->hosts.count)
        return group_in_order(g, g->slots);
    if (!g->options->host.gpus && !g->options->host.nics)
        rw_note(
            g, RW_NOTE_ASSUMED, g->whole,
            "a host's %u ports lead into %u separate networks, so they are taken as %u NICs with "
            "a port in each plane; fabric.gpus_per_host or nics_per_host can say otherwise",
            g->slots, planes, nics);
    return nics;
}

/* A host that has one port for each GPU uses each as a NIC, even if two are on one card. */
static uint32_t wanted_nics(const rw_cable_graph *g, uint32_t inferred) {
    const rw_host_design *given = &g->options->host;
    bool is_stated = g->slot_names[0] && rw_name_matches(NUMBERED_PORT, g->slot_names[0]);
    if (given->nics)
        return given->nics;
    return given->gpus && (inferred > given->gpus || (g->slots == given->gpus && !is_stated))
               ? given->gpus
               : inferred;
}

rw_status rw_group_ports(rw_cable_graph *g) {
    uint32_t *sets = rw_sets_new((uint32_t)g->devices.count);
    g->nic_of_slot = rw_arena_take(&g->arena, g->slots * sizeof *g->nic_of_slot);
    uint32_t nics = sets && g->nic_of_slot ? group_by_cards(g) : 0;
    if (nics == g->slots)
        nics = group_by_planes(g, sets);
    free(sets);
    if (!nics)
        return rw_fail_memory(g->diag);
    g->host = g->options->host;
    g->host.nics = wanted_nics(g, nics);
    g->host.gpus = g->host.gpus ? g->host.gpus : g->host.nics;
    if (g->host.nics != nics && g->slots % g->host.nics)
        return rw_fail_at(g->diag, g->whole,
                          "a host such as %.60s has %u cabled ports, which do not divide among %u "
                          "NICs; correct gpus_per_host or nics_per_host, or choose the ports with "
                          "fabric.nic_names",
                          g->devices.items[g->hosts.items[0]].name, g->slots, g->host.nics);
    if (g->host.nics != nics)
        (void)group_in_order(g, g->host.nics);
    return RW_OK;
}
