#include "live/endpoint/rendezvous.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/vector.h"
#include "live/bytes.h"
#include "live/clock.h"

#define MAGIC "RAILWEV"
#define HELLO_PURPOSE "greeting" /* For rw_sign; part of the wire format. */
#define RETRY_PAUSE (10 * RW_MS)
#define HELLO_TIMEOUT (10 * RW_SECOND)
#define STATUS_TIMEOUT RW_SECOND
/* How long one of several candidates for rank 0's address may stay silent before the next's turn.
 */
#define CANDIDATE_TIMEOUT RW_SECOND
/* How long rank 0 keeps listening after all ranks of a job without an id have come. A rank of a
 * second job on the same port then shows up as a duplicate. */
#define COLLISION_WAIT (10 * RETRY_PAUSE)

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    CHALLENGE_BYTES = MAGIC_BYTES + 1 + 24,
    SIGNED_BYTES = CHALLENGE_BYTES + RW_PEER_INFO_BYTES, /* A hello repeats its challenge. */
    HELLO_BYTES = SIGNED_BYTES + RW_DIGEST_BYTES,
    STATUS_BYTES = 1 + RW_FAULT_BYTES,
    MAX_UNIDENTIFIED = 256, /* Connections that rank 0 keeps beyond one for each rank. */
};

/* A job of one rank admits nobody, and the caller's exchange function decides for itself who takes
 * part. So neither needs a shared secret: their master key stays zero, and the public keys in the
 * peer info protect the traffic. */
static rw_comm_code find_master_key(rw_rendezvous *r, rw_live_fault *fault) {
    const rw_live_settings *s = r->settings;
    if (s->key && !rw_stretch_secret(s->key, &r->key))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL cannot derive a key");
    if (s->key || s->world_size == 1 || s->exchange)
        return RW_COMM_OK;
    return rw_key_file_load(r->key_file, &r->key, fault);
}

/* Appends the remedy to a message about keys that differ. */
static void advise_on_keys(const rw_rendezvous *r, rw_live_fault *fault) {
    if (*r->key_file)
        rw_append(
            fault->text, sizeof fault->text,
            "; give every rank the same RAILWEAVE_KEY, or copy one key file to every host as %s",
            r->key_file);
    else
        rw_append(fault->text, sizeof fault->text, "; give every rank the same RAILWEAVE_KEY");
    rw_make_printable(fault->text);
}

rw_comm_code rw_rendezvous_prepare(rw_rendezvous *r, const rw_live_settings *s,
                                   rw_live_fault *fault) {
    r->settings = s;
    RW_LIVE_TRY(find_master_key(r, fault));
    return rw_rendezvous_find_root(r, fault);
}

static bool await(int socket, short events, rw_clock clock, rw_time deadline) {
    struct pollfd wanted = {socket, events, 0};
    for (rw_time now; (now = rw_clock_now(clock)) < deadline;) {
        struct timespec left = rw_timespec_of(deadline - now);
        if (ppoll(&wanted, 1, &left, NULL) > 0)
            return true;
    }
    errno = ETIMEDOUT;
    return false;
}

/* Sends or receives all the bytes. On failure, errno says why. */
static bool transfer(int socket, short direction, uint8_t *bytes, size_t size, rw_clock clock,
                     rw_time deadline) {
    while (size) {
        ssize_t moved = direction == POLLOUT ? send(socket, bytes, size, MSG_NOSIGNAL)
                                             : recv(socket, bytes, size, 0);
        if (moved > 0) {
            bytes += moved;
            size -= (size_t)moved;
            continue;
        }
        errno = moved ? errno : ECONNRESET;
        if ((errno != EAGAIN && errno != EINTR) || !await(socket, direction, clock, deadline))
            return false;
    }
    return true;
}

