#include "engine/packet/host/responder.h"

#include <stdlib.h>

#include "engine/packet/host/nic.h"
#include "engine/packet/host/pcie.h"

/* Finds a packet's responder, or makes it. Returns NULL when memory is short. */
static __attribute__((noinline)) rw_responder *add_responder(rw_host_group *host_group,
                                                             const rw_packet *packet) {
    uint64_t key = rw_connection_key(packet->from, packet->header.connection);
    rw_responder *responder = rw_arena_take(&host_group->worker->arena, sizeof *responder);
    rw_map_entry *entry = responder ? rw_map_add(&host_group->responders, key) : NULL;
    if (!entry)
        return NULL;
    responder->from = packet->from;
    responder->connection = packet->header.connection;
    return entry->pointer = responder;
}

static inline rw_responder *find_responder(rw_host_group *host_group, const rw_packet *packet) {
    host_group->searches++;
    rw_map_entry *entry = rw_map_find(&host_group->responders,
                                      rw_connection_key(packet->from, packet->header.connection));
    return entry ? entry->pointer : add_responder(host_group, packet);
}

static void send_grant(rw_host_group *host_group, rw_nic *nic, const rw_responder *responder) {
    rw_nic_catch_up(host_group, nic);
    rw_header grant = rw_pacer_statement(nic->pacer, &responder->account);
    rw_nic_send_control(host_group, nic, responder->port, responder->from, &grant);
}

static void arm_pacer(rw_host_group *host_group, rw_nic *nic) {
    rw_time deadline = rw_pacer_deadline(nic->pacer);
    if (nic->pacer_armed || deadline == RW_NEVER)
        return;
    nic->pacer_armed = true;
    rw_host_group_set_timer(host_group, RW_MAX(deadline, host_group->now), RW_TIMER_PACER,
                            nic->number);
}

void rw_responder_on_pacer(rw_host_group *host_group, rw_nic *nic) {
    rw_nic_catch_up(host_group, nic);
    const rw_responder *granted = (const rw_responder *)rw_pacer_grant(nic->pacer, host_group->now);
    if (granted)
        send_grant(host_group, nic, granted);
    nic->pacer_armed = false;
    arm_pacer(host_group, nic);
}

/* With receiver credit, tells the NIC's pacer what the sender has asked for. Returns false when
 * memory is short. */
static __attribute__((noinline)) bool update_credit_account(rw_host_group *host_group, rw_nic *nic,
                                                            rw_responder *responder,
                                                            const rw_header *header) {
    const rw_model *model = host_group->worker->model;
    if (!nic->pacer) {
        nic->pacer = rw_arena_take(&host_group->worker->arena, sizeof *nic->pacer);
        if (!nic->pacer)
            return false;
        rw_pacer_init(nic->pacer, &model->network.transport,
                      (double)rw_nic_rate(&model->fabric, nic->number),
                      rw_rng_for(model->seed, RW_STREAM_CREDIT, nic->number));
    }
    if (!rw_pacer_hear(nic->pacer, &responder->account, header, host_group->now))
        return false;
    if (header->kind == RW_REQUEST) /* The sender may have missed the last grant. */
        send_grant(host_group, nic, responder);
    arm_pacer(host_group, nic);
    return true;
}

/* Delivers a payload to its GPU: at once, or over PCIe where that is modelled. */
static void deliver(rw_host_group *host_group, const rw_header *header) {
    if (!host_group->worker->model->fabric.host.pcie_switches) {
        host_group->worker->delivered_bytes += header->payload;
        rw_partition_on_data(host_group->partition, header->message, header->payload,
                             host_group->now);
        return;
    }
    uint32_t gpu = rw_partition_receiver_of(host_group->partition, header->message);
    uint32_t index = rw_add_transfer(
        host_group, (rw_transfer){.message = {.id = header->message, .bytes = header->payload},
                                  .inbound = true});
    if (index)
        rw_pcie_send(host_group, index, (rw_pcie_end){gpu, true}, (rw_pcie_end){gpu, false});
}

void rw_responder_receive(rw_host_group *host_group, rw_nic *nic, const rw_packet *packet) {
    rw_worker *worker = host_group->worker;
    const rw_transport *transport = rw_is_tree_packet(packet) ? &worker->model->tree_transport
                                                              : &worker->model->network.transport;
    const rw_header *header = &packet->header;
    rw_responder *responder = nic->last_responder;
    if (!responder || responder->from != packet->from ||
        responder->connection != header->connection)
        responder = nic->last_responder = find_responder(host_group, packet);
    if (!responder) {
        worker->out_of_memory = true;
        return;
    }
    host_group->last_responder = responder;
    responder->port = packet->port - nic->first_port;
    if (transport->congestion->traits & RW_CC_RECEIVER_CREDIT)
        worker->out_of_memory |= !update_credit_account(host_group, nic, responder, header);
    if (header->kind == RW_REQUEST)
        return;
    rw_packet reply = {.to = packet->from};
    unsigned outcome = rw_receiver_receive(&responder->receiver, transport, header, host_group->now,
                                           &reply.header);
    if (outcome & (RW_NO_ROOM | RW_MISHANDLED)) {
        worker->out_of_memory |= (outcome & RW_NO_ROOM) != 0;
        worker->violations |= outcome & RW_MISHANDLED ? RW_BAD_RECEIPT : 0;
    }
    worker->counters[RW_REORDERED] += (outcome & RW_EARLY) != 0;
    if (outcome & RW_REPLY) {
        worker->counters[RW_ACKS] += reply.header.kind == RW_ACK;
        rw_nic_catch_up(host_group, nic);
        rw_nic_send_packet(host_group, nic, responder->port, &reply);
    } else {
        rw_release_hops(worker, header);
    }
    if (outcome & RW_PLACE)
        deliver(host_group, header);
}

void rw_responders_free(rw_host_group *host_group) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&host_group->responders, &entry);)
        rw_receiver_fini(&((rw_responder *)entry->pointer)->receiver);
    free(host_group->responders.entries);
}
