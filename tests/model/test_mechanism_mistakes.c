/* A plug-in author's likely mistakes end in an error that names the mechanism, and never in a crash
 * or an endless run. Each case spoils one hook of a copy of a built-in mechanism. */
#include <math.h>

#include "model/plugins.h"
#include "plan/loading.h"
#include "sim/simulate.h"
#include "support.h"

static const void *builtin(rw_module_kind kind, const char *name) {
    static rw_registry registry;
    rw_registry_init(&registry);
    return rw_registry_find(&registry, kind, name);
}

/* Adds the mechanism as "mine", and runs the scenario. Returns the error, which must come. */
static const char *error_with(rw_module *module, const char *text) {
    static rw_registry registry;
    static rw_diag diag;
    const rw_module *const modules[] = {module, NULL};
    rw_scenario *scenario = NULL;
    rw_result result = {0};
    module->name = "mine";
    diag = (rw_diag){0};
    rw_registry_init(&registry);
    rw_status status = rw_registry_add_plugin(&registry, &(rw_plugin){RW_PLUGIN_VERSION, modules},
                                              (rw_where){"mine.so", 0}, &diag);
    if (status == RW_OK)
        status = rw_scenario_load(&(rw_scenario_source){.registry = &registry, .text = text},
                                  &scenario, &diag);
    if (status == RW_OK)
        status = rw_simulate(&scenario->model, &(rw_run_options){.threads = 2}, &result, &diag);
    rw_result_free(&result);
    rw_scenario_free(scenario);
    assert_int_equal(status, RW_EINPUT);
    return diag.error;
}

#define FABRIC "fabric: {hosts: 4, hosts_per_leaf: 2, spines: 2}\n"
#define INCAST(network) \
    FABRIC "network: {stack: uec, " network "}\njobs: [{pattern: incast, size: 2MB}]\n"

static double bad_value;

static void start_with_window(void *state, rw_limits *limits) {
    limits->window = bad_value;
}

static void set_window(void *state, rw_limits *limits, const rw_feedback *feedback) {
    limits->window = bad_value;
}

static void set_rate(void *state, rw_limits *limits, rw_time now) {
    limits->rate = bad_value;
}

static void congestion__with_limits_that_cannot_send(void **state) {
    const double values[] = {0, -1, 0.5, NAN};
    const rw_module head = {RW_CONGESTION, .help = "A control"};
    const rw_congestion_ops controls[] = {{head, .start = start_with_window},
                                          {head, .on_ack = set_window},
                                          {head, .on_nack = set_window},
                                          {head, .before_send = set_rate}};
    for (size_t i = 0; i < RW_LENGTH(values) * RW_LENGTH(controls); i++) {
        rw_congestion_ops control = controls[i % RW_LENGTH(controls)];
        bad_value = values[i / RW_LENGTH(controls)];
        assert_contains(error_with(&control.module, INCAST("congestion: mine")),
                        control.before_send ? "'congestion: mine' set a rate"
                                            : "'congestion: mine' set a window");
    }
}

static uint32_t path_past_the_last(void *state, rw_paths *paths) {
    return paths->count;
}

static double bad_cost(const rw_sender *sender) {
    return bad_value;
}

static void balance__that_finds_no_path(void **state) {
    rw_balance_ops balance = *(const rw_balance_ops *)builtin(RW_BALANCE, "bitmap");
    balance.choose = path_past_the_last;
    assert_contains(error_with(&balance.module, INCAST("balance: mine")),
                    "'balance: mine' chose a path that does not exist");
    balance = *(const rw_balance_ops *)builtin(RW_BALANCE, "latency");
    balance.cost_of_piece = bad_cost;
    bad_value = INFINITY;
    assert_contains(error_with(&balance.module, INCAST("balance: mine")),
                    "'balance: mine' left a message with no queue pair");
}

static rw_time timer_due_again(rw_sender *sender, rw_time now) {
    return now;
}

static rw_time timer_off(rw_sender *sender, rw_time now) {
    return RW_NEVER;
}

