/* CSV for NetBox's bulk import, a file for each kind of object. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "base/random.h"
#include "plan/files.h"
#include "plan/naming.h"
#include "plan/queues.h"
#include "plan/racks.h"

#define MANUFACTURER "Generic"

/* NetBox counts an interface's speed in kb/s, and here that must fit 31 bits. */
enum { BITS_PER_SPEED = 1000, LONGEST_SITE_NAME = 100, LONGEST_DEVICE_NAME = 64, HASH_DIGITS = 16 };
/* NetBox takes 2.5 MiB of pasted text by default. This leaves room for a last row, and for the
 * carriage return that a browser adds to each. */
enum { FULL_FILE_BYTES = 2400000 };

typedef struct {
    const rw_plan *plan;
    char site[LONGEST_SITE_NAME];
    rw_label slug;
    FILE *out;
} writer;

/* Sites need different slugs, also where their names differ only in letters that a slug lacks. */
static rw_label slug_of(const char *site) {
    rw_label slug = rw_plain_name(site, "site");
    bool is_ascii = true;
    for (const char *c = site; *c; c++)
        is_ascii &= (unsigned char)*c < 0x80;
    for (char *c = slug.text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (!is_ascii)
        rw_append(slug.text, sizeof slug.text, "-%08x", (uint32_t)rw_hash_text(site));
    return slug;
}

/* The import of interfaces looks a device up by its name, over all sites. So at a site that the
 * user has named, a name that every plan would have gets the site as its domain. A long one ends in
 * a hash. */
static rw_label name_of(const writer *w, const rw_plan_device *device) {
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, "%s%u", rw_role_names[device->role], device->index);
    bool is_shared = !strcmp(name.text, device->hostname) && strcmp(w->site, RW_DEFAULT_SITE) != 0;
    name.text[0] = '\0';
    rw_append(name.text, sizeof name.text, "%s%s%s", device->hostname, is_shared ? "." : "",
              is_shared ? w->slug.text : "");
    if (is_shared && strlen(name.text) > LONGEST_DEVICE_NAME) {
        name.text[LONGEST_DEVICE_NAME - HASH_DIGITS] = '\0';
        rw_append(name.text, sizeof name.text, "%0*llx", HASH_DIGITS,
                  (unsigned long long)rw_hash_text(w->site));
    }
    return name;
}

/* Device types belong to no site either, so one of another height needs another name. */
static rw_label type_of(const rw_plan *plan, rw_device_role role) {
    rw_label name = {""};
    rw_append(name.text, sizeof name.text, "%s-%uu", rw_role_names[role],
              rw_device_units(plan, role));
    return name;
}

static void write_site(const writer *w, size_t row) {
    (void)row;
    rw_write_cell(w->site, ',', w->out);
    fprintf(w->out, "%s,planned\n", w->slug.text);
}

static void write_manufacturer(const writer *w, size_t row) {
    (void)row;
    fputs(MANUFACTURER ",generic\n", w->out);
}

static void write_type(const writer *w, size_t row) {
    rw_device_role role = (rw_device_role)row;
    rw_label name = type_of(w->plan, role);
    if (w->plan->count[role])
        fprintf(w->out, MANUFACTURER ",%s,%s,%u\n", name.text, name.text,
                rw_device_units(w->plan, role));
}

static void write_role(const writer *w, size_t role) {
    if (w->plan->count[role])
        fprintf(w->out, "%s,%s,%s\n", rw_role_names[role], rw_role_names[role],
                role < RW_ROLE_LEAF ? "4caf50" : "2196f3");
}

static void write_rack(const writer *w, size_t rack) {
    rw_write_cell(w->site, ',', w->out);
    fprintf(w->out, "%s,planned,19,%u\n", rw_rack_name(w->plan, (uint32_t)rack).text,
            w->plan->site->rack_units);
}

static void write_device(const writer *w, size_t row) {
    const rw_plan_device *device = rw_racked_at(w->plan, row);
    rw_write_cell(w->site, ',', w->out);
    fprintf(w->out, "%s,%s," MANUFACTURER ",%s,planned,%s,%u,front\n", name_of(w, device).text,
            rw_role_names[device->role], type_of(w->plan, device->role).text,
            rw_rack_name(w->plan, device->rack).text, device->unit);
}

/* NetBox needs a form factor, which the plan does not have, so this gives a common one for the
 * rate. */
