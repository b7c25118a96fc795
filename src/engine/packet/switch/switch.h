/* A store-and-forward switch, with output queues in one shared buffer. Each port has a data queue,
 * and a control queue for ACKs and trimmed headers. */
#ifndef RW_ENGINE_PACKET_SWITCH_SWITCH_H
#define RW_ENGINE_PACKET_SWITCH_SWITCH_H

#include "engine/packet/core/worker.h"
#include "switching/buffer.h"

enum { RW_FEW_PORTS = 64 };

/* A FIFO of packets in the worker's pool, linked by index. A head of 0 means that it is empty. */
typedef struct {
    uint32_t head, tail;
} rw_queue;

/* The packets that a batch brings for one queue, linked in the pool. Between batches it is empty.
 */
typedef struct {
    uint32_t *link; /* Where the next one's index goes. */
    uint32_t first, bytes;
} rw_intake;

static inline void rw_empty_intake(rw_intake *intake) {
    *intake = (rw_intake){&intake->first, 0, 0};
}

/* A packet that finds the port idle touches only its first cache line. */
typedef struct {
    _Alignas(RW_CACHE_LINE) rw_transmitter tx;
    union {
        struct {
            rw_queue data, control;
        };
        rw_queue queues[2]; /* By rw_is_control. */
    };
    uint64_t data_bytes;
    uint32_t control_packets;
    /* When a control packet that was sent early starts to leave, from the start of this window, if
     * `control_streak` does not count it yet. Otherwise 0. */
    uint32_t uncounted_at;
    uint32_t control_streak; /* Control bytes sent while data waited, since data last went. */
    /* ECN marks. The carry goes to the link's result, which is far away in memory. */
    uint32_t marks;
    uint64_t max_queue;
    /* The data queue's bytes, integrated over picoseconds. */
    double queue_area;
    /* The lossless buffer of the packets that arrived on this port. With credit, its `shared` is
     * the credit not yet returned. */
    union {
        rw_ingress ingress;
        rw_intake intakes[2]; /* Of a plain switch, which is never lossless. By rw_is_control. */
    };
} rw_switch_port;

/* See port_table.h. */
typedef struct {
    uint32_t epoch;   /* The worker's, for which the rest holds. */
    uint32_t routed;  /* Packets, while it has no entries. */
    uint32_t entries; /* Their index in the worker's `port_tables`, or 0 for none. */
    uint32_t first_nic, nic_count;
} rw_port_table;

typedef struct {
    rw_switch_port *ports;
    uint32_t device, first_port, port_count;
    uint32_t active_count;
    uint32_t *active_ports; /* The ports that may have packets queued. */
    uint32_t *prefetched;   /* For each of those: the last packet prefetched from its data queue. */

    bool is_leaf;    /* Some port faces a NIC. */
    bool hashes;     /* It has no forwarding policy. */
    bool is_plain;   /* It is lossy, hashes, and need not be coupled while its buffer is ample. */
    bool was_full;   /* Its last batch was refused. */
    uint8_t sending; /* How a batch sends on all its ports, or 0 before the first; see batch.c. */
    uint32_t least_batch; /* The fewest arrivals that it runs as a batch, or UINT32_MAX. */
    uint32_t pausing;     /* How many neighbours it has paused. */
    uint64_t salt;        /* Of its ECMP hash. */
    rw_port_table table;
    uint64_t least_queue_limit; /* Of its ports. */
    rw_rng rng;
    rw_buffer buffer;
    rw_map flow_table;                   /* For the forwarding policy's own use. */
    rw_map status_sent, status_received; /* Status notices, by port and destination leaf. */
    struct rw_gse *gse;                  /* Made when a GSE leaf first needs it. */
    struct rw_aggregator *aggregator;    /* Made for the first packet of a SHARP tree. */
} rw_switch_node;

/* Returns whether a window with this many arrivals is worth prefetching all the switch's ports
 * for. */
static inline bool rw_uses_most_ports(const rw_switch_node *node, uint32_t arrivals) {
    return node->port_count <= RW_MIN(arrivals, RW_FEW_PORTS);
}

/* Prefetches the next packet of each data queue. A queue is a linked list, so that is done a step
 * at a time, with other work between. */
static inline void rw_prefetch_deeper(const rw_switch_node *node, const rw_worker *worker) {
    rw_queued_packet *pool = worker->waiting.items;
    if (!node->active_count || !pool)
        return;
    pool->next = 0; /* So a list that has ended stays at item 0. */
    for (uint32_t *last = node->prefetched, *end = last + node->active_count; last < end; last++) {
        *last = rw_pool_item(pool, *last)->next;
        rw_prefetch(rw_pool_item(pool, *last), 1);
    }
}

/* The words of `active_ports` and `prefetched` that a switch needs. */
static inline size_t rw_switch_list_words(size_t ports) {
    return 2 * ports + 1;
}

/* `ports` are zeroed. `lists` has room for rw_switch_list_words. */
void rw_switch_init(rw_switch_node *node, const rw_model *model, uint32_t device,
                    rw_switch_port *ports, uint32_t *lists);
void rw_switch_free(rw_switch_node *node);
/* Runs the current round with arrivals from rw_sort_and_route, and returns when the switch
 * next has work of its own. */
rw_time rw_switch_run(rw_switch_node *node, rw_worker *worker, const rw_arrival *arrivals,
                      uint32_t count);

#endif
