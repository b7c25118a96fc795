#include "report/pairs.h"

#include <string.h>

#include "base/formatted.h"
#include "report/json_values.h"
#include "report/report.h"

enum {
    MOST_MAPPED_HOSTS = 32,
    MOST_PRINTED_SUSPECTS = 20,
    MOST_LISTED_RIVALS = 8,
    LABEL_WIDTH = 24
};

/* The slowest test of each two hosts, by their places among the tested ones. */
typedef struct {
    uint32_t hosts[MOST_MAPPED_HOSTS], count;
    const rw_pair_test *cells[MOST_MAPPED_HOSTS][MOST_MAPPED_HOSTS];
    bool has_pair;
} pair_map;

static uint32_t place_in(const pair_map *map, uint32_t host) {
    uint32_t place = 0;
    while (map->hosts[place] != host)
        place++;
    return place;
}

static void fill_map(const rw_pair_study *study, pair_map *map) {
    for (uint32_t host = 0; host < study->design->model.fabric.hosts; host++)
        if (study->host_names[host])
            map->hosts[map->count++] = host;
    for (const rw_pair_test *t = study->tests.items; t < study->tests.items + study->tests.count;
         t++) {
        if (t->host_count != 2)
            continue;
        uint32_t a = place_in(map, t->hosts[0]), b = place_in(map, t->hosts[1]);
        if (!map->cells[a][b] || t->excess > map->cells[a][b]->excess)
            map->cells[a][b] = map->cells[b][a] = t;
        map->has_pair = true;
    }
}

static int mark_of(const rw_pair_test *test) {
    if (!test || test->failure)
        return test ? 'X' : ' ';
    return test->is_slow ? '0' + (int)fmin(round(10 * rw_test_share(test)), 9) : '.';
}

static void write_map(const rw_pair_study *study, FILE *out) {
    pair_map map = {.count = 0};
    int width = 0;
    if (study->tested_hosts <= MOST_MAPPED_HOSTS)
        fill_map(study, &map);
    if (!map.has_pair)
        return;
    for (uint32_t i = 0; i < map.count; i++)
        width = RW_MAX(width, (int)strnlen(study->host_names[map.hosts[i]], LABEL_WIDTH));
    fprintf(
        out,
        "\nPairs: '.' is normal, a digit is tenths of the expected bandwidth, and X failed.\n%*s",
        width + 3, "");
    for (uint32_t column = 0; column < map.count; column++)
        fprintf(out, " %u", column % 10);
    for (uint32_t row = 0; row < map.count; row++) {
        char name[LABEL_WIDTH + 1] = "";
        rw_append(name, sizeof name, "%s", study->host_names[map.hosts[row]]);
        rw_make_printable(name);
        fprintf(out, "\n%-*s %2u", width, name, row);
        for (uint32_t column = 0; column < map.count; column++)
            fprintf(out, " %c", row == column ? '\\' : mark_of(map.cells[row][column]));
    }
    fputc('\n', out);
}

void rw_write_pair_summary(const rw_pair_study *study, FILE *out) {
    for (size_t i = 0; i < study->findings.count; i++)
        rw_write_wrapped(i ? "" : "verdict", study->findings.items[i], out);
    for (size_t i = 0; i < RW_MIN(study->suspects.count, MOST_PRINTED_SUSPECTS); i++) {
        const rw_suspect *s = &study->suspects.items[i];
        fputc('\n', out);
        rw_write_wrapped(
            rw_path_of("%3zu.", i + 1).text,
            rw_path_of("%s %s", rw_suspect_kind_names[s->part.kind], s->part.name).text, out);
        rw_write_wrapped("     seen", s->evidence, out);
        if (s->next_test)
            rw_write_wrapped("     next", s->next_test, out);
    }
    if (study->suspects.count > MOST_PRINTED_SUSPECTS)
        fprintf(out, "\n%zu more suspects; --json lists them all\n",
                study->suspects.count - MOST_PRINTED_SUSPECTS);
    write_map(study, out);
}

static json_t *part_json(rw_named_part part) {
    return json_pack("{s:s, s:s}", "kind", rw_suspect_kind_names[part.kind], "name", part.name);
}

static uint32_t named_alternatives(const rw_suspect *s) {
    return RW_MIN(s->alternative_count, RW_MAX_ALTERNATIVES);
}

