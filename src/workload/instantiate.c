#include "workload/instantiate.h"

#include <assert.h>
#include <stdlib.h>

#include "workload/dry_run.h"

typedef struct {
    rw_workload *workload;
    rw_job *job;
    const rw_collective_options *options;
    const uint32_t *groups;
    rw_dictionary communicators; /* By count, stride and first rank: an index plus 1. */
    rw_dictionary calls;         /* By slot and first rank: an index plus 1. */
    rw_map listed_ranks;         /* By list and rank in the job: the rank in the communicator. */
    rw_diag *diag;
} instantiation;

rw_status rw_open_programs(rw_job *job, rw_job_kind kind, uint32_t count, rw_diag *diag) {
    assert(count > 0 && job->ranks % count == 0);
    job->kind = kind;
    job->roles = RW_NEW(rw_rank_role, job->ranks);
    job->programs.items = RW_NEW(rw_program, count);
    if (!job->roles || !job->programs.items)
        return rw_fail_memory(diag);
    job->programs.count = job->programs.capacity = count;
    for (uint32_t rank = 0; rank < job->ranks; rank++)
        job->roles[rank] =
            (rw_rank_role){rank / (job->ranks / count), 0, job->gpus[rank], .load = 1};
    return RW_OK;
}

/* Tells the collective algorithms which ranks are local to each other: those of an NVLink domain.
 * Without NVLink, only GPUs that share a NIC can avoid the network. */
static bool locate_ranks(const rw_fabric *fabric, rw_communicator *communicator, uint32_t count) {
    rw_rank_location *locations = RW_NEW(rw_rank_location, count);
    for (uint32_t i = 0; locations && i < count; i++) {
        uint32_t gpu = communicator->gpus[i], nic = rw_nic_of_gpu(fabric, gpu);
        locations[i] =
            (rw_rank_location){fabric->host.nvlink ? rw_domain_of_gpu(fabric, gpu) : nic, nic};
    }
    bool fits = locations && rw_group_init(&communicator->group, locations, count);
    free(locations);
    return fits;
}

/* Adds a communicator to the workload. `first` is its first rank, if the slot has a stride. NULL
 * when memory is short. */
static rw_communicator *new_communicator(instantiation *in, const rw_slot *slot, uint32_t first) {
    const uint32_t *list = slot->stride ? NULL : in->groups + slot->count;
    uint32_t count = list ? list[0] : slot->count;
    rw_communicator *communicator = calloc(1, sizeof *communicator + 2 * sizeof(uint32_t) * count);
    if (!communicator || !RW_PUSH(in->workload->communicators, communicator)) {
        free(communicator);
        return NULL;
    }
    communicator->ranks = (uint32_t *)(communicator + 1);
    communicator->gpus = communicator->ranks + count;
    for (uint32_t i = 0; i < count; i++) {
        communicator->ranks[i] = list ? list[1 + i] : first + i * slot->stride;
        communicator->gpus[i] = in->job->gpus[communicator->ranks[i]];
        if (!list)
            continue;
        rw_map_entry *entry =
            rw_map_add(&in->listed_ranks, (uint64_t)slot->count << 32 | communicator->ranks[i]);
        if (!entry)
            return NULL;
        entry->number = i;
    }
    return locate_ranks(in->workload->fabric, communicator, count) ? communicator : NULL;
}

/* NULL when memory is short. */
static const rw_communicator *communicator_for(instantiation *in, const rw_slot *slot,
                                               uint32_t first) {
    const uint32_t key[] = {slot->count, slot->stride, first};
    uint32_t *number = rw_dictionary_add(&in->communicators, key, sizeof key);
    if (number && !*number && new_communicator(in, slot, first))
        *number = (uint32_t)in->workload->communicators.count;
    return number && *number ? in->workload->communicators.items[*number - 1] : NULL;
}

