#include "fabric/cabling/spelling.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

#define DIGITS "0123456789"

enum { MAC_DIGITS = 12 };

rw_mac_spelling rw_spell_mac(const char *text) {
    rw_mac_spelling mac = {""};
    size_t digits = 0, length = 0;
    for (const char *c = text; *c; c++) {
        if (strchr(":-. ", *c))
            continue;
        if (!isxdigit((unsigned char)*c) || digits == MAC_DIGITS)
            return (rw_mac_spelling){""};
        if (digits && digits % 2 == 0)
            mac.text[length++] = ':';
        mac.text[length++] = (char)tolower((unsigned char)*c);
        digits++;
    }
    return digits == MAC_DIGITS ? mac : (rw_mac_spelling){""};
}

unsigned rw_matching_pattern(const char *patterns, const char *name) {
    unsigned place = 1;
    for (const char *at = patterns; *(at += strspn(at, " ,")); place++) {
        char pattern[NAME_MAX + 1];
        size_t length = strcspn(at, " ,"), kept = RW_MIN(length, sizeof pattern - 1);
        memcpy(pattern, at, kept);
        pattern[kept] = '\0';
        /* Most patterns fail at their first letter, which is far quicker to see than to ask. */
        bool may_match = !isalnum((unsigned char)*at) ||
                         tolower((unsigned char)*at) == tolower((unsigned char)*name);
        if (may_match && fnmatch(pattern, name, FNM_CASEFOLD) == 0)
            return place;
        at += length;
    }
    return 0;
}

bool rw_name_matches(const char *patterns, const char *name) {
    return rw_matching_pattern(patterns, name) != 0;
}

int rw_compare_names(const char *a, const char *b) {
    const char *x = a, *y = b;
    while (*x || *y) {
        size_t length = 1;
        int order = tolower((unsigned char)*x) - tolower((unsigned char)*y);
        if (isdigit((unsigned char)*x) && isdigit((unsigned char)*y)) {
            x += strspn(x, "0");
            y += strspn(y, "0");
            length = strspn(x, DIGITS);
            order = length != strspn(y, DIGITS) ? RW_COMPARE(length, strspn(y, DIGITS))
                                                : strncmp(x, y, length);
        }
        if (order)
            return order;
        x += length;
        y += length;
    }
    return strcmp(a, b);
}

rw_keyword rw_next_word(const char **text) {
    const char *start = *text;
    while (*start && !isalpha((unsigned char)*start))
        start++;
    for (*text = start; isalpha((unsigned char)**text);)
        ++*text;
    return rw_keyword_of(start, (size_t)(*text - start));
}

bool rw_is_placeholder_name(const char *name) {
    return !*name || !strncasecmp(name, "localhost", strlen("localhost")) ||
           *rw_spell_mac(name).text;
}