static int new_socket(const rw_socket_address *address) {
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Rank 0's side. */

typedef struct {
    int socket;          /* -1 once closed. */
    uint32_t world_rank; /* RW_NONE until it is admitted. */
    rw_time accepted_at;
    size_t received;
    uint8_t challenge[CHALLENGE_BYTES], hello[HELLO_BYTES];
} connection;

typedef struct {
    rw_rendezvous *rendezvous;
    rw_clock clock;
    int listener;
    RW_VECTOR(connection) connections; /* In the order in which they were accepted. */
    RW_VECTOR(struct pollfd) polled;
    uint8_t *table; /* Every rank's peer info. An entry's first byte is 0 until it has come. */
    uint32_t present, wrong_keys, wrong_jobs;
    bool has_collision; /* Two processes with the right key and job id claimed one rank. */
} root_server;

static bool send_status(const root_server *server, const connection *c,
                        const rw_live_fault *status) {
    uint8_t bytes[STATUS_BYTES] = {(uint8_t)status->code};
    rw_append((char *)bytes + 1, RW_FAULT_BYTES, "%s", status->text);
    return transfer(c->socket, POLLOUT, bytes, sizeof bytes, server->clock,
                    rw_clock_now(server->clock) + STATUS_TIMEOUT);
}

static void reject(root_server *server, connection *c) {
    close(c->socket);
    c->socket = -1;
    server->rendezvous->stray_connections++;
}

static rw_comm_code check_hello(root_server *server, connection *c, rw_live_fault *status) {
    const uint8_t *bytes = c->hello + CHALLENGE_BYTES;
    uint32_t world_size = server->rendezvous->settings->world_size;
    rw_peer_info info;
    if (memcmp(c->hello, c->challenge, CHALLENGE_BYTES) != 0 || !rw_peer_info_decode(bytes, &info))
        return rw_live_fail(status, RW_COMM_INVALID, "rank 0 did not understand this rank's hello");
    if (!rw_is_signed(&server->rendezvous->key, HELLO_PURPOSE, c->hello, SIGNED_BYTES,
                      c->hello + SIGNED_BYTES)) {
        server->wrong_keys++;
        return rw_live_fail(status, RW_COMM_KEY, "rank 0 refused this rank's key");
    }
    const rw_job_id *id = &server->rendezvous->settings->job_id;
    if (info.job_id != id->hash) {
        server->wrong_jobs++;
        return rw_live_fail(
            status, RW_COMM_MISMATCH,
            "the rank 0 on this port belongs to another job (%s); give each job its "
            "own MASTER_PORT or, if they are one job, every rank the same "
            "RAILWEAVE_JOB",
            id->text);
    }
    if (info.world_size != world_size)
        return rw_live_fail(status, RW_COMM_MISMATCH,
                            "rank %u expects %u ranks, but rank 0 expects %u", info.world_rank,
                            info.world_size, world_size);
    uint8_t *slot = server->table + (size_t)info.world_rank * RW_PEER_INFO_BYTES;
    if (*slot) {
        server->has_collision = true;
        return rw_live_fail(status, RW_COMM_MISMATCH,
                            "another process has joined as rank %u, so two jobs may be mixed; give "
                            "each job its own MASTER_PORT or RAILWEAVE_JOB, and each rank its own "
                            "number",
                            info.world_rank);
    }
    memcpy(slot, bytes, RW_PEER_INFO_BYTES);
    c->world_rank = info.world_rank;
    server->present++;
    return RW_COMM_OK;
}

static rw_comm_code read_hello(root_server *server, connection *c, rw_live_fault *fault) {
    /* An admitted rank sends nothing more, so an event means that its connection has closed. */
    if (c->world_rank != RW_NONE)
        return rw_live_fail(fault, RW_COMM_LOST, "rank %u went away while the ranks were joining",
                            c->world_rank);
    ssize_t got = recv(c->socket, c->hello + c->received, HELLO_BYTES - c->received, 0);
    rw_live_fault status = {0};
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        reject(server, c);
    } else if (got > 0 && (c->received += (size_t)got) == HELLO_BYTES &&
               check_hello(server, c, &status) != RW_COMM_OK) {
        send_status(server, c, &status);
        reject(server, c);
    }
    if (!server->has_collision)
        return RW_COMM_OK;
    /* Any rank admitted so far may be the other job's, so the rendezvous fails for all. */
    *fault = status;
    return fault->code;
}

