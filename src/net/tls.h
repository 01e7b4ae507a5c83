/* A TLS client on a socket that never blocks. The chain and the name are always verified. */
#ifndef TARRY_NET_TLS_H
#define TARRY_NET_TLS_H

#include "net/certificate_ends.h"
#include "net/credentials.h"
#include "net/progress.h"
#include "net/tcp.h"

#include <sys/types.h>

struct tls;

/* The arguments must outlive it. Returns NULL if there is no memory. */
struct tls *tls_open(struct tcp_socket *socket, const struct credentials *credentials,
                     const char *ca_file, const char *host, bool is_fallback);
/* Says goodbye if the socket takes that at once. */
void tls_close(struct tls *tls, bool politely);

enum progress tls_handshake(struct tls *tls, struct error *error);
/* After the handshake: when the broker's certificate and its CAs' end. */
struct certificate_ends tls_certificate_ends(const struct tls *tls);
/* After a failed handshake: whether a new connection with `is_fallback` may work. With Mbed TLS
 * before 3.6.8 the first offers only TLS 1.3, and the fallback only TLS 1.2. */
bool tls_may_fall_back(const struct tls *tls);
/* Likewise: whether the broker has said that it lacks the version that was offered. */
bool tls_version_was_refused(const struct tls *tls);
/* Whether the last call stopped because the socket was full. */
bool tls_wants_to_write(const struct tls *tls);
/* After a failure: whether one side has refused the other's certificate or offer. */
bool tls_was_refused(const struct tls *tls);

/* Both return the count, 0 if they would have to wait, or -1. After a write that had to wait, the
 * next one must start with the same bytes. */
ssize_t tls_read(struct tls *tls, void *bytes, size_t size, struct error *error);
ssize_t tls_write(struct tls *tls, struct span bytes, struct error *error);

#endif
