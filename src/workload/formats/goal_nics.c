/* In ATLAHS's schedules a rank is a server, and `nic` picks one of its NICs. A message leaves by
 * the NIC that its send names. It arrives at the one that its receive names, or else at the
 * sender's number, as in LogGOPSim. */
#include <assert.h>
#include <stdlib.h>

#include "workload/formats/goal.h"

static rw_status fail_too_few_nics(const rw_file_reader *reader, rw_goal_nics nics) {
    return rw_fail_at(reader->diag, nics.where,
                      "nic %u makes each rank a server with at least %u NICs, but a host has %u; "
                      "raise fabric.gpus_per_host and nics_per_host",
                      nics.highest, nics.highest + 1, reader->workload->fabric->host.nics);
}

/* The lowest GPU from which the job has `span` in a row in this host, or RW_NONE. */
static uint32_t find_span(const rw_fabric *fabric, const bool *in_job, uint32_t host,
                          uint32_t span) {
    for (uint32_t gpu = host * fabric->host.gpus, run = 0; gpu < (host + 1) * fabric->host.gpus;
         gpu++) {
        uint32_t first = gpu - run;
        bool begins_nic = rw_first_gpu_of_nic(fabric, rw_own_nic(fabric, first)) == first;
        run = in_job[gpu] && begins_nic ? run + 1 : 0;
        if (run == span)
            return first;
    }
    return RW_NONE;
}

/* Takes hosts in the order in which the job's list first names them. */
static rw_status place_on_hosts(const rw_file_reader *reader, uint32_t gpus, rw_goal_nics nics) {
    const rw_fabric *fabric = reader->workload->fabric;
    rw_job *job = reader->job;
    bool *in_job = RW_NEW(bool, (size_t)fabric->gpus + fabric->hosts);
    if (!in_job)
        return rw_fail_memory(reader->diag);
    bool *seen = in_job + fabric->gpus;
    uint32_t placed = 0;
    job->extra_gpus = rw_first_gpu_of_nic(fabric, nics.highest);
    for (uint32_t i = 0; i < gpus; i++)
        in_job[job->gpus[i]] = true;
    for (uint32_t i = 0; i < gpus && placed < job->ranks; i++) {
        uint32_t host = rw_host_of_gpu(fabric, job->gpus[i]),
                 first =
                     seen[host] ? RW_NONE : find_span(fabric, in_job, host, job->extra_gpus + 1);
        seen[host] = true;
        if (first == RW_NONE)
            continue;
        job->gpus[placed] = job->roles[placed].storage = first;
        placed++;
    }
    free(in_job);
    if (placed < job->ranks)
        return rw_fail_at(reader->diag, nics.where,
                          "nic %u makes each of the %u ranks a server, but the job has %u NICs in "
                          "a row on only %u hosts; give it more whole hosts",
                          nics.highest, job->ranks, nics.highest + 1, placed);
    return RW_OK;
}

typedef struct {
    uint32_t from, to, tag;
} envelope;

/* The receives of each source, destination and tag, as a list in the file's order. */
typedef struct {
    uint32_t nic, next; /* `next` is an index plus 1, or 0. */
} listed_receive;

typedef struct {
    rw_dictionary first; /* By envelope: an index plus 1, or 0. */
    RW_VECTOR(listed_receive) receives;
} receive_lists;

static bool list_receives(const rw_job *job, uint32_t rank, receive_lists *lists) {
    const rw_program *program = rw_program_of(job, rank);
    for (size_t i = program->operations.count; i-- > 0;) {
        const rw_operation *o = &program->operations.items[i];
        if (o->kind != RW_RECEIVE || rw_is_wildcard(o))
            continue;
        envelope key = {rw_peer_of(job, rank, o), rank, o->tag};
        uint32_t *first = rw_dictionary_add(&lists->first, &key, sizeof key);
        if (!first || !RW_PUSH(lists->receives, (listed_receive){o->from_offset, *first}))
            return false;
        *first = (uint32_t)lists->receives.count;
    }
    return true;
}

/* The NIC that the send's receive names. An envelope's k-th send pairs with its k-th receive. */
static uint32_t take_receivers_nic(receive_lists *lists, envelope key) {
    uint32_t *first = rw_dictionary_find(&lists->first, &key, sizeof key);
    if (!first || !*first)
        return RW_GOAL_NO_NIC;
    assert(*first <= lists->receives.count);
    listed_receive receive = lists->receives.items[*first - 1];
    *first = receive.next;
    return receive.nic;
}

static void set_offsets(const rw_fabric *fabric, rw_job *job, uint32_t rank, receive_lists *lists) {
    rw_program *program = &job->programs.items[rank];
    for (size_t i = 0; i < program->operations.count; i++) {
        rw_operation *o = &program->operations.items[i];
        uint32_t from = o->from_offset;
        o->from_offset = 0;
        if (o->kind != RW_SEND || !o->subject) /* A send to the rank itself uses no NIC. */
            continue;
        uint32_t to = take_receivers_nic(lists, (envelope){rank, rw_peer_of(job, rank, o), o->tag});
        o->from_offset = (uint16_t)rw_first_gpu_of_nic(fabric, from);
        o->to_offset = (uint16_t)rw_first_gpu_of_nic(fabric, to == RW_GOAL_NO_NIC ? from : to);
    }
}

rw_status rw_assign_goal_nics(const rw_file_reader *reader, uint32_t gpus, rw_goal_nics nics) {
    const rw_fabric *fabric = reader->workload->fabric;
    rw_job *job = reader->job;
    receive_lists lists = {0};
    bool fits = true;
    if (nics.highest >= fabric->host.nics)
        return fail_too_few_nics(reader, nics);
    if (nics.highest)
        RW_TRY(place_on_hosts(reader, gpus, nics));
    for (uint32_t rank = 0; nics.highest && fits && rank < job->ranks; rank++)
        fits = list_receives(job, rank, &lists);
    for (uint32_t rank = 0; fits && rank < job->ranks; rank++)
        set_offsets(fabric, job, rank, &lists);
    rw_dictionary_clear(&lists.first);
    free(lists.receives.items);
    return fits ? RW_OK : rw_fail_memory(reader->diag);
}
