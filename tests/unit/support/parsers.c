#include "support/parsers.h"

#include "amqp/frames.h"
#include "base/json.h"
#include "base/json_reader.h"
#include "base/units.h"
#include "config/url.h"
#include "inbox/command.h"
#include "message/push.h"
#include "message/record.h"
#include "message/request.h"
#include "store/segment.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static struct message sample_message(void)
{
    return (struct message){
        .id = span_of("id 1%"),
        .key = span_of(chance(2) ? "a.b" : ""),
        .type = span_of(chance(2) ? "open" : NULL),
        .headers = {"a=1\0b=two words", chance(2) ? 16 : 0},
        .body = {"body\n\0more", chance(11)},
        .priority = chance(PRIORITY_COUNT),
        .delay_ms = chance(1 << 30),
        .expire_ms = chance(3),
        .accepted = {chance(1 << 30), chance(1 << 30), 0},
    };
}

static bool same_message(const struct message *left, const struct message *right)
{
    return span_equals(left->id, right->id) && span_equals(left->key, right->key) &&
           span_equals(left->type, right->type) && span_equals(left->body, right->body) &&
           span_equals(left->content_type, right->content_type) &&
           span_equals(left->headers, right->headers) && left->priority == right->priority &&
           span_equals(left->cancels, right->cancels) && left->is_held == right->is_held &&
           left->target == right->target && left->delay_ms == right->delay_ms &&
           left->at_ms == right->at_ms && left->expire_ms == right->expire_ms &&
           memcmp(&left->accepted, &right->accepted, sizeof left->accepted) == 0;
}

static void add_record(struct buffer *out)
{
    struct message message = sample_message();
    record_add_head(out, &message);
    buffer_add(out, message.body);
}

static bool check_record(struct span input)
{
    struct message first;
    struct message second;
    if (!record_decode(input, &first))
        return false;
    struct buffer again = {0};
    record_add_head(&again, &first);
    buffer_add(&again, first.body);
    REQUIRE(record_decode(buffer_span(&again), &second) && same_message(&first, &second));
    buffer_free(&again);
    return true;
}

static void add_command(struct buffer *out)
{
    const struct command command = {.stage = chance(STAGE_GONE),
                                    .attempts = chance(9),
                                    .since = {chance(99), chance(99), 0},
                                    .hold_ms = chance(1 << 30),
                                    .exit = (int)chance(3) - 1,
                                    .id = span_of("id"),
                                    .type = span_of("open")};
    command_add_head(out, &command);
    buffer_add_text(out, "body");
}

static bool check_command(struct span input)
{
    struct command command;
    struct buffer heads[2] = {0};
    if (!command_decode(input, 1, &command))
        return false;
    command_add_head(&heads[0], &command);
    REQUIRE(command_outcome_name(command.outcome)[0] &&
            command_decode(buffer_span(&heads[0]), 1, &command));
    command_add_head(&heads[1], &command);
    REQUIRE(span_equals(buffer_span(&heads[0]), buffer_span(&heads[1])));
    buffer_free(&heads[0]);
    buffer_free(&heads[1]);
    return true;
}

static void add_request(struct buffer *out)
{
    struct message message = sample_message();
    if (chance(2)) {
        message.batch_ms = 1000;
        message.expire_ms = 0;
        message.body = span_of("one line\n");
    }
    request_add_send(out, &message);
}

static bool check_request(struct span input)
{
    static struct request first;
    static struct request second;
    struct error error;
    if (!request_parse(input, &first, &error) || first.kind != REQUEST_SEND || !first.size_bytes)
        return false;
    /* Like the agent, this checks the message before its body has come. */
    if (!message_check(&first.message, &error) || first.size_bytes > input.size)
        return false;
    struct buffer again = {0};
    request_add_send(&again, &first.message);
    REQUIRE(request_parse(buffer_span(&again), &second, &error));
    REQUIRE(second.size_bytes == again.size && same_message(&first.message, &second.message));

    /* What intake accepts, the spool must be able to read back. */
    struct buffer record = {0};
    struct message stored;
    record_add_head(&record, &first.message);
    REQUIRE(record_decode(buffer_span(&record), &stored));
    buffer_free(&record);
    buffer_free(&again);
    return true;
}

static void add_push(struct buffer *out)
{
    struct push push = {.made_ms = 1 + chance(1 << 30), .resets = chance(2)};
    push.parts[PUSH_PASSWORD] = span_of("secret\n");
    push.parts[chance(PUSH_PART_COUNT)] = span_at_most(span_of("ca 1\nx\n"), chance(8));
    push_encode(out, &push);
}

static bool check_push(struct span input)
{
    struct push push;
    struct error error;
    struct buffer bodies[2] = {0};
    if (!push_decode(input, &push, &error)) {
        REQUIRE(!strstr(error.text, "secret"));
        return false;
    }
    push_encode(&bodies[0], &push);
    REQUIRE(push_decode(buffer_span(&bodies[0]), &push, &error));
    push_encode(&bodies[1], &push);
    REQUIRE(span_equals(buffer_span(&bodies[0]), buffer_span(&bodies[1])));
    buffer_free(&bodies[0]);
    buffer_free(&bodies[1]);
    return true;
}

