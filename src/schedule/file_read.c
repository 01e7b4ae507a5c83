#include "schedule/file_read.h"

#include "platform/clock.h"

/* A stream's reader keeps the timeout itself. It is killed only if it hangs for this much longer,
 * since closing a serial port resets some sensors. */
#define STREAM_GRACE_MS 5000

void file_read_clear(struct file_read *read)
{
    buffer_free(&read->result);
    read->outcome = READ_NOT_WANTED;
}

void file_read_fail(struct file_read *read, const char *cause)
{
    if (read->outcome == READ_NOT_WANTED || read->outcome == READ_FAILED)
        return;
    buffer_free(&read->result);
    buffer_add_text(&read->result, cause);
    read->outcome = READ_FAILED;
}

void file_read_queue(struct file_read *read)
{
    read->outcome = READ_PENDING;
    if (read->state == READ_IDLE)
        read->state = READ_QUEUED;
    else
        file_read_fail(read, "an earlier read of it still hangs");
}

static void kill_reader(struct file_read *read, struct reader_pool *pool)
{
    if (read->state == READ_RUNNING && !read->is_stream)
        reader_pool_write_off(pool);
    buffer_free(&read->received);
    file_reader_kill(&read->reader);
    read->state = read->reader.id ? READ_ENDING : READ_IDLE;
}

static bool get_reader(struct file_read *read, struct reader_pool *pool)
{
    if (!read->is_stream)
        return reader_pool_lend(pool, &read->reader);
    return read->reader.id || file_reader_start(&read->reader);
}

void file_read_start(struct file_read *read, struct reader_pool *pool, struct read_request request,
                     const char *path)
{
    read->is_stream = request.is_stream;
    read->timeout_ms = request.timeout_ms + (request.is_stream ? STREAM_GRACE_MS : 0);
    read->progress_ms = clock_uptime_ms();
    if (get_reader(read, pool)) {
        read->state = READ_RUNNING;
        if (file_reader_ask(&read->reader, request, path))
            return;
    }
    struct error error;
    error_set_errno(&error, ERROR_SYSTEM, "cannot start a process");
    file_read_fail(read, error.text);
    kill_reader(read, pool);
}

void file_read_watch(const struct file_read *read, struct poller *poller)
{
    if (read->state != READ_RUNNING)
        return;
    poller_watch(poller, read->reader.fd, POLLIN);
    poller_wake_by(poller, read->progress_ms + read->timeout_ms);
}

static void take_answer(struct file_read *read, struct reader_pool *pool, enum read_outcome outcome)
{
    if (read->outcome == READ_PENDING) {
        read->outcome = outcome;
        read->result = read->received;
        read->received = (struct buffer){0};
    }
    buffer_free(&read->received);
    if (!read->is_stream)
        reader_pool_take_back(pool, &read->reader);
    read->state = READ_IDLE;
}

void file_read_supervise(struct file_read *read, struct reader_pool *pool)
{
    if (read->state != READ_RUNNING)
        return;
    /* The time comes first, so that a read is never late only because the agent was held up. */
    int64_t now_ms = clock_uptime_ms();
    size_t earlier_bytes = read->received.size;
    enum reader_news news = file_reader_receive(&read->reader, &read->received);
    if (news == READER_HAS_VALUE || news == READER_HAS_ERROR) {
        take_answer(read, pool, news == READER_HAS_VALUE ? READ_SUCCEEDED : READ_FAILED);
    } else if (news == READER_BROKEN) {
        file_read_fail(read, read->received.failed ? "out of memory" : "its reader has died");
        kill_reader(read, pool);
    } else if (read->received.size > earlier_bytes) {
        read->progress_ms = now_ms;
    } else if (now_ms >= read->progress_ms + read->timeout_ms) {
        file_read_fail(read, "it timed out");
        kill_reader(read, pool);
    }
}

void file_read_take_exit(struct file_read *read, struct reader_pool *pool, pid_t process)
{
    if (!file_reader_take_exit(&read->reader, process) || read->state == READ_QUEUED)
        return;
    if (read->state == READ_RUNNING)
        file_read_fail(read, "its reader has died");
    kill_reader(read, pool);
}

void file_read_close(struct file_read *read, struct reader_pool *pool)
{
    file_read_clear(read);
    kill_reader(read, pool);
}
