/* A worker is one thread's state. It owns a set of nodes, and runs them one window at a time. This
 * header is what the nodes use of it: the counters, and the functions that put a packet on a
 * cable. */
#ifndef RW_ENGINE_PACKET_CORE_WORKER_H
#define RW_ENGINE_PACKET_CORE_WORKER_H

#include <assert.h>
#include <math.h>

#include "base/prefetch.h"
#include "engine/engine.h"
#include "engine/packet/core/arrivals.h"
#include "engine/packet/core/hop_records.h"
#include "engine/packet/core/packet_pool.h"
#include "switching/marking.h"
#include "switching/tenants.h"

enum { RW_MAX_WORKERS = 255, RW_NODE_BITS = 24, RW_FRACTION_BITS = 24 };

/* The packets that switches write in-band telemetry into. */
enum { RW_STAMPED_KINDS = 1 << RW_DATA | 1 << RW_SURVEY };

/* The constant properties of a port. Ports with equal properties share one copy, which keeps each
 * port small. */
typedef struct {
    uint64_t byte_time; /* Picoseconds, with RW_FRACTION_BITS after the point. */
    /* From a packet's last bit leaving until the next device acts on it. */
    rw_time delay;
    /* `byte_time` in whole picoseconds, or 0 unless a batch may send with it alone; see batch.c. */
    uint32_t quick_byte_time;
    /* A bit for each rw_kind of packet that takes the slow path, for one of the next five fields.
     */
    uint32_t slow_kinds;
    bool impaired;      /* Its cable loses packets, or has a fault at some time. */
    bool stamps;        /* It writes in-band telemetry into packets. */
    bool spends_credit; /* It obeys credit-based flow control. */
    bool follows;       /* It records the packets of followed flows. */
    uint32_t train_mtu; /* If not 0, it sends trains of packets with this payload. */
    /* Of those it has only `stamps`, for the hop records of one tenant. */
    bool only_records_hops;
    rw_rate rate;
    rw_marker marker;
    uint64_t queue_limit, adaptive_step;
    rw_time round_trip; /* The one that its thresholds follow. */
    bool faces_host;
    bool counts_trains; /* It is a NIC's, and counts the packets of the trains that it sends. */
} rw_port_kind;

/* The sending side of a port, on a NIC or a switch. */
typedef struct {
    rw_time free_at; /* When the last bit of its latest packet leaves. */
    const rw_port_kind *kind;
    uint64_t sent_bytes;
    /* The fraction of a picosecond after `free_at`, carried over so that any rate is exact. */
    uint32_t fraction;
    /* The neighbour's number in its worker, in RW_NODE_BITS bits. Above them is that worker's
     * number XOR this port's worker's, which is 0 for a local neighbour. */
    uint32_t peer_node;
    uint32_t peer_port;
    bool paused;
    bool active; /* It is in its switch's `active_ports`. */
} rw_transmitter;

/* A packet on its way to a node of another worker. */
typedef struct {
    rw_packet packet;
    rw_time at;
    uint32_t node;
} rw_remote_event;

/* What one worker sends to another in a round. Each outbox has its own cache line, to avoid false
 * sharing. */
typedef struct {
    _Alignas(RW_CACHE_LINE) RW_VECTOR(rw_remote_event) remote_events;
    /* The in-band telemetry of those events that have any, in the same order. */
    RW_VECTOR(rw_hops) hop_records;
} rw_outbox;

