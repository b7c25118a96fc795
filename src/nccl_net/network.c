/* Opens and closes the plug-in's endpoint, and takes its hooks. */
#include "nccl_net/network.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void rw_net_log(rw_nccl_logger logger, rw_nccl_log_level level, const char *format, ...) {
    char text[RW_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it is started on the line before. */
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (logger)
        logger(level, RW_NCCL_LOG_INIT | RW_NCCL_LOG_NET, "railweave", 0, "NET/railweave : %s",
               text);
}

static void on_handshake(void *network, const uint8_t *bytes, uint32_t size) {
    rw_net_on_handshake(network, bytes, size);
}

static void on_control(void *network, rw_live_peer *from, const rw_control_message *control) {
    rw_net_on_control(network, from, control);
}

static void on_timer(void *owner, rw_time elapsed) {
    rw_net_network *network = owner;
    for (const rw_map_entry *entry = NULL; rw_map_next(&network->links, &entry);)
        rw_net_link_on_timer(network, entry->pointer, elapsed);
    for (const rw_map_entry *entry = NULL; rw_map_next(&network->connecting, &entry);)
        ((rw_net_connection *)entry->pointer)->waited += elapsed;
}

static void free_network(rw_net_network *network) {
    if (network->endpoint)
        rw_endpoint_free(network->endpoint);
    rw_wipe(&network->master);
    rw_wipe(&network->hello_key);
    free(network->links.entries);
    free(network->listeners.entries);
    free(network->connections.entries);
    free(network->connecting.entries);
    free(network);
}

static rw_comm_code start(rw_net_network *network, rw_live_fault *fault) {
    static const rw_standalone_hooks hooks = {on_handshake, on_control, on_timer};
    RW_LIVE_TRY(rw_endpoint_open_standalone(&network->endpoint, &hooks, network, fault));
    rw_endpoint *e = network->endpoint;
    for (uint32_t i = 0; i < e->warning_count; i++)
        rw_net_log(network->logger, RW_NCCL_WARN, "%s", e->warnings[i]);
    if (!rw_net_make_keys(network))
        return rw_live_fail(fault, RW_COMM_SYSTEM, "OpenSSL cannot make keys");
    return rw_progress_start(e) ? RW_COMM_OK
                                : rw_live_fail(fault, RW_COMM_SYSTEM, "cannot start a thread");
}

rw_comm_code rw_net_open(rw_net_network **network, rw_nccl_logger logger, rw_live_fault *fault) {
    *network = RW_NEW(rw_net_network, 1);
    if (!*network)
        return rw_live_fail_memory(fault);
    (*network)->logger = logger;
    rw_comm_code code = start(*network, fault);
    if (code != RW_COMM_OK) {
        free_network(*network);
        *network = NULL;
    }
    return code;
}

void *rw_net_any_of(const rw_map *map) {
    const rw_map_entry *entry = NULL;
    return rw_map_next(map, &entry) ? entry->pointer : NULL;
}

void rw_net_close(rw_net_network *network) {
    rw_endpoint *e = network->endpoint;
    rw_endpoint_lock(e);
    network->logger = NULL; /* The process may be exiting, and NCCL's log be gone. */
    while (network->listeners.count)
        rw_net_close_listener(rw_net_any_of(&network->listeners));
    while (network->connections.count)
        rw_net_close_connection(rw_net_any_of(&network->connections));
    rw_endpoint_leave(e);
    rw_endpoint_unlock(e);
    rw_progress_stop(e);
    rw_net_free_links(network, true);
    free_network(network);
}
