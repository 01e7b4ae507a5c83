#include "commands/backlog.h"

void backlog_take_count(struct backlog *backlog, uint32_t count, int64_t now_ms)
{
    /* The broker counts what it takes back from a channel only a moment later. */
    bool may_be_short = !backlog->is_known || now_ms < backlog->settled_ms;
    if (!may_be_short || count > backlog->count)
        backlog->count = count;
    backlog->is_known = true;
    backlog->progress_ms = now_ms;
}

void backlog_note_progress(struct backlog *backlog, int64_t now_ms)
{
    backlog->progress_ms = now_ms;
}

void backlog_end_delivery(struct backlog *backlog, bool is_left)
{
    if (backlog->count)
        backlog->count--;
    if (is_left)
        backlog->left_count++;
}

void backlog_end_subscription(struct backlog *backlog, int64_t now_ms)
{
    backlog->settled_ms = now_ms + BACKLOG_PATIENCE_MS;
    backlog->count += backlog->left_count;
    backlog->left_count = 0;
    backlog->is_known = false;
}

int64_t backlog_await(struct backlog *backlog, int64_t now_ms)
{
    if (!backlog->is_known || !backlog->count)
        return INT64_MAX;
    if (now_ms < backlog->progress_ms + BACKLOG_PATIENCE_MS)
        return backlog->progress_ms + BACKLOG_PATIENCE_MS;
    backlog->count = 0;
    return now_ms;
}

bool backlog_is_read(const struct backlog *backlog)
{
    return backlog->is_known && !backlog->count && !backlog->left_count;
}
