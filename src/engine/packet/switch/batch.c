/* During a batch, a queue also holds packets whose time has not yet come, and `data_bytes` and
 * `control_packets` count them. The buffer is below 2^31 bytes, so 32 bits hold any sum of bytes.
 * Every rule here has its twin in queues.h, and tests/engine/packet/test_batches.c compares them.
 */
#include "engine/packet/switch/batch.h"

#include "base/select.h"
#include "engine/packet/switch/queues.h"
#include "engine/packet/switch/routing.h"

/* The prefetcher has fetched about this many packets of each queue. */
enum { PREFETCHED_DEPTH = 2 };

/* How a port puts packets on its cable. The last way serves any port. */
typedef enum { DIRECTLY, WITH_HOP_RECORDS, BY_SLOW_PATH } sending;

static void note_all_joined(rw_switch_port *port) {
    port->last_joined = port->data.tail & -(uint32_t)(port->data.head != 0);
}

bool rw_batch_begin(rw_switch_node *node, rw_worker *worker, uint32_t count) {
    uint32_t packet = worker->model->network.switching.packet, most_control = 0;
    bool has_full_queue = false; /* A batch would be right even then, but slow. */
    assert(node->is_plain && count > 0);
    for (rw_switch_port *port = node->ports, *end = port + node->port_count; port < end; port++) {
        note_all_joined(port);
        most_control = RW_MAX(most_control, port->control_packets);
        has_full_queue |= port->data_bytes + packet > port->tx.kind->queue_limit;
    }
    uint64_t control_bytes = ((uint64_t)most_control + count) * worker->header;
    if (has_full_queue || control_bytes / CONTROL_QUEUE_FACTOR >= node->least_queue_limit ||
        !rw_buffer_is_ample(&node->buffer, (int64_t)count * packet))
        return false;
    while (worker->waiting.vacant_count < count && !worker->out_of_memory)
        worker->out_of_memory = !rw_packet_pool_grow(&worker->waiting);
    return !worker->out_of_memory;
}

/* Sending. */

/* Follows a queue from `index` to the first packet that arrives at `now` or later. Seldom do more
 * than two arrive between two departures, so two steps are made without a branch. */
RW_HOT uint32_t first_to_come(const rw_queued_packet *pool, uint32_t index, rw_time now) {
    for (int step = 0; step < 2; step++)
        index = rw_select(pool[index].since < now, pool[index].next, index);
    while (__builtin_expect(pool[index].since < now, 0))
        index = pool[index].next;
    return index;
}

/* Whether the first control packet goes before the first data packet, which could leave at
 * `data_start`. Within one picosecond a departure comes first, and arrivals keep their order. */
RW_HOT bool control_goes_first(const rw_worker *worker, const rw_switch_port *port,
                               const rw_queued_packet *control, const rw_queued_packet *data,
                               rw_time data_start) {
    if (control->since > data_start)
        return false;
    if (__builtin_expect(control->since == data_start, 0))
        return data->since == data_start && control->packet.offset < data->packet.offset;
    return port->control_streak < worker->model->network.switching.packet;
}

/* Marks as rw_should_mark does, but without a branch. `behind` is over the marker's `low`. Returns
 * the packet's new flags. */
RW_HOT uint8_t draw_mark(rw_worker *worker, rw_switch_port *port, const rw_header *header,
                         int64_t behind, rw_time now) {
    const rw_marker *marker = &port->tx.kind->marker;
    rw_rng rng = mark_stream(worker, &port->tx, now);
    unsigned marks = (uint64_t)behind > marker->high;
    marks |= rw_rng_unit(&rng) < rw_marking_chance(marker, (uint64_t)behind);
    marks &= header->kind == RW_DATA;
    marks &= !(header->flags & RW_MARKED);
    count_marks(worker, port, marks);
    return (uint8_t)(header->flags | marks * RW_MARKED);
}

/* The slow path reads the port's `data_bytes`, which must then be only those `behind` the packet.
 */
static __attribute__((noinline)) void transmit_slowly(rw_worker *worker, rw_switch_port *port,
                                                      const rw_packet *packet, int64_t behind,
                                                      rw_time now) {
    uint64_t all = port->data_bytes;
    port->data_bytes = (uint64_t)RW_MAX(behind, 0);
    rw_transmit(worker, &port->tx, packet, now);
    port->data_bytes = all;
}

/* A port while it sends. This is a local variable, and most of it stays in registers. */
typedef struct {
    rw_worker *worker;
    rw_switch_port *port;
    sending way;
    rw_outlet outlet;
    uint32_t number;        /* The port's, with hop records. */
    int64_t never_marked;   /* The longest queue that marks nothing. */
    rw_queued_packet *pool; /* The worker's, as is the top of its stack of vacant items. */
    uint32_t *vacant;
    rw_queued_packet *data, *control; /* The first of each queue, or item 0. */
    uint32_t coming; /* No data packet from this one on is known to have arrived. */
    uint32_t sent;   /* Bytes of data. */
} departures;

