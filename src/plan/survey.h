/* What was seen of the wiring, in the words of those who saw it. Zero is the empty state. */
#ifndef RW_PLAN_SURVEY_H
#define RW_PLAN_SURVEY_H

#include "plan/plan.h"

#define RW_MAX_LLDP_BYTES (64 * RW_MIB)

/* One port's report of its neighbour. Texts are "" where it said nothing. */
typedef struct {
    const char *device, *port;
    const char *far_name, *far_id, *far_description;
    const char *far_port, *far_port_description;
    bool port_is_named; /* `far_port` is an interface's name, not an address or a number. */
    bool listed;        /* It comes from a cable list, in which each port stands for one cable. */
    rw_where where;
} rw_sighting;

typedef struct {
    RW_VECTOR(rw_sighting) sightings;
    bool *heard;   /* By device: it has a file, or stands in a cable list. */
    bool has_lldp; /* Not only cable lists were read. */
    RW_VECTOR(const char *) files;
    rw_arena arena;
} rw_survey;

/* `path` is a folder of files named after devices, one such file, or a cable list. */
rw_status rw_read_survey(rw_survey *survey, const rw_plan *plan, const char *path, rw_diag *diag);
void rw_survey_free(rw_survey *survey);

/* Takes lldpd's json, json0, keyvalue or plain output. `path` must outlive the survey. */
rw_status rw_read_lldp(rw_survey *survey, const char *device, const char *path, rw_diag *diag);
/* With `found`, a file that is no cable list is no error. */
rw_status rw_read_cable_list(rw_survey *survey, const rw_plan *plan, const char *path, bool *found,
                             rw_diag *diag);
/* Keeps printable copies of the texts, of which any may be NULL. */
rw_status rw_add_sighting(rw_survey *survey, rw_sighting sighting, rw_diag *diag);

#endif
