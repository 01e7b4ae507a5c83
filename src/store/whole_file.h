/* Small files that are only ever replaced as a whole, so that a power cut leaves either the old
 * contents or the new. A call that fails sets errno. */
#ifndef TARRY_STORE_WHOLE_FILE_H
#define TARRY_STORE_WHOLE_FILE_H

#include "base/buffer.h"
#include "platform/disk.h"

/* The file in which new contents are written first. A power cut can leave it behind. */
#define WHOLE_FILE_DRAFT "draft"

/* Adds the contents to `out`. It fails with EFBIG past 1 MiB. */
bool whole_file_read(int folder, const char *name, struct buffer *out);
/* Returns once the new contents are durable. After a failure the file may have either. */
bool whole_file_write(int folder, const char *name, struct span contents, enum disk_access access);
/* The same, but it writes nothing if the file has those contents already. */
bool whole_file_update(int folder, const char *name, struct span contents, enum disk_access access);

/* A record is a whole file that ends in a checksum. whole_file_add_checksum() makes `record` one,
 * and the other two take the checksum off again, or fail with EBADMSG. */
void whole_file_add_checksum(struct buffer *record);
bool whole_file_take_checksum(struct buffer *record);
bool whole_file_read_record(int folder, const char *name, struct buffer *record);

#endif
