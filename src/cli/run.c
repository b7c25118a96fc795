/* railweave run: simulates a scenario, and reports the result. */
#include "analysis/verdict.h"
#include "base/machine.h"
#include "cli/cli.h"
#include "cli/interrupt.h"
#include "cli/memory.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "plan/loading.h"
#include "report/folder.h"
#include "report/report.h"
#include "sim/simulate.h"
#include "study/advice_trials.h"
#include "study/failure_modes.h"
#include "study/fingerprint.h"
#include "study/footprint.h"
#include "study/slowdown.h"

static rw_status check_folder(const rw_request *r, const rw_scenario *scenario, rw_diag *diag) {
    rw_atomic_files output = rw_output_of(r, RW_REPORT_SET);
    return rw_end_output(&output, rw_check_run_files(&output, scenario, diag), diag);
}

static rw_status write_folder(const rw_request *r, const rw_scenario *scenario,
                              const rw_result *result, rw_diag *diag) {
    rw_atomic_files output = rw_output_of(r, RW_REPORT_SET);
    output.keeps_unfinished = true;
    output.unfinished = result->interrupted;
    return rw_end_output(&output, rw_draft_run_files(&output, scenario, result, diag), diag);
}

/* The result is printed even if the files cannot be written, so that the run is not lost. */
static rw_status report(const rw_request *r, const rw_scenario *scenario, const rw_result *result,
                        rw_diag *diag) {
    rw_status status = r->out ? write_folder(r, scenario, result, diag) : RW_OK;
    if (!r->json)
        rw_write_summary(result, stdout);
    else if (!rw_write_json(result, diag, stdout))
        return rw_fail_memory(diag);
    return status;
}

/* Checks that all ranks have the same work. They need equal numbers of threads, so all take the
 * lowest number that any has. */
static rw_status agree_with_ranks(const rw_request *r, const rw_scenario *scenario,
                                  uint32_t *threads, rw_diag *diag) {
    rw_process_group *processes = r->processes;
    uint64_t fingerprint = 0;
    RW_TRY(rw_fingerprint(scenario, &fingerprint, diag));
    RW_TRY(rw_check_same_work(processes, fingerprint + (r->out ? 2U : 0U) + r->alone, diag));
    if (!rw_tell_all(processes, threads, sizeof *threads))
        return rw_fail_memory(diag);
    for (uint32_t rank = 0, theirs = *threads; rank < processes->count; rank++) {
        if (rank != processes->rank)
            RW_TAKE(&processes->in[rank], theirs);
        *threads = RW_MIN(*threads, theirs);
    }
    if (scenario->model.engine != RW_PACKET_ENGINE && !processes->rank)
        fprintf(stderr, "railweave: warning: the %s engine runs on the first rank alone\n",
                rw_engine_names[scenario->model.engine]);
    return RW_OK;
}

static rw_status run_and_analyze(const rw_request *r, const rw_scenario *scenario,
                                 const rw_run_options *options, rw_result *result, rw_diag *diag) {
    RW_TRY(rw_simulate(&scenario->model, options, result, diag));
    RW_TRY(rw_measure_healthy(result, options, diag));
    if (r->alone)
        RW_TRY(rw_measure_alone(result, options, diag));
    RW_TRY(rw_measure_goodput(result, &scenario->reliability.values, options, diag));
    result->interrupted |= rw_is_interrupted();
    if (result->interrupted && result->completed)
        rw_warn(diag, RW_NOWHERE,
                "interrupted after the main run, so slowdowns and causes may be missing");
    if (!rw_leads(r->processes))
        return RW_OK;
    RW_TRY(rw_judge(result, diag));
    return r->try_advice ? rw_try_advice(result, &r->source, options,
                                         r->memory ? r->memory : rw_free_memory(), diag)
                         : RW_OK;
}

static rw_status simulate(const rw_request *r, const rw_scenario *scenario, bool *good_news,
                          rw_diag *diag) {
    bool is_root = rw_leads(r->processes);
    rw_progress progress;
    rw_run_options options = {
        r->threads ? r->threads : rw_threads_for(&scenario->model, rw_usable_cores()),
        rw_progress_report, &progress, .record = r->out != NULL, .processes = r->processes};
    size_t warned = diag->warning_count;
    if (r->processes)
        RW_TRY(agree_with_ranks(r, scenario, &options.threads, diag));
    if (is_root)
        rw_print_warnings(diag, 0);

    RW_TRY(rw_check_footprint(&scenario->model, &options, r->memory ? r->memory : rw_free_memory(),
                              diag));
    rw_heap_in_huge_pages(rw_footprint(&scenario->model, &options), options.threads);
    if (r->out && is_root)
        RW_TRY(check_folder(r, scenario, diag));
    progress = rw_progress_begin();
    progress.on_terminal &= is_root;
    rw_result result;
    rw_status status = run_and_analyze(r, scenario, &options, &result, diag);
    rw_progress_end(&progress);
    if (is_root)
        rw_print_warnings(diag, warned);
    if (status == RW_OK && is_root)
        status = report(r, scenario, &result, diag);
    *good_news = result.completed && !result.interrupted;
    rw_result_free(&result);
    return status;
}

static rw_status run(const rw_request *r, bool *good_news, rw_diag *diag) {
    rw_scenario *scenario = NULL;
    rw_begin_heap_in_huge_pages();
    RW_TRY(rw_scenario_load(&r->source, &scenario, diag));
    rw_status status = simulate(r, scenario, good_news, diag);
    rw_scenario_free(scenario);
    return status;
}

static const struct poptOption option_table[] = {
    RW_SCENARIO_ROWS,
    RW_SIMULATION_ROWS,
    RW_FLAG("alone", 0, RW_OPTION_ALONE, "also run each job by itself, and give its slowdown"),
    RW_FLAG("try-advice", 0, RW_OPTION_TRY_ADVICE,
            "also run each piece of advice, and keep what helps"),
    RW_OUTPUT_ROWS("write report.html, result.json, trace.json and CSV files"),
    RW_HELP_ROW,
    POPT_TABLEEND};

const rw_command rw_run_command = {
    .name = "run",
    .synopsis = "[SCENARIO] [OPTIONS]",
    .options = option_table,
    .needs_jobs = true,
    .shares_work = true,
    .work = run,
};
