#include "scenario/record_keys.h"

#include "fabric/custom.h"

/* What a key can need to have an effect. `traits` has the words for each, for the warning. */
enum { ENABLED = 1 << 0, CAPTURES = 1 << 1 };
static const char *const traits[] = {"'enabled: true'", "a link to capture"};

#define AT(field) offsetof(rw_record_settings, field)

static const rw_key keys[] = {
    {"enabled", RW_KEY_FLAG, AT(options.enabled), .fallback = "true",
     .help = "Whether `--out` records time series, the flows that shared each link, and the ranks' "
             "timelines. The other keys here need it"},
    {"flows", RW_KEY_NODE, AT(flows), .needs = ENABLED,
     .help = "A list of [from, to], by GPU number. The paths of these flows are recorded hop by "
             "hop, and their senders' window, rate and round trip over time"},
    {"links", RW_KEY_NODE, AT(links), .needs = ENABLED,
     .help = "A list of [a, b], by device name. Each of these links gets its own time series. By "
             "default all do, if the fabric has at most 64 cables"},
    {"capture", RW_KEY_NODE, AT(capture), .needs = ENABLED,
     .help = "[a, b]: the cable whose frames, in both directions, are written to capture.pcap. Of "
             "parallel cables, it is the first"},
    {"capture_from", RW_KEY_TIME, AT(options.capture_from), 0, RW_DAY, .fallback = "0",
     .needs = ENABLED | CAPTURES, .help = "When the capture begins, from the start of the run"},
    {"capture_frames", RW_KEY_COUNT, AT(options.capture_frames), 1, 1 << 20, .fallback = "10000",
     .needs = ENABLED | CAPTURES, .help = "The capture ends after this many frames"},
};

const rw_key_table rw_record_keys = {"record", keys, RW_LENGTH(keys), traits};

static bool is_pair(const rw_node *node) {
    return node->kind == RW_LIST && node->count == 2 && node->first->kind == RW_SCALAR &&
           node->first->next->kind == RW_SCALAR;
}

static bool is_given(const rw_node *node) {
    return node && !rw_node_is_empty(node);
}

/* For a link [a, b], finds the first port of a whose cable leads to b. */
static rw_status find_link(const rw_node *link, const rw_fabric *fabric, uint32_t *port,
                           rw_diag *diag) {
    rw_named_link named;
    if (!is_pair(link))
        return rw_fail_at(diag, link->where, "write a link as [a, b], as in [leaf0, spine0]");
    RW_TRY(rw_link_named(fabric, link->first->text, link->first->next->text, link->where, &named,
                         diag));
    uint32_t from = named.devices[0];
    for (*port = fabric->first_port[from]; *port < fabric->first_port[from + 1]; ++*port)
        if (rw_peer_device(fabric, *port) == named.devices[1] &&
            (named.cable == RW_NONE || fabric->ports[*port].cable == named.cable))
            return RW_OK;
    return rw_fail_at(diag, link->where,
                      "no cable joins %.60s and %.60s; links.csv lists those that do",
                      link->first->text, link->first->next->text);
}

static bool is_charted(const rw_record_settings *s, uint32_t port) {
    for (uint32_t i = 0; i < s->options.charted_count; i++)
        if (s->options.charted[i] == port)
            return true;
    return false;
}

static rw_status chart_link(rw_record_settings *s, const rw_node *link, const rw_fabric *fabric,
                            rw_diag *diag) {
    uint32_t first;
    RW_TRY(find_link(link, fabric, &first, diag));
    uint32_t end = fabric->first_port[fabric->ports[first].device + 1];
    for (uint32_t port = first; port < end; port++) {
        if (rw_peer_device(fabric, port) != rw_peer_device(fabric, first) || is_charted(s, port))
            continue;
        if (s->options.charted_count == RW_MAX_CHARTED)
            return rw_fail_at(diag, link->where, "links is over the limit of %d cables",
                              RW_MAX_CHARTED / 2);
        s->options.charted[s->options.charted_count++] = port;
        s->options.charted[s->options.charted_count++] = fabric->ports[port].peer;
    }
    return RW_OK;
}

static rw_status read_links(rw_record_settings *s, const rw_fabric *fabric, rw_diag *diag) {
    if (!s->links && rw_port_count(fabric) <= RW_MAX_CHARTED)
        for (; s->options.charted_count < rw_port_count(fabric); s->options.charted_count++)
            s->options.charted[s->options.charted_count] = s->options.charted_count;
    if (!is_given(s->links))
        return RW_OK;
    if (s->links->kind != RW_LIST || is_pair(s->links))
        return rw_fail_at(diag, s->links->where, "links must be a list, as in [[leaf0, spine0]]");
    for (const rw_node *link = s->links->first; link; link = link->next)
        RW_TRY(chart_link(s, link, fabric, diag));
    return RW_OK;
}

static rw_status read_gpu(const rw_node *node, const rw_fabric *fabric, uint32_t *gpu,
                          rw_diag *diag) {
    uint64_t number = rw_gpu_named(node->text);
    if (number >= fabric->gpus)
        RW_TRY(rw_read_quantity(node, "a GPU", RW_COUNT, 0, fabric->gpus - 1, &number, diag));
    *gpu = (uint32_t)number;
    return RW_OK;
}

static rw_status read_flows(rw_record_settings *s, const rw_fabric *fabric, rw_diag *diag) {
    static const char *const shape = "flows must be a list of [from, to], as in [[0, 8]]";
    if (!is_given(s->flows))
        return RW_OK;
    if (s->flows->kind != RW_LIST)
        return rw_fail_at(diag, s->flows->where, "%s", shape);
    if (s->flows->count > RW_MAX_FOLLOWED)
        return rw_fail_at(diag, s->flows->where, "flows is over the limit of %d", RW_MAX_FOLLOWED);
    for (const rw_node *pair = s->flows->first; pair; pair = pair->next) {
        rw_followed_flow *flow = &s->options.followed[s->options.followed_count++];
        if (!is_pair(pair))
            return rw_fail_at(diag, pair->where, "%s", shape);
        flow->where = pair->where;
        RW_TRY(read_gpu(pair->first, fabric, &flow->from, diag));
        RW_TRY(read_gpu(pair->first->next, fabric, &flow->to, diag));
    }
    return RW_OK;
}

rw_status rw_read_record(const rw_node *map, rw_where where, const rw_fabric *fabric,
                         rw_record_settings *s, rw_arena *arena, rw_diag *diag) {
    RW_TRY(rw_section_read(&s->section, &rw_record_keys, s, map, where, arena, diag));
    rw_section_settle(&s->section,
                      (s->options.enabled ? ENABLED : 0U) | (is_given(s->capture) ? CAPTURES : 0U),
                      diag);
    s->options.captured = RW_NONE;
    s->options.where = s->section.where;
    s->options.capture_where = rw_where_given(&s->section, "capture");
    if (!s->options.enabled)
        return RW_OK;
    RW_TRY(read_flows(s, fabric, diag));
    RW_TRY(read_links(s, fabric, diag));
    return is_given(s->capture) ? find_link(s->capture, fabric, &s->options.captured, diag) : RW_OK;
}
