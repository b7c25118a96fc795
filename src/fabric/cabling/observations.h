/* The neighbours that LLDP output, cable lists and ibnetdiscover report, with their names as
 * written there. */
#ifndef RW_FABRIC_CABLING_OBSERVATIONS_H
#define RW_FABRIC_CABLING_OBSERVATIONS_H

#include "fabric/fabric.h"

#define RW_MAX_LLDP_BYTES (64 * RW_MIB)
#define RW_CABLE_LIST_HEADER                                                                    \
    "a_device,a_port,b_device,b_port; in NetBox, add the columns Device A and Device B to the " \
    "table and export the current view"

/* The most bytes that LLDP allows in a name or a description. */
enum { RW_MAX_LLDP_TEXT = 255 };

typedef enum {
    RW_PORT_ID_UNSTATED, /* The format does not say, as most tables do not. */
    RW_PORT_ID_NAME,     /* An interface's name. */
    RW_PORT_ID_OTHER,    /* An address, a number or an alias. */
} rw_port_id_kind;

typedef enum { RW_IS_UNKNOWN, RW_IS_HOST, RW_IS_SWITCH } rw_device_kind;

/* One local port's report of its remote neighbour. A text is "" where the report has none. */
typedef struct {
    const char *device, *port;
    const char *remote_name, *remote_chassis_id, *remote_description;
    const char *remote_port, *remote_port_description;
    rw_port_id_kind remote_port_kind;
    bool name_may_be_cut; /* `remote_name` fills its column, so it may be only the start of a name.
                           */
    bool from_cable_list; /* It comes from a cable list, in which each port stands for one cable. */
    rw_rate rate;         /* The link's rate, or 0 if it is not stated. */
    double length;        /* In metres, or 0 if it is not stated. */
    rw_device_kind kinds[2]; /* Of the local and the remote device, where the format tells. */
    rw_where where;
} rw_observation;

/* A vector of observations. Zero is the empty state. */
typedef struct {
    rw_observation *items;
    size_t count, capacity;
    rw_arena arena; /* Holds their texts. */
} rw_observations;

void rw_observations_free(rw_observations *observed);

/* The devices and ports of a plan, against which a cable list is read. */
typedef struct {
    void *context;
    /* With a NULL port, it asks about the device alone. */
    bool (*has)(void *context, const char *device, const char *port);
    /* Learns that the list names a device that it has. */
    void (*note)(void *context, const char *device);
} rw_planned_parts;

/* Each reader's `path` must outlive `observed`. */

/* Reads one device's LLDP output, in any format of fabric/cabling/lldp.h. */
rw_status rw_read_lldp(rw_observations *observed, const char *device, const char *path,
                       rw_diag *diag);
/* Reads a cable list. Without a plan, `planned` is NULL: every cable then counts, with its length.
 * If `found` is not NULL, a file that is no cable list sets it to false and is no error. */
rw_status rw_read_cable_list(rw_observations *observed, const rw_planned_parts *planned,
                             const char *path, bool *found, rw_diag *diag);
/* Reads the output of ibnetdiscover. A file that is none sets `found` to false, and is no error. */
rw_status rw_read_ibnetdiscover(rw_observations *observed, const char *path, bool *found,
                                rw_diag *diag);
bool rw_is_csv_name(const char *name);

/* Adds an observation, with printable copies of its texts, of which any may be NULL. */
rw_status rw_add_observation(rw_observations *observed, rw_observation observation, rw_diag *diag);

#endif
