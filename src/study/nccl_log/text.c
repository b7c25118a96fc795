/* Reads what nccl-tests prints around its table: where runs begin and end, their options and ranks,
 * and the errors of the test, of NCCL and of the launcher. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "study/nccl_log/table.h"

enum { QUOTE_BYTES = 240 };

typedef struct {
    rw_nccl_runs *runs;
    rw_nccl_table table;
    rw_log_words words;
    char quote[QUOTE_BYTES];         /* The start of the line, before it was split. */
    char command[RW_LOG_NAME_BYTES]; /* The program on the last command line. */
    bool has_command_for_run;        /* That line came after the last run began. */
    bool run_has_failed;
    rw_log_settings next_settings; /* Shown above the header of the run that they are for. */
    /* NCCL and launchers also print warnings about errors that they survive. Such a warning is a
     * failure only if the run makes no progress after it. */
    rw_line_count warnings;
    uint32_t pending_warning_line; /* The first warning with no progress since, or 0. */
    char pending_warning[QUOTE_BYTES];
} text_reader;

#define HAS_ANY(line, ...) has_any(line, (const char *const[]){__VA_ARGS__, NULL})

static bool has_any(const char *line, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strcasestr(line, *phrases))
            return true;
    return false;
}

static void copy_quote(char *quote, const char *line) {
    *quote = '\0';
    line += strspn(line, " \t#");
    rw_append(quote, QUOTE_BYTES, "%.*s", 2 * QUOTE_BYTES, line);
    for (char *end = quote + strlen(quote); end > quote && isspace((unsigned char)end[-1]);)
        *--end = '\0';
}

static void fail_here(text_reader *r) {
    rw_note_log_failure(r->runs, "line %u says \"%s\"", r->runs->where.line, r->quote);
    r->run_has_failed = true;
}

/* Records a warning. After the footer NCCL often warns of connections that close, so there only
 * errors can be failures. */
static void note_warning(text_reader *r, const char *line) {
    if (!r->warnings.count++)
        r->warnings.first_line = r->runs->where.line;
    if (r->pending_warning_line ||
        (rw_last_run(r->runs)->concluded && !HAS_ANY(line, "error", "Got completion")))
        return;
    r->pending_warning_line = r->runs->where.line;
    copy_quote(r->pending_warning, line);
}

static void end_run(text_reader *r) {
    rw_end_table_row(&r->table);
    if (r->pending_warning_line)
        rw_note_log_failure(r->runs, "the run stops after line %u, which says \"%s\"",
                            r->pending_warning_line, r->pending_warning);
    r->pending_warning_line = 0;
}

static rw_status begin_run(text_reader *r) {
    end_run(r);
    r->table = (rw_nccl_table){.runs = r->runs};
    r->run_has_failed = false;
    return rw_begin_run(r->runs);
}

/* A line of a run's header begins a new run if the last one is past its own header. */
static rw_status enter_header(text_reader *r) {
    const rw_nccl_run *run = rw_last_run(r->runs);
    if (run->has_table || run->concluded || r->run_has_failed)
        RW_TRY(begin_run(r));
    if (r->has_command_for_run)
        memcpy(rw_last_run(r->runs)->command, r->command, sizeof r->command);
    r->has_command_for_run = false;
    rw_merge_log_settings(&rw_last_run(r->runs)->settings, &r->next_settings);
    r->next_settings = (rw_log_settings){0};
    return RW_OK;
}

/* Whose settings a line of the library's own output gives. */
static rw_log_settings *running_settings(text_reader *r) {
    rw_nccl_run *run = rw_last_run(r->runs);
    return run->concluded ? &r->next_settings : &run->settings;
}

/* Reads what NCCL_DEBUG adds to a line, and cuts it off. False if there is none. */
static bool take_debug_output(text_reader *r, char *line) {
    rw_note_library_line(&running_settings(r)->setup, line);
    char *at = line;
    while ((at = strstr(at, "NCCL ")) && strncmp(at + 5, "INFO", 4) != 0 &&
           strncmp(at + 5, "WARN", 4) != 0 && strncmp(at + 5, "TRACE", 5) != 0 &&
           strncmp(at + 5, "version", 7) != 0)
        at++;
    if (!at)
        return false;
    rw_add_nccl_variables(running_settings(r), at, " set by environment to ");
    if (at[5] == 'W')
        note_warning(r, at);
    *at = '\0';
    return true;
}

/* Whether the line reports an error that ends the test, from nccl-tests, NCCL, Open MPI, MPICH,
 * Slurm or a shell. */
