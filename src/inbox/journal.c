#include "inbox/journal.h"

#include "base/units.h"
#include "config/handlers.h"
#include "delay/timing.h"
#include "runtime/report.h"
#include "store/log_reader.h"

#include <inttypes.h>

enum {
    /* Effort is measured in bytes read, and each record counts as 256 more. */
    REPLAY_EFFORT_IN_A_STEP = 1024 * 1024,
    RECORD_EFFORT = 256,
    /* The broker can take this long to notice a lost connection, and to deliver its commands again.
     */
    UNACKNOWLEDGED_KEEP_MS = DAY_MS,
};

bool journal_open(struct journal *journal, int folder, const struct command_settings *settings,
                  struct counters *counters, const struct timekeeper *timekeeper,
                  struct error *error)
{
    *journal = (struct journal){
        .settings = settings,
        .counters = counters,
        .timekeeper = timekeeper,
        .log = log_empty(),
        .is_stale = true,
        .replay = log_reader_at((struct log_position){0}),
    };
    if (folder < 0)
        return true;
    return log_open(&journal->log, folder, "inbox", error);
}

void journal_close(struct journal *journal)
{
    log_close(&journal->log);
    index_clear(&journal->index);
    buffer_free(&journal->head);
}

static bool go_stale(struct journal *journal, const struct error *error)
{
    /* A disk that fails does so in many ways, and the first says the most. */
    if (!trouble_log_current(&journal->troubles))
        trouble_log_add(&journal->troubles, error);
    journal->is_stale = true;
    return false;
}

static int64_t uptime_after(const struct journal *journal, struct instant since, int64_t pause_ms)
{
    struct instant now = timekeeper_now(journal->timekeeper);
    if (since.boot && since.boot == now.boot)
        return since.uptime_ms + pause_ms;
    /* All that was overdue at the boot is equally so, and goes by arrival. */
    int64_t due_ms = now.uptime_ms + pause_ms - timing_elapsed_ms(since, now);
    return due_ms > 1 ? due_ms : 0;
}

/* Returns the uptime until which a memory is needed. */
static int64_t end_of_memory_ms(const struct journal *journal, const struct command *memory)
{
    int64_t keep_ms = journal->settings->remember_ms;
    if (memory->stage == STAGE_NOTICE)
        keep_ms = memory->pause_ms;
    else if (memory->may_come_again && keep_ms < UNACKNOWLEDGED_KEEP_MS)
        keep_ms = UNACKNOWLEDGED_KEEP_MS;
    if (memory->stage == STAGE_NOTICE && !keep_ms)
        return COMMAND_LATEST_MS;
    struct instant since = memory->since;
    timekeeper_date(journal->timekeeper, &since);
    return uptime_after(journal, since, keep_ms);
}

/* Returns when it is due, by the clock that `*timing` names. */
static int64_t due_of(const struct journal *journal, const struct command *command,
                      enum timing *timing)
{
    bool has_deadline = command->deadline_ms || command->start_by_ms;
    *timing = has_deadline ? TIMED_BY_UPTIME_WITH_DEADLINE : TIMED_BY_UPTIME;
    if (stage_is_memory(command->stage))
        return end_of_memory_ms(journal, command);
    struct instant since = command->since;
    timekeeper_date(journal->timekeeper, &since);
    int64_t early_ms = command_early_ms(command, since);
    bool is_held = command->hold_ms && !command->attempts;
    if (is_held || command_waits_for_due(command, since, timekeeper_now(journal->timekeeper))) {
        *timing = TIMED_BY_WALL;
        return is_held ? command->hold_ms : command->due_ms;
    }
    /* After a boot with no clock, one that is known to have come early waits out the difference. */
    return uptime_after(journal, since, early_ms > 0 ? early_ms : command->pause_ms);
}

