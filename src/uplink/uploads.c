#include "uplink/uploads.h"

#include "base/binary.h"
#include "base/units.h"
#include "schedule/timetable.h"

static void update_window(struct uploads *uploads, const struct upload_settings *settings,
                          const char *id, int64_t now_ms)
{
    if (now_ms >= uploads->window_since_ms && now_ms < uploads->window_change_ms)
        return;
    uploads->is_in_window = false;
    uploads->window_since_ms = now_ms;
    uploads->window_change_ms = INT64_MAX;

    const struct day_times *windows = &settings->windows;
    for (const int32_t *pair = windows->seconds; pair < windows->seconds + windows->count;
         pair += 2) {
        /* Within the first tenth, so that a fleet does not connect in one second. */
        int64_t length_ms = ((pair[1] - pair[0]) * SECOND_MS + DAY_MS) % DAY_MS;
        int64_t offset_ms = binary_share(binary_crc32(0, span_of(id)), length_ms / 10);
        int64_t start_ms =
            timetable_next_ms(pair[0], settings->zone, now_ms - offset_ms) + offset_ms;
        /* From the start, since a change of the clocks can put the end before it. */
        int64_t last_start_ms =
            timetable_next_ms(pair[0], settings->zone, start_ms - offset_ms - 3 * DAY_MS / 2) +
            offset_ms;
        int64_t end_ms = last_start_ms - offset_ms + length_ms;

        int64_t change_ms = now_ms < end_ms && end_ms < start_ms ? end_ms : start_ms;
        uploads->is_in_window |= now_ms < end_ms;
        if (change_ms < uploads->window_change_ms)
            uploads->window_change_ms = change_ms;
    }
}

static void follow_interval(struct uploads *uploads, int64_t interval_ms, int64_t now_ms,
                            struct traffic traffic)
{
    if (uploads->stage != UPLOAD_DONE && (!traffic.is_connected || traffic.is_set_back))
        uploads->stage = UPLOAD_SENDING;
    else if (uploads->stage == UPLOAD_SENDING && !traffic.has_more)
        uploads->stage = UPLOAD_ENDING;

    if (!interval_ms) {
        uploads->due_ms = INT64_MAX;
    } else if (now_ms >= uploads->due_ms) {
        int64_t late_ms = uploads->due_ms ? now_ms - uploads->due_ms : 0;
        uploads->due_ms = now_ms + interval_ms - late_ms % interval_ms;
        uploads->stage = UPLOAD_SENDING;
    }
}

static void note_closing(struct uploads *uploads, uint64_t high_mark, int64_t now_ms)
{
    uploads->stage = UPLOAD_DONE;
    uploads->served_mark = high_mark;
    /* Each try of a refused one costs a connection, so the first pause is half a minute or more. */
    if (!high_mark || !uploads->high_pause.ceiling_ms)
        backoff_set_ceiling(&uploads->high_pause, MINUTE_MS / 2);
    if (high_mark)
        backoff_pause(&uploads->high_pause, now_ms, HOUR_MS);
}

enum reach uploads_decide(struct uploads *uploads, const struct upload_settings *settings,
                          const char *id, struct instant now, struct traffic traffic)
{
    int64_t interval_ms = settings->interval_ms;
    if (settings->windows.count && now.wall_ms)
        update_window(uploads, settings, id, now.wall_ms);
    /* A board that never learns the time still has to be heard from. */
    else if (settings->windows.count && !interval_ms)
        interval_ms = DAY_MS;

    if (now.uptime_ms >= uploads->high_pause.due_ms)
        uploads->served_mark = 0;
    follow_interval(uploads, interval_ms, now.uptime_ms, traffic);
    bool is_upload_due = (!interval_ms && !settings->windows.count) || uploads->is_in_window ||
                         uploads->stage == UPLOAD_SENDING;
    if (is_upload_due && !traffic.skips_uploads)
        return REACH_ALL;

    if (!traffic.is_connected)
        return traffic.high_mark && traffic.high_mark != uploads->served_mark ? REACH_HIGH
                                                                              : REACH_NONE;
    bool is_busy = traffic.has_more || traffic.is_set_back || !traffic.is_quiet;
    if (is_busy && (traffic.high_mark || !traffic.is_blocked))
        return REACH_HIGH;
    note_closing(uploads, traffic.high_mark, now.uptime_ms);
    return REACH_NONE;
}

int64_t uploads_due_ms(const struct uploads *uploads)
{
    return uploads->served_mark && uploads->high_pause.due_ms < uploads->due_ms
               ? uploads->high_pause.due_ms
               : uploads->due_ms;
}

bool uploads_have_decided(const struct uploads *uploads)
{
    return uploads->due_ms != 0;
}

void uploads_watch(const struct uploads *uploads, struct poller *poller)
{
    poller_wake_by(poller, uploads_due_ms(uploads));
    if (uploads->window_change_ms)
        poller_wake_by_wall(poller, uploads->window_change_ms);
}

int64_t uploads_remaining_ms(const struct uploads *uploads, struct instant now)
{
    int64_t due_ms = uploads_due_ms(uploads);
    int64_t interval_ms = due_ms == INT64_MAX ? INT64_MAX : due_ms - now.uptime_ms;
    int64_t window_ms =
        uploads->window_change_ms ? uploads->window_change_ms - now.wall_ms : INT64_MAX;
    return interval_ms < window_ms ? interval_ms : window_ms;
}
