/* A mechanism is known only by its descriptor, so a renamed copy of one behaves as the original. */
#include "model/plugins.h"
#include "plan/loading.h"
#include "support.h"

typedef union {
    rw_module module;
    rw_congestion_ops congestion;
    rw_balance_ops balance;
    rw_recovery_ops recovery;
    rw_forwarding_ops forwarding;
    rw_algorithm_ops algorithm;
} descriptor;

static rw_registry registry;
static descriptor copy;

static rw_status add_copy(rw_diag *diag) {
    const rw_module *const modules[] = {&copy.module, NULL};
    rw_registry_init(&registry);
    return rw_registry_add_plugin(&registry, &(rw_plugin){RW_PLUGIN_VERSION, modules},
                                  (rw_where){"mine.so", 0}, diag);
}

static void make_copy(const rw_module *original) {
    static const size_t sizes[RW_MODULE_KINDS] = {[RW_CONGESTION] = sizeof copy.congestion,
                                                  [RW_BALANCE] = sizeof copy.balance,
                                                  [RW_RECOVERY] = sizeof copy.recovery,
                                                  [RW_FORWARDING] = sizeof copy.forwarding,
                                                  [RW_ALGORITHM] = sizeof copy.algorithm};
    memcpy(&copy, original, sizes[original->kind]);
    copy.module.name = "copied";
}

static void write_scenario(const rw_module *module, const char *name, const char *engine) {
    static const char *const clos = "hosts: 8, hosts_per_leaf: 2, spines: 2";
    bool is_algorithm = module->kind == RW_ALGORITHM;
    const char *stack = module->needs & RW_NEEDS_LEAF_GRANTS ? "gse" : "roce, recovery: selective";
    char choice[64] = "", text[512] = "";
    rw_append(choice, sizeof choice, ", %s: %s", rw_module_kind_name(module->kind), name);
    rw_append(text, sizeof text,
              "engine: %s\nfabric: {%s, gpu: ideal}\nnetwork: {stack: %s%s, max_window: 2}\n"
              "jobs: [{collective: %s, size: 400KB%s}, {pattern: incast, size: 200KB}]\n"
              "faults: [{link: [gpu1, %s], kind: slow, rate: 100Gbps}]\n",
              engine,
              is_algorithm ? "topology: bigraph, hosts: 8, gpus_per_host: 1, switches_per_side: 2"
                           : clos,
              module->kind == RW_RECOVERY ? "uec" : stack, is_algorithm ? "" : choice,
              strcmp(module->name, "pat") ? "allreduce" : "allgather", is_algorithm ? choice : "",
              is_algorithm ? "upper0" : "leaf0");
    write_file("s.yaml", text);
}

/* The output with the copy's name put back to the original's. The caller frees it. */
static char *output_of(const char *path, const char *original) {
    char *text = all_output(run_source(&(rw_scenario_source){path, .registry = &registry}));
    char *restored = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&restored, &size);
    for (const char *at = text; *at;)
        at += strncmp(at, "copied", 6) ? (fputc(*at, out), 1) : (fputs(original, out), 6);
    assert_int_equal(fclose(out), 0);
    free(text);
    return restored;
}

static void renamed_copy__gives_the_same_results_warnings_and_replay(void **state) {
    rw_registry builtin;
    rw_diag diag = {0};
    rw_registry_init(&builtin);
    for (rw_module_kind kind = RW_CONGESTION; kind < RW_MODULE_KINDS; kind++)
        for (uint32_t i = 0; i < 2 * builtin.counts[kind]; i++) {
            const rw_module *original = builtin.modules[kind][i / 2];
            const char *engine = i % 2 ? "flow" : "packet";
            /* Only NCCL's model can lay NVLS and CollNet out, and it runs no plug-in's copy. */
            if (!strncmp(original->name, "nvls", 4) || !strncmp(original->name, "collnet", 7))
                continue;
            make_copy(original);
            if (add_copy(&diag) != RW_OK)
                fail_msg("%s", diag.error);
            write_scenario(original, original->name, engine);
            char *expected = output_of("s.yaml", original->name);
            write_scenario(original, "copied", engine);
            char *found = output_of("s.yaml", original->name);
            assert_string_equal(found, expected);

            const trial *t = run_source(&(rw_scenario_source){"s.yaml", .registry = &registry});
            rw_time time = t->result.time;
            FILE *saved = fopen("saved.yaml", "w");
            rw_write_resolved(t->scenario, saved);
            assert_int_equal(fclose(saved), 0);
            assert_int_equal(
                run_source(&(rw_scenario_source){"saved.yaml", .registry = &registry})->result.time,
                time);
            free(expected);
            free(found);
        }
}

