/* What needs the plug-in linked in, and not loaded: its handles' decoder, and a lack of memory. */
#include <sys/wait.h>

#include "failing_allocator.h"
#include "host.h"
#include "nccl_net/handle.h"

/* After 70 bytes, an IPv4 socket takes 7 and an IPv6 one 19. */
static void handle__holds_as_many_interfaces_as_fit(void **state) {
    for (uint8_t version = 4; version <= 6; version += 2) {
        rw_net_handle sent = {77, {{1, 2}}, 99, {.host = 5, .interface_count = RW_MAX_INTERFACES}},
                      got;
        for (size_t i = 0; i < RW_MAX_INTERFACES; i++) {
            sent.process.interfaces[i] =
                (rw_interface){version, 24, 2, 9000, {10, 0, (uint8_t)i, 1}};
            sent.process.ports[2 * i] = (uint16_t)(1000 + i);
        }
        net_handle bytes;
        rw_net_handle_encode(&sent, bytes.bytes);
        assert_true(rw_net_handle_decode(bytes.bytes, &got));
        assert_true(got.listener == 77 && got.token.bytes[1] == 2 && got.key_check == 99 &&
                    got.process.host == 5);
        assert_int_equal(got.process.interface_count, 1 + (version == 4 ? 8 : 3));
        for (uint32_t i = 1; i < got.process.interface_count; i++) {
            assert_int_equal(got.process.ports[i], 1000 + i);
            assert_memory_equal(got.process.interfaces[i].address,
                                sent.process.interfaces[i].address, 16);
        }
    }
}

static void handle__of_any_bytes_is_read_within_its_bounds(void **state) {
    rw_rng rng = {1};
    rw_net_handle handle = {.process.interface_count = 1};
    uint8_t *bytes = malloc(RW_NCCL_HANDLE_BYTES);
    rw_net_handle_encode(&handle, bytes);
    int valid = 0;
    for (int run = 0; run < 20000; run++) {
        for (size_t i = 3; i < RW_NCCL_HANDLE_BYTES; i++)
            bytes[i] = (uint8_t[]){0, 4, 4, 4, 4, 6, 6, 255}[rw_rng_below(&rng, 8)];
        if (!rw_net_handle_decode(bytes, &handle))
            continue;
        valid++;
        assert_between(handle.process.interface_count, 1, 9);
        for (uint32_t i = 0; i < handle.process.interface_count; i++)
            assert_true(rw_peer_info_address(&handle.process, i).any.sa_family);
    }
    assert_between(valid, 1000, 19000);
    free(bytes);
}

/* One connection and one message, as far as they get. True if the message arrived. */
static bool attempt(void) {
    net_handle handle;
    net_pair pair = {0};
    void *listener = NULL, *send = NULL, *receive = NULL;
    uint8_t sent[100] = {42}, received[100] = {0};
    bool failed =
        net_listen(&handle, &listener) || connect_fully(handle, &pair.sender) ||
        net_accept(listener, &pair.receiver) ||
        net_send(pair.sender, (net_buffer){sent, .bytes = sizeof sent}, &send) ||
        net_wait(send, NULL) ||
        net_receive(pair.receiver, &(net_buffer){received, .bytes = sizeof sent}, 1, &receive) ||
        net_wait(receive, NULL);
    assert_true(failed ? was_logged("WARN") : received[0] == 42);
    close_pair(pair);
    assert_ok(NET(close_listener)(listener));
    return !failed;
}

/* Fails every `stride`-th allocation in turn, until an attempt needs no more than came before. */
static void attempt_from(long first, long stride) {
    int failures = 0;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    setenv("RAILWEAVE_DEAD_AFTER", "500ms", 1);
    for (long failing = first; allocations_left < 0; failing += stride) {
        use_table(10, &ncclNetPlugin_v10);
        assert_ok(net_init());
        allocations_left = failing;
        failures += !attempt();
    }
    exit(!failures);
}

/* Many attempts wait for a timeout, so several processes share them. */
static void lack_of_memory__is_reported_or_overcome_wherever_it_strikes(void **state) {
    enum { PROCESSES = 8 };
    (void)fflush(NULL);
    for (long i = 0; i < PROCESSES; i++)
        if (!fork())
            attempt_from(i, PROCESSES);
    for (int i = 0, status = 0; i < PROCESSES; i++)
        assert_true(wait(&status) > 0 && status == 0);
}

RUN_TESTS(TEST(handle__holds_as_many_interfaces_as_fit),
          TEST(handle__of_any_bytes_is_read_within_its_bounds),
          TEST(lack_of_memory__is_reported_or_overcome_wherever_it_strikes))