/* Frees the first packet of a queue, and returns the next. The freed one stays readable. */
RW_HOT rw_queued_packet *pop(departures *d, rw_queue *queue, const rw_queued_packet *first) {
    *d->vacant++ = queue->head;
    queue->head = first->next;
    return d->pool + queue->head;
}

/* Returns the bytes in the data queue just before `now`. */
RW_HOT uint32_t queued_before(departures *d, rw_time now) {
    d->coming = first_to_come(d->pool, d->coming, now);
    return d->pool[d->coming].bytes_ahead - d->sent;
}

RW_HOT void send_control(departures *d, rw_time now) {
    rw_switch_port *port = d->port;
    const rw_packet *packet = &d->control->packet;
    assert(port->control_packets > 0 && !packet->header.payload);
    port->control_streak += d->worker->header & -(uint32_t)(d->data->since < now);
    port->control_packets--;
    if (d->way != DIRECTLY && port->tx.kind->slow_kinds >> packet->header.kind & 1)
        transmit_slowly(d->worker, port, packet, queued_before(d, now), now);
    else
        rw_outlet_send(d->worker, &port->tx, &d->outlet, packet, d->worker->header, now);
    d->control = pop(d, &port->control, d->control);
}

/* A packet that finds the port idle was never in the queue, so `behind` is negative for it. The
 * quick ways change only the packet's copy: to read a packet just after a write to part of it would
 * stall the processor. */
RW_HOT void send_data(departures *d, rw_time now) {
    rw_worker *worker = d->worker;
    rw_switch_port *port = d->port;
    rw_packet *packet = &d->data->packet;
    uint32_t bytes = rw_packet_bytes(worker, packet), tag = packet->header.tag;
    uint64_t queued = queued_before(d, now);
    int64_t behind = (int64_t)queued - bytes;
    d->sent += bytes;
    port->max_queue = RW_MAX(port->max_queue, queued);
    port->queue_area += (double)(now - d->data->since) * (int32_t)bytes;
    port->control_streak = 0;
    if (d->way == WITH_HOP_RECORDS && packet->header.kind == RW_DATA)
        tag = rw_record_hop(worker, &port->tx, d->number, tag, (uint64_t)RW_MAX(behind, 0), now);
    rw_packet *leaving = d->way == BY_SLOW_PATH
                             ? packet
                             : rw_outlet_send(worker, &port->tx, &d->outlet, packet, bytes, now);
    if (d->way == WITH_HOP_RECORDS)
        leaving->header.tag = tag;
    if (behind > d->never_marked)
        leaving->header.flags = draw_mark(worker, port, &packet->header, behind, now);
    if (d->way == BY_SLOW_PATH)
        transmit_slowly(worker, port, packet, behind, now);
    d->data = pop(d, &port->data, d->data);
}

/* Sends the port's packets that start to leave by `until`, which is not before its last arrival. */
RW_HOT void send_due(rw_worker *worker, rw_switch_port *port, sending way, rw_time until) {
    rw_packet_pool *waiting = &worker->waiting;
    departures d = {
        .worker = worker,
        .port = port,
        .way = way,
        .outlet = rw_outlet_of(worker, &port->tx),
        .number = way == WITH_HOP_RECORDS ? rw_port_number(worker, &port->tx) : RW_NONE,
        .never_marked = (int64_t)RW_MIN(port->tx.kind->marker.low, INT32_MAX),
        .pool = waiting->items,
        .vacant = waiting->vacant + waiting->vacant_count,
        .data = waiting->items + port->data.head,
        .control = waiting->items + port->control.head,
        .coming = rw_select(port->last_joined, port->last_joined, port->data.head),
    };
    d.pool->bytes_ahead = (uint32_t)port->data_bytes; /* Item 0 stands behind the last packet. */
    while (RW_MAX(port->tx.free_at, RW_MIN(d.data->since, d.control->since)) <= until) {
        rw_time data_start = RW_MAX(port->tx.free_at, d.data->since);
        if (control_goes_first(worker, port, d.control, d.data, data_start))
            send_control(&d, RW_MAX(port->tx.free_at, d.control->since));
        else
            send_data(&d, data_start);
    }
    assert(d.sent <= port->data_bytes);
    waiting->vacant_count = (uint32_t)(d.vacant - waiting->vacant);
    port->data_bytes -= d.sent;
    port->max_queue = RW_MAX(port->max_queue, port->data_bytes);
}

static RW_CLONED void send_due_with_records(rw_worker *worker, rw_switch_port *port,
                                            rw_time until) {
    send_due(worker, port, WITH_HOP_RECORDS, until);
}

