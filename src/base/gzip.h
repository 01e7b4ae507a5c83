/* Compresses and expands the gzip format. Only a build with TARRY_WITH_GZIP has these functions. */
#ifndef TARRY_BASE_GZIP_H
#define TARRY_BASE_GZIP_H

#include "base/buffer.h"

/* Replaces the contents of `out`. Returns false if that would be no smaller than `bytes`, or if
 * there is no memory. */
bool gzip_compress(struct span bytes, struct buffer *out);
/* Replaces the contents of `out`. Returns false unless `bytes` are one whole gzip stream that holds
 * at most `limit_bytes`. */
bool gzip_expand(struct span bytes, size_t limit_bytes, struct buffer *out);

#endif
