#include "plan/wiring.h"

#include <assert.h>
#include <stdlib.h>

#include "plan/naming.h"

const char *const rw_mistake_names[RW_MISTAKES] = {"swapped", "miswired", "missing", "unexpected",
                                                   "slow"};

void rw_connect_ports(rw_wiring *wiring, uint32_t a, uint32_t b, rw_where where) {
    rw_found_port *ports = wiring->ports.items;
    assert(a != b && a < wiring->ports.count && b < wiring->ports.count);
    assert(ports[a].peer == RW_NONE && ports[b].peer == RW_NONE);
    ports[a].peer = b;
    ports[b].peer = a;
    ports[a].where = ports[b].where = where;
}

rw_rate rw_found_rate(const rw_wiring *wiring, uint32_t port) {
    const rw_found_port *near = &wiring->ports.items[port];
    assert(near->peer != RW_NONE || rw_is_planned(wiring, port));
    rw_rate far = wiring->ports.items[near->peer == RW_NONE ? rw_far_port(port) : near->peer].rate;
    return near->rate && (!far || near->rate < far) ? near->rate : far;
}

static void warn_of_faster_links(const rw_wiring *wiring, rw_diag *diag) {
    const rw_plan *plan = wiring->plan;
    uint32_t count = 0, first = 0;
    for (uint32_t port = 0; port < plan->ports.count; port += 2)
        if (wiring->ports.items[port].peer == port + 1 &&
            rw_is_slower(rw_cable_at(plan, port)->rate, rw_found_rate(wiring, port)) && !count++)
            first = port;
    if (count)
        rw_warn(diag, wiring->ports.items[first].where,
                "%s runs at %s, over its planned %s; %u of the cables are faster than planned",
                rw_cable_label(plan, first / 2).text,
                rw_spell_rounded(rw_found_rate(wiring, first), RW_RATE).text,
                rw_spell_rounded(rw_cable_at(plan, first)->rate, RW_RATE).text, count);
}

/* Refuses a folder whose skipped files may be the reason for unobserved cables: one of them looks
 * like a report, or they outnumber the files that were read. */
static rw_status check_skipped_files(const rw_wiring *wiring, rw_diag *diag) {
    const rw_survey *observed = wiring->observed;
    const rw_plan *plan = wiring->plan;
    if (!wiring->unobserved ||
        (!observed->skipped_a_report && observed->skipped <= observed->files.count))
        return RW_OK;
    return rw_fail_at(
        diag, ((rw_where){observed->first_skipped, 0}),
        "this is among %u of %zu files that were skipped, which leaves %u of %zu cables "
        "unobserved; put each report directly in the folder under its device's name, "
        "as %s.txt, or give the real names in site.inventory; remove what is no report",
        observed->skipped, observed->skipped + observed->files.count, wiring->unobserved,
        plan->cables.count, plan->devices.items[plan->devices.count - 1].hostname);
}

/* Without this, a run that confirmed no cable would exit as one that found all of them correct. */
static rw_status check_any_verified(const rw_wiring *wiring, rw_diag *diag) {
    const rw_observation *example = wiring->first_unidentified;
    size_t cables = wiring->plan->cables.count;
    if (wiring->correct || wiring->mistakes.count || !cables)
        return RW_OK;
    if (!example) {
        assert(wiring->observed->files.count);
        return rw_fail_at(
            diag, ((rw_where){wiring->observed->files.items[0], 0}),
            "none of the %zu cables could be verified, since the input has no link of the plan; "
            "add the LLDP output of the switches, or a list of their cables",
            cables);
    }
    return rw_fail_at(
        diag, example->where,
        "none of the %zu cables could be verified: the input shows no mistake, but it does not "
        "tell "
        "which two planned ports any link joins. Here %.60s '%.60s' has the neighbour '%.60s', "
        "port '%.60s'. "
        "Give the real names or MAC addresses of the ports in site.inventory, or add the LLDP "
        "output of the other ends",
        cables, example->device, example->port,
        *example->remote_name ? example->remote_name : example->remote_chassis_id,
        example->remote_port);
}

rw_status rw_check_wiring(rw_wiring *wiring, rw_plan *plan, const rw_survey *observed,
                          rw_diag *diag) {
    wiring->plan = plan;
    wiring->observed = observed;
    RW_TRY(rw_match_observations(wiring, plan, diag));
    RW_TRY(rw_find_mistakes(wiring, diag));
    RW_TRY(rw_warn_of_other_cores(wiring, diag));
    RW_TRY(check_skipped_files(wiring, diag));
    RW_TRY(check_any_verified(wiring, diag));
    warn_of_faster_links(wiring, diag);
    return rw_assess_mistakes(wiring, diag);
}

void rw_wiring_free(rw_wiring *wiring) {
    free(wiring->ports.items);
    free(wiring->is_complete);
    free(wiring->mistakes.items);
    rw_arena_free(&wiring->arena);
    *wiring = (rw_wiring){0};
}
