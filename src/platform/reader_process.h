/* What a file reader does in its own process. See platform/file_reader.h. */
#ifndef TARRY_PLATFORM_READER_PROCESS_H
#define TARRY_PLATFORM_READER_PROCESS_H

#include <stdbool.h>

/* The agent starts its own program again with this name, which `ps` then shows, and with this
 * variable. The name alone would not do, since an emulator may replace it. */
#define READER_PROCESS_NAME "tarry-reader"
#define READER_PROCESS_VARIABLE "TARRY_IS_READER_PROCESS"

bool reader_process_is_this_one(void);
/* Answers each request from the socket that is its standard input, and exits when that closes. */
_Noreturn void reader_process_run(void);

#endif
