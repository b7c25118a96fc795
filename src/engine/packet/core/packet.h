/* A packet in the simulated fabric. It is copied from hop to hop, and never allocated. */
#ifndef RW_ENGINE_PACKET_CORE_PACKET_H
#define RW_ENGINE_PACKET_CORE_PACKET_H

#include <stddef.h>
#include <string.h>

#include "transport/mechanisms.h"

/* A link frame ends at the next device, and has one of these values in place of a destination.
 *
 * PAUSE and RESUME are PFC's. The `from` of a PAUSE is the root of its pause tree, for the report
 * alone. A CREDIT returns `header.credit` bytes. A STATUS says that the queue toward the NIC `from`
 * has the grade `header.psn`. */
#define RW_PAUSE_FRAME UINT32_MAX
#define RW_RESUME_FRAME (UINT32_MAX - 1)
#define RW_CREDIT_FRAME (UINT32_MAX - 2)
#define RW_STATUS_FRAME (UINT32_MAX - 3)

/* The kinds of control packet that GSE leaves exchange. Their `message` field is a cumulative count
 * of bytes. */
enum { RW_GSE_REQUEST = RW_REPORT + 1, RW_GSE_GRANT };

/* Between GSE leaves, a data packet's tag holds its sequence number in this many low bits, and its
 * container's number above them. */
enum { RW_SEQUENCE_BITS = 24 };

/* In a SHARP tree, a packet's connection is this bit and its stream's number. Such a packet ends at
 * the next device, whatever its addresses. */
#define RW_TREE_CONNECTION (1U << 31)

typedef struct {
    uint32_t offset;   /* When it arrives, in picoseconds from the start of its window. */
    uint32_t port;     /* The port that it arrives on. */
    uint32_t from, to; /* NICs. */
    rw_header header;
} rw_packet;

static inline bool rw_is_link_frame(const rw_packet *packet) {
    return packet->to >= RW_STATUS_FRAME;
}

static inline bool rw_is_tree_packet(const rw_packet *packet) {
    return packet->header.connection & RW_TREE_CONNECTION;
}

/* Copies a packet that will arrive on `port`, leaving the copy's offset as it is. */
static inline void rw_copy_packet(rw_packet *copy, const rw_packet *packet, uint32_t port) {
    size_t first = offsetof(rw_packet, from);
    copy->port = port;
    memcpy((char *)copy + first, (const char *)packet + first, sizeof *copy - first);
}

_Static_assert(sizeof(rw_packet) == 48, "rw_copy_fresh_packet must copy every field");

/* A value that the compiler may not merge with its neighbours into one wide load. */
#define RW_ALONE(field)                          \
    __extension__({                              \
        __typeof__((field) + 0) value = (field); \
        __asm__("" : "+r"(value));               \
        (__typeof__(field))value;                \
    })

/* The same for a packet that has just been written field by field. A processor cannot forward
 * several small stores to one wide load, and would wait until they have all reached the cache. So
 * this reads each field at its own width. */
static inline void rw_copy_fresh_packet(rw_packet *copy, const rw_packet *packet, uint32_t port) {
    copy->port = port;
    copy->from = RW_ALONE(packet->from);
    copy->to = RW_ALONE(packet->to);
    copy->header.message = RW_ALONE(packet->header.message);
    copy->header.connection = RW_ALONE(packet->header.connection);
    copy->header.psn = RW_ALONE(packet->header.psn);
    copy->header.credit = RW_ALONE(packet->header.credit);
    copy->header.tag = RW_ALONE(packet->header.tag);
    copy->header.entropy = RW_ALONE(packet->header.entropy);
    copy->header.payload = RW_ALONE(packet->header.payload);
    copy->header.tenant = RW_ALONE(packet->header.tenant);
    copy->header.kind = RW_ALONE(packet->header.kind);
    copy->header.flags = RW_ALONE(packet->header.flags);
}

#endif
