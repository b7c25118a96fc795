/* railweave explain: compares a log of nccl-tests with the prediction for a scenario, or finds
 * the slow part of a cluster from a folder of them. */
#include "base/folder.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "report/explanation.h"
#include "report/folder.h"
#include "report/page.h"
#include "report/pairs.h"

static rw_status report(const rw_request *r, const rw_explanation *explanation, rw_diag *diag) {
    rw_print_warnings(diag, 0);
    if (explanation->interrupted)
        fputs("railweave: interrupted\n", stderr);
    else if (!r->json)
        rw_write_explanation(explanation, stdout);
    else if (!rw_write_explanation_json(explanation, diag, stdout))
        return rw_fail_memory(diag);
    return RW_OK;
}

/* An interrupt leaves an earlier page as it was. */
static rw_status end_page(rw_atomic_files *output, bool interrupted, rw_status status,
                          rw_diag *diag) {
    if (!interrupted)
        return rw_end_output(output, status, diag);
    (void)rw_atomic_files_end(output, RW_ESYSTEM, diag);
    return status;
}

/* The folder is opened first, so that a mistyped path loses no work. */
static rw_status begin_page(const rw_request *r, rw_atomic_files *output, rw_progress *progress,
                            rw_diag *diag) {
    *progress = rw_progress_begin();
    progress->on_terminal = false; /* The bar would restart for each of many short runs. */
    *output = rw_output_of(r, RW_REPORT_SET);
    return r->out ? rw_begin_page(output, r->scenario, r->operand, diag) : RW_OK;
}

static rw_status explain_log(const rw_request *r, bool *good_news, rw_diag *diag) {
    rw_explanation explanation = {r->source, r->operand, r->collective, .fit = r->fit};
    rw_progress progress;
    rw_atomic_files output;
    rw_run_options options = {.threads = 1, .report = rw_progress_report, .context = &progress};
    rw_status status = begin_page(r, &output, &progress, diag);
    if (status == RW_OK)
        status = rw_explain(&explanation, &options, diag);
    rw_progress_end(&progress);
    if (status == RW_OK)
        status = report(r, &explanation, diag);
    if (r->out && status == RW_OK && !explanation.interrupted &&
        !rw_write_explanation_page(&explanation, diag, output.out))
        status = rw_fail_memory(diag);
    if (r->out)
        status = end_page(&output, explanation.interrupted, status, diag);
    *good_news = !explanation.interrupted && explanation.gap != RW_UNPREDICTED &&
                 explanation.gap != RW_TEST_FAILED;
    rw_explanation_free(&explanation);
    return status;
}

static rw_status report_pairs(const rw_request *r, const rw_pair_study *study, FILE *page,
                              rw_diag *diag) {
    rw_print_warnings(diag, 0);
    if (study->interrupted) {
        fputs("railweave: interrupted\n", stderr);
        return RW_OK;
    }
    if (!r->json)
        rw_write_pair_summary(study, stdout);
    bool ok = (!r->json || rw_write_pair_json(study, diag, stdout)) &&
              (!r->out || rw_write_pair_page(study, diag, page));
    return ok ? RW_OK : rw_fail_memory(diag);
}

static rw_status explain_folder(const rw_request *r, bool *good_news, rw_diag *diag) {
    rw_pair_study study = {r->source, .folder = r->operand};
    if (r->fit)
        return rw_fail(diag, RW_EINPUT,
                       "--fit takes one log; give that of a healthy test, and not the folder");
    RW_TRY(rw_read_wanted_collective(r->collective, &study.collective, diag));
    rw_progress progress;
    rw_atomic_files output;
    rw_run_options options = {.threads = 1, .report = rw_progress_report, .context = &progress};
    rw_status status = begin_page(r, &output, &progress, diag);
    if (status == RW_OK)
        status = rw_study_pairs(&study, &options, diag);
    rw_progress_end(&progress);
    if (status == RW_OK)
        status = report_pairs(r, &study, output.out, diag);
    if (r->out)
        status = end_page(&output, study.interrupted, status, diag);
    *good_news = !study.interrupted && study.verdict <= RW_PAIRS_SCATTERED;
    rw_pair_study_free(&study);
    return status;
}

static rw_status explain(const rw_request *r, bool *good_news, rw_diag *diag) {
    return rw_is_folder(r->operand) ? explain_folder(r, good_news, diag)
                                    : explain_log(r, good_news, diag);
}

static const struct poptOption option_table[] = {
    RW_OPTION("collective", 0, RW_OPTION_COLLECTIVE, "NAME",
              "what the log measured, if it does not say"),
    RW_FLAG("fit", 0, RW_OPTION_FIT, "calibrate up to four settings to the log"),
    RW_SCENARIO_ROWS,
    RW_SEED_ROW,
    RW_OUTPUT_ROWS("write report.html"),
    RW_HELP_ROW,
    POPT_TABLEEND};

const rw_command rw_explain_command = {
    .name = "explain",
    .synopsis = "SCENARIO LOG|DIR [OPTIONS]",
    .operand = "a log of nccl-tests, or a folder of them",
    .options = option_table,
    .work = explain,
};
