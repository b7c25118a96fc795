#include "engine/packet/core/observer.h"

#include <stdlib.h>

/* In a run of up to UNSAMPLED_PACKETS, every packet counts toward a link's sharers. A longer run
 * samples them, down to one in MAX_SAMPLING. */
enum { UNSAMPLED_PACKETS = 1 << 13, MAX_SAMPLING = 32 };

typedef struct {
    const rw_transmitter *tx; /* NULL for another worker's port. */
    uint64_t bytes;           /* The port's total when the bin began. */
    uint64_t queue;           /* The longest queue in this bin, in bytes. */
    uint32_t marks;           /* The port's counter when the bin began. It wraps. */
} charted_port;

struct rw_observer {
    rw_recording *recording;
    rw_series series;
    rw_time first_width, bin_start, bin_end;
    uint32_t sampled_below; /* A packet is sampled if its hash is at most this. */
    bool captures;
    uint64_t received;
    uint64_t counted[RW_COLUMNS]; /* The worker's totals when the bin began. */
    /* By track. Entry 0 stands for all the ports that have no track of their own. */
    charted_port charted[1 + RW_MAX_CHARTED];
    rw_postcards postcards[RW_MAX_FOLLOWED];
};

bool rw_observer_attach(rw_worker *worker, rw_recording *recording) {
    const rw_model *model = worker->model;
    const rw_series *whole = &recording->series;
    uint64_t packets = model->workload.bytes / model->network.switching.packet;
    rw_observer *o = worker->observer = RW_NEW(rw_observer, 1);
    if (!o)
        return false;
    while (recording->sampling < MAX_SAMPLING && packets / recording->sampling > UNSAMPLED_PACKETS)
        recording->sampling *= 2;
    o->recording = recording;
    o->first_width = whole->width;
    o->sampled_below = UINT32_MAX / recording->sampling;
    o->captures = model->record.captured != RW_NONE;
    return rw_series_init(&o->series, whole->tracks, whole->origin, whole->width);
}

rw_recording *rw_observer_recording(const rw_observer *observer) {
    return observer->recording;
}

void rw_observer_chart(rw_worker *worker, const rw_transmitter *tx) {
    rw_observer *o = worker->observer;
    o->charted[o->recording->track_of_port[rw_port_number(worker, tx)]].tx = tx;
}

void rw_observer_free(rw_observer *observer) {
    if (!observer)
        return;
    for (size_t i = 0; i < RW_MAX_FOLLOWED; i++)
        free(observer->postcards[i].cards.items);
    free(observer->series.cells);
    free(observer);
}

/* Returns the switch port that the transmitter belongs to, or NULL if it is a NIC's. */
static const rw_switch_port *switch_port_of(const rw_worker *worker, const rw_transmitter *tx) {
    const rw_fabric *fabric = &worker->model->fabric;
    bool is_switch = rw_port_number(worker, tx) >= fabric->first_port[fabric->nics];
    return is_switch ? (const rw_switch_port *)tx : NULL;
}

static void put(rw_observer *o, uint32_t track, rw_column column, uint64_t amount) {
    if (amount)
        rw_series_put(&o->series, track, column, o->bin_start, o->bin_start, amount);
}

/* Adds to the current bin what a running total has gained since it was last `counted`. */
static void put_growth(rw_observer *o, uint32_t track, rw_column column, uint64_t total,
                       uint64_t *counted) {
    put(o, track, column, total - *counted);
    *counted = total;
}

