#include "support.h"

#define SCENARIO "fabric: {hosts: 8, " TIMING "}\nnetwork: {" PLAIN "}\njobs: [{file: f}]"

/* One packet crosses two cables, and its acknowledgement crosses them back. */
#define ARRIVAL (2 * (RW_US + 332800))
#define ROUND_TRIP (ARRIVAL + 2 * (RW_US + 5120))

static const rw_traffic *flows_of(const char *text) {
    write_file("f", text);
    const trial *t = run(SCENARIO);
    assert_true(t->result.completed);
    return t->result.traffic.items;
}

static const char *refusal_of(const char *text) {
    write_file("f", text);
    return refusal(SCENARIO);
}

static void matrix__reads_as_people_type_it(void **state) {
    const rw_traffic *flows =
        flows_of("\xef\xbb\xbf# two\r\nNODES\t8\r\nconnections  2\r\n\r\n"
                 "0 -> 7\tSize 2e6 START 0 # first\r\n#1->2 start 0 size 5\r\n"
                 " 5->2 id 2 start 10.5 size 3 MB");
    assert_int_equal(flows[0].to, 7);
    assert_int_equal(flows[0].bytes, 2000000);
    assert_int_equal(flows[1].bytes, 3000000);
    assert_int_equal(flows[1].start, 10500 * RW_NS);
}

static void triggers__start_flows_on_other_hosts_with_no_delay(void **state) {
    const rw_traffic *flows =
        flows_of("0->1 start 0 size 4096 send_done_trigger 1 recv_done_trigger 2\n"
                 "2->3 trigger 1 size 4096\n4->5 trigger 2 size 4096\n"
                 "6->7 trigger 2 size 4096\n"
                 "trigger id 1 oneshot\ntrigger id 2 oneshot\n");
    assert_int_equal(flows[0].end, ROUND_TRIP);
    assert_int_equal(flows[1].start, ROUND_TRIP);
    assert_int_equal(flows[2].start, ARRIVAL);
    assert_int_equal(flows[3].start, ARRIVAL);
}

static void barrier__waits_for_its_count(void **state) {
    const rw_traffic *flows =
        flows_of("trigger id 9 barrier count 2\n"
                 "0->1 start 0 size 4096 send_done_trigger 9\n"
                 "2->3 start 7 size 4096 send_done_trigger 9\n4->5 trigger 9 size 1\n");
    assert_int_equal(flows[2].start, 7 * RW_US + ROUND_TRIP);
}

static void ids__may_come_in_any_order(void **state) {
    const rw_traffic *flows =
        flows_of("0->1 id 1 start 0 size 4096 send_done_trigger 1\n"
                 "2->3 id 3 trigger 1 size 4096 send_done_trigger 3\n"
                 "4->5 id 2 trigger 3 size 4096 send_done_trigger 2\n6->7 id 4 trigger 2 size 1\n"
                 "trigger id 3 oneshot\ntrigger id 2 oneshot\ntrigger id 1 oneshot\n");
    for (int i = 0; i < 4; i++)
        assert_int_equal(flows[i].start, i * ROUND_TRIP);
}

static void multishot__releases_one_flow_each_time(void **state) {
    write_file("f", "trigger id 1 multishot\n0->1 start 0 size 4096 send_done_trigger 1\n"
                    "0->2 trigger 1 size 4096 send_done_trigger 1\n0->3 trigger 1 size 4096 "
                    "send_done_trigger 1\n");
    const trial *t = run(SCENARIO);
    for (rw_time i = 0; i < 3; i++)
        assert_int_equal(t->result.traffic.items[i].start, i * ROUND_TRIP);
    assert_int_equal(t->result.jobs[0].bound, 3 * (4 * RW_US + 332800));
}

/* Separate connections would take turns, and all end in the last three packet times. */
static void messages__queue_on_one_connection(void **state) {
    const rw_traffic *flows =
        flows_of("0->1 id 1 msg start 0 size 40960\n0->1 id 1 msg 2 start 0 size 40960\n"
                 "0->1 id 1 msg start 0 size 40960\n");
    for (rw_time i = 0; i < 3; i++)
        assert_int_equal(flows[i].end, (10 * i + 9) * 332800 + ROUND_TRIP);
}

