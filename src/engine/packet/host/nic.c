#include "engine/packet/host/nic.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clones.h"
#include "engine/packet/host/end_prefetch.h"
#include "engine/packet/switch/pauses.h"

static void mark_busy(rw_host_group *host_group, rw_nic *nic) {
    nic->next_at = nic->now;
    if (nic->busy)
        return;
    nic->busy = true;
    nic->next_busy = host_group->busy;
    host_group->busy = nic;
}

static inline void join_ready(rw_host_group *host_group, rw_queue_pair *pair, uint32_t port) {
    assert(port < pair->nic->port_count);
    rw_queue_pair **slot = RW_RING_PUSH(&pair->nic->ports[port].ready, rw_queue_pair *);
    if (slot) {
        *slot = pair;
        pair->waiting |= 1U << port;
    } else {
        host_group->worker->out_of_memory = true;
    }
}

/* Removes the queue pair that is first in the ready list of port `index`. */
static inline void leave_ready(rw_nic_port *port, rw_queue_pair *pair, uint32_t index) {
    rw_ring_pop(&port->ready);
    pair->waiting &= ~(1U << index);
}

/* Puts a queue pair in its ports' ready lists or, if its rate holds it back until `ready_at`, in
 * the pacing heap. */
static __attribute__((noinline)) void make_ready(rw_host_group *host_group, rw_queue_pair *pair,
                                                 rw_time ready_at) {
    rw_nic *nic = pair->nic;
    if (ready_at <= nic->now) {
        for (uint32_t absent = pair->ports & ~pair->waiting; absent; absent &= absent - 1)
            join_ready(host_group, pair, rw_lowest_bit(absent));
    } else if (ready_at != RW_NEVER && !pair->paced) {
        pair->paced = true;
        host_group->worker->out_of_memory |=
            !rw_heap_push(&nic->paced, ready_at, pair->sender.connection);
    }
}

/* Sets a timer if the sender's deadline is before the one already set. A timer that fires too early
 * is just set again, so none is ever cancelled. */
static inline void arm_sender_timer(rw_host_group *host_group, rw_queue_pair *pair) {
    if (pair->sender.failed) {
        host_group->worker->out_of_memory |= pair->sender.out_of_memory;
        host_group->worker->violations |= pair->sender.violations;
    }
    if (pair->sender.deadline >= pair->timer_at)
        return;
    pair->timer_at = pair->sender.deadline;
    rw_host_group_set_timer(host_group, pair->timer_at, RW_TIMER_SENDER,
                            rw_connection_key(pair->nic->number, pair->sender.connection));
}

void rw_nic_schedule(rw_host_group *host_group, rw_queue_pair *pair) {
    arm_sender_timer(host_group, pair);
    if (pair->waiting == pair->ports)
        return;
    rw_time ready_at = rw_sender_ready_at(&pair->sender);
    if (ready_at == RW_NEVER)
        return;
    make_ready(host_group, pair, ready_at);
    mark_busy(host_group, pair->nic);
}

/* Sends one packet of the queue pair that is first in the ready list of port `index`. With
 * `is_new_data`, which is a constant, the packet's fields go from registers to the neighbour's
 * inbox. */
RW_HOT void send_packet(rw_host_group *host_group, rw_nic *nic, uint32_t index, rw_queue_pair *pair,
                        bool is_new_data) {
    rw_worker *worker = host_group->worker;
    rw_nic_port *port = &nic->ports[index];
    rw_turn turn = {.now = nic->now, .sharing = port->ready.count};
    rw_packet packet = {.from = nic->number, .to = pair->to};
    for (uint32_t before = pair->home_ports & ((1U << index) - 1); before; before &= before - 1)
        turn.port++;
    turn.port = pair->home_ports >> index & 1 ? turn.port : 0;
    host_group->last_nic = nic;
    host_group->last_port = port;
    host_group->last_pair = pair;
    (is_new_data ? rw_sender_next_new_data : rw_sender_next)(&pair->sender, &turn, &packet.header);
    rw_transmit_fresh(worker, &port->tx, &packet, turn.now);
    worker->injected++;
    worker->counters[packet.header.flags & RW_RESENT ? RW_RETRANSMITTED : RW_DATA_PACKETS] +=
        packet.header.kind == RW_DATA;
    arm_sender_timer(host_group, pair);
    if (!pair->sender.backlog && packet.header.flags & RW_DRAINED) {
        leave_ready(port, pair, index);
    } else if (port->ready.count > 1) { /* It goes to the back of the list. */
        port->ready.head++;
        *RW_RING_AT(&port->ready, rw_queue_pair *, port->ready.count - 1) = pair;
    }
}

