/* The wire format, as docs/wire.md gives it, and what malformed input can do. */
#include "fuzz_target.h"
#include "support.h"

static void datagram__has_the_documented_layout(void **state) {
    const uint8_t documented[RW_DATAGRAM_HEADER] = {
        2,         0x10,     2,        3,        [4] = 4,  [8] = 5,   [10] = 14, [11] = RW_FLOAT16,
        [12] = 6,  [14] = 7, [19] = 1, [20] = 8, [24] = 9, [32] = 10, [40] = 11, [44] = 1,
        [46] = 12, [52] = 13};
    rw_datagram sent = {RW_DATAGRAM_DATA,
                        2,
                        3,
                        6,
                        4,
                        5,
                        (1ULL << 40) + 7,
                        8,
                        13,
                        {9, 10, 4 * RW_GIB + 11, RW_MESSAGE_EAGER, RW_FLOAT16},
                        .offset = 12,
                        .key_number = 14},
                got;
    uint8_t bytes[RW_DATAGRAM_HEADER];
    rw_datagram_encode(&sent, bytes);
    assert_memory_equal(bytes, documented, sizeof bytes);
    assert_true(rw_datagram_decode(documented, sizeof documented, &got));
    rw_datagram_encode(&got, bytes);
    assert_memory_equal(bytes, documented, sizeof bytes);
    assert_false(rw_datagram_decode(bytes, sizeof bytes - 1, &got));
    bytes[0]++;
    assert_false(rw_datagram_decode(bytes, sizeof bytes, &got));
}

static void replay_window__admits_each_recent_counter_once(void **state) {
    static bool seen[100000];
    rw_replay_window window = {0};
    rw_rng rng = {1};
    for (uint64_t step = 0, newest = 0; step < 20000; step++) {
        uint64_t counter = 1 + step + rw_rng_below(&rng, step % 100 ? 40 : 200);
        newest = RW_MAX(newest, counter);
        assert_int_equal(rw_replay_admit(&window, counter),
                         !seen[counter] && newest - counter < 64);
        seen[counter] = true;
    }
}

/* Test case 14 of McGrew and Viega's specification of GCM: all is zeros. */
static void cipher__is_aes_256_gcm(void **state) {
    uint8_t zeros[16] = {0}, text[16], tag[RW_TAG_BYTES];
    rw_cipher *cipher = rw_cipher_new(&(rw_digest){{0}}, true);
    assert_true(rw_cipher_seal(cipher, &(rw_aead_args){{0}, zeros, zeros, 0, 16, text, tag}));
    assert_memory_equal(text, "\xce\xa7\x40\x3d\x4d\x60\x6b\x6e\x07\x4e\xc5\xd3\xba\xf3\x9d\x18",
                        16);
    assert_memory_equal(tag, "\xd0\xd1\xc8\xa7\x99\x99\x6b\xf0\x26\x5b\x98\xb5\xd4\x8a\xb9\x19",
                        16);
    rw_cipher_free(cipher);
}

/* Ranks of one job may use different libraries. Both the encrypted and the readable form count. */
static void cipher__of_either_library_opens_only_what_the_other_sealed(void **state) {
    static uint8_t plain[RW_DATAGRAM_HEADER + 9000], sealed[9000], opened[9000];
    const rw_digest key = {{1, 2, 3}};
    rw_cipher *fast = rw_ipsec_mb_cipher_new(&key);
    if (!fast)
        skip();
    rw_cipher *sealers[] = {fast, rw_openssl_cipher_new(&key, true)},
              *openers[] = {rw_openssl_cipher_new(&key, false), fast};
    rw_rng rng = {1};
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = (uint8_t)rw_rng_below(&rng, 256);
    for (uint32_t turn = 0; turn < 2000; turn++) {
        uint8_t tag[RW_TAG_BYTES], *payload = plain + RW_DATAGRAM_HEADER;
        size_t bytes = turn < 1000 ? turn / 4 : rw_rng_below(&rng, sizeof sealed);
        bool encrypts = turn & 2;
        rw_aead_args aead = {{(uint8_t)turn, [11] = 7}, plain, payload, RW_DATAGRAM_HEADER, bytes,
                             encrypts ? sealed : NULL,  tag};
        assert_true(rw_cipher_seal(sealers[turn & 1], &aead));
        aead.payload = encrypts ? sealed : payload;
        aead.output = encrypts ? opened : NULL;
        assert_true(rw_cipher_open(openers[turn & 1], &aead));
        assert_memory_equal(encrypts ? opened : payload, payload, bytes);
        uint8_t *parts[] = {tag, plain, encrypts ? sealed : payload};
        const size_t sizes[] = {sizeof tag, RW_DATAGRAM_HEADER, bytes};
        uint32_t part = rw_rng_below(&rng, bytes ? 3 : 2);
        parts[part][rw_rng_below(&rng, (uint32_t)sizes[part])] ^= 1;
        assert_false(rw_cipher_open(openers[turn & 1], &aead));
    }
    rw_cipher_free(fast);
    rw_cipher_free(sealers[1]);
    rw_cipher_free(openers[0]);
}