static bool apply(struct journal *journal, const struct command *command, struct log_position place,
                  uint64_t size_bytes, struct error *error)
{
    const struct index_entry *known = index_find(&journal->index, command->serial);
    if (command->stage == STAGE_GONE && known)
        index_remove(&journal->index, known);
    /* A note for none is from before its command was written again. */
    if (command->stage == STAGE_GONE || (command->is_note && !known))
        return true;

    struct index_entry entry = {0};
    if (command->is_note) {
        entry = *known;
    } else {
        const struct handler *handler = handlers_find(journal->settings, command->type);
        entry.serial = LOW_BITS(command->serial, 36);
        entry.segment = LOW_BITS(place.segment, INDEX_SEGMENT_BITS);
        entry.offset = LOW_BITS(place.offset, INDEX_OFFSET_BITS);
        entry.size_bytes = LOW_BITS(size_bytes, 25);
        entry.id_hash = LOW_BITS(index_hash(command->id), INDEX_HASH_BITS);
        entry.group = LOW_BITS(handler ? handler->group_number : 0, 5);
    }
    enum timing timing;
    entry.due = LOW_BITS((uint64_t)due_of(journal, command, &timing), 43);
    entry.timing = LOW_BITS(timing, 2);
    entry.attempts = LOW_BITS(command->attempts, 10);
    entry.stage = LOW_BITS(command->stage, 3);
    entry.owes_receipt = command->owes_receipt;
    entry.may_come_again = command->may_come_again;
    if (!index_put(&journal->index, &entry))
        return FAIL_MEMORY(error);
    return true;
}

static void count_damage(struct journal *journal, uint64_t from_index, uint64_t to_index)
{
    if (to_index <= journal->damaged_below)
        return;
    report("inbox: %" PRIu64 " records are lost to damage", to_index - from_index);
    counters_add(journal->counters, COUNT_INBOX_DAMAGED, to_index - from_index);
    journal->damaged_below = to_index;
}

void journal_start_replay(struct journal *journal)
{
    struct error error;
    journal->is_stale = true;
    if (!log_reopen(&journal->log, &error)) {
        go_stale(journal, &error);
        return;
    }
    log_commit(&journal->log, &error);
    index_start_loading(&journal->index);
    journal->replay = log_reader_at(log_start(&journal->log));
}

bool journal_is_replaying(const struct journal *journal)
{
    return journal->index.is_loading;
}

static enum log_result replay_record(struct journal *journal, struct buffer *record,
                                     struct error *error)
{
    struct log_reader *reader = &journal->replay;
    uint64_t index = reader->position.index;
    uint64_t serial = 0;
    struct command command;
    enum log_result result = log_read(reader, &journal->log, record, &serial, error);
    if (result == LOG_RECORD && command_decode(buffer_span(record), serial, &command)) {
        if (!apply(journal, &command, log_reader_place(reader->position, record->size),
                   SEGMENT_RECORD_HEAD_BYTES + record->size, error))
            return LOG_FAILED;
    } else if (log_result_has_moved(result)) {
        count_damage(journal, index, reader->position.index);
    }
    return result;
}

void journal_continue_replay(struct journal *journal)
{
    if (!journal_is_replaying(journal))
        return;
    struct error error;
    struct buffer record = {0};
    enum log_result result;
    size_t effort = 0;
    do {
        result = replay_record(journal, &record, &error);
        effort += RECORD_EFFORT + record.size;
    } while (log_result_has_moved(result) && effort < REPLAY_EFFORT_IN_A_STEP);
    log_reader_rest(&journal->replay);
    buffer_free(&record);
    if (log_result_has_moved(result))
        return;

    index_end_loading(&journal->index);
    if (result == LOG_END)
        journal->is_stale = false;
    else
        go_stale(journal, &error);
}

uint32_t journal_segment_bytes(const struct journal *journal)
{
    const int64_t most_bytes = 1 << INDEX_OFFSET_BITS;
    int64_t share = journal->settings->inbox_bytes / 32;
    return (uint32_t)(share < most_bytes ? share : most_bytes);
}

static uint32_t segment_of(const struct journal *journal, const struct index_entry *entry)
{
    uint32_t first = log_start(&journal->log).segment;
    return first + LOW_BITS(entry->segment - first, INDEX_SEGMENT_BITS);
}

/* Applies the notes that have come after the command's last whole record. */
static void bring_up_to_date(const struct journal *journal, const struct index_entry *entry,
                             struct command *command)
{
    command->stage = entry->stage;
    command->attempts = entry->attempts;
    command->owes_receipt = entry->owes_receipt;
    command->may_come_again = entry->may_come_again;
    if (command->stage == STAGE_WAITING && command->attempts) {
        command->since = timekeeper_now(journal->timekeeper);
        int64_t remaining_ms = (int64_t)entry->due - command->since.uptime_ms;
        command->pause_ms = remaining_ms > 0 ? remaining_ms : 0;
    }
}

