#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

#define DIGITS "0123456789"

typedef struct {
    const char *name;
    uint64_t scale;
} suffix;

/* Each list is in rising order, and ends with an empty entry. */
static const suffix counts[] = {{"", 1}, {0}};
static const suffix sizes[] = {{"B", 1},
                               {"KB", 1000},
                               {"KiB", RW_KIB},
                               {"MB", 1000000},
                               {"MiB", RW_MIB},
                               {"GB", 1000000000},
                               {"GiB", RW_GIB},
                               {"TB", 1000000000000},
                               {"TiB", 1ULL << 40},
                               {0}};
static const suffix rates[] = {{"bps", 1},        {"Kbps", 1000},           {"Mbps", RW_MBPS},
                               {"Gbps", RW_GBPS}, {"Tbps", 1000 * RW_GBPS}, {0}};
static const suffix times[] = {{"ps", 1},     {"ns", RW_NS},    {"us", RW_US},
                               {"ms", RW_MS}, {"s", RW_SECOND}, {0}};
static const suffix other_times[] = {{"\xc2\xb5s", RW_US}, {"\xce\xbcs", RW_US}, {0}};
/* These scales are in seconds. */
static const suffix long_times[] = {{"s", 1},     {"min", 60},           {"h", 3600},
                                    {"d", 86400}, {"y", 365ULL * 86400}, {0}};
static const suffix *const suffixes[] = {counts, sizes, rates, times};

static uint64_t scale_of(const suffix *list, const char *name) {
    int first = tolower((unsigned char)*name); /* Most words after a number are no unit. */
    while (list->name &&
           (tolower((unsigned char)*list->name) != first || strcasecmp(list->name, name) != 0))
        list++;
    return list->scale;
}

