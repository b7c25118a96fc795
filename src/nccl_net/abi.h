/* The binary interface between NCCL and a network plug-in, in the versions that we export. These
 * are our own declarations of its layouts, which tests/nccl_net/test_nccl_abi.c pins.
 *
 * NCCL takes the newest version that it knows, and adapts an older one itself:
 *
 *   6   from NCCL 2.13
 *   8   from 2.20: more properties, and arguments for devices that the GPU drives
 *   10  from 2.26: sizes are size_t, and there are arguments for a profiler
 *   12  from 2.30: each communicator has a context, from init to finalize
 *
 * A member of type rw_nccl_absent is an optional function, which we leave NULL. */
#ifndef RW_NCCL_NET_ABI_H
#define RW_NCCL_NET_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { RW_NCCL_HANDLE_BYTES = 128, RW_NCCL_HOST_MEMORY = 1, RW_NCCL_NO_ID = -1 };

typedef enum {
    RW_NCCL_SUCCESS = 0,
    RW_NCCL_SYSTEM_ERROR = 2,
    RW_NCCL_INVALID_USAGE = 5
} rw_nccl_result;

typedef enum { RW_NCCL_WARN = 2, RW_NCCL_INFO = 3 } rw_nccl_log_level;
enum { RW_NCCL_LOG_INIT = 1 << 0, RW_NCCL_LOG_NET = 1 << 4 }; /* NCCL_DEBUG_SUBSYS */

typedef void (*rw_nccl_logger)(rw_nccl_log_level level, unsigned long subsystems, const char *file,
                               int line, const char *format, ...);
typedef void (*rw_nccl_absent)(void);

/* The properties of a device. `speed` is in Mb/s, and `latency` in microseconds. */

typedef struct {
    const char *name, *pci_path;
    uint64_t guid;
    int memory_kinds, speed, port;
    float latency;
    int most_connections, most_grouped;
} rw_nccl_device_v6;

typedef struct {
    const char *name, *pci_path;
    uint64_t guid;
    int memory_kinds, registers_globally, speed, port;
    float latency;
    int most_connections, most_grouped, offload_kind, offload_version;
} rw_nccl_device_v8;

typedef struct {
    const char *name, *pci_path;
    uint64_t guid;
    int memory_kinds, registers_globally, always_flushes, speed, port;
    float latency;
    int most_connections, most_grouped, offload_kind, offload_version;
    int part_count, parts[4]; /* The devices that are fused into this one. */
    size_t most_message_bytes, most_collective_bytes;
} rw_nccl_device_v10;

typedef struct {
    const char *name, *pci_path;
    uint64_t guid;
    int memory_kinds, registers_globally, always_flushes, speed, port;
    float latency;
    int most_connections, most_grouped, offload_kind, offload_version;
    int part_count, parts[8];
    size_t most_message_bytes, most_collective_bytes;
    int most_joined_requests;
    int16_t rail, plane;
} rw_nccl_device_v12;

/* The functions that several versions have in one form. A `region` is registered memory. */

typedef rw_nccl_result rw_nccl_count_devices(int *count);
typedef rw_nccl_result rw_nccl_listen(int device, void *handle, void **listener);
typedef rw_nccl_result rw_nccl_accept(void *listener, void **connection, void **offload);
typedef rw_nccl_result rw_nccl_register(void *connection, void *data, size_t bytes, int memory_kind,
                                        void **region);
typedef rw_nccl_result rw_nccl_deregister(void *connection, void *region);
typedef rw_nccl_result rw_nccl_send_v6(void *connection, void *data, int bytes, int tag,
                                       void *region, void **request);
typedef rw_nccl_result rw_nccl_send_v10(void *connection, void *data, size_t bytes, int tag,
                                        void *region, void *profiled, void **request);
typedef rw_nccl_result rw_nccl_receive_v6(void *connection, int count, void **data, int *bytes,
                                          int *tags, void **regions, void **request);
typedef rw_nccl_result rw_nccl_receive_v10(void *connection, int count, void **data, size_t *bytes,
                                           int *tags, void **regions, void **profiled,
                                           void **request);
typedef rw_nccl_result rw_nccl_flush(void *connection, int count, void **data, int *bytes,
                                     void **regions, void **request);
