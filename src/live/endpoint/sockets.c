#include "live/endpoint/sockets.h"

#include <assert.h>
#include <errno.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"

enum { BUFFER_BYTES = 4 << 20, CONTROL_BYTES = 128 };

static bool set_option(int file, int level, int name, int value) {
    return setsockopt(file, level, name, &value, sizeof value) == 0;
}

/* Failures are ignored, since a kernel that lacks one of these options still works, only less well.
 * IP_UNICAST_IF fixes the outgoing interface, so that the order of routes cannot choose it.
 * SO_BINDTODEVICE would also refuse what arrives on another interface. */
static void set_options(int file, bool v4, uint32_t device) {
    int level = v4 ? IPPROTO_IP : IPPROTO_IPV6;
    set_option(file, level, v4 ? IP_UNICAST_IF : IPV6_UNICAST_IF, (int)htonl(device));
    set_option(file, level, v4 ? IP_FREEBIND : IPV6_FREEBIND, 1); /* The link may be down now. */
    set_option(file, level, v4 ? IP_TOS : IPV6_TCLASS, IPTOS_ECN_ECT0);
    set_option(file, level, v4 ? IP_RECVTOS : IPV6_RECVTCLASS, 1);
    set_option(file, level, v4 ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    set_option(file, SOL_SOCKET, SO_TIMESTAMPNS, 1);
    set_option(file, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
    set_option(file, SOL_SOCKET, SO_SNDBUF, BUFFER_BYTES);
}

rw_comm_code rw_sockets_open(rw_sockets *sockets, rw_peer_info *info, const rw_device *devices,
                             bool offload, rw_live_fault *fault) {
    for (uint32_t i = 0; i < rw_peer_info_first_socket(info, info->interface_count); i++) {
        const rw_device *device = &devices[rw_peer_info_interface_of(info, i) - info->interfaces];
        rw_socket_address address = rw_peer_info_address(info, i);
        int file = socket(address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        int buffer = 0;
        socklen_t size = rw_address_size(&address), buffer_size = sizeof buffer;
        if (file >= 0) {
            sockets->files[sockets->count++] = file;
            set_options(file, address.any.sa_family == AF_INET, device->index);
        }
        if (file < 0 || bind(file, &address.any, size) != 0 ||
            getsockname(file, &address.any, &size) != 0 ||
            getsockopt(file, SOL_SOCKET, SO_RCVBUF, &buffer, &buffer_size) != 0)
            return rw_live_fail(fault, RW_COMM_SYSTEM, "cannot open a socket on %s: %s",
                                device->name, strerror(errno));
        sockets->segments[i] = offload && set_option(file, SOL_UDP, UDP_SEGMENT, 0);
        set_option(file, SOL_UDP, UDP_GRO, offload);
        info->ports[i] = ntohs(address.v4.sin_port);
        /* Linux reports twice the size, to cover its bookkeeping. */
        info->buffer = (uint32_t)buffer / 2;
    }
    return RW_COMM_OK;
}

void rw_sockets_close(rw_sockets *sockets) {
    while (sockets->count)
        close(sockets->files[--sockets->count]);
}

static struct msghdr message_of(rw_batch *batch, size_t first, size_t count) {
    return (struct msghdr){.msg_name = &batch->to,
                           .msg_namelen = rw_address_size(&batch->to),
                           .msg_iov = batch->parts + 2 * first,
                           .msg_iovlen = 2 * count};
}

/* Whether no payload lies elsewhere. The kernel copies one large part faster than many. */
static bool is_contiguous(const rw_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        const struct iovec *header = &batch->parts[2 * i], *payload = header + 1;
        if (payload->iov_base != (uint8_t *)header->iov_base + header->iov_len)
            return false;
    }
    return true;
}

static bool send_segmented(int file, rw_batch *batch) {
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(uint16_t))] = {0};
    uint16_t size = (uint16_t)batch->size;
    struct msghdr message = message_of(batch, 0, batch->count);
    struct iovec whole = {batch->room, batch->bytes};
    if (is_contiguous(batch)) {
        message.msg_iov = &whole;
        message.msg_iovlen = 1;
    }
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    struct cmsghdr *option = CMSG_FIRSTHDR(&message);
    option->cmsg_level = SOL_UDP;
    option->cmsg_type = UDP_SEGMENT;
    option->cmsg_len = CMSG_LEN(sizeof size);
    memcpy(CMSG_DATA(option), &size, sizeof size);
    return sendmsg(file, &message, 0) >= 0;
}

/* Returns how many datagrams the kernel took. */
static uint32_t send_singly(int file, rw_batch *batch) {
    struct mmsghdr messages[RW_BATCH_DATAGRAMS];
    for (uint32_t i = 0; i < batch->count; i++)
        messages[i] = (struct mmsghdr){message_of(batch, i, 1), 0};
    int sent = sendmmsg(file, messages, batch->count, 0);
    return (uint32_t)RW_MAX(sent, 0);
}

