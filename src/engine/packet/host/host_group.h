/* A host group is the node that runs one partition of the workload: a host with its GPUs, NICs and
 * NVLink, or several hosts whose flows trigger each other with no delay. host_group.c puts its
 * events in order. connection.c and nic.c send, responder.c receives, and local.c and pcie.c move
 * data within a host. */
#ifndef RW_ENGINE_PACKET_HOST_HOST_GROUP_H
#define RW_ENGINE_PACKET_HOST_HOST_GROUP_H

#include <assert.h>

#include "engine/packet/core/worker.h"
#include "transport/receiver.h"
#include "transport/sender.h"

typedef struct {
    rw_transmitter tx;
    rw_ring ready; /* The queue pairs that can send, served round robin, a packet each. */
} rw_nic_port;

/* A NIC is simulated lazily, like a switch port. It has no event for each packet: rw_nic_catch_up
 * sends all that was due, just before anything changes its state. */
typedef struct rw_nic {
    rw_nic_port *ports;
    uint32_t number, first_port, port_count;
    uint32_t queue_pairs; /* How many it has opened. They are numbered from 1. */
    rw_time now;          /* It has sent every packet that starts before this. */
    rw_time next_at;      /* When it next has something to do, as of `now`. */
    /* The numbers of the queue pairs that their rate holds back, by when they may send. */
    rw_heap paced;
    struct rw_nic *next_busy;
    rw_pacer *pacer; /* Grants receiver credit. It is made on first use. */
    /* The ends that its last packets were for, which spare most packets a search. Or NULL. */
    struct rw_responder *last_responder;
    struct rw_queue_pair *last_answered;
    bool busy, pacer_armed;
} rw_nic;

typedef struct rw_queue_pair {
    rw_nic *nic;
    struct rw_connection *connection;
    uint32_t to;         /* The receiving NIC. */
    uint32_t home_ports; /* A bit for each port of the NIC that it uses on a healthy fabric. */
    uint32_t ports;      /* The same for the ports that it uses now. */
    uint32_t waiting;    /* The same for the ports whose `ready` list it is in. */
    bool paced;          /* It is in its NIC's `paced` heap. */
    /* The ports that it avoids because they went silent, and how often that has happened. */
    uint32_t avoided_ports, failovers;
    rw_time avoided_until;
    rw_time timer_at; /* The earliest timer that the host group holds for it. */
    rw_sender sender;
    uint64_t state[]; /* The state of the sender's mechanisms. */
} rw_queue_pair;

/* What is prefetched of a queue pair, with the state of most mechanisms. */
enum { RW_USUAL_PAIR_BYTES = sizeof(rw_queue_pair) + 256 };

/* The receiving end of a queue pair. It stays to the end of the run, to answer late duplicates. */
typedef struct rw_responder {
    rw_credit_account account; /* First, so that it can be cast to its responder. */
    /* The sender's NIC, and the local port that its last packet arrived on. */
    uint32_t from, port;
    uint32_t connection;
    rw_receiver receiver;
} rw_responder;

/* A GPU's outgoing and incoming link within its host. */
typedef struct {
    rw_time out_free_at, in_free_at;
    rw_time out_busy, in_busy; /* The total time that each was in use. */
    uint32_t head, tail;       /* Transfers waiting to leave. */
} rw_gpu_links;

/* A message in progress, or one chunk of a message that crosses the host separately. Transfers live
 * in a pool, and refer to each other by index, with 0 for none. */
typedef struct {
    rw_message message;
    uint64_t local_bytes; /* The bytes that have yet to leave its GPU. */
    uint64_t dispatched;  /* Bytes given to queue pairs. */
    uint32_t next;        /* The next in its GPU's queue, or later in its connection's. */
    uint32_t connection;  /* The number of its first queue pair. */
    /* Its unacknowledged pieces, plus 1 while some bytes are not yet dispatched. */
    uint32_t pieces;
    uint32_t parent;      /* For a chunk: the transfer that it was split from. */
    uint32_t open_chunks; /* For a split transfer: its unfinished chunks. */
    uint32_t links[4];    /* Its path through the PCIe tree. */
    uint8_t link_count, crossed;
    bool fetched; /* Its NIC has fetched it over PCIe. */
    bool inbound; /* It is a packet's payload, going from a NIC to its GPU. */
} rw_transfer;

/* The hardware of all hosts. A host group touches only its own hosts' part. */
typedef struct {
    rw_nic *nics;
    rw_nic_port *ports;
    rw_gpu_links *gpus; /* By GPU, and then by pair link. NULL if no two GPUs are local. */
    struct rw_pcie_link *pcie;
} rw_hosts;

typedef struct {
    rw_worker *worker;
    rw_partition *partition;
    const rw_hosts *hosts;
    rw_time now;
    uint32_t epoch;    /* The worker's `epoch` when its connections were last rerouted. */
    uint32_t searches; /* For an end that was not its NIC's last, in this window. */
    rw_nic *busy;      /* NICs that may have something to send. */
    /* Queue pairs' timers are many and far off, and would slow the others in one heap. */
    rw_heap timers, sender_timers;
    rw_time timer_at; /* The earliest of them. Most turns then need not touch the heap. */
    rw_map queue_pairs, responders; /* By rw_connection_key. */
    rw_pool transfers;
    /* For PCIe's fair queueing: the virtual finish time of each link and input. */
    rw_map pcie_finish_times;
    /* What it used last, as a hint for prefetching. */
    const rw_nic *last_nic;
    const rw_nic_port *last_port;
    const rw_queue_pair *last_pair;
    const rw_responder *last_responder;
} rw_host_group;

