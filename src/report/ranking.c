/* A comparison as a table for people, and as JSON. */
#include <math.h>
#include <string.h>

#include "report/json_values.h"
#include "report/plan_report.h"
#include "report/report.h"

enum { WIDEST_COLUMN = 40 };

static int column_width(const rw_axis *axis) {
    size_t width = strlen(axis->path);
    for (uint32_t i = 0; i < axis->count; i++)
        width = RW_MAX(width, strlen(axis->values[i]));
    return (int)RW_MIN(width, WIDEST_COLUMN);
}

static void write_cell(const rw_axis *axis, const char *text, FILE *out) {
    char shown[WIDEST_COLUMN + 1] = "";
    rw_append(shown, sizeof shown, "%s", text);
    rw_make_printable(shown);
    fprintf(out, "%-*s  ", column_width(axis), shown);
}

static void write_price(const rw_price *price, FILE *out) {
    fprintf(out, "  %13s  %9s", price->known ? rw_spell_amount(price->cost).text : "-",
            price->known ? rw_spell_watts(price->watts).text : "-");
}

void rw_write_ranking(const rw_comparison *c, FILE *out) {
    double best = INFINITY;
    bool shows_prices = c->by_cost;
    for (size_t i = 0; i < c->rows.count; i++) {
        const rw_compared_row *row = &c->rows.items[i];
        best = row->completed ? RW_MIN(best, row->mean_time) : best;
        shows_prices |= !rw_same_price(&row->price, &c->rows.items[0].price);
    }
    for (uint32_t axis = 0; axis < c->axis_count; axis++)
        write_cell(&c->axes[axis], c->axes[axis].path, out);
    fprintf(out, "%9s  %7s", "time", "vs best");
    if (shows_prices)
        fprintf(out, "  %13s  %9s", "cost", "power");
    if (c->seeds > 1)
        fprintf(out, "  range over %u seeds", c->seeds);
    fputc('\n', out);
    for (size_t i = 0; i < c->rows.count; i++) {
        const rw_compared_row *row = &c->rows.items[i];
        for (uint32_t axis = 0; axis < c->axis_count; axis++)
            write_cell(&c->axes[axis], rw_axis_value(c, row->combination, axis), out);
        if (!row->completed) {
            fprintf(out, "%9s  run it alone for the reason\n", "STALLED");
            continue;
        }
        fprintf(out, "%9s  %5.2f x", rw_spell_time((rw_time)row->mean_time).text,
                best > 0 ? row->mean_time / best : 1);
        if (shows_prices)
            write_price(&row->price, out);
        if (c->seeds > 1)
            fprintf(out, "  %s to %s", rw_spell_time(row->min_time).text,
                    rw_spell_time(row->max_time).text);
        fputc('\n', out);
    }
    if (c->interrupted)
        fputs("Interrupted: only the combinations that had ended are listed.\n", out);
}

bool rw_write_ranking_json(const rw_comparison *comparison, const rw_diag *diag, FILE *out) {
    json_t *root = json_object(), *rows = json_array();
    for (size_t i = 0; i < comparison->rows.count; i++) {
        const rw_compared_row *row = &comparison->rows.items[i];
        json_t *entry = json_object(), *settings = json_object();
        for (uint32_t axis = 0; axis < comparison->axis_count; axis++)
            rw_json_put(&settings, comparison->axes[axis].path,
                        rw_json_printable(rw_axis_value(comparison, row->combination, axis)));
        rw_json_put(&entry, "settings", settings);
        rw_json_put(&entry, "status", json_string(rw_status_word(row->completed)));
        rw_json_put(&entry, "time_us", rw_json_microseconds(llround(row->mean_time)));
        rw_json_put(&entry, "min_time_us", rw_json_microseconds(row->min_time));
        rw_json_put(&entry, "max_time_us", rw_json_microseconds(row->max_time));
        rw_json_put(&entry, "cost",
                    row->price.known ? rw_json_rounded(row->price.cost) : json_null());
        rw_json_put(&entry, "power_kw",
                    row->price.known ? rw_json_rounded(row->price.watts / 1e3) : json_null());
        rw_json_append(&rows, entry);
    }
    rw_json_put(&root, "format", rw_json_count(RW_RESULT_FORMAT));
    if (comparison->interrupted)
        rw_json_put(&root, "interrupted", json_true());
    rw_json_put(&root, "rows", rows);
    return rw_json_finish(root, diag, out);
}
