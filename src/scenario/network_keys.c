#include "scenario/network_keys.h"

#include <assert.h>
#include <string.h>

#include "scenario/mechanism_keys.h"
#include "transport/stacks.h"

static const char *stack_name(uint32_t index) {
    return rw_stack_at(index) ? rw_stack_at(index)->name : NULL;
}

static const char *provider_name(uint32_t index) {
    return rw_nccl_provider_at(index) ? rw_nccl_provider_at(index)->name : NULL;
}

enum { INDEPENDENT, SHARED };

static const char *hash_name(uint32_t index) {
    return (const char *[]){[INDEPENDENT] = "independent", [SHARED] = "shared", NULL}[index];
}

static const char *routing_name(uint32_t index) {
    return (const char *[]){[RW_BGP] = "bgp",
                            [RW_SUBNET_MANAGER] = "subnet-manager",
                            [RW_SOURCE_ROUTES] = "source",
                            NULL}[index];
}

/* What a key can need to have an effect. `traits` has the words for each, for the warning. */
enum {
    LOSSY = 1 << 0,
    MARKS = 1 << 1,
    COLLECTIVES = 1 << 2,
    CREDIT = 1 << 3,
    WINDOWED = 1 << 4,
    GRADES = 1 << 5,
    GAPS = 1 << 6,
    OUTAGES = 1 << 7,
    CONTAINERS = 1 << 8,
    FLOWS = 1 << 9,
    DELAYS = 1 << 10,
    LIBRARY = 1 << 11,
    TEXTBOOK = 1 << 12, /* Always met. A library has its own default, which is not saved. */
    LANES = 1 << 13,
    SHARED_BUFFER = 1 << 14,
    REROUTES = 1 << 15,
    PAUSES = 1 << 16,
    UNCHOSEN = 1 << 17, /* Never met. The keys of a mechanism that is not in use need it. */
};
static const char *const traits[] = {
    "'overflow: drop' or 'trim'",
    "a congestion control or a balance that reads marks",
    "a job with a collective",
    "receiver credit, as in 'congestion: rccc' or 'nscc-rccc'",
    "a congestion control with a window or credit, a balance that weighs paths, or gap detection",
    "switches that grade their queues, as in 'balance: adaptive' or 'flowlet'",
    "'recovery: selective'",
    "a fault that shows: down or flap",
    "'balance: container'",
    "the flow engine",
    "'congestion: nscc' or 'nscc-rccc', or gap detection",
    "a real GPU, and not 'gpu: ideal'",
    "",
    "'overflow: credit'",
    "ports that share a buffer, as with 'lane_buffer: none'",
    "routes that react to a fault, and not 'routing: source'",
    "'overflow: pfc'",
    "its mechanism",
};

#define OWN(field) offsetof(rw_network_section, field)
#define AT(field) offsetof(rw_network_settings, field)
#define MOST_BYTES 0x1p50
#define MOST_TIME (1000.0 * RW_SECOND)

/* OWN is a field of the section, for the choices and `ecn`. AT is a field of the model's settings.
 */
