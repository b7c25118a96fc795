/* Chooses which of a file's runs to explain, and says what it leaves out. */
#include "study/nccl_log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "study/nccl_log/runs.h"

enum { MOST_NAMED_RUNS = 6 };

rw_log_range rw_sweep_bus_factor(const rw_nccl_sweep *sweep) {
    rw_log_range range = {0, INFINITY};
    for (size_t i = 0; i < sweep->rows.count; i++) {
        range.least = fmax(range.least, sweep->rows.items[i].bus_factor.least);
        range.most = fmin(range.most, sweep->rows.items[i].bus_factor.most);
    }
    return range;
}

static uint64_t largest_size(const rw_nccl_sweep *sweep) {
    uint64_t size = 0;
    for (size_t i = 0; i < sweep->rows.count; i++)
        size = RW_MAX(size, sweep->rows.items[i].size);
    return size;
}

/* The collective of a program such as all_reduce_perf, or RW_COLLECTIVES. Some builds add a suffix,
 * as in all_reduce_perf_mpi. */
static rw_collective collective_of_program(const char *program) {
    char name[RW_LOG_NAME_BYTES] = "";
    const char *suffix = strcasestr(program, "_perf");
    rw_append(name, sizeof name, "%.*s", suffix ? (int)(suffix - program) : RW_LOG_NAME_BYTES,
              program);
    rw_collective collective = rw_collective_named(name);
    return collective == RW_BARRIER ? RW_COLLECTIVES : collective;
}

/* A bit for each collective that the run can be of: by its name, or else by its columns. */
static uint32_t possible_collectives(const rw_nccl_run *run) {
    const uint32_t all = RW_COLLECTIVE_BIT(RW_BARRIER) - 1;
    const uint32_t in_blocks = RW_COLLECTIVE_BIT(RW_ALLGATHER) | RW_COLLECTIVE_BIT(RW_ALLTOALL) |
                               RW_COLLECTIVE_BIT(RW_REDUCESCATTER);
    if (*run->program)
        return all & RW_COLLECTIVE_BIT(collective_of_program(run->program));
    rw_log_range factor = rw_sweep_bus_factor(&run->sweep);
    if (factor.least > 1)
        return RW_COLLECTIVE_BIT(RW_ALLREDUCE);
    uint32_t bits = all & ~run->ruled_out;
    uint32_t commanded = RW_COLLECTIVE_BIT(collective_of_program(run->command));
    if (bits & commanded)
        return commanded;
    bits &= factor.most < 1 ? in_blocks : ~RW_COLLECTIVE_BIT(RW_ALLTOALLV);
    /* A row whose size is just `count` elements rules out the collectives that count elements for
     * each rank. */
    const rw_nccl_sweep *sweep = &run->sweep;
    uint32_t blocks = sweep->rows.count ? sweep->rows.items[sweep->rows.count - 1].blocks : 0;
    return blocks == 1 && factor.most >= 1 ? bits & ~in_blocks : bits;
}

static uint32_t listed_ranks(const rw_nccl_run *run) {
    uint32_t count = 0;
    for (size_t i = 0; i < run->sweep.ranks.count; i++)
        count = RW_MAX(count, run->sweep.ranks.items[i].rank + 1);
    return count;
}

/* Whether the same ranks share a host and a group in both runs, whatever the hosts' names. */
static bool have_same_layout(const rw_nccl_sweep *a, const rw_nccl_sweep *b) {
    if (a->ranks.count != b->ranks.count)
        return false;
    for (size_t i = 0; i < a->ranks.count; i++) {
        const rw_log_rank *x = &a->ranks.items[i], *y = &b->ranks.items[i];
        if (x->rank != y->rank || x->group != y->group ||
            (i && (x->host == x[-1].host) != (y->host == y[-1].host)))
            return false;
    }
    return true;
}

