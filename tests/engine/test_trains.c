/* Trains of packets against arithmetic, and against the single packets that they stand for. */
#include "base/random.h"
#include "engine/hybrid/exposure.h"
#include "engine/hybrid/train_limits.h"
#include "engine/hybrid/trains.h"
#include "sim/simulate.h"
#include "support.h"
#include "switching/buffer.h"

#define TWO_TIERS "fabric: {hosts: 16, hosts_per_leaf: 4, spines: 2, " TIMING "}\n"
#define ROCE "network: {stack: roce, " PACKETS "}\n"

typedef struct {
    double us;
    uint64_t counters[RW_COUNTERS], first_cable_bytes;
} outcome;

static outcome run_sped_up(const trial *t, uint32_t length, double speedup) {
    rw_model model = t->scenario->model;
    rw_arena arena = {0};
    rw_result result;
    rw_diag diag = {0};
    assert_true(rw_use_trains(&model.network, length, speedup, &arena));
    assert_int_equal(rw_simulate(&model, &(rw_run_options){.threads = 1}, &result, &diag), RW_OK);
    assert_true(result.completed);
    outcome found = {rw_to_us(result.time), .first_cable_bytes = result.links[0].bytes};
    memcpy(found.counters, result.counters, sizeof found.counters);
    rw_result_free(&result);
    rw_arena_free(&arena);
    return found;
}

static outcome run_in_trains(const trial *t, uint32_t length) {
    return run_sped_up(t, length, 1);
}

/* Three switches each hold one full packet of 332.8 ns, and the answer crosses four cables. */
static void a_lone_flow__takes_the_time_of_its_packets(void **state) {
    for (uint32_t seed = 0; seed < 40; seed++) {
        rw_rng rng = {seed};
        uint32_t packets = 1 + rw_rng_below(&rng, 300), length = 2 + rw_rng_below(&rng, 14);
        const trial *t =
            load(TWO_TIERS ROCE "jobs: [{flows: [{from: 0, to: 9, size: %u}]}]", 4096 * packets);
        outcome found = run_in_trains(t, length);
        assert_near(found.us, wire_us(4096ULL * packets, 100) + 3 * 0.3328 + 8 + 4 * 0.00512, 1e-6);
        assert_int_equal(found.counters[RW_DATA_PACKETS], packets);
        assert_int_equal(found.first_cable_bytes, 4160 * packets);
    }
}

/* One run's time is partly chance, so this takes the sum of several. */
static void an_incast__takes_the_time_of_single_packets(void **state) {
    double single = 0, trains = 0;
    for (uint32_t seed = 1; seed <= 8; seed++) {
        const trial *t = load(
            TWO_TIERS ROCE "seed: %u\njobs: [{pattern: incast, size: 100MB, gpus: 0-4}]", seed);
        single += run_in_trains(t, 1).us;
        trains += run_in_trains(t, 8).us;
    }
    assert_near(trains, single, 0.06);
}

/* Each sender gets 3 Gb/s, at which whole trains are 120 us apart, and take 14% too long. */
static void a_wide_incast__shortens_its_trains(void **state) {
    const trial *t = load("fabric: {hosts: 32, hosts_per_leaf: 8, spines: 8, " TIMING "}\n" ROCE
                          "jobs: [{pattern: incast, size: 204.8MB}]");
    outcome trains = run_in_trains(t, 12);
    assert_near(trains.us, run_in_trains(t, 1).us, 0.09);
    assert_int_equal(trains.counters[RW_DATA_PACKETS], 31 * 50000);
}

/* The first marks cut each of four senders to a tenth of its link, for good. */
static void a_paced_sender__pays_for_every_header(void **state) {
    const trial *t =
        load(TWO_TIERS "network: {stack: roce, mtu: 1024, header: 128, ecn: [1KB, 2KB], "
                       "dcqcn: {min_rate: 10Gbps, increase_period: 1s}}\n"
                       "jobs: [{pattern: incast, size: 102.4MB, gpus: 0-4}]");
    assert_near(run_in_trains(t, 8).us, 1e5 * (1024 + 128) * 8 / 10e3, 0.02);
}

