#include "study/pairs/pairs.h"

#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "plan/loading.h"
#include "study/pairs/analysis.h"

const char *const rw_suspect_kind_names[] = {"host", "switch", "link"};

rw_host_list rw_hosts_of_test(const rw_pair_study *study, const rw_pair_test *test) {
    const uint32_t most_named = 3;
    rw_host_list list = {""};
    uint32_t named = test->host_count > most_named ? most_named - 1 : test->host_count;
    for (uint32_t i = 0; i < named; i++)
        rw_append(list.text, sizeof list.text, "%s%.64s",
                  !i                          ? ""
                  : i + 1 == test->host_count ? " and "
                                              : ", ",
                  study->host_names[test->hosts[i]]);
    if (named < test->host_count)
        rw_append(list.text, sizeof list.text, " and %u more hosts", test->host_count - named);
    rw_make_printable(list.text);
    return list;
}

typedef struct {
    uint32_t slow, failed, unexplained;
    const rw_pair_test *worst_unexplained;
    /* The kind with most timed tests, of those that are slow throughout if any is; NULL if all
     * tests failed. */
    const rw_test_kind *commonest;
    bool is_slow_throughout;
} totals;

static totals add_up(const rw_pair_analysis *a) {
    totals n = {0};
    for (size_t i = 0; i < a->study->tests.count; i++) {
        const rw_pair_test *test = &a->study->tests.items[i];
        n.slow += test->is_slow;
        n.failed += test->failure != NULL;
        if (test->is_slow && test->suspect == RW_NONE &&
            (!n.unexplained++ || test->excess > n.worst_unexplained->excess))
            n.worst_unexplained = test;
    }
    for (const rw_test_kind *kind = a->kinds.items; kind < a->kinds.items + a->kinds.count;
         kind++) {
        if (kind->is_slow_throughout == n.is_slow_throughout
                ? kind->timed_tests > (n.commonest ? n.commonest->timed_tests : 0)
                : kind->is_slow_throughout)
            n.commonest = kind;
        n.is_slow_throughout |= kind->is_slow_throughout;
    }
    return n;
}

static void describe_verdict(const rw_pair_study *study, const totals *n, char *text, size_t size) {
    size_t tests = study->tests.count, suspects = study->suspects.count;
    if (!n->slow) {
        rw_append(text, size,
                  n->is_slow_throughout
                      ? "Slow throughout: no part stands out in %zu test%s of %u host%s."
                      : "Normal: no part stands out in %zu test%s of %u host%s.",
                  tests, tests == 1 ? "" : "s", study->tested_hosts,
                  study->tested_hosts == 1 ? "" : "s");
        return;
    }
    rw_append(text, size, "%u of %zu test%s %s %s", n->slow, tests, tests == 1 ? "" : "s",
              n->failed == n->slow ? (n->slow == 1 ? "has" : "have")
              : n->slow == 1       ? "is"
                                   : "are",
              n->failed == n->slow ? "failed"
              : n->failed          ? "slow or failed"
                                   : "slow");
    if (!suspects)
        rw_append(text, size, ", but no part accounts for that.");
    else
        rw_append(text, size, ". The likeliest cause is the %s %s%s",
                  rw_suspect_kind_names[study->suspects.items->part.kind],
                  study->suspects.items->part.name, suspects > 1 ? "" : ".");
    if (suspects > 1)
        rw_append(text, size, ", the first of %zu.", suspects);
}

static void describe_level(const rw_pair_study *study, const totals *n, char *text, size_t size) {
    const rw_pair_test *test = &study->tests.items[n->commonest->first_test];
    rw_append(text, size,
              "The fastest tests of %s at %s on %u GPUs reach %.0f%% of their predicted bandwidth",
              rw_collective_names[test->collective], rw_spell_exact(test->size, RW_SIZE).text,
              test->ranks, 100 * exp(-n->commonest->offset));
    if (n->is_slow_throughout)
        rw_append(text, size,
                  ", so they share a cause, such as a setting or a part that all of them use; "
                  "explain on one of the logs tries the usual ones.");
    else if (n->commonest->offset < -n->commonest->limit)
        rw_append(text, size, ", so the scenario may describe a slower fabric than the real one.");
    else
        rw_append(text, size, ".");
}

