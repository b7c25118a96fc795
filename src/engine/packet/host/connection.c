#include "engine/packet/host/connection.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/select.h"
#include "engine/packet/host/control_tap.h"
#include "engine/packet/host/failover.h"
#include "engine/packet/host/nic.h"
#include "model/connection_setup.h"

/* Fills in what `setup` says of ports and tenants. */
static rw_queue_pair *open_pair(rw_host_group *host_group, rw_nic *nic, uint32_t to, uint32_t ports,
                                uint32_t job, rw_sender_setup setup) {
    const rw_model *model = host_group->worker->model;
    setup.tenant = (uint16_t)(job % model->network.switching.tenants);
    for (uint32_t left = ports; left; left &= left - 1, setup.ports++)
        setup.line_rate += (double)nic->ports[rw_lowest_bit(left)].tx.kind->rate;
    /* glibc's calloc passes over its cache of freed blocks, so only the state is cleared here. */
    size_t state_size = rw_sender_state_size(setup.transport, setup.ports);
    rw_queue_pair *pair = malloc(sizeof *pair + state_size);
    rw_map_entry *entry = pair ? rw_map_add(&host_group->queue_pairs,
                                            rw_connection_key(nic->number, setup.connection))
                               : NULL;
    if (!entry) {
        free(pair);
        return NULL;
    }
    entry->pointer = pair;
    *pair = (rw_queue_pair){
        .nic = nic, .to = to, .home_ports = ports, .ports = ports, .timer_at = RW_NEVER};
    memset(pair->state, 0, state_size);
    rw_sender_init(&pair->sender, &setup, pair->state);
    return pair;
}

static uint64_t key_of(const rw_queue_pair *pair) {
    return rw_connection_key(pair->nic->number, pair->sender.connection);
}

static __attribute__((noinline)) void close_connection(rw_host_group *host_group,
                                                       rw_connection *connection) {
    for (uint32_t i = 0; i < connection->count; i++) {
        rw_queue_pair *pair = connection->pairs[i];
        rw_map_remove(&host_group->queue_pairs,
                      rw_map_find(&host_group->queue_pairs, key_of(pair)));
        rw_nic_unschedule(pair);
        host_group->last_pair = pair->nic->last_answered = NULL;
        rw_sender_fini(&pair->sender);
        free(pair);
    }
    free(connection);
}

uint32_t rw_connection_open(rw_host_group *host_group, const rw_message *message, uint64_t label) {
    const rw_model *model = host_group->worker->model;
    rw_nic *nic = &host_group->hosts->nics[rw_nic_of_gpu(&model->fabric, message->via)];
    uint32_t to = rw_nic_of_gpu(&model->fabric, message->to);
    rw_connection_setup setup = rw_set_up_connection(model, message->job, label, nic->number, to);
    uint32_t count = setup.queue_pairs;
    rw_connection *connection = malloc(sizeof *connection + count * sizeof(rw_queue_pair *));
    if (!connection)
        return 0;
    *connection =
        (rw_connection){.next = setup.first_taker, .job = message->job, .failed_at = RW_NEVER};
    do {
        rw_pair_draw draw = rw_draw_queue_pair(&setup, connection->count);
        uint32_t number = ++nic->queue_pairs;
        assert(number < RW_TREE_CONNECTION);
        const rw_transport *transport =
            rw_tap_if_followed(host_group->worker, (rw_nic_pair){nic->number, to}, number);
        rw_queue_pair *pair = open_pair(host_group, nic, to, draw.ports, message->job,
                                        (rw_sender_setup){transport, number, .rng = draw.rng});
        if (!pair) {
            close_connection(host_group, connection);
            return 0;
        }
        pair->connection = connection;
        if (host_group->worker->routes != &model->routes)
            rw_follow_routes(host_group, pair);
        connection->pairs[connection->count] = pair;
        pair->sender.first_entropy = draw.entropy;
        rw_keep_paths_disjoint(host_group, pair);
    } while (++connection->count < count);
    return nic->queue_pairs - count + 1;
}

