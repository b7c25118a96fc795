/* Holds the one network of a process, from its first listener or connect until its last is closed.
 * So no thread or socket is left when NCCL unloads the library. */
#include "nccl_net/process.h"

#include <limits.h>
#include <unistd.h>

#include "base/numbers.h"

/* NCCL passes no context before version 11, so this is the project's one mutable global. */
static struct {
    pthread_mutex_t lock; /* Guards the rest, and is taken before the endpoint's. */
    rw_nccl_logger logger;
    uint32_t inits;
    int speed;
    rw_net_network *network;
    pid_t opened_by; /* 0 before the first network. */
    bool has_ended;  /* NCCL's threads may still call while the process exits. */
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* As atexit, but `handler` also runs if the library is unloaded first (Itanium C++ ABI, 3.3.6). */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI's names. */
int __cxa_atexit(void (*handler)(void *), void *argument, void *library);
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void close_network(void) {
    if (process.network)
        rw_net_close(process.network);
    process.network = NULL;
}

/* For a program that exits or unloads with connections open. A child of fork has no thread to end,
 * and must not speak for its parent. */
static void on_exit_or_unload(void *unused) {
    (void)unused;
    if (getpid() != process.opened_by)
        return;
    pthread_mutex_lock(&process.lock);
    close_network();
    process.has_ended = true;
    pthread_mutex_unlock(&process.lock);
}

/* The handler is registered once OpenSSL has registered its own, so that ours runs first. */
static rw_comm_code open_network(rw_live_fault *fault) {
    RW_LIVE_TRY(rw_net_open(&process.network, process.logger, fault));
    if (process.opened_by)
        return RW_COMM_OK;
    process.opened_by = getpid();
    if (__cxa_atexit(on_exit_or_unload, NULL, &__dso_handle) == 0)
        return RW_COMM_OK;
    process.opened_by = 0;
    close_network();
    return rw_live_fail_memory(fault);
}

/* Takes both locks, and opens the network if there is none. Whatever it returns, leave follows. */
static rw_comm_code enter(rw_live_fault *fault) {
    pthread_mutex_lock(&process.lock);
    if (process.has_ended)
        return rw_live_fail(fault, RW_COMM_ABORTED, "the process is exiting");
    if (!process.network)
        RW_LIVE_TRY(open_network(fault));
    rw_endpoint_lock(process.network->endpoint);
    return RW_COMM_OK;
}

static rw_nccl_result report(rw_comm_code code, const rw_live_fault *fault) {
    if (code == RW_COMM_OK)
        return RW_NCCL_SUCCESS;
    rw_net_log(process.logger, RW_NCCL_WARN, "%s", fault->text);
    return code == RW_COMM_INVALID || code == RW_COMM_KEY || code == RW_COMM_MISMATCH
               ? RW_NCCL_INVALID_USAGE
               : RW_NCCL_SYSTEM_ERROR;
}

/* Releases the locks, and closes the network if nothing uses it. */
static rw_nccl_result leave(rw_comm_code code, const rw_live_fault *fault) {
    const rw_net_network *network = process.network;
    if (network) {
        bool is_idle = !network->listeners.count && !network->connections.count;
        rw_endpoint_unlock(network->endpoint);
        if (is_idle)
            close_network();
    }
    rw_nccl_result result = report(code, fault);
    pthread_mutex_unlock(&process.lock);
    return result;
}

/* Fails a call for its arguments alone. */
static rw_nccl_result refuse(const char *reason) {
    rw_live_fault fault;
    pthread_mutex_lock(&process.lock);
    rw_nccl_result result = report(rw_live_fail(&fault, RW_COMM_INVALID, "%s", reason), &fault);
    pthread_mutex_unlock(&process.lock);
    return result;
}

/* Finds the interfaces, and logs what the plug-in will use. The loopback counts only if there is no
 * other. */
static rw_comm_code survey(rw_live_fault *fault) {
    rw_live_settings settings;
    rw_peer_info info = {0};
    rw_device devices[RW_MAX_INTERFACES];
    RW_LIVE_TRY(rw_live_settings_read_options(&settings, fault));
    RW_LIVE_TRY(rw_find_interfaces(&settings, &(rw_socket_address){.any.sa_family = AF_INET}, false,
                                   &info, devices, fault));
    char names[RW_MESSAGE_BYTES] = "";
    rw_rate rate = 0;
    for (uint32_t i = info.interface_count > 1; i < info.interface_count; i++) {
        rate += devices[i].rate;
        rw_append(names, sizeof names, "%s (%s), ", devices[i].name,
                  rw_spell_rounded(devices[i].rate, RW_RATE).text);
    }
    process.speed = (int)RW_MIN(RW_MAX(rate / RW_MBPS, 1), INT_MAX);
    if (!process.inits)
        rw_net_log(process.logger, RW_NCCL_INFO,
                   "version " RW_VERSION " uses %sbalance %s, congestion %s, %s", names,
                   settings.mechanisms.balance->module.name,
                   settings.mechanisms.congestion->module.name,
                   settings.encrypt ? "encrypted" : "not encrypted");
    return RW_COMM_OK;
}

rw_nccl_result rw_plugin_init(rw_nccl_logger logger) {
    rw_live_fault fault;
    pthread_mutex_lock(&process.lock);
    process.logger = logger;
    rw_nccl_result result = report(survey(&fault), &fault);
    process.inits += result == RW_NCCL_SUCCESS;
    pthread_mutex_unlock(&process.lock);
    return result;
}

rw_nccl_result rw_plugin_finalize(void *context) {
    (void)context;
    pthread_mutex_lock(&process.lock);
    process.inits -= process.inits > 0;
    if (process.network) {
        rw_endpoint_lock(process.network->endpoint);
        if (!process.inits)
            rw_net_drop_connects(process.network);
    }
    return leave(RW_COMM_OK, NULL);
}

#define NO_SUCH_DEVICE "there is one device, number 0"

rw_nccl_result rw_plugin_speed(int device, int *speed) {
    if (device)
        return refuse(NO_SUCH_DEVICE);
    pthread_mutex_lock(&process.lock);
    *speed = process.speed;
    pthread_mutex_unlock(&process.lock);
    return RW_NCCL_SUCCESS;
}

rw_nccl_result rw_plugin_listen(int device, void *handle, void **listener) {
    rw_live_fault fault;
    rw_net_listener *made = NULL;
    *listener = NULL;
    if (device)
        return refuse(NO_SUCH_DEVICE);
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK)
        code = rw_net_listen(process.network, handle, &made, &fault);
    *listener = made;
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_connect(int device, void *handle, void **connection) {
    rw_live_fault fault;
    rw_net_connection *made = NULL;
    *connection = NULL;
    if (device)
        return refuse(NO_SUCH_DEVICE);
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK)
        code = rw_net_connect(process.network, handle, &made, &fault);
    *connection = made;
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_accept(void *listener, void **connection) {
    rw_live_fault fault;
    rw_comm_code code = enter(&fault);
    *connection = code == RW_COMM_OK ? rw_net_accept(listener) : NULL;
    return leave(code, &fault);
}

/* Nothing is pinned or mapped. A region is only a number, by which requests are found later. */
rw_nccl_result rw_plugin_register(void *connection, void *data, size_t bytes, int memory_kind,
                                  void **region) {
    rw_live_fault fault;
    (void)data;
    (void)bytes;
    if (memory_kind != RW_NCCL_HOST_MEMORY)
        return refuse("only host memory can be registered");
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK) /* NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced. */
        *region = (void *)++((rw_net_connection *)connection)->regions;
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_deregister(void *connection, void *region) {
    rw_live_fault fault;
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK)
        rw_net_deregister(connection, (uintptr_t)region);
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_post(void *connection, bool sends, const rw_net_buffer *buffers, int count,
                              void **request) {
    rw_live_fault fault;
    rw_net_request *made = NULL;
    *request = NULL;
    if (count < 1 || count > RW_NET_MOST_GROUPED)
        return refuse("a receive has more buffers than the device's maxRecvs, or none");
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK && ((rw_net_connection *)connection)->link->is_outgoing != sends)
        code = rw_live_fail(&fault, RW_COMM_INVALID, "a connection carries data only one way");
    if (code == RW_COMM_OK)
        code = rw_net_post(connection, buffers, (uint32_t)count, &made, &fault);
    *request = made;
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_test(void *request, int *done, int *bytes) {
    rw_live_fault fault;
    bool is_done = false;
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK)
        code = rw_net_test(request, &is_done, bytes, &fault);
    *done = is_done;
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_close_connection(void *connection) {
    rw_live_fault fault;
    if (!connection)
        return RW_NCCL_SUCCESS;
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK)
        rw_net_close_connection(connection);
    return leave(code, &fault);
}

rw_nccl_result rw_plugin_close_listener(void *listener) {
    rw_live_fault fault;
    if (!listener)
        return RW_NCCL_SUCCESS;
    rw_comm_code code = enter(&fault);
    if (code == RW_COMM_OK)
        rw_net_close_listener(listener);
    return leave(code, &fault);
}
