/* A complete list of ranks in the log gives the layout directly. People also paste a part of the
 * list, or none. The number of ranks is then inferred from the count of elements and from the bus
 * factor, which is busbw over algbw. */
#include "study/nccl_log/rank_layout.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/map.h"

typedef struct {
    const rw_nccl_sweep *sweep;
    const rw_fabric *fabric;
    rw_rank_layout *layout;
    const rw_log_row *most_precise; /* The row whose bus factor is least blurred by rounding. */
    rw_where where;                 /* The position of that row. */
    uint32_t fewest, most;          /* The numbers of ranks whose bus factor every row allows. */
    uint32_t listed;                /* One more than the highest listed rank. */
    rw_map hosts;                   /* From a host's number in the file to its index in this run. */
    rw_diag *diag;
} rank_search;

/* The first number of ranks from 2 whose bus factor is over `factor`. No factor falls as ranks
 * are added. */
static uint32_t first_ranks_over(rw_collective collective, double factor) {
    uint32_t low = 2, high = RW_MAX_GPUS + 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (rw_bus_factor(collective, middle) > factor)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static double middle_of(rw_log_range range) {
    return isinf(range.most) ? range.least : (range.least + range.most) / 2;
}

static rw_status bound_ranks(rank_search *s) {
    const rw_nccl_sweep *sweep = s->sweep;
    const rw_log_row *rows = sweep->rows.items, *end = rows + sweep->rows.count;
    s->most_precise = rows;
    for (const rw_log_row *row = rows; row < end; row++)
        if (row->bus_factor.most - row->bus_factor.least <
            s->most_precise->bus_factor.most - s->most_precise->bus_factor.least)
            s->most_precise = row;
    s->where.line = s->most_precise->line;
    rw_log_range most_precise = s->most_precise->bus_factor, range = most_precise;
    for (const rw_log_row *row = rows; row < end; row++) {
        range = (rw_log_range){fmax(range.least, row->bus_factor.least),
                               fmin(range.most, row->bus_factor.most)};
        if (range.least > range.most)
            return rw_fail_at(s->diag, ((rw_where){s->where.file, row->line}),
                              "busbw is %.3f times algbw here, but %.3f times at line %u, so these "
                              "rows are of several runs; give each run its own file",
                              middle_of(row->bus_factor), middle_of(most_precise), s->where.line);
    }
    s->fewest = first_ranks_over(sweep->collective, nextafter(range.least, -1));
    s->most = first_ranks_over(sweep->collective, range.most) - 1;
    return RW_OK;
}

static bool fits_bandwidths(const rank_search *s, uint32_t ranks) {
    return ranks >= s->fewest && ranks <= s->most;
}

static rw_status check_ranks(const rank_search *s, uint32_t ranks, const char *advice) {
    if (ranks < 2)
        return rw_fail_at(s->diag, s->where, "this is a test of one GPU, which uses no network");
    if (fits_bandwidths(s, ranks))
        return RW_OK;
    return rw_fail_at(
        s->diag, s->where, "busbw is %.3f times algbw here, but %s on %u ranks makes it %.3f; %s",
        middle_of(s->most_precise->bus_factor), rw_collective_names[s->sweep->collective], ranks,
        rw_bus_factor(s->sweep->collective, ranks), advice);
}

static rw_status refuse_small_fabric(const rank_search *s, uint32_t ranks, uint32_t hosts) {
    return rw_fail_at(s->diag, s->where,
                      "the log is of %u ranks on %u hosts, but the fabric has %u hosts of %u "
                      "GPUs; change fabric.hosts or fabric.gpus_per_host",
                      ranks, hosts, s->fabric->hosts, s->fabric->host.gpus);
}

static rw_status index_hosts(rank_search *s) {
    for (size_t i = 0; i < s->sweep->ranks.count; i++) {
        const rw_log_rank *rank = &s->sweep->ranks.items[i];
        uint32_t known = s->hosts.count;
        rw_map_entry *entry = rw_map_add(&s->hosts, rank->host);
        if (!entry)
            return rw_fail_memory(s->diag);
        entry->number = s->hosts.count > known ? known : entry->number;
        s->listed = RW_MAX(s->listed, rank->rank + 1);
    }
    return RW_OK;
}

static bool is_split(const rw_nccl_sweep *sweep) {
    for (size_t i = 1; i < sweep->ranks.count; i++)
        if (sweep->ranks.items[i].group != sweep->ranks.items[0].group)
            return true;
    return false;
}

static int compare_by_gpu(const void *left, const void *right) {
    return RW_COMPARE(((const rw_placed_rank *)left)->gpu, ((const rw_placed_rank *)right)->gpu);
}

static int compare_by_group(const void *left, const void *right) {
    const rw_placed_rank *a = left, *b = right;
    return a->group != b->group ? RW_COMPARE(a->group, b->group) : compare_by_gpu(a, b);
}

/* Puts each rank on the GPU of its device number. False if two ranks would share a GPU, as when
 * the launcher shows each process only its own, or if the fabric's hosts have no such GPU. */
static bool place_by_device(const rank_search *s) {
    rw_placed_rank *placed = s->layout->placed;
    uint32_t per_host = s->fabric->host.gpus;
    for (uint32_t i = 0; i < s->listed; i++) {
        const rw_log_rank *rank = &s->sweep->ranks.items[i];
        if (rank->device >= per_host)
            return false;
        uint32_t host = (uint32_t)rw_map_find(&s->hosts, rank->host)->number;
        placed[i] = (rw_placed_rank){rank->group, host * per_host + rank->device, rank->bus};
    }
    qsort(placed, s->listed, sizeof *placed, compare_by_gpu);
    for (uint32_t i = 1; i < s->listed; i++)
        if (placed[i].gpu == placed[i - 1].gpu)
            return false;
    return true;
}

static rw_status place_in_order(const rank_search *s) {
    uint32_t *taken = RW_NEW(uint32_t, s->hosts.count), per_host = s->fabric->host.gpus;
    if (!taken)
        return rw_fail_memory(s->diag);
    bool fits = true;
    for (uint32_t i = 0; fits && i < s->listed; i++) {
        const rw_log_rank *rank = &s->sweep->ranks.items[i];
        uint32_t host = (uint32_t)rw_map_find(&s->hosts, rank->host)->number;
        s->layout->placed[i] =
            (rw_placed_rank){rank->group, host * per_host + taken[host], rank->bus};
        fits = taken[host]++ < per_host;
    }
    free(taken);
    return fits ? RW_OK : refuse_small_fabric(s, s->listed, s->hosts.count);
}

static rw_status lay_out_whole_list(const rank_search *s) {
    rw_rank_layout *layout = s->layout;
    layout->hosts = s->hosts.count;
    if (layout->hosts > s->fabric->hosts)
        return refuse_small_fabric(s, s->listed, layout->hosts);
    rw_placed_rank *placed = layout->placed = RW_NEW(rw_placed_rank, s->listed);
    if (!placed)
        return rw_fail_memory(s->diag);
    if (!place_by_device(s))
        RW_TRY(place_in_order(s));
    qsort(placed, s->listed, sizeof *placed, compare_by_group);
    for (uint32_t first = 0, end = 0; first < s->listed; first = end, layout->groups++) {
        while (end < s->listed && placed[end].group == placed[first].group)
            end++;
        if (first && end - first != layout->ranks)
            return rw_fail_at(s->diag, s->where,
                              "the Group column shows groups of %u and of %u ranks, whose times "
                              "nccl-tests averages; make NCCL_TESTS_SPLIT divide the ranks evenly",
                              layout->ranks, end - first);
        layout->ranks = end - first;
    }
    return check_ranks(s, layout->ranks,
                       "check --collective, and that the list of ranks is this table's");
}

/* The ranks on each host, as far as a partial list shows. Ranks fill one host after another, so the
 * last rank or a change of host marks a host's end. */
static uint32_t find_ranks_per_host(const rank_search *s, uint32_t ranks) {
    const rw_nccl_sweep *sweep = s->sweep;
    uint32_t seen = 0, run = 0;
    for (size_t i = 0; i < sweep->ranks.count; i++) {
        const rw_log_rank *rank = &sweep->ranks.items[i];
        run = i && rank->host == rank[-1].host ? run + 1 : 1;
        seen = RW_MAX(seen, RW_MAX(run, rank->device + 1));
    }
    bool shows_end = s->listed == ranks && seen > 1;
    for (size_t i = 1; i < sweep->ranks.count; i++) {
        const rw_log_rank *rank = &sweep->ranks.items[i];
        shows_end |= rank->rank == rank[-1].rank + 1 && rank->host != rank[-1].host;
    }
    if (!shows_end || ranks % seen || seen > ranks)
        return s->fabric->host.gpus;
    return seen;
}

/* Among the numbers that the bandwidths allow, whole hosts are likelier than others, and the whole
 * fabric or a power of two likelier still. */
static uint32_t guess_ranks(const rank_search *s) {
    uint32_t gpus = s->fabric->gpus, per_host = s->fabric->host.gpus;
    uint32_t fewest = RW_MAX(s->fewest, s->listed), most = RW_MIN(s->most, gpus);
    if (fewest > most)
        return fewest <= s->most ? fewest : s->listed ? s->listed : gpus;
    uint32_t fewest_hosts = (uint32_t)rw_divide_up(fewest, per_host), most_hosts = most / per_host;
    uint32_t ranks = most;
    if (most < gpus && fewest_hosts <= most_hosts) {
        uint32_t power = 1U << (31 - __builtin_clz(most_hosts));
        ranks = per_host * (power >= fewest_hosts ? power : (fewest_hosts + most_hosts) / 2);
    }
    if (fewest_hosts < most_hosts || (fewest_hosts > most_hosts && fewest < most))
        rw_warn(s->diag, s->where,
                "the log does not list all its ranks, and these bandwidths fit %u to %u of them, "
                "so %u are assumed; for another number, set jobs.0.gpus",
                fewest, most, ranks);
    else if (ranks < gpus)
        rw_warn(s->diag, s->where,
                "these bandwidths are those of %u ranks, so only that many of the %u GPUs are used",
                ranks, gpus);
    return ranks;
}

static uint32_t count_ranks(const rank_search *s, uint32_t stated) {
    uint32_t blocks = s->most_precise->blocks;
    bool has_blocks = s->sweep->collective == RW_ALLGATHER ||
                      s->sweep->collective == RW_REDUCESCATTER ||
                      s->sweep->collective == RW_ALLTOALL;
    if (stated && stated >= s->listed)
        return stated;
    if (has_blocks && blocks >= s->listed && fits_bandwidths(s, blocks) &&
        blocks <= s->fabric->gpus) {
        if (blocks < s->fabric->gpus && !s->listed)
            rw_warn(s->diag, s->where,
                    "these rows are those of %u ranks, so only that many of the %u GPUs are used",
                    blocks, s->fabric->gpus);
        return blocks;
    }
    return fits_bandwidths(s, s->listed) ? s->listed : guess_ranks(s);
}

static rw_status lay_out_evenly(const rank_search *s, uint32_t stated) {
    rw_rank_layout *layout = s->layout;
    const rw_fabric *fabric = s->fabric;
    uint32_t ranks = count_ranks(s, stated);
    RW_TRY(check_ranks(s, ranks,
                       stated ? "check --collective and the job's gpus" : "check --collective"));
    uint32_t per_host = find_ranks_per_host(s, ranks);
    uint32_t hosts = (uint32_t)rw_divide_up(ranks, per_host);
    if (hosts > fabric->hosts || per_host > fabric->host.gpus)
        return refuse_small_fabric(s, ranks, hosts);
    if (s->listed)
        rw_warn(s->diag, s->where,
                "the log lists only %zu of its ranks, which are taken to be %u on %u host%s",
                s->sweep->ranks.count, ranks, hosts, hosts == 1 ? "" : "s");
    *layout = (rw_rank_layout){1, ranks, hosts, .placed = RW_NEW(rw_placed_rank, ranks)};
    if (!layout->placed)
        return rw_fail_memory(s->diag);
    for (uint32_t rank = 0; rank < ranks; rank++)
        layout->placed[rank].gpu = rank / per_host * fabric->host.gpus + rank % per_host;
    return RW_OK;
}

static rw_status lay_out(rank_search *s, uint32_t stated) {
    const rw_nccl_sweep *sweep = s->sweep;
    RW_TRY(bound_ranks(s));
    RW_TRY(index_hosts(s));
    bool has_gaps = sweep->ranks.count < s->listed, split = is_split(sweep);
    if (has_gaps && (split || sweep->ranks.items->group))
        return rw_fail_at(s->diag, s->where,
                          "the Group column shows that NCCL_TESTS_SPLIT was set, but some ranks "
                          "are missing from the list; give the whole log");
    if (split && stated)
        return rw_fail_at(s->diag, s->where,
                          "the Group column of this log says which GPUs ran together; remove "
                          "gpus from the scenario's job");
    bool lacks_end = !split && s->listed < s->fewest && s->fewest <= s->most;
    if (!s->listed || has_gaps || lacks_end)
        RW_TRY(lay_out_evenly(s, stated));
    else
        RW_TRY(lay_out_whole_list(s));
    if (stated && stated != s->layout->ranks)
        return rw_fail_at(s->diag, s->where,
                          "the log is of %u ranks, but the scenario's job has %u; change or "
                          "remove its gpus",
                          s->layout->ranks, stated);
    return RW_OK;
}

rw_status rw_lay_out_ranks(const rw_nccl_sweep *sweep, const char *path, const rw_fabric *fabric,
                           uint32_t stated_ranks, rw_rank_layout *layout, rw_diag *diag) {
    assert(sweep->rows.count && sweep->collective < RW_BARRIER);
    *layout = (rw_rank_layout){0};
    rank_search s = {sweep, fabric, layout, .where = {path, 0}, .diag = diag};
    rw_status status = lay_out(&s, stated_ranks);
    layout->listed_hosts = s.hosts.count;
    layout->logged_hosts = RW_NEW(uint32_t, s.hosts.count);
    for (const rw_map_entry *e = NULL; layout->logged_hosts && rw_map_next(&s.hosts, &e);)
        layout->logged_hosts[e->number] = (uint32_t)e->key;
    free(s.hosts.entries);
    return status == RW_OK && !layout->logged_hosts ? rw_fail_memory(diag) : status;
}

void rw_rank_layout_free(rw_rank_layout *layout) {
    free(layout->placed);
    free(layout->logged_hosts);
}