bool journal_read(struct journal *journal, const struct index_entry *entry, struct buffer *record,
                  struct command *command)
{
    const struct log_position place = {.segment = segment_of(journal, entry),
                                       .offset = entry->offset};
    struct segment_search found;
    struct error error;
    if (journal->is_stale)
        return false;
    if (!log_fetch(&journal->log, place, &found, record) ||
        !command_decode(buffer_span(record), found.serial, command)) {
        error_set_errno(&error, ERROR_IO, "cannot read inbox");
        return go_stale(journal, &error);
    }
    bring_up_to_date(journal, entry, command);
    return true;
}

static struct span body_of(const struct command *command)
{
    return command->is_note ? (struct span){0} : command->body;
}

uint64_t journal_size_of(struct journal *journal, const struct command *command)
{
    buffer_clear(&journal->head);
    command_add_head(&journal->head, command);
    return SEGMENT_RECORD_HEAD_BYTES + journal->head.size + body_of(command).size;
}

static bool append(struct journal *journal, const struct command *command, uint32_t segment_bytes)
{
    if (journal->is_stale)
        return false;
    struct log *log = &journal->log;
    struct error error;
    uint64_t size_bytes = journal_size_of(journal, command);
    if (journal->head.failed) {
        error_set(&error, ERROR_SYSTEM, "out of memory");
        return go_stale(journal, &error);
    }
    if (!log_append(log, command->serial, buffer_span(&journal->head), body_of(command),
                    segment_bytes, &error))
        return go_stale(journal, &error);
    struct log_position place =
        log_reader_place(log_written_end(log), (size_t)size_bytes - SEGMENT_RECORD_HEAD_BYTES);
    if (!apply(journal, command, place, size_bytes, &error))
        return go_stale(journal, &error);
    return true;
}

bool journal_write(struct journal *journal, const struct command *command)
{
    return append(journal, command, journal_segment_bytes(journal));
}

bool journal_commit(struct journal *journal)
{
    if (journal->is_stale)
        return false;
    struct error error;
    bool has_news = log_written_end(&journal->log).index > log_end(&journal->log).index;
    if (!log_commit(&journal->log, &error))
        return go_stale(journal, &error);
    if (has_news && trouble_log_end(&journal->troubles))
        report("inbox: the disk takes commands again");
    return true;
}

static void write_again(struct journal *journal, const struct command *command, uint32_t oldest)
{
    append(journal, command,
           journal->log.last.number == oldest ? 0 : journal_segment_bytes(journal));
}

/* Reading a segment in order is much quicker than fetching each of its records. */
static void move_in_order(struct journal *journal, uint32_t oldest, struct buffer *record)
{
    struct log_reader reader = log_reader_at(log_start(&journal->log));
    struct error unused;
    uint64_t serial = 0;
    while (!journal->is_stale &&
           log_read(&reader, &journal->log, record, &serial, &unused) == LOG_RECORD &&
           reader.position.segment == oldest) {
        const struct index_entry *entry = index_find(&journal->index, serial);
        uint32_t offset = log_reader_place(reader.position, record->size).offset;
        struct command command;
        if (!entry || segment_of(journal, entry) != oldest || entry->offset != offset ||
            !command_decode(buffer_span(record), serial, &command))
            continue;
        bring_up_to_date(journal, entry, &command);
        write_again(journal, &command, oldest);
    }
    log_reader_rest(&reader);
}

/* These are behind damage, or are not yet committed. */
static void move_the_rest(struct journal *journal, uint32_t oldest, struct buffer *record)
{
    for (size_t i = 0; i < journal->index.count && !journal->is_stale; i++) {
        const struct index_entry *entry = &journal->index.entries[i];
        struct command command;
        if (entry->stage != STAGE_GONE && segment_of(journal, entry) <= oldest &&
            journal_read(journal, entry, record, &command))
            write_again(journal, &command, oldest);
    }
}

bool journal_compact(struct journal *journal)
{
    struct log *log = &journal->log;
    uint32_t oldest = log_oldest_segment(log);
    struct buffer record = {0};
    move_in_order(journal, oldest, &record);
    move_the_rest(journal, oldest, &record);
    buffer_free(&record);
    if (!journal_commit(journal))
        return false;

    struct error error;
    if (log_oldest_segment(log) != oldest) {
        error_set(&error, ERROR_IO, "cannot read inbox");
        return go_stale(journal, &error);
    }
    uint64_t first_index = log_start(log).index;
    log_drop_oldest(log, 0);
    if (!log_save(log, 0, &error))
        return go_stale(journal, &error);
    return log_start(log).index > first_index;
}
