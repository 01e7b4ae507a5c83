#include "drop/drop_folder.h"

#include "base/binary.h"
#include "base/units.h"
#include "message/record.h"
#include "message/request.h"
#include "platform/disk.h"
#include "platform/folder.h"
#include "spool/size_limits.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* TURN-COUNT-UNIQUE.msg, with two numbers of fixed width, so that names sort by turn. */
enum {
    COUNT_AT = 13,
    NAME_BYTES = 44,
};

/* Bits of a record's serial, for what a lane would have told. */
enum {
    SERIAL_IS_COMMAND = 1,
    SERIAL_HAS_NO_KEY = 2,
};

enum {
    /* The most by which a record is larger than its request. */
    RECORD_GROWTH_BYTES = 32,
};

static bool is_finished(const char *name)
{
    return strlen(name) == NAME_BYTES && strcmp(name + NAME_BYTES - 4, ".msg") == 0 &&
           strspn(name, "0123456789") == COUNT_AT - 1;
}

uint64_t drop_message_count(const struct drop_name *name)
{
    return strtoull(name->text + COUNT_AT, NULL, 10);
}

struct segment_search drop_search(const struct drop_name *name, int file)
{
    return (struct segment_search){
        .file = file,
        .segment = {.salt = binary_crc32(0, span_of(name->text))},
        .index_limit = drop_message_count(name),
    };
}

/* Any sender can write any record here, so it has to pass the rules of the socket. */
static bool keeps_the_rules(struct message message)
{
    /* The sender may have checked the time before the clock was set. */
    message.accepted.wall_ms = 0;
    struct error unused;
    return message_check(&message, &unused);
}

bool drop_decode(struct span record, uint64_t serial, struct message *message)
{
    if (!record_decode(record, message) || !keeps_the_rules(*message))
        return false;
    message->target = serial & SERIAL_IS_COMMAND ? TARGET_COMMANDS : TARGET_TELEMETRY;
    if (serial & SERIAL_HAS_NO_KEY)
        message->key = (struct span){0};
    return true;
}

struct tally {
    int folder;
    uint64_t *size_bytes;
    struct drop_survey *survey;
    const char *after;
};

static void add_size(void *context, const char *name)
{
    const struct tally *tally = context;
    int64_t size_bytes = disk_size(tally->folder, name);
    *tally->size_bytes += size_bytes > 0 ? (uint64_t)size_bytes : 0;
}

static void survey_file(void *context, const char *text)
{
    struct drop_survey *survey = ((struct tally *)context)->survey;
    uint64_t before_bytes = survey->size_bytes;
    add_size(context, text);
    if (survey->size_bytes - before_bytes > survey->largest_bytes)
        survey->largest_bytes = survey->size_bytes - before_bytes;
    if (!is_finished(text))
        return;
    struct drop_name name;
    memcpy(name.text, text, NAME_BYTES + 1);
    survey->finished_bytes += survey->size_bytes - before_bytes;
    uint64_t turn = strtoull(text, NULL, 10);
    if (turn > survey->last_turn)
        survey->last_turn = turn;

    if (strcmp(text, ((struct tally *)context)->after) <= 0)
        return;
    survey->message_count += drop_message_count(&name);
    size_t place = survey->name_count;
    if (survey->name_count < DROP_NAMES_AT_ONCE)
        survey->name_count++;
    for (; place && strcmp(text, survey->names[place - 1].text) < 0; place--)
        if (place < DROP_NAMES_AT_ONCE)
            survey->names[place] = survey->names[place - 1];
    if (place < DROP_NAMES_AT_ONCE)
        survey->names[place] = name;
}

bool drop_survey(int folder, const char *after, struct drop_survey *survey, struct error *error)
{
    *survey = (struct drop_survey){0};
    if (folder < 0)
        return true;
    struct tally tally = {
        .folder = folder, .size_bytes = &survey->size_bytes, .survey = survey, .after = after};
    if (!disk_list(folder, survey_file, &tally))
        return FAIL_ERRNO(error, ERROR_IO, "cannot read the drop folder");
    return true;
}

static void add_lane_size(void *context, const char *name)
{
    const struct tally *spool = context;
    int lane = disk_open_folder(spool->folder, name);
    if (lane >= 0)
        disk_list(lane, add_size, &(struct tally){.folder = lane, .size_bytes = spool->size_bytes});
    disk_close(&lane);
}

static bool has_room(const struct state_dir *state, const struct drop_survey *survey,
                     uint64_t max_size_bytes)
{
    uint64_t size_bytes = survey->size_bytes;
    if (state->spool >= 0)
        disk_list(state->spool, add_lane_size,
                  &(struct tally){.folder = state->spool, .size_bytes = &size_bytes});
    /* Importing a file takes its size once more, for a moment. */
    return size_bytes <= spool_intake_limit(max_size_bytes) &&
           size_bytes + survey->largest_bytes <= spool_hard_limit(max_size_bytes);
}

