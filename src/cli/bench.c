/* railweave bench: times a collective of the live library, as nccl-tests does. */
#include "cli/bench.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "live/clock.h"
#include "live/secret.h"

/* The values that the ranks all-reduce between operations, by maximum. */
enum { TOOK_US, TIME_IS_UP, REDUCED_VALUES };

/* Each operation gets fresh data, starts on all ranks together, and is checked. */
static rw_comm_code measure(rw_bench_case *c, rw_time duration, rw_bench_timing *timing) {
    const rw_bench_options *o = c->options;
    rw_clock clock = rw_clock_start();
    rw_time deadline = RW_NEVER;
    rw_comm_code code = RW_COMM_OK;
    double total_us = 0, took_us = 0;
    for (uint64_t done = 0; code == RW_COMM_OK; done++) {
        rw_bench_fill(c);
        if (done == o->warmups)
            deadline = rw_clock_now(clock) + duration;
        double reduced[REDUCED_VALUES] = {took_us, rw_clock_now(clock) >= deadline};
        code = rw_comm_allreduce(c->comm, reduced, reduced, REDUCED_VALUES, RW_FLOAT64, RW_OP_MAX,
                                 NULL);
        if (done > o->warmups) {
            total_us += reduced[TOOK_US];
            timing->most_us = RW_MAX(timing->most_us, reduced[TOOK_US]);
            timing->mean_us = total_us / (double)++timing->operations;
            if (duration ? reduced[TIME_IS_UP] > 0 : timing->operations == o->iterations)
                break;
        }
        rw_time start = rw_clock_now(clock);
        code = code ? code : rw_bench_operate(c);
        took_us = rw_to_us(rw_clock_now(clock) - start + 1);
        timing->wrong += rw_bench_count_wrong(c);
    }
    return code ? code
                : rw_comm_allreduce(c->comm, &timing->wrong, &timing->wrong, 1, RW_UINT64,
                                    RW_OP_SUM, NULL);
}

/* The table has both placements. JSON has one, which is in place where the collective allows. */
static rw_comm_code measure_row(rw_bench_case *c, rw_bench_row *row, uint64_t *wrong) {
    const rw_bench_options *o = c->options;
    bool can_be_in_place = rw_bench_works_in_place(o->collective);
    uint32_t placements = can_be_in_place && !o->json ? 2 : 1;
    *row = (rw_bench_row){c->size, .count = c->count};
    for (uint32_t i = 0; i < placements; i++) {
        c->in_place = can_be_in_place && i + 1 == placements;
        rw_comm_code code =
            measure(c, (rw_time)rw_divide_up(o->duration, placements), &row->timings[i]);
        if (code != RW_COMM_OK)
            return code;
        *wrong += row->timings[i].wrong;
    }
    row->timings[1] = row->timings[placements - 1];
    return RW_COMM_OK;
}

/* A failed peer gives exit status 1. Only bad input and a refusal of the system are errors. */
static rw_status report_failure(const rw_comm *comm, rw_comm_code code, bool *good_news,
                                rw_diag *diag) {
    if (code == RW_COMM_INVALID || code == RW_COMM_SYSTEM)
        return rw_fail(diag, code == RW_COMM_INVALID ? RW_EINPUT : RW_ESYSTEM, "%s",
                       rw_comm_error(comm));
    fprintf(stderr, "railweave: %s\n", rw_comm_error(comm));
    *good_news = false;
    return RW_OK;
}

static rw_status finish_report(const rw_bench_report *report, rw_comm *comm, rw_diag *diag) {
    char *counters = rw_comm_counters(comm);
    if (!counters)
        return rw_fail_memory(diag);
    bool written = true;
    if (report->options->json)
        written = rw_bench_write_json(report, counters);
    else
        rw_bench_write_foot(report, counters);
    free(counters);
    return written ? RW_OK : rw_fail_memory(diag);
}

static rw_status sweep(rw_bench_report *report, rw_comm *comm, bool *good_news, rw_diag *diag) {
    const rw_bench_options *o = report->options;
    bool is_root = rw_comm_rank(comm) == 0;
    if (o->root >= report->ranks)
        return rw_fail(diag, RW_EINPUT, "-r must be below the number of ranks, %u", report->ranks);
    if (is_root && !o->json)
        rw_bench_write_head(report);
    for (uint64_t size = o->least_bytes; size <= o->most_bytes;
         size = size ? size * o->factor : 1) {
        rw_bench_case c;
        rw_bench_row row = {0};
        bool fits = rw_bench_case_init(&c, o, comm, size);
        rw_comm_code code = fits ? measure_row(&c, &row, &report->wrong) : RW_COMM_OK;
        rw_bench_case_free(&c);
        if (code != RW_COMM_OK)
            return report_failure(comm, code, good_news, diag);
        if (!fits || !RW_PUSH(report->rows, row))
            return rw_fail_memory(diag);
        if (is_root && !o->json)
            rw_bench_write_row(report, &row);
    }
    *good_news = !report->wrong;
    return is_root ? finish_report(report, comm, diag) : RW_OK;
}

