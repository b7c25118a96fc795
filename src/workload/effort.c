#include "workload/effort.h"

#include "collective/volume.h"

/* CPU seconds, in round figures from `make bench`. */
#define BUDGET 60.0
#define FLOW_COST 30e-6 /* On the hybrid engine. */
#define MESSAGE_COST 0.25e-6
#define LOCAL_CHUNK_COST 0.05e-6
#define LOCAL_CHUNK (512.0 * 1024)

typedef struct {
    const rw_fabric *fabric;
    const rw_communicator *communicator;
    double mtu, seconds, messages, packets;
} estimate;

static double cost_between(const estimate *e, uint32_t from, uint32_t to, double bytes,
                           double messages) {
    bool is_local = rw_local_rate(e->fabric, from, to);
    return messages * MESSAGE_COST + (is_local ? bytes / LOCAL_CHUNK * LOCAL_CHUNK_COST
                                               : RW_MAX(bytes / e->mtu, messages) * RW_PACKET_COST);
}

static bool add_volume(void *context, uint32_t from, rw_volume volume) {
    estimate *e = context;
    e->seconds += cost_between(e, e->communicator->gpus[from], e->communicator->gpus[volume.to],
                               (double)volume.bytes, volume.messages);
    e->messages += volume.messages;
    if (!rw_local_rate(e->fabric, e->communicator->gpus[from], e->communicator->gpus[volume.to]))
        e->packets += RW_MAX((double)volume.bytes / e->mtu, volume.messages);
    return true;
}

/* Samples the ranks of a few hosts, and scales the cost up to all hosts. */
static estimate estimate_call(estimate e, const rw_call *call) {
    enum { SAMPLED_HOSTS = 4 };
    const rw_group *group = &call->communicator->group;
    uint32_t hosts = RW_MIN(group->hosts, SAMPLED_HOSTS);
    e.communicator = call->communicator;
    e.seconds = e.messages = e.packets = 0;
    for (uint32_t at = 0; at < group->host_start[hosts]; at++)
        for (uint32_t channel = 0; channel < call->schedule.channels; channel++)
            rw_channel_volumes(&call->schedule, group->rank_at[at], channel, add_volume, &e);
    double times = (double)group->hosts / hosts * (double)call->runs;
    e.seconds *= times;
    e.messages *= times;
    e.packets *= times;
    return e;
}

double rw_packets_of_call(const rw_workload *workload, const rw_call *call, uint32_t mtu) {
    double flags = rw_is_paced(&call->pacing) ? call->pacing.hops[RW_NETWORK_HOP].expansion : 1;
    return flags * estimate_call((estimate){workload->fabric, .mtu = mtu}, call).packets /
           (double)call->runs;
}

static double cost_of_rank(const estimate *e, const rw_job *job, uint32_t rank) {
    const rw_program *program = rw_program_of(job, rank);
    double seconds = (double)program->operations.count * MESSAGE_COST;
    for (const rw_operation *o = program->operations.items;
         o < program->operations.items + program->operations.count; o++)
        if (o->kind == RW_SEND || o->kind == RW_STORE)
            seconds += cost_between(e, rw_source_gpu(job, rank, o),
                                    rw_destination_gpu(job, rank, o), (double)o->amount, 1);
    return seconds * job->repeat;
}

double rw_packet_seconds(const rw_workload *workload, uint32_t mtu, double most) {
    estimate e = {workload->fabric, NULL, mtu, 0, 0, 0};
    for (const rw_flow *flow = workload->flows.items;
         flow < workload->flows.items + workload->flows.count; flow++)
        e.seconds += cost_between(&e, flow->from, flow->to, (double)flow->bytes, 1);
    for (size_t i = 0; e.seconds <= most && i < workload->calls.count; i++)
        e.seconds += estimate_call(e, &workload->calls.items[i]).seconds;
    for (const rw_job *job = workload->jobs; job < workload->jobs + workload->job_count; job++)
        for (uint32_t rank = 0; e.seconds <= most && rw_has_programs(job) && rank < job->ranks;
             rank++)
            e.seconds += cost_of_rank(&e, job, rank);
    return e.seconds;
}

bool rw_packets_are_affordable(const rw_workload *workload, uint32_t mtu) {
    double seconds = rw_packet_seconds(workload, mtu, BUDGET);
    /* Many short flows cost the flow engine more than their packets would. */
    return seconds <= BUDGET ||
           (!workload->calls.count && seconds <= FLOW_COST * (double)workload->flows.count);
}

void rw_choose_whole_calls(rw_workload *workload, uint32_t most) {
    rw_call *calls = workload->calls.items;
    for (size_t first = 0, end = 0; first < workload->calls.count; first = end) {
        double messages = 0;
        for (; end < workload->calls.count && calls[end].job == calls[first].job; end++)
            if (messages <= most && !calls[end].schedule.steady)
                messages +=
                    estimate_call((estimate){workload->fabric, .mtu = 1}, &calls[end]).messages;
        for (size_t i = first; i < end; i++)
            calls[i].whole = calls[i].schedule.steady || messages > most;
    }
}
