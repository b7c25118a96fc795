/* AES-256-GCM, for one direction between two ranks.
 *
 * Two libraries can do the work, and give the same bytes, so ranks need not agree on one. */
#ifndef RW_LIVE_CIPHER_H
#define RW_LIVE_CIPHER_H

#include "live/crypto.h"

enum { RW_NONCE_BYTES = 12, RW_TAG_BYTES = 16 };

/* One datagram to seal or open. Its header is authenticated, and never encrypted. */
typedef struct {
    uint8_t nonce[RW_NONCE_BYTES];
    const uint8_t *header, *payload;
    size_t header_bytes, payload_bytes;
    uint8_t *output; /* Takes the payload, encrypted or decrypted. NULL only authenticates. */
    uint8_t *tag;
} rw_aead_args;

/* The first member of each library's own struct. A cipher either seals or opens. */
typedef struct rw_cipher {
    bool (*seal)(struct rw_cipher *cipher, const rw_aead_args *aead);
    bool (*open)(struct rw_cipher *cipher, const rw_aead_args *aead);
    void (*free)(struct rw_cipher *cipher);
} rw_cipher;

/* Each is NULL on failure; the second also if the build or the CPU cannot use libipsec-mb. */
rw_cipher *rw_openssl_cipher_new(const rw_digest *key, bool seals);
rw_cipher *rw_ipsec_mb_cipher_new(const rw_digest *key);

/* NULL on failure. libipsec-mb comes first: it uses the CPU's vector AES instructions, which
 * OpenSSL 3.0 does not, and costs less for each datagram. */
static inline rw_cipher *rw_cipher_new(const rw_digest *key, bool seals) {
    rw_cipher *cipher = rw_ipsec_mb_cipher_new(key);
    return cipher ? cipher : rw_openssl_cipher_new(key, seals);
}

/* Takes NULL. */
static inline void rw_cipher_free(rw_cipher *cipher) {
    if (cipher)
        cipher->free(cipher);
}

static inline bool rw_cipher_seal(rw_cipher *cipher, const rw_aead_args *aead) {
    return cipher->seal(cipher, aead);
}

/* False if the tag does not match. The output then holds bytes that must not be used. */
static inline bool rw_cipher_open(rw_cipher *cipher, const rw_aead_args *aead) {
    return cipher->open(cipher, aead);
}

#endif
