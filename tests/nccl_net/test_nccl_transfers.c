/* Messages between the two ends of connections in one process, through every version. */
#include "host.h"

/* More than a sender's credit of 4 MiB, so that it must wait for its receive. */
enum { HUGE_BYTES = (4 << 20) + 1, OPEN_REQUESTS = 32 };

static void pass_each_size(void) {
    static const size_t sizes[] = {0, 1, 15, 4096, 4097, 31904, 1 << 19, HUGE_BYTES};
    net_pair pair = open_pair();
    for (size_t i = 0; i < 2 * RW_LENGTH(sizes); i++) {
        size_t bytes = sizes[i / 2];
        bool is_short = i % 2; /* The receive is then larger, and is posted last. */
        net_buffer message = new_message(bytes, 7, i),
                   space = new_space(bytes + is_short * 999UL, 7);
        assert_ok(
            net_register(pair.sender, message.data, bytes, RW_NCCL_HOST_MEMORY, &message.region));
        assert_ok(net_register(pair.receiver, space.data, space.bytes, RW_NCCL_HOST_MEMORY,
                               &space.region));
        void *receive = is_short ? NULL : post_receive(pair.receiver, &space, 1);
        void *send = post_send(pair.sender, message);
        assert_finishes(receive ? receive : post_receive(pair.receiver, &space, 1), bytes);
        assert_ok(net_wait(send, NULL));
        assert_holds(space, bytes, i);
        assert_ok(
            NET(flush)(pair.receiver, 1, (void **)&space.data, &(int){1}, &space.region, &send));
        assert_null(send);
        assert_ok(NET(deregister)(pair.sender, message.region));
        assert_ok(NET(deregister)(pair.receiver, space.region));
        free(message.data);
        free(space.data);
    }
    close_pair(pair);
    assert_false(was_logged("WARN"));
}

static void messages__of_any_size_arrive_whole_and_may_be_short(void **state) {
    in_each_version(pass_each_size);
}

static void send_too_much(void) {
    static const size_t sizes[][2] = {{1, 0}, {101, 100}, {HUGE_BYTES, 100000}};
    net_pair bystander = open_pair();
    for (size_t i = 0; i < RW_LENGTH(sizes); i++) {
        net_pair pair = open_pair();
        net_buffer message = new_message(sizes[i][0], 0, 0), space = new_space(sizes[i][1], 0);
        void *receive = post_receive(pair.receiver, &space, 1),
             *send = post_send(pair.sender, message);
        assert_int_equal(net_wait(receive, NULL), RW_NCCL_INVALID_USAGE);
        assert_holds(space, 0, 0);
        /* A send that waits for its receive must not wait for ever. */
        assert_int_equal(net_wait(send, NULL),
                         message.bytes == HUGE_BYTES ? RW_NCCL_SYSTEM_ERROR : RW_NCCL_SUCCESS);
        close_pair(pair);
        free(message.data);
        free(space.data);
    }
    assert_true(was_logged("sent 101 bytes to a buffer of 100"));
    pass_one(bystander, 1000);
    close_pair(bystander);
}

static void oversized_send__fails_its_receive_and_touches_nothing(void **state) {
    in_each_version(send_too_much);
}

/* Posts 32 groups and all their sends, each group's in a random order, before testing any. Tags may
 * repeat within a group, and then match in order. */
static void fill_the_queues(int count, rw_rng *rng) {
    net_pair pair = open_pair();
    net_buffer messages[OPEN_REQUESTS][MOST_GROUPED], spaces[OPEN_REQUESTS][MOST_GROUPED];
    void *sends[OPEN_REQUESTS][MOST_GROUPED], *receives[OPEN_REQUESTS];
    for (int g = 0; g < OPEN_REQUESTS; g++) {
        int first = (int)rw_rng_below(rng, (uint32_t)count);
        for (int i = 0; i < count; i++) {
            size_t bytes = rw_rng_below(rng, 1U << rw_rng_below(rng, 18));
            int tag = first ? i * 1000 - 1 : i / 2;
            messages[g][i] = new_message(bytes, tag, bytes + (size_t)g);
            spaces[g][i] = new_space(bytes + rw_rng_below(rng, 3), tag);
        }
        for (int turn = 0; turn < count; turn++) {
            int i = first ? (first + turn * (count - 1)) % count : turn;
            sends[g][i] = post_send(pair.sender, messages[g][i]);
        }
    }
    for (int g = 0; g < OPEN_REQUESTS; g++)
        receives[g] = post_receive(pair.receiver, spaces[g], count);
    for (int g = OPEN_REQUESTS; g--;) {
        int sizes[MOST_GROUPED];
        assert_ok(net_wait(receives[g], sizes));
        for (int i = 0; i < count; i++) {
            size_t bytes = messages[g][i].bytes;
            assert_int_equal(sizes[i], bytes);
            assert_holds(spaces[g][i], bytes, bytes + (size_t)g);
            assert_finishes(sends[g][i], bytes);
            free(messages[g][i].data);
            free(spaces[g][i].data);
        }
    }
    close_pair(pair);
}

static void fill_singly_and_in_groups(void) {
    rw_rng rng = {(uint64_t)nccl.version};
    fill_the_queues(1, &rng);
    fill_the_queues(3, &rng);
    fill_the_queues(MOST_GROUPED, &rng);
}

static void open_requests__match_in_order_and_by_tag_within_a_group(void **state) {
    in_each_version(fill_singly_and_in_groups);
}

