#include "engine/hybrid/haste.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "engine/hybrid/trains.h"

static bool scale_params(rw_transport *transport, double scale, rw_arena *arena) {
    const rw_param_group *group = transport->congestion->module.params;
    if (!group)
        return true;
    char *values = rw_arena_take(arena, group->size);
    if (!values)
        return false;
    transport->congestion_params = memcpy(values, transport->congestion_params, group->size);
    for (const rw_param *row = group->rows; row < group->rows + group->count; row++) {
        if (row->type != RW_PARAM_TIME && row->type != RW_PARAM_SIZE)
            continue;
        uint64_t value;
        memcpy(&value, values + row->offset, sizeof value);
        value = value ? (uint64_t)fmax(ceil(scale * (double)value), row->least) : 0;
        memcpy(values + row->offset, &value, sizeof value);
    }
    return true;
}

static bool scale_network(rw_network_settings *network, double scale, rw_arena *arena) {
    network->switching.shortening = 1 - scale;
    rw_transport *far = rw_arena_take(arena, (network->far_count + 1) * sizeof *far);
    if (!far)
        return false;
    for (uint32_t i = 0; i < network->far_count; i++) {
        far[i] = network->far_transports[i];
        if (!scale_params(&far[i], scale, arena))
            return false;
    }
    network->far_transports = far;
    return scale_params(&network->transport, scale, arena);
}

bool rw_hasten_control(rw_network_settings *network, rw_haste haste, rw_arena *arena) {
    assert(haste.scale >= 1.0 / RW_MOST_HASTE && haste.scale <= 1);
    return (haste.scale == 1 || scale_network(network, haste.scale, arena)) &&
           rw_use_trains(network, haste.train, haste.speedup, arena);
}

/* A port that marks nearly every packet would do so at the real chance too. */
void rw_undo_haste(rw_result *counters, rw_haste haste) {
    const rw_switching *switching = &counters->model->network.switching;
    double kept = haste.scale / haste.speedup;
    for (uint32_t port = 0; kept < 1 && port < rw_port_count(&counters->model->fabric); port++) {
        rw_link_result *link = &counters->links[port];
        double share =
            fmin((double)link->marked * switching->packet / fmax((double)link->bytes, 1), 1);
        uint64_t surplus = (uint64_t)((double)link->marked * (1 - kept) * (1 - share));
        link->marked -= surplus;
        counters->counters[RW_MARKS] -= RW_MIN(surplus, counters->counters[RW_MARKS]);
        link->max_queue = (uint64_t)((double)link->max_queue / haste.scale);
        link->queue_area /= haste.scale;
    }
}