static const rw_key fixed_keys[] = {
    {"stack", RW_KEY_CHOICE, OWN(stack), .fallback = "roce", .choice = stack_name,
     .affects_flows = true,
     .help = "A preset for a vendor's design. It sets every default that says 'by stack', and each "
             "can be overridden"},
    {"balance", RW_KEY_CHOICE, OWN(chosen[RW_BALANCE]), .derived = "by stack",
     .affects_flows = true,
     .help = "The load balancing: how a sender spreads a connection's packets over paths"},
    {"congestion", RW_KEY_CHOICE, OWN(chosen[RW_CONGESTION]), .derived = "by stack",
     .affects_flows = true,
     .help = "The congestion control: how a sender slows down when queues grow"},
    {"recovery", RW_KEY_CHOICE, OWN(chosen[RW_RECOVERY]), .derived = "by stack",
     .affects_flows = true,
     .help = "The loss recovery: how a sender finds lost packets and sends them again"},
    {"overflow", RW_KEY_CHOICE, OWN(overflow), .derived = "by stack", .choice = rw_overflow_name,
     .affects_flows = true,
     .help =
         "What a switch does when its buffer or queue is full. pfc pauses the upstream port, drop "
         "discards the packet, trim cuts it to its header, and credit withholds link credit"},
    {"forwarding", RW_KEY_CHOICE, OWN(chosen[RW_FORWARDING]), .fallback = "auto",
     .affects_flows = true,
     .help = "How a switch chooses among equal-cost next hops. auto takes the policy that the "
             "balance is designed for"},
    {"mtu", RW_KEY_SIZE32, AT(transport.mtu), 64, UINT16_MAX, .fallback = "4096",
     .affects_flows = true, .help = "The payload bytes of a full packet"},
    {"header", RW_KEY_SIZE32, AT(header), 0, 1024, .derived = "by stack", .affects_flows = true,
     .help = "The bytes that each packet adds on the wire, with the preamble and the gap between "
             "frames but without telemetry. It is also the size of an acknowledgement"},
    {"paths", RW_KEY_COUNT, AT(transport.paths), 1, RW_MAX_PATHS, .affects_flows = true,
     .derived = "256 for health, 64 for spray, reps and bitmap, 32 for soonest, 8 for disjoint, 4 "
                "for latency, "
                "otherwise 1",
     .help = "The number of queue pairs or UDP source ports that one connection uses. Switches "
             "hash each to a path"},
    {"hash", RW_KEY_CHOICE, OWN(hash), .fallback = "independent", .choice = hash_name,
     .affects_flows = true,
     .help = "Whether each switch seeds its ECMP hash differently (independent), or all compute "
             "the same hash (shared). Sharing causes hash polarisation: flows that hashed to one "
             "uplink of a leaf hash alike at the next tier too, and leave its other uplinks idle"},
    {"buffer", RW_KEY_SIZE, AT(buffer), 1, MOST_BYTES, .derived = "by the switch's ports",
     .needs = SHARED_BUFFER,
     .help = "The packet memory that all ports of a switch share, PFC headroom included"},
    {"lane_buffer", RW_KEY_SIZE, AT(switching.lane_buffer), 1, 0x1p40, .zero_word = "none",
     .derived = "512KiB for infiniband, unless buffer is stated; otherwise none", .needs = LANES,
     .affects_flows = true,
     .help =
         "The buffer of each input port of a switch, which is the credit of the cable that feeds "
         "it. A cable carries at most this in each of its round trips. With none, the ports "
         "divide the switch's buffer"},
    {"buffer_alpha", RW_KEY_REAL, AT(switching.alpha), 0.001, 1000,
     .derived = "0.125 with pfc, otherwise 1",
     .help = "The dynamic threshold of the shared buffer: one port may hold this many times the "
             "bytes that are still free"},
    {"pause_response", RW_KEY_TIME, AT(switching.pause_response), 0, RW_SECOND,
     .derived = "IEEE 802.3's limit for the port's rate, such as 1.16us at 400G", .needs = PAUSES,
     .help = "How long a neighbour may go on sending after a pause reaches it. Each port's PFC "
             "headroom has room for that"},
    {"cell_factor", RW_KEY_REAL, AT(switching.cell_factor), 1, 16, .fallback = "1", .needs = PAUSES,
     .help = "A factor on PFC headroom, for a chip that stores packets in whole cells. It is 3 if "
             "all packets may be 64 bytes and a cell is 192"},
    {"queue", RW_KEY_SIZE, AT(queue), 1, MOST_BYTES,
     .derived = "5 bandwidth-delay products with drop, 1 with trim", .needs = LOSSY,
     .help =
         "The most bytes that the data queue of one switch port holds before it drops or trims"},
    {"ecn", RW_KEY_NODE, OWN(ecn), .derived = "by the congestion control, rate and round trip",
     .needs = MARKS,
     .help = "The ECN thresholds, as two queue depths [low, high]. The chance of a mark rises from "
             "0 at low to ecn_probability at high, and above high every packet is marked"},
    {"ecn_probability", RW_KEY_REAL, AT(switching.ecn_probability), 0, 1,
     .derived = "20% with dcqcn, otherwise 100%", .needs = MARKS,
     .help = "The chance that a packet is marked when the queue is at ecn's high threshold"},
    {"ecn_last_hop", RW_KEY_FLAG, AT(switching.marks_last_hop),
     .derived = "false for mrc and with receiver credit, otherwise true", .needs = MARKS,
     .help = "Whether a port that faces a NIC marks packets too"},
    {"timeout", RW_KEY_TIME, AT(transport.timeout), RW_NS, MOST_TIME, .affects_flows = true,
     .derived =
         "NCCL_IB_TIMEOUT's 4.29s on a lossless fabric. On a lossy one, or with gpu: ideal, by "
         "the round trip and queues, and except with selective at least 1ms or, if lossless, 67ms",
     .help = "The retransmission timeout: how long a sender waits for an acknowledgement before it "
             "sends again"},
    {"retries", RW_KEY_COUNT, AT(transport.retries), 0, RW_MAX_RETRIES, .affects_flows = true,
     .derived = "NCCL_IB_RETRY_CNT's 7; for a shorter timeout that is a default or backs off, "
                "enough to wait as long, which is 34 s, or 0.54 s for gpu: ideal",
     .help = "How many timeouts in a row a connection survives. At the next one it fails, and its "
             "job stalls"},
    {"ack_interval", RW_KEY_SIZE, AT(transport.ack_interval), 0, RW_GIB, .fallback = "16KiB",
     .affects_flows = true,
     .help = "A receiver acknowledges after this many bytes on the wire. With 0, which is the "
             "default for hpcc, it acknowledges every packet"},
    {"max_window", RW_KEY_REAL, AT(transport.max_window), 0.01, 1000, .fallback = "1.5",
     .needs = WINDOWED,
     .help = "A sender's initial and largest window, or its initial credit, in bandwidth-delay "
             "products"},
    {"routing", RW_KEY_CHOICE, OWN(routing), .derived = "by stack", .choice = routing_name,
     .affects_flows = true,
     .help =
         "What sets the switches' tables. With source they are static, and only senders avoid a "
         "dead cable. plan writes switch configurations only for bgp"},
    {"convergence", RW_KEY_TIME, AT(convergence), 0, MOST_TIME, .fallback = "10ms",
     .needs = OUTAGES | REROUTES, .affects_flows = true,
     .help = "The time from when a cable goes down or comes up until routes and hosts have "
             "reacted. The default for gse and infiniband is 10us"},
    {"isolate", RW_KEY_FLAG, AT(isolate), .derived = "by stack", .affects_flows = true,
     .help = "Whether each job has its own queue at every switch port, up to 8 queues, which share "
             "the port by the jobs' weights"},
    {"relay", RW_KEY_FLAG, AT(relay), .derived = "by stack", .affects_flows = true,
     .help = "Whether a message for another rail first crosses NVLink to the local GPU on that "
             "rail, where that shortens its path. NCCL's own all-to-all does so too, whatever this "
             "says, unless NCCL_PXN_DISABLE is 1"},
    {"sharp", RW_KEY_FLAG, AT(sharp), .fallback = "false", .affects_flows = true,
     .help = "Whether InfiniBand switches sum an all-reduce in their packets (SHARP). NCCL then "
             "uses them where it expects that to be fastest"},
    {"link_retry", RW_KEY_FLAG, AT(switching.link_retry), .fallback = "false",
     .affects_flows = true,
     .help = "Link-level retry: whether a cable resends the frames that it corrupts, so that the "
             "sender sees no loss"},
    {"provider", RW_KEY_CHOICE, OWN(provider), .fallback = "verbs", .choice = provider_name,
     .affects_flows = true, .needs = COLLECTIVES | LIBRARY,
     .help = "The host's network software under NCCL, which sets the cost of each message between "
             "hosts"},
    {"kernel_latency_scale", RW_KEY_REAL, AT(nccl.scales.kernel), 0.01, 1000, .fallback = "1",
     .affects_flows = true, .needs = COLLECTIVES | LIBRARY,
     .help = "A factor on the latencies of NCCL's kernels: their launch, and each hop over NVLink. "
             "explain --fit finds it for a cluster"},
    {"proxy_latency_scale", RW_KEY_REAL, AT(nccl.scales.proxy), 0.01, 1000, .fallback = "1",
     .affects_flows = true, .needs = COLLECTIVES | LIBRARY,
     .help = "A factor on the provider's cost of each message between hosts. explain --fit finds "
             "it for a cluster"},
    {"step_latency", RW_KEY_TIME, AT(step_latency), 0, RW_SECOND,
     .derived = "the library's; 2us for gpu: ideal", .affects_flows = true,
     .needs = COLLECTIVES | TEXTBOOK,
     .help = "The software delay in each step of a collective, between receiving one message and "
             "sending the next"},
    {"chunk", RW_KEY_SIZE, AT(chunk), RW_KIB, MOST_BYTES,
     .derived = "the library's; 512KiB for gpu: ideal", .affects_flows = true,
     .needs = COLLECTIVES | TEXTBOOK,
     .help = "A pipelined ring or tree cuts its data into messages of at most this size"},
    {"followed_messages", RW_KEY_COUNT, AT(followed_messages), 0, 1e9, .fallback = "250000",
     .affects_flows = true, .needs = COLLECTIVES | FLOWS,
     .help = "Trades the flow engine's accuracy for speed. If a job's collectives send at most "
             "this many messages, each message is simulated. With more, each collective is timed "
             "as a whole. Ring and hierarchical collectives without a root always are"},
    {"nscc.target_delay", RW_KEY_TIME, AT(transport.target_delay), RW_NS, MOST_TIME,
     .derived = "0.75 round trips with trim, otherwise 1", .needs = DELAYS,
     .help = "The queueing delay that NSCC aims for. Gap detection also uses it: a probe that is "
             "delayed less shows that earlier packets were lost and are not queued"},
    {"rccc.grant", RW_KEY_SIZE, AT(transport.credit.grant), 256, RW_GIB, .fallback = "16KiB",
     .needs = CREDIT,
     .help = "The most bytes that a receiver grants to a sender in one credit packet"},
    {"rccc.least_share", RW_KEY_REAL, AT(transport.credit.least_share), 0.001, 1,
     .derived = "0.9 / oversubscription for rccc alone, otherwise 1", .needs = CREDIT,
     .help = "A receiver slows its grants when packets are marked or trimmed before the last hop, "
             "but not below this share of its link's rate"},
    {"container.size", RW_KEY_SIZE, AT(switching.container_bytes), 64, RW_GIB, .fallback = "16KiB",
     .needs = CONTAINERS,
     .help = "With balance: container, the consecutive bytes of a flow that take one path. With "
             "congestion: dgsq, also the size of one grant"},
    {"container.timeout", RW_KEY_TIME, AT(switching.reorder_timeout), RW_NS, RW_SECOND,
     .derived = "50us and a round trip", .needs = CONTAINERS,
     .help = "With balance: container, how long the receiver's leaf waits for a missing packet "
             "before it forwards the later ones. The default grows by a buffer's time on a cable "
             "that a fault has slowed"},
    {"adaptive.step", RW_KEY_SIZE, AT(switching.adaptive_step), 1, MOST_BYTES,
     .derived = "5% of a bandwidth-delay product", .needs = GRADES,
     .help = "Adaptive routing compares queues by coarse grades. A queue below this depth has "
             "grade 0, and each doubling of the depth adds one"},
    {"adaptive.status", RW_KEY_FLAG, AT(switching.status_notices), .derived = "by stack",
     .affects_flows = true, .needs = GRADES,
     .help = "Whether a switch with a long queue notifies its upstream neighbours, which then "
             "prefer other next hops"},
    {"selective.gap_detection", RW_KEY_FLAG, AT(transport.gap_detection), .affects_flows = true,
     .derived = "true with drop; on a lossless fabric, true with hpcc, csig or telemetry",
     .needs = GAPS,
     .help = "Whether selective recovery infers a loss from later acknowledgements and from "
             "probes, without waiting for the timeout"},
};