typedef struct rw_worker {
    _Alignas(RW_CACHE_LINE) rw_calendar calendar;
    uint32_t number;
    uint32_t header;    /* The wire bytes of a packet besides its payload. */
    uint64_t mark_salt; /* Seeds the draws of ECN marks. All workers have the same. */
    const rw_model *model;
    const rw_routes *routes;      /* Those in force, which change after a fault. */
    uint32_t epoch;               /* Counts the changes of `routes`. */
    rw_link_result *links;        /* By port. A worker writes only its own nodes' entries. */
    rw_link_trouble *troubles;    /* By port, like `links`. */
    struct rw_observer *observer; /* NULL unless the run is recorded. */
    rw_tenant *tenants;           /* By port and tenant, if there are several or switches stamp. */
    int64_t *credits;             /* By port, with credit-based flow control. */
    rw_hop_records hop_records;
    rw_outbox *outboxes; /* By receiving worker, for this round. */
    rw_time earliest_remote_event;
    uint64_t counters[RW_COUNTERS], drops[RW_DROP_REASONS];
    uint64_t injected, absorbed; /* Packets that its NICs sent and received. */
    uint64_t delivered_bytes;
    rw_completions completions; /* Of posted flows, in this round. */
    rw_time last_activity;      /* The last time that anything but a stale timer happened. */
    rw_sorter sorter;

    rw_packet_pool waiting; /* The packets in all its switches' queues. */
    rw_heap departures;     /* Scratch space for a switch whose ports are coupled. */
    rw_lists port_tables;   /* Of its switches, for this epoch. */
    rw_excess_cache excesses;
    rw_arena arena;
    bool out_of_memory;
    uint32_t violations; /* RW_BAD_* bits, for the rules that a mechanism has broken. */
} rw_worker;

void rw_worker_free(rw_worker *worker);
/* The settings of a connection between two NICs. */
const rw_transport *rw_worker_transport(rw_worker *worker, uint32_t from, uint32_t to);

/* The slow paths of rw_propagate and rw_transmit. */
rw_packet *rw_worker_post_remote(rw_worker *worker, uint32_t node, uint32_t tag, rw_time at);
void rw_transmit_slow_path(rw_worker *worker, rw_transmitter *tx, const rw_packet *original,
                           rw_time start);

/* Moves the packets that another worker sent into this one's calendar, and empties the outbox. */
void rw_worker_collect(rw_worker *worker, rw_outbox *outbox);
void rw_worker_drop(rw_worker *worker, const rw_transmitter *tx, const rw_packet *packet,
                    rw_drop_reason reason);
/* Adds link credit, or spends it if `bytes` is negative. A port is paused while it has credit for
 * less than a full packet. */
void rw_worker_add_credit(rw_worker *worker, rw_transmitter *tx, int64_t bytes, rw_time now);
/* Accounts for a pause that ends, or that the end of the run cuts short. */
void rw_worker_end_pause(rw_worker *worker, const rw_transmitter *tx, rw_time now);
/* Acts on a pause, resume or credit frame that arrived on this transmitter's port. */
void rw_worker_handle_frame(rw_worker *worker, rw_transmitter *tx, const rw_packet *frame,
                            rw_time now);

static inline uint32_t rw_port_number(const rw_worker *worker, const rw_transmitter *tx) {
    return worker->model->fabric.ports[tx->peer_port].peer;
}

static inline rw_tenant *rw_tenants_of(const rw_worker *worker, uint32_t port) {
    return worker->tenants + (size_t)port * worker->model->network.switching.tenants;
}

static inline bool rw_has_hops(const rw_worker *worker, const rw_header *header) {
    return header->tag && worker->model->network.switching.signal == RW_HOP_RECORDS;
}

static inline const rw_hops *rw_hops_of(const rw_worker *worker, const rw_header *header) {
    return rw_hops_read(&worker->hop_records, header->tag);
}

/* Frees a packet's in-band telemetry. Call it when the packet ends here, and no reply carries its
 * tag back. */
static inline void rw_release_hops(rw_worker *worker, const rw_header *header) {
    if (rw_has_hops(worker, header))
        rw_hops_give(&worker->hop_records, header->tag);
}

/* Prefetches the place for a packet's next record. Only data is stamped, and for any other packet
 * this fetches entry 0, to avoid a branch. */
static inline void rw_prefetch_hop_record(const rw_worker *worker, const rw_packet *packet) {
    uint32_t tag = packet->header.tag & -(uint32_t)(packet->header.kind == RW_DATA);
    size_t next = RW_MIN(tag >> RW_HOPS_INDEX_BITS, RW_MAX_HOPS - 1);
    size_t offset = offsetof(rw_hops, hops) + next * sizeof(rw_hop); /* The store may be empty. */
    rw_prefetch_object((const char *)rw_hops_at(&worker->hop_records, tag) + offset,
                       sizeof(rw_hop));
}

/* For a port with `only_records_hops`: adds its record to a packet that starts to leave `now`, with
 * `queued` bytes behind it. Returns the packet's new tag. */
