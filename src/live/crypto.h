/* Secrets, signatures and key agreement, from OpenSSL. Each function returns false if that fails.
 */
#ifndef RW_LIVE_CRYPTO_H
#define RW_LIVE_CRYPTO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RW_DIGEST_BYTES = 32 };

typedef struct {
    uint8_t bytes[RW_DIGEST_BYTES];
} rw_digest;

bool rw_random_bytes(void *bytes, size_t size);
/* Stretches the job's secret, so that guessing a weak one is slow. */
bool rw_stretch_secret(const char *secret, rw_digest *key);
/* HMAC-SHA-256 of `purpose`, its terminating zero, and then the bytes. */
bool rw_sign(const rw_digest *key, const char *purpose, const void *bytes, size_t size,
             rw_digest *signature);
/* Checks a signature of rw_sign, in constant time. */
bool rw_is_signed(const rw_digest *key, const char *purpose, const void *bytes, size_t size,
                  const uint8_t *signature);
/* Compares in constant time. */
bool rw_same_digest(const rw_digest *a, const rw_digest *b);
void rw_wipe(rw_digest *key);

/* X25519 (RFC 7748). */
bool rw_key_pair_new(rw_digest *private_key, rw_digest *public_key);
/* Gives the secret that the owner of `peer_public_key` gets from this side's public key. */
bool rw_agree_secret(const rw_digest *private_key, const rw_digest *peer_public_key,
                     rw_digest *secret);

#endif
