/* The slow path of rw_transmit, for a port that stamps in-band telemetry, spends link credit, sends
 * trains or records followed flows, or whose cable has loss or faults. No other comes here. */
#include "base/clones.h"
#include "engine/packet/core/observer.h"

/* Link-level retry gives a frame up after this many replays. */
enum { MAX_REPLAYS = 8 };

static inline void record_hop(rw_worker *worker, rw_header *header, rw_hop hop) {
    header->tag = rw_hops_add(&worker->hop_records, header->tag, hop);
    worker->out_of_memory |= !header->tag;
}

static bool takes_stamp(const rw_packet *packet) {
    return RW_STAMPED_KINDS >> packet->header.kind & 1 && !rw_is_link_frame(packet);
}

/* Writes the port's load into a departing packet, in the form that the congestion control asks
 * for. */
static void stamp(rw_worker *worker, const rw_switch_port *port, double port_rate,
                  rw_header *header, rw_time now) {
    const rw_switching *switching = &worker->model->network.switching;
    uint32_t number = rw_port_number(worker, &port->tx);
    rw_tenant *tenants = rw_tenants_of(worker, number);
    bool alone = switching->tenants == 1;
    /* With one tenant, the port's own counters are the tenant's. */
    rw_tenant *own = &tenants[header->tenant];
    own->sent_bytes =
        alone ? port->tx.sent_bytes : own->sent_bytes + header->payload + worker->header;
    rw_measure_tenants(switching, tenants, now);
    if (switching->signal == RW_TELEMETRY_PROBES && header->kind != RW_SURVEY)
        return;
    double rate = rw_tenant_capacity(switching, tenants, header->tenant, port_rate);
    uint64_t queued = alone ? port->data_bytes : own->queued_bytes;
    double delay = rw_transfer_ps((double)queued, rate), utilisation = own->rate / rate;
    bool wants_utilisation = header->tag & RW_TAG_UTILISATION;
    if (switching->signal == RW_HOP_RECORDS)
        record_hop(worker, header, rw_hop_of(number, own->sent_bytes, queued, rate, now));
    else if (switching->signal == RW_CSIG)
        header->tag = rw_tag_worsen(header->tag, wants_utilisation ? 0 : delay,
                                    wants_utilisation ? utilisation : 0);
    else
        header->tag = rw_tag_worsen(header->tag, delay, utilisation);
}

/* The packets that a simulated one stands for. A train's tag has a bit for each that was marked,
 * and each of those has an acknowledgement of its own. */
static inline uint32_t packets_in(const rw_worker *worker, const rw_port_kind *kind,
                                  const rw_header *header) {
    if (!kind->train_mtu)
        return 1;
    if (header->kind == RW_DATA)
        return header->payload ? (header->payload - 1U) / kind->train_mtu + 1 : 1;
    return header->kind != RW_ACK         ? 1
           : header->flags & RW_MARKED    ? (uint32_t)__builtin_popcount(header->tag)
           : header->flags & RW_WANTS_ACK ? 1
                                          : worker->model->network.switching.train;
}

static inline uint32_t wire_bytes(const rw_worker *worker, const rw_packet *packet,
                                  uint32_t packets) {
    return rw_packet_bytes(worker, packet) + (packets - 1) * worker->header;
}

/* The NIC has counted the first already. */
static inline void count_packets(rw_worker *worker, const rw_header *train, uint32_t packets) {
    worker->counters[train->kind != RW_DATA     ? RW_ACKS
                     : train->flags & RW_RESENT ? RW_RETRANSMITTED
                                                : RW_DATA_PACKETS] += packets - 1;
}

/* A switch passes a train's first packet on while the others are still arriving. A NIC waits for
 * them all. */
static inline void propagate_train(rw_worker *worker, rw_transmitter *tx, const rw_packet *train,
                                   uint32_t packets) {
    const rw_header *header = &train->header;
    rw_time end = tx->free_at;
    if (!tx->kind->faces_host && header->payload > tx->kind->train_mtu) {
        uint64_t tail = header->payload - tx->kind->train_mtu + (packets - 1) * worker->header;
        tx->free_at -= (rw_time)(tail * tx->kind->byte_time >> RW_FRACTION_BITS);
    }
    rw_propagate(worker, tx, train);
    tx->free_at = end;
}

static RW_CLONED void transmit_train(rw_worker *worker, rw_transmitter *tx, const rw_packet *train,
                                     rw_time start) {
    uint32_t packets = packets_in(worker, tx->kind, &train->header);
    if (tx->kind->counts_trains)
        count_packets(worker, &train->header, packets);
    rw_serialize(tx, wire_bytes(worker, train, packets), tx->kind->byte_time, start);
    propagate_train(worker, tx, train, packets);
}

/* The random draw is a hash of the port and the time, so a port needs no random stream of its
 * own. */
static bool is_corrupted(const rw_worker *worker, const rw_transmitter *tx, double loss) {
    rw_rng rng = rw_rng_for(worker->model->seed, RW_STREAM_LOSS,
                            rw_mix_pair(tx->peer_port, (uint64_t)tx->free_at));
    return rw_rng_unit(&rng) < loss;
}