/* Timers that are due at the same time fire in this order. Each comment names what the timer's
 * subject is. */
typedef enum {
    RW_TIMER_LOCAL_ARRIVAL, /* A transfer. */
    RW_TIMER_RUNNER,        /* The runner's token. */
    RW_TIMER_LOCAL_TURN,    /* A GPU. */
    RW_TIMER_PCIE,          /* A transfer. */
    RW_TIMER_PACER,         /* A NIC. */
    RW_TIMER_SENDER,        /* An rw_connection_key. */
} rw_timer_kind;

enum { RW_TIMER_SUBJECT_BITS = 60 };

static inline rw_timer_kind rw_timer_kind_of(uint64_t timer) {
    return (rw_timer_kind)(timer >> RW_TIMER_SUBJECT_BITS);
}

static inline uint64_t rw_timer_subject_of(uint64_t timer) {
    return timer & ((1ULL << RW_TIMER_SUBJECT_BITS) - 1);
}

/* The calls by which a workload partition sends messages and sets timers. Their `engine` argument
 * is the partition's host group. */
extern const rw_engine_calls rw_host_group_calls;

/* Runs the current round, and returns when the host group next has work of its own. It prefetches
 * the `list` on the way. */
rw_time rw_host_group_run(rw_host_group *host_group, const rw_arrival *arrivals, uint32_t count,
                          rw_line_list list);
void rw_host_group_free(rw_host_group *host_group);

static inline void rw_host_group_set_timer(rw_host_group *host_group, rw_time at,
                                           rw_timer_kind kind, uint64_t subject) {
    rw_heap *heap = kind == RW_TIMER_SENDER ? &host_group->sender_timers : &host_group->timers;
    if (rw_heap_push(heap, at, (uint64_t)kind << RW_TIMER_SUBJECT_BITS | subject))
        host_group->timer_at = RW_MIN(host_group->timer_at, at);
    else
        host_group->worker->out_of_memory = true;
}

static inline uint64_t rw_connection_key(uint32_t sending_nic, uint32_t number) {
    return (uint64_t)sending_nic << 32 | number;
}

/* Returns NULL if the queue pair has been closed. */
static inline rw_queue_pair *rw_find_queue_pair(const rw_host_group *host_group, uint64_t key) {
    const rw_map_entry *entry = rw_map_find(&host_group->queue_pairs, key);
    return entry ? entry->pointer : NULL;
}

static inline rw_transfer *rw_transfer_at(const rw_host_group *host_group, uint32_t index) {
    return RW_POOL_AT(&host_group->transfers, rw_transfer, index);
}

static inline void rw_queue_transfer(const rw_host_group *host_group, uint32_t *head,
                                     uint32_t *tail, uint32_t index) {
    rw_transfer_at(host_group, index)->next = 0;
    *(*head ? &rw_transfer_at(host_group, *tail)->next : head) = index;
    *tail = index;
}

/* Stores a transfer and returns its index, or 0 when memory is short. It invalidates pointers to
 * other transfers. */
static inline uint32_t rw_add_transfer(rw_host_group *host_group, rw_transfer transfer) {
    uint32_t index = rw_pool_take(&host_group->transfers, sizeof transfer);
    if (index)
        *rw_transfer_at(host_group, index) = transfer;
    host_group->worker->out_of_memory |= !index;
    return index;
}

/* Makes a chunk of `bytes` from the transfer at `index`. Returns as rw_add_transfer does. */
static inline uint32_t rw_split_transfer(rw_host_group *host_group, uint32_t index,
                                         uint64_t bytes) {
    rw_transfer chunk = *rw_transfer_at(host_group, index);
    rw_transfer_at(host_group, index)->open_chunks++;
    chunk.message.bytes = bytes;
    chunk.parent = index;
    chunk.local_bytes = chunk.open_chunks = 0;
    return rw_add_transfer(host_group, chunk);
}

/* Frees a transfer whose sender has its last acknowledgement, and tells the runner if that ends a
 * message. Returns true if it was the connection's last message. */
static inline bool rw_finish_transfer(rw_host_group *host_group, uint32_t index) {
    uint32_t parent = rw_transfer_at(host_group, index)->parent;
    if (parent) {
        rw_pool_give(&host_group->transfers, index, sizeof(rw_transfer));
        assert(rw_transfer_at(host_group, parent)->open_chunks > 0);
        if (--rw_transfer_at(host_group, parent)->open_chunks ||
            rw_transfer_at(host_group, parent)->local_bytes)
            return false;
        index = parent;
    }
    rw_message message = rw_transfer_at(host_group, index)->message;
    rw_pool_give(&host_group->transfers, index, sizeof(rw_transfer));
    host_group->worker->last_activity = RW_MAX(host_group->worker->last_activity, host_group->now);
    rw_partition_on_finished(host_group->partition, &message, host_group->now);
    return message.is_last;
}

#endif
