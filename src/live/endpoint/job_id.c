#include "live/endpoint/job_id.h"

#include <stdbool.h>
#include <string.h>

#include "base/diag.h"
#include "base/numbers.h"
#include "base/random.h"
#include "live/environment.h"

/* Slurm, PBS, LSF, Flux and HPE's PALS. */
static const char *const scheduler_ids[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID",
                                            "PALS_APID"};

/* False if the variable is unset. */
static bool add_variable(rw_job_id *id, const char *name) {
    const char *value = rw_variable(name);
    if (!value)
        return false;
    rw_append(id->text, sizeof id->text, "%s%s=%s", id->hash ? " " : "", name, value);
    for (const char *at = name; *at; at++)
        id->hash = rw_mix_pair(id->hash, (uint8_t)*at);
    for (const char *at = value; *at; at++)
        id->hash = rw_mix_pair(id->hash, (uint8_t)*at);
    return true;
}

/* A script may call srun or mpirun once for each host, and then each call has an id of its own. One
 * call started the whole job if it has a task for each rank, or for each of torchrun's agents. */
static bool is_one_launch(uint32_t world_size) {
    const char *tasks = rw_variable("OMPI_COMM_WORLD_SIZE");
    const char *agents = rw_variable("GROUP_WORLD_SIZE");
    if (!tasks)
        tasks = rw_variable("SLURM_STEP_NUM_TASKS");
    return !tasks || strtoull(tasks, NULL, 10) >= world_size ||
           (agents && strcmp(tasks, agents) == 0);
}

static void add_launcher(rw_job_id *id, bool one_launch) {
    /* mpirun's id stands alone: a scheduler's variables may not reach its ranks on other hosts. */
    if (one_launch &&
        (add_variable(id, "PMIX_NAMESPACE") || add_variable(id, "OMPI_MCA_ess_base_jobid")))
        return;
    for (size_t i = 0; i < RW_LENGTH(scheduler_ids); i++)
        add_variable(id, scheduler_ids[i]);
    /* Under mpirun, the step is that of its daemons, which the first host's ranks are not in. */
    if (one_launch && !rw_variable("OMPI_COMM_WORLD_SIZE"))
        add_variable(id, "SLURM_STEP_ID");
}

rw_job_id rw_job_id_read(const rw_launcher_variables *launcher, uint32_t world_size) {
    rw_job_id id = {0};
    if (add_variable(&id, "RAILWEAVE_JOB"))
        return id;
    const char *run = rw_variable("TORCHELASTIC_RUN_ID");
    if (run && strcmp(run, "none") != 0) /* torchrun's default names no job. */
        add_variable(&id, "TORCHELASTIC_RUN_ID");
    add_launcher(&id, (launcher && !launcher->may_be_scripted) || is_one_launch(world_size));
    if (!id.hash)
        rw_append(id.text, sizeof id.text, "no job id");
    return id;
}
