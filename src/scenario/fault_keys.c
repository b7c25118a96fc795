#include "scenario/fault_keys.h"

#include "fabric/custom.h"

static const char *kind_name(uint32_t index) {
    return index < RW_FAULT_KINDS ? rw_fault_names[index] : NULL;
}

/* What a key can need to have an effect. `traits` has the words for each, for the warning. */
enum { ON_LINK = 1 << 0, ON_SWITCH = 1 << 1, FLAP = 1 << 2, LOSS = 1 << 3, SLOW = 1 << 4 };
static const char *const traits[] = {"a link", "a switch", "'kind: flap'", "'kind: loss'",
                                     "'kind: slow'"};

#define AT(field) offsetof(rw_fault_settings, field)

static const rw_key keys[] = {
    {"kind", RW_KEY_CHOICE, AT(fault.kind), .derived = "required", .choice = kind_name,
     .help = "down drops all packets, and flap goes down and up in turn; routes avoid both after "
             "network.convergence. Routing never learns of the others: blackhole drops all "
             "packets, loss drops a share, and slow lowers the rate"},
    {"link", RW_KEY_NODE, AT(link), .needs = ON_LINK,
     .help = "[a, b]: the fault is on the cables between these two devices, in both directions"},
    {"cables", RW_KEY_COUNT, AT(cables), 1, RW_MAX_CABLES, .derived = "all", .needs = ON_LINK,
     .help = "How many of the link's parallel cables have the fault"},
    {"switch", RW_KEY_TEXT, AT(switch_name), .needs = ON_SWITCH,
     .help = "A switch's name, in place of link: the fault is on all of its cables"},
    {"at", RW_KEY_TIME, AT(fault.at), 0, RW_DAY, .fallback = "0",
     .help = "When the fault begins, from the start of the run"},
    {"until", RW_KEY_TIME, AT(fault.until), 1, RW_DAY, .fallback = "never", .zero_word = "never",
     .help = "When the fault is repaired, from the start of the run"},
    {"period", RW_KEY_TIME, AT(fault.period), RW_US, RW_DAY, .derived = "required for flap",
     .needs = FLAP, .help = "The length of one cycle of a flap, such as 10ms or 1h"},
    {"down_for", RW_KEY_TIME, AT(fault.down_for), RW_NS, RW_DAY, .derived = "half of the period",
     .needs = FLAP, .help = "How long the cable is down at the start of each cycle of a flap"},
    {"share", RW_KEY_REAL, AT(fault.share), 0, 1, .derived = "required for loss", .needs = LOSS,
     .help = "The share of packets that each cable loses"},
    {"rate", RW_KEY_RATE, AT(fault.rate), RW_MIN_RATE, RW_MAX_RATE, .derived = "required for slow",
     .needs = SLOW, .help = "The rate that each cable is slowed to"},
};

const rw_key_table rw_fault_keys = {"a fault", keys, RW_LENGTH(keys), traits};

static rw_status find_devices(rw_fault_settings *s, const rw_fabric *fabric, rw_diag *diag) {
    uint32_t *devices = s->fault.devices;
    if (!s->link == !s->switch_name)
        return rw_fail_at(diag, s->section.where,
                          "a fault takes either 'link: [a, b]' or 'switch: NAME'");
    if (s->switch_name) {
        rw_where where = rw_where_given(&s->section, "switch");
        devices[1] = RW_NONE;
        RW_TRY(rw_device_named(fabric, s->switch_name, where, &devices[0], diag));
        return devices[0] >= fabric->nics
                   ? RW_OK
                   : rw_fail_at(diag, where, "%.60s is no switch; fail its link instead",
                                s->switch_name);
    }
    if (s->link->kind != RW_LIST || s->link->count != 2)
        return rw_fail_at(diag, s->link->where, "write link as [a, b], as in [leaf0, spine0]");
    rw_named_link link;
    RW_TRY(rw_link_named(fabric, s->link->first->text, s->link->first->next->text, s->link->where,
                         &link, diag));
    devices[0] = link.devices[0];
    devices[1] = link.devices[1];
    s->fault.only_cable = link.cable == RW_NONE ? 0 : link.cable + 1;
    return RW_OK;
}

