#include "control/query.h"

#include "base/units.h"
#include "control/listing.h"
#include "control/status.h"
#include "spool/browse.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    PART_BYTES = 8192,
    /* The inbox comes after the lanes, and there the position's index is a serial. */
    INBOX_STEP = SPOOL_LANES,
};

static bool read_bookmark(struct span text, struct bookmark *bookmark, struct error *error)
{
    int64_t numbers[4] = {0};
    for (size_t i = 0; text.data && i < COUNT_OF(numbers); i++)
        if (!span_to_number(span_cut(&text, '.'), &numbers[i]))
            return FAIL(error, ERROR_PROTOCOL, "the field from is not from an earlier answer");
    *bookmark = (struct bookmark){
        (unsigned)numbers[0], {(uint64_t)numbers[1], (uint32_t)numbers[2], (uint32_t)numbers[3]}};
    return true;
}

static void write_bookmark(const struct bookmark *bookmark, struct answer *answer)
{
    const struct log_position *position = &bookmark->position;
    snprintf(answer->bookmark, sizeof answer->bookmark, "%u.%" PRIu64 ".%" PRIu32 ".%" PRIu32,
             bookmark->step, position->index, position->segment, position->offset);
}

/* Returns whether there is more. */
static bool list_inbox(const struct inquiry *inquiry, bool as_text, uint64_t *serial,
                       struct buffer *out)
{
    const struct inbox_index *index = &inquiry->inbox->journal.index;
    for (size_t i = index_place(index, *serial); i < index->count; i++) {
        *serial = index->entries[i].serial;
        if (out->size >= PART_BYTES)
            return true;
        struct command command;
        enum stage stage = index->entries[i].stage;
        if (stage != STAGE_HANDLED && stage != STAGE_NOTICE &&
            inbox_load(inquiry->inbox, *serial, &command))
            listing_add_command(out, as_text, &command, inquiry->timekeeper);
    }
    return false;
}

static bool list(const struct inquiry *inquiry, bool as_text, struct browser *browser,
                 struct answer *answer, struct error *error)
{
    struct bookmark *bookmark = &browser->bookmark;
    for (struct message message;
         answer->text.size < PART_BYTES && browse_next(browser, &message, error);)
        listing_add_message(&answer->text, as_text, &message,
                            browser->lane % LANE_CLASS_COUNT == LANE_RETRY, inquiry->timekeeper);
    if (error->kind)
        return false;
    if (bookmark->step < INBOX_STEP ||
        list_inbox(inquiry, as_text, &bookmark->position.index, &answer->text))
        write_bookmark(bookmark, answer);
    *error = inquiry->inbox->journal.trouble;
    return bookmark->step < INBOX_STEP || inbox_works(inquiry->inbox);
}

static bool may_have_left(const struct inquiry *inquiry, unsigned lane, uint64_t index)
{
    const struct detour *detour =
        &inquiry->spool->setbacks[lane / LANE_COUNT].detours[lane % LANE_COUNT];
    bool is_passed = detour->kept.index > log_start(spool_lane(inquiry->spool, lane)).index &&
                     index < detour->passed.index;
    return is_passed || (inquiry->link && uplink_has_taken(inquiry->link, lane, index));
}

static bool cancel(const struct inquiry *inquiry, struct span id, struct browser *browser,
                   struct answer *answer, struct error *error)
{
    struct spool *spool = inquiry->spool;
    browser->goes_backwards = true;
    for (struct message message; browse_next(browser, &message, error);) {
        if (!span_equals(message.id, id))
            continue;
        if (may_have_left(inquiry, browser->lane, browser->place.index)) {
            buffer_add_text(&answer->text, QUERY_ON_ITS_WAY);
            continue;
        }
        if (!log_tombstone(spool_lane(spool, browser->lane), browser->place, error))
            return false;
        counters_add(&spool->counters, COUNT_CANCELLED, 1);
        spool->sweep_due_ms = 0;
        spool_save(spool);
        buffer_add_text(&answer->text, QUERY_CANCELLED);
    }
    if (browser->bookmark.step < SPOOL_LANES)
        write_bookmark(&browser->bookmark, answer);
    return !error->kind;
}

static bool check(const struct inquiry *inquiry, struct buffer *out, struct error *error)
{
    const struct spool *spool = inquiry->spool;
    *error = spool->trouble;
    if (error->kind)
        return false;
    if (!spool->drops_oldest &&
        spool_size_bytes(spool) + KIB > spool_intake_limit(spool->max_size_bytes))
        return spool_refuse_as_full(spool->max_size_bytes, error);
    buffer_add_text(out, inquiry->timekeeper->trusted ? QUERY_CLOCK_TRUSTED : "");
    for (const struct sampler *sampler = inquiry->link ? inquiry->scheduler->samplers : NULL;
         sampler; sampler = sampler->next)
        buffer_add_text(out, sampler->trouble.kind ? QUERY_SCHEDULE_FAILING : "");
    return true;
}

bool query_answer(const struct inquiry *inquiry, const struct request *request,
                  struct answer *answer, struct error *error)
{
    struct browser browser = {.spool = inquiry->spool};
    bool answered = read_bookmark(request->bookmark, &browser.bookmark, error);
    if (request->kind == REQUEST_STATUS)
        status_describe(inquiry, request->format, &answer->text);
    else if (request->kind == REQUEST_CHECK)
        answered = check(inquiry, &answer->text, error);
    else if (answered && request->kind == REQUEST_LIST)
        answered = list(inquiry, request->format == FORMAT_TEXT, &browser, answer, error);
    else if (answered)
        answered = cancel(inquiry, request->message.id, &browser, answer, error);
    browse_end(&browser);
    return answered && (!answer->text.failed || FAIL_MEMORY(error));
}