/* Whether two runs are of the same test, so that one prediction serves both. */
static bool is_repeat_of(const rw_nccl_run *run, const rw_nccl_run *chosen) {
    rw_log_range a = rw_sweep_bus_factor(&run->sweep), b = rw_sweep_bus_factor(&chosen->sweep);
    return run->sweep.rows.count && possible_collectives(run) == possible_collectives(chosen) &&
           a.least <= b.most && b.least <= a.most &&
           run->sweep.aggregation == chosen->sweep.aggregation &&
           rw_log_setups_agree(&run->settings.setup, &chosen->settings.setup) &&
           have_same_layout(&run->sweep, &chosen->sweep);
}

/* Without lists of ranks, more ranks show in a higher bus factor. */
static bool has_more_ranks(const rw_nccl_run *a, const rw_nccl_run *b) {
    uint32_t in_a = listed_ranks(a), in_b = listed_ranks(b);
    return in_a || in_b
               ? in_a > in_b
               : rw_sweep_bus_factor(&a->sweep).least > rw_sweep_bus_factor(&b->sweep).most;
}

/* Chooses the run with the most ranks among those that can be of the collective, or gives NULL. If
 * none can be, it takes a run that does not name its program, so `wanted` overrules that run's
 * columns. */
static rw_nccl_run *choose_run(const rw_nccl_runs *runs, rw_collective wanted) {
    rw_nccl_run *best = NULL, *unnamed = NULL;
    uint32_t best_bits = 0;
    for (rw_nccl_run *run = runs->list.items; run <= rw_last_run(runs); run++) {
        if (!run->sweep.rows.count)
            continue;
        uint32_t bits = possible_collectives(run);
        unnamed = unnamed || *run->program ? unnamed : run;
        if (wanted != RW_COLLECTIVES)
            bits &= RW_COLLECTIVE_BIT(wanted);
        if (bits && (!best || (bits == best_bits && has_more_ranks(run, best)))) {
            best = run;
            best_bits = bits;
        }
    }
    return best ? best : unnamed;
}

static rw_where at_line(const rw_nccl_runs *runs, uint32_t line) {
    return (rw_where){runs->where.file, line};
}

static rw_status refuse_disagreement(const rw_nccl_runs *runs, const rw_nccl_run *run) {
    return rw_fail_at(runs->diag, at_line(runs, run->disagreeing_line),
                      "this row's algbw is not its size over its time, in bytes, us and GB/s. If "
                      "the test ran with -C 1, keep the heading that says cputime");
}

static rw_status refuse_without_run(const rw_nccl_runs *runs) {
    for (const rw_nccl_run *run = runs->list.items; run <= rw_last_run(runs); run++) {
        if (*run->program && run->has_table &&
            (run->sweep.rows.count || !possible_collectives(run)))
            return rw_fail_at(runs->diag, at_line(runs, run->line),
                              "this log is of %s, which is %s", run->program,
                              possible_collectives(run)
                                  ? "not what --collective says; leave that out"
                                  : "no collective that can be simulated");
        if (run->disagreeing_size)
            return refuse_disagreement(runs, run);
    }
    if (runs->skipped[RW_ROW_UNTIMED].count)
        return rw_fail_at(runs->diag, at_line(runs, runs->skipped[RW_ROW_UNTIMED].first_line),
                          "cputime is only the time to launch, and these bandwidths are too small "
                          "to give the real one; run the test without -C 1");
    uint32_t line =
        RW_MAX(runs->skipped[RW_ROW_CUT].first_line, runs->skipped[RW_ROW_UNREADABLE].first_line);
    return rw_fail_at(runs->diag, at_line(runs, RW_MAX(line, 1)),
                      "there is no whole row of nccl-tests here, such as '1048576 262144 float "
                      "sum -1 79.74 13.15 24.66 0'");
}

/* Refuses a run whose verdict would mislead, and warns of one that stops early. */
static rw_status check_run(const rw_nccl_runs *runs, const rw_nccl_run *run) {
    rw_diag *diag = runs->diag;
    uint64_t largest = largest_size(&run->sweep);
    if (run->disagreeing_size >= largest)
        return refuse_disagreement(runs, run);
    rw_where last = at_line(runs, run->sweep.rows.items[run->sweep.rows.count - 1].line);
    if (!run->concluded && largest <= run->last_size / RW_MAX(run->size_factor, 2))
        rw_warn(diag, last,
                "the run stops at %s of the %s that it was to reach: the test hung, or the log "
                "is cut off",
                rw_spell_exact(largest, RW_SIZE).text,
                rw_spell_exact(run->last_size, RW_SIZE).text);

    return RW_OK;
}