static void close_bin(const rw_worker *worker) {
    rw_observer *o = worker->observer;
    const uint64_t totals[RW_COLUMNS] = {[RW_SERIES_BYTES] = o->received,
                                         [RW_SERIES_PAYLOAD] = worker->delivered_bytes,
                                         [RW_SERIES_PAUSES] = worker->counters[RW_PAUSES],
                                         [RW_SERIES_MARKS] = worker->counters[RW_MARKS],
                                         [RW_SERIES_TRIMS] = worker->counters[RW_TRIMS]};
    for (rw_column column = 0; column < RW_COLUMNS; column++)
        put_growth(o, RW_WHOLE_FABRIC, column, totals[column], &o->counted[column]);
    put(o, RW_WHOLE_FABRIC, RW_SERIES_QUEUE, o->charted[0].queue);
    o->charted[0].queue = 0;
    for (uint32_t track = 1; track < o->series.tracks; track++) {
        charted_port *port = &o->charted[track];
        if (!port->tx)
            continue;
        const rw_switch_port *queues = switch_port_of(worker, port->tx);
        uint32_t marks = queues ? queues->marks : 0;
        put_growth(o, track, RW_SERIES_BYTES, port->tx->sent_bytes, &port->bytes);
        put(o, track, RW_SERIES_MARKS, marks - port->marks);
        port->marks = marks;
        put(o, track, RW_SERIES_QUEUE, port->queue);
        put(o, RW_WHOLE_FABRIC, RW_SERIES_QUEUE, port->queue);
        port->queue = 0;
    }
}

/* A bin's width depends only on the times of the rounds, so all workers agree on it. The series
 * itself widens only when data is put into it, so a stale timer long after the end does not coarsen
 * it. */
void rw_observe_window(rw_worker *worker) {
    rw_observer *o = worker->observer;
    rw_time now = worker->calendar.from, width = o->first_width;
    if (now < o->bin_end)
        return;
    close_bin(worker);
    rw_record_silence(o->recording, &o->series, o->bin_end, now);
    rw_time elapsed = RW_MAX(rw_series_offset(&o->series, now), 0);
    while (elapsed / RW_BINS >= width)
        width *= 2;
    o->bin_start = rw_series_time(&o->series, elapsed - elapsed % width);
    o->bin_end = rw_series_time(&o->series, elapsed - elapsed % width + width);
}

rw_time rw_observer_bin_end(const rw_observer *observer) {
    return observer ? observer->bin_end : RW_NEVER;
}

bool rw_observer_finish(rw_worker *worker) {
    rw_observer *o = worker->observer;
    close_bin(worker);
    rw_series_merge(&o->recording->series, &o->series);
    for (uint32_t i = 0; i < worker->model->record.followed_count; i++)
        if (!rw_postcards_merge(&o->recording->flow_paths[i].postcards, &o->postcards[i]))
            return false;
    return true;
}

static void capture(rw_worker *worker, const rw_packet *packet, uint32_t sender) {
    const rw_record_options *settings = &worker->model->record;
    const rw_fabric *fabric = &worker->model->fabric;
    rw_captured_frames *frames =
        &worker->observer->recording->captured[sender != settings->captured];
    rw_time in_switch = rw_port_delay(fabric, sender) - rw_port_link(fabric, sender)->latency;
    rw_captured_frame frame = {worker->calendar.start + packet->offset - in_switch,
                               sender,
                               packet->from,
                               packet->to,
                               RW_CAPTURED_PACKET,
                               packet->header};
    if (rw_is_link_frame(packet))
        frame.kind = packet->to == RW_PAUSE_FRAME    ? RW_CAPTURED_PAUSE
                     : packet->to == RW_RESUME_FRAME ? RW_CAPTURED_RESUME
                                                     : RW_CAPTURED_OTHER;
    if (frame.at >= settings->capture_from && frames->count < settings->capture_frames)
        worker->out_of_memory |= !RW_PUSH(*frames, frame);
}

static __attribute__((noinline)) void capture_any(rw_worker *worker, const rw_arrival *arrivals,
                                                  uint32_t count) {
    uint32_t near = worker->model->record.captured, far = worker->model->fabric.ports[near].peer;
    for (uint32_t i = 0; i < count; i++)
        if (arrivals[i].packet->port == near || arrivals[i].packet->port == far)
            capture(worker, arrivals[i].packet, arrivals[i].packet->port == near ? far : near);
}

/* A connection's first packet is always sampled, so that short flows show. It counts only for
 * itself, while any other sample is scaled by the sampling interval. */
static __attribute__((noinline)) void count_sharer(const rw_worker *worker,
                                                   const rw_packet *packet) {
    const rw_recording *recording = worker->observer->recording;
    uint32_t sender = worker->model->fabric.ports[packet->port].peer;
    rw_sharers_add(&recording->sharers[sender], packet->from, packet->to,
                   rw_packet_bytes(worker, packet) *
                       (packet->header.psn ? recording->sampling : 1));
}

