/* A sender and a receiver joined by a scripted wire, with no engine. */
#include "base/heap.h"
#include "support.h"
#include "transport/mechanisms.h"
#include "transport/receiver.h"
#include "transport/sender.h"

enum { MTU = 1000, QUARTER = MTU / 4, MOST_PACKETS = 1 << 19, MOST_PLACES = 1 << 16 };

#define PACKET_TIME (80 * RW_NS)
#define ONE_WAY (2 * RW_US)

typedef struct {
    rw_transport transport;
    double loss, trims, marks;
    double shortened; /* The chance that a packet is cut to a quarter, or a multiple of that. */
    rw_time jitter;
    int64_t lost_psn;           /* Its first transmission is lost; 0 for none. */
    int64_t always_trimmed_psn; /* 0 for none. */
    int64_t first_psn;
    rw_rng rng;

    rw_sender sender;
    rw_receiver receiver;
    rw_pacer pacer;
    rw_credit_account account;
    rw_heap wire;
    rw_time now, free_at;
    uint32_t packets, acks, resent, finished;
    uint64_t placed_bytes;
    uint8_t placed[MOST_PLACES];
    struct {
        rw_header header;
        uint64_t offset;
    } sent[MOST_PACKETS];
    uint64_t state[256];
} rig;

static rig r;

static void set_up(const char *congestion, const char *recovery) {
    memset(&r, 0, sizeof r);
    r.transport = transport_with("stack: uec, congestion: %s, recovery: %s, mtu: %d, header: 0, "
                                 "paths: 16, ack_interval: %d, timeout: 1ms, retries: 30, "
                                 "nscc.target_delay: 3us, rccc: {grant: 4096, least_share: 0.001}",
                                 congestion, recovery, MTU, 4 * MTU);
    r.transport.round_trip = 2 * ONE_WAY;
}

static void put_on_wire(rw_header header, uint64_t offset) {
    bool is_data = header.kind == RW_DATA;
    if (rw_rng_unit(&r.rng) < r.loss ||
        (is_data && r.lost_psn && header.psn == r.lost_psn && !(header.flags & RW_RESENT)))
        return;
    header.flags |= is_data && rw_rng_unit(&r.rng) < r.marks ? RW_MARKED : 0;
    if (is_data && (rw_rng_unit(&r.rng) < r.trims ||
                    (r.always_trimmed_psn && header.psn == r.always_trimmed_psn))) {
        header.kind = RW_TRIMMED;
        header.payload = 0;
    }
    assert_true(r.packets < MOST_PACKETS);
    r.sent[r.packets].header = header;
    r.sent[r.packets].offset = offset;
    rw_time delay = ONE_WAY + (rw_time)(rw_rng_unit(&r.rng) * (double)r.jitter);
    assert_true(rw_heap_push(&r.wire, r.now + delay, r.packets++));
}

static void arrive(const rw_header *header, uint64_t offset) {
    rw_header reply;
    if (rw_is_for_sender(header)) {
        rw_sender_receive(&r.sender, header, NULL, r.now);
        for (rw_piece piece; rw_sender_take_finished(&r.sender, &piece);) {
            assert_int_equal(piece.id, r.finished);
            r.finished += !piece.is_continued;
        }
        return;
    }
    if (r.transport.congestion->traits & RW_CC_RECEIVER_CREDIT)
        assert_true(rw_pacer_hear(&r.pacer, &r.account, header, r.now));
    if (header->kind == RW_REQUEST) {
        put_on_wire(rw_pacer_statement(&r.pacer, &r.account), 0);
        return;
    }
    unsigned outcome = rw_receiver_receive(&r.receiver, &r.transport, header, r.now, &reply);
    if (outcome & RW_PLACE) {
        for (uint64_t at = offset; at == offset || at < offset + header->payload; at += QUARTER)
            assert_int_equal(r.placed[at / QUARTER]++, 0);
        r.placed_bytes += header->payload;
    }
    if (outcome & RW_REPLY) {
        r.acks += reply.kind == RW_ACK;
        put_on_wire(reply, 0);
    }
}

/* False when nothing is left to happen. */
static bool step(void) {
    rw_time ready_at = rw_sender_ready_at(&r.sender), send_at = RW_MAX(ready_at, r.free_at);
    rw_time arrival_at = rw_heap_earliest(&r.wire), grant_at = rw_pacer_deadline(&r.pacer);
    rw_time next = RW_MIN(RW_MIN(send_at, arrival_at), RW_MIN(grant_at, r.sender.deadline));
    if (next == RW_NEVER)
        return false;
    r.now = RW_MAX(r.now, next);
    if (next == arrival_at) {
        uint64_t index = rw_heap_pop(&r.wire).value;
        arrive(&r.sent[index].header, r.sent[index].offset);
    } else if (next == r.sender.deadline) {
        rw_sender_on_timer(&r.sender, r.now);
    } else if (next == grant_at) {
        if (rw_pacer_grant(&r.pacer, r.now))
            put_on_wire(rw_pacer_statement(&r.pacer, &r.account), 0);
    } else {
        rw_header header;
        if (r.shortened > 0 && rw_rng_unit(&r.rng) < r.shortened)
            rw_sender_shorten(&r.sender, (uint64_t)QUARTER * (1 + rw_rng_below(&r.rng, 3)));
        uint64_t offset = rw_sender_next(&r.sender, &(rw_turn){r.now, 0, 1}, &header);
        r.resent += (header.flags & RW_RESENT) != 0;
        r.free_at = r.now + PACKET_TIME;
        put_on_wire(header, offset);
    }
    return true;
}