static bool add_finding(rw_pair_study *study, char *text) {
    rw_make_printable(text);
    const char *kept = rw_arena_print(&study->arena, "%s", text);
    *text = '\0';
    return kept && RW_PUSH(study->findings, kept);
}

static bool conclude(const rw_pair_analysis *a) {
    rw_pair_study *study = a->study;
    char text[RW_MESSAGE_BYTES] = "";
    totals n = add_up(a);
    study->verdict = n.failed                                        ? RW_PAIRS_FAILED
                     : study->suspects.count || n.is_slow_throughout ? RW_PAIRS_SLOW
                     : n.slow                                        ? RW_PAIRS_SCATTERED
                                                                     : RW_PAIRS_NORMAL;
    describe_verdict(study, &n, text, sizeof text);
    bool ok = add_finding(study, text);
    if (n.commonest) {
        describe_level(study, &n, text, sizeof text);
        ok = ok && add_finding(study, text);
    }
    if (n.unexplained) {
        rw_append(
            text, sizeof text,
            "Slow or failed tests that no part accounts for: %u, of which the worst is of %s, in "
            "%s. Other traffic may have slowed them; run them again.",
            n.unexplained, rw_hosts_of_test(study, n.worst_unexplained).text,
            basename(n.worst_unexplained->where.file));
        ok = ok && add_finding(study, text);
    }
    if (study->tested_hosts < a->fabric->hosts) {
        rw_append(text, sizeof text, "No test has %u of the fabric's %u hosts.",
                  a->fabric->hosts - study->tested_hosts, a->fabric->hosts);
        ok = ok && add_finding(study, text);
    }
    return ok;
}

static bool has_slow_test(const rw_pair_study *study) {
    for (size_t i = 0; i < study->tests.count; i++)
        if (study->tests.items[i].is_slow)
            return true;
    return false;
}

static rw_status analyse(rw_pair_analysis *a, rw_logged_hosts *names) {
    rw_pair_study *study = a->study;
    RW_TRY(rw_scenario_load_without_jobs(&study->source, &study->design, a->diag));
    a->fabric = &study->design->model.fabric;
    size_t warnings = a->diag->warning_count;
    RW_TRY(rw_plan_wire(&study->plan, study->design, a->diag));
    a->diag->warning_count = warnings; /* Those are about configurations. */
    RW_TRY(rw_read_pair_tests(a, names));
    if (study->interrupted)
        return RW_OK;
    RW_TRY(rw_match_logged_hosts(a, names));
    RW_TRY(rw_identify_gpus(a));
    RW_TRY(rw_predict_pair_tests(a));
    if (study->interrupted)
        return RW_OK;
    RW_TRY(rw_judge_pair_tests(a));
    if (has_slow_test(study))
        RW_TRY(rw_locate_suspects(a));
    return conclude(a) ? RW_OK : rw_fail_memory(a->diag);
}

rw_status rw_study_pairs(rw_pair_study *study, const rw_run_options *options, rw_diag *diag) {
    rw_pair_analysis a = {study, .options = options, .diag = diag};
    rw_logged_hosts names = {0};
    rw_status status = analyse(&a, &names);
    free(names.items);
    free(a.kinds.items);
    free(a.shapes.items);
    free(a.traffic.items);
    return status;
}

void rw_pair_study_free(rw_pair_study *study) {
    free(study->tests.items);
    free(study->suspects.items);
    free(study->findings.items);
    rw_plan_free(&study->plan);
    rw_scenario_free(study->design);
    rw_arena_free(&study->arena);
}
