/* Prefetching is a pipeline. A node enters it when a few nodes are ahead of it, and moves on one
 * stage as each of them runs. `turns` is how many are still ahead. A stage follows only the
 * pointers that the stage before it fetched, so it never waits for memory itself. */
#include "engine/packet/core/prefetcher.h"

#include "base/clones.h"
#include "engine/packet/switch/gse.h"

enum {
    INBOXES_AHEAD = 5,
    HOST_STAGES = 4,
    SWITCH_STAGES = 7,
    TWO_LINES = 2 * RW_CACHE_LINE,
    HOST_PACKETS = 256,
    SWITCH_PACKETS = 16,
    FIRST_PACKETS = 8,
    PACKETS_AT_ONCE = 8,
    SMALL_MAP = 8,
    FEW_HELD_WORDS = 4,
};

enum { SMALL_PORTS = 1024, MIDDLING_PORTS = 16384, CACHED_WORK = 2048, LITTLE_WORK = 8192 };

static void fetch_map(const rw_map *map) {
    if (map->count > 1) /* A NIC remembers the only one. */
        rw_prefetch_object(map->entries, RW_MIN(map->capacity, SMALL_MAP) * sizeof *map->entries);
}

static void fetch_for_arrivals(const rw_host_group *host_group, const rw_inbox *inbox) {
    const rw_header *data = NULL, *answer = NULL;
    for (uint32_t i = 0; i < RW_MIN(inbox->count, FIRST_PACKETS); i++) {
        const rw_header *header = &inbox->items[i].header;
        data = header->payload ? header : data;
        answer = header->kind == RW_ACK || header->kind == RW_NACK ? header : answer;
    }
    if (data)
        rw_partition_prefetch_data(host_group->partition, data->message);
    if (answer && host_group->last_pair)
        rw_sender_prefetch_for_answer(&host_group->last_pair->sender, answer);
}

/* Hosts read the records that ACKs bring back. */
RW_HOT void fetch_answers_records(const rw_worker *worker, const rw_inbox *inbox,
                                  rw_line_list *list) {
    for (uint32_t i = 0; i < RW_MIN(inbox->count, HOST_PACKETS); i++) {
        const rw_header *header = &inbox->items[i].header;
        rw_prefetch_later(list, rw_hops_at(&worker->hop_records, header->tag), TWO_LINES);
        list->end -= (size_t)2 * !rw_is_for_sender(header); /* A branch would be mispredicted. */
    }
}

RW_HOT void fetch_pair(const rw_queue_pair *pair, int stage, rw_line_list *list) {
    if (stage == 3)
        rw_prefetch_object_later(list, pair, RW_USUAL_PAIR_BYTES);
    else if (pair)
        rw_sender_prefetch(&pair->sender, list);
}

RW_HOT void fetch_responder(const rw_responder *responder, int stage, rw_line_list *list) {
    if (stage == 3)
        rw_prefetch_object_later(list, responder, sizeof *responder);
    else if (responder)
        rw_prefetch_object_later(list, responder->receiver.held.items,
                                 FEW_HELD_WORDS * sizeof(uint64_t));
}

/* A host with a few connections' ends, and more packets than that, will probably use them all. */
static bool uses_all(const rw_map *ends, uint32_t arrivals) {
    return ends->count > 1 && ends->capacity <= SMALL_MAP && 2 * ends->count <= arrivals;
}

