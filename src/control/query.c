#include "control/query.h"

#include "control/listing.h"
#include "control/status.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    PART_BYTES = 8192,
    COMMANDS_IN_A_PART = 1024,
};

static bool read_bookmark(struct span text, struct spool_bookmark *bookmark, struct error *error)
{
    int64_t numbers[4] = {0};
    for (size_t i = 0; text.data && i < COUNT_OF(numbers); i++)
        if (!span_to_number(span_cut(&text, '.'), &numbers[i]))
            return FAIL(error, ERROR_PROTOCOL, "the field from is not from an earlier answer");
    *bookmark = (struct spool_bookmark){
        .lanes_done = (unsigned)numbers[0],
        .index = (uint64_t)numbers[1],
        .segment = (uint32_t)numbers[2],
        .offset = (uint32_t)numbers[3],
    };
    return true;
}

static void write_bookmark(const struct spool_bookmark *bookmark, struct answer *answer)
{
    snprintf(answer->bookmark, sizeof answer->bookmark, "%u.%" PRIu64 ".%" PRIu32 ".%" PRIu32,
             bookmark->lanes_done, bookmark->index, bookmark->segment, bookmark->offset);
}

struct list_part {
    const struct timekeeper *timekeeper;
    enum format format;
    struct buffer *out;
};

static bool list_message(void *context, struct message *message, bool is_retry)
{
    const struct list_part *part = context;
    listing_add_message(part->out, part->format, message, is_retry, part->timekeeper);
    return part->out->size < PART_BYTES;
}

/* Lists the commands from `*serial` on, and returns whether there are more. */
static bool list_commands(const struct list_part *part, struct inbox *inbox, uint64_t *serial)
{
    if (inbox_is_loading(inbox))
        return true;
    size_t count = 0;
    struct inbox_walk walk = {.sets = SET_BIT(SET_COMMANDS), .next_serial = *serial};
    struct inbox_entry entry;
    while (inbox_next(inbox, &walk, &entry)) {
        *serial = entry.serial;
        if (part->out->size >= PART_BYTES || count == COMMANDS_IN_A_PART)
            return true;
        if (entry.stage == STAGE_HANDLED)
            continue;
        count++;
        struct command command;
        if (inbox_load(inbox, entry.serial, &command))
            listing_add_command(part->out, part->format, &command, part->timekeeper);
    }
    return false;
}

static bool list(const struct query_sources *sources, const struct request *request,
                 struct answer *answer, struct error *error)
{
    struct list_part part = {
        .timekeeper = sources->timekeeper, .format = request->format, .out = &answer->text};
    struct spool_bookmark bookmark;
    if (!read_bookmark(request->bookmark, &bookmark, error))
        return false;
    if (!spool_list(sources->spool, &bookmark, list_message, &part, error))
        return false;
    if (!spool_bookmark_is_at_end(&bookmark)) {
        write_bookmark(&bookmark, answer);
        return true;
    }

    /* The inbox comes after the spool. There the bookmark's index is a command's serial. */
    if (list_commands(&part, sources->inbox, &bookmark.index))
        write_bookmark(&bookmark, answer);
    if (!inbox_works(sources->inbox) && !inbox_is_loading(sources->inbox)) {
        *error = *inbox_trouble(sources->inbox);
        return false;
    }
    return true;
}

static void add_cancel_line(void *out, bool is_cancelled)
{
    buffer_add_text(out, is_cancelled ? QUERY_CANCELLED "\n" : QUERY_ON_ITS_WAY "\n");
}

static bool cancel(struct spool *spool, const struct request *request, struct answer *answer,
                   struct error *error)
{
    struct spool_bookmark bookmark;
    if (!read_bookmark(request->bookmark, &bookmark, error))
        return false;
    if (!spool_cancel(spool, request->message.id, &bookmark, add_cancel_line, &answer->text, error))
        return false;
    if (!spool_bookmark_is_at_end(&bookmark))
        write_bookmark(&bookmark, answer);
    return true;
}

static bool check(const struct query_sources *sources, struct buffer *out, struct error *error)
{
    if (!spool_check(sources->spool, error))
        return false;
    if (sources->timekeeper->trusted)
        buffer_add_text(out, QUERY_CLOCK_TRUSTED "\n");
    if (!sources->running)
        return true;
    for (const struct sampler *sampler = scheduler_samplers(sources->running->scheduler); sampler;
         sampler = sampler->next)
        if (sampler_trouble(sampler))
            buffer_add_text(out, QUERY_SCHEDULE_FAILING "\n");
    return true;
}

static bool refuse(const char *what, struct error *error)
{
    return FAIL_AS_LEFT_OUT(error, ERROR_USAGE, what);
}

static bool dispatch(const struct query_sources *sources, const struct request *request,
                     struct answer *answer, struct error *error)
{
    switch (request->kind) {
    case REQUEST_STATUS:
        if (!TARRY_WITH_METRICS && request->format == FORMAT_PROMETHEUS)
            return refuse("--prometheus", error);
        status_describe(sources, request->format, &answer->text);
        return true;
    case REQUEST_LIST:
        return TARRY_WITH_LIST ? list(sources, request, answer, error) : refuse("list", error);
    case REQUEST_CANCEL:
        return TARRY_WITH_CANCEL ? cancel(sources->spool, request, answer, error)
                                 : refuse("cancel", error);
    case REQUEST_CHECK:
        return check(sources, &answer->text, error);
    default:
        return FAIL(error, ERROR_INTERNAL, "the request is not a query");
    }
}

bool query_answer(const struct query_sources *sources, const struct request *request,
                  struct answer *answer, struct error *error)
{
    if (!dispatch(sources, request, answer, error))
        return false;
    if (answer->text.failed)
        return FAIL_MEMORY(error);
    return true;
}