static const char *const automatic[] = {"auto", NULL};

rw_status rw_list_network_keys(rw_network_section *n, const rw_registry *registry,
                               rw_network_settings *settings, rw_arena *arena, rw_diag *diag) {
    size_t most = RW_LENGTH(fixed_keys) + rw_count_mechanism_keys(registry);
    n->settings = settings;
    n->keys = rw_arena_take(arena, most * sizeof *n->keys);
    n->groups = rw_arena_take(arena, most * sizeof *n->groups);
    if (!n->keys || !n->groups)
        return rw_fail_memory(diag);
    n->table = (rw_key_table){"network", n->keys, RW_LENGTH(fixed_keys), traits};
    memcpy(n->keys, fixed_keys, sizeof fixed_keys);
    for (rw_key *key = n->keys; key < n->keys + RW_LENGTH(fixed_keys); key++) {
        key->values = key->type == RW_KEY_CHOICE || key->type == RW_KEY_NODE ? NULL : settings;
        for (rw_module_kind kind = RW_CONGESTION; kind < RW_MODULE_KINDS; kind++)
            if (!strcmp(key->name, rw_module_kind_name(kind)) &&
                !(key->choices = rw_mechanism_choices(
                      registry, kind, kind == RW_FORWARDING ? automatic : NULL, arena)))
                return rw_fail_memory(diag);
    }
    return rw_add_mechanism_keys(n, registry, arena, diag);
}

