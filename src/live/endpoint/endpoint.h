/* Reliable tagged messages between the ranks of a job: one rank's sockets, its peers and the thread
 * that makes progress on them. An endpoint knows nothing of collectives, and reaches the layer
 * above only through rw_endpoint_hooks. All communicators that descend from one rw_comm_init share
 * one.
 *
 * A standalone endpoint belongs to no job. Its owner adds and removes peers, which are numbered
 * from 1 in place of ranks, and each of which has a number of its own for this endpoint.
 *
 * `lock` guards everything that changes, here and in the clients. The functions below need it held,
 * unless they say otherwise. */
#ifndef RW_LIVE_ENDPOINT_ENDPOINT_H
#define RW_LIVE_ENDPOINT_ENDPOINT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/vector.h"
#include "live/endpoint/shm_link.h"
#include "live/endpoint/tag_match.h"
#include "live/endpoint/udp_link.h"

typedef enum { RW_PEER_PRESENT, RW_PEER_LEFT, RW_PEER_DEAD } rw_peer_state;

typedef struct {
    uint32_t world_rank;
    rw_peer_state state;
    rw_time silence; /* How long it has been silent while this rank was running and needed it. */
    rw_tag_matcher matcher;
    rw_udp_link udp; /* With shared memory, it carries only the pings that show liveness. */
    bool shares_memory;
    rw_shm_link shm;
} rw_live_peer;

/* What the endpoint tells the layer above it. Each hook is required, and runs with the lock held. A
 * hook may send, post and cancel, but must not attach or detach a client. */
typedef struct {
    /* Advances the client's operations. True if it has more to do at once. */
    bool (*advance)(void *owner);
    /* Runs every 50 ms or so, for the client to time its operations out. */
    void (*on_timer)(void *owner, rw_time now);
    /* A rank has died, perhaps one that the client does not use. The client must stop waiting for
     * it. */
    void (*on_peer_dead)(void *owner, uint32_t world_rank, const rw_live_fault *fault);
    /* A peer has left the job before one of the client's messages was wholly sent to it. The client
     * must close its context, since that send will never finish. */
    void (*on_send_refused)(void *owner, uint32_t world_rank);
    /* A peer reports that the client's context has failed. */
    void (*on_remote_failure)(void *owner, const rw_live_fault *fault);
    /* This endpoint has lost a message or outlived its clock, and the peers do not know yet. */
    void (*on_local_failure)(void *owner, const rw_live_fault *fault);
} rw_endpoint_hooks;

/* A user of the endpoint, such as a communicator. As in MPI, its messages carry a context id. */
typedef struct {
    const rw_endpoint_hooks *hooks;
    void *owner;
    uint64_t context_id;
} rw_endpoint_client;

/* What a standalone endpoint tells its owner, with the lock held. It has no clients. */
typedef struct {
    /* Takes a datagram that is not the transport's, and may be from anyone. It may add a peer. */
    void (*on_handshake)(void *owner, const uint8_t *bytes, uint32_t size);
    /* Takes an RW_CONTROL_OPEN or an RW_CONTROL_CLOSE. */
    void (*on_control)(void *owner, rw_live_peer *from, const rw_control_message *control);
    /* Runs every 50 ms or so. `elapsed` leaves out time in which this process did not run. */
    void (*on_timer)(void *owner, rw_time elapsed);
} rw_standalone_hooks;

enum { RW_MAX_LIVE_WARNINGS = 4 };

typedef struct {
    rw_live_settings settings;
    rw_peer_info *infos;   /* Indexed by world rank. */
    rw_digest session;     /* The session key: the master key, bound to all of `infos`. */
    rw_digest private_key; /* X25519. Its public key is in this rank's peer info. */
    rw_device devices[RW_MAX_INTERFACES];
    uint32_t local_ranks; /* Ranks on this host. */
    uint64_t stray_connections;
    char warnings[RW_MAX_LIVE_WARNINGS][RW_FAULT_BYTES];
    uint32_t warning_count;
    const rw_standalone_hooks *standalone; /* NULL in a job. */
    void *owner;                           /* For those hooks. */

    rw_udp_context udp_context;
    int poller, doorbell; /* An epoll descriptor, and the socket of shm_link.h or -1. */
    rw_live_peer **peers; /* Indexed by world rank; each is NULL until first used. */
    RW_VECTOR(rw_live_peer *) active_peers; /* Those of `peers` that exist. */
    RW_VECTOR(rw_endpoint_client) clients;
    /* The ids of contexts whose messages are dropped. An entry points to an rw_live_fault if a peer
     * reported the context's failure before it was closed here. */
    rw_map closed;
    rw_time liveness_due_at, liveness_checked_at;

    /* The threads' state; see progress.c. */
    pthread_mutex_t lock;
    pthread_cond_t changed, parked;
    pthread_t progress_thread;
    atomic_uint contenders;     /* Threads that are waiting for the lock. */
    int wakeup_file;            /* An eventfd that wakes the sleepers. */
    uint32_t sleepers, waiters; /* Threads in ppoll, and threads waiting on `changed`. */
    bool caller_polls, stopping, has_completions;
    rw_time caller_polled_at, spin_until, no_spin_until;

    rw_sockets sockets;
} rw_endpoint;