/* Sends `count` messages, and returns when the last was acknowledged, in microseconds. */
static double transfer(uint32_t count, uint64_t bytes) {
    rw_time ended = 0;
    assert_true(rw_sender_state_size(&r.transport, 1) <= sizeof r.state);
    rw_sender_init(&r.sender, &(rw_sender_setup){&r.transport, 1, 1, 100e9, {7}, 0}, r.state);
    r.sender.acked = r.sender.next_psn = r.receiver.expected = r.first_psn;
    rw_pacer_init(&r.pacer, &r.transport, 100e9, (rw_rng){8});
    for (uint64_t i = 0; i < count; i++)
        rw_sender_post(&r.sender, (rw_piece){i, i * (bytes / MTU + 1) * MTU, .bytes = bytes});
    while (step())
        ended = !ended && r.finished == count ? r.now : ended;
    rw_sender_fini(&r.sender);
    rw_receiver_fini(&r.receiver);
    rw_pacer_free(&r.pacer);
    free(r.wire.items);
    return rw_to_us(ended);
}

static void every_byte__is_placed_once_on_a_bad_wire(void **state) {
    static const char *const controls[] = {"none", "dcqcn", "nscc", "rccc", "nscc-rccc"};
    for (uint32_t seed = 0; seed < 200; seed++) {
        set_up(controls[seed % 5], seed / 5 % 2 ? "go-back-n" : "selective");
        r.rng.state = seed;
        r.loss = 0.1 * rw_rng_below(&r.rng, 3);
        r.trims = 0.1 * rw_rng_below(&r.rng, 2);
        r.marks = 0.3 * rw_rng_below(&r.rng, 3);
        r.jitter = 5 * RW_US * rw_rng_below(&r.rng, 3);
        r.transport.gap_detection = rw_rng_below(&r.rng, 2);
        r.shortened = seed % 4 ? 0 : 0.3;
        r.transport.header = seed % 8 ? 0 : 40;
        r.first_psn = seed % 3 ? 0 : UINT32_MAX - 20; /* The numbers on the wire then wrap. */
        uint32_t count = 1 + rw_rng_below(&r.rng, 4),
                 bytes = seed % 7 ? rw_rng_below(&r.rng, 40000) : 0;
        transfer(count, bytes);
        assert_int_equal(r.finished, count);
        assert_int_equal(r.placed_bytes, (uint64_t)count * bytes);
        assert_int_equal(r.sender.limits.in_flight + r.sender.backlog, 0);
    }
}

/* Each of its copies draws a NACK, so the receiver is never silent. */
static void a_packet_that_is_always_lost__fails_the_sender(void **state) {
    set_up("none", "selective");
    r.always_trimmed_psn = 3;
    transfer(1, 10000);
    assert_true(r.sender.failed && r.sender.acked == 3);
    assert_between(r.resent, 2000 * 64, 2000 * 64 + 1000);
}

/* 10,000 full packets in twenties, and one more for the tail. */
static void ack_interval__is_honoured_to_the_end(void **state) {
    set_up("none", "go-back-n");
    r.transport.ack_interval = 20000;
    transfer(1, 10000500);
    assert_int_equal(r.acks, 501);
    assert_int_equal(r.resent, 0);
}

static void window_below_the_ack_interval__needs_no_timeout(void **state) {
    set_up("nscc", "selective");
    r.transport.ack_interval = 20000;
    r.transport.max_window = 0.1; /* 5 packets. */
    assert_between(transfer(1, 100000), 20 * 4, 20 * 4.5);
    assert_int_equal(r.resent, 0);
}

/* The NACK for packet 10 is back 4 us after packet 11 left, which is 50 packets later. */
static void go_back_n__resends_all_after_the_gap(void **state) {
    set_up("none", "go-back-n");
    r.lost_psn = 10;
    transfer(1, 200000);
    assert_int_equal(r.resent, 51);
}

static void lost_tail__waits_for_the_timeout_without_a_probe(void **state) {
    set_up("nscc", "selective");
    r.lost_psn = 19;
    assert_near(transfer(1, 20000), 19 * 0.08 + 1000 + 4, 1e-6);
    assert_int_equal(r.resent, 3); /* With 17 and 18, since every fourth from 0 is acknowledged. */
}

static void gap_detection__resends_only_the_lost_packet_and_soon(void **state) {
    for (int64_t lost = 10; lost < 400; lost += 389) {
        set_up("nscc", "selective");
        r.transport.gap_detection = true;
        r.lost_psn = lost;
        assert_between(transfer(1, 400000), 36, lost == 10 ? 37 : 36 + 4 * 4);
        assert_int_equal(r.resent, 1);
    }
}

static void reordering__alone_causes_no_resend(void **state) {
    set_up("nscc", "selective");
    r.transport.gap_detection = true;
    r.jitter = 2 * RW_US;
    transfer(1, 2000000);
    assert_int_equal(r.resent, 0);
}

/* The first transmission and 7 retries each wait one timeout. */
static void retry_limit__ends_a_dead_connection(void **state) {
    set_up("dcqcn", "go-back-n");
    r.transport.retries = 7;
    r.loss = 1;
    transfer(1, MTU);
    assert_true(r.sender.failed);
    assert_int_equal(r.resent, 7);
    assert_int_equal(r.now, 8 * RW_MS);
}

RUN_TESTS(TEST(a_packet_that_is_always_lost__fails_the_sender),
          TEST(every_byte__is_placed_once_on_a_bad_wire),
          TEST(ack_interval__is_honoured_to_the_end),
          TEST(window_below_the_ack_interval__needs_no_timeout),
          TEST(go_back_n__resends_all_after_the_gap),
          TEST(lost_tail__waits_for_the_timeout_without_a_probe),
          TEST(gap_detection__resends_only_the_lost_packet_and_soon),
          TEST(reordering__alone_causes_no_resend), TEST(retry_limit__ends_a_dead_connection))
