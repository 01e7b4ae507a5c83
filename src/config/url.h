/* The URLs of brokers and proxies. No error quotes any part of one, since a mistyped URL has its
 * password anywhere. */
#ifndef TARRY_CONFIG_URL_H
#define TARRY_CONFIG_URL_H

#include "base/error.h"

#include <stdint.h>

struct url {
    bool tls;
    uint16_t port;
    const char *host;     /* an IPv6 address is without its brackets */
    const char *user;     /* NULL if there is none */
    const char *password; /* likewise */
    const char *vhost;
};

/* Cuts up and decodes `text` in place. `url` points into it. */
bool url_parse(char *text, struct url *url, struct error *error);
/* The same for http://user:password@host:port. */
bool url_parse_proxy(char *text, struct url *url, struct error *error);
/* Checks a name or an address that stands alone, and puts it in lower case. */
bool url_check_host(char *host, struct error *error);

struct endpoint_text {
    char text[264];
};

/* "host:port", which is all of a URL that is ever shown. */
struct endpoint_text url_endpoint(const struct url *url);

#endif