static void warn_of_rows(const rw_nccl_runs *runs) {
    static const char *const reasons[RW_SKIP_REASONS] = {
        [RW_ROW_EMPTY] = "rows of 0 bytes",
        [RW_ROW_CUT] = "rows that are cut short",
        [RW_ROW_DISAGREES] = "rows whose time and bandwidth disagree",
        [RW_ROW_UNTIMED] = "rows with a cputime and too little algbw to give the real time",
        [RW_ROW_UNREADABLE] =
            "rows that cannot be read as size, count, type, time, algbw and busbw"};
    for (rw_skip_reason reason = 0; reason < RW_SKIP_REASONS; reason++)
        if (runs->skipped[reason].count)
            rw_warn(runs->diag, at_line(runs, runs->skipped[reason].first_line),
                    "%s are left out: %u, from this one", reasons[reason],
                    runs->skipped[reason].count);
}

static void describe_run(const rw_nccl_run *run, char *text, size_t size) {
    rw_append(text, size, "%s at line %u", *run->program ? run->program : "the run", run->line);
    if (!run->sweep.rows.count)
        rw_append(text, size, " (no rows)");
    else if (run->sweep.ranks.count)
        rw_append(text, size, " (%u ranks)", listed_ranks(run));
}

static bool is_on_one_host(const rw_nccl_sweep *sweep) {
    for (size_t i = 1; i < sweep->ranks.count; i++)
        if (sweep->ranks.items[i].host != sweep->ranks.items[0].host)
            return false;
    return sweep->ranks.count > 0;
}

static rw_status add_rows(const rw_nccl_runs *runs, const rw_nccl_run *run, rw_nccl_sweep *sweep) {
    RW_TRY(check_run(runs, run));
    if (sweep->rows.count + run->sweep.rows.count > RW_MAX_LOG_ROWS)
        return rw_fail_at(runs->diag, at_line(runs, run->line),
                          "the log is over the limit of %d rows; cut it down to one sweep",
                          RW_MAX_LOG_ROWS);
    for (size_t i = 0; i < run->sweep.rows.count; i++)
        if (!RW_PUSH(sweep->rows, run->sweep.rows.items[i]))
            return rw_fail_memory(runs->diag);
    return RW_OK;
}

static void warn_of_settings(const rw_nccl_runs *runs, rw_where where,
                             const rw_log_settings *settings) {
    if (*settings->text)
        rw_warn(runs->diag, where,
                "the test ran with settings that change its times, and that the prediction does "
                "not model: %s%s",
                settings->text, settings->is_cut ? ", and more" : "");
}

/* Gathers the rows of the chosen run and its repeats, and names the other runs. */
static rw_status gather_runs(const rw_nccl_runs *runs, const rw_nccl_run *chosen,
                             rw_nccl_sweep *sweep) {
    char others[RW_MESSAGE_BYTES / 2] = "", own[RW_MESSAGE_BYTES / 8] = "";
    uint32_t repeats = 0, other_count = 0;
    bool hosts_are_apart = false;
    rw_log_settings settings = {0};
    for (const rw_nccl_run *run = runs->list.items; run <= rw_last_run(runs); run++) {
        if (run == chosen || is_repeat_of(run, chosen)) {
            RW_TRY(add_rows(runs, run, sweep));
            repeats++;
            rw_merge_log_settings(&settings, &run->settings);
            hosts_are_apart |= is_on_one_host(&run->sweep) &&
                               run->sweep.ranks.items->host != chosen->sweep.ranks.items->host;
        } else if ((run->has_table || *run->program || run->sweep.ranks.count) &&
                   other_count++ < MOST_NAMED_RUNS) {
            rw_append(others, sizeof others, "%s", *others ? ", " : "");
            describe_run(run, others, sizeof others);
        }
    }
    sweep->setup = settings.setup;
    rw_where where = at_line(runs, chosen->line);
    describe_run(chosen, own, sizeof own);
    warn_of_settings(runs, where, &settings);
    if (repeats > 1)
        rw_warn(runs->diag, where, "%u runs of the same test are shown together%s", repeats,
                hosts_are_apart ? ". They are separate runs on one host each, so no byte crossed "
                                  "the network; was nccl-tests built without MPI=1?"
                                : "");
    if (other_count)
        rw_warn(runs->diag, where,
                "the log holds %u runs. Only %s is explained, and not %s%s; choose with "
                "--collective, or give each run its own file",
                repeats + other_count, own, others,
                other_count > MOST_NAMED_RUNS ? " or the rest" : "");
    return RW_OK;
}

