/* One libFuzzer target for each reader; READER names it. An input is written to a file and read as
 * a user's would be. It may be refused, but must not crash, leak, hang or fail a self-check. What
 * loads is also simulated for a moment. */
#include <stdlib.h>
#include <string.h>

#include "base/manifest.h"
#include "plan/loading.h"
#include "plan/wiring.h"
#include "sim/simulate.h"
#include "study/journal.h"
#include "study/nccl_log.h"
#include "study/pairs/pairs.h"

#define INPUT "input"
#define SMALL "fabric: {hosts: 4, gpus_per_host: 2, hosts_per_leaf: 2, rails: true, spines: 2}\n"

enum { MOST_SIMULATED_PORTS = 256 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
const char *sanitizer_options(void) __asm__("__asan_default_options");

/* A valid input can ask for gigabytes, and must then be told that memory is short. */
const char *sanitizer_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

static rw_diag diag;

static void save(const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file))
        abort();
}

static bool stop(void *context, rw_time now, double share_done) {
    (void)context, (void)now, (void)share_done;
    return false;
}

static rw_status simulate(void) {
    rw_scenario *scenario = NULL;
    rw_result result = {0};
    RW_TRY(rw_scenario_load(&(rw_scenario_source){.path = "s.yaml"}, &scenario, &diag));
    rw_status status =
        rw_port_count(&scenario->model.fabric) > MOST_SIMULATED_PORTS
            ? RW_OK
            : rw_simulate(&scenario->model, &(rw_run_options){.threads = 1, .report = stop},
                          &result, &diag);
    rw_result_free(&result);
    rw_scenario_free(scenario);
    return status;
}

static rw_status read_log(void) {
    rw_nccl_log log;
    rw_status status = rw_read_nccl_log(INPUT, RW_COLLECTIVES, &log, &diag);
    rw_nccl_log_free(&log);
    return status;
}

/* The seeds' fingerprints are 0, 2 and 4. */
static rw_status read_journal(void) {
    rw_journal journal;
    rw_run_outcome outcome;
    rw_status status = rw_journal_open(&journal, ".", 0, &diag);
    for (uint64_t fingerprint = 0; status == RW_OK && fingerprint <= 4; fingerprint += 2)
        if (rw_journal_recall(&journal, fingerprint, &outcome, &diag))
            status = rw_journal_add(&journal, fingerprint, outcome, 0, &diag);
    rw_journal_close(&journal);
    return status;
}

static rw_status read_manifest(void) {
    rw_manifest manifest = {0};
    rw_status status = rw_manifest_read(&manifest, ".", &diag);
    rw_manifest_free(&manifest);
    return status;
}

static rw_status verify(const char *path) {
    rw_scenario *scenario = NULL;
    rw_plan plan = {0};
    rw_survey survey = {0};
    rw_wiring wiring = {0};
    RW_TRY(
        rw_scenario_load_design(&(rw_scenario_source){.path = "s.yaml"}, false, &scenario, &diag));
    rw_status status = rw_plan_wire(&plan, scenario, &diag);
    if (status == RW_OK && path)
        status = rw_read_survey(&survey, &plan, path, &diag);
    if (status == RW_OK && path)
        status = rw_check_wiring(&wiring, &plan, &survey, &diag);
    rw_wiring_free(&wiring);
    rw_survey_free(&survey);
    rw_plan_free(&plan);
    rw_scenario_free(scenario);
    return status;
}

static rw_status read_pair_logs(void) {
    rw_pair_study study = {{.path = "s.yaml"}, ".", .collective = RW_COLLECTIVES};
    rw_status status = rw_study_pairs(&study, &(rw_run_options){.threads = 1}, &diag);
    rw_pair_study_free(&study);
    return status;
}

static rw_status read_lldp(void) {
    return verify("leaf0.txt");
}

static rw_status read_cable_list(void) {
    return verify("cables.csv");
}

static rw_status read_inventory(void) {
    return verify(NULL);
}

/* The input becomes each of `files`. */
static const struct {
    const char *name, *scenario, *files[2];
    rw_status (*read)(void);
} readers[] = {
    {"scenario", "", {"s.yaml"}, simulate},
    {"topology",
     "fabric: {file: " INPUT "}\njobs: [{flows: [{from: 0, to: 1, size: 9KB}]}]",
     {INPUT},
     simulate},
    {"workload", SMALL "engine: flow\njobs: [{file: " INPUT "}]", {INPUT}, simulate},
    {"sizes",
     SMALL "jobs: [{pattern: poisson, cdf: " INPUT ", load: 0.1, duration: 100ns}]",
     {INPUT},
     simulate},
    {"chakra", SMALL "engine: flow\njobs: [{file: job.0.et}]", {"job.0.et", "job.1.et"}, simulate},
    {"chakra_groups", SMALL "jobs: [{file: empty.0.et}]", {"groups.json"}, simulate},
    {"profiler", SMALL "engine: flow\njobs: [{file: .}]", {"rank0.json", "rank1.json"}, simulate},
    {"model_config",
     SMALL "engine: flow\njobs: [{model: {file: " INPUT ", sequence: 8}}]",
     {INPUT},
     simulate},
    {"megatron", SMALL "engine: flow\njobs: [{megatron: " INPUT "}]", {INPUT}, simulate},
    {"nccl_log", "", {INPUT}, read_log},
    {"pair_logs", SMALL "network: {stack: spectrum-x}", {INPUT}, read_pair_logs},
    {"journal", "", {"runs-0.csv"}, read_journal},
    {"manifest", "", {RW_MANIFEST_NAME}, read_manifest},
    {"lldp", SMALL, {"leaf0.txt"}, read_lldp},
    {"cable_list", SMALL, {"cables.csv"}, read_cable_list},
    {"inventory", SMALL "site: {inventory: " INPUT "}", {INPUT}, read_inventory},
};

/* Run it in an empty folder. A scenario may name files, so one with a slash could read any. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t index = 0;
    while (strcmp(readers[index].name, READER) != 0)
        index++;
    if (!index && (memchr(data, '/', size) || memchr(data, '\\', size)))
        return 0;
    save("empty.0.et", "", 1);
    save("s.yaml", readers[index].scenario, strlen(readers[index].scenario));
    for (int i = 0; i < 2 && readers[index].files[i]; i++)
        save(readers[index].files[i], data, size);
    diag.warning_count = 0;
    diag.error[0] = '\0';
    rw_status status = readers[index].read();
    if (status == RW_EINTERNAL || (status != RW_OK && !diag.error[0])) {
        fprintf(stderr, "%s\n", diag.error);
        abort();
    }
    return 0;
}