static inline uint32_t rw_record_hop(rw_worker *worker, const rw_transmitter *tx, uint32_t port,
                                     uint32_t tag, uint64_t queued, rw_time now) {
    tag =
        rw_hops_add(&worker->hop_records, tag,
                    rw_hop_of(port, tx->sent_bytes, queued, (double)(int64_t)tx->kind->rate, now));
    if (__builtin_expect(!tag, 0))
        worker->out_of_memory = true;
    return tag;
}

static inline uint32_t rw_packet_bytes(const rw_worker *worker, const rw_packet *packet) {
    return packet->header.payload + worker->header;
}

/* Returns the picoseconds that a byte takes, with RW_FRACTION_BITS after the point. */
static inline uint64_t rw_byte_time(rw_rate rate) {
    return (uint64_t)ceil(rw_transfer_ps(1 << RW_FRACTION_BITS, (double)rate));
}

/* Keeps the transmitter busy for the time that `bytes` take. That is at least a picosecond, even
 * for an empty packet, so that no two packets on a cable arrive together. */
static inline void rw_serialize(rw_transmitter *tx, uint32_t bytes, uint64_t byte_time,
                                rw_time start) {
    assert(start >= tx->free_at); /* A cable carries one packet at a time. */
    uint64_t scaled = bytes * byte_time + tx->fraction, whole = scaled >> RW_FRACTION_BITS;
    tx->free_at = start + (rw_time)(whole + !whole);
    tx->fraction = (uint32_t)scaled & ((1U << RW_FRACTION_BITS) - 1);
    tx->sent_bytes += bytes;
}

/* Schedules the arrival, at the neighbour, of the packet that has just been serialized, and has
 * this `tag`. Returns the place for its copy. */
static inline rw_packet *rw_place_for(rw_worker *worker, const rw_transmitter *tx, uint32_t tag) {
    rw_time at = tx->free_at + tx->kind->delay;
    uint32_t node = tx->peer_node;
    return __builtin_expect(node >= 1U << RW_NODE_BITS, 0)
               ? rw_worker_post_remote(worker, node, tag, at)
               : rw_calendar_post(&worker->calendar, node, at);
}

/* The same, and makes the copy. */
static inline rw_packet *rw_propagate(rw_worker *worker, const rw_transmitter *tx,
                                      const rw_packet *packet) {
    rw_packet *copy = rw_place_for(worker, tx, packet->header.tag);
    rw_copy_packet(copy, packet, tx->peer_port);
    return copy;
}

/* Sends a packet whose first bit leaves at `start`, which is not before the port is free. */
static inline __attribute__((always_inline)) void
rw_transmit(rw_worker *worker, rw_transmitter *tx, const rw_packet *packet, rw_time start) {
    if (__builtin_expect(tx->kind->slow_kinds >> packet->header.kind & 1, 0)) {
        rw_transmit_slow_path(worker, tx, packet, start);
        return;
    }
    rw_serialize(tx, rw_packet_bytes(worker, packet), tx->kind->byte_time, start);
    rw_propagate(worker, tx, packet);
}

/* The same for a packet that the caller has just written. Its address does not escape, so it can
 * stay in registers. */
static inline __attribute__((always_inline)) void
rw_transmit_fresh(rw_worker *worker, rw_transmitter *tx, const rw_packet *packet, rw_time start) {
    if (__builtin_expect(tx->kind->slow_kinds >> packet->header.kind & 1, 0)) {
        rw_packet copy;
        rw_copy_fresh_packet(&copy, packet, 0);
        copy.offset = 0;
        rw_transmit_slow_path(worker, tx, &copy, start);
        return;
    }
    rw_serialize(tx, rw_packet_bytes(worker, packet), tx->kind->byte_time, start);
    rw_copy_fresh_packet(rw_place_for(worker, tx, packet->header.tag), packet, tx->peer_port);
}

/* Sends a packet ahead of any queue, as soon as the one being sent has left. */
static inline void rw_transmit_next(rw_worker *worker, rw_transmitter *tx, const rw_packet *packet,
                                    rw_time now) {
    rw_transmit(worker, tx, packet, RW_MAX(tx->free_at, now));
}

#endif