static unsigned bad_outcome;

static unsigned never_advance(rw_receiver *receiver, const rw_transport *transport,
                              const rw_header *header, bool ack_due, rw_time now,
                              rw_header *reply) {
    return bad_outcome;
}

static void recovery__that_would_never_end(void **state) {
    for (int i = 0; i < 2; i++) {
        rw_recovery_ops recovery = *(const rw_recovery_ops *)builtin(RW_RECOVERY, "selective");
        recovery.on_timer = i ? timer_due_again : timer_off;
        assert_contains(error_with(&recovery.module, INCAST("recovery: mine")),
                        "'recovery: mine' returned a deadline");
        recovery.receive = never_advance;
        bad_outcome = i ? RW_REPLY : RW_REPLY | RW_PLACE;
        assert_contains(error_with(&recovery.module, INCAST("recovery: mine")),
                        "'recovery: mine' mishandled a packet");
    }
}

/* What it asks about a next hop or a NIC that does not exist must be harmless too. */
static uint32_t hop_past_the_last(const rw_switch_view *view, const rw_packet_view *packet) {
    *rw_flow_entry(view, UINT64_MAX) = rw_queued_bytes(view, RW_NONE) +
                                       rw_next_hop_tier(view, RW_NONE) +
                                       rw_place_on_leaf(view, RW_NONE);
    return view->next_hops;
}

static void forwarding__to_no_next_hop(void **state) {
    rw_forwarding_ops policy = {{RW_FORWARDING, .help = "A policy"}, .select = hop_past_the_last};
    assert_contains(error_with(&policy.module, INCAST("forwarding: mine")),
                    "'forwarding: mine' chose a next hop that does not exist");
    assert_contains(error_with(&policy.module, INCAST("forwarding: mine") "engine: flow\n"),
                    "'forwarding: mine' chose a next hop that does not exist");
}

typedef enum {
    NO_CHANNEL,
    NO_STEPS,
    FALSE_ROUNDS,
    PEER_OUTSIDE,
    STEP_OUTSIDE,
    WRONG_PEER,
    UNEQUAL_BYTES,
    HALF_THE_BYTES,
    TWO_TO_ONE_STEP,
    DEADLOCK,
    HUGE_AND_WRONG,
    MISTAKES
} mistake;

static mistake made;

/* A sendrecv in two steps: each rank sends its buffer to the next, and then receives. */
static void plan(rw_schedule *schedule) {
    schedule->channels = made != NO_CHANNEL;
    schedule->steps = made == NO_STEPS ? 0 : made == HUGE_AND_WRONG ? 1 << 25 : 2;
    schedule->rounds = made == FALSE_ROUNDS ? 2 : 1;
}

static void step(const rw_schedule *schedule, uint32_t rank, uint32_t channel, uint32_t index,
                 rw_step *out) {
    uint32_t sends_at = made == DEADLOCK, to = (rank + 1 + (made == WRONG_PEER)) % 4;
    rw_span span = {0, schedule->size / (made == HALF_THE_BYTES ? 2 : 1)};
    if (index == sends_at || made == TWO_TO_ONE_STEP || made == HUGE_AND_WRONG)
        rw_step_send(out, made == PEER_OUTSIDE || made == HUGE_AND_WRONG ? 4 : to, 0,
                     made == STEP_OUTSIDE ? 2 : 1 - sends_at, span);
    span.bytes -= made == UNEQUAL_BYTES;
    if (index != sends_at)
        rw_step_receive(out, (rank + 3) % 4, span, false);
}

static double no_cost(const rw_schedule *schedule, const rw_costs *costs) {
    return 0;
}

