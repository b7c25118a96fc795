/* A run's flows.csv and links.csv. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/arrivals.h"
#include "analysis/bound.h"
#include "base/csv.h"
#include "fabric/cabling/cabling.h"
#include "report/report.h"

/* Much faster than fprintf, which matters for files with a row for each link or bin. */
void rw_write_count(uint64_t count, FILE *out) {
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + count % 10);
    while (count /= 10);
    while (first < digits + sizeof digits)
        putc_unlocked(*first++, out);
}

void rw_write_microseconds(rw_time time, FILE *out) {
    rw_time fraction = time % RW_US;
    rw_write_count((uint64_t)(time / RW_US), out);
    if (fraction)
        putc_unlocked('.', out);
    for (rw_time place = RW_US / 10; fraction; fraction %= place, place /= 10)
        putc_unlocked((int)('0' + fraction / place), out);
}

void rw_write_link_cells(const rw_fabric *fabric, uint32_t port, FILE *out) {
    rw_name_buffer name;
    rw_write_cell(rw_device_name(fabric, fabric->ports[port].device, &name), ',', out);
    rw_write_cell(rw_device_name(fabric, rw_peer_device(fabric, port), &name), ',', out);
}

/* The flow engine measures no queues, drops, pauses or resent packets. Format 1 promises numbers
 * in those columns, so they hold 0, and a further column says that they were not measured. */
static const char *end_of_header(const rw_result *result) {
    return rw_has_packets(result) ? "" : ",packets_measured";
}

static const char *end_of_row(const rw_result *result) {
    return rw_has_packets(result) ? "" : ",0";
}

/* A fabric with the operator's names ends each row with two more columns. */
static void write_names(const char *from, const char *to, FILE *out) {
    fputc(',', out);
    rw_write_cell(from, ',', out);
    rw_write_cell(to, '\n', out);
}

/* `least` is the flow's least time alone, or NULL if the row is no plain flow. */
static void write_flow(const rw_result *result, const rw_traffic *traffic, const rw_time *least,
                       FILE *out) {
    rw_write_cell(result->model->workload.jobs[traffic->job].name, ',', out);
    fprintf(out, "%u,%u,%" PRIu64 ",", traffic->from, traffic->to, traffic->bytes);
    if (traffic->start != RW_NEVER)
        rw_write_microseconds(traffic->start, out);
    fputc(',', out);
    if (rw_traffic_finished(traffic))
        rw_write_microseconds(traffic->end, out);
    fprintf(out, ",%" PRIu64 "%s,", traffic->retransmitted, end_of_row(result));
    if (least && rw_traffic_finished(traffic))
        fprintf(out, "%.6g", rw_slowdown_of(traffic->end - traffic->start, *least));
    const rw_fabric *fabric = &result->model->fabric;
    if (fabric->cabling)
        write_names(fabric->cabling->host_names[rw_host_of_gpu(fabric, traffic->from)],
                    fabric->cabling->host_names[rw_host_of_gpu(fabric, traffic->to)], out);
    else
        fputc('\n', out);
}

bool rw_write_flows_csv(const rw_result *result, FILE *out) {
    const rw_workload *workload = &result->model->workload;
    fprintf(out, "job,src,dst,bytes,start_us,end_us,retransmitted%s,slowdown%s\n",
            end_of_header(result), result->model->fabric.cabling ? ",src_host,dst_host" : "");
    for (uint32_t index = 0; index < workload->job_count; index++) {
        const rw_job_result *job = &result->jobs[index];
        bool is_plain = !rw_has_programs(&workload->jobs[index]);
        rw_time *least = is_plain ? rw_least_flow_times(result, index) : NULL;
        if (is_plain && !least)
            return false;
        for (size_t i = 0; i < job->traffic_count; i++)
            write_flow(result, &result->traffic.items[job->first_traffic + i],
                       least ? &least[i] : NULL, out);
        free(least);
    }
    return true;
}

void rw_write_links_csv(const rw_result *result, FILE *out) {
    const rw_fabric *fabric = &result->model->fabric;
    const char *ending = end_of_row(result);
    fprintf(
        out,
        "from,to,gbps,bytes,utilization,mean_queue_bytes,max_queue_bytes,dropped,paused_us%s%s\n",
        end_of_header(result), fabric->cabling ? ",from_port,to_port" : "");
    for (uint32_t port = 0; port < rw_port_count(fabric); port++) {
        const rw_link_result *link = &result->links[port];
        rw_write_link_cells(fabric, port, out);
        fprintf(out, "%.15g,%" PRIu64 ",%.6g,%.1f,%" PRIu64 ",%" PRIu64 ",",
                round(rw_link_mean_rate(result, port)) / RW_GBPS, link->bytes,
                rw_link_utilization(result, port), rw_link_mean_queue(result, port),
                link->max_queue, link->dropped);
        rw_write_microseconds(link->paused, out);
        fputs(ending, out);
        if (fabric->cabling)
            write_names(rw_cabled_port_name(fabric, port),
                        rw_cabled_port_name(fabric, fabric->ports[port].peer), out);
        else
            fputc('\n', out);
    }
}
