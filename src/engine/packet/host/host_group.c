#include "engine/packet/host/host_group.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clones.h"
#include "engine/packet/host/connection.h"
#include "engine/packet/host/end_prefetch.h"
#include "engine/packet/host/failover.h"
#include "engine/packet/host/local.h"
#include "engine/packet/host/nic.h"
#include "engine/packet/host/pcie.h"
#include "engine/packet/host/responder.h"

/* Starts sending a transfer that has reached the GPU whose NIC sends it. Where PCIe is modelled,
 * the NIC fetches it first. */
static void hand_to_nic(rw_host_group *host_group, uint32_t index) {
    rw_transfer *transfer = rw_transfer_at(host_group, index);
    uint32_t gpu = transfer->message.via;
    if (transfer->fetched || !host_group->worker->model->fabric.host.pcie_switches) {
        rw_connection_post(host_group, index);
        return;
    }
    transfer->fetched = true;
    rw_pcie_send(host_group, index, (rw_pcie_end){gpu, false}, (rw_pcie_end){gpu, true});
}

_Static_assert(sizeof(rw_message) == 56, "copy_fresh_message must copy every field");

/* As rw_copy_fresh_packet, and for the same reason. */
static void copy_fresh_message(rw_message *copy, const rw_message *message) {
    *copy = (rw_message){
        RW_ALONE(message->id),     RW_ALONE(message->bytes),     RW_ALONE(message->payload),
        RW_ALONE(message->job),    RW_ALONE(message->from),      RW_ALONE(message->via),
        RW_ALONE(message->to),     {RW_ALONE(message->channel)}, RW_ALONE(message->traffic),
        RW_ALONE(message->stream), RW_ALONE(message->is_last),   RW_ALONE(message->is_striped)};
}

static void send_message(void *engine, const rw_message *message, uint32_t *connection,
                         uint64_t label) {
    rw_host_group *host_group = engine;
    const rw_fabric *fabric = &host_group->worker->model->fabric;
    uint32_t to_tree = message->stream ? rw_connection_to_tree(host_group, message) : 0;
    connection = message->stream ? &to_tree : connection;
    bool is_local = !message->stream && host_group->hosts->gpus &&
                    rw_local_rate(fabric, message->from, message->to);
    if (!is_local && !*connection && !message->stream)
        *connection = rw_connection_open(host_group, message, label);
    host_group->worker->out_of_memory |= !is_local && !*connection;
    uint32_t index = rw_pool_take(&host_group->transfers, sizeof(rw_transfer));
    host_group->worker->out_of_memory |= !index;
    if (host_group->worker->out_of_memory)
        return;
    rw_transfer *transfer = rw_transfer_at(host_group, index);
    *transfer = (rw_transfer){.connection = *connection};
    copy_fresh_message(&transfer->message, message);
    if (is_local && fabric->host.pcie_switches &&
        !rw_share_nvlink(fabric, message->from, message->to))
        rw_pcie_send(host_group, index, (rw_pcie_end){message->from, false},
                     (rw_pcie_end){message->to, false});
    else if (is_local || message->via != message->from)
        rw_local_send(host_group, index);
    else
        hand_to_nic(host_group, index);
}

static void set_runner_timer(void *engine, rw_time at, uint64_t token) {
    if (engine) /* Otherwise the partition is another process's. */
        rw_host_group_set_timer(engine, at, RW_TIMER_RUNNER, token);
}

static void note_completion(void *engine, uint32_t flow, rw_time now) {
    rw_worker *worker = ((rw_host_group *)engine)->worker;
    worker->out_of_memory |= !RW_PUSH(worker->completions, (rw_completion){now, flow});
}

const rw_engine_calls rw_host_group_calls = {send_message, set_runner_timer, NULL, note_completion};

/* A transfer has crossed NVLink or PCIe. It either goes on to a NIC, or has reached its
 * receiver. */
static void end_local_transfer(rw_host_group *host_group, uint32_t index) {
    rw_transfer transfer = *rw_transfer_at(host_group, index);
    if (transfer.connection) {
        hand_to_nic(host_group, index);
        return;
    }
    host_group->worker->delivered_bytes += transfer.message.bytes;
    rw_partition_on_data(host_group->partition, transfer.message.id, transfer.message.bytes,
                         host_group->now);
    if (transfer.inbound)
        rw_pool_give(&host_group->transfers, index, sizeof transfer);
    else
        rw_finish_transfer(host_group, index);
}

