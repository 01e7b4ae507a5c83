/* Lends out file readers. All schedules share them, so one process is enough while every read is
 * quick. Another is started only when those that there are have been busy for a while. */
#ifndef TARRY_SCHEDULE_READER_POOL_H
#define TARRY_SCHEDULE_READER_POOL_H

#include "platform/file_reader.h"

enum {
    READER_POOL_MAX_LENT = 96,
    READER_POOL_MAX_IDLE = 16,
};

struct idle_reader {
    struct file_reader reader;
    int64_t since_ms;
};

/* A zeroed pool is empty. */
struct reader_pool {
    size_t lent_count;
    int64_t last_lent_ms;
    size_t idle_count;
    struct idle_reader idle[READER_POOL_MAX_IDLE]; /* the one that was used last is at the end */
};

/* Returns the uptime from which a reader may be borrowed. */
int64_t reader_pool_ready_ms(const struct reader_pool *pool);
/* It sets errno if no process can be made. */
bool reader_pool_lend(struct reader_pool *pool, struct file_reader *reader);
/* Each loan ends with one of these: the reader is either idle again, or of no more use. */
void reader_pool_take_back(struct reader_pool *pool, struct file_reader *reader);
void reader_pool_write_off(struct reader_pool *pool);

void reader_pool_take_exit(struct reader_pool *pool, pid_t process);
void reader_pool_end_idle(struct reader_pool *pool);

#endif