RW_HOT void fetch_host_group(const rw_host_group *host_group, uint32_t arrivals, int stage,
                             rw_line_list *list) {
    if (stage == 1)
        rw_prefetch_object(host_group, sizeof *host_group);
    if (stage == 2) {
        fetch_map(&host_group->responders);
        fetch_map(&host_group->queue_pairs);
        rw_prefetch(host_group->partition, 1);
        if (host_group->timer_at < host_group->worker->calendar.until) {
            rw_prefetch(host_group->timers.items, TWO_LINES);
            rw_prefetch(host_group->sender_timers.items, TWO_LINES);
        }
        rw_prefetch_object(host_group->last_nic, sizeof(rw_nic));
        rw_prefetch_object(host_group->last_port, sizeof(rw_nic_port));
    }
    if (stage < 3)
        return;
    if (stage == 3 && host_group->last_port) {
        rw_prefetch(host_group->last_port->ready.items, 1);
        rw_prefetch(host_group->last_nic->paced.items, 1);
    }
    /* A connection of several queue pairs hands out pieces after each ACK. */
    if (stage == 4 && host_group->queue_pairs.count > 1 && host_group->last_pair) {
        rw_prefetch(host_group->last_pair->connection, 1);
        rw_prefetch_object(rw_transfer_at(host_group, 1), sizeof(rw_transfer));
    }
    const void *ends[SMALL_MAP];
    if (!uses_all(&host_group->queue_pairs, arrivals))
        fetch_pair(host_group->last_pair, stage, NULL);
    else
        for (uint32_t left = rw_map_pointers(&host_group->queue_pairs, ends); left--;)
            fetch_pair(ends[left], stage, list);
    if (!uses_all(&host_group->responders, arrivals))
        fetch_responder(host_group->last_responder, stage, NULL);
    else
        for (uint32_t left = rw_map_pointers(&host_group->responders, ends); left--;)
            fetch_responder(ends[left], stage, list);
}

/* Starts on the queues, for rw_prefetch_deeper to go on. */
RW_HOT void fetch_queue_ends(const rw_worker *worker, const rw_switch_node *node) {
    for (uint32_t i = 0; i < node->active_count; i++) {
        const rw_switch_port *port = &node->ports[node->active_ports[i]];
        node->prefetched[i] = port->data.head;
        rw_prefetch(rw_queued_at(worker, port->data.head), 1);
        rw_prefetch(rw_queued_at(worker, port->control.head), 1);
        rw_prefetch(rw_queued_at(worker, port->data.tail), 1);
    }
}

/* Returns the inbox of the port's neighbour, `ahead` windows after its next. For another worker's
 * node it returns some unrelated inbox, which is harmless to prefetch. */
static const rw_inbox *inbox_across(const rw_calendar *calendar, const rw_switch_port *port,
                                    uint32_t ahead) {
    uint32_t peer = port->tx.peer_node & ((1U << RW_NODE_BITS) - 1);
    return rw_calendar_inboxes(calendar, RW_MIN(peer, calendar->nodes - 1)) +
           ((calendar->next_inbox + ahead) & calendar->inbox_mask);
}

/* Prefetches the ends of the inboxes that the switch about to run will append to. */
static void fetch_inbox_ends(const rw_calendar *calendar, const rw_switch_node *node,
                             uint32_t arrivals) {
    if (!rw_uses_most_ports(node, arrivals))
        return;
    for (uint32_t i = 0; i < node->port_count; i++)
        for (uint32_t ahead = 0; ahead < 2; ahead++) {
            const rw_inbox *inbox = inbox_across(calendar, &node->ports[i], ahead);
            rw_prefetch(inbox->items + inbox->count, 2 * sizeof(rw_packet));
        }
}

RW_HOT void fetch_ports(const rw_switch_node *node, uint32_t arrivals) {
    rw_prefetch_object(node->prefetched, TWO_LINES);
    if (node->gse)
        rw_prefetch_object(node->gse, sizeof *node->gse);
    if (rw_uses_most_ports(node, arrivals))
        rw_prefetch(node->ports, node->port_count * sizeof *node->ports);
    else /* Most packets will find their port idle. */
        for (uint32_t i = 0; node->port_count <= RW_FEW_PORTS / 2 && i < node->port_count; i++)
            rw_prefetch(&node->ports[i], 1);
}

/* The last two stages of any node. */
RW_HOT void fetch_packets(rw_shard *shard, uint32_t node, bool is_host, int turns,
                          rw_line_list *list) {
    const rw_worker *worker = &shard->worker;
    const rw_inbox *inbox = rw_calendar_inbox(&worker->calendar, node);
    /* The rest of a switch's inbox is fetched while the one before it is routed. */
    uint32_t most = is_host ? HOST_PACKETS : SWITCH_PACKETS;
    if (turns == 2) /* Whole groups of lines make the loop's end easier to predict. */
        for (uint32_t i = 0; i < RW_MIN(inbox->count, most); i += PACKETS_AT_ONCE)
            rw_prefetch(inbox->items + i, PACKETS_AT_ONCE * sizeof(rw_packet));
    if (turns == 1 && is_host)
        fetch_for_arrivals(&shard->host_groups[node], inbox);
    if (turns != 1 || worker->model->network.switching.signal != RW_HOP_RECORDS)
        return;
    if (is_host)
        fetch_answers_records(worker, inbox, list);
    else if (inbox->count <= most) /* A switch with more arrivals fetches its own. */
        for (uint32_t i = 0; i < inbox->count; i++)
            rw_prefetch_hop_record(worker, &inbox->items[i]);
}

