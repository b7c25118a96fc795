#include "workload/runtime/partition.h"

static uint64_t key_of(const rw_traffic *pair) {
    return rw_mix_pair(rw_pair_label(pair->from, pair->to),
                       (uint64_t)pair->job << 32 | (pair->is_summed ? RW_NONE : pair->via)) >>
           1;
}

rw_traffic *rw_runner_pair(const rw_runner *runner, uint32_t job, uint32_t from, uint32_t via,
                           uint32_t to, bool is_summed, rw_time now) {
    rw_partition *partition = rw_partition_of_gpu(runner, from);
    rw_traffic fresh = {job, from, to, via, .start = now, .end = RW_NEVER, .is_summed = is_summed};
    rw_map_entry *entry = rw_map_add(&partition->pair_numbers, key_of(&fresh));
    if (entry && !entry->number && RW_PUSH(partition->pairs, fresh))
        entry->number = partition->pairs.count;
    partition->out_of_memory |= !entry || !entry->number;
    return entry && entry->number ? &partition->pairs.items[entry->number - 1] : NULL;
}

rw_traffic *rw_runner_final_pair(const rw_runner *runner, rw_traffic fresh) {
    rw_partition *partition = rw_partition_of_gpu(runner, fresh.from);
    const rw_map_entry *entry = rw_map_find(&partition->pair_numbers, key_of(&fresh));
    if (entry && entry->number)
        return &partition->pairs.items[entry->number - 1];
    bool fits = RW_PUSH(partition->pairs, fresh);
    partition->out_of_memory |= !fits;
    return fits ? &partition->pairs.items[partition->pairs.count - 1] : NULL;
}

void rw_partition_send(rw_partition *partition, rw_traffic *pair, rw_message *message) {
    message->job = pair->job;
    message->from = pair->from;
    message->via = pair->via;
    message->to = pair->to;
    message->traffic = (uint32_t)(pair - partition->pairs.items);
    pair->unfinished++;
    partition->runner->calls.send(partition->engine, message, &pair->connection,
                                  rw_pair_label(pair->from, pair->to));
}
