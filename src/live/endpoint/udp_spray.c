/* Sends one queue pair over all of a link's paths, for a balance that picks a path for each packet.
 *
 * A system call for each packet would cost several times the CPU, and offload needs a run of
 * packets from one socket. So the balance picks a path for each burst, which is one piece. The
 * burst's last packet asks for the acknowledgement from which the balance learns.
 *
 * As in the simulator, each interface is a port with a state of the balance's to itself. */
#include <assert.h>
#include <math.h>

#include "live/endpoint/udp_link.h"

enum { BURSTS_PER_WINDOW = 8 }; /* At the least, so that a small window still spreads. */

static uint32_t choose_for_burst(void *state, rw_paths *paths) {
    const rw_udp_link *link =
        (const rw_udp_link *)((const char *)paths->transport - offsetof(rw_udp_link, transport));
    return link->spray.in_burst ? link->spray.burst_path % paths->count
                                : link->context->settings->mechanisms.balance->choose(state, paths);
}

/* The paths are listed interface by interface, and every interface has as many. */
const rw_balance_ops *rw_udp_spray_init(rw_udp_link *link) {
    rw_udp_spray *spray = &link->spray;
    const rw_peer_info *own = link->context->own_info;
    assert(link->path_count > 0);
    spray->paths_per_port = rw_peer_info_interface_of(own, link->paths->ends.near)->sockets;
    assert(link->path_count % spray->paths_per_port == 0);
    for (uint32_t i = 0; i < link->path_count; i += spray->paths_per_port)
        spray->ports[spray->port_count++].rate = rw_udp_interface_rate(link, &link->paths[i]);
    spray->balance = *link->context->settings->mechanisms.balance;
    spray->balance.choose = choose_for_burst;
    return &spray->balance;
}

double rw_udp_burst_bytes(const rw_udp_link *link) {
    double window =
        fmin(link->queue_pairs->sender.limits.window, (double)link->transport.receive_buffer);
    double most = link->context->settings->offload ? RW_BATCH_BYTES : 0;
    return fmax(fmin(window / BURSTS_PER_WINDOW, most), rw_full_packet(&link->transport));
}

/* The first responsive path of a port from its `start`-th on, or else that one. */
static uint32_t responsive_path(const rw_udp_link *link, uint32_t port, uint32_t start) {
    uint32_t count = link->spray.paths_per_port, first = port * count;
    for (uint32_t i = 0; i < count; i++)
        if (link->paths[first + (start + i) % count].responsive)
            return first + (start + i) % count;
    return first + start % count;
}

/* A NIC's port asks for a packet when it is free. The kernel hides that moment, so a burst goes to
 * the port whose unanswered packets would take the least time. */
uint32_t rw_udp_spray_port(const rw_udp_link *link) {
    const rw_udp_spray *spray = &link->spray;
    uint32_t best = spray->burst_path / spray->paths_per_port;
    double least = INFINITY;
    for (uint32_t i = 0; i < spray->port_count && !spray->in_burst; i++) {
        const rw_udp_port *port = &spray->ports[i];
        double wait = (uint16_t)(port->sent - port->answered) / port->rate;
        if (wait < least && link->paths[responsive_path(link, i, 0)].responsive) {
            least = wait;
            best = i;
        }
    }
    return best;
}

/* If the balance's choice is not answering, the port's other paths take turns, as they do once a
 * fabric's routes have converged. */
rw_udp_path *rw_udp_spray_packet(rw_udp_link *link, const rw_header *header, rw_time now) {
    rw_udp_spray *spray = &link->spray;
    uint32_t chosen = header->entropy;
    assert(chosen < link->path_count);
    spray->burst_path = link->paths[chosen].responsive
                            ? chosen
                            : responsive_path(link, chosen / spray->paths_per_port,
                                              spray->substitute++ % spray->paths_per_port);
    spray->in_burst = !(header->flags & RW_WANTS_ACK);
    rw_udp_path *path = &link->paths[spray->burst_path];
    rw_udp_port_of(link, path)->sent++;
    if (header->flags & RW_WANTS_ACK && !path->awaits_reply) {
        path->awaits_reply = true;
        path->silent_since = now;
    }
    return path;
}