static RW_CLONED void send_due_slowly(rw_worker *worker, rw_switch_port *port, rw_time until) {
    send_due(worker, port, BY_SLOW_PATH, until);
}

/* Lists the ports that still hold packets, and brings the buffer up to date. Returns when the first
 * of them sends. */
RW_HOT rw_time take_stock(rw_switch_node *node) {
    uint64_t next = RW_NEVER, held = 0;
    uint32_t active = 0;
    for (uint32_t i = 0; i < node->port_count; i++) {
        rw_switch_port *port = &node->ports[i];
        bool is_active = port->tx.active = port->data.head | port->control.head;
        uint64_t due = (uint64_t)port->tx.free_at | ((uint64_t)is_active - 1);
        held += port->data_bytes;
        next = RW_MIN(next, due);
        node->active_ports[active] = i;
        active += is_active;
    }
    node->active_count = active;
    node->buffer.free = node->buffer.shared - (int64_t)held;
    return (rw_time)next;
}

/* A packet for another worker takes its hop records along, so they must be written by the slow
 * path, before it is posted. */
RW_CLONED rw_time rw_batch_finish(rw_switch_node *node, rw_worker *worker) {
    rw_time last = worker->calendar.start + worker->calendar.width - 1;
    for (rw_switch_port *port = node->ports; port < node->ports + node->port_count; port++)
        if (__builtin_expect(!port->tx.kind->slow_kinds, 1))
            send_due(worker, port, DIRECTLY, last);
        else if (port->tx.kind->only_records_hops && !(port->tx.peer_node >> RW_NODE_BITS))
            send_due_with_records(worker, port, last);
        else
            send_due_slowly(worker, port, last);
    return take_stock(node);
}

/* Appending. */

/* Appends the arrivals from `i` up to `end`, and stops at one that has no route or may find its
 * queue full. Returns where it stopped. */
RW_HOT uint32_t append_some(rw_worker *worker, const rw_arrival *arrivals, uint32_t i,
                            uint32_t end) {
    rw_queued_packet *pool = worker->waiting.items;
    const uint32_t *vacant = worker->waiting.vacant + worker->waiting.vacant_count;
    rw_time start = worker->calendar.start;
    assert(end - i <= worker->waiting.vacant_count);
    for (uint32_t header = worker->header; i < end; i++) {
        const rw_packet *packet = arrivals[i].packet;
        rw_switch_port *port = arrivals[i].egress;
        if (__builtin_expect(!port, 0))
            break;
        size_t is_control = rw_is_control(&packet->header);
        uint64_t ahead = port->data_bytes;
        uint64_t queued = ahead + ((packet->header.payload + header) & (is_control - 1));
        if (__builtin_expect(queued > port->tx.kind->queue_limit, 0))
            break;
        port->data_bytes = queued;
        port->control_packets += (uint32_t)is_control;
        uint32_t index = *--vacant;
        rw_queued_packet *w = pool + index;
        w->packet = *packet;
        w->since = start + packet->offset;
        w->packet.offset = i; /* Its place among the arrivals, for control_goes_first. */
        w->next = 0;
        w->bytes_ahead = (uint32_t)ahead;
        rw_queue_append(pool, &port->queues[is_control].head, &port->queues[is_control].tail,
                        index);
    }
    worker->waiting.vacant_count = (uint32_t)(vacant - worker->waiting.vacant);
    return i;
}

/* Catches the arrival's port up, and forwards it as outside a batch. */
static __attribute__((noinline)) void forward_alone(rw_switch_node *node, rw_worker *worker,
                                                    const rw_arrival *arrival) {
    const rw_switch_context ctx = context_of(node, worker, &ctx);
    rw_switch_port *port = arrival->egress;
    rw_time now = worker->calendar.start + arrival->packet->offset;
    if (port)
        send_due_slowly(worker, port, now);
    forward(&ctx, port, arrival->packet, false, now);
    if (port)
        note_all_joined(port);
}

/* The more packets arrive, the more will leave. So the arrivals are taken in parts, and between
 * those the queues are prefetched further. */
RW_CLONED void rw_batch_add(rw_switch_node *node, rw_worker *worker, const rw_arrival *arrivals,
                            uint32_t count) {
    bool has_records = worker->model->network.switching.signal == RW_HOP_RECORDS;
    for (uint32_t done = 0; done < count;) {
        uint32_t end = RW_MIN(done + node->port_count, count);
        if (done >= PREFETCHED_DEPTH * node->port_count)
            rw_prefetch_deeper(node, worker);
        for (uint32_t i = done; has_records && i < end; i++)
            rw_prefetch_hop_record(worker, arrivals[i].packet);
        for (; (done = append_some(worker, arrivals, done, end)) < end; done++)
            forward_alone(node, worker, &arrivals[done]);
    }
}
