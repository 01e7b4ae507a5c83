#include "spool/browse.h"

#include "message/record.h"

enum {
    /* Effort is measured in bytes read, and each record counts as 256 more. */
    EFFORT_IN_A_TURN = 512 * 1024,
    RECORD_EFFORT = 256,
};

struct browser browse_start(struct lanes *lanes, const struct spool_bookmark *bookmark,
                            enum browse_direction direction)
{
    const struct log_position position = {
        .index = bookmark->index, .segment = bookmark->segment, .offset = bookmark->offset};
    return (struct browser){
        .lanes = lanes,
        .direction = direction,
        .lanes_done = bookmark->lanes_done,
        .reader = log_reader_at(position),
    };
}

enum browse_result browse_next(struct browser *browser, struct message *message,
                               struct error *error)
{
    while (browser->lanes_done < LOG_COUNT && browser->effort < EFFORT_IN_A_TURN) {
        bool is_forwards = browser->direction == BROWSE_FORWARDS;
        browser->log_number =
            is_forwards ? browser->lanes_done : LOG_COUNT - 1 - browser->lanes_done;
        struct log *log = lanes_log_at(browser->lanes, browser->log_number);
        uint64_t seq = 0;
        enum log_result result = log_read(&browser->reader, log, &browser->record, &seq, error);
        if (result == LOG_FAILED)
            return BROWSE_FAILED;

        browser->effort += RECORD_EFFORT;
        if (result == LOG_RECORD || result == LOG_TOMBSTONE)
            browser->effort += browser->record.size;
        /* Finding the end of damage may have taken all of a segment. */
        if (result == LOG_GAP)
            browser->effort = EFFORT_IN_A_TURN;
        if (result == LOG_END) {
            browser->lanes_done++;
            log_reader_rest(&browser->reader);
            browser->reader = log_reader_at((struct log_position){0});
        }
        if (result == LOG_RECORD && record_decode(buffer_span(&browser->record), message)) {
            bool is_command = browser->log_number / LANE_COUNT == TARGET_COMMANDS;
            message->target = is_command ? TARGET_COMMANDS : TARGET_TELEMETRY;
            message->seq = seq;
            browser->place = log_reader_place(browser->reader.position, browser->record.size);
            return BROWSE_FOUND;
        }
    }
    return BROWSE_STOPPED;
}

void browse_step_back(struct browser *browser)
{
    log_reader_rest(&browser->reader);
    browser->reader = log_reader_at(browser->place);
}

struct spool_bookmark browse_end(struct browser *browser)
{
    log_reader_rest(&browser->reader);
    buffer_free(&browser->record);
    const struct log_position *position = &browser->reader.position;
    return (struct spool_bookmark){
        .lanes_done = browser->lanes_done,
        .index = position->index,
        .segment = position->segment,
        .offset = position->offset,
    };
}

bool browse_is_at_end(const struct spool_bookmark *bookmark)
{
    return bookmark->lanes_done >= LOG_COUNT;
}
