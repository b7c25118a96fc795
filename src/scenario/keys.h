/* Tables of keys. One table for each part of a scenario drives its parsing, its errors and
 * warnings, the resolved scenario, the help and the docs. */
#ifndef RW_SCENARIO_KEYS_H
#define RW_SCENARIO_KEYS_H

#include <stddef.h>

#include "base/numbers.h"
#include "scenario/document.h"

/* The first four match rw_unit. The comments give the type of the field. */
typedef enum {
    RW_KEY_COUNT,   /* uint32_t */
    RW_KEY_SIZE,    /* uint64_t */
    RW_KEY_RATE,    /* rw_rate */
    RW_KEY_TIME,    /* rw_time */
    RW_KEY_SEED,    /* uint64_t */
    RW_KEY_SIZE32,  /* uint32_t */
    RW_KEY_REAL,    /* double */
    RW_KEY_SECONDS, /* double, for a time that can be longer than an rw_time */
    RW_KEY_FLAG,    /* bool */
    RW_KEY_CHOICE,  /* uint32_t */
    RW_KEY_TEXT,    /* const char * */
    RW_KEY_PATH,    /* const char *, relative to the working directory */
    RW_KEY_NODE,    /* const rw_node *, which the section's own code reads */
} rw_key_type;

/* A trait is one bit of a section, for a property such as "the fabric is lossless". A key that
 * needs a trait which its section lacks is idle: it has no effect. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): tables fill it by position. */
typedef struct {
    const char *name; /* "a.b" is the key b under a. */
    rw_key_type type;
    size_t offset; /* Of its field. */
    double least, most;
    const char *fallback; /* The default, as a user would write it. */
    const char *derived;  /* Or, in words, the default that the section's code works out. */
    const char *(*choice)(uint32_t index); /* NULL past the last. A path may have choices too. */
    const char *zero_word;                 /* Stands for 0, as "none" does. */
    size_t needs;                          /* The traits without which it has no effect. */
    const char *help;
    bool is_section;    /* Its node has a table of its own, which writes it out. */
    bool affects_flows; /* Of the network's keys: the flow engine models it. */
    /* The rest serves tables that are built from a registry. */
    const char *const *choices; /* In place of `choice`. It ends with NULL. */
    void *values;               /* What `offset` counts from, if not the section's values. */
    const char *requirement;    /* Replaces the table's words for a missing trait. */
} rw_key;

typedef struct {
    const char *name;
    const rw_key *keys;
    size_t count;
    const char *const *traits; /* By bit: completes "it has no effect, since it needs". */
} rw_key_table;

/* A table bound to one map of the scenario. The word "auto" counts as leaving a value out. */
typedef struct {
    const rw_key_table *table;
    void *values;
    rw_where where;
    const rw_node **given; /* By key: the user's value, or NULL. The array is in the arena. */
    uint32_t traits;
    /* The traits that are only assumed, because jobs or faults may be added later. */
    uint32_t presumed;
    /* Derived defaults differ among connections or follow a fault, and are saved as "auto". */
    bool has_varying_defaults;
} rw_section;

/* Fills `values` from the defaults and `map`, which may be NULL; then `where` stands in for it. */
rw_status rw_section_read(rw_section *section, const rw_key_table *table, void *values,
                          const rw_node *map, rw_where where, rw_arena *arena, rw_diag *diag);
/* Replaces the defaults of keys that were not given. `preset` is words of the form key=value. */
rw_status rw_section_preset(rw_section *section, const char *preset, rw_diag *diag);
/* Sets the traits, and warns of each key that was given but needs another. */
void rw_section_settle(rw_section *section, uint32_t traits, rw_diag *diag);

/* NULL if the user left the key out. */
const rw_node *rw_given(const rw_section *section, const char *name);
/* The value of a key that is a choice. */
const char *rw_chosen(const rw_section *section, const char *name);
/* The key's line, or else the section's. */
rw_where rw_where_given(const rw_section *section, const char *name);
/* Fails if the user left the key out. `example` is a value for it. */
rw_status rw_require(const rw_section *section, const char *name, const char *example,
                     rw_diag *diag);

/* Where a key's value is kept. */
static inline void *rw_field_of(const rw_section *section, const rw_key *key) {
    return (char *)(key->values ? key->values : section->values) + key->offset;
}

/* The word for a choice. NULL for the index after the last. */
static inline const char *rw_choice_name(const rw_key *key, uint32_t index) {
    return key->choices ? key->choices[index] : key->choice(index);
}

/* Whether the text is one of the words that a path's key takes in place of a file. */
bool rw_is_word_for_path(const rw_key *key, const char *text);

static inline rw_unit rw_key_unit(const rw_key *key) {
    if (key->type <= RW_KEY_TIME)
        return (rw_unit)key->type;
    return key->type == RW_KEY_SIZE32 ? RW_SIZE : RW_COUNT;
}

static inline bool rw_key_is_narrow(const rw_key *key) {
    return key->type == RW_KEY_COUNT || key->type == RW_KEY_SIZE32;
}

/* Reads a scalar that is not a key's whole value. `what` names it in an error. */
rw_status rw_read_quantity(const rw_node *node, const char *what, rw_unit unit, uint64_t least,
                           uint64_t most, uint64_t *value, rw_diag *diag);

#endif