static rw_status settle_collective(const rw_nccl_runs *runs, const rw_nccl_run *run,
                                   rw_collective *collective) {
    if (rw_sweep_bus_factor(&run->sweep).most < 0.25 && listed_ranks(run) <= 1)
        return rw_fail_at(runs->diag, at_line(runs, run->sweep.rows.items->line),
                          "this is a test of one GPU, which uses no network. For one GPU in each "
                          "of several processes, build nccl-tests with MPI=1");
    uint32_t bits = possible_collectives(run);
    bool is_known = __builtin_popcount(bits) == 1;
    if (*collective != RW_COLLECTIVES) {
        if (is_known && bits != RW_COLLECTIVE_BIT(*collective))
            rw_warn(runs->diag, at_line(runs, run->line),
                    "these rows look like those of %s, and not of %s as --collective says",
                    rw_collective_names[__builtin_ctz(bits)], rw_collective_names[*collective]);
        return RW_OK;
    }
    if (!is_known)
        return rw_fail_at(
            runs->diag, at_line(runs, run->line),
            "this log does not name its collective; give it, as in --collective allgather");
    *collective = (rw_collective)__builtin_ctz(bits);
    return RW_OK;
}

static rw_status check_ranks_are_unique(const rw_nccl_runs *runs, const rw_nccl_run *run) {
    if (run->repeated_rank_line)
        return rw_fail_at(runs->diag, at_line(runs, run->repeated_rank_line),
                          "this rank is listed twice, so these are separate runs with their "
                          "output mixed, and no byte went between them. Build nccl-tests with "
                          "MPI=1 and start it with that MPI, or give each run its own file");
    return RW_OK;
}

static rw_status choose_sweep(rw_nccl_runs *runs, rw_collective wanted, rw_nccl_sweep *sweep) {
    for (const rw_nccl_run *run = runs->list.items; run <= rw_last_run(runs); run++)
        RW_TRY(check_ranks_are_unique(runs, run));
    rw_nccl_run *chosen = choose_run(runs, wanted);
    if (!chosen)
        return refuse_without_run(runs);
    RW_TRY(gather_runs(runs, chosen, sweep));
    warn_of_rows(runs);
    sweep->collective = wanted;
    RW_TRY(settle_collective(runs, chosen, &sweep->collective));
    sweep->aggregation = chosen->sweep.aggregation;
    sweep->ranks = chosen->sweep.ranks;
    chosen->sweep.ranks.items = NULL;
    return RW_OK;
}

/* A launcher's tags, such as "[1,0]", also begin with a bracket. */
static bool is_json(const char *text) {
    text += strspn(text, " \t\n");
    if (*text == '[')
        text += 1 + strspn(text + 1, " \t\n");
    return *text == '{';
}

/* Overwrites `text`. */
static rw_status read_runs(rw_nccl_runs *runs, char *text) {
    bool holds_json = strstr(text, "\"alg_bw\"") != NULL, is_text = !is_json(text);
    RW_TRY(is_text ? rw_read_nccl_text(runs, text) : rw_read_nccl_json(runs, text));
    if (is_text && holds_json && !runs->row_count)
        return rw_fail_at(runs->diag, at_line(runs, 1),
                          "other text comes before the JSON of nccl-tests; remove it");
    return RW_OK;
}