static __attribute__((noinline)) void fire_timer(rw_host_group *host_group) {
    rw_timed timer = rw_heap_pop(rw_heap_earliest(&host_group->timers) == host_group->timer_at
                                     ? &host_group->timers
                                     : &host_group->sender_timers);
    host_group->timer_at =
        RW_MIN(rw_heap_earliest(&host_group->timers), rw_heap_earliest(&host_group->sender_timers));
    uint64_t subject = rw_timer_subject_of(timer.value);
    host_group->now = RW_MAX(host_group->now, timer.at);
    switch (rw_timer_kind_of(timer.value)) {
    case RW_TIMER_LOCAL_ARRIVAL:
        end_local_transfer(host_group, (uint32_t)subject);
        break;
    case RW_TIMER_RUNNER:
        rw_partition_on_wake(host_group->partition, subject, host_group->now);
        break;
    case RW_TIMER_LOCAL_TURN:
        rw_local_on_turn(host_group, (uint32_t)subject);
        break;
    case RW_TIMER_PCIE:
        rw_pcie_on_timer(host_group, (uint32_t)subject);
        break;
    case RW_TIMER_PACER:
        rw_responder_on_pacer(host_group, &host_group->hosts->nics[subject]);
        break;
    case RW_TIMER_SENDER:
        rw_prefetch_next_timer(host_group);
        rw_connection_on_timer(host_group, subject, timer.at);
        break;
    }
}

static void receive(rw_host_group *host_group, const rw_packet *packet) {
    rw_worker *worker = host_group->worker;
    bool is_frame = rw_is_link_frame(packet);
    rw_nic *nic =
        &host_group->hosts
             ->nics[is_frame ? worker->model->fabric.ports[packet->port].device : packet->to];
    /* Data changes nothing that the NIC goes by. The responder catches it up if it replies. */
    if (is_frame || rw_is_for_sender(&packet->header))
        rw_nic_catch_up(host_group, nic);
    worker->absorbed += !is_frame;
    if (is_frame)
        rw_nic_handle_frame(host_group, nic, packet);
    else if (rw_is_for_sender(&packet->header))
        rw_connection_receive(host_group, nic, &packet->header);
    else
        rw_responder_receive(host_group, nic, packet);
}

/* Lets each busy NIC send until the window's `end`, and drops the idle ones from the list. Returns
 * when one next has work. */
static rw_time finish_nics(rw_host_group *host_group, rw_time end) {
    rw_time next = RW_NEVER;
    for (rw_nic **link = &host_group->busy, *nic; (nic = *link);) {
        if (nic->next_at < end)
            rw_nic_send_until(host_group, nic, end);
        next = RW_MIN(next, nic->next_at);
        nic->busy = nic->next_at != RW_NEVER;
        if (nic->busy)
            link = &nic->next_busy;
        else
            *link = nic->next_busy;
    }
    return next;
}

/* Fires the timers that are due before `next`, and moves on to that time. */
RW_HOT void advance_to(rw_host_group *host_group, rw_time next) {
    while (__builtin_expect(host_group->timer_at < next, 0) && !host_group->worker->out_of_memory)
        fire_timer(host_group);
    assert(next >= host_group->now);
    host_group->now = next;
}

RW_CLONED __attribute__((flatten)) rw_time rw_host_group_run(rw_host_group *host_group,
                                                             const rw_arrival *arrivals,
                                                             uint32_t count, rw_line_list list) {
    rw_worker *worker = host_group->worker;
    rw_time start = worker->calendar.start, end = worker->calendar.until;
    const rw_arrival *past_last = arrivals + count;
    assert(host_group->now <= worker->calendar.from);
    host_group->now = worker->calendar.from;
    if (host_group->epoch != worker->epoch)
        rw_connections_reroute(host_group);
    host_group->epoch = worker->epoch;
    const rw_arrival *looks_ahead_until = arrivals;
    if (rw_has_cold_ends(host_group, count)) {
        rw_prefetch_first_ends(host_group, arrivals, count);
        looks_ahead_until = past_last;
    }
    const rw_arrival *prefetches_until = list.next < list.end ? past_last : looks_ahead_until;
    host_group->searches = 0;
    for (const rw_arrival *a = arrivals; a < past_last; a++) {
        advance_to(host_group, start + a->packet->offset);
        if (__builtin_expect(a < prefetches_until, 0)) {
            if (a < looks_ahead_until)
                rw_prefetch_later_ends(host_group, a, (uint32_t)(past_last - a));
            rw_prefetch_listed(&list);
        }
        receive(host_group, a->packet);
    }
    while (list.next < list.end)
        rw_prefetch_listed(&list);
    advance_to(host_group, end);
    rw_time sending_at = finish_nics(host_group, end);
    if (host_group->partition->out_of_memory)
        worker->out_of_memory = true;
    return RW_MAX(RW_MIN(sending_at, host_group->timer_at), end);
}

void rw_host_group_free(rw_host_group *host_group) {
    rw_connections_free(host_group);
    rw_responders_free(host_group);
    free(host_group->timers.items);
    free(host_group->sender_timers.items);
    free(host_group->transfers.items);
    free(host_group->pcie_finish_times.entries);
}
