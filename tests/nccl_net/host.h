/* Plays NCCL's part: loads the plug-in, and calls it through one version of its interface. One
 * thread drives both ends of a connection, so a call that blocked would hang the test. */
#ifndef RW_TESTS_NCCL_NET_HOST_H
#define RW_TESTS_NCCL_NET_HOST_H

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "nccl_net/abi.h"
#include "support.h"

enum { MOST_TEST_SECONDS = 120, MOST_GROUPED = 8, FILLER = 0xee };

static const int versions[] = {6, 8, 10, 12};

/* Of the four tables, only that of `version` is set. */
static struct {
    void *library, *context;
    int version;
    const rw_nccl_net_v6 *v6;
    const rw_nccl_net_v8 *v8;
    const rw_nccl_net_v10 *v10;
    const rw_nccl_net_v12 *v12;
} nccl;

/* A member that has one type in all versions. */
#define NET(member)                \
    (nccl.v6    ? nccl.v6->member  \
     : nccl.v8  ? nccl.v8->member  \
     : nccl.v10 ? nccl.v10->member \
                : nccl.v12->member)

#define assert_ok(call) assert_int_equal(call, RW_NCCL_SUCCESS)

static struct {
    pthread_mutex_t lock;
    char text[1 << 16];
} nccl_log = {.lock = PTHREAD_MUTEX_INITIALIZER};

static inline RW_PRINTF(5) void log_line(rw_nccl_log_level level, unsigned long subsystems,
                                         const char *file, int line, const char *format, ...) {
    char text[RW_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&nccl_log.lock);
    rw_append(nccl_log.text, sizeof nccl_log.text, "%s %s\n",
              level == RW_NCCL_WARN ? "WARN" : "INFO", text);
    pthread_mutex_unlock(&nccl_log.lock);
}

static inline bool was_logged(const char *part) {
    pthread_mutex_lock(&nccl_log.lock);
    bool found = strstr(nccl_log.text, part);
    pthread_mutex_unlock(&nccl_log.lock);
    return found;
}

static inline rw_nccl_result net_init(void) {
    if (nccl.v12)
        return nccl.v12->init(&nccl.context, 1, &(int){-1}, log_line, NULL);
    if (nccl.v10)
        return nccl.v10->init(log_line, NULL);
    return (nccl.v8 ? nccl.v8->init : nccl.v6->init)(log_line);
}

static inline void use_table(int version, const void *table) {
    if (!table)
        abort();
    nccl.version = version;
    nccl.v6 = version == 6 ? table : NULL;
    nccl.v8 = version == 8 ? table : NULL;
    nccl.v10 = version == 10 ? table : NULL;
    nccl.v12 = version == 12 ? table : NULL;
    nccl_log.text[0] = '\0';
    setenv("RAILWEAVE_INTERFACES", "lo", 1);
    alarm(MOST_TEST_SECONDS);
}

static inline void open_library(int version) {
    char symbol[32] = "";
    rw_append(symbol, sizeof symbol, "ncclNetPlugin_v%d", version);
    nccl.library = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(nccl.library);
    use_table(version, dlsym(nccl.library, symbol));
}

static inline void load_plugin(int version) {
    open_library(version);
    assert_ok(net_init());
}

static inline void unload_plugin(void) {
    if (nccl.v12)
        assert_ok(nccl.v12->finalize(nccl.context));
    assert_int_equal(dlclose(nccl.library), 0);
}

static inline void in_each_version(void (*play)(void)) {
    for (size_t i = 0; i < RW_LENGTH(versions); i++) {
        load_plugin(versions[i]);
        play();
        unload_plugin();
    }
}

typedef struct {
    uint8_t bytes[RW_NCCL_HANDLE_BYTES];
} net_handle;

static inline rw_nccl_result net_listen(net_handle *handle, void **listener) {
    if (nccl.v12)
        return nccl.v12->listen(nccl.context, 0, handle, listener);
    return (nccl.v10  ? nccl.v10->listen
            : nccl.v8 ? nccl.v8->listen
                      : nccl.v6->listen)(0, handle, listener);
}

/* The handle is a copy at each call. */
static inline rw_nccl_result net_connect(net_handle handle, void **sender) {
    void *offload = NULL;
    if (nccl.v12)
        return nccl.v12->connect(nccl.context, 0, &handle, sender, &offload);
    if (nccl.v10)
        return nccl.v10->connect(0, &(int){-1}, &handle, sender, &offload);
    return nccl.v8 ? nccl.v8->connect(0, &handle, sender, &offload)
                   : nccl.v6->connect(0, &handle, sender);
}

static inline rw_nccl_result net_accept(void *listener, void **receiver) {
    void *offload = NULL;
    if (nccl.v6)
        return nccl.v6->accept(listener, receiver);
    return (nccl.v8    ? nccl.v8->accept
            : nccl.v10 ? nccl.v10->accept
                       : nccl.v12->accept)(listener, receiver, &offload);
}

static inline rw_nccl_result net_register(void *connection, void *data, size_t bytes, int kind,
                                          void **region) {
    if (nccl.v6)
        return nccl.v6->register_memory(connection, data, (int)bytes, kind, region);
    return (nccl.v8    ? nccl.v8->register_memory
            : nccl.v10 ? nccl.v10->register_memory
                       : nccl.v12->register_memory)(connection, data, bytes, kind, region);
}

typedef struct {
    uint8_t *data;
    size_t bytes;
    int tag;
    void *region;
} net_buffer;

