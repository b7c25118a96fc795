#include "workload/placement.h"

#include <stdlib.h>

#include "workload/library_calls.h"
#include "workload/relay.h"

static bool reaches(const rw_routes *routes, uint32_t from, uint32_t to) {
    const rw_fabric *fabric = routes->fabric;
    return rw_local_rate(fabric, from, to) ||
           rw_routes_between(routes, rw_nic_of_gpu(fabric, from), rw_nic_of_gpu(fabric, to)).ports;
}

static rw_status fail_unreachable(const rw_workload *workload, rw_diag *diag, rw_where where,
                                  uint32_t from, uint32_t to) {
    return rw_fail_at(diag, where,
                      "%s cannot reach %s: no chain of switches joins their NICs, and hosts "
                      "do not forward; add links or spines, or choose other GPUs",
                      rw_gpu_name(workload->fabric, from).text,
                      rw_gpu_name(workload->fabric, to).text);
}

rw_status rw_check_pair_reaches(const rw_workload *workload, uint32_t from, uint32_t to,
                                rw_where where, rw_diag *diag) {
    return reaches(workload->routes, from, to) ? RW_OK
                                               : fail_unreachable(workload, diag, where, from, to);
}

static rw_status check_flows_reach(const rw_workload *workload, rw_diag *diag) {
    for (size_t i = 0; i < workload->flows.count; i++) {
        const rw_flow *flow = &workload->flows.items[i];
        if (!reaches(workload->routes, flow->via, flow->to))
            return fail_unreachable(workload, diag, rw_flow_where(workload, flow), flow->from,
                                    flow->to);
    }
    return RW_OK;
}

/* If one switch has a route to every rank, then every rank has one to every other. */
static bool share_a_switch(const rw_routes *routes, const uint32_t *gpus, uint32_t ranks) {
    const rw_fabric *fabric = routes->fabric;
    uint32_t first_nic = rw_nic_of_gpu(fabric, gpus[0]);
    if (!rw_ports_of(fabric, first_nic))
        return false;
    uint32_t device = rw_peer_device(fabric, fabric->first_port[first_nic]);
    for (uint32_t rank = 1; device >= fabric->nics && rank < ranks; rank++) {
        uint32_t nic = rw_nic_of_gpu(fabric, gpus[rank]);
        const uint32_t *group = rw_routes_group(routes, &routes->forwarding[device - fabric->nics],
                                                routes->destinations[nic].edge);
        if (!group[0] && rw_routes_last_hop(routes, device, nic, 0) == RW_NONE)
            return false;
    }
    return device >= fabric->nics;
}

static rw_status check_sends_reach(const rw_workload *workload, const rw_job *job, uint32_t rank,
                                   bool only_stores, rw_diag *diag) {
    const rw_program *program = rw_program_of(job, rank);
    for (const rw_operation *o = program->operations.items;
         o < program->operations.items + program->operations.count; o++) {
        if (o->kind != RW_STORE && (o->kind != RW_SEND || only_stores))
            continue;
        uint32_t from = rw_source_gpu(job, rank, o), to = rw_destination_gpu(job, rank, o);
        if (from != to && !reaches(workload->routes, rw_relay_message(workload, from, to), to))
            return fail_unreachable(workload, diag,
                                    program->file ? (rw_where){program->file, o->line} : job->where,
                                    from, to);
    }
    return RW_OK;
}

rw_status rw_check_reach(const rw_workload *workload, rw_diag *diag) {
    for (const rw_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++) {
        if (job->kind != RW_MODEL_JOB && job->kind != RW_TRACE_JOB)
            continue;
        bool all_reach =
            !job->extra_gpus && share_a_switch(workload->routes, job->gpus, job->ranks);
        for (uint32_t rank = 0; rank < job->ranks; rank++)
            if (!all_reach || job->roles[rank].storage != job->gpus[rank])
                RW_TRY(check_sends_reach(workload, job, rank, all_reach, diag));
    }
    return check_flows_reach(workload, diag);
}

