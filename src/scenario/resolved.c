/* Writes a scenario back as YAML, with libyaml's emitter. */
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/formatted.h"
#include "scenario/scenario.h"

/* After a failure, the functions below write nothing more. */
typedef struct {
    yaml_emitter_t emitter;
    yaml_event_t event;
    bool failed;
} writer;

/* Emits `w->event`. `is_made` is the result of the libyaml call that filled it. */
static void emit(writer *w, int is_made) {
    if (is_made && w->failed)
        yaml_event_delete(&w->event);
    w->failed = w->failed || !is_made || !yaml_emitter_emit(&w->emitter, &w->event);
}

/* With `in_brackets` the collection is written on one line, in YAML's flow style. */
static void begin(writer *w, rw_node_kind kind, bool in_brackets) {
    if (kind == RW_MAP)
        emit(w, yaml_mapping_start_event_initialize(&w->event, NULL, NULL, true,
                                                    in_brackets ? YAML_FLOW_MAPPING_STYLE
                                                                : YAML_BLOCK_MAPPING_STYLE));
    else
        emit(w, yaml_sequence_start_event_initialize(&w->event, NULL, NULL, true,
                                                     in_brackets ? YAML_FLOW_SEQUENCE_STYLE
                                                                 : YAML_BLOCK_SEQUENCE_STYLE));
}

static void end(writer *w, rw_node_kind kind) {
    emit(w, kind == RW_MAP ? yaml_mapping_end_event_initialize(&w->event)
                           : yaml_sequence_end_event_initialize(&w->event));
}

/* The emitter would leave "~" or "1:30" bare, which other YAML readers take for a null or a number.
 */
static bool needs_quotes(const char *text) {
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == text || !strchr("_.+-", *c)))
            return true;
    return !*text;
}

static void write_utf8(writer *w, const char *text) {
    emit(w, yaml_scalar_event_initialize(
                &w->event, NULL, NULL, (const yaml_char_t *)text, (int)strlen(text), true, true,
                needs_quotes(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE));
}

/* A file's name need not be UTF-8. YAML cannot hold such bytes, so they become '?'. */
static void write_text(writer *w, const char *text) {
    if (rw_is_utf8(text)) {
        write_utf8(w, text);
        return;
    }
    rw_path printable = rw_path_of("%s", text);
    rw_make_printable(printable.text);
    write_utf8(w, printable.text);
}

/* Writes a scalar, or a list or map of scalars in brackets. */
static void write_flat(writer *w, const rw_node *node) {
    if (node->kind == RW_SCALAR) {
        write_text(w, node->text);
        return;
    }
    begin(w, node->kind, true);
    for (const rw_node *child = node->first; child; child = child->next) {
        if (node->kind == RW_MAP)
            write_text(w, child->key);
        write_text(w, child->text);
    }
    end(w, node->kind);
}

/* A setting is a flat value or a list of flat values, and nests no deeper. */
static void write_node(writer *w, const rw_node *node) {
    if (!node->first || node->first->kind == RW_SCALAR) {
        write_flat(w, node);
        return;
    }
    begin(w, RW_LIST, false);
    for (const rw_node *child = node->first; child; child = child->next)
        write_flat(w, child);
    end(w, RW_LIST);
}

/* Writes the fewest digits that read back as the same number. */
static void write_real(writer *w, double value) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    write_text(w, text);
}

static void write_seconds(writer *w, const rw_key *key, double seconds) {
    if (seconds < key->least)
        write_text(w, key->zero_word ? key->zero_word : "auto");
    else
        write_text(w, rw_spell_exact_seconds(seconds).text);
}

static void write_integer(writer *w, const rw_key *key, const void *field) {
    uint64_t value = rw_key_is_narrow(key) ? *(const uint32_t *)field : *(const uint64_t *)field;
    if ((double)value < key->least || (double)value > key->most)
        write_text(w, key->zero_word ? key->zero_word : "auto");
    else
        write_text(w, rw_spell_exact(value, rw_key_unit(key)).text);
}

static void write_value(writer *w, const rw_key *key, const void *field) {
    char absolute[PATH_MAX];
    switch (key->type) {
    case RW_KEY_REAL:
        write_real(w, *(const double *)field);
        break;
    case RW_KEY_SECONDS:
        write_seconds(w, key, *(const double *)field);
        break;
    case RW_KEY_FLAG:
        write_text(w, *(const bool *)field ? "true" : "false");
        break;
    case RW_KEY_CHOICE:
        write_text(w, rw_choice_name(key, *(const uint32_t *)field));
        break;
    case RW_KEY_TEXT:
    case RW_KEY_PATH: {
        const char *text = *(const char *const *)field;
        bool is_file = key->type == RW_KEY_PATH && !rw_is_word_for_path(key, text);
        write_text(w, is_file && realpath(text, absolute) ? absolute : text);
        break;
    }
    case RW_KEY_NODE:
        if (*(const rw_node *const *)field)
            write_node(w, *(const rw_node *const *)field);
        else
            write_text(w, strcmp(key->derived, "all") == 0 ? "all" : "auto");
        break;
    default:
        write_integer(w, key, field);
    }
}