static rw_status add_call(instantiation *in, const rw_slot *slot,
                          const rw_communicator *communicator) {
    rw_workload *workload = in->workload;
    const rw_collective_options *options = in->options;
    const rw_algorithm_ops *algorithm =
        options->algorithm && rw_algorithm_runs(options->algorithm, slot->collective)
            ? options->algorithm
            : NULL;
    rw_call call = {communicator,
                    {&communicator->group, slot->collective, slot->size, options->chunk,
                     options->skew, slot->imbalance, options->seed, .choices = workload->algorithms,
                     .algorithm = algorithm},
                    .delay = slot->delay,
                    .job = (uint32_t)(in->job - workload->jobs),
                    .first_participant = (uint32_t)workload->call_of_participant.count,
                    .purpose = slot->purpose};
    /* An algorithm can use BiGraph's cabling only if the ranks are all the GPUs, in their order. */
    bool in_cabling_order = communicator->group.ranks == workload->fabric->nics &&
                            workload->fabric->nics == workload->fabric->gpus;
    for (uint32_t i = 0; in_cabling_order && i < communicator->group.ranks; i++)
        in_cabling_order = communicator->gpus[i] == i;
    call.schedule.bigraph_side = in_cabling_order ? workload->fabric->bigraph_side : 0;
    /* The library itself says whether it can run one of its own algorithms. */
    bool is_checked = algorithm && !(workload->nccl && rw_nccl_has(algorithm, slot->collective));
    const char *objection = is_checked ? rw_algorithm_objection(algorithm, call.schedule) : NULL;
    if (objection)
        return rw_fail_at(in->diag, in->job->where,
                          "'algorithm: %s' needs %s; change the job or the algorithm",
                          algorithm->module.name, objection);
    for (uint32_t i = 0; i < communicator->group.ranks; i++)
        if (!RW_PUSH(workload->call_of_participant, (uint32_t)workload->calls.count))
            return rw_fail_memory(in->diag);
    return RW_PUSH(workload->calls, call) ? RW_OK : rw_fail_memory(in->diag);
}

/* Binds one slot of one rank to its call, which the communicator's first rank to get here creates.
 */
static rw_status add_participant(instantiation *in, uint32_t rank, const rw_slot *slot) {
    uint32_t comm_rank = slot->stride ? rank / slot->stride % slot->count : 0;
    uint32_t first = slot->stride ? rank - comm_rank * slot->stride : 0;
    struct {
        rw_packed_slot slot;
        uint64_t first;
    } key = {rw_pack_slot(slot), first};
    uint32_t *call = rw_dictionary_add(&in->calls, &key, sizeof key);
    if (!call)
        return rw_fail_memory(in->diag);
    if (!*call) {
        const rw_communicator *communicator = communicator_for(in, slot, first);
        if (!communicator)
            return rw_fail_memory(in->diag);
        RW_TRY(add_call(in, slot, communicator));
        *call = (uint32_t)in->workload->calls.count;
    }
    const rw_map_entry *listed =
        slot->stride ? NULL : rw_map_find(&in->listed_ranks, (uint64_t)slot->count << 32 | rank);
    uint32_t participant = in->workload->calls.items[*call - 1].first_participant +
                           (listed ? (uint32_t)listed->number : comm_rank);
    return RW_PUSH(in->job->participants, participant) ? RW_OK : rw_fail_memory(in->diag);
}

/* Counts the sends' bytes and the calls' runs of the ranks from `first` to before `end`, which
 * share a program. */
static rw_status count_bytes(instantiation *in, uint32_t first, uint32_t end) {
    rw_job *job = in->job;
    const rw_program *program = rw_program_of(job, first);
    uint64_t(*joins)[2] = calloc(program->slots.count + 1, sizeof *joins); /* By `extra`. */
    uint64_t senders[2] = {end - first, 0};
    for (uint32_t rank = first; rank < end; rank++)
        senders[true] += !job->roles[rank].skips_extra;
    rw_status status = joins ? RW_OK : rw_fail_memory(in->diag);
    for (size_t i = 0; status == RW_OK && i < program->operations.count; i++) {
        const rw_operation *operation = &program->operations.items[i];
        if (operation->kind == RW_JOIN)
            joins[operation->subject][operation->extra] += (1 + operation->amount) * job->repeat;
        else if ((operation->kind == RW_SEND && operation->subject) || operation->kind == RW_STORE)
            status =
                rw_add_job_bytes(in->workload, job, operation->amount,
                                 senders[operation->extra] * job->repeat, job->where, in->diag);
    }
    for (uint32_t rank = first; status == RW_OK && rank < end; rank++)
        for (uint32_t slot = 0; slot < program->slots.count; slot++)
            rw_call_at(in->workload, job->participants.items[job->roles[rank].first_slot + slot])
                ->runs =
                joins[slot][false] + (job->roles[rank].skips_extra ? 0 : joins[slot][true]);
    free(joins);
    return status;
}