static void trains_that_are_lost__count_as_all_their_packets(void **state) {
    const trial *t = run("engine: hybrid\n" TWO_TIERS ROCE
                         "jobs: [{pattern: incast, size: 4.096GB, gpus: 0-3}]\n"
                         "faults: [{link: [gpu0, leaf0], kind: down, at: 1ms, until: 2ms}]");
    uint64_t drops = 0;
    for (int reason = 0; reason < RW_DROP_REASONS; reason++)
        drops += t->result.drops[reason];
    assert_true(t->result.train > 1 && drops > 0);
    assert_int_equal(t->result.counters[RW_DROPPED], drops);
    assert_int_equal(t->result.counters[RW_DATA_PACKETS], 3e6);
}

typedef struct {
    rw_time at[8];
    uint32_t count;
} heard_marks;

static void note_mark(void *state, rw_limits *limits, const rw_feedback *feedback) {
    heard_marks *heard = state;
    if (feedback->marked)
        heard->at[heard->count++] = feedback->now;
}

/* Trains of 8 are answered every 80 us, so their packets are 10 us apart. */
static void a_control__hears_each_mark_at_its_packets_time(void **state) {
    const rw_congestion_ops control = {.state_size = sizeof(heard_marks), .on_ack = note_mark};
    rw_network_settings network = {.transport = {.congestion = &control, .mtu = 1000}};
    rw_arena arena = {0};
    assert_true(rw_use_trains(&network, 8, 1, &arena));
    const rw_congestion_ops *hooks = network.transport.congestion;
    heard_marks *heard = rw_arena_take(&arena, hooks->state_size);
    rw_sender sender = {.limits.transport = &network.transport};
    hooks->on_ack(heard, &sender.limits, &(rw_feedback){80 * RW_US, .bytes = 8000});
    hooks->on_ack(heard, &sender.limits,
                  &(rw_feedback){160 * RW_US, .bytes = 8000, .marked = true, .tag = 1 | 4 | 128});
    hooks->before_send(heard, &sender.limits, 200 * RW_US);
    assert_int_equal(heard->count, 2);
    hooks->before_send(heard, &sender.limits, 300 * RW_US);
    assert_int_equal(heard->count, 3);
    assert_memory_equal(heard->at, ((rw_time[]){160 * RW_US, 180 * RW_US, 230 * RW_US}),
                        3 * sizeof(rw_time));
    rw_arena_free(&arena);
}

typedef struct {
    rw_time now;
    uint64_t bytes;
} heard_answers;

static void note_answer(void *state, rw_limits *limits, const rw_feedback *feedback) {
    heard_answers *heard = state;
    *heard = (heard_answers){feedback->now, heard->bytes + feedback->bytes};
}

/* A round trip is 1 us, so the control settles 256 us after a mark. */
static void a_speedup__counts_from_the_last_mark_once_it_has_settled(void **state) {
    static const struct {
        rw_time at_us, heard_us;
        uint64_t heard_bytes;
        bool marked;
    } answers[] = {{1000, 1000, 60000, false},        {2000, 2000, 60000, true},
                   {2255, 2255, 60000, false},        {2300, 2000 + 3000, 600000, false},
                   {2400, 2000 + 4000, 60000, true},  {2500, 6000 + 100, 60000, false},
                   {2700, 6000 + 3000, 600000, false}};
    const rw_congestion_ops control = {.state_size = sizeof(heard_answers), .on_ack = note_answer};
    rw_network_settings network = {
        .transport = {.congestion = &control, .mtu = 4000, .round_trip = RW_US}};
    rw_arena arena = {0};
    assert_true(rw_use_trains(&network, 15, 10, &arena));
    heard_answers *heard = rw_arena_take(&arena, network.transport.congestion->state_size);
    rw_limits limits = {.transport = &network.transport};
    for (size_t i = 0; i < RW_LENGTH(answers); i++) {
        heard->bytes = 0;
        network.transport.congestion->on_ack(
            heard, &limits,
            &(rw_feedback){answers[i].at_us * RW_US, .bytes = 60000, .marked = answers[i].marked,
                           .tag = answers[i].marked});
        assert_int_equal(heard->now, answers[i].heard_us * RW_US);
        assert_int_equal(heard->bytes, answers[i].heard_bytes);
    }
    rw_arena_free(&arena);
}

