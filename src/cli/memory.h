/* Tunes malloc for a large run. */
#ifndef RW_CLI_MEMORY_H
#define RW_CLI_MEMORY_H

#include <stdint.h>

/* Does as below for the first few megabytes, which saves reading a scenario most of its page
 * faults. */
void rw_begin_heap_in_huge_pages(void);
/* Backs the heap with huge pages, for a run that needs about `bytes`. A fabric's state is accessed
 * at random, so with small pages a sixth of the time goes to TLB misses. */
void rw_heap_in_huge_pages(uint64_t bytes, uint32_t threads);

#endif
