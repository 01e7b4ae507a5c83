#include "delay/timing.h"

bool timing_needs_clock(const struct message *message)
{
    /* Whoever runs a command has to be told its due time and its deadline. */
    return message->at_ms || message->is_held ||
           (message->target == TARGET_COMMANDS && message->expire_ms);
}

int64_t timing_elapsed_ms(struct instant then, struct instant now)
{
    int64_t elapsed_ms;
    if ((then.boot == now.boot || !then.boot || !now.boot) && now.uptime_ms >= then.uptime_ms) {
        /* If boots cannot be told apart and this is a later one, this is still a lower bound. */
        elapsed_ms = now.uptime_ms - then.uptime_ms;
    } else {
        elapsed_ms = now.uptime_ms;
        if (then.wall_ms && now.wall_ms && now.wall_ms - then.wall_ms > elapsed_ms)
            elapsed_ms = now.wall_ms - then.wall_ms;
    }
    /* Both readings were cut to the millisecond. */
    return elapsed_ms > 0 ? elapsed_ms - 1 : 0;
}

int64_t timing_remaining_ms(const struct message *message, struct instant now)
{
    if (message->at_ms)
        return message->at_ms - now.wall_ms;
    return message->delay_ms - timing_elapsed_ms(message->accepted, now);
}

int64_t timing_broker_wait_ms(const struct message *message, struct instant now)
{
    return message->is_held ? 0 : timing_remaining_ms(message, now);
}

int64_t timing_life_left_ms(const struct message *message, struct instant now)
{
    if (!message->expire_ms || (message->at_ms && !now.wall_ms))
        return INT64_MAX;
    return timing_remaining_ms(message, now) + message->expire_ms;
}

bool timing_has_expired(const struct message *message, struct instant now)
{
    return timing_life_left_ms(message, now) < 0;
}

int64_t timing_due_ms(const struct message *message, struct instant now)
{
    if (message->at_ms)
        return message->at_ms;
    if (message->accepted.wall_ms)
        return message->accepted.wall_ms + message->delay_ms;
    /* The message was accepted while the date was unknown. This is the latest that it can be
     * due. */
    if (timing_needs_clock(message) && now.wall_ms)
        return now.wall_ms + timing_remaining_ms(message, now);
    return 0;
}

int64_t timing_round_up_ms(int64_t duration_ms, int64_t step_ms)
{
    return (duration_ms + step_ms - 1) / step_ms * step_ms;
}