static rw_status read_ecn(const rw_node *node, uint64_t ecn[2], rw_diag *diag) {
    if (node->kind != RW_LIST || node->count != 2)
        return rw_fail_at(diag, node->where, "write ecn as [low, high], as in [100KB, 400KB]");
    RW_TRY(rw_read_quantity(node->first, "ecn's low threshold", RW_SIZE, 0, (uint64_t)MOST_BYTES,
                            &ecn[0], diag));
    return rw_read_quantity(node->first->next, "ecn's high threshold", RW_SIZE, RW_MAX(ecn[0], 1),
                            (uint64_t)MOST_BYTES, &ecn[1], diag);
}

static const void *chosen_module(const rw_network_section *n, const rw_registry *registry,
                                 rw_module_kind kind) {
    return rw_registry_find(registry, kind, rw_chosen(&n->section, rw_module_kind_name(kind)));
}

static void take_choices(const rw_network_section *n, const rw_registry *registry) {
    rw_network_settings *s = n->settings;
    s->stack = rw_stack_at(n->stack)->name;
    s->provider = n->provider;
    s->routing = n->routing;
    s->switching.overflow = n->overflow;
    s->switching.shared_hash = n->hash == SHARED;
    s->transport.balance = chosen_module(n, registry, RW_BALANCE);
    s->transport.congestion = chosen_module(n, registry, RW_CONGESTION);
    s->transport.recovery = chosen_module(n, registry, RW_RECOVERY);
    const char *usual =
        s->transport.balance->forwarding ? s->transport.balance->forwarding : "hash";
    s->switching.forwarding = n->chosen[RW_FORWARDING]
                                  ? chosen_module(n, registry, RW_FORWARDING)
                                  : (const void *)rw_registry_find(registry, RW_FORWARDING, usual);
    assert(s->switching.forwarding);
    s->algorithms.count = registry->counts[RW_ALGORITHM];
    for (uint32_t i = 0; i < s->algorithms.count; i++)
        s->algorithms.algorithms[i] = (const rw_algorithm_ops *)registry->modules[RW_ALGORITHM][i];
}