static rw_comm_code accept_connection(root_server *server, rw_live_fault *fault) {
    connection c = {accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), RW_NONE,
                    rw_clock_now(server->clock), .challenge = MAGIC};
    if (c.socket < 0 && (errno == EMFILE || errno == ENFILE))
        return rw_live_fail(fault, RW_COMM_SYSTEM,
                            "rank 0 needs an open file for each rank; raise ulimit -n");
    if (c.socket < 0)
        return RW_COMM_OK;
    c.challenge[MAGIC_BYTES] = RW_WIRE_VERSION;
    if (!rw_random_bytes(c.challenge + MAGIC_BYTES + 1, CHALLENGE_BYTES - MAGIC_BYTES - 1) ||
        send(c.socket, c.challenge, CHALLENGE_BYTES, MSG_NOSIGNAL) != CHALLENGE_BYTES ||
        !RW_PUSH(server->connections, c))
        reject(server, &c);
    return RW_COMM_OK;
}

/* Closes connections that have sent no hello, oldest first, so that they cannot use up the file
 * descriptors. */
static void prune_connections(root_server *server) {
    size_t kept = 0, most = (size_t)server->rendezvous->settings->world_size + MAX_UNIDENTIFIED;
    rw_time stale = rw_clock_now(server->clock) - HELLO_TIMEOUT;
    for (size_t i = 0; i < server->connections.count; i++) {
        connection *c = &server->connections.items[i];
        if (c->socket >= 0 && c->world_rank == RW_NONE &&
            (c->accepted_at < stale || kept + server->connections.count - i > most))
            reject(server, c);
        if (c->socket >= 0 && kept++ != i)
            server->connections.items[kept - 1] = *c;
    }
    server->connections.count = kept;
}

static rw_comm_code fail_missing_rank(const root_server *server, rw_live_fault *fault) {
    const rw_live_settings *s = server->rendezvous->settings;
    uint32_t first = 0;
    while (server->table[(size_t)first * RW_PEER_INFO_BYTES])
        first++;
    (void)rw_live_fail(
        fault, RW_COMM_TIMEOUT, "rank %u did not join within %s (%u of %u came%s%s)%s%s", first,
        rw_spell_time(s->join_timeout).text, server->present, s->world_size,
        s->size_variable ? "; the count is from " : "", s->size_variable ? s->size_variable : "",
        server->wrong_jobs ? "; a rank with another job id was refused" : "",
        server->wrong_keys ? "; a process with another key was refused" : "");
    if (server->wrong_keys)
        advise_on_keys(server->rendezvous, fault);
    return fault->code;
}

static rw_comm_code gather_hellos(root_server *server, rw_time deadline, rw_live_fault *fault) {
    const rw_live_settings *s = server->rendezvous->settings;
    for (bool full = false;;) {
        rw_time now = rw_clock_now(server->clock);
        size_t count = server->connections.count;
        if (!full && server->present == s->world_size) {
            full = true;
            deadline = s->job_id.hash ? now : now + COLLISION_WAIT;
        }
        if (now >= deadline)
            return full ? RW_COMM_OK : fail_missing_rank(server, fault);
        if (!RW_RESERVE(server->polled, count + 1))
            return rw_live_fail_memory(fault);
        for (size_t i = 0; i <= count; i++)
            server->polled.items[i] = (struct pollfd){
                i < count ? server->connections.items[i].socket : server->listener, POLLIN, 0};
        struct timespec left = rw_timespec_of(deadline - now);
        if (ppoll(server->polled.items, count + 1, &left, NULL) <= 0)
            continue;
        for (size_t i = 0; i < count; i++)
            if (server->polled.items[i].revents)
                RW_LIVE_TRY(read_hello(server, &server->connections.items[i], fault));
        if (server->polled.items[count].revents)
            RW_LIVE_TRY(accept_connection(server, fault));
        prune_connections(server);
    }
}

static rw_comm_code start_listening(root_server *server, rw_live_fault *fault) {
    rw_socket_address address = server->rendezvous->address;
    if (server->rendezvous->any_address && address.any.sa_family == AF_INET)
        address.v4.sin_addr.s_addr = INADDR_ANY;
    else if (server->rendezvous->any_address)
        address.v6.sin6_addr = in6addr_any;
    int yes = 1;
    server->listener = new_socket(&address);
    if (server->listener >= 0 &&
        setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(server->listener, &address.any, rw_address_size(&address)) == 0 &&
        listen(server->listener, SOMAXCONN) == 0)
        return RW_COMM_OK;
    int error = errno;
    server->rendezvous->port_taken = error == EADDRINUSE;
    return rw_live_fail(fault, RW_COMM_SYSTEM,
                        "rank 0 cannot listen on %s: %s; check MASTER_ADDR and MASTER_PORT",
                        rw_spell_socket(&address).text, strerror(error));
}

