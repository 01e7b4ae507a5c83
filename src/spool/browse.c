#include "spool/browse.h"

#include "message/record.h"
#include "platform/disk.h"

enum {
    /* In bytes, and a record counts as 256 more. */
    EFFORT_IN_A_TURN = 512 * 1024,
    RECORD_EFFORT = 256,
};

bool browse_next(struct browser *browser, struct message *message, struct error *error)
{
    struct bookmark *bookmark = &browser->bookmark;
    error->kind = ERROR_NONE;
    if (!browser->effort)
        browser->reader = log_reader_at(bookmark->position);
    while (bookmark->step < SPOOL_LANES && browser->effort < EFFORT_IN_A_TURN) {
        browser->lane = browser->goes_backwards ? SPOOL_LANES - 1 - bookmark->step : bookmark->step;
        uint64_t seq = 0;
        enum log_result result =
            log_read(&browser->reader, spool_lane(browser->spool, browser->lane), &browser->record,
                     &seq, error);
        browser->effort += RECORD_EFFORT + (result <= LOG_TOMBSTONE ? browser->record.size : 0);
        if (result == LOG_FAILED)
            return false;
        if (result == LOG_END) {
            bookmark->step++;
            log_reader_rest(&browser->reader);
            browser->reader = log_reader_at((struct log_position){0});
        }
        bookmark->position = browser->reader.position;
        if (result == LOG_RECORD && record_decode(buffer_span(&browser->record), message)) {
            message->target = browser->lane / LANE_COUNT;
            browser->place = log_reader_place(bookmark->position, browser->record.size);
            return true;
        }
    }
    return false;
}

void browse_end(struct browser *browser)
{
    if (browser->effort)
        log_reader_rest(&browser->reader);
    buffer_free(&browser->record);
}

bool browse_drop_folder(int folder, const struct config *config, drop_visitor *visit, void *context,
                        struct error *error)
{
    struct buffer record = {0};
    struct drop_survey survey;
    struct drop_name name = {""};
    bool going = drop_survey(folder, name.text, &survey, error);
    for (size_t i = 0; going && i < survey.name_count;) {
        name = survey.names[i++];
        struct segment_search search = drop_search(&name);
        search.size_limit = (uint64_t)config->spool.max_size_bytes;
        search.file = disk_open(folder, name.text, DISK_READ_FOREIGN);
        while (going && search.file >= 0 && segment_read(&search, &record) == SEGMENT_FOUND) {
            struct message message;
            going = !drop_decode(buffer_span(&record), search.serial, &message) ||
                    visit(context, &name, &search, &message, error);
            search.offset += (uint32_t)(SEGMENT_RECORD_HEAD_BYTES + record.size);
            search.index++;
        }
        disk_close(&search.file);
        if (going && i == DROP_NAMES_AT_ONCE) {
            going = drop_survey(folder, name.text, &survey, error);
            i = 0;
        }
    }
    buffer_free(&record);
    return going;
}
