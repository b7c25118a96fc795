#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/csv.h"
#include "report/report.h"
#include "report/telemetry.h"
#include "result/pause_trees.h"

void rw_write_drops_csv(const rw_result *result, FILE *out) {
    fputs("from,to,reason,packets\n", out);
    for (uint32_t port = 0; port < rw_port_count(&result->model->fabric); port++)
        for (int reason = 0; result->links[port].dropped && reason < RW_DROP_REASONS; reason++)
            if (result->troubles[port].drops[reason]) {
                rw_write_link_cells(&result->model->fabric, port, out);
                fprintf(out, "%s,%" PRIu64 "\n", rw_drop_names[reason],
                        result->troubles[port].drops[reason]);
            }
}

bool rw_write_pauses_csv(const rw_result *result, FILE *out) {
    const rw_fabric *fabric = &result->model->fabric;
    size_t count;
    rw_paused_link *links = rw_pause_trees(result, &count);
    if (!links)
        return false;
    fputs("root_from,root_to,from,to,paused_us,pauses,victims\n", out);
    for (const rw_paused_link *link = links; link < links + count; link++) {
        const rw_link_trouble *incidents = &result->troubles[link->port];
        rw_write_link_cells(fabric, link->root, out);
        rw_write_link_cells(fabric, link->port, out);
        rw_write_microseconds(link->paused, out);
        fprintf(out, ",%" PRIu64 ",", incidents->pauses);
        char victims[RW_MAX_CELL_BYTES] = "";
        rw_name_buffer from, to;
        for (uint32_t i = 0; i < incidents->victim_count; i++)
            rw_append(victims, sizeof victims, "%s%s>%s", i ? " " : "",
                      rw_device_name(fabric, incidents->victims[i].from, &from),
                      rw_device_name(fabric, incidents->victims[i].to, &to));
        rw_write_cell(victims, '\n', out);
    }
    free(links);
    return true;
}

static bool is_idle(const rw_series *series, uint32_t track, uint32_t bin) {
    for (rw_column column = 0; column < RW_COLUMNS; column++)
        if (rw_series_column(series, track, column)[bin])
            return false;
    return true;
}

static void write_bin(const rw_result *result, uint32_t track, uint32_t bin, FILE *out) {
    const rw_model *model = result->model;
    const rw_series *series = &result->recording->series;
    if (track == RW_WHOLE_FABRIC)
        fputs(",,", out);
    else
        rw_write_link_cells(&model->fabric, model->record.charted[track - 1], out);
    rw_write_microseconds(rw_bin_start(series, bin), out);
    fputc(',', out);
    rw_write_microseconds(rw_bin_start(series, bin + 1), out);
    for (rw_column column = 0; column < RW_COLUMNS; column++) {
        uint64_t value = rw_series_column(series, track, column)[bin];
        fputc(',', out);
        if (!rw_is_recorded(result, track, column))
            continue;
        if (column == RW_SERIES_PAUSED)
            rw_write_microseconds((rw_time)value, out);
        else
            rw_write_count(value, out);
    }
    fputc('\n', out);
}

void rw_write_series_csv(const rw_result *result, FILE *out) {
    fputs("from,to,start_us,end_us,bytes,max_queue_bytes,paused_us,pauses,marked,dropped,trimmed,"
          "payload_bytes\n",
          out);
    if (!result->recording)
        return;
    const rw_series *series = &result->recording->series;
    uint32_t bins = rw_recorded_bins(result);
    for (uint32_t track = 0; track < series->tracks; track++)
        for (uint32_t bin = 0; bin < bins; bin++)
            if (track == RW_WHOLE_FABRIC || !is_idle(series, track, bin))
                write_bin(result, track, bin, out);
}

static void write_range(rw_range range, uint64_t packets, double unit, char end, FILE *out) {
    fprintf(out, "%.12g,%.9g,%.12g%c", range.least / unit, range.sum / (double)packets / unit,
            range.most / unit, end);
}

void rw_write_paths_csv(const rw_result *result, FILE *out) {
    const rw_record_options *settings = &result->model->record;
    fputs("src,dst,path,packets,hop,from,to,min_delay_us,mean_delay_us,max_delay_us,"
          "min_queue_bytes,mean_queue_bytes,max_queue_bytes\n",
          out);
    for (uint32_t flow = 0; result->recording && flow < settings->followed_count; flow++) {
        const rw_flow_paths *flow_paths = &result->recording->flow_paths[flow];
        for (size_t number = 0; number < flow_paths->paths.count; number++) {
            const rw_taken_path *path = &flow_paths->paths.items[number];
            for (uint32_t i = 0; i < path->hop_count; i++) {
                const rw_path_hop *hop = &flow_paths->hops.items[path->first_hop + i];
                fprintf(out, "%u,%u,%zu,%" PRIu64 ",%u,", settings->followed[flow].from,
                        settings->followed[flow].to, number, path->packets, i);
                rw_write_link_cells(&result->model->fabric, hop->port, out);
                write_range(hop->delay, path->packets, RW_US, ',', out);
                write_range(hop->queue, path->packets, 1, '\n', out);
            }
        }
    }
}

/* An unlimited window leaves its cell empty. */
static void write_limit(rw_limit_range range, double unit, FILE *out) {
    const double values[] = {range.last, range.min, range.max};
    for (size_t i = 0; i < RW_LENGTH(values); i++) {
        fputc(',', out);
        if (!isinf(values[i]))
            fprintf(out, "%.10g", values[i] / unit);
    }
}

static void write_sender_row(const rw_sender_row *row, FILE *out) {
    rw_write_microseconds(row->start, out);
    fputc(',', out);
    rw_write_microseconds(row->end, out);
    write_limit(row->window, 1, out);
    write_limit(row->rate, (double)RW_GBPS, out);
    if (row->rtt_samples)
        fprintf(out, ",%.10g,%.12g,%.12g", row->rtt_sum / (double)row->rtt_samples / (double)RW_US,
                rw_to_us(row->min_rtt), rw_to_us(row->max_rtt));
    else
        fputs(",,,", out);
    fprintf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", row->in_flight,
            row->acks, row->marked, row->nacks, row->timeouts);
}

void rw_write_queue_pairs_csv(const rw_result *result, FILE *out) {
    const rw_record_options *settings = &result->model->record;
    fputs("src,dst,queue_pair,start_us,end_us,window_bytes,min_window_bytes,max_window_bytes,"
          "rate_gbps,min_rate_gbps,max_rate_gbps,rtt_us,min_rtt_us,max_rtt_us,in_flight_bytes,"
          "acks,marked,nacks,timeouts\n",
          out);
    for (uint32_t flow = 0; result->recording && flow < settings->followed_count; flow++) {
        const rw_flow_paths *flow_paths = &result->recording->flow_paths[flow];
        const rw_sender_traces *senders =
            rw_sender_traces_of(result->recording, (rw_nic_pair){flow_paths->from, flow_paths->to});
        for (size_t pair = 0; pair < senders->traces.count; pair++) {
            const rw_sender_trace *trace = &senders->traces.items[pair];
            for (size_t i = 0; i < trace->rows.count; i++) {
                fprintf(out, "%u,%u,%u,", settings->followed[flow].from,
                        settings->followed[flow].to, trace->queue_pair);
                write_sender_row(&trace->rows.items[i], out);
            }
        }
    }
}
