#include "live/crypto.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <string.h>

#include "live/secret.h"

enum { STRETCH_ROUNDS = 20000 };

bool rw_random_bytes(void *bytes, size_t size) {
    return RAND_bytes(bytes, (int)size) == 1;
}

bool rw_random_secret(rw_secret_text *secret) {
    rw_digest bits;
    bool drawn = rw_random_bytes(&bits, sizeof bits) &&
                 OPENSSL_buf2hexstr_ex(secret->text, sizeof secret->text, NULL, bits.bytes,
                                       sizeof bits.bytes, '\0') == 1;
    rw_wipe(&bits);
    return drawn;
}

bool rw_stretch_secret(const char *secret, rw_digest *key) {
    static const uint8_t salt[] = "railweave";
    return PKCS5_PBKDF2_HMAC(secret, -1, salt, sizeof salt - 1, STRETCH_ROUNDS, EVP_sha256(),
                             sizeof key->bytes, key->bytes) == 1;
}

bool rw_sign(const rw_digest *key, const char *purpose, const void *bytes, size_t size,
             rw_digest *signature) {
    char hash[] = "SHA256";
    OSSL_PARAM settings[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, hash, 0),
                             OSSL_PARAM_construct_end()};
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *context = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    size_t written = 0;
    bool done = context && EVP_MAC_init(context, key->bytes, sizeof key->bytes, settings) &&
                EVP_MAC_update(context, (const uint8_t *)purpose, strlen(purpose) + 1) &&
                EVP_MAC_update(context, bytes, size) &&
                EVP_MAC_final(context, signature->bytes, &written, sizeof signature->bytes);
    EVP_MAC_CTX_free(context);
    EVP_MAC_free(hmac);
    return done;
}

bool rw_is_signed(const rw_digest *key, const char *purpose, const void *bytes, size_t size,
                  const uint8_t *signature) {
    rw_digest right;
    return rw_sign(key, purpose, bytes, size, &right) &&
           CRYPTO_memcmp(right.bytes, signature, sizeof right.bytes) == 0;
}

bool rw_same_digest(const rw_digest *a, const rw_digest *b) {
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

void rw_wipe(rw_digest *key) {
    OPENSSL_cleanse(key, sizeof *key);
}

bool rw_key_pair_new(rw_digest *private_key, rw_digest *public_key) {
    size_t private_size = sizeof private_key->bytes, public_size = sizeof public_key->bytes;
    EVP_PKEY *pair = EVP_PKEY_Q_keygen(NULL, NULL, "X25519");
    bool made = pair &&
                EVP_PKEY_get_raw_private_key(pair, private_key->bytes, &private_size) == 1 &&
                EVP_PKEY_get_raw_public_key(pair, public_key->bytes, &public_size) == 1;
    EVP_PKEY_free(pair);
    return made;
}

bool rw_agree_secret(const rw_digest *private_key, const rw_digest *peer_public_key,
                     rw_digest *secret) {
    size_t size = sizeof secret->bytes;
    EVP_PKEY *own = EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, private_key->bytes, size);
    EVP_PKEY *peer =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, peer_public_key->bytes, size);
    EVP_PKEY_CTX *context = own && peer ? EVP_PKEY_CTX_new(own, NULL) : NULL;
    bool agreed = context && EVP_PKEY_derive_init(context) == 1 &&
                  EVP_PKEY_derive_set_peer(context, peer) == 1 &&
                  EVP_PKEY_derive(context, secret->bytes, &size) == 1;
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(own);
    EVP_PKEY_free(peer);
    return agreed;
}
