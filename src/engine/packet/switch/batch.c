/* The buffer is below 2^31 bytes, so 32 bits hold any sum of bytes. Every rule here has its twin in
 * queues.h, and tests/engine/packet/test_batches.c compares them. */
#include "engine/packet/switch/batch.h"

#include "base/select.h"
#include "engine/packet/switch/queues.h"

/* The prefetcher has fetched about this many packets of each queue. */
enum { PREFETCHED_DEPTH = 2, LEAST_PART = 48 };

/* Listing. */

/* Copies a window's arrivals into the vacant items below `vacant`, and adds each to its queue's
 * intake. Returns false at one that has no route. */
RW_HOT bool list_some(rw_worker *worker, const rw_arrival *arrivals, size_t count, bool has_records,
                      const uint32_t *vacant) {
    rw_queued_packet *pool = worker->waiting.items;
    uint32_t header = worker->header;
    rw_time start = worker->calendar.start;
    for (const rw_arrival *a = arrivals; a < arrivals + count; a++) {
        const rw_packet *packet = a->packet;
        rw_switch_port *port = a->egress;
        if (__builtin_expect(!port, 0))
            return false;
        if (has_records)
            rw_prefetch_hop_record(worker, packet);
        rw_intake *intake = &port->intakes[rw_is_control(&packet->header)];
        uint32_t index = *--vacant, ahead = intake->bytes;
        rw_queued_packet *w = rw_pool_item(pool, index);
        uint32_t bytes = packet->header.payload + header;
        w->since = start + packet->offset;
        w->packet = *packet;
        w->packet.offset = (uint32_t)(uintptr_t)a; /* Its place, for control_goes_first. */
        w->next = 0; /* rw_prefetch_deeper may follow it before the next packet is listed. */
        w->bytes_ahead = ahead;
        intake->bytes = ahead + bytes;
        *intake->link = index;
        intake->link = &w->next;
    }
    return true;
}

/* The more packets arrive, the more will leave. So the arrivals are taken in parts, and between
 * those the queues are prefetched further. */
static RW_CLONED bool list_arrivals(rw_switch_node *node, rw_worker *worker,
                                    const rw_arrival *arrivals, uint32_t count) {
    const uint32_t *vacant = worker->waiting.vacant + worker->waiting.vacant_count;
    bool has_records = worker->model->network.switching.signal == RW_HOP_RECORDS;
    uint32_t most = node->active_count > 1 ? RW_MAX(PREFETCHED_DEPTH * node->port_count, LEAST_PART)
                                           : UINT32_MAX;
    for (uint32_t part; count; count -= part, arrivals += part, vacant -= part) {
        part = RW_MIN(count, most);
        if (count > LEAST_PART)
            rw_prefetch_deeper(node, worker);
        if (has_records ? !list_some(worker, arrivals, part, true, vacant)
                        : !list_some(worker, arrivals, part, false, vacant))
            return false;
    }
    return true;
}

/* Whether every queue would hold its intake even if it sent nothing. */
RW_HOT bool intakes_fit(const rw_switch_node *node, const rw_worker *worker) {
    int64_t rooms = 0; /* Negative if any room is. */
    for (const rw_switch_port *port = node->ports; port < node->ports + node->port_count; port++) {
        uint64_t control =
            (uint64_t)port->control_packets * worker->header + port->intakes[1].bytes;
        uint64_t data = port->data_bytes + port->intakes[0].bytes;
        uint64_t limit = RW_MIN(port->tx.kind->queue_limit, INT32_MAX);
        rooms |= (int64_t)(limit - data) | (int64_t)(limit - control);
    }
    return rooms >= 0;
}

/* Sending. */

/* How a port puts packets on its cable. The first two need a `quick_byte_time`, and a neighbour of
 * the same worker within the calendar's horizon. The last serves any port. */
typedef enum { UNKNOWN, DIRECTLY, WITH_HOP_RECORDS, BY_TRANSMIT, VARIOUSLY } sending;

/* What is the same for all ports. */
typedef struct {
    rw_worker *worker;
    rw_queued_packet *pool;
    uint32_t *vacant; /* The top of the pool's stack. */
    rw_time until;    /* The last picosecond in which a packet may start to leave. */
    rw_time origin;   /* The start of the neighbours' inbox 0, in its present turn. */
    uint64_t per_width;
    uint32_t width, inbox_mask;
    uint32_t header, packet; /* The bytes of a control packet, and of a full one. */
} batch;