static const char *refusal_of_copy(void) {
    static rw_diag diag;
    assert_int_equal(add_copy(&diag), RW_EINPUT);
    assert_null(rw_registry_find(&registry, RW_CONGESTION, "copied"));
    return diag.error;
}

static void unsound_descriptor__is_refused_with_its_library_and_its_flaw(void **state) {
    const rw_module *telemetry = rw_builtin_mechanism(RW_CONGESTION, "telemetry");
    make_copy(telemetry);
    copy.module.name = "dcqcn";
    assert_contains(refusal_of_copy(), "mine.so: 'congestion: dcqcn' is already taken");
    copy.module.name = "my control";
    assert_contains(refusal_of_copy(), "lower-case letters");
    make_copy(telemetry);
    copy.congestion.on_report = NULL;
    assert_contains(refusal_of_copy(), "needs on_report");
    make_copy(telemetry);
    copy.module.params = &(rw_param_group){
        "mine", 4, &(rw_param){"gain", RW_PARAM_REAL, 0, 0, 1, "1", .help = "A gain"}, 1, NULL};
    assert_contains(refusal_of_copy(), "the key mine.gain of 'copied' lies outside");
    make_copy(rw_builtin_mechanism(RW_BALANCE, "spray"));
    copy.balance.forwarding = "absent";
    assert_contains(refusal_of_copy(), "needs a forwarding policy that exists");
}

static void mechanism_without_a_flow_model__is_never_replaced_in_silence(void **state) {
    static const char *const large = "fabric: {hosts: 64}\nnetwork: {stack: uec, congestion: "
                                     "copied}\njobs: [{pattern: shift, size: 1TB}]\n";
    rw_diag diag = {0};
    rw_scenario *scenario = NULL;
    make_copy(rw_builtin_mechanism(RW_CONGESTION, "nscc"));
    copy.module.has_flow_model = false;
    assert_int_equal(add_copy(&diag), RW_OK);
    rw_scenario_source source = {.registry = &registry, .text = large};
    assert_int_equal(rw_scenario_load(&source, &scenario, &diag), RW_OK);
    assert_int_equal(scenario->model.engine, RW_HYBRID_ENGINE);
    rw_scenario_free(scenario);
    source.overrides = &(rw_override){"engine", "flow", true, "a test"};
    source.override_count = 1;
    assert_contains(run_source(&source)->diag.warnings[0], "cannot model 'congestion: copied'");
}

/* On a lossless fabric every pair works. On a lossy one, only containers are refused. */
static void every_balance__runs_with_every_forwarding_policy_or_is_refused(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 8, hosts_per_leaf: 2, hosts_per_pod: 4, spines: 2}\n"
        "network: {stack: %s, balance: %s, forwarding: %s}\n"
        "jobs: [{collective: alltoall, size: 200KB}]\n";
    rw_registry_init(&registry);
    uint32_t policies = registry.counts[RW_FORWARDING];
    for (uint32_t i = 0; i < 3 * registry.counts[RW_BALANCE] * policies; i++) {
        const rw_module *balance = registry.modules[RW_BALANCE][i / 3 / policies];
        const rw_module *policy = registry.modules[RW_FORWARDING][i / 3 % policies];
        bool is_lossy = i % 3 == 2;
        char text[512] = "";
        rw_append(text, sizeof text, format, i % 3 ? "packet" : "flow", is_lossy ? "uec" : "roce",
                  balance->name, policy->name);
        if (is_lossy && policy->needs)
            assert_contains(refusal("%s", text),
                            "'forwarding: container' has no meaning with 'overflow: trim'");
        else if (!run("%s", text)->result.completed)
            fail_msg("%s", text);
    }
    assert_contains(refusal("fabric: {hosts: 4, ports_per_nic: 2, planes: 1, spines: 2}\n"
                            "network: {forwarding: container}\n"
                            "jobs: [{collective: barrier}]"),
                    "s.yaml:2: 'forwarding: container' has no meaning here");
    assert_contains(refusal("fabric: {hosts: 4}\nnetwork: {stack: gse, forwarding: hash}\n"
                            "jobs: [{collective: barrier}]"),
                    "'forwarding: hash' has no meaning with 'congestion: dgsq'");
}

RUN_TESTS(TEST(every_balance__runs_with_every_forwarding_policy_or_is_refused),
          TEST(renamed_copy__gives_the_same_results_warnings_and_replay),
          TEST(unsound_descriptor__is_refused_with_its_library_and_its_flaw),
          TEST(mechanism_without_a_flow_model__is_never_replaced_in_silence))