static const char *interface_type(rw_rate rate) {
    static const struct {
        rw_rate gbps;
        const char *type;
    } types[] = {
        {10, "10gbase-x-sfpp"},     {25, "25gbase-x-sfp28"},    {40, "40gbase-x-qsfpp"},
        {50, "50gbase-x-sfp56"},    {100, "100gbase-x-qsfp28"}, {200, "200gbase-x-qsfp56"},
        {400, "400gbase-x-qsfpdd"}, {800, "800gbase-x-osfp"},   {1600, "1.6tbase-x-osfp1600"}};
    for (size_t i = 0; i < RW_LENGTH(types); i++)
        if (types[i].gbps * RW_GBPS == rate)
            return types[i].type;
    return "other";
}

static void write_interface(const writer *w, size_t row) {
    const rw_plan *plan = w->plan;
    uint32_t port = plan->ports_by_device[row];
    rw_rate rate = rw_cable_at(plan, port)->rate;
    fprintf(w->out, "%s,%s,%s,true,%u,", name_of(w, rw_device_at(plan, port)).text,
            plan->ports.items[port].name, interface_type(rate), rw_interface_mtu(plan));
    if (rate / BITS_PER_SPEED <= INT32_MAX)
        fprintf(w->out, "%u", (unsigned)(rate / BITS_PER_SPEED));
    fputc('\n', w->out);
}

static void write_cable(const writer *w, size_t row) {
    const rw_plan *plan = w->plan;
    const rw_plan_cable *cable = &plan->cables.items[row];
    uint32_t c = (uint32_t)row;
    bool is_long = cable->length >= 1e6; /* NetBox keeps six digits before the point. */
    for (uint32_t port = 2 * c; port < 2 * c + 2; port++) {
        rw_write_cell(w->site, ',', w->out);
        fprintf(w->out, "%s,dcim.interface,%s,", name_of(w, rw_device_at(plan, port)).text,
                plan->ports.items[port].name);
    }
    fprintf(w->out, "%s,planned,%s,%.2f,%s\n",
            (const char *[]){"mmf", "smf", "dac-passive"}[rw_medium_of(plan, cable)],
            rw_cable_label(plan, c).text, cable->length / (is_long ? 1000 : 1),
            is_long ? "km" : "m");
}

typedef struct {
    const char *name, *header;
    size_t rows;
    void (*write_row)(const writer *w, size_t row);
} table;

/* Writes one file's worth of rows from `*row` on. They are gathered in memory first, since the
 * file's name says whether it is one of several parts. */
static rw_status write_part(writer *w, const table *t, unsigned part, size_t *row,
                            rw_atomic_files *files, rw_diag *diag) {
    char *text = NULL;
    size_t size = 0;
    w->out = open_memstream(&text, &size);
    if (!w->out)
        return rw_fail_memory(diag);
    fprintf(w->out, "%s\n", t->header);
    for (; *row < t->rows && ftell(w->out) < FULL_FILE_BYTES; ++*row)
        t->write_row(w, *row);
    bool failed = ferror(w->out);
    failed |= fclose(w->out) != 0 || !text;
    rw_path name = rw_path_of(part == 1 && *row == t->rows ? "netbox/%s.csv" : "netbox/%s-%03u.csv",
                              t->name, part);
    rw_status status = failed ? rw_fail_memory(diag) : rw_atomic_files_open(files, name.text, diag);
    if (status == RW_OK)
        fputs(text, files->out);
    free(text);
    return status;
}

rw_status rw_write_netbox_files(const rw_plan *plan, rw_atomic_files *files, rw_diag *diag) {
    const table tables[] = {
        {"1-sites", "name,slug,status", 1, write_site},
        {"2-manufacturers", "name,slug", 1, write_manufacturer},
        {"3-device-types", "manufacturer,model,slug,u_height", RW_ROLES, write_type},
        {"4-device-roles", "name,slug,color", RW_ROLES, write_role},
        {"5-racks", "site,name,status,width,u_height", plan->racks.count, write_rack},
        {"6-devices", "site,name,role,manufacturer,device_type,status,rack,position,face",
         rw_racked_count(plan), write_device},
        {"7-interfaces", "device,name,type,enabled,mtu,speed", plan->ports.count, write_interface},
        {"8-cables",
         "side_a_site,side_a_device,side_a_type,side_a_name,side_b_site,side_b_device,side_b_type,"
         "side_b_name,type,status,label,length,length_unit",
         plan->cables.count, write_cable}};
    writer w = {.plan = plan, .slug = slug_of(plan->site->name)};
    rw_append(w.site, sizeof w.site, "%s", plan->site->name);
    rw_make_printable(w.site);
    for (const table *t = tables; t < tables + RW_LENGTH(tables); t++) {
        size_t row = 0;
        for (unsigned part = 1; part == 1 || row < t->rows; part++)
            RW_TRY(write_part(&w, t, part, &row, files, diag));
    }
    return RW_OK;
}