rw_status rw_read_nccl_log(const char *path, rw_collective wanted, rw_nccl_log *log,
                           rw_diag *diag) {
    char *text = NULL;
    *log = (rw_nccl_log){.sweep.collective = RW_COLLECTIVES};
    RW_TRY(rw_read_text_file(path, RW_NOWHERE, RW_MAX_LOG_BYTES, &text, diag));
    rw_nccl_runs runs = {{path, 1}, diag, .failure = log->failure};
    rw_status status = read_runs(&runs, text);
    free(text);
    if (status == RW_OK)
        status = choose_sweep(&runs, wanted, &log->sweep);
    log->host_names = runs.hosts.items;
    log->arena = runs.arena;
    runs.hosts.items = NULL;
    runs.arena = (rw_arena){0};
    rw_nccl_runs_free(&runs);
    return status;
}

/* A run that lists its ranks and prints no row has hung. Of a failed run only the hosts matter, so
 * it may be taken as any collective that it could be. */
static rw_status settle_test(const rw_nccl_runs *runs, rw_nccl_run *run, rw_collective wanted) {
    const uint64_t usual_size = RW_GIB;
    rw_nccl_sweep *sweep = &run->sweep;
    RW_TRY(check_ranks_are_unique(runs, run));
    if (!sweep->ranks.count)
        return rw_fail_at(runs->diag, at_line(runs, run->line),
                          "this run %s; keep the list under 'Using devices'",
                          *run->failure ? "failed, but names no host" : "names no host");
    if (!possible_collectives(run))
        return rw_fail_at(runs->diag, at_line(runs, run->line),
                          "this run is of no collective that can be simulated");
    if (!sweep->rows.count && !run->has_table && !*run->failure)
        rw_append(run->failure, sizeof run->failure, "it stops before its first row");
    sweep->setup = run->settings.setup;
    sweep->collective = wanted;
    if (*run->failure) {
        sweep->collective = (rw_collective)__builtin_ctz(possible_collectives(run));
        sweep->rows.count = 0;
        return RW_PUSH(sweep->rows,
                       (rw_log_row){usual_size, .bus_factor = {0, INFINITY}, .line = run->line})
                   ? RW_OK
                   : rw_fail_memory(runs->diag);
    }
    if (!sweep->rows.count)
        return rw_fail_at(runs->diag, at_line(runs, run->line), "no row of this run can be read");
    warn_of_settings(runs, at_line(runs, run->line), &run->settings);
    RW_TRY(check_run(runs, run));
    return settle_collective(runs, run, &sweep->collective);
}

static rw_status give_tests(rw_nccl_runs *runs, rw_collective wanted, rw_test_taker *take,
                            void *context) {
    bool has_run = false;
    for (rw_nccl_run *run = runs->list.items; run <= rw_last_run(runs); run++) {
        if (!run->sweep.rows.count && !run->sweep.ranks.count && !*run->failure)
            continue;
        has_run = true;
        if (wanted != RW_COLLECTIVES && !(possible_collectives(run) & RW_COLLECTIVE_BIT(wanted)))
            continue;
        rw_status status = settle_test(runs, run, wanted);
        rw_nccl_test test = {&run->sweep, runs->hosts.items, run->failure, run->line};
        RW_TRY(take(context, status == RW_OK ? &test : NULL, status));
    }
    return has_run ? RW_OK : refuse_without_run(runs);
}

rw_status rw_read_nccl_tests(const char *path, rw_collective wanted, rw_test_taker *take,
                             void *context, rw_diag *diag) {
    char *text = NULL, failure[RW_LOG_FAILURE_BYTES] = "";
    RW_TRY(rw_read_text_file(path, RW_NOWHERE, RW_MAX_LOG_BYTES, &text, diag));
    rw_nccl_runs runs = {{path, 1}, diag, .failure = failure};
    bool is_empty = !text[strspn(text, " \t\n")];
    rw_status status = is_empty ? RW_OK : read_runs(&runs, text);
    free(text);
    if (status == RW_OK && !is_empty)
        status = give_tests(&runs, wanted, take, context);
    rw_nccl_runs_free(&runs);
    return status;
}

void rw_nccl_log_free(rw_nccl_log *log) {
    free(log->sweep.rows.items);
    free(log->sweep.ranks.items);
    free(log->host_names);
    rw_arena_free(&log->arena);
}
