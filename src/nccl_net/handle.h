/* The 128 bytes that NCCL carries from a listener to whoever connects. docs/wire.md has the
 * layout. */
#ifndef RW_NCCL_NET_HANDLE_H
#define RW_NCCL_NET_HANDLE_H

#include "live/endpoint/peer_info.h"

/* Proves that a sender has seen a handle of this process. */
typedef struct {
    uint8_t bytes[16];
} rw_net_token;

typedef struct {
    uint32_t listener;
    rw_net_token token;
    uint32_t key_check; /* Shows at once that two processes differ in RAILWEAVE_KEY. */
    /* A handle has room only for its host, flags and public key, and for one socket of each of the
     * first interfaces. */
    rw_peer_info process;
} rw_net_handle;

/* Writes RW_NCCL_HANDLE_BYTES. */
void rw_net_handle_encode(const rw_net_handle *handle, uint8_t *bytes);
/* False if another plug-in or version wrote it. */
bool rw_net_handle_decode(const uint8_t *bytes, rw_net_handle *handle);

#endif
