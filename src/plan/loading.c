#include "plan/loading.h"

#include <stdlib.h>

#include "plan/plan.h"

static bool lacks_latencies(const rw_fabric *fabric) {
    for (size_t c = 0; c < fabric->cables.count; c++)
        if (!fabric->cables.items[c].link.latency)
            return true;
    return false;
}

/* Leaves `plan` empty if the scenario cannot be planned, which need not stop a run. The plan's own
 * warnings are about building, and are left to the commands that ask for a plan. */
static rw_status try_layout(rw_plan *plan, const rw_scenario *scenario, rw_diag *diag) {
    rw_diag *own = RW_NEW(rw_diag, 1);
    rw_status status = own ? rw_plan_lay_out(plan, scenario, own) : RW_ESYSTEM;
    if (status == RW_EINPUT && !scenario->model.fabric.is_design)
        rw_warn(diag, RW_NOWHERE,
                "%s. Without a plan's lengths each cable takes %s; state fabric.latency to choose",
                own->error, rw_spell_time(RW_USUAL_LATENCY).text);
    else if (status != RW_OK && status != RW_EINPUT)
        rw_set_error(diag, RW_NOWHERE, "%s", own ? own->error : "out of memory");
    if (status != RW_OK)
        rw_plan_free(plan);
    free(own);
    return status == RW_EINPUT ? RW_OK : status;
}

static rw_status fill_latencies(rw_scenario *scenario, rw_diag *diag) {
    rw_fabric *fabric = &scenario->model.fabric;
    rw_plan plan = {0};
    bool are_all_usual = true;
    if (lacks_latencies(fabric))
        RW_TRY(try_layout(&plan, scenario, diag));
    for (size_t c = 0; c < fabric->cables.count; c++) {
        rw_link *link = &fabric->cables.items[c].link;
        if (link->latency)
            continue;
        link->latency = rw_cable_latency(c < plan.cables.count ? plan.cables.items[c].length : 0);
        are_all_usual &= link->latency == RW_USUAL_LATENCY;
    }
    rw_plan_free(&plan);
    /* The saved scenario gives the delay that all have in common, and otherwise "auto". */
    if (are_all_usual && !scenario->fabric_settings.latency)
        scenario->fabric_settings.latency = RW_USUAL_LATENCY;
    return RW_OK;
}

static rw_status load(const rw_scenario_source *source, rw_job_need need, bool is_design,
                      rw_scenario **scenario, rw_diag *diag) {
    *scenario = RW_NEW(rw_scenario, 1);
    if (!*scenario)
        return rw_fail_memory(diag);
    (*scenario)->model.fabric.is_design = is_design;
    rw_status status = rw_scenario_begin(*scenario, source, need, diag);
    if (status == RW_OK)
        status = fill_latencies(*scenario, diag);
    if (status == RW_OK)
        status = rw_scenario_finish(*scenario, source, need, diag);
    if (status != RW_OK) {
        rw_scenario_free(*scenario);
        *scenario = NULL;
    }
    return status;
}

rw_status rw_scenario_load(const rw_scenario_source *source, rw_scenario **scenario,
                           rw_diag *diag) {
    return load(source, RW_JOBS_REQUIRED, false, scenario, diag);
}

rw_status rw_scenario_load_design(const rw_scenario_source *source, bool with_jobs,
                                  rw_scenario **scenario, rw_diag *diag) {
    return load(source, with_jobs ? RW_JOBS_OPTIONAL : RW_JOBS_IGNORED, true, scenario, diag);
}

rw_status rw_scenario_load_without_jobs(const rw_scenario_source *source, rw_scenario **scenario,
                                        rw_diag *diag) {
    return load(source, RW_JOBS_IGNORED, false, scenario, diag);
}
