/* What one rank does: operations with dependencies. Ranks that do the same share one program. */
#ifndef RW_WORKLOAD_PROGRAM_H
#define RW_WORKLOAD_PROGRAM_H

#include "base/diag.h"
#include "base/map.h"
#include "base/units.h"
#include "base/vector.h"
#include "collective/collective.h"
#include "workload/dictionary.h"

enum { RW_OPERATION_BITS = 27, RW_MAX_OPERATIONS = 1 << RW_OPERATION_BITS };

/* The kind of traffic. While a rank waits for several kinds, the time counts toward the one that
 * is listed first here. */
typedef enum {
    RW_TENSOR,
    RW_CONTEXT,
    RW_EXPERT,
    RW_PIPELINE,
    RW_DATA_PARALLEL,
    RW_CHECKPOINT,
    RW_UNSTATED,
    RW_PURPOSES
} rw_purpose;

extern const char *const rw_purpose_names[RW_PURPOSES];

typedef enum {
    RW_COMPUTE,
    RW_SEND,
    RW_RECEIVE,
    RW_STORE, /* A send to the rank's storage, which needs no receive. */
    RW_JOIN,  /* Takes part in a collective. */
} rw_operation_kind;

/* A receive's peer or tag that matches any. */
#define RW_ANY UINT32_MAX
/* Set in a tag that replaces a wider one from the user's file. */
#define RW_RENUMBERED_TAG (1U << 31)
/* A follower is an operation that depends on another. With this bit in its number, it waits only
 * for the other to begin, and not to end. */
#define RW_ON_START (1U << 31)

typedef struct {
    /* A computation's picoseconds, or a message's bytes. For a join, how often the collective runs
     * again straight after its first run. */
    uint64_t amount;
    /* For a computation, its processor. For a send or receive, the peer's offset from this rank,
     * modulo the job's ranks. For a join, its slot. */
    uint32_t subject;
    uint32_t tag;
    uint32_t first_follower; /* Index in `followers`; the next operation's ends the list. */
    uint32_t waits;          /* How many dependencies it has. */
    uint32_t counter; /* With several dependencies: the index of the rank's counter for them. */
    uint32_t line;    /* In its file, or its record's number there. */
    /* For a send or receive: the processor that must be free to issue it, plus 1; or 0 for none. */
    uint32_t held_by;
    /* For a send between ranks that have several GPUs: which GPU, counted from each rank's first.
     */
    uint16_t from_offset, to_offset;
    uint8_t kind, purpose;
    bool uneven; /* A computation that takes the rank's load times as long. */
    bool extra;  /* Ranks with `skips_extra` leave it out. */
    bool idle;   /* A computation that is only a delay, and is not counted as computing. */
    bool held;   /* Such a delay that lasts until rw_runner_release ends it. */
} rw_operation;

/* A slot describes a collective within a program, for whichever rank runs that program. A rank may
 * join it any number of times, but only once at a time. rw_instantiate turns slots into calls. */
typedef struct {
    uint64_t size;
    rw_time delay; /* Software time after each. */
    /* The communicator has `count` ranks, `stride` apart. With a stride of 0, `count` is instead
     * the offset of a list of ranks in rw_instantiate's `groups`. */
    uint32_t count, stride;
    rw_collective collective;
    rw_imbalance imbalance;
    rw_purpose purpose;
    bool background; /* It overlaps with computing, and does not block the rank. */
} rw_slot;

/* A slot's fields without padding, as a key for tables. */
typedef struct {
    uint64_t size, delay, ranks, kind;
} rw_packed_slot;

typedef struct {
    uint32_t before, after; /* `after` may have RW_ON_START. */
} rw_dependency;

/* Zero is the empty state. Adding never fails; rw_program_close tells if memory or a limit ran out.
 */
typedef struct {
    RW_VECTOR(rw_operation) operations;
    RW_VECTOR(rw_slot) slots;
    uint32_t processors, counters;
    bool has_wildcards; /* Some receive has RW_ANY. */
    const char *file;   /* Not owned. May be NULL. */
    /* Used only until rw_program_close. */
    RW_VECTOR(rw_dependency) dependencies;
    rw_dictionary slot_numbers; /* Holds an index in `slots`, plus 1. */
    rw_status status;
    /* Set by rw_program_close: the operations that depend on each one. */
    uint32_t *followers;
    size_t follower_count;
} rw_program;

/* Adds an operation that waits for `after`, or RW_NONE, and returns its number. */
uint32_t rw_program_add(rw_program *program, rw_operation operation, uint32_t after);
/* The slot's number, which it gets now if it is new. */
uint32_t rw_program_slot(rw_program *program, rw_slot slot);
/* As rw_program_add, for an operation that joins the slot's collective. */
uint32_t rw_program_join(rw_program *program, rw_slot slot, uint32_t line, uint32_t after);
/* Makes `after` depend on `before`, unless that is RW_NONE. */
void rw_program_order(rw_program *program, uint32_t before, uint32_t after);
/* Each operation's position in a topological order of the dependencies so far, with ties broken by
 * number. Operations on a cycle come last. The caller frees the array; NULL when memory is short.
 */
uint32_t *rw_program_sequence(const rw_program *program);
/* Indexes the followers, after which no more can be added. Errors are reported at `where`. */
rw_status rw_program_close(rw_program *program, rw_where where, rw_diag *diag);
void rw_program_free(rw_program *program);

/* Fits a tag from a user's file into 32 bits. `wide_tags` numbers the job's tags that need
 * RW_RENUMBERED_TAG. False when memory is short. */
bool rw_narrow_tag(rw_map *wide_tags, uint64_t tag, uint32_t *narrow);

rw_packed_slot rw_pack_slot(const rw_slot *slot);
/* A 63-bit hash of the slot. */
uint64_t rw_slot_key(const rw_slot *slot);

static inline bool rw_is_wildcard(const rw_operation *operation) {
    return operation->kind == RW_RECEIVE &&
           (operation->subject == RW_ANY || operation->tag == RW_ANY);
}

static inline const uint32_t *rw_followers_end(const rw_program *program, uint32_t index) {
    return program->followers + (index + 1 < program->operations.count
                                     ? program->operations.items[index + 1].first_follower
                                     : program->follower_count);
}

static inline const uint32_t *rw_followers(const rw_program *program, uint32_t index) {
    return program->followers + program->operations.items[index].first_follower;
}

#endif