static rw_status list_stated_keys(const rw_network_section *n, rw_arena *arena, rw_diag *diag) {
    rw_network_settings *s = n->settings;
    rw_stated_key *stated = rw_arena_take(arena, n->table.count * sizeof *stated);
    if (!stated)
        return rw_fail_memory(diag);
    for (size_t i = 0; i < n->table.count; i++) {
        const rw_key *key = &n->keys[i];
        const rw_node *given = n->section.given[i];
        bool is_auto =
            key->offset == OWN(chosen[RW_FORWARDING]) && key->choices && !n->chosen[RW_FORWARDING];
        if (given && !is_auto)
            stated[s->stated_count++] =
                (rw_stated_key){key->name, given->where, key->affects_flows};
    }
    s->stated = stated;
    s->where = n->section.where;
    return RW_OK;
}

/* Version 0.1.0 had no such key and kept no headroom for the response, and the `buffer` that it
 * saved counts on that. Later versions save the key with `overflow: pfc`, if only as "auto". */
static bool predates_pause_response(const rw_network_section *n, const rw_node *map) {
    const rw_node *overflow = rw_given(&n->section, "overflow");
    if (!overflow || !overflow->is_own)
        return false;
    for (const rw_node *child = map->first; child; child = child->next)
        if (!strcmp(child->key, "pause_response"))
            return false;
    return true;
}