static void open_many(void) {
    enum { CONNECTIONS = 200 };
    net_handle handles[CONNECTIONS];
    void *listeners[CONNECTIONS];
    net_pair pairs[CONNECTIONS] = {0};
    assert_ok(net_listen(&handles[0], &listeners[0]));
    int files = count_entries("/proc/self/fd");
    for (size_t i = 1; i < CONNECTIONS; i++)
        assert_ok(net_listen(&handles[i], &listeners[i]));
    for (size_t made = 0; made < CONNECTIONS; sched_yield())
        for (size_t i = 0; i < CONNECTIONS; i++)
            if (!pairs[i].sender) {
                assert_ok(net_connect(handles[i], &pairs[i].sender));
                made += pairs[i].sender != NULL;
            }
    for (size_t i = 0; i < CONNECTIONS; i++)
        send_one(pairs[i].sender, i);
    assert_int_equal(count_entries("/proc/self/fd"), files);
    for (size_t i = CONNECTIONS; i--;) {
        pairs[i].receiver = accept_fully(listeners[i]);
        receive_one(pairs[i].receiver, i);
        close_pair(pairs[i]);
    }
}

static void connections__share_sockets_and_keep_their_messages_apart(void **state) {
    in_each_version(open_many);
}

/* cmocka cannot carry a failure out of a thread, but the process still ends with it. */
static void *be_a_proxy(void *unused) {
    for (size_t round = 0; round < 5; round++) {
        net_pair pair = open_pair();
        for (size_t i = 0; i < 10; i++)
            pass_one(pair, i * 9001);
        close_pair(pair);
    }
    return unused;
}

static void threads__may_call_at_once(void **state) {
    pthread_t proxies[3];
    load_plugin(10);
    for (size_t i = 0; i < RW_LENGTH(proxies); i++)
        assert_int_equal(pthread_create(&proxies[i], NULL, be_a_proxy, NULL), 0);
    for (size_t i = 0; i < RW_LENGTH(proxies); i++)
        pthread_join(proxies[i], NULL);
    unload_plugin();
}

static void abort_with_requests_open(void) {
    net_pair bystander = open_pair();
    for (int end = 0; end < 2; end++) {
        net_pair pair = open_pair();
        net_buffer message = new_message(HUGE_BYTES, 0, 1), space = new_space(HUGE_BYTES, 0);
        assert_ok(net_register(pair.sender, message.data, HUGE_BYTES, RW_NCCL_HOST_MEMORY,
                               &message.region));
        assert_ok(net_register(pair.receiver, space.data, HUGE_BYTES, RW_NCCL_HOST_MEMORY,
                               &space.region));
        void *requests[] = {post_send(pair.sender, message),
                            post_receive(pair.receiver, &space, 1)};
        message.tag = space.tag = 1 + end; /* These two have no match. */
        void *stuck =
            end ? post_send(pair.sender, message) : post_receive(pair.receiver, &space, 1);
        assert_ok(NET(test)(requests[end], &(int){0}, NULL));
        /* NCCL frees a buffer between deregistering it and closing its connection. */
        net_buffer *freed = end ? &space : &message;
        void *aborted = end ? pair.receiver : pair.sender;
        assert_ok(NET(deregister)(aborted, freed->region));
        free(freed->data);
        pass_one(bystander, 500000);
        assert_ok((end ? NET(close_receiver) : NET(close_sender))(aborted));
        assert_int_equal(net_wait(stuck, NULL), RW_NCCL_SYSTEM_ERROR);
        assert_ok(end ? NET(close_sender)(pair.sender) : NET(close_receiver)(pair.receiver));
        free(end ? message.data : space.data);
    }
    assert_true(was_logged("has closed the connection"));
    pass_one(bystander, 3 << 20);
    close_pair(bystander);
}

static void abort__lets_go_of_its_buffers_and_fails_the_other_end(void **state) {
    in_each_version(abort_with_requests_open);
}

static void close_early(void) {
    net_pair pair = open_pair();
    net_buffer space = new_space(8, 0);
    send_one(pair.sender, 3000);
    assert_ok(NET(close_sender)(pair.sender));
    net_handle handle;
    void *listener = NULL, *sender = NULL;
    assert_ok(net_listen(&handle, &listener));
    assert_ok(NET(close_listener)(listener));
    assert_int_equal(connect_fully(handle, &sender), RW_NCCL_SYSTEM_ERROR);
    assert_true(was_logged("no longer listens"));
    receive_one(pair.receiver, 3000);
    assert_int_equal(net_wait(post_receive(pair.receiver, &space, 1), NULL), RW_NCCL_SYSTEM_ERROR);
    assert_ok(NET(close_receiver)(pair.receiver));
    free(space.data);
}

static void closed_end__still_delivers_what_it_finished_and_then_fails_the_other(void **state) {
    in_each_version(close_early);
}

static void mechanisms__of_the_simulator_carry_nccls_messages(void **state) {
    setenv("RAILWEAVE_STACK", "uec", 1);
    load_plugin(12);
    assert_true(was_logged("balance reps, congestion nscc"));
    pass_each_size();
    unload_plugin();
    unsetenv("RAILWEAVE_STACK");
}

RUN_TESTS(TEST(messages__of_any_size_arrive_whole_and_may_be_short),
          TEST(oversized_send__fails_its_receive_and_touches_nothing),
          TEST(open_requests__match_in_order_and_by_tag_within_a_group),
          TEST(connections__share_sockets_and_keep_their_messages_apart),
          TEST(threads__may_call_at_once),
          TEST(abort__lets_go_of_its_buffers_and_fails_the_other_end),
          TEST(closed_end__still_delivers_what_it_finished_and_then_fails_the_other),
          TEST(mechanisms__of_the_simulator_carry_nccls_messages))
