/* railweave plan: lists the cables, parts and configurations of a fabric. */
#include "cli/cli.h"
#include "cli/output.h"
#include "plan/files.h"
#include "plan/loading.h"
#include "report/folder.h"
#include "report/plan_report.h"

static rw_status stage_files(const rw_plan *plan, const rw_figures *figures,
                             rw_atomic_files *output, rw_diag *diag) {
    RW_TRY(rw_begin_output(output, plan->scenario, diag));
    RW_TRY(rw_draft_plan(plan, rw_is_configurable(plan), output, diag));
    RW_TRY(rw_atomic_files_open(output, "plan.json", diag));
    return rw_write_plan_json(plan, figures, diag, output->out) ? RW_OK : rw_fail_memory(diag);
}

static rw_status report(const rw_request *r, const rw_plan *plan, rw_diag *diag) {
    rw_figures figures;
    RW_TRY(rw_find_figures(plan, &figures, diag));
    rw_print_warnings(diag, 0);
    if (r->out) {
        rw_atomic_files output = rw_output_of(r, RW_PLAN_SET);
        RW_TRY(rw_end_output(&output, stage_files(plan, &figures, &output, diag), diag));
    }
    if (!r->json)
        rw_write_plan_summary(plan, &figures, stdout);
    else if (!rw_write_plan_json(plan, &figures, diag, stdout))
        return rw_fail_memory(diag);
    return RW_OK;
}

static rw_status work(const rw_request *r, bool *good_news, rw_diag *diag) {
    rw_scenario *scenario = NULL;
    rw_plan plan = {0};
    RW_TRY(rw_scenario_load_design(&r->source, false, &scenario, diag));
    rw_status status = rw_plan_make(&plan, scenario, diag);
    if (status == RW_OK)
        status = report(r, &plan, diag);
    *good_news = true;
    rw_plan_free(&plan);
    rw_scenario_free(scenario);
    return status;
}

static const struct poptOption option_table[] = {
    RW_SCENARIO_ROWS,
    RW_OUTPUT_ROWS("write the cable list, the bill of materials and every device's configuration"),
    RW_HELP_ROW, POPT_TABLEEND};

const rw_command rw_plan_command = {
    .name = "plan",
    .synopsis = "[SCENARIO] [OPTIONS]",
    .options = option_table,
    .work = work,
};
