/* The plug-in's state in one process: a standalone endpoint, its links to other processes, and
 * NCCL's connections on those.
 *
 * NCCL opens hundreds of connections, one for each channel, peer and direction. All those from one
 * process to another share one link, and so its paths, windows and keys. The way back is another
 * link, so two processes that connect to each other at once need not agree on one.
 *
 * The functions need the endpoint's lock held, unless they say otherwise. */
#ifndef RW_NCCL_NET_NETWORK_H
#define RW_NCCL_NET_NETWORK_H

#include "live/endpoint/endpoint.h"
#include "nccl_net/abi.h"
#include "nccl_net/handle.h"

enum { RW_NET_MOST_GROUPED = 8 };      /* Buffers in one receive. */
#define RW_NET_MOST_BYTES (1ULL << 30) /* Of a message, whose size NCCL takes back as an int. */

typedef struct {
    rw_endpoint *endpoint;
    rw_nccl_logger logger;
    rw_digest master; /* From RAILWEAVE_KEY; zeros without it. */
    rw_net_token token;
    rw_digest hello_key; /* Signs the hellos that this process takes. */
    uint32_t key_check;  /* Of that key, for the handles. */
    rw_map links;        /* Of rw_net_link, by its number. */
    rw_map listeners;    /* Of rw_net_listener, by its number. */
    rw_map connections;  /* Of rw_net_connection, by its id and its direction. */
    rw_map connecting;   /* Those that NCCL has not been given yet, by a hash of their handle. */
    uint32_t last_link, last_listener; /* The numbers given last. */
} rw_net_network;

typedef struct {
    uint32_t number;     /* The endpoint's number for the peer. */
    bool is_outgoing;    /* This process made it, and sends the data. */
    rw_live_peer *peer;  /* NULL until the handshake is done. */
    rw_peer_info remote; /* For an outgoing link, only what its handle gave. */
    uint8_t random[16];  /* This end's share of the link's secret. */
    rw_digest hello_key, pair_key;
    uint32_t hellos;       /* How many were sent, or the number of the last that was answered. */
    rw_time waited;        /* For an answer to them. */
    uint32_t users;        /* Connections. */
    uint32_t failed_paths; /* As last logged. */
} rw_net_link;

typedef struct rw_net_request rw_net_request;

typedef struct {
    rw_net_network *network;
    rw_net_link *link; /* Its direction is the connection's. */
    uint64_t id;       /* Random. It is the context of the connection's messages. */
    /* Only while it is connecting. */
    uint64_t handle_hash;
    bool asked, answered; /* RW_CONTROL_OPEN has gone, and has come back. */
    bool may_retry;       /* Its link is an old one, which the peer may have given up. */
    rw_time waited;

    rw_map tags;       /* How many messages each tag has had. */
    uintptr_t regions; /* Counts registrations, and so numbers them. */
    TAILQ_HEAD(, rw_net_request) requests;
    bool peer_closed;
    rw_live_fault fault; /* Once it has a code, nothing more is sent or received. */
} rw_net_connection;

typedef struct {
    rw_net_network *network;
    uint32_t number;
    rw_net_connection *waiting; /* For rw_net_accept. */
} rw_net_listener;

/* network.c. The first three are called without the lock. */

/* On failure, `*network` is NULL. */
rw_comm_code rw_net_open(rw_net_network **network, rw_nccl_logger logger, rw_live_fault *fault);
/* Closes whatever is still open, tells the peers, and ends the endpoint's thread. */
void rw_net_close(rw_net_network *network);
/* Writes to NCCL's log. `logger` may be NULL. */
void rw_net_log(rw_nccl_logger logger, rw_nccl_log_level level, const char *format, ...)
    RW_PRINTF(3);
/* Some value of one of the maps, or NULL if it is empty. */
void *rw_net_any_of(const rw_map *map);

/* link.c. */

/* Draws the token, and derives what handles and hellos need. False if OpenSSL fails. */
bool rw_net_make_keys(rw_net_network *network);
/* Gives a working link to the handle's process, or else begins the handshake of a new one. */
rw_comm_code rw_net_link_to(rw_net_network *network, const rw_net_handle *handle,
                            rw_net_link **link, rw_live_fault *fault);
void rw_net_on_handshake(rw_net_network *network, const uint8_t *bytes, uint32_t size);
/* Repeats the hello, and logs paths that fail or return. */
void rw_net_link_on_timer(rw_net_network *network, rw_net_link *link, rw_time elapsed);
/* Fails if nothing more can arrive on the link. */
rw_comm_code rw_net_check_link(const rw_net_network *network, const rw_net_link *link,
                               rw_live_fault *fault);
/* Frees the links without users: those that have failed, or `all`. A hook must not call this. */
void rw_net_free_links(rw_net_network *network, bool all);
/* The peer's address, for messages. */
rw_address_text rw_net_spell_peer(const rw_net_network *network, const rw_net_link *link);

/* connection.c. */

/* Writes RW_NCCL_HANDLE_BYTES to `handle`. */
rw_comm_code rw_net_listen(rw_net_network *network, uint8_t *handle, rw_net_listener **listener,
                           rw_live_fault *fault);
/* Leaves `*connection` NULL until it is ready. The caller then calls again, with the same bytes. */
rw_comm_code rw_net_connect(rw_net_network *network, const uint8_t *handle,
                            rw_net_connection **connection, rw_live_fault *fault);
/* Closes the connections that rw_net_connect has begun and not yet given out. */
void rw_net_drop_connects(rw_net_network *network);
/* NULL until a sender has connected. */
rw_net_connection *rw_net_accept(rw_net_listener *listener);
void rw_net_on_control(rw_net_network *network, rw_live_peer *from,
                       const rw_control_message *control);
/* Ends the connection with that fault, unless it has ended. No buffer is touched afterward. */
void rw_net_end(rw_net_connection *connection, const rw_live_fault *fault);
void rw_net_close_listener(rw_net_listener *listener);
/* Frees its open requests too. */
void rw_net_close_connection(rw_net_connection *connection);

/* request.c. */

typedef struct {
    void *data;
    uint64_t bytes;
    int tag;
    uintptr_t region;
} rw_net_buffer;

struct rw_net_request {
    rw_net_connection *connection;
    TAILQ_ENTRY(rw_net_request) in_connection;
    uint32_t count;   /* Of `parts`; 1 for a send. */
    uint32_t sending; /* Not 0 while the send queue needs a send's data. */
    bool is_cancelled;
    struct {
        uintptr_t region;
        rw_receive_request receive; /* A send uses only `bytes`. */
    } parts[];
};

/* Posts a send of one buffer or a receive of `count`, by the connection's direction. */
rw_comm_code rw_net_post(rw_net_connection *connection, const rw_net_buffer *buffers,
                         uint32_t count, rw_net_request **request, rw_live_fault *fault);
bool rw_net_is_done(const rw_net_request *request);
/* If the request is done, gives each message's size in `bytes`, which may be NULL, and frees it. */
rw_comm_code rw_net_test(rw_net_request *request, bool *done, int *bytes, rw_live_fault *fault);
/* Ends the connection if an unfinished request uses the region. */
void rw_net_deregister(rw_net_connection *connection, uintptr_t region);

#endif