/* A port while it sends. This is a local variable, and most of it stays in registers. */
typedef struct {
    rw_switch_port *port;
    sending way;
    rw_time free_at;
    rw_time lead;      /* Turns a time of leaving into one of arrival, from the `origin`. */
    rw_inbox *inboxes; /* The neighbour's. */
    uint32_t byte_time, peer_port;
    uint32_t number;      /* The port's, with hop records. */
    int32_t never_marked; /* The longest queue that marks nothing. */
    size_t data, control; /* The first of each queue, or 0. */
    size_t coming;        /* No data packet from this one on is known to have arrived. */
    int32_t left;         /* The bytes of data from before the batch, less all that it sent. */
    uint32_t controls;    /* Packets sent. */
    uint32_t streak;
    int32_t longest;
    double area;
} departures;

/* Puts an intake behind a queue, and returns the queue's first packet. */
RW_HOT uint32_t join_intake(const batch *b, rw_queue *queue, const rw_intake *intake) {
    *intake->link = 0;
    uint32_t first = intake->first, head = queue->head;
    rw_pool_item(b->pool, rw_select(head, queue->tail, 0))->next = first;
    size_t last = ((uintptr_t)intake->link - (uintptr_t)&b->pool->next) / RW_POOL_WORD;
    queue->tail = rw_select(first, (uint32_t)last, queue->tail);
    return rw_select(head, head, first);
}

/* Returns the bytes in the data queue just before `now`. Seldom do more than two packets arrive
 * between two departures, so two steps are made without a branch. */
RW_HOT int32_t queued_before(const batch *b, departures *d, rw_time now) {
    for (int step = 0; step < 2; step++) {
        const rw_queued_packet *w = rw_pool_item(b->pool, d->coming);
        d->coming = rw_select_word(w->since < now, w->next, d->coming);
    }
    while (__builtin_expect(rw_pool_item(b->pool, d->coming)->since < now, 0))
        d->coming = rw_pool_item(b->pool, d->coming)->next;
    return d->left + (int32_t)rw_pool_item(b->pool, d->coming)->bytes_ahead;
}

/* Whether the first control packet goes before the first data packet, which could leave at
 * `data_start`. Within one picosecond a departure comes first, and arrivals keep their order. */
