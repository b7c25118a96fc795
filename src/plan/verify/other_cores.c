/* Recognises a fabric that was cabled for another number of core switches, as by a plan from before
 * the default changed. Each of its cables to a core would otherwise look like a mistake. */
#include <stdlib.h>

#include "plan/naming.h"
#include "plan/wiring.h"

/* The number of the core that has this name, in the plan or beyond it; or RW_NONE. */
static uint32_t core_number(const rw_plan *plan, const char *name) {
    uint32_t device = rw_find_device(plan, name);
    if (device != RW_NONE)
        return plan->devices.items[device].role == RW_ROLE_CORE ? plan->devices.items[device].index
                                                                : RW_NONE;
    return rw_generated_core_number(name);
}

static bool has_misplaced_cables(const rw_wiring *wiring) {
    for (size_t i = 0; i < wiring->mistakes.count; i++)
        if (wiring->mistakes.items[i].kind != RW_MISSING &&
            wiring->mistakes.items[i].kind != RW_TOO_SLOW)
            return true;
    return false;
}

rw_status rw_warn_of_other_cores(const rw_wiring *wiring, rw_diag *diag) {
    const rw_plan *plan = wiring->plan;
    const rw_clos *clos = plan->scenario->model.clos;
    const rw_observations *observed = &wiring->observed->observations;
    if (!clos || !clos->cores || !has_misplaced_cables(wiring))
        return RW_OK;
    uint32_t most = clos->planes * clos->spines * clos->spine_uplinks, count = 0, highest = 0;
    bool *is_seen = RW_NEW(bool, most);
    if (!is_seen)
        return rw_fail_memory(diag);
    for (size_t i = 0; i < 2 * observed->count; i++) {
        const rw_observation *o = &observed->items[i / 2];
        uint32_t core = core_number(plan, i % 2 ? o->remote_name : o->device);
        if (core >= most || is_seen[core])
            continue;
        is_seen[core] = true;
        count++;
        highest = RW_MAX(highest, core);
    }
    free(is_seen);
    /* Gaps among the numbers mean that only a part of the fabric was observed. */
    if (count == highest + 1 && count != plan->count[RW_ROLE_CORE] && count % clos->planes == 0)
        rw_warn(diag, (rw_where){observed->items[0].where.file, 0},
                "this cabling has %u core switches, but the scenario has %u%s; if it was planned "
                "so, state 'cores: %u' under fabric, or pass --set fabric.cores=%u",
                count, plan->count[RW_ROLE_CORE],
                rw_given(&plan->scenario->fabric_settings.section, "cores")
                    ? ""
                    : ", since the default now fills real switches",
                count / clos->planes, count / clos->planes);
    return RW_OK;
}
