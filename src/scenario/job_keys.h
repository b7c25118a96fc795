/* Reads a scenario's `jobs` list, and builds the workload from it. */
#ifndef RW_SCENARIO_JOB_KEYS_H
#define RW_SCENARIO_JOB_KEYS_H

#include "scenario/keys.h"
#include "workload/patterns.h"
#include "workload/training/step.h"

enum { RW_MAX_JOBS = 1 << 16 };

typedef struct {
    rw_section section;
    const char *name, *file, *cdf, *megatron;
    rw_time start, duration, warm_up;
    double weight, skew, load;
    const rw_node *gpus, *flows, *model, *storage, *senders, *receivers;
    uint32_t placement, collective, algorithm, pattern, repeat, distance, sharding;
    uint64_t size;
    rw_training training;
} rw_job_settings;

extern const rw_key_table rw_flow_keys;

/* Builds the table of a job's keys in the arena, with the registry's collective algorithms as the
 * choices of `algorithm`. Returns NULL when memory is short. */
const rw_key_table *rw_list_job_keys(const rw_registry *registry, rw_arena *arena);

typedef struct {
    rw_workload *workload; /* Receives the jobs. Its fabric must be set. */
    uint64_t seed, chunk;
    uint64_t ranks; /* The sum over the jobs read so far, to check against the limit. */
    bool isolates;  /* network.isolate is on, so a job's weight has an effect. */
    rw_arena *arena;
    rw_diag *diag;
    const rw_key_table *keys;
    /* The `flows` of the job to which rw_sim_post adds messages, or NULL. It alone may be empty. */
    const rw_node *open_flows;
} rw_job_reader;

/* Adds each job of the list to the workload. `*settings` becomes an array in the arena with the
 * keys of each job. */
rw_status rw_read_jobs(rw_job_reader *reader, const rw_node *list, rw_job_settings **settings);
/* For each job that is a single collective, replaces `auto` or `nccl` in its settings by the
 * algorithm that was chosen, so that the saved scenario names it. */
void rw_record_algorithms(rw_job_settings *settings, const rw_workload *workload);

/* Writes a job's flows into its settings as if the user had listed them, so that the saved scenario
 * replays messages that were posted during the run. */
rw_status rw_list_flows(rw_job_settings *settings, const rw_workload *workload, const rw_job *job,
                        rw_arena *arena, rw_diag *diag);

/* Fills an empty list from `all`, a number, a range such as 0-63 or 0-63:8, or a list of those. A
 * NULL `node` means all. `key` names it in errors. The caller frees the list, even on failure. */
rw_status rw_read_gpu_list(const rw_node *node, const char *key, const rw_fabric *fabric,
                           rw_gpu_list *gpus, rw_diag *diag);
bool rw_names_all_gpus(const rw_node *node);
/* The same for the job's `gpus` and `ranks`. The job owns the array. */
rw_status rw_read_gpus(const rw_node *node, const rw_fabric *fabric, rw_job *job, rw_diag *diag);
/* How many GPUs rw_read_gpus gives for a list that it accepts, without building it. */
uint32_t rw_count_gpus(const rw_node *node, const rw_fabric *fabric);

#endif
