/* A TLS client on a socket that never blocks. The chain and the name are always verified. */
#ifndef TARRY_LINK_TLS_H
#define TARRY_LINK_TLS_H

#include "link/credentials.h"
#include "link/dial.h"

#include <sys/types.h>

struct tls;

/* `credentials` and `host` must outlive it. NULL if there is no memory. */
struct tls *tls_open(int fd, const struct credentials *credentials, const char *host,
                     bool offers_pss);
/* Says goodbye if the socket takes that at once. */
void tls_close(struct tls *tls, bool politely);

enum progress tls_handshake(struct tls *tls, struct error *error);
/* Mbed TLS 3.6.6 offers RSA-PSS, which TLS 1.3 needs, and then refuses a TLS 1.2 server that picks
 * it. After that, a handshake without the offer works. It still offers TLS 1.3, so an attacker
 * cannot use this to force a downgrade. See Mbed TLS's issue 10668. */
bool tls_refused_pss(const struct tls *tls);
/* Whether the last call stopped because the socket was full. */
bool tls_wants_to_write(const struct tls *tls);

/* Both return the count, 0 if they would have to wait, or -1. After a write that had to wait, the
 * next one must start with the same bytes. */
ssize_t tls_read(struct tls *tls, void *bytes, size_t size, struct error *error);
ssize_t tls_write(struct tls *tls, struct span bytes, struct error *error);

/* The same for plain text. */
ssize_t plain_read(int fd, void *bytes, size_t size, struct error *error);
ssize_t plain_write(int fd, struct span bytes, struct error *error);

#endif
