/* The built-in recoveries' waits, for estimates of what losses cost. */
#ifndef RW_TRANSPORT_RECOVERY_WAITS_H
#define RW_TRANSPORT_RECOVERY_WAITS_H

#include <railweave/plugin.h>

/* Go-back-N asks again for the same packet only after this long, and only as later ones come. */
#define RW_NACK_REPEAT (500 * RW_US)

/* How long `out-of-order` waits for a packet that was overtaken; 0 for another recovery. */
rw_time rw_overtaken_wait(const rw_transport *transport);

#endif
