/* Collectives on host memory, over multipath UDP and shared memory.
 *
 * Every rank of a communicator makes the same collective calls in the same order. Any thread may
 * call any function, but nothing may use a communicator during or after its destruction. The
 * library never prints or exits, and every wait has a deadline. */
#ifndef RAILWEAVE_COMM_H
#define RAILWEAVE_COMM_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rw_comm rw_comm;
typedef struct rw_comm_work rw_comm_work;

/* rw_comm_error says more. After the last three, only rw_comm_shrink can carry on. */
typedef enum {
    RW_COMM_OK = 0,
    RW_COMM_INVALID = 1,  /* A bad argument or setting. */
    RW_COMM_SYSTEM = 2,   /* The system refused memory, a socket or a thread. */
    RW_COMM_KEY = 3,      /* The ranks' keys differ. */
    RW_COMM_MISMATCH = 4, /* The ranks made different calls, or belong to different jobs. */
    RW_COMM_LOST = 5,     /* A rank died or left. */
    RW_COMM_TIMEOUT = 6,
    RW_COMM_ABORTED = 7
} rw_comm_code;

typedef enum {
    RW_INT8 = 0,
    RW_UINT8 = 1,
    RW_INT16 = 2,
    RW_UINT16 = 3,
    RW_INT32 = 4,
    RW_UINT32 = 5,
    RW_INT64 = 6,
    RW_UINT64 = 7,
    RW_FLOAT16 = 8,
    RW_BFLOAT16 = 9,
    RW_FLOAT32 = 10,
    RW_FLOAT64 = 11
} rw_comm_type;

/* Sums and products of integers wrap. A NaN on any rank gives NaN. An average never overflows; for
 * integers it is the exact mean, rounded toward zero. */
typedef enum {
    RW_OP_SUM = 0,
    RW_OP_PRODUCT = 1,
    RW_OP_MIN = 2,
    RW_OP_MAX = 3,
    RW_OP_AVERAGE = 4
} rw_comm_op;

/* A field left at zero takes its value from the environment. Fields are only ever appended. */
typedef struct {
    size_t size;         /* sizeof(rw_comm_config) */
    int rank, ranks;     /* `rank` counts only if `ranks` is set. */
    const char *address; /* Of rank 0, where the ranks meet. */
    int port;
    const char *key;        /* The job's secret; by default RAILWEAVE_KEY, or else the key file. */
    const char *interfaces; /* Names, with commas between them. */
    double timeout;         /* Seconds, for joining and for each operation. */
    /* Replaces the rendezvous at rank 0. It puts each rank's `bytes` at `mine` into `all`, in the
     * order of the ranks, and returns 0 on success. It is called once. The ranks then need no key
     * file: without a secret they agree on keys through it, and whoever takes part is trusted. */
    int (*exchange)(void *context, const void *mine, void *all, size_t bytes);
    void *context;
} rw_comm_config;

/* Joins the job; `config` may be NULL. Even on failure, `*comm` must be destroyed: it holds the
 * error's text. It is NULL only if memory is short. */
rw_comm_code rw_comm_init(rw_comm **comm, const rw_comm_config *config);
/* Delivers what has been sent, and frees the communicator. Unfinished work aborts it first, and
 * work not yet waited for is freed with it. Takes NULL. */
void rw_comm_destroy(rw_comm *comm);
/* Ranks of one `color` form a new communicator, ordered by `key` and then by rank. A negative
 * color gives NULL. Every rank calls it. */
rw_comm_code rw_comm_split(rw_comm *comm, int color, int key, rw_comm **part);
/* Fails this communicator's present and future work, on every rank. */
void rw_comm_abort(rw_comm *comm);
/* Gives up `comm`, which must still be destroyed, for a communicator of the ranks that have neither
 * died nor left, in their old order. Each of them calls it, once. */
rw_comm_code rw_comm_shrink(rw_comm *comm, rw_comm **survivors);

int rw_comm_rank(const rw_comm *comm);
int rw_comm_size(const rw_comm *comm);
/* Why the last failed call failed; the next failure overwrites it. Ranks go by their numbers in the
 * whole job. Takes NULL. */
const char *rw_comm_error(const rw_comm *comm);
/* What joining found amiss, from index 0 until it returns NULL. */
const char *rw_comm_warning(const rw_comm *comm, size_t index);
/* This process's counters for each peer and path, as JSON. Free it with free(). NULL if memory is
 * short or joining failed. */
char *rw_comm_counters(rw_comm *comm);

/* With `work` NULL, an operation returns when it is done. Otherwise it returns at once, and owns
 * its buffers until rw_comm_wait. A communicator's collectives run in the order of their calls.
 * Counts are in elements. Buffers may overlap only in the ways called "in place". */

/* In place if `input` is `output`. */
rw_comm_code rw_comm_allreduce(rw_comm *comm, const void *input, void *output, size_t count,
                               rw_comm_type type, rw_comm_op op, rw_comm_work **work);
/* Only the root needs `output`. In place if `input` is `output`. */
rw_comm_code rw_comm_reduce(rw_comm *comm, const void *input, void *output, size_t count,
                            rw_comm_type type, rw_comm_op op, int root, rw_comm_work **work);
rw_comm_code rw_comm_broadcast(rw_comm *comm, void *buffer, size_t count, rw_comm_type type,
                               int root, rw_comm_work **work);
/* `output` has a block of `count` for each rank. In place if `input` is this rank's block. */
rw_comm_code rw_comm_allgather(rw_comm *comm, const void *input, void *output, size_t count,
                               rw_comm_type type, rw_comm_work **work);
/* `input` has a block of `count` for each rank. In place if `output` is this rank's block, and then
 * the other blocks are overwritten too. */
rw_comm_code rw_comm_reducescatter(rw_comm *comm, const void *input, void *output, size_t count,
                                   rw_comm_type type, rw_comm_op op, rw_comm_work **work);
/* Both buffers have a block of `count` for each rank. */
rw_comm_code rw_comm_alltoall(rw_comm *comm, const void *input, void *output, size_t count,
                              rw_comm_type type, rw_comm_work **work);
/* The four arrays have an entry for each rank, in elements, and are copied. */
rw_comm_code rw_comm_alltoallv(rw_comm *comm, const void *input, const size_t *input_counts,
                               const size_t *input_offsets, void *output,
                               const size_t *output_counts, const size_t *output_offsets,
                               rw_comm_type type, rw_comm_work **work);
rw_comm_code rw_comm_barrier(rw_comm *comm, rw_comm_work **work);
/* Messages between two ranks with one tag match in order, and their types and counts must agree. A
 * send may wait for its receive. */
rw_comm_code rw_comm_send(rw_comm *comm, const void *input, size_t count, rw_comm_type type, int to,
                          int tag, rw_comm_work **work);
rw_comm_code rw_comm_receive(rw_comm *comm, void *output, size_t count, rw_comm_type type, int from,
                             int tag, rw_comm_work **work);

/* Not 0 if rw_comm_wait would return at once. */
int rw_comm_test(rw_comm_work *work);
/* The same, after doing the operation's work until it is done or `seconds` have passed. It may
 * return some 50 ms late. */
int rw_comm_poll(rw_comm_work *work, double seconds);
/* Returns the operation's outcome, and frees `work`. */
rw_comm_code rw_comm_wait(rw_comm_work *work);

#ifdef __cplusplus
}
#endif

#endif
