/* The plug-in's calls, in a form that all versions of NCCL's interface share. Any thread may make
 * them. Each logs its own failure. */
#ifndef RW_NCCL_NET_PROCESS_H
#define RW_NCCL_NET_PROCESS_H

#include "nccl_net/network.h"

/* Checks the settings. It opens no socket, and may be called again. */
rw_nccl_result rw_plugin_init(rw_nccl_logger logger);
/* Ends one rw_plugin_init. After the last, connects that NCCL has given up are dropped. */
rw_nccl_result rw_plugin_finalize(void *context);
/* The sum of the interfaces' rates, in Mb/s. */
rw_nccl_result rw_plugin_speed(int device, int *speed);

rw_nccl_listen rw_plugin_listen;
rw_nccl_result rw_plugin_connect(int device, void *handle, void **connection);
rw_nccl_result rw_plugin_accept(void *listener, void **connection);
rw_nccl_register rw_plugin_register;
rw_nccl_deregister rw_plugin_deregister;
/* Of `buffers`, at most RW_NET_MOST_GROUPED are read; a larger `count` is refused. */
rw_nccl_result rw_plugin_post(void *connection, bool sends, const rw_net_buffer *buffers, int count,
                              void **request);
rw_nccl_test rw_plugin_test;
rw_nccl_close rw_plugin_close_connection, rw_plugin_close_listener;

#endif