/* Nearly right, so that it gets past the first checks. */
static size_t write_plausible(rw_rng *rng, uint64_t counter, uint8_t *bytes) {
#define BELOW(limit) rw_rng_below(rng, limit)
    rw_datagram d = {.source = 1, .counter = counter, .envelope.context_id = FUZZ_COMMUNICATOR};
    d.kind = (uint8_t)(BELOW(2) * BELOW(RW_DATAGRAM_KINDS));
    d.path = (uint8_t)BELOW(2);
    d.epoch = 1;
    d.psn = BELOW(30);
    d.serial = BELOW(60);
    d.cumulative = BELOW(4) ? BELOW(8) : UINT16_MAX;
    d.sack = BELOW(256);
    d.envelope.id = BELOW(3);
    d.envelope.flags = (uint8_t)(BELOW(2) * BELOW(8));
    d.envelope.bytes = BELOW(12) ? FUZZ_BYTES : BELOW(300);
    d.offset = BELOW(2) ? 8 * BELOW(10) : BELOW(200);
    size_t size = FUZZ_HEAD + (BELOW(2) ? 16 : BELOW(100));
    *bytes++ = (uint8_t)size;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)BELOW(8);
    rw_datagram_encode(&d, bytes);
    uint32_t spoilt = BELOW(400);
    if (spoilt < RW_DATAGRAM_HEADER)
        bytes[spoilt] = (uint8_t)BELOW(256);
    return 1 + size;
}

static void datagrams__never_write_outside_a_posted_buffer(void **state) {
    enum { DATAGRAMS = 60, RUNS = 1000 };
    uint8_t input[DATAGRAMS * 256];
    size_t placed = 0;
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        rw_rng rng = {rw_mix(seed)};
        size_t size = 0;
        for (uint64_t i = 1; i <= DATAGRAMS; i++)
            size += write_plausible(&rng, i, input + size);
        placed += fuzz_once(input, size) > 0;
    }
    assert_between(placed, RUNS / 4.0, RUNS); /* Or the input never reached the buffers. */
}

static void peer_info__that_decodes_is_safe_to_use(void **state) {
    const rw_peer_info valid = {1, 2, .interface_count = 2,
                                .interfaces = {{4, 8, 2, 1500, {127}}, {6, 64, 64, 9000, {0xfd}}}};
    const rw_digest key = {{7}};
    uint8_t original[RW_PEER_INFO_BYTES], bytes[RW_PEER_INFO_BYTES];
    rw_rng rng = {1};
    assert_true(rw_peer_info_encode(&valid, &key, original) &&
                rw_peer_info_is_signed(original, &key));
    for (size_t run = 0; run < 5000; run++) {
        memcpy(bytes, original, sizeof bytes);
        bytes[rw_rng_below(&rng, run % 2 ? 100 : RW_PEER_INFO_BYTES)] ^= (uint8_t)(1 + run % 255);
        fuzz_peer_info(bytes, &valid);
        assert_false(rw_peer_info_is_signed(bytes, &key));
    }
}

RUN_TESTS(TEST(datagram__has_the_documented_layout),
          TEST(replay_window__admits_each_recent_counter_once), TEST(cipher__is_aes_256_gcm),
          TEST(cipher__of_either_library_opens_only_what_the_other_sealed),
          TEST(datagrams__never_write_outside_a_posted_buffer),
          TEST(peer_info__that_decodes_is_safe_to_use))
