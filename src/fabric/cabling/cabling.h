/* A fabric as it is cabled: read from a cable list, LLDP output or ibnetdiscover's, with the
 * operator's names and with the shape that was inferred from its cables. */
#ifndef RW_FABRIC_CABLING_CABLING_H
#define RW_FABRIC_CABLING_CABLING_H

#include "base/names.h"
#include "fabric/fabric.h"

typedef enum { RW_CABLE_LIST, RW_LLDP, RW_IBNETDISCOVER, RW_CABLING_FORMATS } rw_cabling_format;

extern const char *const rw_cabling_format_names[RW_CABLING_FORMATS];

typedef enum {
    RW_NOTE_OTHER_NETWORK, /* Management, storage or the front end, which is left out. */
    RW_NOTE_OTHER_SERVER,  /* A server that is left out. */
    RW_NOTE_UNNAMED,       /* An adapter whose host is unknown. */
    RW_NOTE_EXTRA_CABLE,   /* A cable that is left out. */
    RW_NOTE_ASSUMED,
    RW_NOTE_CONFLICT,
    RW_NOTE_MISSING,
    RW_NOTE_WRONG_RAIL,
    RW_NOTE_WRONG_PLANE,
    RW_NOTE_SLOW,
    RW_NOTE_FEW_UPLINKS,
    RW_NOTE_KINDS
} rw_note_kind;

extern const char *const rw_note_kind_names[RW_NOTE_KINDS];

/* Something that the reader left out, assumed, or found unlike the rest of the fabric. */
typedef struct {
    rw_note_kind kind;
    const char *text;
    rw_where where;
} rw_cabling_note;

typedef struct {
    const char *ports[2]; /* At the cable's `ends`; NULL where no report names the port. */
    double length;        /* In metres, or 0 if it is not stated. */
    rw_where where;
} rw_listed_cable;

enum { RW_MAX_COUNTED_TIERS = 8, RW_MAX_NOTES_OF_A_KIND = 200 };

typedef struct rw_cabling {
    rw_cabling_format format;
    const char **host_names;
    const char **nic_names;            /* By NIC, as in "node7/mlx5_0". */
    RW_VECTOR(rw_listed_cable) cables; /* In step with the fabric's. */
    rw_names names;                    /* For the look-ups below. */
    uint32_t tiers, switches_in_tier[RW_MAX_COUNTED_TIERS];
    uint32_t rails, planes; /* Each is 1 where the fabric has none. */
    uint32_t ports_per_nic; /* The most that any NIC has. */
    /* The rate given to host cables (0) and to switch cables (1) that state none; or 0 if there is
     * no such cable. */
    rw_rate assumed_rates[2];
    RW_VECTOR(rw_cabling_note) notes;
    uint32_t note_counts[RW_NOTE_KINDS]; /* These also count the notes past the limit. */
    rw_arena arena;
} rw_cabling;

typedef struct {
    /* Shell patterns that overrule the inference, or NULL: the GPU hosts, and their ports on the
     * training network in the order of their GPUs. */
    const char *host_names, *nic_names;
    rw_host_design host; /* `gpus` and `nics` are 0 to have them inferred. */
    /* For host cables and switch cables that state no rate; 0 for that of the others. */
    rw_rate rates[2];
    rw_time latency, switch_latency;
} rw_cabling_options;

/* Fills a zeroed fabric. If `path` is a file in none of these formats, `found` is set to false and
 * the fabric stays empty. */
rw_status rw_read_cabling(const char *path, const rw_cabling_options *options, rw_fabric *fabric,
                          bool *found, rw_diag *diag);
/* Takes NULL too. */
void rw_cabling_free(rw_cabling *cabling);

/* Enters the fabric's hosts, NICs and switches in `names`. False when memory is short. */
bool rw_index_cabled_names(const rw_fabric *fabric);
/* The look-ups take any letter case, with or without a domain, and give RW_NONE for no match. */
uint32_t rw_cabled_host_named(const rw_cabling *cabling, const char *name);
/* A switch, a NIC as "HOST/NIC", or the owner of the port "DEVICE/PORT". */
uint32_t rw_cabled_device_named(const rw_fabric *fabric, const char *name);
/* The port of "DEVICE/PORT", or RW_NONE. */
uint32_t rw_cabled_port_named(const rw_fabric *fabric, const char *name);

/* The operator's name for a port of the fabric, or "". */
static inline const char *rw_cabled_port_name(const rw_fabric *fabric, uint32_t port) {
    uint32_t cable = fabric->ports[port].cable;
    bool is_second = fabric->cables.items[cable].ends[1] == fabric->ports[port].device;
    const char *name = fabric->cabling->cables.items[cable].ports[is_second];
    return name ? name : "";
}

#endif