/* Runs rank 0's side. If the table cannot be sent to a rank, liveness.c later finds that rank
 * dead. */
static rw_comm_code serve(rw_rendezvous *r, const uint8_t *info, uint8_t *table,
                          rw_live_fault *fault) {
    size_t size = (size_t)r->settings->world_size * RW_PEER_INFO_BYTES;
    root_server server = {r, rw_clock_start(), .table = table, .present = 1};
    memset(table, 0, size);
    memcpy(table, info, RW_PEER_INFO_BYTES);
    rw_live_fault status = {0};
    if (start_listening(&server, &status) == RW_COMM_OK)
        gather_hellos(&server, rw_clock_now(server.clock) + r->settings->join_timeout, &status);
    if (server.listener >= 0)
        close(server.listener);
    for (size_t i = 0; i < server.connections.count; i++) {
        connection *c = &server.connections.items[i];
        if (c->world_rank != RW_NONE && send_status(&server, c, &status) &&
            status.code == RW_COMM_OK)
            transfer(c->socket, POLLOUT, table, size, server.clock,
                     rw_clock_now(server.clock) + r->settings->dead_after);
        if (c->socket >= 0)
            close(c->socket);
        r->stray_connections += c->socket >= 0 && c->world_rank == RW_NONE;
    }
    free(server.connections.items);
    free(server.polled.items);
    *fault = status;
    return status.code;
}

/* The other ranks' side. */

/* With nobody listening on an ephemeral port, TCP can connect a socket to itself. */
static bool reached_itself(int socket) {
    rw_socket_address near = {.v6 = {0}}, far = {.v6 = {0}};
    socklen_t near_size = sizeof near, far_size = sizeof far;
    return getsockname(socket, &near.any, &near_size) == 0 &&
           getpeername(socket, &far.any, &far_size) == 0 &&
           strcmp(rw_spell_socket(&near).text, rw_spell_socket(&far).text) == 0;
}

/* Connects and reads the challenge. Returns the socket, or -1 with errno set. */
static int connect_to_root(const rw_socket_address *address, uint8_t *challenge, rw_clock clock,
                           rw_time connect_by, rw_time deadline) {
    int socket = new_socket(address);
    if (socket < 0)
        return -1;
    if ((connect(socket, &address->any, rw_address_size(address)) == 0 || errno == EINPROGRESS) &&
        await(socket, POLLOUT, clock, connect_by) && !reached_itself(socket) &&
        transfer(socket, POLLIN, challenge, CHALLENGE_BYTES, clock, deadline))
        return socket;
    int error = errno;
    close(socket);
    errno = error;
    return -1;
}

static rw_comm_code send_hello(const rw_rendezvous *r, int socket, uint8_t *hello, uint8_t *table,
                               rw_clock clock, rw_time timeout, rw_live_fault *fault) {
    if (memcmp(hello, MAGIC, MAGIC_BYTES) != 0)
        return rw_live_fail(fault, RW_COMM_INVALID,
                            "another program listens on %s; choose another MASTER_PORT",
                            rw_spell_socket(&r->address).text);
    if (hello[MAGIC_BYTES] != RW_WIRE_VERSION)
        return rw_live_fail(fault, RW_COMM_MISMATCH,
                            "rank 0 speaks version %u of the wire format, and this rank %u",
                            hello[MAGIC_BYTES], RW_WIRE_VERSION);
    rw_digest signature;
    if (!rw_sign(&r->key, HELLO_PURPOSE, hello, SIGNED_BYTES, &signature))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL cannot sign");
    memcpy(hello + SIGNED_BYTES, signature.bytes, sizeof signature.bytes);
    /* Rank 0 began to wait earlier, so its status, which names the missing rank, comes before this
     * deadline. */
    rw_time deadline = rw_clock_now(clock) + timeout + STATUS_TIMEOUT;
    uint8_t status[STATUS_BYTES] = {0};
    if (!transfer(socket, POLLOUT, hello, HELLO_BYTES, clock, deadline) ||
        !transfer(socket, POLLIN, status, sizeof status, clock, deadline) ||
        (!status[0] &&
         !transfer(socket, POLLIN, table, (size_t)r->settings->world_size * RW_PEER_INFO_BYTES,
                   clock, deadline))) {
        int error = errno;
        return rw_live_fail(fault, error == ETIMEDOUT ? RW_COMM_TIMEOUT : RW_COMM_LOST,
                            "rank 0 did not finish the rendezvous: %s", strerror(error));
    }
    if (!status[0])
        return RW_COMM_OK;
    (void)rw_live_fail(fault, (rw_comm_code)RW_MIN(status[0], RW_COMM_ABORTED), "%.*s",
                       RW_FAULT_BYTES - 1, (const char *)status + 1);
    if (fault->code == RW_COMM_KEY)
        advise_on_keys(r, fault);
    return fault->code;
}

