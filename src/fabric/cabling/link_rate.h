/* A link's rate as switches, LLDP and cable lists spell it. */
#ifndef RW_FABRIC_CABLING_LINK_RATE_H
#define RW_FABRIC_CABLING_LINK_RATE_H

#include "base/units.h"

/* The bits per second in a unit such as "G", "Mb/s" or "GbE", or 0 if it is none. */
rw_rate rw_rate_unit(const char *text);
/* The rate that `text` begins with, as in "100G DAC", "400 Gb/s" or the IEEE 802.3 types
 * "100GBASE-SR4" and "1000BaseT". 0 if it has none, or has no unit. */
rw_rate rw_stated_rate(const char *text);
/* Reads a number that has no unit of its own as a multiple of `unit`. If `unit` is 0, the number
 * must be a standard Ethernet rate of 1 Gb/s or more, in Gb/s, Mb/s, kb/s or b/s; none of those is
 * ambiguous. Gives 0 for any other text. */
rw_rate rw_bare_rate(const char *text, rw_rate unit);

#endif