/* Hashing the PSN by the golden ratio spreads a flow's samples evenly over its packets. Testing the
 * payload leaves out control packets. */
static inline void sample(const rw_worker *worker, const rw_packet *packet,
                          uint32_t sampled_below) {
    if (__builtin_expect(packet->header.psn * (uint32_t)(RW_GOLDEN >> 32) <= sampled_below, 0) &&
        packet->header.payload)
        count_sharer(worker, packet);
}

void rw_observe_host_group(rw_worker *worker, const rw_arrival *arrivals, uint32_t count) {
    rw_observer *o = worker->observer;
    for (const rw_arrival *a = arrivals; a < arrivals + count; a++) {
        o->received += rw_packet_bytes(worker, a->packet);
        sample(worker, a->packet, o->sampled_below);
    }
    if (o->captures)
        capture_any(worker, arrivals, count);
}

void rw_observe_switch(rw_worker *worker, const rw_switch_node *node, const rw_arrival *arrivals,
                       uint32_t count) {
    rw_observer *o = worker->observer;
    uint32_t sampled_below = o->sampled_below;
    for (const rw_arrival *a = arrivals; a < arrivals + count; a++)
        sample(worker, a->packet, sampled_below);
    for (uint32_t i = 0; i < node->active_count; i++) {
        uint64_t *deepest =
            &o->charted[o->recording->track_of_port[node->first_port + node->active_ports[i]]]
                 .queue;
        *deepest = RW_MAX(*deepest, node->ports[node->active_ports[i]].data_bytes);
    }
    if (o->captures)
        capture_any(worker, arrivals, count);
}

static void put_on_both(rw_observer *o, uint32_t port, rw_column column, rw_time start, rw_time end,
                        uint64_t amount) {
    rw_series_put(&o->series, RW_WHOLE_FABRIC, column, start, end, amount);
    rw_record_on_port(o->recording, &o->series, port, column, start, end, amount);
}

void rw_observe_drop(rw_worker *worker, uint32_t port) {
    rw_time now = worker->calendar.from;
    put_on_both(worker->observer, port, RW_SERIES_DROPS, now, now, 1);
}

static uint64_t queue_at(const rw_worker *worker, const rw_transmitter *tx) {
    const rw_switch_port *port = switch_port_of(worker, tx);
    return port ? port->data_bytes : 0;
}

/* A switch does not run while all its ports are paused, so the queue's depth is recorded here for
 * the whole pause. */
void rw_observe_pause(rw_worker *worker, const rw_transmitter *tx, rw_time start, rw_time end) {
    rw_observer *o = worker->observer;
    uint32_t port = rw_port_number(worker, tx);
    put_on_both(o, port, RW_SERIES_PAUSED, start, end, (uint64_t)RW_MAX(end - start, 0));
    put_on_both(o, port, RW_SERIES_QUEUE, start, end, queue_at(worker, tx));
    rw_record_on_port(o->recording, &o->series, port, RW_SERIES_PAUSES, start, start, 1);
}

/* Only first transmissions are followed, since a packet's copies cannot be told apart. */
void rw_observe_departure(rw_worker *worker, const rw_transmitter *tx, const rw_packet *packet,
                          rw_time start, bool arrives) {
    rw_observer *o = worker->observer;
    const rw_header *header = &packet->header;
    if (header->kind != RW_DATA || header->flags & RW_RESENT || rw_is_tree_packet(packet))
        return;
    for (uint32_t i = 0; i < worker->model->record.followed_count; i++) {
        const rw_flow_paths *flow = &o->recording->flow_paths[i];
        if (flow->from != packet->from || flow->to != packet->to)
            continue;
        uint64_t queue = queue_at(worker, tx);
        rw_postcard card = {(uint64_t)header->connection << 32 | header->psn, start,
                            arrives ? tx->free_at + tx->kind->delay : RW_NEVER,
                            rw_port_number(worker, tx), (uint32_t)RW_MIN(queue, UINT32_MAX)};
        worker->out_of_memory |= !rw_postcards_add(&o->postcards[i], card);
    }
}
