#include "report/explanation.h"

#include <inttypes.h>

#include "report/json_values.h"
#include "report/report.h"

static void write_rows(const rw_explanation *e, FILE *out) {
    fprintf(out, "%s on %u GPUs in %u host%s\n\n", rw_collective_names[e->collective], e->ranks,
            e->hosts, e->hosts == 1 ? "" : "s");
    fprintf(out, "%13s  %-23s  %-19s\n", "", "       time, us", "    busbw, GB/s");
    fprintf(out, "%13s  %11s %11s  %9s %9s  %6s  %s\n", "size, B", "measured", "predicted",
            "measured", "predicted", "ratio", "algorithm");
    for (const rw_explained_row *row = e->rows.items; row < e->rows.items + e->rows.count; row++) {
        fprintf(out, "%13" PRIu64 "  %11.1f ", row->size, rw_to_us(row->measured));
        if (row->predicted)
            fprintf(out, "%11.1f  %9.2f %9.2f  %6.2f  %s\n", rw_to_us(row->predicted),
                    rw_explained_bandwidth(e, row->size, row->measured),
                    rw_explained_bandwidth(e, row->size, row->predicted),
                    (double)row->measured / (double)row->predicted, row->algorithm);
        else
            fprintf(out, "%11s\n", "stalled");
    }
}

static void write_fit(const rw_explanation *e, FILE *out) {
    fprintf(out, "\nThe table is after fitting, which leaves a median error of %.1f%%%s\n",
            100 * e->fitted_error, e->fitted_count ? ":" : ". No value needed to change.");
    for (const rw_fitted *f = e->fitted; f < e->fitted + e->fitted_count; f++)
        fprintf(out, "  --set %s=%s    (was %s)\n", f->key, rw_spell_exact(f->value, f->unit).text,
                rw_spell_exact(f->given, f->unit).text);
}

void rw_write_explanation(const rw_explanation *e, FILE *out) {
    write_rows(e, out);
    fputc('\n', out);
    for (size_t i = 0; i < e->findings.count; i++)
        fprintf(out, "%s%s\n", i ? "  " : "", e->findings.items[i]);
    if (e->gap == RW_UNPREDICTED)
        return;
    fprintf(out, "  Over all sizes, the scenario as given has a median error of %.1f%%.\n",
            100 * e->median_error);
    if (e->fit)
        write_fit(e, out);
}

static json_t *row_json(const rw_explained_row *row) {
    json_t *object = json_object();
    rw_json_put(&object, "size", rw_json_count(row->size));
    rw_json_put(&object, "measured_us", rw_json_microseconds(row->measured));
    rw_json_put(&object, "predicted_us",
                row->predicted ? rw_json_microseconds(row->predicted) : json_null());
    rw_json_put(&object, "algorithm", json_string(row->algorithm));
    return object;
}

bool rw_write_explanation_json(const rw_explanation *e, const rw_diag *diag, FILE *out) {
    static const char *const gaps[] = {[RW_AS_PREDICTED] = "normal",
                                       [RW_SLOWER] = "slow",
                                       [RW_FASTER] = "fast",
                                       [RW_TOO_SMALL] = "small",
                                       [RW_UNPREDICTED] = "stalled"};
    json_t *root = json_object(), *rows = json_array(), *fitted = json_object(),
           *findings = json_array();
    for (size_t i = 0; i < e->rows.count; i++)
        rw_json_append(&rows, row_json(&e->rows.items[i]));
    for (const rw_fitted *f = e->fitted; f < e->fitted + e->fitted_count; f++)
        rw_json_put(&fitted, f->key, json_string(rw_spell_exact(f->value, f->unit).text));
    for (size_t i = 0; i < e->findings.count; i++)
        rw_json_append(&findings, json_string(e->findings.items[i]));
    rw_json_put(&root, "format", rw_json_count(RW_RESULT_FORMAT));
    rw_json_put(&root, "collective", json_string(rw_collective_names[e->collective]));
    rw_json_put(&root, "ranks", rw_json_count(e->ranks));
    rw_json_put(&root, "verdict", json_string(gaps[e->gap]));
    rw_json_put(&root, "findings", findings);
    rw_json_put(&root, "median_error", rw_json_rounded(e->median_error));
    if (e->fit && e->gap != RW_UNPREDICTED)
        rw_json_put(&root, "fitted_median_error", rw_json_rounded(e->fitted_error));
    rw_json_put(&root, "fitted", fitted);
    rw_json_put(&root, "rows", rows);
    return rw_json_finish(root, diag, out);
}