static rw_status check_kind(rw_fault_settings *s, rw_diag *diag) {
    static const struct {
        uint32_t trait;
        const char *key, *example;
    } needs[RW_FAULT_KINDS] = {[RW_FLAP] = {FLAP, "period", "10ms"},
                               [RW_LOSS] = {LOSS, "share", "1%"},
                               [RW_SLOW] = {SLOW, "rate", "100Gbps"}};
    RW_TRY(rw_require(&s->section, "kind", "down", diag));
    if (needs[s->fault.kind].key)
        RW_TRY(
            rw_require(&s->section, needs[s->fault.kind].key, needs[s->fault.kind].example, diag));
    rw_section_settle(&s->section, needs[s->fault.kind].trait | (s->link ? ON_LINK : ON_SWITCH),
                      diag);
    s->fault.down_for = s->fault.down_for ? s->fault.down_for : s->fault.period / 2;
    if (s->fault.kind == RW_FLAP && s->fault.down_for >= s->fault.period)
        return rw_fail_at(diag, rw_where_given(&s->section, "down_for"),
                          "down_for is not shorter than the period, so the cable never comes up; "
                          "shorten it, or use 'kind: down'");
    if (s->fault.until && s->fault.until <= s->fault.at)
        return rw_fail_at(
            diag, rw_where_given(&s->section, "until"),
            "until is not after at; it is a time from the start of the run, not a length");
    return RW_OK;
}

static bool slows_any(const rw_faults *faults, const rw_fabric *fabric, size_t first_hit,
                      rw_rate rate) {
    for (size_t i = first_hit; i < faults->hits.count; i++)
        if (fabric->cables.items[faults->hits.items[i].cable].link.rate > rate)
            return true;
    return false;
}

static rw_status add_fault(rw_fault_settings *s, const rw_fabric *fabric, rw_faults *faults,
                           rw_diag *diag) {
    RW_TRY(find_devices(s, fabric, diag));
    RW_TRY(check_kind(s, diag));
    rw_fault fault = s->fault;
    uint32_t wanted = s->link ? s->cables : 0, found = 0;
    size_t first_hit = faults->hits.count;
    fault.until = fault.until ? fault.until : RW_NEVER;
    fault.where = s->section.where;
    RW_TRY(rw_faults_add(faults, fabric, fault, wanted ? wanted : RW_MAX_CABLES, &found, diag));
    if (s->link && !found)
        return rw_fail_at(diag, s->link->where,
                          "no cable joins %.60s and %.60s; links.csv lists those that do",
                          s->link->first->text, s->link->first->next->text);
    if (wanted > found)
        return rw_fail_at(diag, rw_where_given(&s->section, "cables"),
                          "cables is %u, but the link has only %u", wanted, found);
    s->cables = wanted ? wanted : found;
    if (fault.kind == RW_SLOW && !slows_any(faults, fabric, first_hit, fault.rate))
        rw_warn(diag, rw_where_given(&s->section, "rate"),
                "rate has no effect, since the cable is no faster");
    return RW_OK;
}

rw_status rw_read_faults(const rw_node *list, const rw_fabric *fabric, rw_faults *faults,
                         rw_fault_settings **settings, rw_arena *arena, rw_diag *diag) {
    if (!list || rw_node_is_empty(list))
        return RW_OK;
    if (list->kind != RW_LIST)
        return rw_fail_at(diag, list->where,
                          "faults must be a list, as in '- {at: 2ms, switch: leaf0, kind: down}'");
    if (list->count > RW_MAX_FAULTS)
        return rw_fail_at(diag, list->where, "over the limit of %d faults", RW_MAX_FAULTS);
    rw_fault_settings *s = *settings = rw_arena_take(arena, list->count * sizeof *s);
    if (!s)
        return rw_fail_memory(diag);
    for (const rw_node *node = list->first; node; node = node->next, s++) {
        RW_TRY(rw_section_read(&s->section, &rw_fault_keys, s, node, node->where, arena, diag));
        RW_TRY(add_fault(s, fabric, faults, diag));
    }
    rw_faults_sort(faults);
    return RW_OK;
}
