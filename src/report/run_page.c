#include "analysis/verdict.h"
#include "report/cabling.h"
#include "report/html.h"
#include "report/page.h"
#include "report/page_data.h"
#include "report/report.h"

static void write_finding(const rw_result *result, const rw_finding *finding, FILE *out) {
    double share = rw_share_of_cost(result, finding);
    char cost[RW_MESSAGE_BYTES] = "";
    rw_describe_cost(result, finding, cost, sizeof cost);
    fputs("<li", out);
    if (finding->port != RW_NONE)
        fprintf(out, " data-port=\"%u\"", finding->port);
    fputs(">\n<div>", out);
    rw_html_element("h2", rw_cause_names[finding->cause], out);
    fprintf(out, "<div class=\"meter\"><div style=\"width:%.1f%%\"></div></div>", 100 * share);
    rw_html_element("p class=\"note\"", cost, out);
    fputs("</div>\n<dl><dt>Seen</dt>", out);
    rw_html_element("dd", finding->evidence, out);
    if (*finding->advice) {
        fputs("<dt>Try</dt>", out);
        rw_html_element("dd", finding->advice, out);
    }
    for (uint32_t i = 0; i < finding->remedy_count && rw_has_helped(&finding->remedies[i]); i++) {
        char trial[RW_MESSAGE_BYTES] = "";
        rw_describe_trial(finding, &finding->remedies[i], trial, sizeof trial);
        fputs("<dt>Tried</dt>", out);
        rw_html_element("dd", trial, out);
    }
    fputs("</dl></li>\n", out);
}

static json_t *setting_data(const rw_result *result) {
    const rw_fabric *fabric = &result->model->fabric;
    const rw_network_settings *network = &result->model->network;
    bool has_domains = fabric->host.nvlink && fabric->nvlink_domain != fabric->host.gpus;
    return json_pack(
        "{s:i, s:i, s:i, s:i, s:i, s:i, s:s, s:[s, s, s, s], s:s, s:b}", "hosts",
        (int)fabric->hosts, "gpus", (int)fabric->gpus, "domain",
        has_domains ? (int)fabric->nvlink_domain : 0, "switches", (int)fabric->switches.count,
        "cables", (int)fabric->cables.count, "faults", (int)result->model->faults.list.count,
        "stack", network->stack, "parts", network->transport.balance->module.name,
        network->transport.congestion->module.name, network->transport.recovery->module.name,
        rw_overflow_name(network->switching.overflow), "engine", result->engine, "estimates",
        result->model->engine == RW_HYBRID_ENGINE && !result->is_exact);
}

bool rw_write_run_page(const rw_result *result, const rw_diag *diag, FILE *out) {
    rw_html_begin("run", result->model->path, result->verdict->headline, out);
    fputs("<ol class=\"findings\">\n", out);
    for (uint32_t i = 0; i < result->verdict->finding_count; i++)
        write_finding(result, &result->verdict->findings[i], out);
    fputs("</ol>\n", out);
    if (result->model->fabric.cabling) {
        char shape[RW_MESSAGE_BYTES] = "The fabric is from ";
        rw_describe_cabling(&result->model->fabric, shape, sizeof shape);
        rw_html_element("p class=\"note\"", shape, out);
    }
    json_t *data = json_pack("{s:s}", "kind", "run");
    rw_json_put(&data, "setting", setting_data(result));
    rw_json_put(&data, "packets", rw_json_counts(rw_counter_names, result->counters, RW_COUNTERS));
    rw_json_put(&data, "jobs", rw_jobs_data(result));
    rw_json_put(&data, "fabric", rw_fabric_data(result));
    rw_json_put(&data, "series", rw_series_data(result));
    rw_json_put(&data, "faults", rw_faults_data(result));
    rw_json_put(&data, "drops", rw_drops_data(result));
    rw_json_put(&data, "pauseTrees", rw_pause_trees_data(result));
    rw_json_put(&data, "followed", rw_followed_data(result));
    return rw_html_end(data, diag, out);
}
