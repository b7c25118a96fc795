/* The folded fabric, and the links that can be picked in it. */
#include <math.h>
#include <stdlib.h>

#include "analysis/fault_effects.h"
#include "analysis/verdict.h"
#include "report/folding.h"
#include "report/page_data.h"
#include "result/link_loads.h"

/* A fabric of up to ALL_LISTED_PORTS lists every link. A larger one lists its BUSIEST_LINKS, and
 * each line's busiest link each way, or beyond MANY_LINES in one direction only. */
enum { ALL_LISTED_PORTS = 512, BUSIEST_LINKS = 64, MANY_LINES = 256 };

/* The page says how many links have at least this utilization. */
#define BUSY 0.9

/* The cables between two boxes. */
typedef struct {
    uint32_t ends[2];
    uint32_t ports, busiest[2];
    double utilization[2], total;
    bool has_fault;
} line;

typedef struct {
    const rw_result *result;
    const rw_fabric *fabric;
    rw_folding folding;
    RW_VECTOR(line) lines;
    rw_map line_numbers; /* By the two boxes: the index in `lines`, plus 1. */
    /* For each listed pair of NICs: its job plus 1, or UINT64_MAX if several jobs used it. */
    rw_map job_of_pair;
    RW_VECTOR(uint32_t) listed;
    /* In falling order, with utilization 0 where unused. The last entry is scratch space. */
    struct {
        uint32_t port;
        double utilization;
    } busiest[BUSIEST_LINKS + 1];
    uint32_t busy_count;
} drawing;

static json_t *box_data(const rw_fabric *fabric, const rw_box *box) {
    rw_name_buffer first, last;
    return json_pack("{s:i, s:o, s:o, s:i, s:i, s:o, s:o}", "tier", (int)box->tier, "rail",
                     rw_optional_data(box->rail), "plane", rw_optional_data(box->plane), "part",
                     (int)box->part, "count", (int)box->count, "first",
                     rw_name_data(rw_device_name(fabric, box->first, &first)), "last",
                     rw_name_data(rw_device_name(fabric, box->last, &last)));
}

/* NULL when memory is short. */
static line *line_of(drawing *d, uint32_t port) {
    uint32_t a = d->folding.box_of[d->fabric->ports[port].device],
             b = d->folding.box_of[rw_peer_device(d->fabric, port)];
    line fresh = {{RW_MIN(a, b), RW_MAX(a, b)}, .utilization = {-1, -1}};
    rw_map_entry *entry = rw_map_add(&d->line_numbers, rw_pair_label(fresh.ends[0], fresh.ends[1]));
    if (entry && !entry->number && RW_PUSH(d->lines, fresh))
        entry->number = d->lines.count;
    return entry && entry->number ? &d->lines.items[entry->number - 1] : NULL;
}

static void rank_link(drawing *d, uint32_t port, double utilization) {
    size_t at = BUSIEST_LINKS;
    for (; at && d->busiest[at - 1].utilization < utilization; at--)
        d->busiest[at] = d->busiest[at - 1];
    d->busiest[at].port = port;
    d->busiest[at].utilization = utilization;
    d->busy_count += utilization >= BUSY;
}

static bool gather_lines(drawing *d) {
    const rw_faults *faults = &d->result->model->faults;
    for (uint32_t port = 0; port < rw_port_count(d->fabric); port++) {
        line *l = line_of(d, port);
        if (!l)
            return false;
        double utilization =
            d->result->links[port].bytes ? rw_link_utilization(d->result, port) : 0;
        bool direction = d->fabric->ports[port].device > rw_peer_device(d->fabric, port);
        if (utilization > l->utilization[direction]) {
            l->utilization[direction] = utilization;
            l->busiest[direction] = port;
        }
        rank_link(d, port, utilization);
        l->ports++;
        l->total += utilization;
        l->has_fault |=
            faults->hits.count && rw_cable_has_faults(faults, d->fabric->ports[port].cable);
    }
    return true;
}

static bool list_link(drawing *d, uint32_t port) {
    return port == RW_NONE || RW_PUSH(d->listed, port);
}

/* Chooses the links that the reader can pick. A port may be listed twice. */
static bool choose_links(drawing *d) {
    const rw_run_verdict *verdict = d->result->verdict;
    const rw_record_options *record = &d->result->model->record;
    bool fits = true;
    if (rw_port_count(d->fabric) <= ALL_LISTED_PORTS) {
        for (uint32_t port = 0; port < rw_port_count(d->fabric); port++)
            fits &= list_link(d, port);
        return fits;
    }
    for (size_t i = 0; i < BUSIEST_LINKS && d->busiest[i].utilization > 0; i++)
        fits &= list_link(d, d->busiest[i].port);
    for (size_t i = 0; i < d->lines.count; i++) {
        const line *l = &d->lines.items[i];
        bool busier = l->utilization[1] > l->utilization[0];
        if (l->utilization[busier] > 0)
            fits &= list_link(d, l->busiest[busier]);
        if (l->utilization[!busier] > 0 && d->lines.count <= MANY_LINES)
            fits &= list_link(d, l->busiest[!busier]);
    }
    for (uint32_t i = 0; i < verdict->finding_count; i++)
        fits &= list_link(d, verdict->findings[i].port);
    for (uint32_t i = 0; i < rw_listed_faults(d->result); i++)
        fits &= list_link(d, rw_worst_port_of_fault(d->result, i));
    for (uint32_t i = 0; i < record->charted_count; i++)
        fits &= list_link(d, record->charted[i]);
    return fits;
}

