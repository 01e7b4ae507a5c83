#include "drop/drop_record.h"

#include "message/record.h"
#include "message/request.h"
#include "platform/disk.h"

/* The parts of a record's serial number. */
enum {
    SERIAL_IS_COMMAND = 1,
    SERIAL_HAS_NO_KEY = 2,
    SERIAL_TURN_SHIFT = 8, /* the record's turn minus the file's first */
};

enum {
    /* The most by which a record is larger than its request. */
    RECORD_GROWTH_BYTES = 32,
    DAMAGE_BYTES_IN_A_STEP = 128 * 1024,
};

uint64_t drop_record_most_bytes(const struct drop_group *group)
{
    return (uint64_t)group->requests.size + group->count * RECORD_GROWTH_BYTES;
}

/* Writes the request at the start of `rest->requests` as a record, and moves past both. */
static bool write_record(int fd, struct drop_file *file, struct drop_group *rest,
                         struct buffer *head)
{
    struct request request;
    struct error unused;
    if (!request_parse(rest->requests, &request, &unused))
        return false;
    struct message *message = &request.message;
    uint64_t serial = (message->target == TARGET_COMMANDS ? SERIAL_IS_COMMAND : 0U) |
                      (message->key.data ? 0U : SERIAL_HAS_NO_KEY) |
                      file->turn_span << SERIAL_TURN_SHIFT;
    message->accepted = rest->accepted;
    buffer_clear(head);
    record_add_head(head, message);
    const struct segment segment = {.salt = file->salt};
    if (head->failed || !segment_write(fd, &segment, file->end_offset, file->count, serial,
                                       buffer_span(head), message->body))
        return false;
    file->end_offset += (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + head->size + message->body.size);
    file->count++;
    rest->requests = span_after(rest->requests, request.size_bytes);
    return true;
}

bool drop_record_write_group(int fd, struct drop_file *file, const struct drop_group *group)
{
    struct drop_group rest = *group;
    struct buffer head = {0};
    bool is_written = true;
    while (is_written && rest.requests.size)
        is_written = write_record(fd, file, &rest, &head);
    buffer_free(&head);
    return is_written && disk_truncate(fd, file->end_offset);
}

struct segment_search drop_record_search(const struct drop_file *file, int fd,
                                         const struct spool_settings *settings)
{
    return (struct segment_search){
        .file = fd,
        .segment = {.salt = file->salt},
        .index = file->imported_count,
        .index_limit = file->count,
        /* Whoever may send can write any file here, but must not decide how much memory is taken.
         */
        .size_limit = (uint64_t)settings->max_size_bytes,
    };
}

enum drop_record_result drop_record_read(struct segment_search *search, struct buffer *record)
{
    if (search->offset > UINT32_MAX - DAMAGE_BYTES_IN_A_STEP)
        return DROP_RECORD_NONE_LEFT;
    search->offset_limit = search->offset + DAMAGE_BYTES_IN_A_STEP;
    enum segment_result result = segment_read(search, record);
    if (result == SEGMENT_EXHAUSTED)
        return search->offset < search->offset_limit ? DROP_RECORD_NONE_LEFT : DROP_RECORD_NOT_YET;
    return result == SEGMENT_FOUND ? DROP_RECORD_FOUND : DROP_RECORD_FAILED;
}

uint64_t drop_record_turn(const struct drop_file *file, const struct segment_search *found)
{
    return file->turn + (found->serial >> SERIAL_TURN_SHIFT & DROP_MAX_TURN_SPAN);
}

/* Any sender can write any record here, so it has to pass the rules of the socket. */
static bool keeps_the_rules(struct message message)
{
    /* The sender may have checked the time before the clock was set. */
    message.accepted.wall_ms = 0;
    /* A build without batches sends such a reading by itself. */
    if (!TARRY_WITH_BATCHES)
        message.batch_ms = 0;
    struct error unused;
    return message.id.size && message_check(&message, &unused);
}

bool drop_record_decode(struct span record, const struct segment_search *found,
                        struct message *message)
{
    if (!record_decode(record, message) || !keeps_the_rules(*message))
        return false;
    message->target = found->serial & SERIAL_IS_COMMAND ? TARGET_COMMANDS : TARGET_TELEMETRY;
    if (found->serial & SERIAL_HAS_NO_KEY)
        message->key = (struct span){0};
    return true;
}
