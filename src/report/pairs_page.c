/* The report.html of `railweave explain` for a folder of logs. */
#include <stdlib.h>
#include <string.h>

#include "base/formatted.h"
#include "report/html.h"
#include "report/pairs.h"

static void write_suspect(const rw_suspect *s, FILE *out) {
    fputs("<li><div>", out);
    rw_html_element(
        "h2", rw_path_of("%s %s", rw_suspect_kind_names[s->part.kind], s->part.name).text, out);
    fprintf(out, "<div class=\"meter\"><div style=\"width:%.1f%%\"></div></div>",
            100 * (1 - s->share));
    fprintf(
        out,
        "<p class=\"note\">Its tests lose %.0f%% of their bandwidth</p></div>\n<dl><dt>Seen</dt>",
        100 * (1 - s->share));
    rw_html_element("dd", s->evidence, out);
    if (s->next_test) {
        fputs("<dt>Next</dt>", out);
        rw_html_element("dd", s->next_test, out);
    }
    fputs("</dl></li>\n", out);
}

/* `places` gets, by host, its index among the tested ones. */
static json_t *hosts_data(const rw_pair_study *study, uint32_t *places) {
    json_t *hosts = json_array();
    for (uint32_t host = 0, count = 0; host < study->design->model.fabric.hosts; host++)
        if (study->host_names[host]) {
            places[host] = count++;
            rw_json_append(&hosts, json_pack("[o, i]", rw_json_printable(study->host_names[host]),
                                             (int)study->plan.devices.items[host].segment));
        }
    return hosts;
}

static json_t *test_data(const rw_pair_test *t, const uint32_t *places) {
    json_t *hosts = json_array();
    for (uint32_t i = 0; i < t->host_count; i++)
        rw_json_append(&hosts, rw_json_count(places[t->hosts[i]]));
    return json_pack("[o, f, f, b, i, o]", hosts, rw_test_share(t),
                     rw_test_bandwidth(t, t->measured), t->is_slow,
                     t->suspect == RW_NONE ? -1 : (int)t->suspect,
                     rw_json_printable(basename(t->where.file)));
}

bool rw_write_pair_page(const rw_pair_study *study, const rw_diag *diag, FILE *out) {
    uint32_t *places = RW_NEW(uint32_t, study->design->model.fabric.hosts);
    if (!places)
        return false;
    rw_html_begin("explain", study->source.path, study->findings.items[0], out);
    json_t *hosts = hosts_data(study, places), *tests = json_array(), *suspects = json_array();
    fputs("<ol class=\"findings\">\n", out);
    for (size_t i = 0; i < study->suspects.count; i++) {
        write_suspect(&study->suspects.items[i], out);
        rw_json_append(&suspects, json_string(study->suspects.items[i].part.name));
    }
    fputs("</ol>\n", out);
    for (size_t i = 1; i < study->findings.count; i++)
        rw_html_element("p", study->findings.items[i], out);
    for (size_t i = 0; i < study->tests.count; i++)
        rw_json_append(&tests, test_data(&study->tests.items[i], places));
    free(places);
    return rw_html_end(json_pack("{s:s, s:o, s:o, s:o}", "kind", "pairs", "hosts", hosts, "tests",
                                 tests, "suspects", suspects),
                       diag, out);
}