/* A real NIC takes hundreds of milliseconds to recover from the first cuts. */
static void an_eighth_of_the_work__takes_an_eighth_of_the_time_if_sped_up(void **state) {
    static const char *const format = "fabric: {hosts: 16, hosts_per_leaf: 4, spines: 2}\n" ROCE
                                      "seed: %u\njobs: [{pattern: permutation, size: %uMB}]";
    double whole = 0, sped_up = 0, plain = 0;
    for (uint32_t seed = 1; seed <= 2; seed++) {
        whole += run_in_trains(load(format, seed, 4000), 15).us;
        sped_up += 8 * run_sped_up(load(format, seed, 500), 15, 8).us;
        plain += 8 * run_in_trains(load(format, seed, 500), 15).us;
    }
    assert_near(sped_up, whole, 0.1);
    assert_true(plain > 1.3 * whole);
}

static void watch_flows(const rw_model *model, rw_flow_hooks hooks, rw_log *written) {
    rw_result result;
    rw_engine *engine;
    rw_diag diag = {0};
    const rw_run_options options = {.threads = 1};
    assert_int_equal(rw_engine_create(model, &options, &result, &engine, &diag), RW_OK);
    rw_hook_flows(engine, &hooks);
    assert_int_equal(engine->ops->run_until(engine, RW_NEVER, RW_STOP_AT_LIMIT, &diag), RW_OK);
    if (written)
        rw_log_close(written, engine->now);
    rw_engine_destroy(engine);
    rw_result_free(&result);
}

/* The flow takes 1.02 ms, and a third more when slowed. That is 3% of 11.3 ms. */
static void a_job__is_exposed_by_its_share_of_time_on_the_network(void **state) {
    for (uint32_t idle_ms = 9; idle_ms <= 12; idle_ms += 3) {
        const rw_model *model =
            &load("engine: flow\n" TWO_TIERS ROCE
                  "jobs: [{flows: [{from: 0, to: 9, size: 12.5MB, start: %ums}]}]",
                  idle_ms)
                 ->scenario->model;
        rw_log log;
        rw_exposure exposure;
        assert_true(rw_log_init(&log, model));
        watch_flows(model, rw_log_hooks(&log), &log);
        assert_true(rw_exposure_init(&exposure, &log));
        watch_flows(model, rw_exposure_hooks(&exposure), NULL);
        assert_int_equal(rw_is_exposed(&exposure), idle_ms == 9);
        free(exposure.ends);
        rw_log_free(&log);
    }
}

static void a_stated_buffer__keeps_its_shared_part(void **state) {
    const rw_model *model = &load(TWO_TIERS "network: {stack: roce, buffer: 16MB}\n"
                                            "jobs: [{pattern: shift, size: 1}]")
                                 ->scenario->model;
    rw_network_settings network = model->network;
    rw_arena arena = {0};
    assert_true(rw_use_trains(&network, 8, 1, &arena));
    uint32_t leaf = model->fabric.nics;
    assert_near(rw_plan_buffer(&network.switching, &model->fabric, leaf).shared,
                (double)rw_plan_buffer(&model->network.switching, &model->fabric, leaf).shared,
                1e-5);
    rw_arena_free(&arena);
}