static bool is_fatal(const char *line) {
    const char *text = line + strspn(line, " \t");
    return strncmp(text, "# error:", 8) == 0 || strstr(line, ":# error:") ||
           strstr(line, " # error:") ||
           HAS_ANY(line, "NCCL failure", "CUDA failure", "HIP failure", ": Test failure",
                   "Test timeout (", "Invalid number of GPUs", "ncclInternalError",
                   "ncclSystemError", "ncclRemoteError", "ncclUnhandledCudaError",
                   "unhandled system error", "unhandled cuda error", "exited on signal",
                   "non-zero exit code", "non-zero status", "MPI_ABORT was invoked",
                   "BAD TERMINATION", "Exited with exit code", "CANCELLED AT", "Caught signal",
                   "Segmentation fault", "core dumped");
}

/* Whether the line says FAILED, other than as "0 FAILED" in a script's own summary. */
static bool says_failed(const rw_log_words *words, bool is_footer) {
    uint32_t at = rw_find_log_word(words, "FAILED");
    return at < words->count &&
           (is_footer || (strcmp(words->items[at], "FAILED") == 0 &&
                          (at == 0 || strcmp(words->items[at - 1], "0") != 0)));
}

/* The number that follows the word `name`, or 0. */
static uint64_t number_after(const rw_log_words *words, const char *name) {
    uint64_t value = 0;
    return rw_read_log_whole(rw_log_word(words, rw_find_log_word(words, name) + 1), &value) ? value
                                                                                            : 0;
}

/* "nThread 1 nGpus 8 minBytes 8 maxBytes 1024 step: 2(factor) ... agg iters: 1 ... unalign: 0" */
static rw_status read_options(text_reader *r) {
    RW_TRY(enter_header(r));
    rw_nccl_run *run = rw_last_run(r->runs);
    const rw_log_words *words = &r->words;
    const char *step = rw_log_word(words, rw_find_log_word(words, "step:") + 1);
    uint64_t aggregation = 0;
    if (rw_read_log_whole(rw_log_word(words, rw_find_log_word(words, "agg") + 2), &aggregation))
        run->sweep.aggregation = (uint32_t)RW_MIN(RW_MAX(aggregation, 1), UINT32_MAX);
    run->last_size = number_after(words, "maxBytes");
    run->settings.setup.gpus_per_thread =
        (uint32_t)RW_MIN(number_after(words, "nGpus"), UINT32_MAX);
    run->size_factor = strcasestr(step, "(factor)") ? strtoull(step, NULL, 10) : 0;
    rw_add_test_option(&run->settings, 'G', number_after(words, "graph:") != 0);
    rw_add_test_option(&run->settings, 'u', number_after(words, "unalign:") != 0);
    return RW_OK;
}

/* "Rank 3 Group 0 Pid 77 on node7 device 3 [0x18] NVIDIA H100". Old versions lack Group or Pid. */
static bool is_rank_line(const rw_log_words *words) {
    uint64_t rank;
    uint32_t at = rw_find_log_word(words, "Rank"), on = rw_find_log_word(words, "on");
    return rw_read_log_whole(rw_log_word(words, at + 1), &rank) && on > at &&
           on + 1 < words->count &&
           (strcasecmp(words->items[on - 2], "Pid") == 0 ||
            strcasecmp(rw_log_word(words, on + 2), "device") == 0);
}

static rw_status read_rank(text_reader *r) {
    const rw_log_words *words = &r->words;
    RW_TRY(enter_header(r));
    char gpu[RW_LOG_VALUE_BYTES] = "";
    for (uint32_t at = rw_find_log_word(words, "device") + 2; at < words->count; at++)
        rw_append(gpu, sizeof gpu, "%s%s", *gpu ? " " : "", words->items[at]);
    rw_note_log_gpu(&rw_last_run(r->runs)->settings.setup, gpu);
    /* The words lack all that was in brackets, as the GPU's address is. */
    const char *device = strcasestr(r->quote, " device "),
               *address = device ? strchr(device, '[') : NULL;
    return rw_add_log_rank(r->runs, number_after(words, "Rank"), number_after(words, "Group"),
                           rw_log_word(words, rw_find_log_word(words, "on") + 1),
                           number_after(words, "device"), address ? address : "");
}

