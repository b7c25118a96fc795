/* Turns the names of rank 0's possible hosts into the rendezvous's addresses. */
#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "live/endpoint/rendezvous.h"

static bool is_loopback(const rw_socket_address *address) {
    return address->any.sa_family == AF_INET
               ? ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
               : memcmp(&address->v6.sin6_addr, &in6addr_loopback, sizeof in6addr_loopback) == 0;
}

/* Returns getaddrinfo's code. IPv4 is preferred, since resolvers order their answers differently
 * and all ranks must agree. */
static int resolve(const char *name, uint16_t port, rw_socket_address *address) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found = NULL;
    int error = getaddrinfo(name, NULL, &hints, &found);
    if (error || !found)
        return error ? error : EAI_NONAME;
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found; other; other = other->ai_next)
        if (other->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = other;
    memcpy(address, chosen->ai_addr, RW_MIN(chosen->ai_addrlen, sizeof *address));
    freeaddrinfo(found);
    address->v4.sin_port = htons(port);
    return 0;
}

static bool is_own_address(rw_socket_address address) {
    int probe = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    address.v4.sin_port = 0;
    bool own = probe >= 0 && bind(probe, &address.any, rw_address_size(&address)) == 0;
    if (probe >= 0)
        close(probe);
    return own;
}

rw_comm_code rw_rendezvous_find_root(rw_rendezvous *r, rw_live_fault *fault) {
    const rw_live_settings *s = r->settings;
    r->address.any.sa_family = AF_INET;
    if (!s->root.count)
        return RW_COMM_OK;
    const char *name = NULL;
    int error = 0;
    for (uint32_t i = 0; i < s->root.count; i++) {
        name = s->root.names[i];
        error = resolve(name, s->port, &r->candidates[r->candidate_count]);
        r->candidate_count += !error;
    }
    if (!r->candidate_count)
        return rw_live_fail(fault, RW_COMM_INVALID,
                            "cannot find rank 0's host, '%.100s': %s; check MASTER_ADDR", name,
                            gai_strerror(error));
    r->address = r->candidates[0];
    if (s->root.count > 1) {
        /* A rank 0 that has none of the addresses fails to listen, and so ends the job at once. */
        for (uint32_t i = 0; !s->world_rank && i < r->candidate_count; i++)
            r->any_address |= is_own_address(r->candidates[i]);
        return RW_COMM_OK;
    }
    /* Debian resolves a host's own name to a loopback address, while other hosts get its real
     * one. */
    struct in6_addr parsed;
    bool is_name =
        inet_pton(r->address.any.sa_family, name, &parsed) != 1 && strcmp(name, "localhost") != 0;
    r->any_address = is_name && is_loopback(&r->address);
    r->local = !is_name && is_loopback(&r->address);
    return RW_COMM_OK;
}