/* Checks the limit before any participant is made, so that a job over it is refused quickly. */
static rw_status check_participant_limit(const instantiation *in, uint32_t ranks_per_program) {
    uint64_t participants = in->workload->call_of_participant.count;
    for (size_t i = 0; i < in->job->programs.count; i++)
        participants += (uint64_t)in->job->programs.items[i].slots.count * ranks_per_program;
    if (participants > RW_MAX_CHANNELS)
        return rw_fail_at(in->diag, in->job->where,
                          "the ranks join over the limit of %d different collectives in all",
                          RW_MAX_CHANNELS);
    return RW_OK;
}

static rw_status instantiate(instantiation *in) {
    rw_job *job = in->job;
    uint32_t ranks_per_program = job->ranks / (uint32_t)job->programs.count;
    job->first_call = (uint32_t)in->workload->calls.count;
    RW_TRY(check_participant_limit(in, ranks_per_program));
    for (size_t i = 0; i < job->programs.count; i++)
        RW_TRY(rw_program_close(&job->programs.items[i], job->where, in->diag));
    for (uint32_t rank = 0; rank < job->ranks; rank++) {
        const rw_program *program = rw_program_of(job, rank);
        job->roles[rank].first_slot = (uint32_t)job->participants.count;
        for (size_t slot = 0; slot < program->slots.count; slot++)
            RW_TRY(add_participant(in, rank, &program->slots.items[slot]));
    }
    for (uint32_t first = 0; first < job->ranks; first += ranks_per_program)
        RW_TRY(count_bytes(in, first, first + ranks_per_program));
    for (size_t i = job->first_call; i < in->workload->calls.count; i++) {
        rw_call *call = &in->workload->calls.items[i];
        call->is_repeated = job->kind == RW_COLLECTIVE_JOB && call->runs > 1;
        double buffers =
            (double)rw_buffers_moved(call->schedule.collective, call->communicator->group.ranks);
        uint64_t times =
            buffers * (double)call->runs < 0x1p63 ? (uint64_t)buffers * call->runs : UINT64_MAX;
        RW_TRY(
            rw_add_job_bytes(in->workload, job, call->schedule.size, times, job->where, in->diag));
    }
    return rw_dry_run(in->workload, job, in->diag);
}

rw_status rw_instantiate(rw_workload *workload, rw_job *job, const rw_collective_options *options,
                         const uint32_t *groups, rw_diag *diag) {
    instantiation in = {workload, job, options, groups, .diag = diag};
    rw_status status = instantiate(&in);
    rw_dictionary_clear(&in.communicators);
    free(in.listed_ranks.entries);
    rw_dictionary_clear(&in.calls);
    return status;
}

rw_status rw_make_collective(rw_workload *workload, rw_job *job, rw_collective collective,
                             uint64_t size, const rw_collective_options *options, rw_diag *diag) {
    bool places_ranks = options->algorithm &&
                        options->algorithm->traits & RW_ALGORITHM_PLACES_RANKS &&
                        job->ranks == workload->fabric->gpus;
    for (uint32_t rank = 0; places_ranks && rank < job->ranks; rank++)
        job->gpus[rank] = rank;
    RW_TRY(rw_open_programs(job, RW_COLLECTIVE_JOB, 1, diag));
    rw_slot slot = {size, 0, job->ranks, 1, collective, RW_DRAWN_PEERS, RW_UNSTATED, false};
    rw_program_join(job->programs.items, slot, job->where.line, RW_NONE);
    return rw_instantiate(workload, job, options, NULL, diag);
}