/* Serves a queue pair that has something else to send than new data, or may not send any more. */
static RW_CLONED __attribute__((flatten)) void
serve_otherwise(rw_host_group *host_group, rw_nic *nic, uint32_t index, rw_queue_pair *pair) {
    rw_time ready_at = rw_sender_ready_at(&pair->sender);
    if (ready_at <= nic->now) {
        send_packet(host_group, nic, index, pair, false);
        return;
    }
    leave_ready(&nic->ports[index], pair, index);
    if (ready_at != RW_NEVER)
        make_ready(host_group, pair, ready_at);
}

static inline void serve_port(rw_host_group *host_group, rw_nic *nic, uint32_t index) {
    rw_nic_port *port = &nic->ports[index];
    assert(!port->tx.paused && port->tx.free_at <= nic->now);
    rw_queue_pair *pair = *RW_RING_AT(&port->ready, rw_queue_pair *, 0);
    assert(pair->waiting & pair->ports & 1U << index);
    if (__builtin_expect(port->ready.count > RW_MANY_READY, 0))
        rw_prefetch_ready_pairs(port);
    if (__builtin_expect(rw_sender_has_new_data(&pair->sender, nic->now), 1))
        send_packet(host_group, nic, index, pair, true);
    else
        serve_otherwise(host_group, nic, index, pair);
}

static __attribute__((noinline)) void release_paced(rw_host_group *host_group, rw_nic *nic) {
    rw_timed next = rw_heap_pop(&nic->paced);
    rw_queue_pair *pair =
        rw_find_queue_pair(host_group, rw_connection_key(nic->number, (uint32_t)next.value));
    nic->now = RW_MAX(nic->now, next.at);
    if (pair) {
        pair->paced = false;
        make_ready(host_group, pair, rw_sender_ready_at(&pair->sender));
    }
}

static inline void send_until(rw_host_group *host_group, rw_nic *nic, uint32_t port_count,
                              rw_time until) {
    for (;;) {
        /* Of the idle ports, the one that has been idle longest goes first, so that a slow sender
         * still uses them all. */
        rw_time free_at = RW_NEVER, paced_at = rw_heap_earliest(&nic->paced);
        uint32_t index = 0;
        for (uint32_t i = 0; i < port_count; i++) {
            const rw_nic_port *port = &nic->ports[i];
            if (port->ready.count && !port->tx.paused && port->tx.free_at < free_at) {
                free_at = port->tx.free_at;
                index = i;
            }
        }
        rw_time start = RW_MAX(free_at, nic->now);
        nic->next_at = RW_MIN(start, paced_at);
        if (nic->next_at >= until)
            return;
        if (paced_at <= start) {
            release_paced(host_group, nic);
        } else {
            nic->now = start;
            serve_port(host_group, nic, index);
        }
    }
}

/* Flattening inlines the sender, and makes a copy of the loop for a NIC with one port. */
RW_CLONED __attribute__((flatten)) void rw_nic_send_until(rw_host_group *host_group, rw_nic *nic,
                                                          rw_time until) {
    if (nic->port_count == 1)
        send_until(host_group, nic, 1, until);
    else
        send_until(host_group, nic, nic->port_count, until);
}

void rw_nic_unschedule(rw_queue_pair *pair) {
    for (; pair->waiting; pair->waiting &= pair->waiting - 1) {
        rw_nic_port *port = &pair->nic->ports[rw_lowest_bit(pair->waiting)];
        uint32_t kept = 0;
        for (uint32_t i = 0; i < port->ready.count; i++) {
            rw_queue_pair *other = *RW_RING_AT(&port->ready, rw_queue_pair *, i);
            if (other != pair)
                *RW_RING_AT(&port->ready, rw_queue_pair *, kept++) = other;
        }
        port->ready.count = kept;
    }
}

void rw_nic_handle_frame(rw_host_group *host_group, rw_nic *nic, const rw_packet *frame) {
    rw_nic_port *port = &nic->ports[frame->port - nic->first_port];
    if (rw_ends_pause(&port->tx, frame))
        rw_find_ready_victims(host_group->worker, port);
    rw_worker_handle_frame(host_group->worker, &port->tx, frame, host_group->now);
    mark_busy(host_group, nic);
}

void rw_nic_free(rw_nic *nic) {
    for (uint32_t i = 0; i < nic->port_count; i++)
        free(nic->ports[i].ready.items);
    free(nic->paced.items);
    if (nic->pacer)
        rw_pacer_free(nic->pacer);
}
