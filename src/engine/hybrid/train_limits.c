#include "engine/hybrid/train_limits.h"

#include "engine/hybrid/haste.h"
#include "switching/buffer.h"
#include "switching/marking.h"

enum {
    MOST_PAYLOAD = 60 * RW_KIB, /* A header states it in 16 bits. */
    LEAST_MTU = 1024,           /* With less, an incast in trains is a third or more too slow. */
    /* The fewest trains that a queue holds before it marks, and that a shared buffer holds. */
    TRAINS_TO_MARK = 8,
    TRAINS_IN_BUFFER = 128,
    /* The fewest in a piece of an all-to-all. With fewer, a NIC would serve its peers one after
     * another, and not all at once. */
    TRAINS_IN_PIECE = 6,
};

bool rw_loses_at_random(const rw_model *model) {
    for (size_t i = 0; i < model->faults.list.count; i++)
        if (model->faults.list.items[i].kind == RW_LOSS)
            return true;
    for (size_t i = 0; i < model->fabric.cables.count; i++)
        if (model->fabric.cables.items[i].link.loss > 0)
            return true;
    return false;
}

/* A train keeps to one path, is lost only with its cable, and has its tag for its marks. */
static bool allows_trains(const rw_model *model) {
    const rw_network_settings *network = &model->network;
    const rw_switching *switching = &network->switching;
    const rw_forwarding_ops *forwarding = switching->forwarding;
    bool keeps_paths =
        !forwarding->select || (forwarding->module.has_flow_model && !forwarding->fluid.spreads);
    return rw_recovers_slowly(network) && network->transport.mtu >= LEAST_MTU &&
           network->transport.congestion->on_ack &&
           !(network->transport.congestion->traits & RW_CC_RECEIVER_CREDIT) && !switching->signal &&
           switching->overflow == RW_PFC && !switching->containers && keeps_paths &&
           !network->transport.balance->choose && !model->workload.sharp &&
           !rw_loses_at_random(model);
}

/* What an all-to-all puts on one queue pair in a run, as a mean over the bytes. */
static uint64_t mean_exchanged_piece(const rw_model *model) {
    double sum = 0, weights = 0;
    for (size_t i = 0; i < model->workload.calls.count; i++) {
        const rw_call *call = &model->workload.calls.items[i];
        const rw_schedule *s = &call->schedule;
        if (!rw_is_exchange(s->collective) || s->group->hosts == 1)
            continue;
        double weight = (double)s->size * s->group->ranks * (double)call->runs;
        sum += weight * (double)s->size / s->group->ranks / model->network.transport.paths;
        weights += weight;
    }
    return weights > 0 ? (uint64_t)(sum / weights) : UINT64_MAX;
}

rw_train_limits rw_train_limits_of(const rw_model *model) {
    if (!allows_trains(model))
        return (rw_train_limits){0};
    const rw_fabric *fabric = &model->fabric;
    const rw_switching *switching = &model->network.switching;
    uint64_t bytes = UINT64_MAX;
    for (uint32_t device = fabric->nics; device < rw_device_count(fabric); device++) {
        bytes = RW_MIN(bytes, rw_plan_buffer(switching, fabric, device).shared / TRAINS_IN_BUFFER);
        for (uint32_t p = fabric->first_port[device]; p < fabric->first_port[device + 1]; p++) {
            rw_port_scale port = rw_scale_of_port(switching, fabric, p);
            bytes = RW_MIN(bytes, rw_marker_for(switching, port, false).low / TRAINS_TO_MARK);
        }
    }
    uint32_t most = RW_MIN(MOST_PAYLOAD / model->network.transport.mtu, RW_MOST_TRAIN_PACKETS);
    return (rw_train_limits){most, (double)bytes / switching->packet,
                             (double)mean_exchanged_piece(model) / TRAINS_IN_PIECE /
                                 switching->packet};
}
