/* A network that loses, repeats, reorders and corrupts. This file stands in for the system's calls
 * that send, so it needs no privilege. */
#include <errno.h>
#include <stdatomic.h>

#include "job.h"
#include "live/communicator/communicator.h"

#define OVER_UDP "RAILWEAVE_SHM=0", "RAILWEAVE_MTU=9000"
#define SECRET "the weights of the model"

/* Each rank has its own. The library sends under its lock; the test's thread sets the atomics. */
static struct {
    rw_rng rng;
    uint32_t lost, repeated, delayed, corrupted; /* Percent. */
    size_t largest;                              /* If not 0, longer datagrams vanish. */
    atomic_bool first_path_is_dead, secret_seen;
    atomic_int segmented_sends;
    struct {
        int socket;
        struct sockaddr_in to;
        size_t size;
        uint8_t bytes[1 << 16];
    } now, late;
} net;

static bool happens(uint32_t percent) {
    return rw_rng_below(&net.rng, 100) < percent;
}

#define TRANSMIT(d) \
    sendto((d).socket, (d).bytes, (d).size, 0, (struct sockaddr *)&(d).to, sizeof(d).to)

static void mistreat(int socket, const struct msghdr *message) {
    net.now.socket = socket;
    net.now.size = 0;
    memcpy(&net.now.to, message->msg_name, sizeof net.now.to);
    for (size_t i = 0; i < message->msg_iovlen; net.now.size += message->msg_iov[i++].iov_len)
        memcpy(net.now.bytes + net.now.size, message->msg_iov[i].iov_base,
               message->msg_iov[i].iov_len);
    rw_datagram datagram;
    expect(rw_datagram_decode(net.now.bytes, net.now.size, &datagram));
    if (memmem(net.now.bytes, net.now.size, SECRET, strlen(SECRET)))
        net.secret_seen = true;
    if (happens(net.lost) || (net.first_path_is_dead && datagram.path == 0) ||
        (net.largest && net.now.size > net.largest))
        return;
    if (happens(net.corrupted))
        net.now.bytes[rw_rng_below(&net.rng, (uint32_t)net.now.size)] ^= 1;
    bool is_late = happens(net.delayed), repeats = happens(net.repeated);
    if (!is_late)
        TRANSMIT(net.now);
    if ((is_late || repeats) && net.late.size)
        TRANSMIT(net.late);
    if (is_late || repeats)
        net.late = net.now;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags) {
    for (unsigned i = 0; i < count; i++)
        mistreat(socket, &messages[i].msg_hdr);
    return (int)count;
}

/* As for a device that cannot segment. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
ssize_t sendmsg(int socket, const struct msghdr *message, int flags) {
    net.segmented_sends++;
    errno = EIO;
    return -1;
}

static void sum_some(job_rank *me) {
    for (size_t i = 0; i < 11; i++)
        expect_sums(me, (size_t)1 << (i + 8));
}

static void fall_back(job_rank *me) {
    sum_some(me);
    expect(net.segmented_sends >= 1 && net.segmented_sends <= 2); /* Once for each socket. */
}

static void offload__falls_back_to_plain_batches(void **state) {
    run_job((job){2, fall_back, .settings = {OVER_UDP}});
}

static void be_unreliable(job_rank *me) {
    net.rng = (rw_rng){(uint64_t)me->rank};
    net.lost = 10;
    net.delayed = net.repeated = 5;
}

/* Rounding depends on the order of a sum, and these span many magnitudes. */
static void compare_bits(job_rank *me) {
    enum { COUNT = 200003 };
    float *input = RW_NEW(float, COUNT), *sums = RW_NEW(float, COUNT);
    uint64_t digests[2] = {0}, all[MOST_JOB_RANKS];
    rw_rng rng = {(uint64_t)me->rank};
    for (size_t i = 0; i < COUNT; i++)
        input[i] = (float)(rw_rng_unit(&rng) - 0.5) * (float)(1 << rw_rng_below(&rng, 20));
    for (size_t run = 0; run < 2; run++) {
        for (size_t count = 3; count < COUNT; count *= 16) {
            expect_ok(me,
                      rw_comm_allreduce(me->comm, input, sums, count, RW_FLOAT32, RW_OP_SUM, NULL));
            for (const uint8_t *at = (uint8_t *)sums; at < (uint8_t *)(sums + count); at++)
                digests[run] = rw_mix_pair(digests[run], *at);
        }
    }
    expect_ok(me, rw_comm_allgather(me->comm, digests, all, 1, RW_UINT64, NULL));
    for (int rank = 0; rank < me->ranks; rank++)
        expect(all[rank] == digests[1]);
    sum_some(me);
    expect(count_of(me, "resent") > 0 && count_of(me, "resent") < count_of(me, "packets") / 2);
    free(input);
    free(sums);
}

static void results__are_the_same_bits_whatever_the_paths_did(void **state) {
    for (int ranks = 2; ranks <= 5; ranks++)
        run_job((job){ranks, compare_bits, be_unreliable, .settings = {OVER_UDP}});
}

static void be_hostile(job_rank *me) {
    net.corrupted = net.repeated = 10;
}

static void pass_a_secret(job_rank *me) {
    char text[] = SECRET;
    sum_some(me);
    expect_ok(me, rw_comm_broadcast(me->comm, text, sizeof text, RW_UINT8, 0, NULL));
    expect_ok(me, rw_comm_barrier(me->comm, NULL));
    expect(strcmp(text, SECRET) == 0 && count_of(me, "forged") > 0 && count_of(me, "replayed") > 0);
    expect(me->rank || net.secret_seen == (getenv("RAILWEAVE_ENCRYPT") != NULL));
}

