#include "schedule/reader_pool.h"

#include "base/units.h"
#include "platform/clock.h"

#include <string.h>

/* This is the longest that a slow sensor holds up the next read. */
#define PATIENCE_MS 50
/* A second reader that has not been needed for so long is ended. */
#define LONGEST_IDLE_MS (15 * MINUTE_MS)

int64_t reader_pool_ready_ms(const struct reader_pool *pool)
{
    if (pool->lent_count == READER_POOL_MAX_LENT)
        return INT64_MAX;
    return pool->idle_count || !pool->lent_count ? 0 : pool->last_lent_ms + PATIENCE_MS;
}

bool reader_pool_lend(struct reader_pool *pool, struct file_reader *reader)
{
    if (pool->idle_count)
        *reader = pool->idle[--pool->idle_count].reader;
    else if (!file_reader_start(reader))
        return false;
    pool->lent_count++;
    pool->last_lent_ms = clock_uptime_ms();
    return true;
}

static void remove_idle(struct reader_pool *pool, size_t index)
{
    file_reader_kill(&pool->idle[index].reader);
    pool->idle_count--;
    memmove(&pool->idle[index], &pool->idle[index + 1],
            (pool->idle_count - index) * sizeof *pool->idle);
}

void reader_pool_take_back(struct reader_pool *pool, struct file_reader *reader)
{
    int64_t now_ms = clock_uptime_ms();
    if (pool->idle_count == READER_POOL_MAX_IDLE ||
        (pool->idle_count && now_ms - pool->idle[0].since_ms > LONGEST_IDLE_MS))
        remove_idle(pool, 0);
    pool->idle[pool->idle_count++] = (struct idle_reader){.reader = *reader, .since_ms = now_ms};
    pool->lent_count--;
    *reader = (struct file_reader){0};
}

void reader_pool_write_off(struct reader_pool *pool)
{
    pool->lent_count--;
}

void reader_pool_take_exit(struct reader_pool *pool, pid_t process)
{
    for (size_t i = pool->idle_count; i-- > 0;)
        if (file_reader_take_exit(&pool->idle[i].reader, process))
            remove_idle(pool, i);
}

void reader_pool_end_idle(struct reader_pool *pool)
{
    while (pool->idle_count)
        remove_idle(pool, 0);
}
