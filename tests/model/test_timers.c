/* A real NIC's timers and DCQCN, and what a long wait costs. */
#include <math.h>

#include "result/recording.h"
#include "support.h"
#include "transport/mechanisms.h"

#define VERBS_US(code) (4.096 * (1 << (code)))

static const char *const engines[] = {"packet", "flow"};
static const char *const stacks[] = {"roce", "hpn", "solar",      "eflops", "spectrum-x",
                                     "gse",  "uec", "infiniband", "mrc",    "roce, overflow: drop"};

/* The flow takes 20 us, and its tail is lost. */
static const trial *with_outage(const char *engine, const char *gpu, const char *stack,
                                const char *until, const char *more) {
    return run("engine: %s\nfabric: {hosts: 4, hosts_per_leaf: 2, spines: 2, gpu: %s}\n"
               "network: {stack: %s}\njobs: [{flows: [{from: 0, to: 2, size: 1MB}]}]\n"
               "faults: [{at: 15us, until: %s, link: [gpu0, leaf0], kind: blackhole}]\n%s",
               engine, gpu, stack, until, more);
}

static void lost_tail__waits_for_the_verbs_timeout(void **state) {
    static const struct {
        const char *gpu, *stack, *more;
        double wait_us;
    } cases[] = {{"H100", "roce", "", VERBS_US(20)},
                 {"MI300X", "hpn", "", VERBS_US(20)},
                 {"ideal", "roce", "", VERBS_US(14)},
                 {"ideal", "infiniband", "", VERBS_US(14)},
                 {"H100", "infiniband", "nccl: {NCCL_IB_TIMEOUT: 18}", VERBS_US(18)},
                 {"H100", "roce, timeout: 50ms", "nccl: {NCCL_IB_TIMEOUT: 18}", 50e3}};
    for (size_t i = 0; i < 2 * RW_LENGTH(cases); i++)
        assert_near(time_us(with_outage(engines[i % 2], cases[i / 2].gpu, cases[i / 2].stack, "1ms",
                                        cases[i / 2].more)),
                    cases[i / 2].wait_us, 1e-3);
}

static void stated_timeout__warns_that_it_wins(void **state) {
    const trial *t =
        with_outage("packet", "H100", "roce, timeout: 50ms", "1ms", "nccl: {NCCL_IB_TIMEOUT: 18}");
    assert_contains(t->diag.warnings[0], "timeout wins over NCCL_IB_TIMEOUT");
}

static void retry_count__sets_when_a_job_stalls(void **state) {
    for (size_t e = 0; e < RW_LENGTH(engines); e++) {
        const trial *t =
            with_outage(engines[e], "H100", "roce", "never", "nccl: {NCCL_IB_RETRY_CNT: 2}");
        assert_false(t->result.completed);
        assert_near(time_us(t), 3 * VERBS_US(20), 1e-3);
    }
}

/* The seventh retry leaves at 30.06 s, and the eighth timeout ends at 34.4 s. */
static void every_stack__is_as_patient_as_verbs(void **state) {
    for (size_t i = 0; i < 2 * RW_LENGTH(stacks); i++) {
        const trial *t = with_outage(engines[i % 2], "H100", stacks[i / 2], "30s", "");
        assert_true(t->result.completed);
        assert_between(time_us(t), 30e6, 33e6);
        t = with_outage(engines[i % 2], "H100", stacks[i / 2], "never", "");
        assert_false(t->result.completed);
        assert_between(time_us(t), 34.3e6, 38e6);
    }
}

/* Every packet of the wait is dropped. One for each round trip would be six million. */
static void waiting__sends_few_packets(void **state) {
    for (size_t i = 0; i < RW_LENGTH(stacks); i++)
        assert_between(
            with_outage("packet", "H100", stacks[i], "30s", "")->result.counters[RW_DROPPED], 1,
            30000);
}

