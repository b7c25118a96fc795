/* Fails each allocation in turn. The sanitizers then show any leak or bad access on the way out. */
#include "analysis/verdict.h"
#include "failing_allocator.h"
#include "plan/loading.h"
#include "sim/simulate.h"
#include "support.h"

static rw_status attempt(long failing) {
    static rw_diag diag;
    rw_scenario *scenario = NULL;
    rw_result result = {0};
    diag.warning_count = 0;
    allocations_left = failing;
    rw_status status = rw_scenario_load(&(rw_scenario_source){.path = "s.yaml"}, &scenario, &diag);
    if (status == RW_OK)
        status = rw_simulate(&scenario->model, &(rw_run_options){.threads = 2, .record = true},
                             &result, &diag);
    if (status == RW_OK)
        status = rw_judge(&result, &diag);
    if (status == RW_OK)
        assert_true(result.completed);
    else
        assert_string_equal(diag.error, "out of memory");
    rw_result_free(&result);
    rw_scenario_free(scenario);
    return status;
}

static void lack_of_memory__is_reported_wherever_it_strikes(void **state) {
    static const char *const scenarios[] = {
        "fabric: {hosts: 3, gpus_per_host: 2, hosts_per_leaf: 2, spines: 2}\n"
        "network: {stack: uec, congestion: nscc-rccc, queue: 9KB}\n"
        "jobs: [{collective: allreduce, size: 40KB}, {pattern: incast, size: 30KB}, {file: flows}]",
        "fabric: {hosts: 3, gpus_per_host: 2, hosts_per_leaf: 2}\nnetwork: {stack: infiniband, "
        "sharp: true}\n"
        "jobs: [{collective: allreduce, size: 20KB, algorithm: collnet_direct}]",
        "fabric: {topology: custom, links: [[gpu0, a], [a, b, 400G, 20us], [gpu1, b]]}\nnetwork: "
        "{congestion: timely}\n"
        "jobs: [{collective: allreduce, size: 9KB}]",
        "fabric: {file: topology}\nnetwork: {paths: 2, buffer_alpha: 0.001}\n"
        "jobs: [{pattern: poisson, cdf: sizes, load: 1, duration: 10us}]",
        "fabric: {topology: custom, links: [[gpu0, a], [a, b, 1G, 1ms], [gpu1, b]]}\njobs: [{file: "
        "flows}]",
        "fabric: {hosts: 2, gpus_per_host: 2, rails: true, pcie_switches: 1}\n"
        "network: {stack: gse, relay: true, overflow: credit}\njobs: [{collective: alltoall, size: "
        "80KB}]\n"
        "faults: [{switch: spine0, kind: down, at: 1s}]",
        "fabric: {hosts: 4, hosts_per_leaf: 2}\nnetwork: {stack: solar, balance: global}\nrecord: "
        "{flows: [[2, 0]], capture: [gpu0, leaf0]}\n"
        "jobs: [{pattern: permutation, size: 40KB}, {pattern: incast, size: 9KB}]",
        "engine: flow\nfabric: {hosts: 4, hosts_per_leaf: 2, ports_per_nic: 2, planes: "
        "2}\nnetwork: {stack: spectrum-x}\n"
        "jobs: [{model: {layers: 2, hidden: 64, heads: 1, sequence: 64, vocabulary: 9}, tflops: 1, "
        "parallel: {pipeline: 2}}, {file: goal}]\n"
        "faults: [{switch: spine0, kind: down, at: 9us}]",
        "engine: flow\nfabric: {hosts: 4}\nnetwork: {followed_messages: 0}\n"
        "jobs: [{collective: allreduce, algorithm: halving-doubling, size: 9KB, repeat: 2}, {file: "
        "aicb}]",
        "engine: flow\nfabric: {hosts: 2, gpu: ideal}\njobs: [{file: .}, {megatron: script, model: "
        "{file: config}}]"};
    for (int rank = 0; rank < 2; rank++)
        write_file(
            rank ? "rank1.json" : "rank0.json",
            "[{\"ph\": \"X\", \"cat\": \"Runtime\", \"name\": \"Launch\", \"ts\": 0, \"dur\": 1, "
            "\"args\": {\"correlation\": 1}}, {\"ph\": \"X\", \"cat\": \"kernel\", \"name\": "
            "\"nccl\", "
            "\"ts\": 2, \"dur\": 9, \"args\": {\"correlation\": 1, \"Collective name\": "
            "\"all_to_allv\", "
            "\"In msg nelems\": 9, \"dtype\": \"Byte\", \"In split size\": \"[1, 8]\"}}]");
    write_file(
        "script",
        "A=(--bf16); [ -f x ] && exit\nfor S in 8; do run ${A[@]} --seq-length $((S)); done");
    write_file("config", "{\"model_type\": \"gpt2\", \"n_layer\": 1, \"n_embd\": 8, \"n_head\": 1, "
                         "\"vocab_size\": 9}");
    write_file("goal", "num_ranks 2\nrank 0 {\na: calc 5\nb: send 9b to 1\nb requires a\n}\nrank 1 "
                       "{\nrecv 9b from 0\n}");
    write_file("aicb", "HYBRID_TRANSFORMER model_parallel_NPU_group: 2\n1\na -1 5 ALLREDUCE 99 5 "
                       "NONE 0 5 ALLGATHER 99 0\n");
    write_file("flows", "0->1 id 1 start 0 size 9000 send_done_trigger 1\n1->0 trigger 1 size "
                        "1\ntrigger id 1 oneshot\n");
    write_file("topology", "4 1 3\n0\n0 1 100Gbps 1us 0\n0 2 100Gbps 1us 0\n0 3 25Gbps 2us 0\n");
    write_file("sizes", "0 0\n90000 100\n");
    for (size_t i = 0; i < RW_LENGTH(scenarios); i++) {
        long failing = 0, refused = 0;
        write_file("s.yaml", scenarios[i]);
        do
            refused += attempt(failing++) == RW_ESYSTEM;
        while (allocations_left < 0);
        allocations_left = -1;
        /* A few allocations are only for speed or for a tighter bound. */
        assert_between(refused, 0.9 * (double)failing, (double)failing);
    }
}

RUN_TESTS(TEST(lack_of_memory__is_reported_wherever_it_strikes))