/* Sends a packet on a cable with loss or faults. Returns why it was lost, or RW_DROP_REASONS if it
 * crossed.
 *
 * Link frames are never lost. A real switch repeats a lost pause or credit frame, and starts afresh
 * when a cable comes back, which has the same effect. */
static rw_drop_reason cross_impaired(rw_worker *worker, rw_transmitter *tx, const rw_packet *packet,
                                     rw_condition leaving, rw_time start) {
    const rw_model *model = worker->model;
    uint32_t cable = model->fabric.ports[tx->peer_port].cable;
    uint32_t bytes = wire_bytes(worker, packet, packets_in(worker, tx->kind, &packet->header));
    const rw_link *link = &model->fabric.cables.items[cable].link;
    uint64_t slowed = rw_byte_time(leaving.rate), byte_time = RW_MAX(tx->kind->byte_time, slowed);
    double loss = link->loss + (1 - link->loss) * leaving.loss;
    rw_serialize(tx, bytes, byte_time, start);
    if (rw_is_link_frame(packet))
        return RW_DROP_REASONS;
    /* Link-level retry is go-back-N on one cable: all that follows a bad frame is sent again, so
     * the cable is in effect idle until the NACK is back. */
    bool corrupted = is_corrupted(worker, tx, loss);
    for (int replay = 0; corrupted && model->network.switching.link_retry && replay < MAX_REPLAYS;
         replay++) {
        worker->counters[RW_LINK_RETRIES]++;
        rw_serialize(tx, bytes, byte_time, tx->free_at + 2 * link->latency);
        corrupted = is_corrupted(worker, tx, loss);
    }
    rw_condition arriving = rw_cable_condition(&model->faults, cable, tx->free_at + link->latency);
    if (leaving.down || arriving.down)
        return RW_DROP_DOWN;
    return arriving.blackhole ? RW_DROP_BLACKHOLE : corrupted ? RW_DROP_LOSS : RW_DROP_REASONS;
}

static __attribute__((noinline)) void transmit_any(rw_worker *worker, rw_transmitter *tx,
                                                   const rw_packet *original, rw_time start) {
    const rw_model *model = worker->model;
    const rw_port_kind *kind = tx->kind;
    rw_packet packet = *original;
    rw_condition leaving = {.rate = RW_MAX_RATE};
    rw_drop_reason lost = RW_DROP_REASONS;
    uint64_t sent_before = tx->sent_bytes;
    if (kind->counts_trains)
        count_packets(worker, &packet.header, packets_in(worker, kind, &packet.header));
    if (kind->impaired)
        leaving =
            rw_cable_condition(&model->faults, model->fabric.ports[tx->peer_port].cable, start);
    if (kind->stamps && takes_stamp(&packet))
        stamp(worker, (const rw_switch_port *)tx, (double)RW_MIN(kind->rate, leaving.rate),
              &packet.header, start);
    if (kind->impaired)
        lost = cross_impaired(worker, tx, &packet, leaving, start);
    else
        rw_serialize(tx, rw_packet_bytes(worker, &packet), kind->byte_time, start);
    /* A port drains its queue into a cable that is down, but the cable carries none of it. */
    if (leaving.down)
        tx->sent_bytes = sent_before;
    if (kind->follows)
        rw_observe_departure(worker, tx, &packet, start, lost == RW_DROP_REASONS);
    if (lost != RW_DROP_REASONS) {
        rw_worker_drop(worker, tx, &packet, lost);
        return;
    }
    if (kind->train_mtu)
        propagate_train(worker, tx, &packet, packets_in(worker, kind, &packet.header));
    else
        rw_propagate(worker, tx, &packet);
    /* A lost packet spends no credit, since the two ends of a real link resynchronize their
     * counters. */
    if (kind->spends_credit && !rw_is_link_frame(&packet) && !rw_is_control(&packet.header))
        rw_worker_add_credit(worker, tx, -(int64_t)rw_packet_bytes(worker, &packet), tx->free_at);
}

/* With HPCC every data packet comes here at every switch, so that case is kept short. */
__attribute__((noinline)) void rw_transmit_slow_path(rw_worker *worker, rw_transmitter *tx,
                                                     const rw_packet *original, rw_time start) {
    const rw_port_kind *kind = tx->kind;
    if (!kind->only_records_hops || rw_is_link_frame(original)) {
        if (kind->train_mtu && !kind->impaired)
            transmit_train(worker, tx, original, start);
        else
            transmit_any(worker, tx, original, start);
        return;
    }
    const rw_switch_port *port = (const rw_switch_port *)tx;
    uint32_t tag = rw_record_hop(worker, tx, rw_port_number(worker, tx), original->header.tag,
                                 port->data_bytes, start);
    rw_serialize(tx, rw_packet_bytes(worker, original), kind->byte_time, start);
    if (tx->peer_node >> RW_NODE_BITS) {
        rw_packet packet = *original;
        packet.header.tag = tag;
        rw_propagate(worker, tx, &packet);
    } else { /* Reading a packet just after a write to part of it would stall the processor. */
        rw_propagate(worker, tx, original)->header.tag = tag;
    }
}