/* Reads the first digits of `text`, but too few to overflow, and returns what follows them. */
static const char *read_digits(const char *text, uint64_t *value) {
    enum { MOST_DIGITS = 18 };
    const char *at = text;
    for (*value = 0; *at >= '0' && *at <= '9' && at < text + MOST_DIGITS; at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

/* Reads a decimal number, and leaves `rest` at the unit after it. */
static const char *read_number(const char *text, long double *number, const char **rest) {
    const char *digits = text + (*text == '+' || *text == '-');
    char *end = NULL;
    uint64_t whole = 0;
    /* A traffic file can hold millions of plain integers, and strtold is slow. */
    *rest = read_digits(text, &whole);
    *number = (long double)whole;
    if (*rest > text && (!**rest || (isalpha((unsigned char)**rest) && !strchr("eExX", **rest))))
        return NULL;
    if (!isdigit((unsigned char)digits[*digits == '.']) || strncasecmp(digits, "0x", 2) == 0)
        return "is not a number";
    *number = strtold(text, &end);
    if (*number < 0)
        return "is negative";
    if (*end == ',')
        return "has a comma; write a decimal point, and no separator between thousands";
    *rest = end + strspn(end, " \t");
    if (isdigit((unsigned char)**rest) ||
        (*end && strchr(".'_", *end) && isdigit((unsigned char)end[1])))
        return "has a separator between its digits; write them together, as in 1500000";
    return NULL;
}

bool rw_may_group_thousands(const char *text) {
    text += *text == '+';
    size_t whole = strspn(text, DIGITS);
    if (whole < 1 || whole > 3 || *text == '0' || text[whole] != '.')
        return false;
    const char *fraction = text + whole + 1;
    return strspn(fraction, DIGITS) == 3 && toupper((unsigned char)fraction[3]) != 'E';
}

bool rw_has_padded_thousands(const char *text) {
    return rw_may_group_thousands(text) && strchr(text, '.')[3] == '0';
}

static const char *rate_scale(const char *unit, uint64_t *scale) {
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = unit + (prefix != NULL);
    *scale = prefix ? rates[prefix - prefixes + 1].scale : 1;
    /* Only the case of the B tells bytes from bits, so "gb/s", all in lower case, is ambiguous. */
    if (strcmp(rest, "b/s") == 0 && prefix && islower((unsigned char)*unit) && *unit != 'k')
        return "could be bits or bytes; write Gbps for bits or GB/s for bytes";
    if (strcmp(rest, "Bps") == 0 || (rest[0] == 'B' && strcasecmp(rest, "B/s") == 0)) {
        *scale *= 8;
        return NULL;
    }
    if ((prefix && !*rest) || strcasecmp(rest, "bps") == 0 || strcasecmp(rest, "b/s") == 0 ||
        strcasecmp(rest, "bit/s") == 0)
        return NULL;
    return *unit ? "has an unknown unit; write a rate as 400Gbps, 400G or 50GB/s"
                 : "needs a unit, as in 400Gbps or 50GB/s";
}

static const char *find_scale(const char *name, rw_unit unit, uint64_t *scale) {
    if (unit == RW_RATE)
        return rate_scale(name, scale);
    *scale = unit == RW_SIZE && !*name ? 1 : scale_of(suffixes[unit], name);
    if (unit == RW_TIME && !*scale)
        *scale = scale_of(other_times, name);
    if (unit == RW_TIME && !*scale && scale_of(long_times, name) <= RW_DAY / RW_SECOND)
        *scale = scale_of(long_times, name) * RW_SECOND;
    /* "mb" and "MB" both mean bytes, but "Mb" and "Gib" are how bits are written. */
    if (*scale > 1 && unit == RW_SIZE && isupper((unsigned char)*name) &&
        name[strlen(name) - 1] == 'b')
        return "could be bits or bytes; write a size in bytes, as in 2MB or 2MiB";
    if (*scale)
        return NULL;
    if (unit == RW_COUNT)
        return "is not a whole number";
    if (unit == RW_TIME)
        return *name ? "has an unknown unit; use ps, ns, us, ms, s, min, h or d"
                     : "needs a unit, as in 500ns, 1us or 2ms";
    if (!name[1] && strchr("KMGT", toupper((unsigned char)*name)))
        return "could be decimal or binary; write the whole unit, as in 2MB or 2MiB";
    return "has an unknown unit; write a size as 4096, 2e6, 2MB or 1GiB";
}

/* `bare` is the scale of a number without a unit, or 0 to leave that to the unit. */
static const char *parse(const char *text, rw_unit unit, uint64_t bare, uint64_t *value) {
    long double number = 0;
    const char *name = "";
    const char *problem = read_number(text, &number, &name);
    uint64_t scale = bare;
    if (!problem && (*name || (!bare && number != 0)))
        problem = find_scale(name, unit, &scale);
    if (problem)
        return problem;
    long double scaled = number * (long double)scale;
    if (!(scaled < 0x1p63L))
        return "is too large";
    if (scale == 1 && unit <= RW_SIZE && rw_may_group_thousands(text))
        return "may have a point between thousands; write a whole number, with digits alone";
    if (scale == 1 && unit <= RW_SIZE && scaled != floorl(scaled))
        return "is not a whole number";
    *value = (uint64_t)roundl(scaled);
    return number > 0 && !*value ? "is too small to tell from 0" : NULL;
}

const char *rw_parse_quantity(const char *text, rw_unit unit, uint64_t *value) {
    uint64_t whole = 0;
    if (unit <= RW_SIZE && *text && !*read_digits(text, &whole)) {
        *value = whole;
        return NULL;
    }
    return parse(text, unit, 0, value);
}

const char *rw_parse_time_in(const char *text, rw_time bare, rw_time *value) {
    uint64_t parsed = 0;
    const char *problem = parse(text, RW_TIME, (uint64_t)bare, &parsed);
    *value = (rw_time)parsed;
    return problem;
}

const char *rw_parse_seconds(const char *text, double *seconds) {
    long double number = 0;
    const char *name = "";
    const char *problem = read_number(text, &number, &name);
    uint64_t scale = 0;
    if (problem)
        return problem;
    if (scale_of(long_times, name) || (!*name && number == 0))
        *seconds = strtod(text, NULL) * (double)scale_of(long_times, name);
    else if (!find_scale(name, RW_TIME, &scale))
        *seconds = (double)(number * (long double)scale / RW_SECOND);
    else
        return *name ? "has an unknown unit; use ms, s, min, h, d or y"
                     : "needs a unit, as in 30s, 10min, 2000h or 5y";
    return NULL;
}

static const char *parse_real(const char *text, bool is_share, double *value) {
    long double number = 0;
    const char *rest = "";
    const char *problem = read_number(text, &number, &rest);
    if (problem)
        return problem;
    if (*rest && strcmp(rest, "%") != 0)
        return "is not a number";
    if (*rest && !is_share)
        return "is a percentage, which only a share can be; write the amount itself";
    if (!(number < 1e300L))
        return "is too large";
    *value = *rest ? (double)(number / 100) : strtod(text, NULL);
    return NULL;
}

const char *rw_parse_real(const char *text, double *value) {
    return parse_real(text, false, value);
}

const char *rw_parse_share(const char *text, double *value) {
    return parse_real(text, true, value);
}

rw_spelling rw_spell_exact(uint64_t value, rw_unit unit) {
    const suffix *best = suffixes[unit];
    for (const suffix *at = best; value && at->name; at++)
        if (value % at->scale == 0)
            best = at;
    rw_spelling out;
    bool bare = !value || (unit == RW_SIZE && best->scale == 1);
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value / best->scale,
                   bare ? "" : best->name);
    return out;
}

rw_spelling rw_spell_rounded(uint64_t value, rw_unit unit) {
    if (unit == RW_COUNT || !value)
        return rw_spell_exact(value, unit);
    const suffix *best = suffixes[unit];
    for (const suffix *at = best; at->name; at++)
        if (value >= at->scale && at->scale % 1000 == 0)
            best = at;
    double scaled = (double)value / (double)best->scale;
    rw_spelling out;
    (void)snprintf(out.text, sizeof out.text, scaled < 9999 ? "%.4g %s" : "%.0f %s", scaled,
                   best->name);
    return out;
}

rw_spelling rw_spell_exact_seconds(double seconds) {
    const suffix *best = long_times;
    for (const suffix *at = best; seconds > 0 && at->name; at++)
        if (fmod(seconds, (double)at->scale) == 0)
            best = at;
    double scaled = seconds / (double)best->scale;
    rw_spelling out;
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(out.text, sizeof out.text, "%.*g%s", digits, scaled,
                       seconds > 0 ? best->name : "");
        if (strtod(out.text, NULL) == scaled)
            break;
    }
    return out;
}

rw_spelling rw_spell_seconds(double seconds) {
    if (seconds < 1)
        return rw_spell_time((rw_time)round(seconds * (double)RW_SECOND));
    const suffix *best = long_times;
    for (const suffix *at = best; at->name; at++)
        if (seconds >= 2 * (double)at->scale)
            best = at;
    double scaled = seconds / (double)best->scale;
    rw_spelling out;
    (void)snprintf(out.text, sizeof out.text, scaled < 999 ? "%.3g %s" : "%.0f %s", scaled,
                   best->name);
    return out;
}
