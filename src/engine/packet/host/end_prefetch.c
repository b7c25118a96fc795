/* An arrival passes three stages, and each follows only the pointers that the one before fetched.
 * They are its entry in a table, the end that this holds, and the end's own lists. */
#include "engine/packet/host/end_prefetch.h"

#include "base/clones.h"
#include "base/select.h"

enum { LISTS_AHEAD = 4, ENDS_AHEAD = 2 * LISTS_AHEAD, ENTRIES_AHEAD = 3 * LISTS_AHEAD };

/* The table that holds the end of a packet's connection, and its key there. */
RW_HOT const rw_map *table_for(const rw_host_group *host_group, const rw_packet *packet,
                               uint64_t *key) {
    bool is_answer = rw_is_for_sender(&packet->header);
    *key = rw_connection_key(rw_select(is_answer, packet->to, packet->from),
                             packet->header.connection);
    const rw_map *tables[] = {&host_group->responders, &host_group->queue_pairs};
    return tables[is_answer];
}

RW_HOT const void *find_end(const rw_host_group *host_group, const rw_packet *packet) {
    uint64_t key = 0;
    const rw_map *table = table_for(host_group, packet, &key);
    const rw_map_entry *entry = rw_map_find(table, key);
    return entry ? entry->pointer : NULL;
}

RW_HOT void fetch_entry(const rw_host_group *host_group, const rw_packet *packet) {
    uint64_t key = 0;
    const rw_map *table = table_for(host_group, packet, &key);
    rw_prefetch(table->entries + rw_map_home(table, key), 1);
}

RW_HOT void fetch_end(const rw_host_group *host_group, const rw_packet *packet) {
    const void *end = find_end(host_group, packet);
    if (!end)
        return;
    if (rw_is_for_sender(&packet->header)) {
        rw_prefetch_object(end, RW_USUAL_PAIR_BYTES);
    } else {
        rw_prefetch_object(end, sizeof(rw_responder));
        if (packet->header.payload)
            rw_partition_prefetch_data(host_group->partition, packet->header.message);
    }
}

RW_HOT void fetch_lists(const rw_host_group *host_group, const rw_packet *packet) {
    const void *end = find_end(host_group, packet);
    if (!end)
        return;
    if (!rw_is_for_sender(&packet->header)) {
        rw_prefetch(((const rw_responder *)end)->receiver.held.items, 1);
        return;
    }
    const rw_queue_pair *pair = end;
    rw_sender_prefetch_answered(&pair->sender, &packet->header);
    rw_prefetch(pair->connection, 1);
}

void rw_prefetch_first_ends(const rw_host_group *host_group, const rw_arrival *arrivals,
                            uint32_t count) {
    for (uint32_t i = 0; i < RW_MIN(count, ENTRIES_AHEAD); i++)
        fetch_entry(host_group, arrivals[i].packet);
    for (uint32_t i = 0; i < RW_MIN(count, ENDS_AHEAD); i++)
        fetch_end(host_group, arrivals[i].packet);
    for (uint32_t i = 0; i < RW_MIN(count, LISTS_AHEAD); i++)
        fetch_lists(host_group, arrivals[i].packet);
}

void rw_prefetch_later_ends(const rw_host_group *host_group, const rw_arrival *arrivals,
                            uint32_t count) {
    if (count > ENTRIES_AHEAD)
        fetch_entry(host_group, arrivals[ENTRIES_AHEAD].packet);
    if (count > ENDS_AHEAD)
        fetch_end(host_group, arrivals[ENDS_AHEAD].packet);
    if (count > LISTS_AHEAD)
        fetch_lists(host_group, arrivals[LISTS_AHEAD].packet);
}

void rw_prefetch_next_timer(const rw_host_group *host_group) {
    const rw_heap *timers = &host_group->sender_timers;
    if (rw_heap_earliest(timers) >= host_group->worker->calendar.until)
        return;
    rw_prefetch_object(rw_find_queue_pair(host_group, rw_timer_subject_of(timers->items->value)),
                       RW_USUAL_PAIR_BYTES);
}

__attribute__((noinline)) void rw_prefetch_ready_pairs(const rw_nic_port *port) {
    assert(port->ready.count > RW_MANY_READY);
    const rw_queue_pair *nearer = *RW_RING_AT(&port->ready, rw_queue_pair *, RW_MANY_READY / 4);
    rw_prefetch_object(*RW_RING_AT(&port->ready, rw_queue_pair *, RW_MANY_READY / 2),
                       RW_USUAL_PAIR_BYTES);
    rw_sender_prefetch_next(&nearer->sender);
}
