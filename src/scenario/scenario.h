/* A scenario: the model that engines run, and the keys that it was read from. */
#ifndef RW_SCENARIO_SCENARIO_H
#define RW_SCENARIO_SCENARIO_H

#include <stdio.h>

#include "model/model.h"
#include "scenario/fabric_keys.h"
#include "scenario/fault_keys.h"
#include "scenario/job_keys.h"
#include "scenario/network_keys.h"
#include "scenario/record_keys.h"
#include "scenario/reliability_keys.h"
#include "scenario/site_keys.h"

/* Replaces the value at a key's path. */
typedef struct {
    const char *path;   /* Such as "jobs.0.size". */
    const char *value;  /* NULL empties it. */
    bool literal;       /* The value is text even if it looks like YAML. */
    const char *origin; /* Names it in errors. */
} rw_override;

/* Where a scenario comes from. All that it points to must outlive the scenario. */
typedef struct {
    const char *path; /* May be NULL if `text` or the overrides say everything. */
    const rw_override *overrides;
    size_t override_count;
    const rw_registry *registry; /* NULL for the built-in mechanisms alone. */
    const char *text;            /* In place of a file; may be NULL. */
    bool takes_posts;            /* Add a last job, for the flows of rw_model_post_flow. */
} rw_scenario_source;

typedef struct {
    rw_section section;
    const rw_node *fabric, *network, *nccl, *jobs, *faults, *reliability, *site, *record;
} rw_top_settings;

typedef struct {
    rw_model model;
    const rw_registry *registry;
    /* The keys as the user wrote them, and the values of those that only a plan or a reader needs.
     */
    rw_top_settings top;
    rw_fabric_settings fabric_settings;
    rw_network_section network_section;
    rw_site_settings site;
    rw_record_settings record_settings;
    rw_reliability_settings reliability;
    rw_job_settings *job_settings;
    rw_fault_settings *fault_settings;
    rw_arena arena;
} rw_scenario;

typedef enum { RW_JOBS_REQUIRED, RW_JOBS_OPTIONAL, RW_JOBS_IGNORED } rw_job_need;

/* A scenario is read in two steps, which plan/loading.h puts together. The first fills a zeroed one
 * as far as its fabric and site, and leaves 0 for each cable's latency that nothing states. The
 * second needs those, and reads the rest. The scenario must be freed even after a failure. */
rw_status rw_scenario_begin(rw_scenario *scenario, const rw_scenario_source *source,
                            rw_job_need need, rw_diag *diag);
rw_status rw_scenario_finish(rw_scenario *scenario, const rw_scenario_source *source,
                             rw_job_need need, rw_diag *diag);
/* Lists the posted flows in their job's settings, so that the saved scenario replays them. */
rw_status rw_scenario_list_posts(rw_scenario *scenario, rw_diag *diag);
void rw_scenario_free(rw_scenario *scenario);

extern const rw_key_table rw_top_keys;
/* The name of an rw_engine_kind, or NULL past the last. */
const char *rw_engine_name(uint32_t index);

/* Writes every setting that has an effect, as YAML that gives the same result from any folder.
 * False when memory is short. The caller checks the stream for errors. */
bool rw_write_resolved(const rw_scenario *scenario, FILE *out);
/* The same for the keys that the user gave and that have no effect. The text serves a fingerprint,
 * and is not read back. */
bool rw_write_idle_settings(const rw_scenario *scenario, FILE *out);
/* Every key and mechanism, as Markdown tables. */
rw_status rw_write_key_tables(const rw_registry *registry, FILE *out, rw_diag *diag);

#endif