rw_line_list rw_prefetch_host_groups(rw_shard *shard, const uint32_t *due, uint32_t count,
                                     const void **lines) {
    rw_line_list list = {lines, lines};
    const rw_calendar *calendar = &shard->worker.calendar;
#pragma GCC unroll 4
    for (int turns = HOST_STAGES; turns > 0; turns--) {
        if ((uint32_t)turns >= count)
            continue;
        if (turns == HOST_STAGES)
            rw_prefetch(rw_calendar_inbox(calendar, due[turns]), 1);
        uint32_t arrivals = turns <= 2 ? rw_calendar_inbox(calendar, due[turns])->count : 0;
        fetch_host_group(&shard->host_groups[due[turns]], arrivals, HOST_STAGES + 1 - turns, &list);
        if (turns <= 2)
            fetch_packets(shard, due[turns], true, turns, &list);
    }
    assert(list.end + RW_LINES_AT_ONCE <= lines + RW_HOST_LINES);
    if (list.end > lines)
        memset(list.end, 0, RW_LINES_AT_ONCE * sizeof *list.end);
    return list;
}

RW_HOT void fetch_switch(rw_shard *shard, uint32_t number, int turns) {
    const rw_worker *worker = &shard->worker;
    const rw_calendar *calendar = &worker->calendar;
    const rw_switch_node *node = rw_shard_switch(shard, number);
    if (turns == SWITCH_STAGES) {
        rw_prefetch(rw_calendar_inbox(calendar, number), 1);
        rw_prefetch_object(node, sizeof *node);
        return;
    }
    uint32_t arrivals = rw_calendar_inbox(calendar, number)->count;
    bool is_busy = rw_uses_most_ports(node, arrivals);
    if (turns == SWITCH_STAGES - 1)
        fetch_ports(node, arrivals);
    else if (turns == SWITCH_STAGES - 2)
        fetch_queue_ends(worker, node);
    else if (is_busy ? turns % 2 == 0 : turns == 1)
        rw_prefetch_deeper(node, worker);
    if (turns <= 3 && node->gse)
        rw_gse_prefetch(node->gse, worker, arrivals, 3 - turns);
    if (turns == 1 || turns == 2)
        fetch_packets(shard, number, false, turns, NULL);
    if (turns == 0 && rw_port_count(&worker->model->fabric) > MIDDLING_PORTS)
        fetch_inbox_ends(calendar, node, arrivals);
}

void rw_prefetch_switches(rw_shard *shard, const uint32_t *due, uint32_t count) {
#pragma GCC unroll 8
    for (int turns = SWITCH_STAGES; turns >= 0; turns--)
        if ((uint32_t)turns < count)
            fetch_switch(shard, due[turns], turns);
}

void rw_prefetch_inboxes(const rw_shard *shard, const uint32_t *due, uint32_t count) {
    if (count <= INBOXES_AHEAD)
        return;
    rw_prefetch(rw_calendar_inbox(&shard->worker.calendar, due[INBOXES_AHEAD])->items, 1);
    rw_prefetch(rw_shard_switch(shard, due[INBOXES_AHEAD]), TWO_LINES);
}

rw_prefetching rw_choose_prefetching(const rw_fabric *fabric, uint64_t work) {
    if (rw_port_count(fabric) <= SMALL_PORTS)
        return work < CACHED_WORK ? RW_PREFETCH_NOTHING : RW_PREFETCH_ALL;
    return rw_port_count(fabric) <= MIDDLING_PORTS && work < LITTLE_WORK ? RW_PREFETCH_LITTLE
                                                                         : RW_PREFETCH_ALL;
}
