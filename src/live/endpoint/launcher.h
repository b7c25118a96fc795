/* What the program that started this process says of its job: torchrun, mpirun, srun and others.
 * docs/live.md lists their variables. */
#ifndef RW_LIVE_ENDPOINT_LAUNCHER_H
#define RW_LIVE_ENDPOINT_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

/* The names of a launcher's variables. The last two are NULL if it has none. */
typedef struct {
    const char *world_rank, *world_size;
    const char *local_ranks; /* Ranks on this host. */
    const char *hosts;       /* The number of hosts. */
    /* A script may set these variables too, so ranks of several launches may make up the job. */
    bool may_be_scripted;
} rw_launcher_variables;

/* The innermost launcher of this process. NULL if none started it. */
const rw_launcher_variables *rw_find_launcher(void);
/* Whether all that the launcher started is known to be on this host. */
bool rw_launcher_uses_one_host(const rw_launcher_variables *launcher);

enum { RW_MAX_ROOT_HOSTS = 8, RW_HOST_BYTES = 256 };

/* Names or addresses, of which one is expected to reach rank 0. The likeliest is first. */
typedef struct {
    uint32_t count;
    char names[RW_MAX_ROOT_HOSTS][RW_HOST_BYTES];
} rw_root_hosts;

/* Adds the hosts where the launcher may have put rank 0. `launcher` may be NULL. */
void rw_guess_root_hosts(const rw_launcher_variables *launcher, rw_root_hosts *hosts);

#endif
