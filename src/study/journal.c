#include "study/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/formatted.h"
#include "base/sheet.h"
#include "result/verdict.h"

#define HEADING "fingerprint,status,time_ps,cause,warnings\n"

/* The warnings are one cell, with a tab after each, since none holds a control character. The tab
 * has the cell quoted, and so shows whether a line is whole. */
enum { HEAD_BYTES = 128, LINE_BYTES = HEAD_BYTES + 2 * RW_MAX_WARNINGS * RW_MESSAGE_BYTES };

/* Up to the warnings. */
static void spell_head(char *line, uint64_t fingerprint, rw_run_outcome o) {
    *line = '\0';
    rw_append(line, HEAD_BYTES, "%016" PRIx64 ",%s,%" PRId64 ",%s,", fingerprint,
              o.completed ? "completed" : "stalled", o.time,
              o.cause == RW_NONE ? "none" : rw_cause_names[o.cause]);
}

/* A head counts if writing its values gives the same text. Returns its length, or 0. */
static size_t read_head(const char *line, uint64_t *fingerprint, rw_run_outcome *outcome) {
    char *rest = NULL, again[HEAD_BYTES];
    *fingerprint = strtoull(line, &rest, 16);
    *outcome = (rw_run_outcome){!strncmp(rest, ",c", 2), .cause = RW_NONE};
    rest = *rest ? strchr(rest + 1, ',') : NULL;
    outcome->time = rest ? strtoll(rest + 1, NULL, 10) : -1;
    for (; outcome->time >= 0 && outcome->cause != RW_CAUSES; outcome->cause++) {
        spell_head(again, *fingerprint, *outcome);
        if (strncmp(again, line, strlen(again)) == 0)
            return strlen(again);
    }
    return 0;
}

/* In place. False unless the cell is empty or quoted, and ends the line. */
static bool unquote(char *cell) {
    const char *from = cell;
    if (*from == '"') {
        from += 1 + rw_has_formula_guard(from + 1);
        for (; *from && (from[0] != '"' || from[1] == '"'); from += *from == '"' ? 2 : 1)
            *cell++ = *from;
        from += *from == '"';
    }
    bool whole = strcmp(from + (*from == '\r'), "\n") == 0;
    *cell = '\0';
    return whole;
}

/* False when memory is short. */
static bool take_line(rw_journal *j, char *line) {
    uint64_t fingerprint = 0;
    rw_kept_run run = {.warnings = j->runs.count ? j->runs.items[j->runs.count - 1].warnings : ""};
    char *warnings = line + read_head(line, &fingerprint, &run.outcome);
    if (warnings == line || !unquote(warnings))
        return true;
    if (strcmp(warnings, run.warnings) != 0) /* Neighbours often warn alike, and share the text. */
        run.warnings = rw_arena_copy(&j->arena, warnings, strlen(warnings));
    if (!run.warnings || !RW_PUSH(j->runs, run))
        return false;
    rw_map_entry *entry = rw_map_add(&j->numbers, fingerprint >> 1);
    if (entry)
        entry->number = j->runs.count - 1;
    return entry;
}

static bool read_file(rw_journal *j, const char *path) {
    FILE *in = fopen(path, "re");
    bool fits = true;
    for (char line[LINE_BYTES]; in && fits && fgets(line, sizeof line, in);)
        fits = take_line(j, line);
    if (in)
        (void)fclose(in);
    return fits;
}

static rw_status fail_writing(const rw_journal *j, int error, rw_diag *diag) {
    return rw_fail(diag, RW_ESYSTEM, "cannot keep the finished runs in %s: %s", j->folder,
                   strerror(error));
}

/* One write, so that threads' lines do not mix. A short one is tried on, to learn the cause. */
static rw_status append(const rw_journal *j, const char *text, rw_diag *diag) {
    for (ssize_t written; *text; text += written)
        if ((written = write(j->file, text, strlen(text))) < 0)
            return fail_writing(j, errno, diag);
    return RW_OK;
}

rw_status rw_journal_open(rw_journal *j, const char *folder, uint32_t rank, rw_diag *diag) {
    *j = (rw_journal){folder, .file = open(rw_path_of("%s/runs-%u.csv", folder, rank).text,
                                           O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666)};
    DIR *listing = j->file < 0 ? NULL : opendir(folder);
    if (!listing)
        return fail_writing(j, errno, diag);
    bool fits = true;
    for (const struct dirent *entry; fits && (entry = readdir(listing));)
        if (fnmatch("runs-*.csv", entry->d_name, 0) == 0)
            fits = read_file(j, rw_path_of("%s/%s", folder, entry->d_name).text);
    closedir(listing);
    if (!fits)
        return rw_fail_memory(diag);
    char last = '\n';
    off_t size = lseek(j->file, 0, SEEK_END);
    if (size > 0 && pread(j->file, &last, 1, size - 1) < 0)
        return fail_writing(j, errno, diag);
    return append(j, size <= 0 ? HEADING : last == '\n' ? "" : " (cut short)\n", diag);
}

void rw_journal_close(rw_journal *j) {
    if (j->folder && j->file >= 0)
        close(j->file);
    free(j->numbers.entries);
    free(j->runs.items);
    rw_arena_free(&j->arena);
}

bool rw_journal_recall(const rw_journal *j, uint64_t fingerprint, rw_run_outcome *outcome,
                       rw_diag *diag) {
    const rw_map_entry *entry = rw_map_find(&j->numbers, fingerprint >> 1);
    if (!entry)
        return false;
    *outcome = j->runs.items[entry->number].outcome;
    for (const char *text = j->runs.items[entry->number].warnings; *text; text += *text == '\t') {
        int length = (int)strcspn(text, "\t");
        rw_warn(diag, RW_NOWHERE, "%.*s", length, text);
        text += length;
    }
    return true;
}

rw_status rw_journal_add(const rw_journal *j, uint64_t fingerprint, rw_run_outcome outcome,
                         size_t from, rw_diag *diag) {
    char line[LINE_BYTES], warnings[RW_MAX_WARNINGS * RW_MESSAGE_BYTES + 1] = "";
    for (size_t i = from; i < diag->warning_count; i++)
        rw_append(warnings, sizeof warnings, "%s\t", diag->warnings[i]);
    spell_head(line, fingerprint, outcome);
    FILE *out = fmemopen(line, sizeof line, "a");
    if (!out)
        return rw_fail_memory(diag);
    rw_write_cell(warnings, '\n', out);
    if (fclose(out) != 0)
        return rw_fail_memory(diag);
    return append(j, line, diag);
}
