#include "bare_socket.h"

#include <amqp_socket.h>
#include <fcntl.h>
#include <mbedtls/ssl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <psa/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static struct {
    int fd;
    bool gathers;
    mbedtls_x509_crt ca;
    mbedtls_ssl_config config;
    mbedtls_ssl_context tls;
    size_t unsent_size;
    unsigned char unsent[4096 + 8192];
} line;

void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "bare-publisher: %s has failed\n", what);
        exit(1);
    }
}

static int fill_random(void *context, unsigned char *bytes, size_t size)
{
    (void)context;
    return getrandom(bytes, size, 0) != (ssize_t)size;
}

psa_status_t mbedtls_psa_external_get_random(mbedtls_psa_external_random_context_t *context,
                                             uint8_t *output, size_t output_size,
                                             size_t *output_length)
{
    *output_length = output_size;
    return fill_random(context, output, output_size);
}

static int write_record(void *context, const unsigned char *bytes, size_t size)
{
    return (int)write(*(int *)context, bytes, size);
}

static int read_record(void *context, unsigned char *bytes, size_t size)
{
    return (int)read(*(int *)context, bytes, size);
}

static void flush(void)
{
    for (size_t done = 0; done < line.unsent_size;) {
        int count = mbedtls_ssl_write(&line.tls, line.unsent + done, line.unsent_size - done);
        require(count > 0, "a write");
        done += (size_t)count;
    }
    line.unsent_size = 0;
}

void bare_socket_gather(bool gathers)
{
    flush();
    line.gathers = gathers;
}

static ssize_t send_bytes(void *self, const void *bytes, size_t size, int flags)
{
    (void)self, (void)flags;
    memcpy(line.unsent + line.unsent_size, bytes, size);
    line.unsent_size += size;
    if (!line.gathers || line.unsent_size >= 4096)
        flush();
    return (ssize_t)size;
}

static ssize_t receive_bytes(void *self, void *bytes, size_t size, int flags)
{
    (void)self, (void)flags;
    int count;
    while ((count = mbedtls_ssl_read(&line.tls, bytes, size)) == MBEDTLS_ERR_SSL_WANT_READ)
        continue;
    require(count > 0, "a read");
    return count;
}

static int get_descriptor(void *self)
{
    (void)self;
    return line.fd;
}

void bare_socket_connect(amqp_connection_state_t state, const char *port, const char *ca_file)
{
    static const struct amqp_socket_class_t socket_class = {
        .send = send_bytes, .recv = receive_bytes, .get_sockfd = get_descriptor};
    static struct amqp_socket_t_ instance = {&socket_class};
    amqp_set_socket(state, &instance);

    struct addrinfo *found;
    require(!getaddrinfo("localhost", port, &(struct addrinfo){.ai_family = AF_INET}, &found),
            "DNS");
    line.fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(line.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(!connect(line.fd, found->ai_addr, found->ai_addrlen), "TCP");

    ssize_t size = read(open(ca_file, O_RDONLY | O_CLOEXEC), line.unsent, sizeof line.unsent - 1);
    require(size > 0 && !psa_crypto_init() &&
                !mbedtls_x509_crt_parse(&line.ca, line.unsent, (size_t)size + 1),
            "reading the CA");
    require(!mbedtls_ssl_config_defaults(&line.config, MBEDTLS_SSL_IS_CLIENT,
                                         MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT),
            "setting TLS up");
    mbedtls_ssl_conf_rng(&line.config, fill_random, NULL);
    mbedtls_ssl_conf_ca_chain(&line.config, &line.ca, NULL);
    require(!mbedtls_ssl_setup(&line.tls, &line.config) &&
                !mbedtls_ssl_set_hostname(&line.tls, "localhost"),
            "setting TLS up");
    mbedtls_ssl_set_bio(&line.tls, &line.fd, write_record, read_record, NULL);
    require(!mbedtls_ssl_handshake(&line.tls), "the handshake");
}