static inline rw_nccl_result net_send(void *sender, net_buffer b, void **request) {
    if (nccl.version < 10)
        return (nccl.v8 ? nccl.v8->send : nccl.v6->send)(sender, b.data, (int)b.bytes, b.tag,
                                                         b.region, request);
    return (nccl.v10 ? nccl.v10->send : nccl.v12->send)(sender, b.data, b.bytes, b.tag, b.region,
                                                        NULL, request);
}

/* `*request` arrives holding NCCL's hint that the completion is optional. */
static inline rw_nccl_result net_receive(void *receiver, const net_buffer *buffers, int count,
                                         void **request) {
    void *data[MOST_GROUPED + 1] = {0}, *regions[MOST_GROUPED + 1] = {0};
    size_t wide[MOST_GROUPED + 1] = {0};
    int narrow[MOST_GROUPED + 1] = {0}, tags[MOST_GROUPED + 1] = {0};
    for (int i = 0; i < count; i++) {
        data[i] = buffers[i].data;
        regions[i] = buffers[i].region;
        narrow[i] = (int)(wide[i] = buffers[i].bytes);
        tags[i] = buffers[i].tag;
    }
    memcpy(request, &(uintptr_t){1}, sizeof *request);
    if (nccl.version < 10)
        return (nccl.v8 ? nccl.v8->receive : nccl.v6->receive)(receiver, count, data, narrow, tags,
                                                               regions, request);
    return (nccl.v10 ? nccl.v10->receive : nccl.v12->receive)(receiver, count, data, wide, tags,
                                                              regions, NULL, request);
}

/* Tests the request until it is done or fails. */
static inline rw_nccl_result net_wait(void *request, int *bytes) {
    rw_nccl_result result = RW_NCCL_SUCCESS;
    for (int done = 0; !(result = NET(test)(request, &done, bytes)) && !done;)
        sched_yield();
    return result;
}

static inline rw_nccl_result connect_fully(net_handle handle, void **sender) {
    rw_nccl_result result = RW_NCCL_SUCCESS;
    while (!(result = net_connect(handle, sender)) && !*sender)
        sched_yield();
    return result;
}

/* As NCCL does, this closes the listener at once. */
static inline void *accept_fully(void *listener) {
    void *receiver = NULL;
    for (; !receiver; sched_yield())
        assert_ok(net_accept(listener, &receiver));
    assert_ok(NET(close_listener)(listener));
    return receiver;
}

typedef struct {
    void *sender, *receiver;
} net_pair;

static inline net_pair open_pair(void) {
    net_handle handle;
    net_pair pair = {0};
    void *listener = NULL;
    assert_ok(net_listen(&handle, &listener));
    assert_ok(net_accept(listener, &pair.receiver));
    assert_null(pair.receiver);
    assert_ok(connect_fully(handle, &pair.sender));
    pair.receiver = accept_fully(listener);
    return pair;
}

static inline void close_pair(net_pair pair) {
    assert_ok(NET(close_sender)(pair.sender));
    assert_ok(NET(close_receiver)(pair.receiver));
}

static inline uint8_t byte_of(uint64_t seed, size_t offset) {
    return (uint8_t)((offset + seed) * RW_GOLDEN >> 56);
}

/* These two are the caller's to free. They have no spare byte, so the sanitizer sees any excess. */
static inline net_buffer new_message(size_t bytes, int tag, uint64_t seed) {
    net_buffer message = {bytes ? malloc(bytes) : NULL, bytes, .tag = tag};
    for (size_t i = 0; i < bytes; i++)
        message.data[i] = byte_of(seed, i);
    return message;
}

static inline net_buffer new_space(size_t bytes, int tag) {
    return (net_buffer){bytes ? memset(malloc(bytes), FILLER, bytes) : NULL, bytes, .tag = tag};
}

/* The buffer must begin with that message, and be untouched after it. */
static inline void assert_holds(net_buffer space, size_t bytes, uint64_t seed) {
    size_t wrong = 0;
    for (size_t i = 0; i < space.bytes; i++)
        wrong += space.data[i] != (i < bytes ? byte_of(seed, i) : FILLER);
    assert_int_equal(wrong, 0);
}

static inline void *post_send(void *sender, net_buffer message) {
    void *request = NULL;
    assert_ok(net_send(sender, message, &request));
    assert_non_null(request);
    return request;
}

static inline void *post_receive(void *receiver, const net_buffer *spaces, int count) {
    void *request = NULL;
    assert_ok(net_receive(receiver, spaces, count, &request));
    assert_true((uintptr_t)request > 1);
    return request;
}

static inline void assert_finishes(void *request, size_t bytes) {
    int moved = -1;
    assert_ok(net_wait(request, &moved));
    assert_int_equal(moved, bytes);
}

static inline void send_one(void *sender, size_t bytes) {
    net_buffer message = new_message(bytes, 0, bytes);
    assert_finishes(post_send(sender, message), bytes);
    free(message.data);
}

static inline void receive_one(void *receiver, size_t bytes) {
    net_buffer space = new_space(bytes + 1, 0);
    assert_finishes(post_receive(receiver, &space, 1), bytes);
    assert_holds(space, bytes, bytes);
    free(space.data);
}

/* The send may wait for the receive, if the sender's credit is used up or its return is late. */
static inline void pass_one(net_pair pair, size_t bytes) {
    net_buffer message = new_message(bytes, 0, bytes);
    void *send = post_send(pair.sender, message);
    receive_one(pair.receiver, bytes);
    assert_finishes(send, bytes);
    free(message.data);
}

/* For /proc/self/task and /proc/self/fd. */
static inline int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder))
        count++;
    assert_true(folder && closedir(folder) == 0);
    return count;
}

#endif