/* A change for each flap would be 14 million events. The flow's own hosts are on one leaf. */
static void waiting__passes_over_flaps_on_the_flow_engine(void **state) {
    const trial *t =
        run("engine: flow\nfabric: {hosts: 4, hosts_per_leaf: 2, gpu: H100}\n"
            "jobs: [{flows: [{from: 0, to: 1, size: 1MB}]}]\nnccl: {NCCL_IB_TIMEOUT: 24}\n"
            "faults: [{switch: spine0, kind: flap, period: 10us}, {link: [gpu0, leaf0], kind: "
            "blackhole, at: 15us, until: 1ms}]");
    assert_near(time_us(t), VERBS_US(24), 1e-3);
}

static void series__leave_the_wait_out(void **state) {
    for (size_t e = 0; e < RW_LENGTH(engines); e++) {
        with_outage(engines[e], "H100", "roce", "1ms", "");
        const trial *t = run_file_with("s.yaml", (rw_run_options){.threads = 1, .record = true});
        const rw_series *series = &t->result.recording->series;
        uint32_t bins = rw_recorded_bins(&t->result);
        uint64_t bytes = 0;
        for (uint32_t bin = 0; bin < bins; bin++)
            bytes += rw_series_column(series, RW_WHOLE_FABRIC, RW_SERIES_BYTES)[bin];
        assert_between(series->width, 1, 2 * RW_US);
        assert_near(rw_to_us(rw_bin_start(series, bins)), time_us(t), 1e-5);
        assert_near(bytes, (double)link_between(t, "leaf1", "gpu2")->bytes, 0.02); /* And ACKs. */
        rw_time width = series->width;
        t = run_file_with("s.yaml",
                          (rw_run_options){.threads = 3, .record = true, .always_batches = true});
        assert_int_equal(t->result.recording->series.width, width);
        assert_int_equal(rw_recorded_bins(&t->result), bins);
    }
}

static uint64_t dcqcn[32];
static rw_limits limits;

/* Gives a sender at 400 Gb/s a CNP in each microsecond, for so many. */
static void congest(const char *gpu, int microseconds) {
    const rw_transport *transport =
        &load("fabric: {hosts: 2, gpu: %s}\njobs: [{pattern: shift, size: 1}]", gpu)
             ->scenario->model.network.transport;
    limits = (rw_limits){transport, 400e9, .window = INFINITY, .rate = 400e9,
                         .params = transport->congestion_params};
    memset(dcqcn, 0, sizeof dcqcn);
    for (int i = 0; i < microseconds; i++)
        transport->congestion->on_ack(dcqcn, &limits, &(rw_feedback){i * RW_US, .marked = true});
}

static void dcqcn__has_nvidias_least_rate(void **state) {
    congest("ideal", 200);
    assert_near(limits.rate, 1e9, 1e-9);
    congest("H100", 200);
    assert_near(limits.rate, 1e6, 1e-9);
    /* The timer brings back half the line rate 300 us after the last cut, so the next packet waits
     * for that, and not for its 33 ms at 1 Mb/s. */
    limits.transport->congestion->before_send(dcqcn, &limits, 200 * RW_US);
    assert_near(rw_transfer_ps(4096 + 82, limits.rate), 300.0 * RW_US, 0.01);
}

static void dcqcn__increases_after_2_mb(void **state) {
    congest("H100", 1);
    const rw_congestion_ops *control = limits.transport->congestion;
    control->on_ack(dcqcn, &limits, &(rw_feedback){10 * RW_US, .bytes = 32767 * 64 - 1});
    double cut = 400e9 * (1 - pow(1019.0 / 1024, 4) / 2);
    assert_near(limits.rate, cut, 1e-9);
    control->on_ack(dcqcn, &limits, &(rw_feedback){11 * RW_US, .bytes = 1});
    assert_near(limits.rate, (cut + 400e9) / 2, 1e-9);
}

RUN_TESTS(TEST(lost_tail__waits_for_the_verbs_timeout), TEST(stated_timeout__warns_that_it_wins),
          TEST(retry_count__sets_when_a_job_stalls), TEST(every_stack__is_as_patient_as_verbs),
          TEST(waiting__sends_few_packets), TEST(waiting__passes_over_flaps_on_the_flow_engine),
          TEST(series__leave_the_wait_out), TEST(dcqcn__has_nvidias_least_rate),
          TEST(dcqcn__increases_after_2_mb))
