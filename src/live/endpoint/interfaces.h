/* Which of this host's interfaces a rank uses, and which of a peer's each one sends to. */
#ifndef RW_LIVE_ENDPOINT_INTERFACES_H
#define RW_LIVE_ENDPOINT_INTERFACES_H

#include <net/if.h>

#include "live/endpoint/peer_info.h"

/* The local details of an interface in this rank's peer info, which peers are not told. */
typedef struct {
    char name[IF_NAMESIZE];
    uint32_t index; /* The kernel's index. With 0, routes choose the outgoing interface. */
    rw_rate rate;   /* RAILWEAVE_RATE, or else rw_line_rate_of. */
} rw_device;

/* Fills in the host and interfaces of `info`, and a device for each interface. A `local` job gets
 * only the loopback. An interface with both kinds of address uses the IP version of
 * `rendezvous`. */
rw_comm_code rw_find_interfaces(const rw_live_settings *settings,
                                const rw_socket_address *rendezvous, bool local, rw_peer_info *info,
                                rw_device *devices, rw_live_fault *fault);

/* A path, as the numbers of its sockets: `near` sends the data, and `far` receives it. */
typedef struct {
    uint8_t near, far;
} rw_socket_pair;

/* Lists the paths worth trying, at most one from each near socket, and returns their number. */
uint32_t rw_pair_sockets(const rw_peer_info *near, const rw_peer_info *far, rw_socket_pair *pairs);

#endif
