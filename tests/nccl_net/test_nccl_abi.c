/* What the library exports, and what it says before any connection. */
#include "host.h"

/* The numbers are what the compiler gives for NCCL's own headers: those of each release from the
 * version's first (2.13.4, 2.20.3, 2.26.2 and 2.30.3) to 2.30.7. */
static void structures__have_nccls_layout(void **state) {
    if (sizeof(void *) != 8)
        skip();
#define PLACES(device, net)                                                               \
    sizeof(device), offsetof(device, speed), offsetof(device, most_grouped), sizeof(net), \
        offsetof(net, send), offsetof(net, close_listener)
    const size_t ours[][6] = {{PLACES(rw_nccl_device_v6, rw_nccl_net_v6)},
                              {PLACES(rw_nccl_device_v8, rw_nccl_net_v8)},
                              {PLACES(rw_nccl_device_v10, rw_nccl_net_v10)},
                              {PLACES(rw_nccl_device_v12, rw_nccl_net_v12)}},
                 nccls[][6] = {{48, 28, 44, 136, 80, 128},
                               {64, 32, 48, 152, 80, 128},
                               {104, 36, 52, 160, 80, 128},
                               {128, 36, 52, 176, 80, 128}};
    assert_memory_equal(ours, nccls, sizeof nccls);
    assert_int_equal(offsetof(rw_nccl_device_v10, most_message_bytes), 88);
    assert_int_equal(offsetof(rw_nccl_device_v12, most_message_bytes), 104);
    assert_int_equal(offsetof(rw_nccl_device_v12, rail), 124);
}

/* NCCL does not clear the properties first. */
#define DESCRIBE(table, properties)                                                   \
    do {                                                                              \
        memset(&(properties), FILLER, sizeof(properties));                            \
        assert_int_equal((table)->describe(1, &(properties)), RW_NCCL_INVALID_USAGE); \
        assert_ok((table)->describe(0, &(properties)));                               \
        assert_string_equal((properties).name, "railweave");                          \
        assert_null((properties).pci_path);                                           \
        assert_int_equal((properties).memory_kinds, RW_NCCL_HOST_MEMORY);             \
        assert_int_equal((properties).speed, 25000);                                  \
        assert_int_equal((properties).most_grouped, MOST_GROUPED);                    \
        assert_true((properties).most_connections > 64);                              \
    } while (0)

static void describe(void) {
    rw_nccl_device_v6 v6;
    rw_nccl_device_v8 v8;
    rw_nccl_device_v10 v10;
    rw_nccl_device_v12 v12;
    int count = 0;
    assert_ok(NET(count_devices)(&count));
    assert_int_equal(count, 1);
    assert_string_equal(NET(name), "railweave");
    assert_true(was_logged("uses lo (25 Gbps), balance soonest, congestion swift, encrypted"));
    if (nccl.v6) {
        DESCRIBE(nccl.v6, v6);
    } else if (nccl.v8) {
        DESCRIBE(nccl.v8, v8);
        assert_false(v8.offload_kind || v8.registers_globally);
    } else if (nccl.v10) {
        DESCRIBE(nccl.v10, v10);
        assert_true(v10.most_message_bytes == RW_GIB && v10.part_count == 1 && !v10.parts[0]);
    } else {
        DESCRIBE(nccl.v12, v12);
        assert_true(v12.most_message_bytes == RW_GIB && v12.most_joined_requests == 1);
        assert_true(v12.rail == -1 && v12.plane == -1 && !v12.always_flushes);
    }
}

static void device__is_one_for_host_memory(void **state) {
    setenv("RAILWEAVE_RATE", "25Gbps", 1);
    in_each_version(describe);
    unsetenv("RAILWEAVE_RATE");
}

static void init__fails_for_a_bad_setting_and_says_why(void **state) {
    static const char *const cases[][3] = {{"RAILWEAVE_INTERFACES", "absent0", "'absent0'"},
                                           {"RAILWEAVE_CONGESTION", "hpcc", "hpcc needs"},
                                           {"RAILWEAVE_DEAD_AFTER", "3", "needs a unit"},
                                           {"RAILWEAVE_ENCRYPT", "2", "from 0 to 1"}};
    for (size_t i = 0; i < RW_LENGTH(cases); i++) {
        open_library(versions[i]);
        setenv(cases[i][0], cases[i][1], 1);
        assert_int_equal(net_init(), RW_NCCL_INVALID_USAGE);
        assert_true(was_logged(cases[i][0]) && was_logged(cases[i][2]));
        unsetenv(cases[i][0]);
        assert_int_equal(dlclose(nccl.library), 0);
    }
}