static void the_longest_train__is_small_beside_queues_and_messages(void **state) {
    static const struct {
        const char *network, *job, *faults;
        uint32_t length;
    } cases[] = {
        {"stack: roce", "pattern: shift, size: 1GB", "", 400000 / 8 / 4160},
        {"stack: roce, ecn: [1MB, 4MB], buffer: 32MB", "pattern: shift, size: 1GB", "",
         60 * 1024 / 4096},
        {"stack: roce, ecn: [100KB, 400KB]", "pattern: shift, size: 1GB", "", 100000 / 8 / 4160},
        {"stack: roce", "collective: alltoall, size: 1MiB", "", 1024 * 1024 / 16 / 6 / 4160},
        {"stack: roce", "pattern: shift, size: 1GB", "{link: [gpu0, leaf0], kind: loss, share: 1%}",
         1},
        {"stack: roce, balance: spray", "pattern: shift, size: 1GB", "", 1},
        {"stack: uec", "pattern: shift, size: 1GB", "", 1}};
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        const trial *t = load(TWO_TIERS "network: {%s, " PACKETS "}\njobs: [{%s}]\nfaults: [%s]",
                              cases[i].network, cases[i].job, cases[i].faults);
        rw_train_limits limits = rw_train_limits_of(&t->scenario->model);
        assert_int_equal(rw_longest_train(&limits, 1, 1), cases[i].length);
    }
}

/* The flow engine would run this step in lockstep, and take its collectives whole. */
static void a_small_workload__runs_as_single_packets(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 8, gpu: ideal}\n" ROCE
        "jobs: [{model: {layers: 2, hidden: 256, heads: 4, sequence: 256, vocabulary: 512}, "
        "parallel: {pipeline: 2}, microbatches: 3}]\nrecord: {flows: [[0, 4]]}";
    double packets = time_us(run(format, "packet"));
    const trial *t = run(format, "hybrid");
    assert_true(time_us(t) == packets && t->result.train == 1);
    assert_ptr_equal(t->result.model, &t->scenario->model);
}

/* Four senders put 4.3 million packets through one port. */
static void a_larger_workload__runs_whole_in_trains(void **state) {
    const trial *t =
        run("engine: hybrid\n" TWO_TIERS ROCE "jobs: [{pattern: incast, size: 4.4GB, gpus: 0-4}]");
    assert_int_equal(t->result.train, 5);
    assert_int_equal(t->result.counters[RW_DATA_PACKETS], 4 * rw_divide_up(4400000000, 4096));
    assert_between(time_us(t) / wire_us(4 * 4400000000, 100), 1, 1.1);
    assert_int_equal(t->diag.warning_count, 0);
}

/* Both long jobs are too large for a quick whole run, and have the same sample of 16 runs. */
static void many_repeats__take_the_period_of_settled_runs(void **state) {
    static const char *const format =
        "engine: %s\nfabric: {hosts: 16, hosts_per_leaf: 4, spines: 1}\n" ROCE
        "jobs: [{collective: allgather, size: 256MiB, placement: random, repeat: %u}]";
    double first = run_in_trains(load(format, "packet", 32), 15).us;
    double period = (run_in_trains(load(format, "packet", 64), 15).us - first) / 32;
    const trial *t = run(format, "hybrid", 1000);
    double sampled = t->result.packet_share * 1000;
    assert_near(time_us(t), first + (1000 - 32) * period, 0.06);
    assert_int_equal(t->diag.warning_count, 0);
    assert_near(sampled, 16, 0.01);
    assert_near(run(format, "hybrid", 20000)->result.packet_share * 20000, 16, 0.01);
}

RUN_TESTS(TEST(many_repeats__take_the_period_of_settled_runs),
          TEST(a_lone_flow__takes_the_time_of_its_packets),
          TEST(an_incast__takes_the_time_of_single_packets),
          TEST(a_wide_incast__shortens_its_trains),
          TEST(a_control__hears_each_mark_at_its_packets_time),
          TEST(a_paced_sender__pays_for_every_header),
          TEST(trains_that_are_lost__count_as_all_their_packets),
          TEST(a_speedup__counts_from_the_last_mark_once_it_has_settled),
          TEST(an_eighth_of_the_work__takes_an_eighth_of_the_time_if_sped_up),
          TEST(a_job__is_exposed_by_its_share_of_time_on_the_network),
          TEST(a_stated_buffer__keeps_its_shared_part),
          TEST(the_longest_train__is_small_beside_queues_and_messages),
          TEST(a_small_workload__runs_as_single_packets),
          TEST(a_larger_workload__runs_whole_in_trains))
