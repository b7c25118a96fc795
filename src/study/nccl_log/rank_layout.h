/* Works out how many ranks an nccl-tests run had, and which GPUs of a fabric stand for them. */
#ifndef RW_STUDY_NCCL_LOG_RANK_LAYOUT_H
#define RW_STUDY_NCCL_LOG_RANK_LAYOUT_H

#include "fabric/fabric.h"
#include "study/nccl_log.h"

typedef struct {
    uint32_t group, gpu;
    uint32_t bus; /* As in its rw_log_rank. */
} rw_placed_rank;

typedef struct {
    uint32_t groups; /* Collectives that ran at once: more than 1 only with NCCL_TESTS_SPLIT. */
    uint32_t ranks;  /* In each group. */
    uint32_t hosts;  /* Of all groups. */
    rw_placed_rank *placed; /* groups x ranks entries, sorted by group and then by GPU. */
    /* For each host, the `host` of its ranks in the sweep. Only the first `listed_hosts` are known,
     * if the log lists only some ranks. */
    uint32_t *logged_hosts, listed_hosts;
} rw_rank_layout;

/* `stated_ranks` is the number of GPUs that the scenario's job names, or 0. `path` is the log's,
 * for messages. The caller frees the layout, also after a failure. */
rw_status rw_lay_out_ranks(const rw_nccl_sweep *sweep, const char *path, const rw_fabric *fabric,
                           uint32_t stated_ranks, rw_rank_layout *layout, rw_diag *diag);
void rw_rank_layout_free(rw_rank_layout *layout);

#endif
