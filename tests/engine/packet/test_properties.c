/* Seeded random scenarios, on both engines. Each must end, deliver every byte, keep to its bound
 * and its links' rates, and give the same bytes on several threads, in batches and half windows,
 * and from its resolved scenario. SCENARIOS=N tries more. */
#include "support.h"

enum { TEXT_BYTES = 4096, USUAL_SCENARIOS = 250 };

static char text[TEXT_BYTES];
static rw_rng rng;

#define ADD(...) rw_append(text, sizeof text, __VA_ARGS__)
#define PICK(...) pick((const char *[]){__VA_ARGS__}, RW_LENGTH(((const char *[]){__VA_ARGS__})))

static uint32_t draw(uint32_t least, uint32_t most) {
    return least + rw_rng_below(&rng, most - least + 1);
}

static const char *pick(const char *const *choices, size_t count) {
    return choices[rw_rng_below(&rng, (uint32_t)count)];
}

static const char *any_rate(void) {
    return PICK("25Gbps", "100Gbps", "400Gbps", "1200Gbps");
}

static const char *any_latency(void) {
    return PICK("70ns", "500ns", "1us", "9us");
}

/* A tree of switches cannot deadlock. Returns the number of GPUs. */
static uint32_t add_tree_fabric(void) {
    uint32_t gpus = draw(2, 8), switches = draw(1, 5);
    ADD("fabric: {topology: custom, links: [");
    for (uint32_t i = 1; i < switches + gpus; i++)
        for (uint32_t parent = draw(0, RW_MIN(i, switches) - 1), cables = draw(1, 2); cables;
             cables--) {
            ADD("[%s%u, s%u, ", i < switches ? "s" : "gpu", i < switches ? i : i - switches,
                parent);
            ADD("%s, ", any_rate());
            ADD("%s], ", any_latency());
        }
    ADD("]}\n");
    return gpus;
}

static uint32_t add_clos_fabric(bool *in_planes) {
    uint32_t hosts = draw(2, 12), gpus = draw(0, 1) ? 1 : draw(2, 4), per_leaf = draw(1, 5),
             ports = draw(1, 2);
    ADD("fabric: {hosts: %u, gpus_per_host: %u, hosts_per_leaf: %u, ports_per_nic: %u", hosts, gpus,
        per_leaf, ports);
    ADD(", nics_per_host: %u", draw(1, gpus));
    uint32_t planes = draw(1, ports);
    *in_planes = planes == ports;
    ADD(", planes: %u", planes);
    ADD(", rails: %s", PICK("true", "false"));
    ADD(", spines: %u", draw(1, 3));
    ADD(", links_per_spine: %u", draw(1, 2));
    ADD(", hosts_per_pod: %u", per_leaf * draw(1, 4));
    ADD(", spine_uplinks: %u", draw(1, 3));
    ADD(", pcie_switches: %s", PICK("none", "none", "1", "2"));
    ADD(", nvlink: %s", PICK("none", "900Gbps"));
    ADD(", host_link: %s", any_rate());
    ADD(", fabric_link: %s", any_rate());
    ADD(", latency: %s", any_latency());
    ADD(", switch_latency: %s}\n", PICK("0", "300ns"));
    return hosts * gpus;
}

/* Returns whether the switches are lossless. Containers need each NIC's ports in different planes.
 */
static bool add_network(bool allows_containers) {
    const char *overflow = PICK("pfc", "credit", "drop", "trim");
    bool lossless = !strcmp(overflow, "pfc") || !strcmp(overflow, "credit");
    ADD("network: {overflow: %s, retries: 100", overflow);
    if (lossless && allows_containers && draw(0, 2) == 0) {
        ADD(", %s", PICK("balance: container", "balance: container",
                         "balance: spray, forwarding: container"));
        ADD(", congestion: %s", PICK("dgsq", "dgsq", "dcqcn", "rccc"));
    } else {
        ADD(", balance: %s",
            PICK("ecmp", "disjoint", "latency", "pinned", "adaptive", "reps", "spray", "bitmap",
                 "health", "flowlet", "global", "port", "soonest"));
        ADD(", congestion: %s", PICK("none", "dcqcn", "hpcc", "telemetry", "nscc", "rccc",
                                     "nscc-rccc", "csig", "swift", "dctcp", "timely"));
        if (draw(0, 2) == 0)
            ADD(", forwarding: %s",
                PICK("hash", "adaptive", "flowlet", "pinned", "port", "port-in-core", "source"));
    }
    ADD(", recovery: %s", PICK("go-back-n", "selective", "out-of-order"));
    ADD(", routing: %s", PICK("bgp", "bgp", "source"));
    ADD(", lane_buffer: %s", PICK("none", "40KB"));
    ADD(", paths: %s", PICK("auto", "1", "3"));
    ADD(", mtu: %s", PICK("1000", "4096", "9000"));
    ADD(", header: %s", PICK("0", "64", "126"));
    ADD(", queue: %s", PICK("auto", "30KB"));
    ADD(", buffer_alpha: %s", PICK("auto", "0.001"));
    ADD(", isolate: %s", PICK("true", "false"));
    ADD(", relay: %s", PICK("true", "false"));
    ADD(", adaptive.status: %s", PICK("true", "false"));
    ADD(", link_retry: %s", PICK("true", "false"));
    ADD(", followed_messages: %s", PICK("0", "100000"));
    ADD(", convergence: %s", PICK("0", "7us", "10ms"));
    ADD(", step_latency: %s}\n", PICK("0", "1us"));
    return lossless;
}

