#include <sys/stat.h>

#include "plan/loading.h"
#include "support.h"

#define FABRIC "fabric: {hosts: 4}\n"
#define JOBS "jobs: [{pattern: incast, size: 1MB}]\n"

static rw_diag diag;

static void bad_input__gets_its_line_cause_and_fix(void **state) {
    static const char *const cases[][2] = {
        {"fabric:\n  hosts: 4\n  latancy: 1us\n" JOBS,
         "s.yaml:3: unknown key 'latancy' in fabric; did you mean 'latency'?"},
        {"fabric:\n  hosts: 4\n  Hosts: 8\n" JOBS,
         "s.yaml:3: hosts is given twice, first on line 2"},
        {"fabric: {hosts:4}\n" JOBS, "s.yaml:1: "},
        {"fabric:\n  hosts:4\n" JOBS,
         "s.yaml:2: fabric must hold keys; put a space after the colon"},
        {"fabric:\n  hosts:4\n  rails: true\n" JOBS, "s.yaml:2: not valid YAML: put a space"},
        {"fabric:\n  rails: true\n  hosts:4\n" JOBS, "s.yaml:3: not valid YAML: put a space"},
        {FABRIC "jobs:\n- collective:barrier\n", "s.yaml:3: a job must hold keys; put a space"},
        {"fabric: {hosts: 4, latency: 5}\n" JOBS, "s.yaml:1: latency: '5' needs a unit"},
        {"fabric: {hosts: 4, latency: 0}\n" JOBS, "latency is 0; it must be from 1ns"},
        {"fabric: {hosts: }\n" JOBS, "hosts has no value"},
        {"fabric: {hosts: [4]}\n" JOBS, "hosts takes one value, not a list"},
        {"fabric: {topology: hpn}\n" JOBS, "fabric lacks hosts"},
        {"fabric: {hosts: 4, planes: 2}\n" JOBS,
         "planes is 2; it must be 1, or equal ports_per_nic"},
        {"fabric: {hosts: 9, hosts_per_leaf: 3, hosts_per_pod: 4}\n" JOBS, "not whole segments"},
        {"fabric: {hosts: 4000000, gpus_per_host: 8}\n" JOBS, "32000000 GPUs, over the limit"},
        {"fabric: {hosts: 4000000, hosts_per_leaf: 4000, spines: 100000}\n" JOBS,
         "cables, over the limit"},
        {"fabric: {topology: custom, links: [[gpu0]]}\n" JOBS, "write a link as"},
        {"fabric: {topology: custom, links: [[gpu99999999999, a]]}\n" JOBS, "past the limit"},
        {"fabric: {file: absent}\n" JOBS, "s.yaml:1: cannot open absent"},
        {FABRIC "network: {stack: rocee}\n" JOBS,
         "s.yaml:2: unknown stack 'rocee'; did you mean 'roce'?"},
        {FABRIC "network: {dcqcn: {gain: 1}}\n" JOBS, "unknown key 'dcqcn.gain'"},
        {FABRIC "network:\n  dcqcn: {g: 1}\n  dcqcn: {min_rate: 1G}\n" JOBS,
         "s.yaml:4: dcqcn is given twice"},
        {FABRIC "network: {ecn: [2MB, 1MB]}\n" JOBS, "ecn's high threshold is 1MB"},
        {FABRIC "network: {stack: uec, queue: 43}\n" JOBS, "less than one packet"},
        {FABRIC JOBS "faults: [{link: [host3, leaf0], kind: down}]", "for host3 write gpu3"},
        {FABRIC JOBS "faults: [{link: [server, leaf0], kind: down}]", "one of: gpu0, leaf0"},
        {"fabric: {hosts: 2, gpus_per_host: 8, remove_links: [[host1, leaf0]]}\n" JOBS,
         "gpu8 to gpu15"},
        {"fabric: {hosts: 2, add_links: [[gpu0, laef0]]}\n" JOBS, "did you mean 'leaf0'"},
        {FABRIC, "lacks jobs"},
        {FABRIC "jobs: {collective: barrier}", "s.yaml:2: jobs must be a list"},
        {FABRIC "jobs: [{collective: barrier, pattern: incast}]", "both collective and pattern"},
        {FABRIC "jobs: [{collective: allreduce}]", "a job lacks size"},
        {FABRIC "jobs: [{collective: barrier, gpus: 0-4}]",
         "names GPU 4, but the fabric has GPUs 0 to 3"},
        {FABRIC "jobs: [{collective: barrier, gpus: [1, 0-2]}]", "GPU 1 twice"},
        {FABRIC "jobs: [{collective: barrier, gpus: 3-1}]", "cannot read '3-1'"},
        {FABRIC "jobs: [{pattern: shift, distance: 4, size: 1}]", "sends each to itself"},
        {FABRIC "jobs: [{collective: allreduce, size: 1000TB, repeat: 1e9}]", "2^60"},
        {FABRIC "jobs:\n- flows:\n  - {from: 0, to: 4, size: 1}", "s.yaml:4: to is GPU 4"},
        {FABRIC "a: &a 1\nb: *a\n", "s.yaml:3: aliases"},
        {FABRIC JOBS "---\nseed: 2\n", "s.yaml:4: a second document"},
        {FABRIC "jobs: [\n", "not valid YAML"},
        {FABRIC "# \xff\n", "s.yaml:2: "},
        {"fabric: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "s.yaml:1: nested over the limit"},
        {"Nodes 16\nConnections 1\n", "this is no scenario"},
        {"", "s.yaml:1: the scenario lacks fabric"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(refusal("%s", cases[i][0]), cases[i][1]);
}

static void saved_any_way__reads_the_same(void **state) {
    char *clean = all_output(run("fabric: {hosts: 4}\nnetwork: {stack: uec}\n"
                                 "jobs:\n  - pattern: incast\n    size: 100KB\n"));
    char *typed = all_output(
        run("\xef\xbb\xbf---\r\n# mine\r\nFABRIC:\r\n  Hosts:\t4\t# four\r\n\r\nNetwork:\r\n"
            "  stack: UEC\r\nJobs:\r\n  - Pattern: Incast\r\n    SIZE: 100 kb"));
    assert_string_equal(typed, clean);
    free(clean);
    free(typed);
}

static void setting_without_effect__is_a_warning(void **state) {
    static const char *const cases[][2] = {
        {FABRIC "network: {queue: 1MB}\n" JOBS,
         "s.yaml:2: queue has no effect, since it needs 'overflow: drop'"},
        {FABRIC "network: {stack: uec, dcqcn: {g: 0.1}}\n" JOBS, "dcqcn.g has no effect"},
        {FABRIC "network: {step_latency: 1us}\n" JOBS, "step_latency has no effect"},
        {FABRIC "network: {buffer: 50KB}\n" JOBS, "of PFC headroom"},
        {FABRIC "network: {timeout: 1us}\n" JOBS,
         "timeout is no longer than the longest round trip"},
        {"fabric: {hosts: 4, cores: 2}\n" JOBS, "cores has no effect"},
        {"fabric: {hosts: 4, spines: 2}\n" JOBS, "spines has no effect"},
        {FABRIC "jobs: [{pattern: incast, size: 1, weight: 2}]", "weight has no effect"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        const trial *t = load("%s", cases[i][0]);
        assert_int_equal(t->diag.warning_count, 1);
        assert_contains(t->diag.warnings[0], cases[i][1]);
    }
    assert_int_equal(load(FABRIC JOBS)->diag.warning_count, 0);
}

static void overrides__replace_and_add_keys(void **state) {
    const rw_override overrides[] = {
        {"jobs.0.SIZE", "2MB", false, "first"},
        {"network.dcqcn.g", "0.5", false, "second"},
        {"jobs.1", "{collective: barrier, name: 'a: b'}", false, "third"},
        {"jobs.3.size", "1", false, "fourth"}};
    rw_scenario *s = NULL;
    write_file("s.yaml", FABRIC JOBS);
    assert_int_equal(
        rw_scenario_load(&(rw_scenario_source){"s.yaml", overrides, .override_count = 3}, &s,
                         &diag),
        RW_OK);
    assert_int_equal(s->model.workload.flows.items[0].bytes, 2000000);
    assert_true(*(const double *)s->model.network.transport.congestion_params == 0.5);
    assert_string_equal(s->model.workload.jobs[1].name, "a: b");
    rw_scenario_free(s);
    assert_int_equal(
        rw_scenario_load(&(rw_scenario_source){"s.yaml", overrides, .override_count = 4}, &s,
                         &diag),
        RW_EINPUT);
    assert_contains(diag.error, "fourth: '3' is no item");
}

static void paths__are_relative_to_the_scenario(void **state) {
    assert_int_equal(mkdir("folder", 0777), 0);
    write_file("folder/flows", "0->1 start 0 size 7\n");
    write_file("folder/s.yaml", FABRIC "jobs: [{file: flows}]");
    assert_int_equal(run_file("folder/s.yaml", 1)->result.jobs[0].bytes, 7);
}

RUN_TESTS(TEST(bad_input__gets_its_line_cause_and_fix), TEST(saved_any_way__reads_the_same),
          TEST(setting_without_effect__is_a_warning), TEST(overrides__replace_and_add_keys),
          TEST(paths__are_relative_to_the_scenario))