rw_status rw_read_network(rw_network_section *n, const rw_registry *registry, const rw_node *map,
                          rw_where where, rw_arena *arena, rw_diag *diag) {
    RW_TRY(rw_section_read(&n->section, &n->table, n, map, where, arena, diag));
    RW_TRY(rw_section_preset(&n->section, "step_latency=2us chunk=512KiB ecn_last_hop=true", diag));
    RW_TRY(rw_section_preset(&n->section, rw_stack_at(n->stack)->defaults, diag));
    if (n->ecn)
        RW_TRY(read_ecn(n->ecn, n->settings->switching.ecn, diag));
    if (!rw_given(&n->section, "pause_response"))
        n->settings->switching.pause_response = predates_pause_response(n, map) ? 0 : RW_NEVER;
    take_choices(n, registry);
    RW_TRY(list_stated_keys(n, arena, diag));
    return rw_settle_mechanisms(n->settings, diag);
}

/* If every switch port has the same default ECN thresholds, writes them into the section, so that
 * the saved scenario shows them. */
static rw_status note_sized_ecn(rw_network_section *n, rw_arena *arena, rw_diag *diag) {
    if (n->ecn || !n->settings->ecn[1])
        return RW_OK;
    rw_node *list = rw_arena_take(arena, 3 * sizeof *list);
    if (!list)
        return rw_fail_memory(diag);
    list[0] = (rw_node){.text = "", .first = &list[1], .kind = RW_LIST, .count = 2};
    list[1].next = &list[2];
    for (int i = 0; i < 2; i++) {
        rw_spelling size = rw_spell_exact(n->settings->ecn[i], RW_SIZE);
        list[i + 1].text = rw_arena_copy(arena, size.text, strlen(size.text));
        if (!list[i + 1].text)
            return rw_fail_memory(diag);
    }
    n->ecn = list;
    return RW_OK;
}

/* A collective algorithm's keys have an effect if a job runs it. They may also have one if it has a
 * cost estimate, by which `algorithm: auto` could have rejected it. */
static bool is_algorithm_in_use(const rw_algorithm_ops *algorithm, const rw_workload *workload) {
    for (size_t i = 0; workload && i < workload->calls.count; i++)
        if (algorithm->cost || workload->calls.items[i].schedule.algorithm == algorithm)
            return true;
    return !workload;
}

/* The traits that the keys of `group` need to have an effect: none if a chosen mechanism owns them.
 */
