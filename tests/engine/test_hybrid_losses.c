/* What the hybrid engine charges for random losses. */
#include "support.h"

#define TWO_LEAVES "fabric: {hosts: 8, hosts_per_leaf: 4, spines: 1, fabric_link: 1600Gbps}\n"
#define LOSSY_UPLINK "faults: [{link: [leaf0, spine0], kind: loss, share: %g}]"

/* The number of timeouts, from what 8 s more for each one adds. */
static double timeouts_of(const char *job, double loss) {
    static const char *const format =
        "engine: hybrid\n" TWO_LEAVES
        "network: {stack: roce, timeout: %s}\njobs: [{%s}]\n" LOSSY_UPLINK;
    double with_short = time_us(run(format, "1s", job, loss));
    return (time_us(run(format, "9s", job, loss)) - with_short) / 8e6;
}

/* One packet in 10,000 is lost, as is one NAK or acknowledgement. A timeout follows where the tail
 * is lost, and where the repair of a loss is, if the sender stops within the 500 us until the next
 * NAK. One with a window stops at once. */
static void rare_timeouts__count_at_their_expected_cost(void **state) {
    static const char *const format = "engine: hybrid\nfabric: {hosts: 2, " TIMING "}\n"
                                      "network: {stack: roce, congestion: %s, timeout: %s}\n"
                                      "jobs: [{flows: [{from: 0, to: 1, size: 1.024GB}]}]\n"
                                      "faults: [{kind: loss, link: [gpu0, leaf0], share: 1e-4}]";
    for (int has_window = 0; has_window < 2; has_window++) {
        const char *control = has_window ? "dctcp" : "none";
        double with_short = time_us(run(format, control, "1s"));
        double packets = 2.5e5 * (has_window ? 1 : 500 / wire_us(1024000000, 100));
        assert_near(time_us(run(format, control, "9s")) - with_short,
                    2e-4 * (1 + 1e-4 * packets) * 8e6, 0.04);
    }
}

/* 32 connections cross the cable in each run. Only the last run's tails wait, and any repairs are
 * a thousand times as rare. */
static void the_next_run__reveals_a_lost_tail(void **state) {
    assert_near(timeouts_of("collective: alltoall, size: 1MB, repeat: 300", 1e-7), 32e-7, 0.1);
}

/* Any of 8 flows may lose its last packet or that one's acknowledgement. */
static void timeouts_of_flows_side_by_side__add_up(void **state) {
    assert_near(timeouts_of("pattern: shift, distance: 4, size: 1MB", 1e-6), 16e-6, 0.02);
}

/* Half of the 384 connections to and from the leaf cross the cable, each with 62 packets in a run.
 * Not every lost tail or repair waits, but nothing else does. Shrunken runs have more tails. */
static void frequent_timeouts__are_counted_in_runs_of_their_real_size(void **state) {
    double loss = 3e-3, most = 200 * 192 * loss * (1 + 2 * loss * 62), timeout_us = 1e6;
    const trial *t = run("engine: hybrid\nfabric: {hosts: 32, hosts_per_leaf: 8, spines: 2}\n"
                         "network: {stack: hpn, timeout: 1s}\n"
                         "jobs: [{collective: alltoall, size: 8MB, repeat: 200}]\n" LOSSY_UPLINK,
                         loss);
    assert_true(time_us(t) > timeout_us && time_us(t) < most * timeout_us);
}

/* The 300 runs in the 20 ms of loss would have dozens of timeouts, but the first outlasts it. A
 * run takes 70 us. */
static void a_brief_loss__costs_at_most_one_timeout(void **state) {
    const trial *t =
        run("engine: hybrid\n" TWO_LEAVES "network: {stack: hpn, timeout: 1s}\n"
            "jobs: [{collective: alltoall, size: 1MB, repeat: 600}]\n"
            "faults: [{link: [leaf0, spine0], kind: loss, share: 1%%, at: 5ms, until: 25ms}]");
    assert_near(time_us(t), 1e6 + 600 * 70, 0.06);
}

RUN_TESTS(TEST(a_brief_loss__costs_at_most_one_timeout),
          TEST(rare_timeouts__count_at_their_expected_cost),
          TEST(the_next_run__reveals_a_lost_tail), TEST(timeouts_of_flows_side_by_side__add_up),
          TEST(frequent_timeouts__are_counted_in_runs_of_their_real_size))
