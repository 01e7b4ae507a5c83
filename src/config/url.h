/* Parses the URLs of brokers and proxies. No error quotes any part of a URL, since in a mistyped
 * one the password could be anywhere. */
#ifndef TARRY_CONFIG_URL_H
#define TARRY_CONFIG_URL_H

#include "base/error.h"

#include <stdint.h>

struct url {
    bool tls;
    uint16_t port;
    const char *host;     /* an IPv6 address is without its brackets */
    const char *user;     /* NULL if there is none */
    const char *password; /* NULL if there is none */
    const char *vhost;
};

/* Parses an amqp:// or amqps:// URL. It splits and decodes `text` in place, and `url` points into
 * it. */
bool url_parse(char *text, struct url *url, struct error *error);
/* Parses http://user:password@host:port in the same way. */
bool url_parse_proxy(char *text, struct url *url, struct error *error);
/* Checks a name or an address that stands alone, and puts it in lower case. */
bool url_check_host(char *host, struct error *error);

struct endpoint_text {
    char text[264];
};

/* Returns "host:port", which is the only part of a URL that tarry ever shows. */
struct endpoint_text url_endpoint(const struct url *url);

#endif