/* The flow engine finds sharers from routes, which can still lead over a dead cable. */
static uint32_t sharers_at(const drawing *d, uint32_t port, rw_sharer ranked[RW_KEPT_SHARERS]) {
    return d->result->recording && d->result->links[port].bytes
               ? rw_sharers_ranked(&d->result->recording->sharers[port], ranked)
               : 0;
}

/* Packets name only NICs, so the job is looked up in the traffic. */
static bool find_sharers_jobs(drawing *d) {
    const rw_result *result = d->result;
    if (result->model->workload.job_count == 1)
        return true;
    for (size_t i = 0; i < d->listed.count; i++) {
        rw_sharer ranked[RW_KEPT_SHARERS];
        for (uint32_t left = sharers_at(d, d->listed.items[i], ranked); left--;)
            if (!rw_map_add(&d->job_of_pair, rw_pair_label(ranked[left].from, ranked[left].to)))
                return false;
    }
    for (size_t i = 0; i < result->traffic.count; i++) {
        uint64_t job = result->traffic.items[i].job + 1;
        rw_nic_pair pair = rw_nics_of(d->fabric, &result->traffic.items[i]);
        rw_map_entry *entry = rw_map_find(&d->job_of_pair, rw_pair_label(pair.from, pair.to));
        if (entry)
            entry->number = entry->number && entry->number != job ? UINT64_MAX : job;
    }
    return true;
}

/* The operator's name, or else the number of its first GPU, which keeps a large page small. */
static json_t *nic_data(const rw_fabric *fabric, uint32_t nic) {
    rw_name_buffer name;
    return fabric->cabling ? rw_name_data(rw_device_name(fabric, nic, &name))
                           : rw_json_count(rw_first_gpu_of_nic(fabric, nic));
}

static json_t *sharers_data(const drawing *d, uint32_t port) {
    rw_sharer ranked[RW_KEPT_SHARERS];
    json_t *list = json_array();
    for (uint32_t i = 0, count = sharers_at(d, port, ranked); i < count; i++) {
        const rw_map_entry *job =
            rw_map_find(&d->job_of_pair, rw_pair_label(ranked[i].from, ranked[i].to));
        double share = ranked[i].bytes / d->result->recording->sharers[port].bytes;
        rw_json_append(&list,
                       json_pack("[o, o, i, i]", nic_data(d->fabric, ranked[i].from),
                                 nic_data(d->fabric, ranked[i].to), (int)(1000 * share + 0.5),
                                 !job                        ? 0
                                 : job->number == UINT64_MAX ? -1
                                                             : (int)job->number - 1));
    }
    return list;
}

static json_t *link_data(drawing *d, uint32_t port) {
    const rw_result *result = d->result;
    const rw_link_result *link = &result->links[port];
    const line *l = line_of(d, port);
    if (!l)
        return NULL;
    return json_pack(
        "[i, i, o, I, I, f, I, f, I, i, o, o]", (int)port, (int)(l - d->lines.items),
        rw_link_name_data(d->fabric, port), (json_int_t)round(rw_link_mean_rate(result, port)),
        (json_int_t)link->bytes, rw_link_utilization(result, port), (json_int_t)link->max_queue,
        rw_to_us(link->paused), (json_int_t)link->dropped,
        result->recording ? (int)rw_sharers_count(&result->recording->sharers[port]) : 0,
        sharers_data(d, port), rw_faults_of_link_data(result, port));
}

static json_t *drawing_data(drawing *d) {
    json_t *boxes = json_array(), *lines = json_array(), *links = json_array();
    for (size_t i = 0; i < d->folding.boxes.count; i++)
        rw_json_append(&boxes, box_data(d->fabric, &d->folding.boxes.items[i]));
    for (const line *l = d->lines.items; l && l < d->lines.items + d->lines.count; l++)
        rw_json_append(&lines,
                       json_pack("[i, i, i, f, f, b]", (int)l->ends[0], (int)l->ends[1],
                                 (int)l->ports / 2, l->total / l->ports,
                                 RW_MAX(l->utilization[0], l->utilization[1]), l->has_fault));
    for (size_t i = 0; i < d->listed.count; i++)
        rw_json_append(&links, link_data(d, d->listed.items[i]));
    const rw_recording *recording = d->result->recording;
    return json_pack("{s:o, s:o, s:o, s:o, s:i, s:i, s:f, s:i}", "boxes", boxes, "lines", lines,
                     "links", links, "bottleneck", rw_optional_data(d->result->bottleneck),
                     "sampling", recording ? (int)recording->sampling : 0, "ranked", BUSIEST_LINKS,
                     "busyFrom", BUSY, "busyCount", (int)d->busy_count);
}

json_t *rw_fabric_data(const rw_result *result) {
    drawing d = {result, .fabric = &result->model->fabric};
    bool fits = rw_fold_fabric(result->model, &d.folding) && gather_lines(&d) && choose_links(&d) &&
                find_sharers_jobs(&d);
    json_t *data = fits ? drawing_data(&d) : NULL;
    rw_folding_free(&d.folding);
    free(d.lines.items);
    free(d.line_numbers.entries);
    free(d.job_of_pair.entries);
    free(d.listed.items);
    return data;
}