static bool is_written(const rw_section *section, const rw_key *key, const void *field) {
    if (key->needs & ~section->traits)
        return false;
    /* This default serves jobs that may be added later. If it were written, jobs that do not need
     * it would get a warning that it has no effect. */
    if (key->needs & section->presumed && !section->given[key - section->table->keys])
        return false;
    if (key->type == RW_KEY_PATH || key->type == RW_KEY_TEXT)
        return *(const char *const *)field != NULL;
    if (key->type == RW_KEY_NODE)
        return !key->is_section && (*(const rw_node *const *)field || key->derived);
    return true;
}

/* A plug-in may derive a value of any type from the round trip, so every derived number counts. */
static bool default_varies(const rw_section *section, const rw_key *key) {
    return section->has_varying_defaults && key->derived && key->type != RW_KEY_CHOICE &&
           key->type != RW_KEY_NODE && key->type != RW_KEY_FLAG &&
           !section->given[key - section->table->keys];
}

/* Writes every key that has an effect. Keys such as "dcqcn.g", which follow each other in their
 * table, go in a map named for their prefix. */
static void write_effective_keys(writer *w, const rw_section *section) {
    const rw_key_table *table = section->table;
    const char *group = NULL; /* The name of a key in the map that is open. */
    for (const rw_key *key = table->keys; key < table->keys + table->count; key++) {
        const void *field = rw_field_of(section, key);
        size_t prefix = strcspn(key->name, ".");
        if (!is_written(section, key, field))
            continue;
        if (group && strncmp(group, key->name, prefix + 1) != 0) {
            end(w, RW_MAP);
            group = NULL;
        }
        if (!group && key->name[prefix]) {
            write_text(w, rw_path_of("%.*s", (int)prefix, key->name).text);
            begin(w, RW_MAP, false);
            group = key->name;
        }
        write_text(w, group ? key->name + prefix + 1 : key->name);
        if (default_varies(section, key))
            write_text(w, "auto");
        else
            write_value(w, key, field);
    }
    if (group)
        end(w, RW_MAP);
}

/* Writes what the user gave for the keys that have no effect. */
static void write_idle_keys(writer *w, const rw_section *section) {
    for (size_t i = 0; i < section->table->count; i++)
        if (section->given[i] && section->table->keys[i].needs & ~section->traits) {
            write_text(w, section->table->keys[i].name);
            write_node(w, section->given[i]);
        }
}

typedef void key_writer(writer *w, const rw_section *section);

/* `name` is NULL for an item of a list. */
static void write_section(writer *w, const char *name, const rw_section *section,
                          key_writer *write_keys) {
    if (name)
        write_text(w, name);
    begin(w, RW_MAP, false);
    write_keys(w, section);
    end(w, RW_MAP);
}

static void write_sections(writer *w, const rw_scenario *scenario, key_writer *write_keys) {
    write_keys(w, &scenario->top.section);
    write_section(w, "fabric", &scenario->fabric_settings.section, write_keys);
    write_section(w, "network", &scenario->network_section.section, write_keys);
    if (scenario->reliability.values.is_given)
        write_section(w, "reliability", &scenario->reliability.section, write_keys);
    if (scenario->top.site)
        write_section(w, "site", &scenario->site.section, write_keys);
    if (scenario->top.record)
        write_section(w, "record", &scenario->record_settings.section, write_keys);
    if (scenario->model.workload.job_count) {
        write_text(w, "jobs");
        begin(w, RW_LIST, false);
        for (uint32_t i = 0; i < scenario->model.workload.job_count; i++)
            write_section(w, NULL, &scenario->job_settings[i].section, write_keys);
        end(w, RW_LIST);
    }
    if (scenario->model.faults.list.count) {
        write_text(w, "faults");
        begin(w, RW_LIST, false);
        for (size_t i = 0; i < scenario->model.faults.list.count; i++)
            write_section(w, NULL, &scenario->fault_settings[i].section, write_keys);
        end(w, RW_LIST);
    }
}

static bool write_document(const rw_scenario *scenario, key_writer *write_keys, FILE *out) {
    writer w = {.failed = false};
    if (!yaml_emitter_initialize(&w.emitter))
        return false;
    yaml_emitter_set_output_file(&w.emitter, out);
    yaml_emitter_set_unicode(&w.emitter, true);
    yaml_emitter_set_width(&w.emitter, -1); /* No value is folded over several lines. */
    emit(&w, yaml_stream_start_event_initialize(&w.event, YAML_UTF8_ENCODING));
    emit(&w, yaml_document_start_event_initialize(&w.event, NULL, NULL, NULL, true));
    begin(&w, RW_MAP, false);
    write_sections(&w, scenario, write_keys);
    end(&w, RW_MAP);
    emit(&w, yaml_document_end_event_initialize(&w.event, true));
    emit(&w, yaml_stream_end_event_initialize(&w.event));
    yaml_emitter_delete(&w.emitter);
    return !w.failed || ferror(out);
}

bool rw_write_resolved(const rw_scenario *scenario, FILE *out) {
    fputs(RW_RESOLVED_HEADING " \"auto\" differs from port to port or switch to switch.\n", out);
    return write_document(scenario, write_effective_keys, out);
}

bool rw_write_idle_settings(const rw_scenario *scenario, FILE *out) {
    return write_document(scenario, write_idle_keys, out);
}