/* Writes the request at the start of `*requests` as a record, and moves past both. */
static bool write_record(struct segment_search *place, struct span *requests, struct instant now,
                         struct buffer *head)
{
    struct request request;
    struct error unused;
    if (!request_parse(*requests, &request, &unused))
        return false;
    struct message *message = &request.message;
    uint64_t serial = (message->target == TARGET_COMMANDS ? SERIAL_IS_COMMAND : 0U) |
                      (message->key.data ? 0U : SERIAL_HAS_NO_KEY);
    message->accepted = now;
    buffer_clear(head);
    record_add_head(head, message);
    if (head->failed || !segment_write(place->file, &place->segment, place->offset, place->index,
                                       serial, buffer_span(head), message->body))
        return false;
    segment_pass_record(place, head->size + message->body.size);
    *requests = span_after(*requests, request.size_bytes);
    return true;
}

static bool write_records(struct segment_search place, struct span requests, struct instant now)
{
    struct buffer head = {0};
    bool is_written = true;
    while (is_written && requests.size)
        is_written = write_record(&place, &requests, now, &head);
    buffer_free(&head);
    if (!is_written)
        return false;
    return disk_truncate(place.file, place.offset);
}

static struct drop_name next_name(const struct drop_survey *survey, size_t message_count,
                                  const struct message_id *unique)
{
    /* A stranger's name must not be able to push the turn past its width. */
    uint64_t turn = survey->last_turn;
    if (turn < UINT64_C(999999999999))
        turn++;
    struct drop_name name;
    snprintf(name.text, sizeof name.text, "%012" PRIu64 "-%06zu-%s.msg", turn % 1000000000000,
             message_count % 1000000, unique->text);
    return name;
}

static bool fail_to_write(const struct config *config, struct error *error)
{
    return FAIL_ERRNO(error, ERROR_IO, "cannot write to the drop folder in %s", config->state_dir);
}

/* The empty draft gets its size before the folder is measured. So senders that come at once see
 * each other's claims, with no lock that a stuck one could keep. */
static bool claim_room(const struct state_dir *state, const struct config *config, int draft,
                       uint64_t size_bytes, struct drop_survey *survey, struct error *error)
{
    uint64_t max_size_bytes = (uint64_t)config->spool.max_size_bytes;
    if (2 * size_bytes > spool_hard_limit(max_size_bytes))
        return FAIL(error, ERROR_BAD_DATA,
                    "with the agent down, a message has to be under half of max_size, which is %s",
                    units_format_size(config->spool.max_size_bytes).text);
    if (draft < 0 || !disk_truncate(draft, size_bytes))
        return fail_to_write(config, error);
    if (!drop_survey(state->drop, "", survey, error))
        return false;
    if (!has_room(state, survey, max_size_bytes))
        return spool_refuse_as_full(max_size_bytes, error);
    return true;
}

/* Sets errno. */
static bool rename_durably(int folder, int file, const char *draft, const struct drop_name *name)
{
    if (!disk_sync(file) || !disk_rename(folder, draft, name->text))
        return false;
    return disk_sync_folder(folder);
}

bool drop_put(const struct state_dir *state, const struct config *config, struct span requests,
              size_t message_count, struct instant now, struct error *error)
{
    struct message_id unique = message_make_id();
    char draft[32];
    snprintf(draft, sizeof draft, "%s.tmp", unique.text);
    int file = disk_open(state->drop, draft, DISK_WRITE_SHARED);
    struct drop_survey survey;
    bool is_durable = claim_room(
        state, config, file, requests.size + message_count * RECORD_GROWTH_BYTES, &survey, error);
    if (is_durable) {
        struct drop_name name = next_name(&survey, message_count, &unique);
        folder_hand_over(state->drop, draft);
        if (!write_records(drop_search(&name, file), requests, now) ||
            !rename_durably(state->drop, file, draft, &name)) {
            is_durable = fail_to_write(config, error);
            disk_remove(state->drop, name.text);
        }
    }
    disk_close(&file);
    if (!is_durable)
        disk_remove(state->drop, draft);
    return is_durable;
}

bool drop_remove(int folder, const struct drop_name *name)
{
    if (disk_remove(folder, name->text))
        return true;
    if (errno != EISDIR)
        return false;
    /* A folder that has such a name is only put out of the way. */
    return disk_rename(folder, name->text, name->text + COUNT_AT);
}

static void remove_if_stale(void *context, const char *name)
{
    int folder = *(int *)context;
    if (!is_finished(name) && folder_entry_is_stale(folder, name))
        disk_remove(folder, name);
}

void drop_remove_stale(int folder)
{
    disk_list(folder, remove_if_stale, &folder);
}