static void pass_a_few_bytes(void) {
    net_pair pair = open_pair();
    pass_one(pair, 8);
    close_pair(pair);
}

/* NCCL knows the ranks, so a launcher's variables mean nothing here, and no key file is needed. */
static void init__needs_no_rank_address_or_home(void **state) {
    setenv("WORLD_SIZE", "8", 1);
    unsetenv("HOME");
    unsetenv("XDG_CONFIG_HOME");
    in_each_version(pass_a_few_bytes);
    unsetenv("WORLD_SIZE");
}

static void misuse(void) {
    net_pair pair = open_pair();
    net_buffer spaces[MOST_GROUPED + 1] = {0};
    void *out = NULL, *sender = NULL;
    const rw_nccl_result results[] = {
        net_register(pair.sender, spaces, sizeof spaces, 2 /* CUDA's */, &out),
        net_receive(pair.receiver, spaces, MOST_GROUPED + 1, &out),
        net_receive(pair.receiver, spaces, 0, &out),
        net_receive(pair.sender, spaces, 1, &out),
        net_send(pair.receiver, spaces[0], &out),
        net_send(pair.sender, (net_buffer){.bytes = RW_GIB + 1}, &out),
        net_send(pair.sender, (net_buffer){.bytes = SIZE_MAX}, &out),
        net_connect((net_handle){"another plug-in's"}, &sender)};
    for (size_t i = 0; i < RW_LENGTH(results); i++)
        assert_int_equal(results[i], RW_NCCL_INVALID_USAGE);
    assert_true(!out && !sender && was_logged("another version"));
    pass_one(pair, 8);
    close_pair(pair);
}

static void bad_arguments__are_refused_and_harm_nothing(void **state) {
    in_each_version(misuse);
}

/* The kernel may list a thread for a moment after it was joined, even in `count`. */
static void await_threads(int count) {
    while (count_entries("/proc/self/task") > count)
        sched_yield();
}

static void unloading__leaves_no_thread_and_no_socket(void **state) {
    int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
    for (size_t i = 0; i < 2 * RW_LENGTH(versions); i++) {
        load_plugin(versions[i / 2]);
        assert_int_equal(count_entries("/proc/self/fd"), files);
        net_pair pair = open_pair();
        assert_true(count_entries("/proc/self/fd") > files);
        pass_one(pair, 100000);
        net_buffer space = new_space(64, 0);
        post_receive(pair.receiver, &space, 1);
        if (i % 2) { /* Otherwise NCCL has been aborted, and has closed nothing. */
            close_pair(pair);
            assert_int_equal(count_entries("/proc/self/fd"), files);
        }
        unload_plugin();
        assert_null(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD));
        await_threads(threads);
        assert_int_equal(count_entries("/proc/self/fd"), files);
        free(space.data);
    }
}

static void finalize__of_the_last_communicator_drops_a_connect_left_halfway(void **state) {
    int files = count_entries("/proc/self/fd");
    load_plugin(12);
    assert_ok(net_init());
    net_handle handle;
    void *listener = NULL, *sender = NULL;
    assert_ok(net_listen(&handle, &listener));
    assert_ok(net_connect(handle, &sender));
    assert_null(sender);
    assert_ok(NET(close_listener)(listener));
    assert_ok(nccl.v12->finalize(nccl.context));
    assert_true(count_entries("/proc/self/fd") > files);
    assert_ok(nccl.v12->finalize(nccl.context));
    assert_int_equal(count_entries("/proc/self/fd"), files);
    assert_ok(net_init());
    pass_a_few_bytes();
    unload_plugin();
}

RUN_TESTS(TEST(structures__have_nccls_layout), TEST(device__is_one_for_host_memory),
          TEST(init__fails_for_a_bad_setting_and_says_why),
          TEST(init__needs_no_rank_address_or_home),
          TEST(bad_arguments__are_refused_and_harm_nothing),
          TEST(unloading__leaves_no_thread_and_no_socket),
          TEST(finalize__of_the_last_communicator_drops_a_connect_left_halfway))
