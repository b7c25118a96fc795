/* Changes to the network that the advice on several causes offers. */
#ifndef RW_ANALYSIS_NETWORK_REMEDIES_H
#define RW_ANALYSIS_NETWORK_REMEDIES_H

#include "analysis/blame.h"
#include "analysis/remedy.h"

/* Sizes to try that are above any switch's default. */
#define RW_AMPLE_BUFFER (256 * RW_MIB)
#define RW_AMPLE_QUEUE (4 * RW_MIB)

enum { RW_FEW_PATHS = 8 };

typedef enum { RW_ADVISED_UEC, RW_ADVISED_UEC_WITH_CREDIT, RW_ADVISED_SPECTRUM_X } rw_advised_stack;

static inline const rw_network_settings *rw_blamed_network(const rw_blame *b) {
    return &b->result->model->network;
}

static inline const rw_job_result *rw_blamed_job(const rw_blame *b) {
    return &b->result->jobs[b->job];
}

/* Whether some path lost packets to a fault. A balance that cannot leave it may then stall. */
static inline bool rw_met_lossy_fault(const rw_blame *b) {
    return b->faults_met & ~(1U << RW_SLOW);
}

/* Whether senders find by themselves that a path has gone silent. */
bool rw_leaves_dead_paths(const rw_network_settings *network);
bool rw_can_add_uplinks(const rw_model *model);

/* These begin a remedy. `why` follows the settings, after a comma. */
void rw_advise_setting(rw_finding *f, const char *setting, const char *why);
void rw_advise_stack(const rw_blame *b, rw_finding *f, rw_advised_stack wanted, const char *why);
/* `present` is 0 where switches differ in it, and `ample` then stands in. */
void rw_advise_more_room(rw_finding *f, const char *key, uint64_t present, uint64_t ample);

/* These add to the last remedy. */
void rw_add_stack(const rw_blame *b, rw_finding *f, rw_advised_stack wanted);
/* Takes the faults out of the run. `repaired` is NULL for all. */
void rw_add_repair(const rw_blame *b, rw_finding *f, const rw_fault_effect *repaired);
void rw_add_uplinks(const rw_model *model, rw_finding *f);

#endif
