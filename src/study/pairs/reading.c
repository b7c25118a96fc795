/* Reads each run of nccl-tests in a folder and its subfolders as one test. */
#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "base/formatted.h"
#include "study/nccl_log/rank_layout.h"
#include "study/pairs/analysis.h"

/* The depth also ends a loop of links. The rest of a diag's warnings are kept for later steps. */
enum { DEEPEST_FOLDER = 3, MOST_WARNINGS = RW_MAX_WARNINGS / 2 };

typedef struct {
    rw_pair_analysis *analysis;
    rw_pair_study *study;
    rw_logged_hosts *names;
    rw_names numbers; /* By a host's name: its index in `names`. */
    const char *path;
    size_t skipped;
    char first_reason[RW_MESSAGE_BYTES];
    rw_diag *diag;
} reader;

/* Counts the input that `diag` refuses, and goes on. */
static rw_status skip_refused(reader *r, rw_status status) {
    if (status != RW_EINPUT)
        return status;
    if (!r->skipped++)
        rw_append(r->first_reason, sizeof r->first_reason, "%s", r->diag->error);
    *r->diag->error = '\0';
    return RW_OK;
}

static bool number_host(reader *r, const char *name, uint32_t *number) {
    const rw_name *known = rw_names_find(&r->numbers, 0, name);
    *number = known ? known->value : (uint32_t)r->names->count;
    if (known)
        return true;
    char *kept = rw_arena_print(&r->study->arena, "%s", name);
    return kept && rw_names_add(&r->numbers, 0, kept, *number) && RW_PUSH(*r->names, kept);
}

static rw_status list_hosts(reader *r, const rw_nccl_test *run, const rw_rank_layout *layout,
                            rw_pair_test *test) {
    if (layout->listed_hosts != layout->hosts)
        return rw_fail_at(r->diag, test->where,
                          "this run names %u of its %u hosts; keep the whole list under 'Using "
                          "devices'",
                          layout->listed_hosts, layout->hosts);
    for (uint32_t i = 0; i < layout->hosts; i++)
        if (!number_host(r, run->host_names[layout->logged_hosts[i]], &test->hosts[i]))
            return rw_fail_memory(r->diag);
    return RW_OK;
}

static bool is_of_kind(const reader *r, const rw_test_kind *kind, const rw_pair_test *test,
                       const rw_nccl_sweep *sweep) {
    const rw_pair_test *first = &r->study->tests.items[kind->first_test];
    return first->collective == test->collective && first->size == test->size &&
           first->ranks == test->ranks && first->groups == test->groups &&
           first->host_count == test->host_count && kind->aggregation == sweep->aggregation &&
           rw_log_setups_agree(&kind->setup, &sweep->setup);
}

static rw_status add_test(reader *r, const rw_nccl_test *run, const rw_rank_layout *layout) {
    rw_pair_analysis *a = r->analysis;
    const rw_nccl_sweep *sweep = run->sweep;
    size_t seats = (size_t)layout->groups * layout->ranks;
    rw_pair_test test = {{r->path, run->line},        .collective = sweep->collective,
                         .groups = layout->groups,    .ranks = layout->ranks,
                         .host_count = layout->hosts, .suspect = RW_NONE};
    /* Of several rows of the largest size, as with -N or several types, the slowest counts. */
    for (const rw_log_row *row = sweep->rows.items; row < sweep->rows.items + sweep->rows.count;
         row++)
        if (row->size > test.size || (row->size == test.size && row->time > test.measured)) {
            test.size = row->size;
            test.measured = row->time;
        }
    if (test.size > RW_MAX_SIZE / sweep->aggregation)
        return rw_fail_at(r->diag, test.where, "this run's size is over the limit of 2^50 bytes");
    test.hosts = rw_arena_take(&r->study->arena, (layout->hosts + 2 * seats) * sizeof *test.hosts);
    test.failure = *run->failure ? rw_arena_print(&r->study->arena, "%s", run->failure) : NULL;
    if (!test.hosts || (*run->failure && !test.failure))
        return rw_fail_memory(r->diag);
    test.seats = test.hosts + layout->hosts;
    test.buses = test.seats + seats;
    for (size_t i = 0; i < seats; i++) {
        test.seats[i] = layout->placed[i].gpu;
        test.buses[i] = layout->placed[i].bus;
    }
    RW_TRY(list_hosts(r, run, layout, &test));
    while (test.kind < a->kinds.count && !is_of_kind(r, &a->kinds.items[test.kind], &test, sweep))
        test.kind++;
    if (test.kind == a->kinds.count &&
        !RW_PUSH(a->kinds, (rw_test_kind){(uint32_t)r->study->tests.count, sweep->aggregation,
                                          .setup = sweep->setup}))
        return rw_fail_memory(r->diag);
    return RW_PUSH(r->study->tests, test) ? RW_OK : rw_fail_memory(r->diag);
}

