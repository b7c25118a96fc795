/* Peers that die, and a network that drops. This file stands in for the system's calls that send,
 * so it needs no privilege. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "host.h"
#include "nccl_net/handle.h"

#define SECRET "the weights of the model"

/* The plug-in sends under its lock; the test's thread sets the atomics. */
static struct {
    rw_rng rng;
    atomic_uint lost, corrupted; /* Percent. */
    atomic_uint dead_sockets;    /* Bit 0 for the sockets with even descriptors, bit 1 for odd. */
    atomic_bool secret_seen;
    uint8_t bytes[1 << 16];
} net;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags) {
    for (const struct mmsghdr *m = messages; m < messages + count; m++) {
        size_t size = 0;
        for (size_t i = 0; i < m->msg_hdr.msg_iovlen; size += m->msg_hdr.msg_iov[i++].iov_len)
            memcpy(net.bytes + size, m->msg_hdr.msg_iov[i].iov_base, m->msg_hdr.msg_iov[i].iov_len);
        if (memmem(net.bytes, size, SECRET, strlen(SECRET)))
            net.secret_seen = true;
        if (rw_rng_below(&net.rng, 100) < net.corrupted)
            net.bytes[rw_rng_below(&net.rng, (uint32_t)size)] ^= 1;
        if (rw_rng_below(&net.rng, 100) >= net.lost && !(net.dead_sockets >> socket % 2 & 1))
            sendto(socket, net.bytes, size, 0, m->msg_hdr.msg_name, m->msg_hdr.msg_namelen);
    }
    return (int)count;
}

/* As for a device that cannot segment. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    errno = EIO;
    return -1;
}

typedef struct {
    pid_t id;
    int pipe; /* Carries handles both ways. */
} peer;

static void put_handle(int pipe, net_handle handle) {
    assert_int_equal(write(pipe, &handle, sizeof handle), sizeof handle);
}

static net_handle take_handle(int pipe) {
    net_handle handle;
    assert_int_equal(read(pipe, &handle, sizeof handle), sizeof handle);
    return handle;
}

/* Forks before the plug-in has a thread. `setting` is NAME=VALUE for the peer alone, or NULL. */
static peer start_peer(void (*work)(int pipe), const char *setting) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    (void)fflush(NULL);
    pid_t child = fork();
    close(ends[child ? 0 : 1]);
    if (child)
        return (peer){child, ends[1]};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (setting)
        putenv((char *)setting);
    work(ends[0]);
    exit(0);
}

static void end_peer(peer p, int signal) {
    int status = 0;
    if (signal)
        kill(p.id, signal);
    assert_int_equal(waitpid(p.id, &status, 0), p.id);
    assert_int_equal(status, signal);
    close(p.pipe);
}

static void *offer(int pipe) {
    net_handle handle;
    void *listener = NULL;
    assert_ok(net_listen(&handle, &listener));
    put_handle(pipe, handle);
    return listener;
}

/* Both processes connect at once, as the ranks of a ring do. */
static net_pair meet(int pipe) {
    net_pair pair = {0};
    void *listener = offer(pipe);
    assert_ok(connect_fully(take_handle(pipe), &pair.sender));
    pair.receiver = accept_fully(listener);
    pass_one(pair, 300000);
    return pair;
}

static void await_parent(int pipe) {
    assert_int_equal(read(pipe, &(char){0}, 1), 0);
}

static void meet_and_listen_again(int pipe) {
    meet(pipe);
    offer(pipe);
    await_parent(pipe);
}

static void outlive_a_peer(void) {
    peer p = start_peer(meet_and_listen_again, NULL);
    net_pair pair = meet(p.pipe), bystander = open_pair();
    net_handle unused = take_handle(p.pipe);
    end_peer(p, SIGKILL);
    net_buffer message = new_message(8, 0, 0), space = new_space(8, 0);
    void *send = post_send(pair.sender, message), *receive = post_receive(pair.receiver, &space, 1);
    assert_int_equal(net_wait(send, NULL), RW_NCCL_SYSTEM_ERROR);
    assert_int_equal(net_wait(receive, NULL), RW_NCCL_SYSTEM_ERROR);
    assert_true(was_logged("WARN NET/railweave : the peer at 127.0.0.1:") && was_logged("is dead"));
    assert_int_equal(net_send(pair.sender, message, &send), RW_NCCL_SYSTEM_ERROR);
    if (nccl.v12) {
        assert_int_equal(connect_fully(unused, &send), RW_NCCL_SYSTEM_ERROR);
        assert_true(was_logged("has not answered for 500 ms"));
    }
    close_pair(pair);
    pass_one(bystander, 1000);
    close_pair(bystander);
    free(message.data);
    free(space.data);
}

