/* A NIC's scheduler, which chooses the queue pair that sends next on each port. */
#ifndef RW_ENGINE_PACKET_HOST_NIC_H
#define RW_ENGINE_PACKET_HOST_NIC_H

#include <assert.h>

#include "engine/packet/host/host_group.h"

/* Sends every packet that is due to start before `until`. */
void rw_nic_send_until(rw_host_group *host_group, rw_nic *nic, rw_time until);

/* Brings the NIC up to the host group's time. Call it before changing anything that the NIC's
 * choices depend on. */
static inline void rw_nic_catch_up(rw_host_group *host_group, rw_nic *nic) {
    assert(nic->now <= host_group->now);
    if (nic->next_at < host_group->now)
        rw_nic_send_until(host_group, nic, host_group->now);
    nic->now = host_group->now;
}

/* Puts a queue pair in the ready lists or the pacing heap if it has something to send, and sets its
 * timer. Call it after any change to the queue pair, with its NIC caught up. */
void rw_nic_schedule(rw_host_group *host_group, rw_queue_pair *pair);
/* Takes a queue pair out of the ready lists. */
void rw_nic_unschedule(rw_queue_pair *pair);
void rw_nic_handle_frame(rw_host_group *host_group, rw_nic *nic, const rw_packet *frame);
void rw_nic_free(rw_nic *nic);

/* Sends a control packet, whose header and receiver are set, ahead of all data. The NIC must be
 * caught up. */
static inline void rw_nic_send_packet(rw_host_group *host_group, const rw_nic *nic, uint32_t port,
                                      rw_packet *packet) {
    assert(nic->now == host_group->now);
    packet->from = nic->number;
    host_group->worker->injected++;
    rw_transmitter *tx = &nic->ports[port].tx;
    rw_transmit_fresh(host_group->worker, tx, packet, RW_MAX(tx->free_at, host_group->now));
}

static inline void rw_nic_send_control(rw_host_group *host_group, const rw_nic *nic, uint32_t port,
                                       uint32_t to, const rw_header *header) {
    rw_nic_send_packet(host_group, nic, port, &(rw_packet){.to = to, .header = *header});
}

#endif