static rw_status read_program(text_reader *r, const char *name) {
    RW_TRY(enter_header(r));
    const char *slash = strrchr(name, '/'), *known = rw_last_run(r->runs)->program;
    name = slash ? slash + 1 : name;
    if (*known && strncmp(known, name, RW_LOG_NAME_BYTES - 1) != 0)
        RW_TRY(begin_run(r));
    rw_nccl_run *run = rw_last_run(r->runs);
    *run->program = '\0';
    rw_append(run->program, sizeof run->program, "%s", name);
    return RW_OK;
}

/* People paste the command, such as "mpirun ./build/all_gather_perf -b 8", above its output. */
static void note_command(text_reader *r) {
    bool is_argument = false;
    for (uint32_t at = 0; at + 1 < r->words.count; at++) {
        const char *word = r->words.items[at], *slash = strrchr(word, '/');
        if (is_argument)
            rw_add_test_argument(&r->next_settings, word, r->words.items[at + 1]);
        if (strstr(word, "_perf") && *r->words.items[at + 1] == '-') {
            *r->command = '\0';
            rw_append(r->command, sizeof r->command, "%s", slash ? slash + 1 : word);
            r->has_command_for_run = is_argument = true;
        }
    }
    if (is_argument)
        rw_add_test_argument(&r->next_settings, r->words.items[r->words.count - 1], "");
}

static bool has_words(const rw_log_words *words, const char *first, const char *second) {
    return strcasecmp(rw_log_word(words, rw_find_log_word(words, first) + 1), second) == 0;
}

static void read_footer(text_reader *r) {
    rw_end_table_row(&r->table);
    if (!rw_last_run(r->runs)->concluded)
        r->pending_warning_line = 0;
    rw_last_run(r->runs)->concluded = true;
    if (has_words(&r->words, "bounds", "values") && number_after(&r->words, ":"))
        fail_here(r);
}

static rw_status read_row(text_reader *r, bool is_interrupted) {
    const rw_nccl_run *run = rw_last_run(r->runs);
    if ((run->concluded || !run->has_table) && rw_begins_table_row(&r->words))
        RW_TRY(enter_header(r));
    size_t rows = r->runs->row_count;
    RW_TRY(rw_read_table_line(&r->table, &r->words, is_interrupted));
    if (r->runs->row_count > rows && r->pending_warning_line != r->runs->where.line)
        r->pending_warning_line = 0;
    return RW_OK;
}

static rw_status read_line(text_reader *r, char *line) {
    const rw_log_words *words = &r->words;
    bool is_interrupted = take_debug_output(r, line);
    copy_quote(r->quote, line);
    if (is_fatal(line))
        fail_here(r);
    else if (HAS_ANY(line, "NCCL error", "CUDA error", "srun: error", "slurmstepd: error",
                     "UCX  ERROR"))
        note_warning(r, line);
    else if (line[strspn(line, " \t")] != '#' ||
             strstr(line, "_perf")) /* '#' is also root's prompt. */
        rw_add_nccl_variables(&r->next_settings, line, "=");
    rw_split_log_line(line, &r->words);
    bool is_footer = has_words(words, "bounds", "values") || has_words(words, "Avg", "bus");
    if (says_failed(words, is_footer))
        fail_here(r);
    if (is_footer) {
        read_footer(r);
        return RW_OK;
    }
    if (has_words(words, "test", "starting:"))
        return read_program(r, rw_log_word(words, rw_find_log_word(words, "starting:") + 1));
    if (rw_find_log_word(words, "minBytes") < words->count)
        return read_options(r);
    if (is_rank_line(words))
        return read_rank(r);
    if (rw_is_table_heading(words)) {
        RW_TRY(enter_header(r));
        return rw_read_table_heading(&r->table, words);
    }
    rw_nccl_run *run = rw_last_run(r->runs);
    rw_add_test_option(&run->settings, 'z', has_words(words, "Blocking", "Enabled:"));
    if (has_words(words, "Reducing", "maxBytes"))
        run->last_size = number_after(words, "to");
    note_command(r);
    return *rw_log_word(words, 0) == '#' ? RW_OK : read_row(r, is_interrupted);
}

rw_status rw_read_nccl_text(rw_nccl_runs *runs, char *text) {
    text_reader r = {.runs = runs};
    RW_TRY(begin_run(&r));
    for (char *line; (line = strsep(&text, "\n")); runs->where.line++)
        if (*line)
            RW_TRY(read_line(&r, line));
    end_run(&r);
    if (r.warnings.count && !*runs->failure)
        rw_warn(runs->diag, (rw_where){runs->where.file, r.warnings.first_line},
                "NCCL or the launcher gave warnings that did not stop the test, but may have "
                "slowed it: %u, from this one",
                r.warnings.count);
    return RW_OK;
}
