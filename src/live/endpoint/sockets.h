/* A rank's UDP sockets, one for each interface and source port, with batched sends and receives. */
#ifndef RW_LIVE_ENDPOINT_SOCKETS_H
#define RW_LIVE_ENDPOINT_SOCKETS_H

#include <sys/uio.h>

#include "live/endpoint/interfaces.h"

enum {
    RW_BATCH_DATAGRAMS = 64, /* The most that older kernels take in one UDP_SEGMENT send. */
    RW_BATCH_BYTES = 65000,
    RW_RECEIVE_SLOTS = 8,
    RW_SLOT_BYTES = 65536,
};

/* Datagrams of one size from one socket to one address. The last may be shorter. */
typedef struct {
    uint32_t socket, count, bytes, size;
    rw_socket_address to;
    struct iovec parts[2 * RW_BATCH_DATAGRAMS]; /* A header and a payload for each datagram. */
    uint8_t
        room[RW_BATCH_BYTES]; /* The datagrams, but for payloads that are sent from elsewhere. */
} rw_batch;

typedef struct {
    uint32_t count;
    int files[RW_ALL_SOCKETS];
    bool segments[RW_ALL_SOCKETS]; /* Segmentation offload works. */
    uint64_t refused;              /* Datagrams that the kernel would not take. */
    rw_batch batch;
    uint8_t slots[RW_RECEIVE_SLOTS][RW_SLOT_BYTES];
} rw_sockets;

/* Opens the sockets that the interfaces of `info` call for, and records their ports and buffer size
 * there. `sockets` starts zeroed, and must be closed even on failure. */
rw_comm_code rw_sockets_open(rw_sockets *sockets, rw_peer_info *info, const rw_device *devices,
                             bool offload, rw_live_fault *fault);
void rw_sockets_close(rw_sockets *sockets);

/* Adds a datagram to the batch, and returns its header and payload for the caller to fill. The
 * caller may instead point the payload at memory that lasts until the flush. */
struct iovec *rw_sockets_add(rw_sockets *sockets, uint32_t socket, const rw_socket_address *to,
                             uint32_t header_bytes, uint32_t payload_bytes);
/* Sends the batch. A datagram that the kernel refuses is counted, and is then lost like any
 * other. */
void rw_sockets_flush(rw_sockets *sockets);

/* Datagrams that receive offload (GRO) has joined. Each but the last has `stride` bytes. */
typedef struct {
    uint8_t *bytes;
    uint32_t size, stride;
    rw_time age; /* How long they waited in the socket. */
    bool marked; /* Congestion experienced (ECN). */
} rw_gro_buffer;

/* Fills up to RW_RECEIVE_SLOTS buffers, which last until the next call, and returns their
 * number. */
uint32_t rw_sockets_receive(rw_sockets *sockets, uint32_t socket, rw_gro_buffer *buffers);

#endif
