/* Runs collectives message by message. A channel is one of a rank's parallel sequences of steps in
 * a schedule, such as one ring. Each step may send a message and wait for another. */
#ifndef RW_WORKLOAD_RUNTIME_CHANNELS_H
#define RW_WORKLOAD_RUNTIME_CHANNELS_H

#include "workload/runtime/partition.h"

rw_status rw_channels_init(rw_runner *runner, rw_diag *diag);
/* Starts a participant's channels. When all have ended, RW_WAKE_ENDED follows for its join. */
void rw_channels_begin(rw_partition *partition, uint32_t participant, rw_time now);
/* Advances a channel until it must wait: for software time, for data or for its window. */
void rw_channel_run(rw_partition *partition, uint32_t channel_index, rw_time now);
/* Puts a message of the partition's `held` on its link. */
void rw_channel_release(rw_partition *partition, uint32_t index);
/* The share of its present run that a participant has done. */
double rw_participant_progress(const rw_runner *runner, uint32_t participant);
void rw_channel_on_data(rw_partition *partition, uint64_t id, uint64_t bytes, rw_time now);
void rw_channel_prefetch_data(const rw_partition *partition, uint64_t id);
uint32_t rw_channel_receiver_of(const rw_runner *runner, uint64_t id);
void rw_channel_on_finished(rw_partition *partition, uint32_t channel_index, rw_time now);
/* Turns the id of a message for one rank of a call into that of the same message for another. */
uint64_t rw_readdress(const rw_call *call, uint64_t id, uint32_t rank, uint32_t other_rank);
/* The payload that has reached a participant, in all runs of its call. */
uint64_t rw_participant_bytes_received(const rw_runner *runner, uint32_t participant);

#endif
