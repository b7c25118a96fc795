#include "report/cabling.h"

static const char *plural(uint32_t count) {
    return count == 1 ? "" : "s";
}

static uint32_t counted_tiers(const rw_cabling *c) {
    return RW_MIN(c->tiers, RW_MAX_COUNTED_TIERS);
}

void rw_describe_cabling(const rw_fabric *fabric, char *text, size_t size) {
    const rw_cabling *c = fabric->cabling;
    rw_append(text, size, "%s%s%s: %u tier%s", c->format == RW_CABLE_LIST ? "a " : "",
              rw_cabling_format_names[c->format], c->format == RW_CABLE_LIST ? "" : " output",
              c->tiers, plural(c->tiers));
    for (uint32_t tier = 0; tier < counted_tiers(c); tier++)
        rw_append(text, size, "%s%u", tier ? " + " : " of ", c->switches_in_tier[tier]);
    if (c->tiers)
        rw_append(text, size, " switch%s", fabric->switches.count == 1 ? "" : "es");
    if (c->rails > 1)
        rw_append(text, size, ", %u rails", c->rails);
    else
        rw_append(text, size, ", no rails");
    rw_append(text, size, ", %u plane%s. A host has %u GPU%s and %u NIC%s of %u port%s.", c->planes,
              plural(c->planes), fabric->host.gpus, plural(fabric->host.gpus), fabric->host.nics,
              plural(fabric->host.nics), c->ports_per_nic, plural(c->ports_per_nic));
    for (size_t i = 0; i < c->notes.count; i++)
        if (c->notes.items[i].kind == RW_NOTE_OTHER_NETWORK) {
            rw_append(text, size, " Left out: %s%s.", c->notes.items[i].text,
                      c->note_counts[RW_NOTE_OTHER_NETWORK] > 1 ? "; and more, which --json lists"
                                                                : "");
            break;
        }
}

static json_t *notes_json(const rw_cabling *c) {
    json_t *notes = json_array();
    for (size_t i = 0; i < c->notes.count; i++)
        rw_json_append(&notes,
                       json_pack("{s:s, s:o}", "kind", rw_note_kind_names[c->notes.items[i].kind],
                                 "text", rw_json_printable(c->notes.items[i].text)));
    return notes;
}

void rw_put_cabling(json_t **root, const rw_fabric *fabric) {
    static const char *const names[] = {"tiers",         "rails",         "planes",
                                        "gpus_per_host", "nics_per_host", "ports_per_nic"};
    const rw_cabling *c = fabric->cabling;
    if (!c)
        return;
    const uint64_t values[] = {c->tiers,          c->rails,          c->planes,
                               fabric->host.gpus, fabric->host.nics, c->ports_per_nic};
    json_t *out = rw_json_counts(names, values, RW_LENGTH(names));
    json_t *tiers = json_array(), *hosts = json_array();
    for (uint32_t tier = 0; tier < counted_tiers(c); tier++)
        rw_json_append(&tiers, rw_json_count(c->switches_in_tier[tier]));
    for (uint32_t host = 0; host < fabric->hosts; host++)
        rw_json_append(&hosts, rw_json_printable(c->host_names[host]));
    rw_json_put(&out, "switches_by_tier", tiers);
    rw_json_put(&out, "source", json_string(rw_cabling_format_names[c->format]));
    rw_json_put(&out, "hosts", hosts);
    rw_json_put(&out, "notes", notes_json(c));
    rw_json_put(root, "cabling", out);
}
