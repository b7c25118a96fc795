#include "fabric/cabling/observations.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_OBSERVATIONS = 4 * RW_MAX_DESIGN_CABLES };

rw_status rw_add_observation(rw_observations *observed, rw_observation observation, rw_diag *diag) {
    const char **texts[] = {&observation.device,
                            &observation.port,
                            &observation.remote_name,
                            &observation.remote_chassis_id,
                            &observation.remote_description,
                            &observation.remote_port,
                            &observation.remote_port_description};
    if (observed->count == MOST_OBSERVATIONS)
        return rw_fail_at(diag, observation.where, "over the limit of %d neighbours",
                          MOST_OBSERVATIONS);
    for (size_t i = 0; i < RW_LENGTH(texts); i++) {
        if (!*texts[i] || !**texts[i]) {
            *texts[i] = "";
            continue;
        }
        char text[RW_MAX_LLDP_TEXT + 1] = "";
        rw_append(text, sizeof text, "%s", *texts[i]);
        char *kept = rw_arena_copy(&observed->arena, text, strlen(text));
        if (!kept)
            return rw_fail_memory(diag);
        rw_make_printable(kept);
        *texts[i] = kept;
    }
    return RW_PUSH(*observed, observation) ? RW_OK : rw_fail_memory(diag);
}

void rw_observations_free(rw_observations *observed) {
    free(observed->items);
    rw_arena_free(&observed->arena);
    *observed = (rw_observations){0};
}

bool rw_is_csv_name(const char *name) {
    const char *ending = strrchr(name, '.');
    return ending && (!strcasecmp(ending, ".csv") || !strcasecmp(ending, ".tsv"));
}