static void dead_peer__fails_its_requests_and_no_others(void **state) {
    setenv("RAILWEAVE_DEAD_AFTER", "500ms", 1);
    in_each_version(outlive_a_peer);
    unsetenv("RAILWEAVE_DEAD_AFTER");
}

static void compute_and_exit_without_closing(int pipe) {
    net_pair pair = meet(pipe);
    usleep(1200000);
    send_one(pair.sender, 10);
}

static void busy_peer__is_not_dead_and_its_exit_is_noticed(void **state) {
    setenv("RAILWEAVE_DEAD_AFTER", "800ms", 1);
    load_plugin(8);
    peer p = start_peer(compute_and_exit_without_closing, NULL);
    net_pair pair = meet(p.pipe);
    receive_one(pair.receiver, 10);
    net_buffer space = new_space(8, 0);
    assert_int_equal(net_wait(post_receive(pair.receiver, &space, 1), NULL), RW_NCCL_SYSTEM_ERROR);
    assert_true(was_logged("has closed"));
    end_peer(p, 0);
    close_pair(pair);
    free(space.data);
    unload_plugin();
    unsetenv("RAILWEAVE_DEAD_AFTER");
}

/* A message that fits the quicker path's window may never try the other, so they grow. */
static void send_until_logged(net_pair pair, const char *text) {
    for (size_t bytes = 1 << 18; !was_logged(text); bytes = RW_MIN(bytes + (1 << 16), 1U << 24))
        pass_one(pair, bytes);
}

/* Both ends' links write to the log. Each outage has new ones, so that a late line about the last
 * is not taken for news. */
static void lose_a_path(void) {
    for (unsigned dead = 1; dead <= 2; dead++) {
        nccl_log.text[0] = '\0'; /* The plug-in has no thread while nothing is open. */
        net_pair pair = open_pair();
        pass_one(pair, 1 << 20);
        net.dead_sockets = dead;
        send_until_logged(pair, "1 of the 2 paths");
        pass_one(pair, 1 << 20);
        net.dead_sockets = 0;
        send_until_logged(pair, "0 of the 2 paths");
        close_pair(pair);
    }
}

static void black_hole__on_either_path_loses_nothing_and_the_path_returns(void **state) {
    in_each_version(lose_a_path);
}

static void connect_and_pass(void) {
    net_pair pair = open_pair();
    for (size_t i = 0; i < 20; i++)
        pass_one(pair, i * i * 1000);
    net.lost = net.corrupted = 0; /* Or the farewells might wait for their timeout. */
    close_pair(pair);
}

static void handshake__gets_through_a_network_that_loses_and_alters(void **state) {
    for (size_t i = 0; i < RW_LENGTH(versions); i++) {
        load_plugin(versions[i]);
        net.lost = net.corrupted = 15;
        connect_and_pass();
        unload_plugin();
    }
}

/* The receiver gives the link up during the outage, while the idle sender notices nothing. */
static void new_connection__replaces_a_link_that_the_peer_gave_up(void **state) {
    setenv("RAILWEAVE_DEAD_AFTER", "500ms", 1);
    load_plugin(10);
    net_pair old = open_pair();
    pass_one(old, 8);
    net_buffer space = new_space(8, 0);
    usleep(100000);
    net.dead_sockets = 3;
    assert_int_equal(net_wait(post_receive(old.receiver, &space, 1), NULL), RW_NCCL_SYSTEM_ERROR);
    net.dead_sockets = 0;
    connect_and_pass();
    close_pair(old);
    free(space.data);
    unload_plugin();
    unsetenv("RAILWEAVE_DEAD_AFTER");
}