static rw_status check_steps_reach(const rw_workload *workload, const rw_call *call,
                                   rw_diag *diag) {
    const rw_schedule *schedule = &call->schedule;
    /* Later rounds repeat the first one's peers. */
    uint64_t steps = schedule->steps / schedule->rounds;
    for (uint32_t rank = 0; rank < call->communicator->group.ranks; rank++)
        for (uint64_t i = 0, checked = RW_NONE; i < steps * schedule->channels; i++) {
            uint32_t to =
                rw_schedule_step(schedule, rank, (uint32_t)(i / steps), (uint32_t)(i % steps)).to;
            if (to == RW_NONE || to == checked)
                continue;
            checked = to;
            uint32_t from = rw_relay_gpu(workload, call, rank, to);
            if (!reaches(workload->routes, from, call->communicator->gpus[to]))
                return fail_unreachable(workload, diag, workload->jobs[call->job].where, from,
                                        call->communicator->gpus[to]);
        }
    return RW_OK;
}

/* A long cable counts only if it lies between the communicator's own ranks. */
static rw_time round_trip_of(const rw_workload *workload, const rw_call *call,
                             const rw_network_facts *facts) {
    const rw_fabric *fabric = workload->fabric;
    const uint32_t *gpus = call->communicator->gpus;
    rw_time most = 0;
    for (uint32_t i = 1; facts->long_cables->any && i < call->communicator->group.ranks; i++) {
        if (rw_local_rate(fabric, gpus[i], gpus[0]))
            continue;
        rw_time excess =
            rw_path_excess(facts->long_cables, workload->routes, facts->cache,
                           rw_nic_of_gpu(fabric, gpus[i]), rw_nic_of_gpu(fabric, gpus[0]));
        most = RW_MAX(most, excess);
    }
    return facts->round_trip + most;
}

static rw_costs costs_for(const rw_workload *workload, const rw_call *call,
                          const rw_network_facts *facts) {
    const rw_fabric *fabric = workload->fabric;
    rw_rate nic = rw_nic_rate(fabric, rw_nic_of_gpu(fabric, call->communicator->gpus[0]));
    rw_rate local = fabric->host.nvlink ? fabric->host.nvlink : fabric->host.pcie;
    double nic_byte = rw_transfer_ps(1, (double)RW_MAX(nic, RW_MIN_RATE));
    /* A connection with fewer paths than the NIC has ports leaves some of them idle. */
    double port_shortfall =
        (double)rw_ports_of(fabric, rw_nic_of_gpu(fabric, call->communicator->gpus[0])) /
        facts->paths;
    return (rw_costs){
        .network_step =
            (double)workload->step_latency + (double)round_trip_of(workload, call, facts) / 2,
        .local_step = (double)(workload->step_latency + fabric->host.latency),
        .nic_byte = nic_byte,
        .far_byte = nic_byte * RW_MAX(port_shortfall, facts->oversubscription) / facts->efficiency,
        .local_byte = rw_transfer_ps(1, (double)local),
        .message_bytes = facts->header,
    };
}

rw_status rw_plan_collective(const rw_workload *workload, rw_call *call,
                             const rw_network_facts *facts, rw_diag *diag) {
    bool all_reach =
        call->communicator->group.hosts == 1 ||
        share_a_switch(workload->routes, call->communicator->gpus, call->communicator->group.ranks);
    if (workload->nccl && call->communicator->group.ranks > 1) {
        RW_TRY(rw_plan_library_call(workload, call, round_trip_of(workload, call, facts), diag));
        return all_reach ? RW_OK : check_steps_reach(workload, call, diag);
    }
    const rw_algorithm_ops *ranked[RW_MAX_MODULES] = {call->schedule.algorithm};
    bool restricted = !ranked[0] && workload->jobs[call->job].nccl_only;
    rw_costs costs = costs_for(workload, call, facts);
    uint32_t count = ranked[0] ? 1 : rw_rank_algorithms(call->schedule, &costs, ranked);
    rw_status status = RW_EINPUT;
    for (uint32_t i = 0; i < count && status != RW_OK; i++) {
        if (restricted && !rw_nccl_has(ranked[i], call->schedule.collective))
            continue;
        rw_schedule_plan(&call->schedule, ranked[i]);
        status = all_reach ? RW_OK : check_steps_reach(workload, call, diag);
    }
    return status;
}
