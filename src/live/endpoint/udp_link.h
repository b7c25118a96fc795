/* All UDP paths to one peer, and the queue pairs of src/transport that send on them. Each path has
 * a queue pair of its own, unless the balance sprays the packets of one over all.
 *
 * udp_link.c seals and opens datagrams, udp_queue_pair.c starts the queue pairs, udp_send.c spreads
 * messages over them, udp_spray.c finds a sprayed packet's path, udp_receive.c replies to the peer,
 * and udp_health.c finds out which paths work. */
#ifndef RW_LIVE_ENDPOINT_UDP_LINK_H
#define RW_LIVE_ENDPOINT_UDP_LINK_H

#include "live/clock.h"
#include "live/endpoint/datagram.h"
#include "live/endpoint/link_keys.h"
#include "live/endpoint/sockets.h"
#include "live/endpoint/wire_mechanisms.h"
#include "transport/receiver.h"
#include "transport/sender.h"

/* What all of a rank's links share. */
typedef struct {
    rw_sockets *sockets;
    rw_clock clock;
    const rw_peer_info *own_info;
    const rw_device *devices; /* One for each interface of `own_info`. */
    const rw_live_settings *settings;
    uint32_t job; /* Lets other jobs' datagrams be dropped without decrypting them. */
    uint32_t datagrams_per_key;
    uint64_t malformed, forged, replayed;
} rw_udp_context;

typedef struct {
    uint64_t packets, bytes, resent, marked, failures;
} rw_path_counters;

typedef struct {
    struct rw_udp_path *path; /* NULL if it sprays. */
    void *state;              /* The memory of `sender`. NULL until a path of the pair is up. */
    rw_sender sender;
    uint16_t epoch;
    uint32_t resends_without_progress; /* Bursts with a resend since a piece last arrived. */
} rw_udp_queue_pair;

/* A path on which this rank sends. */
typedef struct rw_udp_path {
    rw_socket_pair ends;
    rw_socket_address to;
    rw_udp_queue_pair *queue_pair;
    bool up;              /* A full packet has come through, and the path has not failed since. */
    bool responsive;      /* It is up, and has replied since the last path probe began. */
    bool awaits_reply;    /* A sprayed packet on it has asked for an acknowledgement. */
    rw_time silent_since; /* Meaningful only while a reply is due. */
    rw_time ping_round_trip;
    uint64_t counter;
    rw_replay_window reply_window;
    rw_path_counters counters;
} rw_udp_path;

/* A path on which the peer sends. */
typedef struct {
    bool exists; /* False if the peer's socket has no path to this rank. */
    uint8_t socket;
    rw_socket_address from;
    rw_receiver receiver;
    uint16_t epoch;
    uint64_t counter;
    rw_replay_window request_window;
} rw_udp_rx_path;

/* A part of a message that one queue pair sends. Its packets keep their serials in another. */
typedef struct {
    rw_send_request *request; /* NULL once the piece has arrived. */
    uint64_t offset;
    uint32_t bytes, first_serial;
} rw_udp_piece;

/* An interface, as a port of the queue pair that sprays. */
typedef struct {
    double rate;
    /* Counts of its packets, modulo 2^16: all that were sent, and those up to the last answered. */
    uint16_t sent, answered;
} rw_udp_port;

/* For a balance that sprays; see udp_spray.c. */
typedef struct {
    rw_balance_ops balance; /* The chosen one, but asked only at the start of each burst. */
    rw_udp_port ports[RW_MAX_INTERFACES];
    uint32_t port_count, paths_per_port;
    bool in_burst;
    uint32_t burst_path; /* An index of the link's paths. */
    uint32_t substitute; /* Counts the bursts that took another path than the balance chose. */
} rw_udp_spray;

typedef struct {
    rw_udp_context *context;
    rw_send_queue *send_queue;
    rw_transport transport;
    void *params[3];    /* Owns the values of the keys of the transport's three mechanisms. */
    rw_time host_delay; /* Added to every round trip that the mechanisms see. */
    uint32_t mtu, ip_overhead;
    rw_link_keys keys;
    uint32_t source; /* The peer's number for this end, which each datagram carries. */
    rw_udp_path *paths;
    rw_udp_queue_pair *queue_pairs;
    rw_udp_rx_path *rx_paths; /* Indexed by the peer's socket. */
    uint32_t path_count, queue_pair_count, rx_path_count;
    rw_udp_spray spray;
    rw_receiver sprayed; /* For the peer's one queue pair, if its balance sprays. */

    rw_ring pieces;       /* Of rw_udp_piece, from the oldest that has not arrived. */
    uint64_t first_piece; /* The number of that oldest piece. */
    rw_ring orphaned;     /* The numbers of pieces whose path failed, to be sent on another. */
    uint32_t next_serial;
    rw_receiver serials; /* The serials received, to drop duplicates across paths. */

    /* The path probe; see udp_health.c. */
    bool probing, ping_wanted;
    bool mtu_settled; /* A full packet has come through. */
    rw_time probing_since, ping_at, ping_interval;
    rw_time round_began_at; /* RW_NEVER once the round has had a reply. */
    uint32_t rounds_with_reply;

    rw_time deadline;   /* Until then rw_udp_send has nothing to do, unless a send is queued. */
    bool blocked;       /* There is data to send, and no path has room. */
    bool deeply_queued; /* It is blocked, and no path will run dry within a millisecond. */
    bool heard;         /* An authentic datagram has come since the caller last cleared this. */
    bool out_of_memory;
    uint64_t received_bytes, duplicates;
} rw_udp_link;