static void payload__is_unreadable_unless_encryption_is_turned_off(void **state) {
    for (int readable = 0; readable < 2; readable++) {
        if (readable)
            setenv("RAILWEAVE_ENCRYPT", "0", 1);
        load_plugin(12);
        net_pair pair = open_pair();
        char text[] = SECRET;
        net_buffer space = new_space(sizeof text, 0);
        assert_finishes(post_send(pair.sender, (net_buffer){(uint8_t *)text, .bytes = sizeof text}),
                        sizeof text);
        assert_finishes(post_receive(pair.receiver, &space, 1), sizeof text);
        assert_string_equal(space.data, SECRET);
        assert_int_equal(net.secret_seen, readable);
        close_pair(pair);
        free(space.data);
        unload_plugin();
    }
    unsetenv("RAILWEAVE_ENCRYPT");
}

static void listen_in_vain(int pipe) {
    void *listener = offer(pipe), *receiver = NULL;
    await_parent(pipe);
    assert_ok(net_accept(listener, &receiver));
    assert_null(receiver);
}

static void meet_and_close(int pipe) {
    close_pair(meet(pipe));
}

static void settings__that_differ_are_named(void **state) {
    static const char *const cases[][2] = {{"RAILWEAVE_KEY=another", "has another key"},
                                           {"RAILWEAVE_KEY=", "has another key"},
                                           {"RAILWEAVE_ENCRYPT=0", "differ in RAILWEAVE_ENCRYPT"}};
    setenv("RAILWEAVE_KEY", "the job's", 1);
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        load_plugin(versions[i]);
        peer p = start_peer(listen_in_vain, cases[i][0]);
        assert_int_equal(connect_fully(take_handle(p.pipe), &(void *){NULL}),
                         RW_NCCL_INVALID_USAGE);
        assert_true(was_logged(cases[i][1]));
        shutdown(p.pipe, SHUT_WR);
        end_peer(p, 0);
        unload_plugin();
    }
    load_plugin(12);
    peer p = start_peer(meet_and_close, NULL);
    meet_and_close(p.pipe);
    end_peer(p, 0);
    unload_plugin();
    unsetenv("RAILWEAVE_KEY");
}

/* By docs/wire.md: a handle with another token, and the check that goes with it, so that the hellos
 * are sent. The listener must ignore them. */
static void sender__without_the_handles_token_gets_nowhere(void **state) {
    enum { PUBLIC_KEY = 8, TOKEN = 40, CHECK = 56 };
    setenv("RAILWEAVE_DEAD_AFTER", "500ms", 1);
    load_plugin(8);
    net_handle handle;
    void *listener = NULL, *end = NULL;
    assert_ok(net_listen(&handle, &listener));
    net_handle altered = handle;
    altered.bytes[TOKEN] ^= 1;
    rw_digest key, check;
    assert_true(
        rw_sign(&(rw_digest){{0}}, "hello", altered.bytes + PUBLIC_KEY, CHECK - PUBLIC_KEY, &key) &&
        rw_sign(&key, "check", "", 0, &check));
    memcpy(altered.bytes + CHECK, check.bytes, 4);
    assert_int_equal(connect_fully(altered, &end), RW_NCCL_SYSTEM_ERROR);
    assert_true(was_logged("has not answered"));
    assert_ok(net_accept(listener, &end));
    assert_null(end);
    assert_ok(connect_fully(handle, &end));
    close_pair((net_pair){end, accept_fully(listener)});
    unload_plugin();
    unsetenv("RAILWEAVE_DEAD_AFTER");
}

RUN_TESTS(TEST(dead_peer__fails_its_requests_and_no_others),
          TEST(busy_peer__is_not_dead_and_its_exit_is_noticed),
          TEST(black_hole__on_either_path_loses_nothing_and_the_path_returns),
          TEST(handshake__gets_through_a_network_that_loses_and_alters),
          TEST(new_connection__replaces_a_link_that_the_peer_gave_up),
          TEST(payload__is_unreadable_unless_encryption_is_turned_off),
          TEST(settings__that_differ_are_named),
          TEST(sender__without_the_handles_token_gets_nowhere))