#define RESULT_REASON "\"status\": a \\ \u00e9,\n}"

static void add_result(struct buffer *out)
{
    json_text(out, "{\"output\":", chance(2) ? "\"reason\":\"\\" : NULL);
    json_number(out, ",\"exit\":", chance(9), chance(2));
    json_text(out, ",\"reason\":", RESULT_REASON);
    buffer_add_byte(out, '}');
}

static bool check_result(struct span input)
{
    struct buffer reason = {0};
    bool is_whole =
        json_read_member(input, "reason", &reason) && span_is(buffer_span(&reason), RESULT_REASON);
    REQUIRE(reason.size <= input.size);
    buffer_free(&reason);
    return is_whole;
}

static int open_only_file(void)
{
    sim_reset();
    return disk_open(sim_open_root(), "file", DISK_WRITE);
}

static void add_segment(struct buffer *out)
{
    int file = open_only_file();
    for (uint32_t index = 0; index < 3; index++)
        segment_write(file, &(struct segment){0}, (uint32_t)disk_size(file, ""), index, chance(99),
                      span_of("head"), span_at_most(span_of("a body"), chance(7)));
    buffer_add(out, buffer_span(&sim_find_file("file", 0)->visible));
}

static bool check_segment(struct span input)
{
    struct segment_search search = {.file = open_only_file(), .index_limit = UINT64_MAX};
    disk_write(search.file, 0, &input, 1);
    struct buffer payload = {0};
    unsigned count = 0;
    for (; segment_read(&search, &payload) == SEGMENT_FOUND; search.index++, count++) {
        search.offset += SEGMENT_RECORD_HEAD_BYTES;
        REQUIRE(search.offset + payload.size <= input.size);
        REQUIRE(memcmp(payload.data, input.data + search.offset, payload.size) == 0);
        search.offset += (uint32_t)payload.size;
    }
    buffer_free(&payload);
    return count == 3;
}

static void add_quantity(struct buffer *out)
{
    static const char *const samples[] = {"1d2h3m4.5s", "250", "1.5 MiB",
                                          "2030-06-01T06:00:00.5+02:00"};
    buffer_add_text(out, samples[chance(COUNT_OF(samples))]);
}

static bool check_quantity(struct span input)
{
    char *text = strndup(input.size ? input.data : "", input.size);
    struct error error;
    int64_t value;
    int64_t again;
    bool is_duration = units_parse_duration(text, &value, &error);
    REQUIRE(!is_duration ||
            (units_parse_duration(units_format_duration(value).text, &again, &error) &&
             again == value && value >= 0));
    bool is_size = units_parse_size(text, &value, &error);
    REQUIRE(!is_size || (units_parse_size(units_format_size(value).text, &again, &error) &&
                         again == value && value >= 0));
    bool is_time = units_parse_time(text, &value, &error);
    REQUIRE(!is_time || value > 0);
    free(text);
    return is_duration || is_size || is_time;
}

static void add_url(struct buffer *out)
{
    buffer_add_text(out, chance(2) ? "amqps://u%40:p%2f@[::1]:5671/v%20" : "amqp://host.example");
}

static bool check_url(struct span input)
{
    char *text = strndup(input.size ? input.data : "", input.size);
    struct url url;
    struct error error;
    bool valid = url_parse(text, &url, &error);
    REQUIRE(!valid || (*url.host && url.port && strlen(url.vhost) <= 255));
    free(text);
    return valid;
}

static void add_frames(struct buffer *out)
{
    /* basic.ack, and then properties with one header. */
    static const char bytes[] = "\1\0\1\0\0\0\15\0\74\0\120\0\0\0\0\0\0\0\7\1\316"
                                "\2\0\1\0\0\0\31\0\74\0\0\0\0\0\0\0\0\0\5\40\0\0\0\0\7\1aI\0\0\0\1"
                                "\316";
    buffer_add(out, (struct span){bytes, sizeof bytes - 1});
}

static bool check_frames(struct span input)
{
    static struct frames frames;
    struct frame frame;
    struct error error;
    bool found_properties = false;
    frames_open(&frames);
    while (frames_next(&frames, &frame, &error) && (frame.type || input.size)) {
        found_properties |= frame.properties != NULL;
        if (frame.type)
            continue;
        size_t size;
        char *room = frames_room(&frames, &size);
        struct span part = span_at_most(input, size < 13 ? size : 13);
        REQUIRE(part.size > 0);
        memcpy(room, part.data, part.size);
        frames_use_room(&frames, part.size);
        input = span_after(input, part.size);
    }
    frames_close(&frames);
    return found_properties;
}

const struct parser parsers[PARSER_COUNT] = {
    {"record", check_record, add_record},       {"command", check_command, add_command},
    {"request", check_request, add_request},    {"segment", check_segment, add_segment},
    {"quantity", check_quantity, add_quantity}, {"url", check_url, add_url},
    {"frames", check_frames, add_frames},       {"push", check_push, add_push},
    {"result", check_result, add_result},
};