static rw_status take_run(void *context, const rw_nccl_test *run, rw_status status) {
    reader *r = context;
    rw_rank_layout layout = {0};
    if (status == RW_OK && r->study->tests.count <= RW_MAX_PAIR_TESTS) {
        status = rw_lay_out_ranks(run->sweep, r->path, r->analysis->fabric, 0, &layout, r->diag);
        status = status == RW_OK ? add_test(r, run, &layout) : status;
    }
    rw_rank_layout_free(&layout);
    return skip_refused(r, status);
}

/* Hundreds of logs may give one warning, each at its own place. */
static void drop_repeats(rw_diag *diag, size_t first) {
    size_t kept = first;
    for (size_t i = first; i < diag->warning_count && kept < MOST_WARNINGS; i++) {
        const char *words = strstr(diag->warnings[i], ": ");
        bool is_new = true;
        for (size_t k = 0; words && is_new && k < kept; k++)
            is_new = !strstr(diag->warnings[k], words);
        if (is_new)
            memmove(diag->warnings[kept++], diag->warnings[i], RW_MESSAGE_BYTES);
    }
    diag->warning_count = kept;
}

static rw_status read_file(reader *r, const char *path) {
    const rw_run_options *options = r->analysis->options;
    size_t warnings = r->diag->warning_count;
    r->path = path;
    RW_TRY(skip_refused(r, rw_read_nccl_tests(path, r->study->collective, take_run, r, r->diag)));
    drop_repeats(r->diag, warnings);
    r->study->interrupted |= options->report && !options->report(options->context, 0, 0);
    if (r->study->tests.count > RW_MAX_PAIR_TESTS)
        return rw_fail_at(r->diag, ((rw_where){r->study->folder, 0}),
                          "this folder is over the limit of %d tests; move older ones out",
                          RW_MAX_PAIR_TESTS);
    return RW_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it. */
static rw_status read_folder(reader *r, const char *path, uint32_t depth) {
    rw_folder_entries entries = {0};
    rw_status status = rw_list_folder(path, &r->study->arena, &entries, r->diag);
    for (size_t i = 0; status == RW_OK && !r->study->interrupted && i < entries.count; i++) {
        const rw_folder_entry *entry = &entries.items[i];
        if (!entry->is_folder)
            status = strcmp(entry->name, "report.html") ? read_file(r, entry->path) : RW_OK;
        else if (depth < DEEPEST_FOLDER)
            status = read_folder(r, entry->path, depth + 1);
        else
            rw_warn(r->diag, (rw_where){entry->path, 0},
                    "skipped, since it is over %d folders deep", DEEPEST_FOLDER);
    }
    free(entries.items);
    return status;
}

rw_status rw_read_pair_tests(rw_pair_analysis *a, rw_logged_hosts *names) {
    reader r = {a, a->study, names, .diag = a->diag};
    rw_status status = read_folder(&r, a->study->folder, 0);
    rw_names_free(&r.numbers);
    if (status != RW_OK || a->study->interrupted)
        return status;
    if (!a->study->tests.count && r.skipped)
        return rw_fail(a->diag, RW_EINPUT, "%s. No log in the folder can be used", r.first_reason);
    if (!a->study->tests.count)
        return rw_fail_at(a->diag, ((rw_where){a->study->folder, 0}),
                          "this folder has no log of %s; save each test's output in it",
                          a->study->collective == RW_COLLECTIVES ? "nccl-tests"
                                                                 : "that collective");
    if (r.skipped)
        rw_warn(a->diag, RW_NOWHERE, "%s. Files or runs that are skipped: %zu, from this one",
                r.first_reason, r.skipped);
    return RW_OK;
}
