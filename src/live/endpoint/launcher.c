#include "live/endpoint/launcher.h"

#include <string.h>

#include "base/diag.h"
#include "base/numbers.h"
#include "live/environment.h"

/* mpirun lists the addresses of all its interfaces. Two places stay free for Slurm's nodes. */
enum { MAX_MPIRUN_ADDRESSES = RW_MAX_ROOT_HOSTS - 2 };

/* The innermost launcher comes first: torchrun may run under mpirun, and either under srun.
 *
 * Slurm's count must be the step's. A batch script has SLURM_PROCID and SLURM_NTASKS too, but that
 * is the number of tasks allocated, and the script is the only one that runs. */
static const rw_launcher_variables launchers[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", NULL, true},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL, false},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", NULL, false},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL, "FLUX_JOB_NNODES", false},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", NULL, "SLURM_STEP_NUM_NODES", false},
};

/* A wrapper, such as a container's, may pass on only the better known of srun's variables. Its
 * tasks must not each run alone. The step's nodes tell them from a batch script. */
static const rw_launcher_variables wrapped_srun = {"SLURM_PROCID", "SLURM_NTASKS", NULL,
                                                   "SLURM_STEP_NUM_NODES", false};

static bool is_set(const rw_launcher_variables *launcher) {
    return rw_variable(launcher->world_rank) && rw_variable(launcher->world_size);
}

const rw_launcher_variables *rw_find_launcher(void) {
    for (size_t i = 0; i < RW_LENGTH(launchers); i++)
        if (is_set(&launchers[i]))
            return &launchers[i];
    return rw_variable("SLURM_STEP_NODELIST") && is_set(&wrapped_srun) ? &wrapped_srun : NULL;
}

/* An outer launcher's placement counts only if it started as many tasks as there are ranks, as with
 * `srun --mpi=pmi2`. A script that calls srun once for each host has steps of one node each. */
bool rw_launcher_uses_one_host(const rw_launcher_variables *launcher) {
    if (launcher == &wrapped_srun)
        return rw_variable_is(launcher->hosts, "1");
    const char *world_size = rw_variable(launcher->world_size);
    for (const rw_launcher_variables *l = launcher; l < launchers + RW_LENGTH(launchers); l++) {
        if (!rw_variable_is(l->world_size, world_size))
            continue;
        if (rw_variable(l->local_ranks))
            return rw_variable_is(l->local_ranks, world_size);
        if (rw_variable(l->hosts))
            return rw_variable_is(l->hosts, "1");
    }
    return false;
}

static void add_host(rw_root_hosts *hosts, const char *name, size_t length) {
    char *added = hosts->names[hosts->count];
    *added = '\0';
    rw_append(added, RW_HOST_BYTES, "%.*s", (int)length, name);
    for (uint32_t i = 0; i < hosts->count; i++)
        if (strcmp(hosts->names[i], added) == 0)
            return;
    hosts->count += length > 0;
}

/* Adds the first name of a Slurm host list, such as gpu[07-09,12]-ib,login. */
static void add_first_node(rw_root_hosts *hosts, const char *variable) {
    char name[RW_HOST_BYTES] = "";
    for (const char *list = rw_variable(variable); list && *list && *list != ',';) {
        bool range = *list == '[';
        list += range;
        size_t length = strcspn(list, range ? "-,]" : "[,");
        rw_append(name, sizeof name, "%.*s", (int)length, list);
        list += range ? strcspn(list, "]") : length;
        list += *list == ']';
    }
    add_host(hosts, name, strlen(name));
}

/* Open MPI 4 gives mpirun's addresses, as in 12.0;tcp://ADDRESS,ADDRESS:PORT. */
static void add_mpirun_addresses(rw_root_hosts *hosts) {
    static const char scheme[] = "tcp://";
    const char *uri = rw_variable("OMPI_MCA_orte_hnp_uri"), *at = uri ? strstr(uri, scheme) : NULL;
    for (at = at ? at + strlen(scheme) : NULL; at && hosts->count < MAX_MPIRUN_ADDRESSES;) {
        size_t length = strcspn(at, ",:");
        add_host(hosts, at, length);
        at = at[length] == ',' ? at + length + 1 : NULL;
    }
}

/* Open MPI 5 names a job after mpirun's host and process, as in prterun-HOST-4711@1. */
static void add_mpirun_name(rw_root_hosts *hosts) {
    const char *job = rw_variable("PMIX_NAMESPACE");
    const char *first = job && strchr(job, '@') ? strchr(job, '-') : NULL;
    const char *last = first ? strrchr(first + 1, '-') : NULL;
    if (last)
        add_host(hosts, first + 1, (size_t)(last - first - 1));
}

/* Open MPI does not say where rank 0 is. By default it is on mpirun's own host, if that is one of
 * the job's, and otherwise on the allocation's first node, as after salloc on a login node. The
 * step is that of mpirun's daemons, which run on every host of the job but mpirun's own, so its
 * first node has rank 0 only if the job uses neither of those two. */
void rw_guess_root_hosts(const rw_launcher_variables *launcher, rw_root_hosts *hosts) {
    bool scripted = !launcher || launcher->may_be_scripted;
    if (rw_variable("OMPI_COMM_WORLD_SIZE")) {
        add_mpirun_addresses(hosts);
        if (!hosts->count)
            add_mpirun_name(hosts);
        add_first_node(hosts, "SLURM_JOB_NODELIST");
        add_first_node(hosts, "SLURM_STEP_NODELIST");
        return;
    }
    add_first_node(hosts, "SLURM_STEP_NODELIST");
    /* Only srun is sure to put rank 0 in its step. */
    if (scripted || !rw_variable_is("SLURM_STEP_NUM_TASKS", rw_variable(launcher->world_size)))
        add_first_node(hosts, "SLURM_JOB_NODELIST");
}
