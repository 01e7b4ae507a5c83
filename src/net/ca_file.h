/* Reads the file of trusted certificates one at a time, so that a system's whole bundle costs no
 * RAM. It decides nothing: a search only picks candidates for Mbed TLS to judge. */
#ifndef TARRY_NET_CA_FILE_H
#define TARRY_NET_CA_FILE_H

#include "base/buffer.h"

#include <mbedtls/x509.h>

struct ca_file {
    const char *path;
    int fd;
    int failure; /* an errno, or 0 */
    size_t read_bytes;
    struct buffer text;
    struct buffer der;
    bool has_skipped_distrusted;
};

/* Call ca_file_close() in any case. It tells of any failure. */
void ca_file_open(struct ca_file *file, const char *path);
bool ca_file_close(struct ca_file *file, struct error *error);

/* Gives the next certificate, in DER, which is valid until the next call. With a `name`, it passes
 * over those that cannot have it as their subject. */
bool ca_file_next(struct ca_file *file, const mbedtls_x509_name *name, struct span *der);

#endif