static rw_comm_code fail_no_answer(const rw_rendezvous *r, rw_time timeout, int error,
                                   rw_live_fault *fault) {
    char tried[RW_FAULT_BYTES / 2] = "";
    for (uint32_t i = 0; i < r->candidate_count; i++)
        rw_append(tried, sizeof tried, "%s%s", i ? " or " : "",
                  rw_spell_socket(&r->candidates[i]).text);
    return rw_live_fail(fault, RW_COMM_TIMEOUT, "rank 0 did not answer at %s within %s: %s%s",
                        tried, rw_spell_time(timeout).text, strerror(error),
                        r->candidate_count > 1 ? "; set MASTER_ADDR to its address" : "");
}

static rw_comm_code join_as_client(rw_rendezvous *r, const uint8_t *info, uint8_t *table,
                                   rw_time timeout, rw_live_fault *fault) {
    rw_clock clock = rw_clock_start();
    rw_time deadline = rw_clock_now(clock) + timeout;
    uint8_t hello[HELLO_BYTES];
    int socket = -1;
    for (uint32_t attempt = 0;; attempt++) {
        rw_time connect_by =
            r->candidate_count > 1 ? rw_clock_now(clock) + CANDIDATE_TIMEOUT : deadline;
        r->address = r->candidates[attempt % r->candidate_count];
        socket = connect_to_root(&r->address, hello, clock, RW_MIN(connect_by, deadline), deadline);
        if (socket >= 0)
            break;
        int error = errno;
        struct timespec pause = rw_timespec_of(RETRY_PAUSE);
        if (rw_clock_now(clock) + 2 * RETRY_PAUSE >= deadline)
            return fail_no_answer(r, timeout, error, fault);
        nanosleep(&pause, NULL);
    }
    memcpy(hello + CHALLENGE_BYTES, info, RW_PEER_INFO_BYTES);
    rw_comm_code code = send_hello(r, socket, hello, table, clock, timeout, fault);
    close(socket);
    return code;
}

/* If the port is taken, this job's other ranks will reach whoever has it. Another job's rank 0 with
 * the same key and job id would admit them. Joining it as a second rank 0 makes it fail instead. */
static rw_comm_code join_as_root(rw_rendezvous *r, const uint8_t *info, uint8_t *table,
                                 rw_live_fault *fault) {
    rw_comm_code code = serve(r, info, table, fault);
    if (r->port_taken)
        (void)join_as_client(r, info, table, COLLISION_WAIT, &(rw_live_fault){0});
    return code;
}

rw_comm_code rw_rendezvous_exchange(rw_rendezvous *r, const uint8_t *info, uint8_t *table,
                                    rw_live_fault *fault) {
    const rw_live_settings *s = r->settings;
    if (s->world_size == 1)
        memcpy(table, info, RW_PEER_INFO_BYTES);
    else if (!s->exchange)
        return s->world_rank ? join_as_client(r, info, table, s->join_timeout, fault)
                             : join_as_root(r, info, table, fault);
    else if (s->exchange(s->context, info, table, RW_PEER_INFO_BYTES) != 0)
        return rw_live_fail(fault, RW_COMM_SYSTEM, "the caller's exchange function failed");
    return RW_COMM_OK;
}
