/* The rendezvous: every rank sends its peer info to rank 0 over TCP, and gets everyone's back. Its
 * sockets close when it ends. docs/wire.md has the messages. */
#ifndef RW_LIVE_ENDPOINT_RENDEZVOUS_H
#define RW_LIVE_ENDPOINT_RENDEZVOUS_H

#include "live/endpoint/key_file.h"
#include "live/endpoint/peer_info.h"

typedef struct {
    const rw_live_settings *settings;
    rw_socket_address address; /* Rank 0's; until it answers, the first of `candidates`. */
    rw_socket_address candidates[RW_MAX_ROOT_HOSTS]; /* Where rank 0 may be. */
    uint32_t candidate_count;
    bool local; /* The whole job is on this host. */
    /* Rank 0 cannot tell which of its addresses the others will use, and listens on all. */
    bool any_address;
    rw_digest key;              /* The master key. */
    char key_file[PATH_MAX];    /* Where the key came from; empty if not from a file. */
    bool port_taken;            /* Rank 0 found another listener there. */
    uint64_t stray_connections; /* Connections that rank 0 dropped. */
} rw_rendezvous;

/* Finds the master key and rank 0's address for a zeroed `rendezvous`. Wipe its key when done. */
rw_comm_code rw_rendezvous_prepare(rw_rendezvous *rendezvous, const rw_live_settings *settings,
                                   rw_live_fault *fault);
/* Gathers every rank's encoded peer info into `table`, in rank order. The caller checks them. */
rw_comm_code rw_rendezvous_exchange(rw_rendezvous *rendezvous, const uint8_t *info, uint8_t *table,
                                    rw_live_fault *fault);

/* root_address.c, for rw_rendezvous_prepare. Sets the addresses, `local` and `any_address`. */
rw_comm_code rw_rendezvous_find_root(rw_rendezvous *rendezvous, rw_live_fault *fault);

#endif
