/* Makes a private key, and a request that asks a CA to certify it. Both are in PEM form. */
#ifndef TARRY_NET_SIGNING_REQUEST_H
#define TARRY_NET_SIGNING_REQUEST_H

#include "net/credentials.h"

/* Adds a new key on the curve P-256 to `key`. */
bool signing_request_make_key(struct buffer *key, struct error *error);
/* Adds a request for `key` to `out`. Its subject is that of the certificate in `credentials`. If
 * there is none, it has `id` as its common name. */
bool signing_request_write(struct span key, const struct credentials *credentials, const char *id,
                           struct buffer *out, struct error *error);

#endif
