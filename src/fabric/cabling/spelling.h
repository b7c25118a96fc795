/* How operators and their tools spell the names of devices and ports. */
#ifndef RW_FABRIC_CABLING_SPELLING_H
#define RW_FABRIC_CABLING_SPELLING_H

#include <stdbool.h>

#include "base/csv.h"

/* The words of a command that people leave in the name of the file that it wrote, as rw_is_listed
 * takes them. */
#define RW_COMMAND_WORDS " lldp* show neighbo* detail* table interfaces networkctl output "
/* Patterns of names that identify no single port: bonds, bridges and VLANs, and names that a table
 * has shortened. */
#define RW_NO_SINGLE_PORT \
    "bond* team* br[0-9-]* vlan* po[0-9]* port-channel* portchannel* ae[0-9]* *... *\u2026*"

typedef struct {
    char text[18];
} rw_mac_spelling;

/* A MAC address in the form 02:00:00:00:00:01, or "" if the text is no MAC address. */
rw_mac_spelling rw_spell_mac(const char *text);
/* Whether a name matches one of the shell's patterns, in any letter case. Spaces or commas stand
 * between the patterns. */
bool rw_name_matches(const char *patterns, const char *name);
/* The place of the first pattern that matches, from 1, or 0 if none does. */
unsigned rw_matching_pattern(const char *patterns, const char *name);
/* Orders names as people do: in any letter case, and with node9 before node10. */
int rw_compare_names(const char *a, const char *b);
/* The next run of letters at `*text`, which moves past it. It is "" at the end. */
rw_keyword rw_next_word(const char **text);
/* Whether the name is one that an unconfigured host gives itself, and so tells no host apart. */
bool rw_is_placeholder_name(const char *name);

#endif