uint32_t rw_connection_to_tree(rw_host_group *host_group, const rw_message *message) {
    const rw_model *model = host_group->worker->model;
    rw_nic *nic = &host_group->hosts->nics[rw_nic_of_gpu(&model->fabric, message->from)];
    uint32_t number = RW_TREE_CONNECTION | message->stream;
    if (rw_find_queue_pair(host_group, rw_connection_key(nic->number, number)))
        return number;
    rw_connection *connection = malloc(sizeof *connection + sizeof(rw_queue_pair *));
    rw_queue_pair *pair =
        connection ? open_pair(host_group, nic, rw_nic_of_gpu(&model->fabric, message->to), 1,
                               message->job,
                               (rw_sender_setup){&model->tree_transport, .connection = number})
                   : NULL;
    if (!pair) {
        free(connection);
        return 0;
    }
    *connection = (rw_connection){.count = 1, .job = message->job, .failed_at = RW_NEVER};
    connection->pairs[0] = pair;
    pair->connection = connection;
    return number;
}

/* Chooses the queue pair for the next piece: the cheapest if the balance gives costs, and otherwise
 * the next in turn. Returns NULL if the balance wants none of them to take more yet. */
static rw_queue_pair *choose_queue_pair(rw_connection *connection, const rw_balance_ops *balance) {
    uint32_t chosen = connection->next, index = chosen;
    double least = INFINITY;
    for (uint32_t i = 0; balance->cost_of_piece && connection->count > 1 && i < connection->count;
         i++) {
        double cost = balance->cost_of_piece(&connection->pairs[index]->sender);
        chosen += (index - chosen) & -(uint32_t)isless(cost, least); /* A NaN is never less. */
        least = cost < least ? cost : least;
        index = rw_select(index + 1 == connection->count, 0, index + 1);
    }
    if (balance->cost_of_piece && connection->count > 1 && least == INFINITY)
        return NULL;
    connection->next = chosen + 1 == connection->count ? 0 : chosen + 1;
    return connection->pairs[chosen];
}

/* Pieces are whole packets, but need not be whole trains. */
static uint64_t piece_bytes(const rw_network_settings *network, const rw_connection *connection,
                            uint64_t bytes) {
    if (connection->count <= 1)
        return bytes;
    const rw_transport *transport = &network->transport;
    uint32_t train = network->switching.train,
             mtu = train ? transport->mtu / train : transport->mtu;
    uint64_t even = rw_divide_up(bytes, connection->count), most = transport->balance->piece_bytes;
    uint64_t wanted = most ? RW_MIN(even, most) : even;
    return wanted <= mtu ? mtu : rw_divide_up(wanted, mtu) * mtu;
}

static __attribute__((noinline)) void dispatch_pieces(rw_host_group *host_group,
                                                      rw_connection *connection) {
    const rw_network_settings *network = &host_group->worker->model->network;
    for (rw_queue_pair *pair;
         connection->head && (pair = choose_queue_pair(connection, network->transport.balance));) {
        rw_transfer *transfer = rw_transfer_at(host_group, connection->head);
        assert(transfer->dispatched <= transfer->message.bytes);
        uint64_t left = transfer->message.bytes - transfer->dispatched;
        uint64_t most = piece_bytes(network, connection, transfer->message.bytes),
                 bytes = RW_MIN(left, most);
        rw_sender_post(&pair->sender, (rw_piece){transfer->message.id, transfer->dispatched, bytes,
                                                 .owner = connection->head});
        rw_nic_schedule(host_group, pair);
        transfer->dispatched += bytes;
        if (bytes < left)
            transfer->pieces++;
        else
            connection->head = transfer->next;
    }
    /* A message that is held back while every queue pair is idle would wait for ever. */
    bool all_idle = connection->head != 0;
    for (uint32_t i = 0; all_idle && i < connection->count; i++)
        all_idle = rw_sender_is_idle(&connection->pairs[i]->sender);
    if (all_idle)
        host_group->worker->violations |= RW_BAD_PIECE_COST;
}