static void key__drops_altered_and_replayed_datagrams(void **state) {
    run_job((job){2, pass_a_secret, be_hostile, .settings = {OVER_UDP}});
    run_job((job){2, pass_a_secret, be_hostile, .settings = {OVER_UDP, "RAILWEAVE_ENCRYPT=0"}});
}

static void sum_with_short_lived_keys(job_rank *me) {
    enum { LIMIT = 8 };
    rw_endpoint *e = me->comm->endpoint;
    rw_endpoint_lock(e);
    expect(e->udp_context.datagrams_per_key <= 1 << 23); /* RFC 9001, section 6.6. */
    e->udp_context.datagrams_per_key = LIMIT;
    rw_endpoint_unlock(e);
    for (int i = 0; i < 20; i++)
        expect_sums(me, 1 << 18);
    /* Each sum sends over 100 packets, so the byte that names the key has wrapped. */
    expect(count_of(me, "key_renewals") > 256 && count_of(me, "resent") > 0);
    expect(count_of(me, "forged") == 0);
}

static void keys__are_renewed_under_loss_and_reordering(void **state) {
    run_job((job){2, sum_with_short_lived_keys, be_unreliable, .settings = {OVER_UDP}});
}

/* Sums until every rank's count on the first path is from `least` to `most`. */
static void sum_until(job_rank *me, const char *counter, json_int_t least, json_int_t most) {
    for (int8_t reached = 0; !reached;) {
        expect_sums(me, 1 << 19);
        json_int_t count = count_on_path(me, counter, 0);
        reached = (int8_t)(count >= least && count <= most);
        expect_ok(me, rw_comm_allreduce(me->comm, &reached, &reached, 1, RW_INT8, RW_OP_MIN, NULL));
    }
}

static void use_the_first_path(job_rank *me) {
    sum_until(me, "bytes", count_on_path(me, "bytes", 0) + (1 << 20), INT64_MAX);
}

/* When the balance next tries the dead path depends on the machine's load. */
static void lose_and_regain_a_path(job_rank *me) {
    for (int outage = 0; outage < 2; outage++) {
        use_the_first_path(me);
        net.first_path_is_dead = true;
        expect_ok(me, rw_comm_barrier(me->comm, NULL));
        sum_until(me, "up", 0, 0);
        json_int_t bytes = count_on_path(me, "bytes", 0);
        expect_sums(me, 1 << 19);
        expect(count_on_path(me, "failures", 0) > outage && count_on_path(me, "bytes", 0) == bytes);
        expect_ok(me, rw_comm_barrier(me->comm, NULL));
        net.first_path_is_dead = false;
    }
    use_the_first_path(me);
}

static void dead_path__is_given_up_and_used_again(void **state) {
    run_job((job){2, lose_and_regain_a_path, .settings = {OVER_UDP}});
}

/* One of each way to send: sprayed, with probes of its own, paced, and by queue pairs that do not
 * count on order. */
static const char *const mechanisms[][2] = {
    {"RAILWEAVE_STACK=uec", "RAILWEAVE_OFFLOAD=0"},
    {"RAILWEAVE_BALANCE=health", "RAILWEAVE_CONGESTION=swift"},
    {"RAILWEAVE_BALANCE=bitmap", "RAILWEAVE_CONGESTION=dcqcn"},
    {"RAILWEAVE_BALANCE=latency", "RAILWEAVE_CONGESTION=dctcp"},
};

static void run_with_each_mechanism(job j) {
    for (size_t i = 0; i < RW_LENGTH(mechanisms); i++) {
        j.settings[2] = mechanisms[i][0];
        j.settings[3] = mechanisms[i][1];
        run_job(j);
    }
}

static void mechanisms__all_recover_from_loss_and_reordering(void **state) {
    run_with_each_mechanism((job){2, compare_bits, be_unreliable, .settings = {OVER_UDP}});
}

static void mechanisms__all_give_up_a_dead_path_and_use_it_again(void **state) {
    run_with_each_mechanism((job){2, lose_and_regain_a_path, .settings = {OVER_UDP}});
}

static void spray_from_rank_0(job_rank *me) {
    be_unreliable(me);
    if (!me->rank)
        setenv("RAILWEAVE_STACK", "uec", 1);
}

static void mechanisms__may_differ_between_ranks(void **state) {
    run_job((job){2, compare_bits, spray_from_rank_0, .settings = {OVER_UDP}});
}

static void have_a_narrow_switch(job_rank *me) {
    net.largest = 1500 - 20 - 8;
}

static void find_the_size(job_rank *me) {
    sum_some(me);
    expect(count_of(me, "mtu") == 1500);
}

static void packet_size__shrinks_to_what_gets_through(void **state) {
    run_job((job){2, find_the_size, have_a_narrow_switch, .settings = {OVER_UDP}});
}

RUN_TESTS(TEST(offload__falls_back_to_plain_batches),
          TEST(results__are_the_same_bits_whatever_the_paths_did),
          TEST(key__drops_altered_and_replayed_datagrams),
          TEST(keys__are_renewed_under_loss_and_reordering),
          TEST(dead_path__is_given_up_and_used_again),
          TEST(mechanisms__all_recover_from_loss_and_reordering),
          TEST(mechanisms__all_give_up_a_dead_path_and_use_it_again),
          TEST(mechanisms__may_differ_between_ranks),
          TEST(packet_size__shrinks_to_what_gets_through))