/* Each is repaired, so every job must still finish. */
static void add_faults(const char *name) {
    ADD("faults:\n");
    for (uint32_t faults = draw(1, 2); faults; faults--) {
        ADD("- {switch: %s, period: 9us, share: 5%%, rate: 10Gbps", name);
        ADD(", kind: %s", PICK("down", "flap", "blackhole", "loss", "slow"));
        ADD(", at: %uus", draw(0, 30));
        ADD(", until: %uus}\n", draw(31, 300));
    }
}

static void write_chained_flows(uint32_t gpus) {
    char flows[TEXT_BYTES] = "";
    for (uint32_t i = 1; i <= 6; i++) {
        uint32_t from = draw(0, gpus - 1), to = (from + draw(1, gpus - 1)) % gpus,
                 waits_on = draw(0, i - 1);
        rw_append(flows, sizeof flows, "trigger id %u oneshot\n%u->%u size %u", i, from, to,
                  draw(0, 200000));
        rw_append(flows, sizeof flows, " %s_done_trigger %u %s %u\n", PICK("send", "recv"), i,
                  waits_on ? "trigger" : "start", waits_on);
    }
    write_file("flows.cm", flows);
}

static void add_model(uint32_t gpus) {
    uint32_t tensor = draw(1, 2), stages = draw(1, RW_MIN(gpus / tensor, 3)),
             data = draw(1, RW_MIN(gpus / tensor / stages, 4));
    ADD(", model: {layers: 6, hidden: 16, heads: 2, sequence: 64, vocabulary: 9, experts: 12}, "
        "tflops: 0.5");
    ADD(", parallel: {tensor: %u, pipeline: %u, data: %u, expert: %u}", tensor, stages, data,
        draw(0, 1) ? data : 1);
    ADD(", interleave: %u", draw(1, 2));
    ADD(", skew: %s", PICK("0", "0.5"));
    ADD(", sharding: %s}\n", PICK("none", "zero1", "zero2", "fsdp"));
}

static void add_job(uint32_t gpus) {
    uint32_t kind = draw(0, 6);
    ADD("- {start: %uus", draw(0, 20));
    ADD(", placement: %s", PICK("packed", "random"));
    if (kind == 0) {
        write_chained_flows(gpus);
        ADD(", file: flows.cm}\n");
        return;
    }
    if (kind == 6) {
        add_model(gpus);
        return;
    }
    ADD(", gpus: %u-%u", draw(0, gpus - 2), gpus - 1);
    ADD(", size: %s", PICK("0", "5", "20KB", "300KB"));
    if (kind <= 2) {
        ADD(", pattern: %s}\n", PICK("permutation", "incast", "shift"));
        return;
    }
    rw_collective collective = draw(0, RW_COLLECTIVES - 1);
    const rw_algorithm_ops *algorithm =
        rw_builtin_algorithms.algorithms[draw(0, 3)]; /* Those that fit any group. */
    ADD(", collective: %s", rw_collective_names[collective]);
    ADD(", algorithm: %s",
        draw(0, 4) && rw_algorithm_runs(algorithm, collective) ? algorithm->module.name : "auto");
    ADD(", repeat: %u}\n", draw(1, 2));
}

/* A trimmed packet's NACK comes while the queue is still full, so go-back-N can resend into it for
 * ever if its control ignores losses. */