static void algorithm__with_a_schedule_that_cannot_run(void **state) {
    static const char *const errors[MISTAKES] = {
        [NO_CHANNEL] = "plan set 0 channels",
        [NO_STEPS] = "its steps send 0 bytes in all, and the collective moves 4000",
        [FALSE_ROUNDS] = "disagree with its volume or its rounds",
        [PEER_OUTSIDE] =
            "in step 0 of channel 0, rank 0 sends to rank 4, which is not in the group",
        [STEP_OUTSIDE] = "sends to step 2 of channel 0, but plan set 2 steps",
        [WRONG_PEER] = "sends to rank 2, which does not receive from it",
        [UNEQUAL_BYTES] = "sends 1000 bytes to rank 1, which expects 999",
        [HALF_THE_BYTES] = "its steps send 2000 bytes in all, and the collective moves 4000",
        [TWO_TO_ONE_STEP] = "sends a second message to step 1 of rank 1",
        [DEADLOCK] = "rank 0 waits for ever for rank 3",
        [HUGE_AND_WRONG] = "sends to rank 4"};
    rw_algorithm_ops algorithm = {{RW_ALGORITHM, .help = "An algorithm"},
                                  .collectives = 1U << RW_SENDRECV,
                                  .plan = plan,
                                  .step = step,
                                  .cost = no_cost};
    for (made = 0; made < MISTAKES; made++) {
        const char *error =
            error_with(&algorithm.module,
                       FABRIC "jobs: [{collective: sendrecv, size: 1000, algorithm: mine}]");
        assert_contains(error, "'algorithm: mine' is wrong for sendrecv on 4 ranks: ");
        assert_contains(error, errors[made]);
        assert_contains(error_with(&algorithm.module, FABRIC
                                   "engine: flow\njobs: [{collective: sendrecv, size: 1000}]"),
                        errors[made]);
    }
}

static void keys__that_cannot_be_read(void **state) {
    static const struct {
        const char *prefix;
        rw_param second;
        const char *error;
    } cases[] = {
        {"mine",
         {"b", RW_PARAM_TIME, 8, 1, 1e9, "50", .help = "B"},
         "mine.b of 'mine' has a `fall"},
        {"mine", {"b", RW_PARAM_TIME, 8, 1, 100, "50us", .help = "B"}, "not in its range"},
        {"mine", {"b", RW_PARAM_REAL, 8, 0, 1, "1/16", .help = "B"}, "not of its type"},
        {"mine", {"b", RW_PARAM_FLAG, 8, .fallback = "1", .help = "B"}, "not of its type"},
        {"mine", {"b", RW_PARAM_REAL, 8, 0, 1, .help = "B"}, "needs one default"},
        {"mine", {"b", RW_PARAM_REAL, 8, .fallback = "0", .help = "B"}, "needs a range"},
        {"mine", {"b", RW_PARAM_REAL, 0, 0, 1, "1", .help = "B"}, "shares its name or its field"},
        {"mine", {"a", RW_PARAM_REAL, 8, 0, 1, "1", .help = "B"}, "shares its name or its field"},
        {"mine", {"b", RW_PARAM_REAL, 8, 0, 1, "1", .help = "B\nC"}, "one line of help"},
        {"dcqcn", {"g", RW_PARAM_REAL, 8, 0, 1, "1", .help = "B"}, "taken by 'congestion: dcqcn'"},
        {"mtu", {"b", RW_PARAM_REAL, 8, 0, 1, "1", .help = "B"}, "clashes with network.mtu"},
    };
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        rw_param rows[] = {{"a", RW_PARAM_REAL, 0, 0, 1, "50%", .help = "A"}, cases[i].second};
        rw_param_group keys = {cases[i].prefix, 16, rows, 2, NULL};
        rw_congestion_ops control = {
            .module = {RW_CONGESTION, .help = "A control", .params = &keys}};
        assert_contains(error_with(&control.module, INCAST("congestion: mine")), cases[i].error);
    }
}

RUN_TESTS(TEST(congestion__with_limits_that_cannot_send), TEST(balance__that_finds_no_path),
          TEST(recovery__that_would_never_end), TEST(forwarding__to_no_next_hop),
          TEST(algorithm__with_a_schedule_that_cannot_run), TEST(keys__that_cannot_be_read))