static rw_status run_rank(const rw_bench_options *options, const rw_comm_config *config,
                          bool *good_news, rw_diag *diag) {
    rw_comm *comm = NULL;
    rw_comm_code code = rw_comm_init(&comm, config);
    for (size_t i = 0; rw_comm_warning(comm, i); i++)
        fprintf(stderr, "railweave: warning: %s\n", rw_comm_warning(comm, i));
    rw_bench_report report = {options, .ranks = (uint32_t)rw_comm_size(comm)};
    rw_status status = code == RW_COMM_OK ? sweep(&report, comm, good_news, diag)
                                          : report_failure(comm, code, good_news, diag);
    free(report.rows.items);
    rw_comm_destroy(comm);
    return status;
}

/* The socket holds a free port for rank 0, which may bind it too since nothing listens yet. */
static int reserve_port(int *port) {
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int yes = 1, holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (holder >= 0 && setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(holder, (struct sockaddr *)&address, size) == 0 &&
        getsockname(holder, (struct sockaddr *)&address, &size) == 0)
        *port = ntohs(address.sin_port);
    return holder;
}

/* Only rank 0 prints results. A child reports through its exit status. */
static void run_child(const rw_bench_options *options, const rw_comm_config *config, pid_t parent,
                      rw_diag *diag) {
    bool good_news = true;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(RW_EXIT_REFUSED);
    rw_status status = run_rank(options, config, &good_news, diag);
    if (status == RW_ESYSTEM)
        fprintf(stderr, "railweave: rank %d: %s\n", config->rank, diag->error);
    _exit(status == RW_OK && good_news ? RW_EXIT_DONE : RW_EXIT_BAD_NEWS);
}

static rw_status run_local_ranks(const rw_bench_options *options, bool *good_news, rw_diag *diag) {
    rw_secret_text key; /* The ranks inherit it, so they need no key file. */
    if (!rw_random_secret(&key))
        return rw_fail(diag, RW_ESYSTEM, "OpenSSL has no random numbers");
    rw_comm_config config = {sizeof config, .ranks = (int)options->ranks, .address = "127.0.0.1",
                             .key = key.text};
    pid_t children[RW_MAX_LOCAL_RANKS] = {0}, parent = getpid();
    int holder = reserve_port(&config.port);
    rw_status status =
        config.port ? RW_OK
                    : rw_fail(diag, RW_ESYSTEM, "cannot use the loopback: %s", strerror(errno));
    for (config.rank = 1; config.rank < config.ranks && status == RW_OK; config.rank++) {
        pid_t child = children[config.rank] = fork();
        if (child == 0)
            run_child(options, &config, parent, diag);
        if (child < 0)
            status = rw_fail(diag, RW_ESYSTEM, "cannot start a rank: %s", strerror(errno));
    }
    config.rank = 0;
    if (status == RW_OK)
        status = run_rank(options, &config, good_news, diag);
    for (int rank = 1; rank < config.ranks && children[rank] > 0; rank++) {
        int outcome = 0;
        if (status != RW_OK || !*good_news)
            kill(children[rank], SIGKILL);
        *good_news &= waitpid(children[rank], &outcome, 0) > 0 && outcome == 0;
    }
    if (holder >= 0)
        close(holder);
    return status;
}

static rw_status bench(int argc, char **argv, bool *good_news, rw_diag *diag) {
    rw_bench_options options;
    RW_TRY(rw_read_bench_options(&options, argc, argv, diag));
    if (options.help) {
        rw_write_usage(&rw_bench_command, stdout);
        return RW_OK;
    }
    return options.ranks ? run_local_ranks(&options, good_news, diag)
                         : run_rank(&options, NULL, good_news, diag);
}

const rw_command rw_bench_command = {
    .name = "bench",
    .synopsis = "COLLECTIVE [OPTIONS]",
    .options = rw_bench_option_table,
    .main = bench,
};
