/* What an estimate of go-back-N's timeouts must know of it. */
#ifndef RW_TRANSPORT_RECOVERY_GO_BACK_N_H
#define RW_TRANSPORT_RECOVERY_GO_BACK_N_H

#include <railweave/plugin.h>

/* Go-back-N asks again for the same packet only after this long, and only as later ones come. */
#define RW_NACK_REPEAT (500 * RW_US)

#endif
