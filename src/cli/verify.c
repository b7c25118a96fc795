/* railweave verify: checks the wiring of a real fabric against its plan. */
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "plan/found.h"
#include "plan/loading.h"
#include "report/folder.h"
#include "report/plan_report.h"

static rw_status stage_files(const rw_request *r, const rw_wiring *wiring,
                             const rw_wiring_costs *costs, rw_atomic_files *output, rw_diag *diag) {
    const rw_survey *observed = wiring->observed;
    rw_atomic_files reports = {r->out, observed->files.items, observed->files.count,
                               .hidden = NULL};
    RW_TRY(rw_begin_output(output, wiring->plan->scenario, diag));
    RW_TRY(rw_atomic_files_check(&reports, "found.csv", diag));
    RW_TRY(rw_atomic_files_open(output, "found.csv", diag));
    rw_write_found_cables(wiring, output->out);
    RW_TRY(rw_atomic_files_open(output, "found.yaml", diag));
    RW_TRY(rw_write_found_scenario(wiring, output->out, diag));
    RW_TRY(rw_atomic_files_open(output, "verify.json", diag));
    return rw_write_wiring_json(wiring, costs, diag, output->out) ? RW_OK : rw_fail_memory(diag);
}

/* The result is printed even if the files cannot be written. */
static rw_status report(const rw_request *r, const rw_wiring *wiring, const rw_wiring_costs *costs,
                        rw_diag *diag) {
    rw_status status = RW_OK;
    rw_print_warnings(diag, 0);
    if (r->out) {
        rw_atomic_files output = rw_output_of(r, RW_VERIFY_SET);
        status = rw_end_output(&output, stage_files(r, wiring, costs, &output, diag), diag);
    }
    if (!r->json)
        rw_write_wiring_summary(wiring, costs, stdout);
    else if (!rw_write_wiring_json(wiring, costs, diag, stdout))
        return rw_fail_memory(diag);
    return status;
}

static rw_status find_costs(const rw_request *r, const rw_wiring *wiring, rw_wiring_costs *costs,
                            rw_diag *diag) {
    rw_progress progress = rw_progress_begin();
    rw_run_options options = {.threads = 1, .report = rw_progress_report, .context = &progress};
    rw_status status = rw_cost_mistakes(costs, wiring, &r->source, &options, diag);
    rw_progress_end(&progress);
    return status;
}

static rw_status work(const rw_request *r, bool *good_news, rw_diag *diag) {
    rw_scenario *scenario = NULL;
    rw_plan plan = {0};
    rw_survey observed = {0};
    rw_wiring wiring = {0};
    rw_wiring_costs costs = {0};
    RW_TRY(rw_scenario_load_design(&r->source, r->out != NULL, &scenario, diag));
    rw_status status = rw_plan_wire(&plan, scenario, diag);
    if (status == RW_OK)
        status = rw_read_survey(&observed, &plan, r->operand, diag);
    if (status == RW_OK)
        status = rw_check_wiring(&wiring, &plan, &observed, diag);
    if (status == RW_OK && !r->no_costs)
        status = find_costs(r, &wiring, &costs, diag);
    if (status == RW_OK)
        status = report(r, &wiring, &costs, diag);
    *good_news = !wiring.mistakes.count;
    rw_arena_free(&costs.arena);
    rw_wiring_free(&wiring);
    rw_survey_free(&observed);
    rw_plan_free(&plan);
    rw_scenario_free(scenario);
    return status;
}

static const struct poptOption option_table[] = {
    RW_FLAG("no-costs", 0, RW_OPTION_NO_COSTS, "do not simulate what each error costs the jobs"),
    RW_SCENARIO_ROWS,
    RW_OUTPUT_ROWS("write verify.json, and the fabric as found: found.csv and found.yaml"),
    RW_HELP_ROW, POPT_TABLEEND};

const rw_command rw_verify_command = {
    .name = "verify",
    .synopsis = "SCENARIO DIR|FILE [OPTIONS]",
    .operand = "a folder of LLDP output, a cable list or the output of ibnetdiscover",
    .options = option_table,
    .work = work,
};
