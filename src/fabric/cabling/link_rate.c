#include "fabric/cabling/link_rate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/csv.h"
#include "base/numbers.h"

/* Keeps a rate within rw_rate. */
#define LARGEST_RATE 1e18

rw_rate rw_rate_unit(const char *text) {
    static const struct {
        const char *words;
        rw_rate rate;
    } units[] = {{" t tb tbs tbps tbit* tbe tbase* ", 1000 * RW_GBPS},
                 {" g gb gbs gbps gbit* ge gbe gig* gbase* ", RW_GBPS},
                 {" m mb mbs mbps mbit* base* ", RW_MBPS},
                 {" kbs kbps kbit* ", 1000},
                 {" bps ", 1}};
    rw_keyword word = rw_keyword_of(text, strcspn(text, " -_"));
    for (size_t i = 0; i < RW_LENGTH(units); i++)
        if (rw_is_listed(units[i].words, word.text))
            return units[i].rate;
    return 0;
}

/* Reads the number that `text` begins with, and returns what follows it. A comma before three
 * digits separates thousands, and any other marks decimals. */
static const char *read_number(const char *text, double *value) {
    char digits[32] = "";
    size_t used = 0;
    for (; *text && strchr("0123456789.,", *text) && used < sizeof digits - 1; text++)
        if (*text != ',')
            digits[used++] = *text;
        else if (strspn(text + 1, "0123456789") != 3)
            digits[used++] = '.';
    *value = strtod(digits, NULL);
    return text + strspn(text, " ");
}

static rw_rate scaled(double number, rw_rate unit) {
    double rate = number * (double)unit;
    return rate < LARGEST_RATE ? (rw_rate)round(rate) : 0;
}

rw_rate rw_stated_rate(const char *text) {
    double number = 0;
    rw_rate unit = rw_rate_unit(read_number(text, &number));
    return scaled(number, unit);
}

rw_rate rw_bare_rate(const char *text, rw_rate unit) {
    static const rw_rate mbps[] = {1000,  2500,   5000,   10000,  25000,  40000,
                                   50000, 100000, 200000, 400000, 800000, 1600000};
    double number = 0;
    if (*read_number(text, &number))
        return 0;
    if (unit)
        return scaled(number, unit);
    for (unit = RW_GBPS; unit; unit /= 1000)
        for (size_t i = 0; i < RW_LENGTH(mbps); i++)
            if (scaled(number, unit) == mbps[i] * RW_MBPS)
                return mbps[i] * RW_MBPS;
    return 0;
}