RW_HOT bool control_goes_first(const batch *b, const departures *d, rw_time data_start) {
    const rw_queued_packet *control = rw_pool_item(b->pool, d->control),
                           *data = rw_pool_item(b->pool, d->data);
    if (control->since > data_start)
        return false;
    if (__builtin_expect(control->since == data_start, 0))
        return data->since == data_start &&
               (int32_t)(control->packet.offset - data->packet.offset) < 0;
    return __builtin_expect(d->streak < b->packet, 1);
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

/* The slow path reads the port's `data_bytes`, which must then be those `behind` the packet. */
RW_HOT void transmit(const batch *b, departures *d, const rw_packet *packet, int32_t behind,
                     rw_time now) {
    d->port->data_bytes = (uint64_t)RW_MAX(behind, 0);
    rw_transmit(b->worker, &d->port->tx, packet, now);
    d->free_at = d->port->tx.free_at;
}

/* Sends a packet in one of the quick ways, and returns the copy that will arrive. */
RW_HOT rw_packet *post(const batch *b, departures *d, const rw_packet *packet, uint32_t bytes,
                       rw_time now) {
    d->free_at = now + (rw_time)bytes * d->byte_time;
    uint64_t ahead = (uint64_t)(d->free_at + d->lead);
    uint32_t windows = (uint32_t)(ahead * b->per_width >> RW_RECIPROCAL_BITS);
    rw_packet *copy = rw_inbox_append(&b->worker->calendar, d->inboxes + (windows & b->inbox_mask));
    copy->offset = (uint32_t)ahead - windows * b->width;
    rw_copy_packet(copy, packet, d->peer_port);
    if (d->way == WITH_HOP_RECORDS)
        d->port->tx.sent_bytes += bytes;
    return copy;
}

RW_HOT void send_control(batch *b, departures *d) {
    const rw_queued_packet *w = rw_pool_item(b->pool, d->control);
    rw_time now = RW_MAX(d->free_at, w->since);
    assert(!w->packet.header.payload);
    d->streak += b->header & -(uint32_t)(rw_pool_item(b->pool, d->data)->since < now);
    d->controls++;
    if (d->way == BY_TRANSMIT)
        transmit(b, d, &w->packet, queued_before(b, d, now), now);
    else
        post(b, d, &w->packet, b->header, now);
    *b->vacant++ = (uint32_t)d->control;
    d->control = w->next;
}

/* A packet that finds the port idle was never in the queue, so `behind` is negative for it. The
 * quick ways change only the packet's copy: to read a packet just after a write to part of it would
 * stall the processor. */
RW_HOT void send_data(batch *b, departures *d, rw_time now) {
    rw_queued_packet *w = rw_pool_item(b->pool, d->data);
    rw_packet *packet = &w->packet;
    uint32_t bytes = packet->header.payload + b->header, tag = packet->header.tag;
    int32_t queued = queued_before(b, d, now), behind = queued - (int32_t)bytes;
    d->left -= (int32_t)bytes;
    d->longest = RW_MAX(d->longest, queued);
    d->area += (double)(now - w->since) * (int32_t)bytes;
    d->streak = 0;
    if (d->way == WITH_HOP_RECORDS && packet->header.kind == RW_DATA)
        tag = rw_record_hop(b->worker, &d->port->tx, d->number, tag, (uint64_t)RW_MAX(behind, 0),
                            now);
    rw_packet *leaving = d->way == BY_TRANSMIT ? packet : post(b, d, packet, bytes, now);
    if (d->way == WITH_HOP_RECORDS)
        leaving->header.tag = tag;
    if (behind > d->never_marked)
        leaving->header.flags = draw_mark(b->worker, d->port, &packet->header, behind, now);
    if (d->way == BY_TRANSMIT)
        transmit(b, d, packet, behind, now);
    *b->vacant++ = (uint32_t)d->data;
    d->data = w->next;
}

/* Sends the port's packets that start to leave in the batch. */
RW_HOT void send_due(batch *b, rw_switch_port *port, sending way) {
    const rw_port_kind *kind = port->tx.kind;
    departures d = {
        .port = port,
        .way = way,
        .free_at = port->tx.free_at,
        .lead = kind->delay - b->origin,
        .inboxes = way == BY_TRANSMIT
                       ? NULL
                       : rw_calendar_inboxes(&b->worker->calendar, port->tx.peer_node),
        .byte_time = kind->quick_byte_time,
        .peer_port = port->tx.peer_port,
        .number = way == WITH_HOP_RECORDS ? rw_port_number(b->worker, &port->tx) : RW_NONE,
        .never_marked = (int32_t)RW_MIN(kind->marker.low, INT32_MAX),
        .data = join_intake(b, &port->data, &port->intakes[0]),
        .control = join_intake(b, &port->control, &port->intakes[1]),
        .coming = port->intakes[0].first,
        .left = (int32_t)port->data_bytes,
        .streak = port->control_streak,
        .area = port->queue_area,
    };
    uint32_t before = (uint32_t)port->data_bytes;
    b->pool->bytes_ahead = port->intakes[0].bytes; /* Item 0 stands behind the last packet. */
    while (d.data | d.control && d.free_at <= b->until) {
        rw_time data_start = RW_MAX(d.free_at, rw_pool_item(b->pool, d.data)->since);
        if (control_goes_first(b, &d, data_start))
            send_control(b, &d);
        else
            send_data(b, &d, data_start);
    }
    if (way == DIRECTLY)
        port->tx.sent_bytes += before - (uint32_t)d.left + d.controls * b->header;
    port->tx.free_at = d.free_at;
    port->data.head = (uint32_t)d.data;
    port->control.head = (uint32_t)d.control;
    port->data_bytes = (uint32_t)d.left + port->intakes[0].bytes;
    port->control_packets += port->intakes[1].bytes / b->header - d.controls;
    port->control_streak = d.streak;
    port->max_queue = RW_MAX(port->max_queue, RW_MAX((uint64_t)d.longest, port->data_bytes));
    port->queue_area = d.area;
    rw_empty_intake(&port->intakes[0]);
    rw_empty_intake(&port->intakes[1]);
}

static RW_CLONED void send_due_with_records(batch *b, rw_switch_port *port) {
    batch own = *b;
    send_due(&own, port, WITH_HOP_RECORDS);
    b->vacant = own.vacant;
}

static RW_CLONED void send_due_by_transmit(batch *b, rw_switch_port *port) {
    send_due(b, port, BY_TRANSMIT);
}

/* A packet for another worker takes its hop records along, so they must be written by the slow
 * path, before it is posted. */
RW_HOT sending way_of(const rw_worker *worker, const rw_transmitter *tx) {
    const rw_port_kind *kind = tx->kind;
    uint64_t farthest = (uint64_t)kind->delay +
                        (uint64_t)worker->model->network.switching.packet * kind->quick_byte_time +
                        worker->calendar.width;
    if (!kind->quick_byte_time || tx->peer_node >> RW_NODE_BITS ||
        farthest > worker->calendar.horizon)
        return BY_TRANSMIT;
    return !kind->slow_kinds ? DIRECTLY : kind->only_records_hops ? WITH_HOP_RECORDS : BY_TRANSMIT;
}

static __attribute__((noinline)) sending way_of_all(const rw_worker *worker,
                                                    const rw_switch_node *node) {
    sending way = way_of(worker, &node->ports->tx);
    for (uint32_t i = 1; i < node->port_count; i++)
        way = way_of(worker, &node->ports[i].tx) == way ? way : VARIOUSLY;
    return way;
}

/* Also lists the ports that still hold packets, and brings the buffer up to date. Returns when the
 * first of them sends. */
static RW_CLONED rw_time send_all(rw_switch_node *node, rw_worker *worker) {
    const rw_calendar *calendar = &worker->calendar;
    batch b = {worker,
               worker->waiting.items,
               worker->waiting.vacant + worker->waiting.vacant_count,
               calendar->until - 1,
               calendar->next_start - (rw_time)calendar->next_inbox * calendar->width,
               calendar->per_width,
               calendar->width,
               calendar->inbox_mask,
               worker->header,
               worker->model->network.switching.packet};
    uint64_t next = RW_NEVER, held = 0;
    uint32_t active = 0;
    for (uint32_t i = 0; i < node->port_count; i++) {
        rw_switch_port *port = &node->ports[i];
        sending way = __builtin_expect(node->sending == VARIOUSLY, 0) ? way_of(worker, &port->tx)
                                                                      : node->sending;
        if (__builtin_expect(way == DIRECTLY, 1)) {
            send_due(&b, port, DIRECTLY);
        } else {
            batch outlined = b;
            (way == BY_TRANSMIT ? send_due_by_transmit : send_due_with_records)(&outlined, port);
            b.vacant = outlined.vacant;
        }
        bool is_active = port->tx.active = port->data.head | port->control.head;
        next = RW_MIN(next, (uint64_t)port->tx.free_at | ((uint64_t)is_active - 1));
        held += port->data_bytes;
        node->active_ports[active] = i;
        active += is_active;
    }
    worker->waiting.vacant_count = (uint32_t)(b.vacant - worker->waiting.vacant);
    node->active_count = active;
    node->buffer.free = node->buffer.shared - (int64_t)held;
    return (rw_time)next;
}

/* A queue that was nearly full is likely to be so again, and then listing would be in vain. */
static bool is_still_full(const rw_switch_node *node) {
    bool is_full = false;
    for (uint32_t i = 0; node->was_full && i < node->active_count; i++) {
        const rw_switch_port *port = &node->ports[node->active_ports[i]];
        is_full |= port->data_bytes > port->tx.kind->queue_limit / 4 * 3;
    }
    return is_full;
}

bool rw_run_batch(rw_switch_node *node, rw_worker *worker, const rw_arrival *arrivals,
                  uint32_t count, rw_time *next) {
    assert(node->is_plain && count > 0 && worker->header > 0);
    if (is_still_full(node))
        return false;
    while (worker->waiting.vacant_count < count && !worker->out_of_memory)
        worker->out_of_memory = !rw_packet_pool_grow(&worker->waiting);
    if (worker->out_of_memory ||
        !rw_buffer_is_ample(&node->buffer,
                            (int64_t)count * worker->model->network.switching.packet))
        return false;
    node->was_full = !list_arrivals(node, worker, arrivals, count) || !intakes_fit(node, worker);
    if (node->was_full) {
        for (uint32_t i = 0; i < 2 * node->port_count; i++)
            rw_empty_intake(&node->ports[i / 2].intakes[i % 2]);
        return false;
    }
    worker->waiting.vacant_count -= count;
    if (node->sending == UNKNOWN)
        node->sending = (uint8_t)way_of_all(worker, node);
    *next = send_all(node, worker);
    return true;
}
