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
        return FAIL(error, EX_CONFIG, "the %s has a bad %% escape; write a %% itself as %%25",
                    name);
    part[size] = '\0';
    return size <= limit_bytes ||
           FAIL(error, EX_CONFIG, "the %s is longer than %zu bytes", name, limit_bytes);
}

static bool parse_login(char *text, struct url *url, struct error *error)
{
    if (strchr(text, '/'))
        return FAIL(error, EX_CONFIG,
                    "a / comes before an @; write / in a password as %%2F, and @ in a virtual "
                    "host as %%40");
    char *password = split(text, ':');
    url->user = text;
    url->password = password;
    if (!*text)
        return FAIL(error, EX_CONFIG, "the user name before the @ is empty");
    return decode(text, "user name", 255, error) &&
           (!password || decode(password, "password", SIZE_MAX, error));
}

static bool parse_endpoint(char *text, struct url *url, struct error *error)
{
    const char *punctuation = "-._";
    char *port;
    if (*text == '[') {
        port = split(++text, ']');
        if (!port || (*port && *port != ':'))
            return FAIL(error, EX_CONFIG, "an IPv6 address is written like [::1]:5671");
        port = split(port, ':');
        punctuation = ":.%-_";
    } else {
        port = split(text, ':');
    }

    int64_t number = url->tls ? 5671 : 5672;
    if (port && (!span_to_number(span_of(port), &number) || number < 1 || number > UINT16_MAX))
        return FAIL(error, EX_CONFIG,
                    "the port is not a number from 1 to 65535 (an IPv6 address goes in brackets, "
                    "and a space in a password is written %%20)");
    url->port = (uint16_t)number;
    url->host = text;
    if (!decode(text, "host name", 253, error))
        return false;
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(punctuation, *at))
            return FAIL(error, EX_CONFIG, "the host name has a character that no host name has");
    /* musl matches the names in /etc/hosts by case. An IPv6 address's interface keeps its own. */
    for (char *at = text; *at && *at != '%'; at++)
        *at = (char)tolower((unsigned char)*at);
    return *text || FAIL(error, EX_CONFIG, "the host name is missing");
}

bool url_parse(char *text, struct url *url, struct error *error)
{
    *url = (struct url){.tls = strncasecmp(text, "amqps://", 8) == 0, .vhost = "/"};
    if (!url->tls && strncasecmp(text, "amqp://", 7) != 0)
        return FAIL(error, EX_CONFIG, "it must start with amqps://, or amqp:// for plain text");
    text += url->tls ? 8 : 7;

    /* The last @, so that a password may hold any other. */
    char *at = strrchr(text, '@');
    if (at) {
        *at = '\0';
        if (!parse_login(text, url, error))
            return false;
        text = at + 1;
    }
    if (strpbrk(text, "?#"))
        return FAIL(error, EX_CONFIG,
                    "options after ? or # are not read; use the keys of [broker]");

    char *vhost = split(text, '/');
    if (vhost && *vhost)
        url->vhost = vhost;
    return parse_endpoint(text, url, error) &&
           (!vhost || decode(vhost, "virtual host", 255, error));
}

struct endpoint_text url_endpoint(const struct url *url)
{
    struct endpoint_text endpoint;
    bool bracketed = strchr(url->host, ':') != NULL;
    snprintf(endpoint.text, sizeof endpoint.text, "%s%s%s:%u", bracketed ? "[" : "", url->host,
             bracketed ? "]" : "", url->port);
    return endpoint;
}