static void matrix__names_the_line_and_the_cause(void **state) {
    static const char *const cases[][2] = {
        {"Nodes 8\nConnections 3\n0->1 start 0 size 1\n",
         "f:2: Connections is 3, but the file lists 1"},
        {"Nodes 9\n", "f:1: Nodes is 9, but the job has only 8"},
        {"Nodes 4\n0->4 start 0 size 1\n", "f:2: the destination is 4"},
        {"Nodes 4\n1->1 start 0 size 1\n", "f:2: this flow goes from GPU 1 to itself"},
        {"0->1 start 0 size\n", "f:1: size is missing"},
        {"0->1 start 0\n", "f:1: this flow has no size"},
        {"0->1 start 0.000000 size 0\n", "f:1: size 0 is an endless flow"},
        {"0->1 size 1\n", "f:1: this flow never starts"},
        {"0->1 start 0 sise 1\n", "did you mean 'size'"},
        {"0->1 id 1 start 0 size 1\n0->1 id 1 start 0 size 1\n", "f:2: id 1 is taken by line 1"},
        {"0->1 trigger 4 size 1\n", "f:1: trigger 4 is not declared"},
        {"trigger id 1 barrier\n", "f:1: write a trigger as"},
        {"trigger id 1 oneshot\n0->1 trigger 1 size 1 send_done_trigger 1\n",
         "f:2: this flow waits on trigger 1"},
        {"Nodes 8\nfailure switch_type AGG switch_id 0 link_id 0\n", "f:2: failure records"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(refusal_of(cases[i][0]), cases[i][1]);
}

/* Node 0 is the switch, so nodes 1 and 2 are GPUs 0 and 1. */
static void hpcc_flows__use_the_topologys_node_ids(void **state) {
    write_file("topology", "3 1 2\n0\n0 1 100Gbps 1us 0\n0 2 100Gbps 1us 0\n");
    write_file("f", "1\n2 1 3 100 5000000000 2.000001\n1 2 3 100 7 3\n\nFirst line: the count\n");
    const trial *t = load("fabric: {file: topology}\njobs: [{file: f}]");
    const rw_flow *flow = t->scenario->model.workload.flows.items;
    assert_int_equal(t->scenario->model.workload.flows.count, 1);
    assert_true(flow->from == 1 && flow->to == 0 && flow->bytes == 5000000000);
    assert_int_equal(flow->start, 2 * RW_SECOND + RW_US);
    assert_contains(t->diag.warnings[0], "declares 1 flows and lists 2");
    write_file("f", "1\n0 1 3 100 5 2\n");
    assert_contains(refusal("fabric: {file: topology}\njobs: [{file: f}]"),
                    "f:2: the source is node 0");
    assert_contains(refusal_of("3\n2 1 3 100 5 2\n"),
                    "f:1: the file declares 3 flows, but lists 1");
}

static rw_time start_of_last(const char *text) {
    write_file("f", text);
    const rw_workload *workload = &load(SCENARIO)->scenario->model.workload;
    return workload->flows.items[workload->flows.count - 1].start;
}

static void matrix__tells_picoseconds_from_microseconds(void **state) {
    assert_int_equal(start_of_last("1->0 start 25000000 size 1\n2->0 start 700 size 1\n"), 700);
    assert_contains(load(SCENARIO)->diag.warnings[0], "f:1: start is read in picoseconds");
    assert_int_equal(start_of_last("1->0 start 700 size 1\n"), 700 * RW_US);
    assert_int_equal(start_of_last("1->0 start 2000000.000000 size 1\n"), 2 * RW_SECOND);
    assert_int_equal(start_of_last("1->0 start 2000000 us size 1\n"), 2 * RW_SECOND);
    assert_int_equal(start_of_last("1->0 start 500000ps size 1\n"), 500 * RW_NS);
    assert_contains(refusal_of("1->0 start 500000 size 1\n"), "f:1: start 500000 could be pico");
}

static void conweave_flows__have_no_port(void **state) {
    assert_int_equal(start_of_last("2 \n0 1 3 100 2.0\n2 3 3 70000 2.000000500\n"),
                     2 * RW_SECOND + 500 * RW_NS);
    assert_int_equal(load(SCENARIO)->scenario->model.workload.bytes, 70100);
}

static void hpcc_flows__refuse_other_columns(void **state) {
    static const char *const cases[][2] = {
        {"1\n1 0 3 4000 2.0 7.5\n", "f:2: this looks like ns3-rdma's"},
        {"1\n1 0 3 4000 2 10\n", "f:2: this looks like ns3-rdma's"},
        {"1\n1 0 3 9000000 2 10\n", "f:2: this looks like ns3-rdma's"},
        {"1\n1 0 3 100 4000 2.0 7.5\n", "f:2: this flow has 7 columns"},
        {"2\n1 0 3 100 4000 2\n2 0 3 4000 2\n",
         "f:3: this flow has 5 columns, and the first has 6"},
        {"2\n1 0 3 100 4000 2\n2 0 1 100 4000 2\n",
         "f:3: this flow has priority 1 and the first has 3"},
        {"1\n1 0 3 100 4000\n", "f:2: this looks like an HPCC flow without its start"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++)
        assert_contains(refusal_of(cases[i][0]), cases[i][1]);
    assert_int_equal(start_of_last("2\n1 0 3 100 1 2\n1 0 3 10000 8 B 9\n"), 9 * RW_SECOND);
}

RUN_TESTS(TEST(ids__may_come_in_any_order), TEST(matrix__tells_picoseconds_from_microseconds),
          TEST(conweave_flows__have_no_port), TEST(hpcc_flows__refuse_other_columns),
          TEST(matrix__reads_as_people_type_it),
          TEST(triggers__start_flows_on_other_hosts_with_no_delay),
          TEST(barrier__waits_for_its_count), TEST(multishot__releases_one_flow_each_time),
          TEST(messages__queue_on_one_connection), TEST(matrix__names_the_line_and_the_cause),
          TEST(hpcc_flows__use_the_topologys_node_ids))
