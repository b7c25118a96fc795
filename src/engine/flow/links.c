#include "engine/flow/links.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "engine/flow/symmetry.h"
#include "fabric/pcie_tree.h"
#include "switching/buffer.h"
#include "transport/mechanisms.h"

#define NO_LOAD 1e-9 /* Bytes per picosecond. Sums of rates drift by rounding. */

static void set_port(rw_links *links, uint32_t port, rw_condition condition) {
    const rw_model *model = links->model;
    const rw_transport *transport = &model->network.transport;
    const rw_link *cable = rw_port_link(&model->fabric, port);
    rw_flow_link *link = &links->items[port];
    double loss = 1 - (1 - cable->loss) * (1 - condition.loss);
    rw_rate rate = rw_port_rate(&model->fabric, port);
    double lane_rate = rw_lane_rate(&model->network.switching, &model->fabric, port);
    link->capacity = rw_per_ps(RW_MIN((rw_rate)ceil(lane_rate), condition.rate));
    /* A control such as HPCC keeps every switch port below its rate, by design. */
    if (transport->congestion->fluid.utilization && rw_leaves_a_switch(links, port))
        link->capacity *= transport->congestion->fluid.utilization(transport->congestion_params);
    /* Each corrupted frame idles the cable for its round trip, and is then sent again. */
    if (model->network.switching.link_retry && loss < 1) {
        double frames = rw_bytes_in(2 * cable->latency, (double)rate) / rw_full_packet(transport);
        link->capacity /= 1 + loss / (1 - loss) * (1 + frames);
        loss = 0;
    }
    link->down = condition.down;
    link->loss = condition.down || condition.blackhole ? 1 : (float)loss;
    assert(link->capacity >= 0 && link->capacity < INFINITY);
    assert(link->loss >= 0 && link->loss <= 1);
}

bool rw_links_init(rw_links *links, const rw_model *model, bool all_spread) {
    const rw_fabric *fabric = &model->fabric;
    *links = (rw_links){model, .first_local = rw_port_count(fabric)};
    links->first_pcie = links->first_local + 2 * fabric->gpus;
    links->first_pair = links->first_pcie + fabric->hosts * rw_pcie_links_per_host(fabric);
    uint32_t count = links->first_pair + rw_pair_link_count(fabric);
    links->items = RW_NEW(rw_flow_link, count);
    if (all_spread)
        links->representative = rw_find_equivalent_ports(model);
    if (!links->items || (all_spread && !links->representative))
        return false;
    links->count = count;
    for (uint32_t i = 0; i < count; i++)
        links->items[i < links->first_local ? rw_representative(links, i) : i].copies++;
    for (uint32_t port = 0; port < links->first_local; port++)
        set_port(links, port, (rw_condition){.rate = RW_MAX_RATE});
    for (uint32_t i = links->first_local; i < links->first_pair; i++)
        links->items[i].capacity =
            rw_per_ps(i < links->first_pcie ? rw_gpu_link_rate(fabric, (i - links->first_local) / 2)
                                            : fabric->host.pcie);
    for (uint32_t i = links->first_pair; i < count; i++)
        links->items[i].capacity = rw_per_ps(rw_pair_link_rate(fabric, i - links->first_pair));
    return true;
}

void rw_links_free(rw_links *links) {
    for (uint32_t i = 0; i < links->count; i++)
        free(links->items[i].users.items);
    free(links->items);
    free(links->representative);
}

void rw_links_apply_faults(rw_links *links, rw_time now) {
    const rw_fabric *fabric = &links->model->fabric;
    const rw_faults *faults = &links->model->faults;
    for (const rw_fault *fault = faults->list.items;
         fault < faults->list.items + faults->list.count; fault++)
        for (uint32_t port = fabric->first_port[fault->devices[0]];
             port < fabric->first_port[fault->devices[0] + 1]; port++) {
            rw_condition condition = rw_cable_condition(faults, fabric->ports[port].cable, now);
            set_port(links, port, condition);
            set_port(links, fabric->ports[port].peer, condition);
        }
}

static void record_since(rw_series *series, uint32_t track, const rw_flow_link *link, rw_time now) {
    if (now > link->since && link->carried > 0)
        rw_series_put(series, track, RW_SERIES_BYTES, link->since, now,
                      (uint64_t)round(link->carried * (double)(now - link->since)));
}

void rw_links_record(rw_links *links, uint32_t port, double change, rw_time now) {
    const rw_fabric *fabric = &links->model->fabric;
    rw_recording *recording = links->recording;
    if (recording->track_of_port[port])
        record_since(&recording->series, recording->track_of_port[port], &links->items[port], now);
    /* A charted port that was merged into this one shows this one's load. */
    const rw_record_options *record = &links->model->record;
    for (uint32_t i = 0; links->items[port].copies > 1 && i < record->charted_count; i++)
        if (record->charted[i] != port && rw_representative(links, record->charted[i]) == port)
            record_since(&recording->series, recording->track_of_port[record->charted[i]],
                         &links->items[port], now);
    if (fabric->ports[port].peer >= fabric->first_port[fabric->nics])
        return;
    record_since(&recording->series, RW_WHOLE_FABRIC, &links->into_nics, now);
    links->into_nics.since = now;
    links->into_nics.carried += change;
}

void rw_links_note_silence(rw_links *links, rw_time now) {
    if (links->recording && links->into_nics.carried < NO_LOAD)
        rw_record_silence(links->recording, &links->recording->series, links->into_nics.since, now);
}

void rw_links_report(const rw_links *links, rw_result *result) {
    for (uint32_t port = 0; port < links->first_local; port++) {
        const rw_flow_link *link = &links->items[rw_representative(links, port)];
        assert(!link->users.count);
        result->links[port].bytes = (uint64_t)round(link->bytes);
        result->links[port].last_sent = link->since;
    }
    for (uint32_t i = links->first_local; i < links->first_pcie; i++)
        rw_note_busy_gpu(result, (i - links->first_local) / 2,
                         (rw_time)(links->items[i].bytes / links->items[i].capacity));
    for (uint32_t i = links->first_pair; i < links->count; i++)
        rw_note_busy_gpu(result, rw_pair_link_sender(&links->model->fabric, i - links->first_pair),
                         (rw_time)(links->items[i].bytes / links->items[i].capacity));
}