void rw_connection_post(rw_host_group *host_group, uint32_t index) {
    rw_transfer *transfer = rw_transfer_at(host_group, index);
    rw_nic *nic =
        &host_group->hosts
             ->nics[rw_nic_of_gpu(&host_group->worker->model->fabric, transfer->message.via)];
    rw_connection *connection =
        rw_find_queue_pair(host_group, rw_connection_key(nic->number, transfer->connection))
            ->connection;
    rw_nic_catch_up(host_group, nic);
    transfer->pieces = 1;
    rw_queue_transfer(host_group, &connection->head, &connection->tail, index);
    dispatch_pieces(host_group, connection);
}

static rw_transfer *count_resent(rw_host_group *host_group, const rw_piece *piece) {
    rw_transfer *transfer = rw_transfer_at(host_group, piece->owner);
    if (piece->resent)
        rw_partition_count_resent(host_group->partition, &transfer->message, piece->resent);
    return transfer;
}

void rw_connection_receive(rw_host_group *host_group, rw_nic *nic, const rw_header *header) {
    rw_queue_pair *pair = nic->last_answered;
    if (!pair || pair->sender.connection != header->connection)
        pair = nic->last_answered =
            rw_find_queue_pair(host_group, rw_connection_key(nic->number, header->connection));
    rw_worker *worker = host_group->worker;
    if (pair)
        rw_sender_receive(&pair->sender, header,
                          rw_has_hops(worker, header) ? rw_hops_of(worker, header) : NULL,
                          host_group->now);
    rw_release_hops(worker, header);
    if (!pair)
        return;
    rw_nic_schedule(host_group, pair);
    for (rw_piece piece; rw_sender_take_finished(&pair->sender, &piece);) {
        rw_transfer *transfer = count_resent(host_group, &piece);
        assert(transfer->pieces > 0);
        if (piece.is_continued || --transfer->pieces)
            continue;
        if (rw_finish_transfer(host_group, piece.owner)) {
            close_connection(host_group, pair->connection);
            return;
        }
    }
    if (worker->model->network.transport.balance->probe)
        rw_probe_paths(host_group, pair);
    /* An ACK may have made room on its queue pair for pieces that are held back. Only a balance
     * that gives costs holds any. If that pair is still full, more of its ACKs will come. */
    const rw_balance_ops *balance = worker->model->network.transport.balance;
    if (balance->cost_of_piece && pair->connection->head &&
        (balance->cost_of_piece(&pair->sender) < INFINITY || rw_sender_is_idle(&pair->sender)))
        dispatch_pieces(host_group, pair->connection);
}

void rw_connection_on_timer(rw_host_group *host_group, uint64_t key, rw_time set_for) {
    rw_queue_pair *pair = rw_find_queue_pair(host_group, key);
    if (!pair || pair->timer_at != set_for)
        return;
    rw_nic_catch_up(host_group, pair->nic);
    pair->timer_at = RW_NEVER;
    rw_sender_on_timer(&pair->sender, host_group->now);
    if (pair->nic->port_count > 1 && rw_leaves_silent_ports(pair->sender.limits.transport))
        rw_avoid_silent_ports(host_group, pair);
    if (pair->sender.limits.transport->balance->probe)
        rw_probe_paths(host_group, pair);
    if (pair->sender.failed) {
        if (pair->connection->failed_at == RW_NEVER)
            pair->connection->is_livelocked = rw_sender_is_livelocked(&pair->sender);
        pair->connection->failed_at = RW_MIN(pair->connection->failed_at, host_group->now);
        host_group->worker->last_activity =
            RW_MAX(host_group->worker->last_activity, host_group->now);
    }
    rw_nic_schedule(host_group, pair);
}

void rw_connections_abandon(rw_host_group *host_group) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&host_group->queue_pairs, &entry);) {
        rw_queue_pair *pair = entry->pointer;
        for (rw_piece piece; rw_sender_take_abandoned(&pair->sender, &piece);)
            count_resent(host_group, &piece);
    }
}

void rw_connections_free(rw_host_group *host_group) {
    for (const rw_map_entry *entry = NULL; rw_map_next(&host_group->queue_pairs, &entry);) {
        rw_queue_pair *pair = entry->pointer;
        if (!--pair->connection->count)
            free(pair->connection);
        rw_sender_fini(&pair->sender);
        free(pair);
    }
    free(host_group->queue_pairs.entries);
}