static size_t needs_of(const rw_network_settings *s, const rw_param_group *group,
                       const rw_workload *workload) {
    const rw_module *modules[RW_NETWORK_MODULES];
    rw_network_modules(s, modules);
    for (size_t i = 0; i < RW_NETWORK_MODULES; i++)
        if (modules[i]->params == group)
            return 0;
    for (uint32_t i = 0; i < s->algorithms.count; i++)
        if (s->algorithms.algorithms[i]->module.params == group &&
            is_algorithm_in_use(s->algorithms.algorithms[i], workload))
            return COLLECTIVES;
    return UNCHOSEN;
}

static uint32_t traits_of(const rw_network_settings *s, rw_network_use use) {
    const rw_transport *t = &s->transport;
    const rw_switching *sw = &s->switching;
    bool can_find_gaps = t->recovery->traits & RW_RECOVERY_DETECTS_GAPS;
    bool finds_gaps = can_find_gaps && t->gap_detection;
    bool windowed = t->congestion->traits & (RW_CC_USES_MAX_WINDOW | RW_CC_RECEIVER_CREDIT) ||
                    t->balance->cost_of_piece || finds_gaps;
    return (rw_is_lossless(sw) ? 0 : LOSSY) | (sw->marking != RW_MARKING_NONE ? MARKS : 0) |
           (rw_uses_credit(t) ? CREDIT : 0) | (windowed ? WINDOWED : 0) |
           (rw_forwarding_has(sw, RW_FORWARDING_USES_GRADES) ? GRADES : 0) |
           (sw->containers ? CONTAINERS : 0) | (can_find_gaps ? GAPS : 0) |
           (t->congestion->traits & RW_CC_USES_TARGET_DELAY || finds_gaps ? DELAYS : 0) |
           (use.has_collectives ? COLLECTIVES : 0) | (use.has_outages ? OUTAGES : 0) |
           (use.as_flows ? FLOWS : 0) | (s->nccl.gpu ? LIBRARY : 0) |
           (sw->overflow == RW_CBFC ? LANES : 0) | (sw->lane_buffer ? 0 : SHARED_BUFFER) |
           (s->routing == RW_SOURCE_ROUTES ? 0 : REROUTES) | (sw->overflow == RW_PFC ? PAUSES : 0) |
           TEXTBOOK;
}

static void warn_of_futile_values(const rw_network_settings *s, rw_diag *diag) {
    const rw_transport *t = &s->transport;
    if (s->switching.ecn[1] && t->congestion->marking == RW_MARKING_NONE && !t->balance->learn)
        rw_warn(diag, rw_where_stated(s, "ecn"),
                "ecn has no effect on senders, since nothing reads the marks");
    if (rw_balance_has(t, RW_BALANCE_PATH_PER_PORT) && t->paths > 1)
        rw_warn(diag, rw_where_stated(s, "paths"),
                "paths has no effect, since with this balance the switches choose");
    if (t->congestion->traits & RW_CC_USES_MAX_WINDOW && t->max_window < 1)
        rw_warn(diag, rw_where_stated(s, "max_window"),
                "a window below one bandwidth-delay product cannot fill a link");
}

rw_status rw_settle_network(rw_network_section *n, rw_network_use use, rw_arena *arena,
                            rw_diag *diag) {
    for (size_t i = 0; i < n->table.count; i++)
        if (n->groups[i])
            n->keys[i].needs = needs_of(n->settings, n->groups[i], use.workload);
    rw_section_settle(&n->section, traits_of(n->settings, use), diag);
    if (!use.workload)
        n->section.presumed = n->section.traits & ~traits_of(n->settings, (rw_network_use){0});
    n->section.presumed |= n->settings->nccl.gpu ? TEXTBOOK : 0;
    n->section.has_varying_defaults =
        n->settings->far_count > 0 || (use.has_slow_cables && n->settings->switching.containers);
    warn_of_futile_values(n->settings, diag);
    return note_sized_ecn(n, arena, diag);
}
