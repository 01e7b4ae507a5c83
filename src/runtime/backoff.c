#include "runtime/backoff.h"

#include "platform/random.h"

void backoff_pause(struct backoff *backoff, int64_t now_ms, int64_t longest_ms)
{
    int64_t ceiling_ms = backoff->ceiling_ms ? 2 * backoff->ceiling_ms : 1000;
    backoff->ceiling_ms = ceiling_ms < longest_ms ? ceiling_ms : longest_ms;
    uint32_t jitter;
    random_fill(&jitter, sizeof jitter);
    backoff->due_ms = now_ms + backoff->ceiling_ms - jitter % (backoff->ceiling_ms / 2);
}

void backoff_reset(struct backoff *backoff)
{
    *backoff = (struct backoff){0};
}

void backoff_set_ceiling(struct backoff *backoff, int64_t ceiling_ms)
{
    backoff->ceiling_ms = ceiling_ms;
}
