/* The sending end of a connection: its queue pairs, from its first message to its last. Each
 * message is cut into pieces, and each piece goes to one queue pair. */
#ifndef RW_ENGINE_PACKET_HOST_CONNECTION_H
#define RW_ENGINE_PACKET_HOST_CONNECTION_H

#include "engine/packet/host/host_group.h"

typedef struct rw_connection {
    uint32_t count;
    uint32_t next;       /* The queue pair that takes the next piece, if costs are equal. */
    uint32_t head, tail; /* The queue of transfers that have bytes still to dispatch. */
    uint32_t job;
    bool is_livelocked; /* The first queue pair that failed was. */
    rw_time failed_at;  /* When a queue pair first ran out of retries, or RW_NEVER. */
    rw_queue_pair *pairs[];
} rw_connection;

/* Opens a connection. Returns the number of its first queue pair, or 0 when memory is short. */
uint32_t rw_connection_open(rw_host_group *host_group, const rw_message *message, uint64_t label);
/* The same for a message that switches sum. Its stream has one connection, to the NIC's leaf, which
 * is opened by the first message. */
uint32_t rw_connection_to_tree(rw_host_group *host_group, const rw_message *message);
/* Queues the transfer at `index` on its connection, and dispatches what the queue pairs will
 * take. */
void rw_connection_post(rw_host_group *host_group, uint32_t index);
/* Handles an ACK, a NACK or any other packet for a sender. */
void rw_connection_receive(rw_host_group *host_group, rw_nic *nic, const rw_header *header);
/* Timers are never cancelled, so one whose `set_for` is no longer the queue pair's time is
 * ignored. */
void rw_connection_on_timer(rw_host_group *host_group, uint64_t key, rw_time set_for);
/* At the end of a run, reports the retransmissions of unfinished messages to the runner. The
 * connections cannot be used afterward. */
void rw_connections_abandon(rw_host_group *host_group);
void rw_connections_free(rw_host_group *host_group);

#endif
