#include "fabric/cabling/cabling.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/formatted.h"
#include "fabric/cabling/graph.h"

const char *const rw_cabling_format_names[RW_CABLING_FORMATS] = {"cable list", "LLDP",
                                                                 "ibnetdiscover"};
const char *const rw_note_kind_names[RW_NOTE_KINDS] = {
    "other_network", "other_server", "unnamed",     "extra_cable", "assumed",    "conflict",
    "missing",       "wrong_rail",   "wrong_plane", "slow",        "few_uplinks"};

void rw_note(rw_cable_graph *g, rw_note_kind kind, rw_where where, const char *format, ...) {
    rw_cabling *c = g->cabling;
    char text[RW_MESSAGE_BYTES];
    if (c->note_counts[kind]++ >= RW_MAX_NOTES_OF_A_KIND)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rw_make_printable(text);
    rw_cabling_note note = {kind, rw_arena_print(&c->arena, "%s", text), where};
    g->out_of_memory |= !note.text || !RW_PUSH(c->notes, note);
}

void rw_leave_out_cable(rw_cable_graph *g, uint32_t index) {
    rw_seen_cable *cable = &g->cables.items[index];
    for (int end = 0; end < 2 && !cable->is_left_out; end++) {
        rw_seen_port *port = &g->ports.items[cable->ports[end]];
        port->cable = RW_NONE;
        g->devices.items[port->device].degree--;
    }
    cable->is_left_out = true;
}

void rw_leave_out_device(rw_cable_graph *g, uint32_t device) {
    RW_FOR_CABLED_PORTS(port, g, device) {
        rw_leave_out_cable(g, g->ports.items[port].cable);
    }
}

/* Each assumption gets a warning, and each other kind of note one for all. A management network
 * gets none, since nearly every source has one. */
static void warn_of_notes(const rw_cabling *c, rw_diag *diag) {
    bool is_told[RW_NOTE_KINDS] = {[RW_NOTE_OTHER_NETWORK] = true};
    for (size_t i = 0; i < c->notes.count; i++) {
        const rw_cabling_note *note = &c->notes.items[i];
        uint32_t others = note->kind == RW_NOTE_ASSUMED ? 0 : c->note_counts[note->kind] - 1;
        if (!is_told[note->kind])
            rw_warn(diag, note->where, "%s%s", note->text,
                    others ? rw_path_of(" (and %u more like it)", others).text : "");
        is_told[note->kind] = note->kind != RW_NOTE_ASSUMED;
    }
}

static rw_status make_fabric(rw_cable_graph *g, const rw_observations *observed,
                             rw_fabric *fabric) {
    RW_TRY(rw_join_observations(g, observed));
    RW_TRY(rw_tell_hosts_from_switches(g));
    RW_TRY(rw_leave_out_other_networks(g));
    RW_TRY(rw_arrange_hosts(g));
    RW_TRY(rw_group_ports(g));
    RW_TRY(rw_build_cabled_fabric(g, fabric));
    RW_TRY(rw_infer_shape(g, fabric));
    if (g->out_of_memory)
        return rw_fail_memory(g->diag);
    warn_of_notes(g->cabling, g->diag);
    return RW_OK;
}

/* The cabling takes over the observations' arena, which holds the names of devices, ports and
 * files. */
rw_status rw_read_cabling(const char *path, const rw_cabling_options *options, rw_fabric *fabric,
                          bool *found, rw_diag *diag) {
    rw_observations observed = {0};
    rw_cabling_format format = RW_CABLE_LIST;
    rw_cable_graph g = {options, .whole = {path, 0}, .diag = diag};
    rw_status status = rw_gather_observations(&observed, path, &format, found, diag);
    if (status == RW_OK && *found) {
        g.cabling = fabric->cabling = RW_NEW(rw_cabling, 1);
        status = g.cabling ? RW_OK : rw_fail_memory(diag);
    }
    if (g.cabling) {
        *g.cabling = (rw_cabling){format, .arena = observed.arena};
        observed.arena = (rw_arena){0};
        status = make_fabric(&g, &observed, fabric);
    }
    free(g.devices.items);
    free(g.ports.items);
    free(g.cables.items);
    free(g.hosts.items);
    rw_arena_free(&g.arena);
    rw_observations_free(&observed);
    return status;
}

void rw_cabling_free(rw_cabling *cabling) {
    if (!cabling)
        return;
    free(cabling->cables.items);
    free(cabling->notes.items);
    rw_names_free(&cabling->names);
    rw_arena_free(&cabling->arena);
    free(cabling);
}