typedef rw_nccl_result rw_nccl_test(void *request, int *done, int *bytes);
typedef rw_nccl_result rw_nccl_close(void *object);

typedef struct {
    const char *name;
    rw_nccl_result (*init)(rw_nccl_logger logger);
    rw_nccl_count_devices *count_devices;
    rw_nccl_result (*describe)(int device, rw_nccl_device_v6 *properties);
    rw_nccl_listen *listen;
    rw_nccl_result (*connect)(int device, void *handle, void **connection);
    rw_nccl_result (*accept)(void *listener, void **connection);
    rw_nccl_result (*register_memory)(void *connection, void *data, int bytes, int memory_kind,
                                      void **region);
    rw_nccl_absent register_dma_buffer;
    rw_nccl_deregister *deregister;
    rw_nccl_send_v6 *send;
    rw_nccl_receive_v6 *receive;
    rw_nccl_flush *flush;
    rw_nccl_test *test;
    rw_nccl_close *close_sender, *close_receiver, *close_listener;
} rw_nccl_net_v6;

typedef struct {
    const char *name;
    rw_nccl_result (*init)(rw_nccl_logger logger);
    rw_nccl_count_devices *count_devices;
    rw_nccl_result (*describe)(int device, rw_nccl_device_v8 *properties);
    rw_nccl_listen *listen;
    rw_nccl_result (*connect)(int device, void *handle, void **connection, void **offload);
    rw_nccl_accept *accept;
    rw_nccl_register *register_memory;
    rw_nccl_absent register_dma_buffer;
    rw_nccl_deregister *deregister;
    rw_nccl_send_v6 *send;
    rw_nccl_receive_v6 *receive;
    rw_nccl_flush *flush;
    rw_nccl_test *test;
    rw_nccl_close *close_sender, *close_receiver, *close_listener;
    rw_nccl_absent region_for_gpu, on_consumed;
} rw_nccl_net_v8;

typedef struct {
    const char *name;
    rw_nccl_result (*init)(rw_nccl_logger logger, rw_nccl_absent profiler);
    rw_nccl_count_devices *count_devices;
    rw_nccl_result (*describe)(int device, rw_nccl_device_v10 *properties);
    rw_nccl_listen *listen;
    rw_nccl_result (*connect)(int device, void *traffic_class, void *handle, void **connection,
                              void **offload);
    rw_nccl_accept *accept;
    rw_nccl_register *register_memory;
    rw_nccl_absent register_dma_buffer;
    rw_nccl_deregister *deregister;
    rw_nccl_send_v10 *send;
    rw_nccl_receive_v10 *receive;
    rw_nccl_flush *flush;
    rw_nccl_test *test;
    rw_nccl_close *close_sender, *close_receiver, *close_listener;
    rw_nccl_absent region_for_gpu, on_consumed, fuse_devices;
} rw_nccl_net_v10;

typedef struct {
    const char *name;
    rw_nccl_result (*init)(void **context, uint64_t communicator, void *traffic_class,
                           rw_nccl_logger logger, rw_nccl_absent profiler);
    rw_nccl_count_devices *count_devices;
    rw_nccl_result (*describe)(int device, rw_nccl_device_v12 *properties);
    rw_nccl_result (*listen)(void *context, int device, void *handle, void **listener);
    rw_nccl_result (*connect)(void *context, int device, void *handle, void **connection,
                              void **offload);
    rw_nccl_accept *accept;
    rw_nccl_register *register_memory;
    rw_nccl_absent register_dma_buffer;
    rw_nccl_deregister *deregister;
    rw_nccl_send_v10 *send;
    rw_nccl_receive_v10 *receive;
    rw_nccl_flush *flush;
    rw_nccl_test *test;
    rw_nccl_close *close_sender, *close_receiver, *close_listener;
    rw_nccl_absent region_for_gpu, on_consumed, fuse_devices;
    rw_nccl_close *finalize;
    rw_nccl_absent hint_at_traffic;
} rw_nccl_net_v12;

/* NCCL looks these up by name. */
extern const rw_nccl_net_v6 ncclNetPlugin_v6;
extern const rw_nccl_net_v8 ncclNetPlugin_v8;
extern const rw_nccl_net_v10 ncclNetPlugin_v10;
extern const rw_nccl_net_v12 ncclNetPlugin_v12;

#endif