void rw_sockets_flush(rw_sockets *sockets) {
    rw_batch *batch = &sockets->batch;
    int file = sockets->files[batch->socket];
    bool together = batch->count > 1 && sockets->segments[batch->socket];
    if (batch->count && !(together && send_segmented(file, batch))) {
        bool unsupported = together && (errno == EIO || errno == EINVAL);
        uint32_t sent = send_singly(file, batch);
        sockets->refused += batch->count - sent;
        if (unsupported && sent)
            sockets->segments[batch->socket] = false;
    }
    batch->count = batch->bytes = 0;
}

static bool same_address(const rw_socket_address *a, const rw_socket_address *b) {
    return memcmp((const char *)a, (const char *)b, rw_address_size(a)) == 0;
}

struct iovec *rw_sockets_add(rw_sockets *sockets, uint32_t socket, const rw_socket_address *to,
                             uint32_t header_bytes, uint32_t payload_bytes) {
    rw_batch *batch = &sockets->batch;
    uint32_t size = header_bytes + payload_bytes;
    assert(socket < sockets->count);
    if (socket != batch->socket || size > batch->size || batch->count == RW_BATCH_DATAGRAMS ||
        batch->bytes != batch->count * batch->size || batch->bytes + size > RW_BATCH_BYTES ||
        !same_address(to, &batch->to))
        rw_sockets_flush(sockets);
    if (!batch->count) {
        batch->socket = socket;
        batch->size = size;
        batch->to = *to;
    }
    assert(batch->count < RW_BATCH_DATAGRAMS && batch->bytes + size <= RW_BATCH_BYTES);
    struct iovec *parts = batch->parts + (size_t)2 * batch->count++;
    parts[0] = (struct iovec){batch->room + batch->bytes, header_bytes};
    parts[1] = (struct iovec){batch->room + batch->bytes + header_bytes, payload_bytes};
    batch->bytes += size;
    return parts;
}

/* The kernel's timestamp is on the real-time clock, which can be set, so an absurd age counts as
 * 0. */
static rw_time age_of(const struct cmsghdr *option, const struct timespec *now) {
    struct timespec stamp;
    memcpy(&stamp, CMSG_DATA(option), sizeof stamp);
    time_t seconds = now->tv_sec - stamp.tv_sec;
    if (seconds < 0 || seconds > 1)
        return 0;
    rw_time age = seconds * RW_SECOND + (now->tv_nsec - stamp.tv_nsec) * RW_NS;
    return RW_MAX(age, 0);
}

static void read_options(struct msghdr *message, const struct timespec *now,
                         rw_gro_buffer *buffer) {
    for (struct cmsghdr *c = CMSG_FIRSTHDR(message); c; c = CMSG_NXTHDR(message, c)) {
        int value = *CMSG_DATA(c);
        if (c->cmsg_len == CMSG_LEN(sizeof value))
            memcpy(&value, CMSG_DATA(c), sizeof value);
        if (c->cmsg_level == SOL_UDP && c->cmsg_type == UDP_GRO && value > 0)
            buffer->stride = (uint32_t)value;
        else if (c->cmsg_level == SOL_SOCKET && c->cmsg_type == SCM_TIMESTAMPNS)
            buffer->age = age_of(c, now);
        else if ((c->cmsg_level == IPPROTO_IP && c->cmsg_type == IP_TOS) ||
                 (c->cmsg_level == IPPROTO_IPV6 && c->cmsg_type == IPV6_TCLASS))
            buffer->marked = IPTOS_ECN(value) == IPTOS_ECN_CE;
    }
}

uint32_t rw_sockets_receive(rw_sockets *sockets, uint32_t socket, rw_gro_buffer *buffers) {
    alignas(struct cmsghdr) char controls[RW_RECEIVE_SLOTS][CONTROL_BYTES];
    struct iovec slots[RW_RECEIVE_SLOTS];
    struct mmsghdr messages[RW_RECEIVE_SLOTS];
    for (size_t i = 0; i < RW_RECEIVE_SLOTS; i++) {
        slots[i] = (struct iovec){sockets->slots[i], RW_SLOT_BYTES};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &slots[i],
                                                   .msg_iovlen = 1,
                                                   .msg_control = controls[i],
                                                   .msg_controllen = CONTROL_BYTES}};
    }
    int count = recvmmsg(sockets->files[socket], messages, RW_RECEIVE_SLOTS, 0, NULL);
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    for (int i = 0; i < count; i++) {
        buffers[i] =
            (rw_gro_buffer){sockets->slots[i], messages[i].msg_len, RW_SLOT_BYTES, 0, false};
        read_options(&messages[i].msg_hdr, &now, &buffers[i]);
    }
    return (uint32_t)RW_MAX(count, 0);
}