/* `rival` is NULL for the entry of the suspect itself. */
static json_t *suspect_json(const rw_suspect *s, size_t cause, const rw_named_part *rival) {
    json_t *out = part_json(rival ? *rival : s->part), *alternatives = json_array();
    rw_json_put(
        &out, "evidence",
        rival ? json_sprintf("It accounts for the same %u slow tests as the %s %s, and the logs "
                             "cannot tell the two apart.",
                             s->slow_tests, rw_suspect_kind_names[s->part.kind], s->part.name)
              : json_string(s->evidence));
    rw_json_put(&out, "cause", rw_json_count(cause));
    rw_json_put(&out, "slow_tests", rw_json_count(s->slow_tests));
    rw_json_put(&out, "share", rw_json_rounded(s->share));
    for (uint32_t i = 0; i < (rival ? 1 : named_alternatives(s)); i++)
        rw_json_append(&alternatives, part_json(rival ? s->part : s->alternatives[i]));
    rw_json_put(&out, "alternatives", alternatives);
    rw_json_put(&out, "next_test", s->next_test ? json_string(s->next_test) : json_null());
    return out;
}

/* Rivals are suspects too, and follow all those that were chosen. A host's or a switch's links are
 * parts of it, and stand only among its alternatives. */
static json_t *suspects_json(const rw_pair_study *study) {
    json_t *list = json_array();
    for (size_t i = 0; i < study->suspects.count; i++)
        rw_json_append(&list, suspect_json(&study->suspects.items[i], i, NULL));
    for (size_t i = 0; i < study->suspects.count; i++) {
        const rw_suspect *s = &study->suspects.items[i];
        for (uint32_t k = 0; k < RW_MIN(s->alternative_count, MOST_LISTED_RIVALS); k++)
            if (s->alternatives[k].kind != RW_SUSPECT_LINK || s->part.kind == RW_SUSPECT_LINK)
                rw_json_append(&list, suspect_json(s, i, &s->alternatives[k]));
    }
    return list;
}

static json_t *test_json(const rw_pair_study *study, const rw_pair_test *t) {
    json_t *hosts = json_array();
    for (uint32_t i = 0; i < t->host_count; i++)
        rw_json_append(&hosts, rw_json_printable(study->host_names[t->hosts[i]]));
    json_t *out = json_pack("{s:o, s:i, s:o, s:s}", "file", rw_json_printable(t->where.file),
                            "line", (int)t->where.line, "hosts", hosts, "status",
                            t->failure   ? "failed"
                            : t->is_slow ? "slow"
                                         : "normal");
    if (t->failure) {
        rw_json_put(&out, "failure", rw_json_printable(t->failure));
    } else {
        rw_json_put(&out, "collective", json_string(rw_collective_names[t->collective]));
        rw_json_put(&out, "size", rw_json_count(t->size));
        rw_json_put(&out, "measured_us", rw_json_microseconds(t->measured));
        rw_json_put(&out, "predicted_us", rw_json_microseconds(t->predicted));
        rw_json_put(&out, "share", rw_json_rounded(rw_test_share(t)));
    }
    rw_json_put(&out, "cause", t->suspect == RW_NONE ? json_null() : rw_json_count(t->suspect));
    return out;
}

bool rw_write_pair_json(const rw_pair_study *study, const rw_diag *diag, FILE *out) {
    static const char *const verdicts[] = {[RW_PAIRS_NORMAL] = "normal",
                                           [RW_PAIRS_SCATTERED] = "scattered",
                                           [RW_PAIRS_SLOW] = "slow",
                                           [RW_PAIRS_FAILED] = "failed"};
    json_t *root = json_object(), *findings = json_array(), *tests = json_array();
    for (size_t i = 0; i < study->findings.count; i++)
        rw_json_append(&findings, json_string(study->findings.items[i]));
    for (size_t i = 0; i < study->tests.count; i++)
        rw_json_append(&tests, test_json(study, &study->tests.items[i]));
    rw_json_put(&root, "format", rw_json_count(RW_RESULT_FORMAT));
    rw_json_put(&root, "verdict", json_string(verdicts[study->verdict]));
    rw_json_put(&root, "findings", findings);
    rw_json_put(&root, "suspects", suspects_json(study));
    rw_json_put(&root, "tests", tests);
    return rw_json_finish(root, diag, out);
}
