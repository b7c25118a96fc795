/* What the library exports: a table for each version of NCCL's interface, over process.h.
 *
 * NCCL sees one virtual device, which stands for all interfaces, since a connection must be free to
 * move between them. It takes only host memory, so NCCL stages the GPU's data there. */
#include "nccl_net/process.h"

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): NCCL fixes them. */

#define NAME "railweave"

enum { MOST_CONNECTIONS = 65536 };

/* The other properties are zero: no PCI path, and no offload. */
#define PROPERTIES                                                                           \
    .name = NAME, .memory_kinds = RW_NCCL_HOST_MEMORY, .most_connections = MOST_CONNECTIONS, \
    .most_grouped = RW_NET_MOST_GROUPED
#define SIZED_PROPERTIES                                                  \
    PROPERTIES, .part_count = 1, .most_message_bytes = RW_NET_MOST_BYTES, \
                .most_collective_bytes = RW_NET_MOST_BYTES

static rw_nccl_result count_devices(int *count) {
    *count = 1;
    return RW_NCCL_SUCCESS;
}

/* Host memory needs none. */
static rw_nccl_result flush(void *connection, int count, void **data, int *bytes, void **regions,
                            void **request) {
    *request = NULL;
    return RW_NCCL_SUCCESS;
}

/* Version 10 comes first, since the others' sends and receives are built on its own. */

static rw_nccl_result init_v10(rw_nccl_logger logger, rw_nccl_absent profiler) {
    return rw_plugin_init(logger);
}

static rw_nccl_result describe_v10(int device, rw_nccl_device_v10 *properties) {
    *properties = (rw_nccl_device_v10){SIZED_PROPERTIES};
    return rw_plugin_speed(device, &properties->speed);
}

static rw_nccl_result connect_v10(int device, void *traffic_class, void *handle, void **connection,
                                  void **offload) {
    return rw_plugin_connect(device, handle, connection);
}

static rw_nccl_result accept_v8(void *listener, void **connection, void **offload) {
    return rw_plugin_accept(listener, connection);
}

static rw_nccl_result send_v10(void *connection, void *data, size_t bytes, int tag, void *region,
                               void *profiled, void **request) {
    return rw_plugin_post(connection, true, &(rw_net_buffer){data, bytes, tag, (uintptr_t)region},
                          1, request);
}

static rw_nccl_result receive_v10(void *connection, int count, void **data, size_t *bytes,
                                  int *tags, void **regions, void **profiled, void **request) {
    rw_net_buffer buffers[RW_NET_MOST_GROUPED] = {0};
    for (int i = 0; count <= RW_NET_MOST_GROUPED && i < count; i++)
        buffers[i] = (rw_net_buffer){data[i], bytes[i], tags ? tags[i] : 0,
                                     regions ? (uintptr_t)regions[i] : 0};
    return rw_plugin_post(connection, false, buffers, count, request);
}

#define SHARED_CALLS                                                                    \
    .name = NAME, .count_devices = count_devices, .deregister = rw_plugin_deregister,   \
    .flush = flush, .test = rw_plugin_test, .close_sender = rw_plugin_close_connection, \
    .close_receiver = rw_plugin_close_connection, .close_listener = rw_plugin_close_listener

const rw_nccl_net_v10 ncclNetPlugin_v10 = {
    SHARED_CALLS,
    .init = init_v10,
    .describe = describe_v10,
    .listen = rw_plugin_listen,
    .connect = connect_v10,
    .accept = accept_v8,
    .register_memory = rw_plugin_register,
    .send = send_v10,
    .receive = receive_v10,
};

/* Version 12. All communicators share the process's network, so their contexts hold nothing. */

static rw_nccl_result init_v12(void **context, uint64_t communicator, void *traffic_class,
                               rw_nccl_logger logger, rw_nccl_absent profiler) {
    *context = (void *)&ncclNetPlugin_v12;
    return rw_plugin_init(logger);
}

static rw_nccl_result describe_v12(int device, rw_nccl_device_v12 *properties) {
    *properties = (rw_nccl_device_v12){SIZED_PROPERTIES, .most_joined_requests = 1,
                                       .rail = RW_NCCL_NO_ID, .plane = RW_NCCL_NO_ID};
    return rw_plugin_speed(device, &properties->speed);
}

static rw_nccl_result listen_v12(void *context, int device, void *handle, void **listener) {
    return rw_plugin_listen(device, handle, listener);
}

static rw_nccl_result connect_v12(void *context, int device, void *handle, void **connection,
                                  void **offload) {
    return rw_plugin_connect(device, handle, connection);
}

const rw_nccl_net_v12 ncclNetPlugin_v12 = {
    SHARED_CALLS,
    .init = init_v12,
    .describe = describe_v12,
    .listen = listen_v12,
    .connect = connect_v12,
    .accept = accept_v8,
    .register_memory = rw_plugin_register,
    .send = send_v10,
    .receive = receive_v10,
    .finalize = rw_plugin_finalize,
};

/* Versions 6 and 8. A negative size becomes a huge one, and is refused as that. */

static rw_nccl_result describe_v6(int device, rw_nccl_device_v6 *properties) {
    *properties = (rw_nccl_device_v6){PROPERTIES};
    return rw_plugin_speed(device, &properties->speed);
}

static rw_nccl_result describe_v8(int device, rw_nccl_device_v8 *properties) {
    *properties = (rw_nccl_device_v8){PROPERTIES};
    return rw_plugin_speed(device, &properties->speed);
}

static rw_nccl_result connect_v8(int device, void *handle, void **connection, void **offload) {
    return rw_plugin_connect(device, handle, connection);
}

static rw_nccl_result register_v6(void *connection, void *data, int bytes, int memory_kind,
                                  void **region) {
    return rw_plugin_register(connection, data, (size_t)bytes, memory_kind, region);
}

static rw_nccl_result send_v6(void *connection, void *data, int bytes, int tag, void *region,
                              void **request) {
    return send_v10(connection, data, (size_t)bytes, tag, region, NULL, request);
}

static rw_nccl_result receive_v6(void *connection, int count, void **data, int *bytes, int *tags,
                                 void **regions, void **request) {
    size_t wide[RW_NET_MOST_GROUPED] = {0};
    for (int i = 0; count <= RW_NET_MOST_GROUPED && i < count; i++)
        wide[i] = (size_t)bytes[i];
    return receive_v10(connection, count, data, wide, tags, regions, NULL, request);
}

const rw_nccl_net_v6 ncclNetPlugin_v6 = {
    SHARED_CALLS,
    .init = rw_plugin_init,
    .describe = describe_v6,
    .listen = rw_plugin_listen,
    .connect = rw_plugin_connect,
    .accept = rw_plugin_accept,
    .register_memory = register_v6,
    .send = send_v6,
    .receive = receive_v6,
};

const rw_nccl_net_v8 ncclNetPlugin_v8 = {
    SHARED_CALLS,
    .init = rw_plugin_init,
    .describe = describe_v8,
    .listen = rw_plugin_listen,
    .connect = connect_v8,
    .accept = accept_v8,
    .register_memory = rw_plugin_register,
    .send = send_v6,
    .receive = receive_v6,
};

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
