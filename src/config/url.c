/* rabbitmq-c's own parser refuses percent-encoded UTF-8, cannot tell "guest" from no user, and
 * never says what is wrong. */
#include "config/url.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Ends `text` at its first `separator`, and returns what followed, or NULL. */
static char *split(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found)
        *found++ = '\0';
    return found;
}

static bool decode(char *part, const char *name, size_t limit_bytes, struct error *error)
{
    size_t size;
    if (!text_percent_decode(span_of(part), part, &size))
        return FAIL(error, ERROR_CONFIG, "the %s has a bad %% escape; write a %% itself as %%25",
                    name);
    part[size] = '\0';
    if (size > limit_bytes)
        return FAIL(error, ERROR_CONFIG, "the %s is longer than %zu bytes", name, limit_bytes);
    return true;
}

static bool parse_login(char *text, struct url *url, struct error *error)
{
    if (strchr(text, '/'))
        return FAIL(error, ERROR_CONFIG,
                    "a / comes before an @; write / in a password as %%2F, and @ in a virtual "
                    "host as %%40");
    char *password = split(text, ':');
    url->user = text;
    url->password = password;
    if (!*text)
        return FAIL(error, ERROR_CONFIG, "the user name before the @ is empty");
    if (!decode(text, "user name", 255, error))
        return false;
    if (password)
        return decode(password, "password", SIZE_MAX, error);
    return true;
}

static bool check_host(char *host, bool is_ipv6, struct error *error)
{
    if (!decode(host, "host name", 253, error))
        return false;
    for (const char *at = host; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(is_ipv6 ? ":.%-_" : "-._", *at))
            return FAIL(error, ERROR_CONFIG, "the host name has a character that no host name has");
    /* musl compares names in /etc/hosts by case. The interface after a % keeps its case. */
    for (char *at = host; *at && *at != '%'; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!*host)
        return FAIL(error, ERROR_CONFIG, "the host name is missing");
    return true;
}

bool url_check_host(char *host, struct error *error)
{
    bool has_colon = strchr(host, ':') != NULL;
    if (has_colon && strchr(host, ':') == strrchr(host, ':'))
        return FAIL(error, ERROR_CONFIG, "it is a host name alone, with no scheme and no port");
    return check_host(host, has_colon, error);
}

/* Reads host:port. The caller has put the default port in `url->port`. */
static bool parse_endpoint(char *text, struct url *url, struct error *error)
{
    bool is_ipv6 = *text == '[';
    char *port;
    if (is_ipv6) {
        text++;
        port = split(text, ']');
        if (!port || (*port && *port != ':'))
            return FAIL(error, ERROR_CONFIG, "an IPv6 address is written like [::1]:5671");
        port = split(port, ':');
    } else {
        port = split(text, ':');
    }

    int64_t number = url->port;
    if (port && (!span_to_number(span_of(port), &number) || number < 1 || number > UINT16_MAX))
        return FAIL(error, ERROR_CONFIG,
                    "the port is not a number from 1 to 65535 (an IPv6 address goes in brackets, "
                    "and a space in a password is written %%20)");
    url->port = (uint16_t)number;
    url->host = text;
    return check_host(text, is_ipv6, error);
}

/* The path becomes the virtual host, if there is one. */
static bool parse_after_scheme(char *text, struct url *url, struct error *error)
{
    /* The login ends at the last @, so that a password may contain that character. */
    char *at = strrchr(text, '@');
    if (at) {
        *at = '\0';
        if (!parse_login(text, url, error))
            return false;
        text = at + 1;
    }
    if (strpbrk(text, "?#"))
        return FAIL(error, ERROR_CONFIG,
                    "options after ? or # are not read; use the keys of [broker]");

    char *vhost = split(text, '/');
    if (vhost && *vhost)
        url->vhost = vhost;
    if (!parse_endpoint(text, url, error))
        return false;
    if (vhost)
        return decode(vhost, "virtual host", 255, error);
    return true;
}

bool url_parse(char *text, struct url *url, struct error *error)
{
    bool tls = strncasecmp(text, "amqps://", 8) == 0;
    *url = (struct url){.tls = tls, .port = tls ? 5671 : 5672, .vhost = "/"};
    if (!tls && strncasecmp(text, "amqp://", 7) != 0)
        return FAIL(error, ERROR_CONFIG, "it must start with amqps://, or amqp:// for plain text");
    return parse_after_scheme(text + (tls ? 8 : 7), url, error);
}

bool url_parse_proxy(char *text, struct url *url, struct error *error)
{
    *url = (struct url){.port = 80};
    if (strncasecmp(text, "http://", 7) != 0)
        return FAIL(error, ERROR_CONFIG,
                    "it must start with http://, since tarry uses no other kind of proxy");
    if (!parse_after_scheme(text + 7, url, error))
        return false;
    if (url->vhost)
        return FAIL(error, ERROR_CONFIG,
                    "it has a path; give the proxy itself, like http://host:3128, and "
                    "not a script that chooses one");
    return true;
}

struct endpoint_text url_endpoint(const struct url *url)
{
    struct endpoint_text endpoint;
    bool bracketed = strchr(url->host, ':') != NULL;
    snprintf(endpoint.text, sizeof endpoint.text, "%s%s%s:%u", bracketed ? "[" : "", url->host,
             bracketed ? "]" : "", url->port);
    return endpoint;
}