/* bootstrap.c. None of these uses the lock. Even a failure leaves an endpoint to free, unless
 * `*endpoint` is NULL. */
rw_comm_code rw_endpoint_join(rw_endpoint **endpoint, const rw_comm_config *config,
                              rw_live_fault *fault);
/* `infos` then holds only the endpoint's own, which is number 0. */
rw_comm_code rw_endpoint_open_standalone(rw_endpoint **endpoint, const rw_standalone_hooks *hooks,
                                         void *owner, rw_live_fault *fault);
void rw_endpoint_free(rw_endpoint *endpoint);

/* endpoint.c. */

/* False when memory is short. */
bool rw_endpoint_attach(rw_endpoint *endpoint, rw_endpoint_client client);
/* Does nothing unless a client with that owner is attached. */
void rw_endpoint_detach(rw_endpoint *endpoint, const void *owner);
/* Cancels the context's sends, and drops its messages from now on. */
void rw_endpoint_close_context(rw_endpoint *endpoint, uint64_t context_id);
/* The failure that a peer reported for a context before this rank had opened it, or NULL. */
const rw_live_fault *rw_endpoint_context_failure(const rw_endpoint *endpoint, uint64_t context_id);
/* Does nothing if `world_rank` is this rank, has left or is dead. */
void rw_endpoint_send_control(rw_endpoint *endpoint, uint32_t world_rank,
                              const rw_control_message *control);

/* Sets a job's peer up on first use. NULL when memory is short, or if a standalone endpoint has no
 * such peer. */
rw_live_peer *rw_endpoint_peer(rw_endpoint *endpoint, uint32_t world_rank);
/* For a standalone endpoint. The number must be unused. NULL when memory is short. */
rw_live_peer *rw_endpoint_add_peer(rw_endpoint *endpoint, uint32_t number, const rw_peer_info *info,
                                   const rw_link_identity *identity);
/* Frees a peer that has no receive posted, without telling it. A hook must not call this. */
void rw_endpoint_remove_peer(rw_endpoint *endpoint, rw_live_peer *peer);
/* Receives, advances operations and sends, without waiting. True if anything happened. */
bool rw_endpoint_progress(rw_endpoint *endpoint);
/* Asks shared-memory peers to wake this rank, and returns the time until which nothing needs doing
 * unless a socket becomes readable. */
rw_time rw_endpoint_prepare_to_sleep(rw_endpoint *endpoint);
/* True if everything being sent is waiting on slow networks, so that incoming packets can be left
 * to gather for a moment. */
bool rw_endpoint_can_coalesce(const rw_endpoint *endpoint);
/* Handles one datagram, which is not yet authenticated. */
void rw_endpoint_receive(rw_endpoint *endpoint, uint8_t *bytes, uint32_t size,
                         rw_udp_arrival arrival);

static inline rw_time rw_endpoint_now(const rw_endpoint *endpoint) {
    return rw_clock_now(endpoint->udp_context.clock);
}

static inline rw_peer_state rw_endpoint_peer_state(const rw_endpoint *endpoint,
                                                   uint32_t world_rank) {
    return endpoint->peers[world_rank] ? endpoint->peers[world_rank]->state : RW_PEER_PRESENT;
}

/* liveness.c. */

/* Looks for dead peers and runs the clients' timers, when that is due. */
void rw_liveness_check(rw_endpoint *endpoint, rw_time now);
/* Handles a control message that reports a departure, failure or death. */
void rw_liveness_on_control(rw_endpoint *endpoint, rw_live_peer *from,
                            const rw_control_message *control);
/* Delivers what is still to be sent, and tells the peers that this rank is leaving. */
void rw_endpoint_leave(rw_endpoint *endpoint);

/* progress.c. The first three are called without the lock. */

bool rw_progress_start(rw_endpoint *endpoint);
void rw_progress_stop(rw_endpoint *endpoint);
void rw_endpoint_lock(rw_endpoint *endpoint);
void rw_endpoint_unlock(rw_endpoint *endpoint);
/* Has the progress thread act on something newly posted, for a caller that does not wait for it. */
void rw_progress_wake(rw_endpoint *endpoint);
/* Makes progress once, for a caller that will soon call again and must not wait. */
void rw_progress_poll(rw_endpoint *endpoint);
/* Makes progress on the calling thread until `reached` returns true. It releases the lock at
 * times. */
void rw_progress_until(rw_endpoint *endpoint, bool (*reached)(const void *goal), const void *goal);

/* counters.c. Returns JSON for the caller to free, or NULL when memory is short. */
char *rw_endpoint_counters(const rw_endpoint *endpoint);

#endif