/* How the two ends of a link know each other. */
typedef struct {
    rw_digest secret;           /* Known only to the two. */
    uint32_t own_end, peer_end; /* They differ, and so give each direction its own keys. */
    uint32_t source;            /* The peer's number for this end. */
} rw_link_identity;

/* `link` starts zeroed, must not move, and must be closed even on failure. */
bool rw_udp_open(rw_udp_link *link, rw_udp_context *context, const rw_peer_info *peer,
                 const rw_link_identity *identity, rw_send_queue *send_queue);
/* Drops the queue pairs, and leaves the requests in the send queue. The link still replies. */
void rw_udp_stop_sending(rw_udp_link *link);
void rw_udp_close(rw_udp_link *link);

typedef struct {
    rw_time at; /* When the kernel received it. */
    bool marked;
} rw_udp_arrival;

/* Takes a datagram whose header is decoded. True if it holds a new fragment, which points into
 * `bytes`. A reply may be left in the sockets' batch. */
bool rw_udp_receive(rw_udp_link *link, const rw_datagram *datagram, uint8_t *bytes, uint32_t size,
                    rw_udp_arrival arrival, rw_fragment *fragment);
/* Acts on timers, and sends some of what the windows allow. Unless `carries_data` is set, it takes
 * nothing from the send queue. */
void rw_udp_send(rw_udp_link *link, bool carries_data, rw_time now);
/* Starts a path probe, unless one is running: pings every path, and uses only those that reply. */
void rw_udp_probe_paths(rw_udp_link *link, rw_time now);

/* The rest is only for the udp_*.c files. */

void rw_udp_set_mtu(rw_udp_link *link, uint32_t mtu);
/* These two seal a datagram and add it to the sockets' batch. A NULL payload is zeros. */
void rw_udp_transmit(rw_udp_link *link, rw_udp_path *path, rw_datagram *datagram,
                     const uint8_t *payload, uint32_t bytes);
void rw_udp_transmit_reply(rw_udp_link *link, const rw_datagram *request, rw_datagram *reply,
                           rw_time request_at);
/* Checks and decrypts a datagram, and gives its payload. False for one that is malformed, forged or
 * replayed, which it counts. */
bool rw_udp_open_datagram(rw_udp_link *link, const rw_datagram *datagram, rw_replay_window *window,
                          uint8_t **bytes, uint32_t *size);
/* `at` is the reply's arrival, less the time that the peer held it. */
void rw_udp_on_ack(rw_udp_link *link, rw_udp_path *path, const rw_datagram *ack, rw_time at);
void rw_udp_on_pong(rw_udp_link *link, rw_udp_path *path, const rw_datagram *pong, rw_time at);
/* Records that the path works. */
void rw_udp_on_reply(rw_udp_link *link, rw_udp_path *path);
/* Fails dead paths and sends the pings that are due. Returns when it must next be called. */
rw_time rw_udp_check_health(rw_udp_link *link, rw_time now);
/* Sets the link's transport, but for what depends on the round trip. The paths must exist. */
void rw_udp_choose_transport(rw_udp_link *link, const rw_peer_info *peer);
/* Starts to use a path that a full packet has come through. False when memory is short. */
bool rw_udp_bring_up(rw_udp_link *link, rw_udp_path *path);
/* Stops using a path. If it has a queue pair of its own, that ends and orphans its pieces. */
void rw_udp_take_down(rw_udp_link *link, rw_udp_path *path);
void rw_udp_drop_queue_pair(rw_udp_queue_pair *pair);
double rw_udp_interface_rate(const rw_udp_link *link, const rw_udp_path *path);

/* These are only for a link whose balance sprays. */

/* Returns the balance that the link's transport must use in place of the chosen one. */
const rw_balance_ops *rw_udp_spray_init(rw_udp_link *link);
/* The wire bytes of a full burst, which are at least a packet. */
double rw_udp_burst_bytes(const rw_udp_link *link);
/* The port that should ask the queue pair for its next packet. */
uint32_t rw_udp_spray_port(const rw_udp_link *link);
/* The path for the packet that the queue pair has just made. */
rw_udp_path *rw_udp_spray_packet(rw_udp_link *link, const rw_header *header, rw_time now);

static inline rw_udp_port *rw_udp_port_of(rw_udp_link *link, const rw_udp_path *path) {
    return &link->spray.ports[(path - link->paths) / link->spray.paths_per_port];
}

#endif
