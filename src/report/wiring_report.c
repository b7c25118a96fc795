/* What `railweave verify` prints, as text and as JSON. */
#include <math.h>

#include "plan/naming.h"
#include "report/json_values.h"
#include "report/plan_report.h"
#include "report/report.h"

enum { MOST_NAMED = 5 };

static void write_mistake(const rw_mistake *m, FILE *out) {
    fprintf(out, "%s%s%s", rw_mistake_names[m->kind], m->wrong_rail ? ", wrong rail" : "",
            m->wrong_plane ? ", wrong plane" : "");
    if (m->lost)
        fprintf(out, ": loses %s; %.3g%% of a NIC or of a switch's uplinks is out",
                rw_spell_rounded(m->lost, RW_RATE).text, 100 * m->lost_share);
    fprintf(out, "\n  %s\n", m->fix);
}

/* Continues a sentence whose subject is one or all of the mistakes. */
static void write_cost(const rw_wiring_cost *cost, FILE *out) {
    const double least_shown = 0.0005;
    char job[RW_MESSAGE_BYTES] = "";
    rw_append(job, sizeof job, "%.60s", cost->job);
    rw_make_printable(job);
    if (cost->obstacle)
        fprintf(out, "nothing can run: %s", cost->obstacle);
    else if (cost->found == RW_NEVER)
        fprintf(out, "%s stalls", job);
    else if (fabs(rw_cost_share(cost)) < least_shown)
        fprintf(out, "%s takes its planned %s", job, rw_spell_time(cost->planned).text);
    else
        fprintf(out, "%s takes %s, %.1f%% %s its planned %s", job, rw_spell_time(cost->found).text,
                100 * fabs(rw_cost_share(cost)), cost->found > cost->planned ? "over" : "under",
                rw_spell_time(cost->planned).text);
}

static void write_total_cost(const rw_wiring *w, const rw_wiring_costs *costs, FILE *out) {
    fputs("As it is cabled, ", out);
    write_cost(&costs->together, out);
    fprintf(out, " (on the %s engine).\n", costs->engine);
    if (costs->count < w->mistakes.count)
        fprintf(out, "Only the first %u errors were simulated alone.\n", costs->count);
}

static void write_silent_devices(const rw_wiring *w, FILE *out) {
    uint32_t count = 0;
    for (size_t i = 0; i < w->plan->devices.count; i++)
        if (!w->observed->has_report[i] && count++ < MOST_NAMED)
            fprintf(out, "%s%s", count == 1 ? "There is no report from " : ", ",
                    w->plan->devices.items[i].name);
    if (count > MOST_NAMED)
        fprintf(out, " and %s more", rw_spell_amount(count - MOST_NAMED).text);
    fputs(count ? ".\n" : "", out);
}

void rw_write_wiring_summary(const rw_wiring *w, const rw_wiring_costs *costs, FILE *out) {
    for (size_t i = 0; i < w->mistakes.count; i++) {
        write_mistake(&w->mistakes.items[i], out);
        if (!costs->engine || i >= costs->count)
            continue;
        fputs("  with this error alone, ", out);
        write_cost(&costs->alone[i], out);
        fputc('\n', out);
    }
    fprintf(out, "%s%s of %s cables are correct, and %s unobserved. %s %s.\n",
            w->mistakes.count ? "\n" : "", rw_spell_amount(w->correct).text,
            rw_spell_amount((double)w->plan->cables.count).text,
            rw_spell_amount(w->unobserved).text, rw_spell_amount((double)w->mistakes.count).text,
            w->mistakes.count == 1 ? "error" : "errors");
    if (costs->engine)
        write_total_cost(w, costs, out);
    if (w->unverified)
        fprintf(out,
                "Of the unobserved, %s have a neighbour whose name or port the plan does not know; "
                "site.inventory can give it those.\n",
                rw_spell_amount(w->unverified).text);
    if (w->unobserved > w->unverified)
        write_silent_devices(w, out);
}

static json_t *cost_json(const rw_wiring_cost *cost) {
    bool finishes = cost->found != RW_NEVER;
    json_t *out = json_pack("{s:o, s:s, s:f}", "job", rw_json_printable(cost->job), "status",
                            cost->obstacle ? "refused" : rw_status_word(finishes), "planned_us",
                            rw_to_us(cost->planned));
    if (cost->obstacle)
        rw_json_put(&out, "reason", rw_json_printable(cost->obstacle));
    if (finishes) {
        rw_json_put(&out, "time_us", rw_json_microseconds(cost->found));
        rw_json_put(&out, "added_share", rw_json_rounded(rw_cost_share(cost)));
    }
    return out;
}

/* `cost` may be NULL. */
static json_t *describe(const rw_wiring *w, const rw_mistake *m, const rw_wiring_cost *cost) {
    json_t *entry = json_object(), *ports = json_array(), *cables = json_array();
    for (uint32_t i = 0; i < m->port_count; i++) {
        const rw_found_port *found = &w->ports.items[m->ports[i]];
        json_t *port = json_object();
        rw_json_put(&port, "device", rw_json_printable(found->device_name));
        rw_json_put(&port, "port", rw_json_printable(found->name ? found->name : ""));
        rw_json_append(&ports, port);
    }
    for (uint32_t i = 0; i < m->cable_count; i++)
        rw_json_append(&cables, json_string(rw_cable_label(w->plan, m->cables[i]).text));
    rw_json_put(&entry, "kind", json_string(rw_mistake_names[m->kind]));
    rw_json_put(&entry, "ports", ports);
    rw_json_put(&entry, "fix", rw_json_printable(m->fix));
    rw_json_put(&entry, "cables", cables);
    rw_json_put(&entry, "wrong_rail", json_boolean(m->wrong_rail));
    rw_json_put(&entry, "wrong_plane", json_boolean(m->wrong_plane));
    rw_json_put(&entry, "lost_gbps", rw_json_rounded(rw_to_gbps(m->lost)));
    rw_json_put(&entry, "lost_share", rw_json_rounded(m->lost_share));
    if (cost)
        rw_json_put(&entry, "cost", cost_json(cost));
    return entry;
}

bool rw_write_wiring_json(const rw_wiring *w, const rw_wiring_costs *costs, const rw_diag *diag,
                          FILE *out) {
    static const char *const names[] = {"format", "cables", "correct", "unobserved", "unverified"};
    const uint64_t values[] = {RW_RESULT_FORMAT, w->plan->cables.count, w->correct, w->unobserved,
                               w->unverified};
    json_t *root = rw_json_counts(names, values, RW_LENGTH(names)), *errors = json_array();
    for (size_t i = 0; i < w->mistakes.count; i++)
        rw_json_append(&errors,
                       describe(w, &w->mistakes.items[i],
                                costs->engine && i < costs->count ? &costs->alone[i] : NULL));
    rw_json_put(&root, "errors", errors);
    if (costs->engine) {
        rw_json_put(&root, "engine", json_string(costs->engine));
        rw_json_put(&root, "cost", cost_json(&costs->together));
    }
    return rw_json_finish(root, diag, out);
}
