/* The vendors' designs, each as a row of defaults for the keys of a scenario's network. */
#ifndef RW_TRANSPORT_STACKS_H
#define RW_TRANSPORT_STACKS_H

#include <stdint.h>

typedef struct {
    const char *name;
    const char *defaults; /* KEY=VALUE, with one space between them. */
} rw_stack;

/* NULL past the last. */
const rw_stack *rw_stack_at(uint32_t index);

#endif
