/* A switch gives the same result in batches as a packet at a time. A buffer over 2 GiB rules
 * batches out, and neither it nor one of 1 GB ever fills. So the two serve to compare the two ways.
 */
#include <stdio.h>

#include "support.h"

#define FABRIC "fabric: {hosts: 16, hosts_per_leaf: 8, spines: 2, " TIMING "}\nengine: packet\n"
#define MIXED "jobs: [{pattern: permutation, size: 150KB}, {pattern: incast, size: 40KB}]\n"

static char *output_with(const char *network, const char *rest, const char *buffer,
                         rw_run_options options, rw_counter expected) {
    char text[1024];
    snprintf(text, sizeof text, "network: {%s, buffer: %s}\n%s", network, buffer, rest);
    write_file("batches.yaml", text);
    const trial *t = run_file_with("batches.yaml", options);
    assert_true(t->result.counters[expected] > 0);
    return all_output(t);
}

/* `expected` counts the event that the case is about, which must happen. */
static void check_both_ways(const char *network, const char *rest, rw_counter expected) {
    char *singly = output_with(network, rest, "4GB", (rw_run_options){.threads = 1}, expected);
    for (uint32_t threads = 1; threads <= 3; threads += 2) {
        char *batched =
            output_with(network, rest, "1GB",
                        (rw_run_options){.threads = threads, .always_batches = true}, expected);
        assert_string_equal(singly, batched);
        free(batched);
    }
    free(singly);
}

static void batches__mark_the_same_packets(void **state) {
    check_both_ways("stack: uec", FABRIC MIXED, RW_MARKS);
    check_both_ways("stack: uec, congestion: dctcp, mtu: 512", FABRIC MIXED, RW_MARKS);
}

static void batches__trim_and_drop_the_same_packets(void **state) {
    check_both_ways("stack: uec, queue: 20KB", FABRIC MIXED, RW_TRIMS);
    check_both_ways("stack: solar, queue: 20KB", FABRIC MIXED, RW_DROPPED);
}

/* With headers this large, control packets tie with data, and often have had their half of a link.
 */
static void batches__give_control_packets_the_same_turns(void **state) {
    check_both_ways("stack: uec, mtu: 256, header: 256", FABRIC MIXED, RW_ACKS);
    check_both_ways("stack: uec, congestion: rccc, mtu: 512, header: 256", FABRIC MIXED, RW_ACKS);
}

static void batches__stamp_the_same_telemetry(void **state) {
    check_both_ways("stack: solar", FABRIC MIXED, RW_ACKS);
    check_both_ways("stack: uec, congestion: csig", FABRIC MIXED, RW_ACKS);
    check_both_ways("stack: uec, congestion: telemetry", FABRIC MIXED, RW_ACKS);
}

static void batches__lose_the_same_packets_to_a_fault(void **state) {
    check_both_ways("stack: uec", FABRIC MIXED "faults: [{switch: spine0, kind: down, at: 9us}]\n",
                    RW_DROPPED);
}

RUN_TESTS(TEST(batches__mark_the_same_packets), TEST(batches__trim_and_drop_the_same_packets),
          TEST(batches__give_control_packets_the_same_turns),
          TEST(batches__stamp_the_same_telemetry), TEST(batches__lose_the_same_packets_to_a_fault))