static bool has_collapsed(const rw_job_result *job) {
    return strstr(text, "overflow: trim") && strstr(text, "go-back-n") &&
           strstr(job->reason, "lost the same packet each time");
}

static void check_result(const trial *t, bool lossless) {
    const rw_fabric *fabric = &t->scenario->model.fabric;
    uint64_t dropped = 0, resent = 0;
    for (uint32_t i = 0; i < t->scenario->model.workload.job_count; i++) {
        if (!t->result.jobs[i].completed && !lossless && has_collapsed(&t->result.jobs[i]))
            continue;
        if (!t->result.jobs[i].completed)
            fail_msg("%s", t->result.jobs[i].reason);
        assert_int_equal(t->result.jobs[i].bytes, t->scenario->model.workload.jobs[i].bytes);
    }
    for (uint32_t port = 0; port < rw_port_count(fabric); port++) {
        const rw_link_result *link = &t->result.links[port];
        double most = rw_bytes_in(link->last_sent + 1, (double)rw_port_rate(fabric, port));
        assert_between(link->bytes, 0,
                       t->scenario->model.engine == RW_FLOW_ENGINE ? most * 1.0001 + 1 : most);
        assert_true(link->paused >= 0);
        dropped += link->dropped;
    }
    for (size_t i = 0; i < t->result.traffic.count; i++)
        resent += t->result.traffic.items[i].retransmitted;
    assert_int_equal(resent, t->result.counters[RW_RETRANSMITTED]);
    assert_int_equal(dropped, t->result.counters[RW_DROPPED]);
    if (lossless)
        assert_int_equal(dropped + t->result.counters[RW_TRIMS], 0);
}

static void check_scenario(bool lossless) {
    const trial *t = run("%s", text);
    check_result(t, lossless);
    char *first = all_output(t);
    FILE *resolved = fopen("resolved.yaml", "w");
    rw_write_resolved(t->scenario, resolved);
    assert_int_equal(fclose(resolved), 0);
    char *second =
        all_output(run_file_with("resolved.yaml", (rw_run_options){.threads = draw(2, 4),
                                                                   .always_batches = true,
                                                                   .always_halves = draw(0, 1)}));
    assert_string_equal(first, second);
    free(first);
    free(second);
}

static void random_scenarios__hold_every_invariant(void **state) {
    const char *wanted = getenv("SCENARIOS");
    for (uint64_t seed = 0; seed < (wanted ? strtoull(wanted, NULL, 10) : USUAL_SCENARIOS);
         seed++) {
        rng.state = rw_mix(seed);
        text[0] = '\0';
        ADD("seed: %u\n", (uint32_t)seed);
        bool in_planes = false, faulty = seed % 3 == 0;
        uint32_t gpus = seed % 4 ? add_clos_fabric(&in_planes) : add_tree_fabric();
        bool lossless = add_network(in_planes);
        if (faulty)
            add_faults(seed % 4 ? PICK("leaf0", "spine0") : "s0");
        ADD("jobs:\n");
        for (uint32_t jobs = draw(1, 3); jobs; jobs--)
            add_job(gpus);
        check_scenario(lossless && !faulty);
        ADD("engine: flow\n");
        check_scenario(true);
    }
    text[0] = '\0';
}

static int show_failed_scenario(void **state) {
    print_message("%s", text);
    return 0;
}

/* Busy enough that the threads really run at once. */
static void busy_fabric__gives_the_same_bytes_on_any_threads(void **state) {
    static const char *const networks[] = {"buffer: 1MB",       "stack: uec, balance: adaptive",
                                           "stack: solar",      "stack: gse",
                                           "stack: infiniband", "stack: mrc"};
    for (size_t i = 0; i < RW_LENGTH(networks); i++) {
        char *first = all_output(run("fabric: {hosts: 128, hosts_per_leaf: 4, hosts_per_pod: 16}\n"
                                     "network: {%s}\njobs: [{pattern: permutation, size: 250KB}, "
                                     "{collective: alltoall, size: 256KB, gpus: 0-127:4}]",
                                     networks[i]));
        for (uint32_t threads = 2; threads <= 3; threads++) {
            char *other = all_output(run_file("s.yaml", threads));
            assert_string_equal(first, other);
            free(other);
        }
        free(first);
    }
}

RUN_TESTS(cmocka_unit_test_teardown(random_scenarios__hold_every_invariant, show_failed_scenario),
          TEST(busy_fabric__gives_the_same_bytes_on_any_threads))
