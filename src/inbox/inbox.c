#include "inbox/inbox.h"

#include "base/fields.h"
#include "base/units.h"
#include "inbox/journal.h"
#include "inbox/memories.h"
#include "inbox/room.h"
#include "platform/clock.h"
#include "platform/random.h"
#include "runtime/backoff.h"
#include "runtime/report.h"

#include <stdlib.h>

enum {
    /* As a divisor of `max_size`. */
    LARGEST_BODY_SHARE = 4,
};

struct inbox {
    struct counters *counters;
    const struct timekeeper *timekeeper;
    struct journal journal;
    struct memories memories;
    struct buffer record; /* of the last load */
    struct backoff pause; /* after a failure of the disk */
    bool is_pausing;
    bool clock_was_trusted;
};

static void replay(struct inbox *inbox)
{
    inbox->clock_was_trusted = inbox->timekeeper->trusted;
    inbox->is_pausing = false;
    journal_start_replay(&inbox->journal);
    journal_continue_replay(&inbox->journal);
}

bool inbox_open(struct inbox **inbox, int folder, const struct command_settings *settings,
                struct counters *counters, const struct timekeeper *timekeeper, struct error *error)
{
    *inbox = malloc(sizeof **inbox);
    if (!*inbox)
        return FAIL_MEMORY(error);
    **inbox = (struct inbox){.counters = counters, .timekeeper = timekeeper};
    memories_open(&(*inbox)->memories, &(*inbox)->journal);
    if (!journal_open(&(*inbox)->journal, folder, settings, counters, timekeeper, error))
        return false;
    replay(*inbox);
    return true;
}

bool inbox_is_loading(const struct inbox *inbox)
{
    return journal_is_replaying(&inbox->journal);
}

void inbox_finish_loading(struct inbox *inbox)
{
    while (inbox_is_loading(inbox))
        journal_continue_replay(&inbox->journal);
}

void inbox_close(struct inbox *inbox)
{
    if (!inbox)
        return;
    memories_close(&inbox->memories);
    journal_close(&inbox->journal);
    buffer_free(&inbox->record);
    free(inbox);
}

void inbox_reconsider(struct inbox *inbox)
{
    replay(inbox);
}

void inbox_follow_clock(struct inbox *inbox)
{
    if (inbox_works(inbox) && inbox->clock_was_trusted != inbox->timekeeper->trusted)
        replay(inbox);
}

bool inbox_works(const struct inbox *inbox)
{
    return !inbox->journal.is_stale;
}

const struct error *inbox_trouble(const struct inbox *inbox)
{
    return trouble_log_current(&inbox->journal.troubles);
}

/* Returns whether there is one. */
static bool unpack(const struct index_entry *found, struct inbox_entry *entry)
{
    if (!found)
        return false;
    *entry = (struct inbox_entry){
        .serial = found->serial,
        .stage = found->stage,
        .timing = found->timing,
        .due_ms = (int64_t)found->due,
        .attempts = found->attempts,
        .group = found->group,
        .owes_receipt = found->owes_receipt,
        .may_come_again = found->may_come_again,
    };
    return true;
}

bool inbox_next(const struct inbox *inbox, struct inbox_walk *walk, struct inbox_entry *entry)
{
    return unpack(index_next(&inbox->journal.index, walk), entry);
}

bool inbox_first_due(const struct inbox *inbox, const struct inbox_search *search,
                     struct inbox_entry *entry)
{
    return unpack(index_first_due(&inbox->journal.index, search), entry);
}

bool inbox_find(const struct inbox *inbox, uint64_t serial, struct inbox_entry *entry)
{
    return unpack(index_find(&inbox->journal.index, serial), entry);
}

uint64_t inbox_version(const struct inbox *inbox)
{
    return inbox->journal.index.version;
}

uint64_t inbox_next_serial(const struct inbox *inbox)
{
    return log_last_serial(&inbox->journal.log) + 1;
}

struct inbox_stats inbox_stats(const struct inbox *inbox)
{
    const struct index_stats *counted = &inbox->journal.index.stats;
    struct inbox_stats stats = {
        .held_count = counted->held_count,
        .awaiting_clock_count = inbox->timekeeper->trusted ? 0 : counted->clock_count,
        .unanswered_count = counted->answer_count,
        .size_bytes = inbox->journal.log.size_bytes,
    };
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        stats.counts[stage] = counted->counts[stage];
    return stats;
}

bool inbox_compact(struct inbox *inbox)
{
    return journal_compact(&inbox->journal);
}

/* Returns whether it has done anything. */
static bool free_space(struct inbox *inbox, int64_t now_ms)
{
    if (now_ms >= memories_due_ms(&inbox->memories)) {
        memories_forget(&inbox->memories);
        return journal_commit(&inbox->journal);
    }
    return room_needs_compaction(&inbox->journal) && inbox_compact(inbox);
}

int64_t inbox_maintain(struct inbox *inbox)
{
    int64_t now_ms = clock_uptime_ms();
    buffer_clear(&inbox->record);
    if (inbox_is_loading(inbox)) {
        journal_continue_replay(&inbox->journal);
        return now_ms;
    }
    if (inbox->is_pausing && now_ms >= inbox->pause.due_ms) {
        replay(inbox);
        return now_ms;
    }
    if (inbox_works(inbox) && free_space(inbox, now_ms))
        return now_ms;

    if (!inbox_trouble(inbox))
        backoff_reset(&inbox->pause);
    if (inbox_works(inbox))
        return memories_due_ms(&inbox->memories);
    if (!inbox->is_pausing)
        backoff_pause(&inbox->pause, now_ms, MINUTE_MS);
    inbox->is_pausing = true;
    return inbox->pause.due_ms;
}

int64_t inbox_largest_body_bytes(const struct command_settings *settings)
{
    int64_t share = settings->inbox_bytes / LARGEST_BODY_SHARE;
    return share < settings->max_message_bytes ? share : settings->max_message_bytes;
}

uint64_t inbox_size_of(struct inbox *inbox, const struct command *command)
{
    return journal_size_of(&inbox->journal, command);
}

uint64_t inbox_size_of_record(size_t record_bytes)
{
    return SEGMENT_RECORD_HEAD_BYTES + record_bytes + FIELDS_MAX_NUMBER_BYTES;
}

uint32_t inbox_room_for(const struct inbox *inbox, uint64_t size_bytes)
{
    int64_t left_bytes = room_left_bytes(&inbox->journal, size_bytes, ROOM_RESERVE_SHARE);
    if (!inbox_works(inbox) || left_bytes < (int64_t)size_bytes)
        return 0;
    return size_bytes ? (uint32_t)left_bytes / (uint32_t)size_bytes : UINT32_MAX;
}

bool inbox_make_room(struct inbox *inbox, uint64_t size_bytes)
{
    return inbox_works(inbox) && memories_make_room(&inbox->memories, size_bytes);
}

static bool leaves_last_reserve(struct inbox *inbox, const struct command *command)
{
    uint64_t size_bytes = inbox_size_of(inbox, command);
    return room_left_bytes(&inbox->journal, size_bytes, ROOM_LAST_RESERVE_SHARE) >=
           (int64_t)size_bytes;
}

bool inbox_has_room_for_notice(struct inbox *inbox, const struct command *notice)
{
    return memories_have_room_for_notice(&inbox->memories, inbox_size_of(inbox, notice));
}

bool inbox_has_old_notice(struct inbox *inbox)
{
    return memories_have_old_notice(&inbox->memories);
}

bool inbox_drop_notices(struct inbox *inbox, struct span id)
{
    for (struct command notice = {.serial = UINT64_MAX}; inbox_load_earlier(inbox, id, &notice);) {
        if (notice.stage != STAGE_NOTICE || notice.owes_receipt)
            continue;
        const struct command note = {.serial = notice.serial, .stage = STAGE_GONE};
        if (!inbox_note(inbox, &note))
            return false;
    }
    return inbox_works(inbox);
}

void inbox_set_queue_is_read(struct inbox *inbox, bool is_read)
{
    memories_set_queue_is_read(&inbox->memories, is_read);
}

bool inbox_expect_redelivery(struct inbox *inbox)
{
    /* A note repeats the stage, so it must not outlive the record that has set that. */
    if (!inbox_commit(inbox))
        return false;
    struct inbox_walk walk = {
        .sets = SET_BIT(SET_COMMANDS),
        .next_serial =
            index_serial_of_last(&inbox->journal.index, SET_COMMANDS, INBOX_MOST_UNACKNOWLEDGED),
    };
    struct inbox_entry entry;
    while (inbox_next(inbox, &walk, &entry)) {
        struct command command;
        if (entry.may_come_again)
            continue;
        if (!inbox_load(inbox, entry.serial, &command))
            return false;
        command.may_come_again = true;
        if (!inbox_note(inbox, &command))
            return false;
    }
    return inbox_works(inbox);
}

bool inbox_load(struct inbox *inbox, uint64_t serial, struct command *command)
{
    const struct index_entry *entry = index_find(&inbox->journal.index, serial);
    if (!entry)
        return false;
    return journal_read(&inbox->journal, entry, &inbox->record, command);
}

bool inbox_load_earlier(struct inbox *inbox, struct span id, struct command *command)
{
    uint32_t hash = index_hash(id);
    const struct index_entry *entry;
    while ((entry = index_find_hash(&inbox->journal.index, hash, command->serial)) != NULL) {
        if (!journal_read(&inbox->journal, entry, &inbox->record, command))
            return false;
        if (span_equals(command->id, id))
            return true;
    }
    return false;
}

bool inbox_put(struct inbox *inbox, struct command *command)
{
    struct command stored = *command;
    if (!stored.serial)
        stored.serial = inbox_next_serial(inbox);
    if (!stored.mark && (!stage_is_memory(stored.stage) || stored.owes_receipt))
        random_fill(&stored.mark, sizeof stored.mark);
    /* An end is never refused for its output. */
    if (stored.stage == STAGE_ENDED && !leaves_last_reserve(inbox, &stored))
        stored.body.size = 0;
    if (!command->serial && !leaves_last_reserve(inbox, &stored))
        return false;
    if (!room_write(&inbox->journal, &stored))
        return false;
    *command = stored;
    return true;
}

bool inbox_note(struct inbox *inbox, const struct command *command)
{
    struct command note = *command;
    note.is_note = true;
    return room_write(&inbox->journal, &note);
}

bool inbox_end(struct inbox *inbox, struct command *command, enum outcome outcome)
{
    command->stage = STAGE_ENDED;
    command->outcome = outcome;
    command->since = timekeeper_now(inbox->timekeeper);
    command->pause_ms = command->hold_ms = command->deadline_ms = command->due_ms = 0;
    command->start_by_ms = 0;
    command->key = command->sender = (struct span){0};
    if (!inbox_put(inbox, command))
        return false;

    report("command %.*s (%.*s): %s%s%.*s", SPAN_ARGS(command->id), SPAN_ARGS(command->type),
           command_outcome_name(outcome), command->reason.size ? ": " : "",
           SPAN_ARGS(command->reason));
    enum counter counter;
    if (command_outcome_counter(outcome, &counter))
        counters_add(inbox->counters, counter, 1);
    return true;
}

bool inbox_commit(struct inbox *inbox)
{
    struct journal *journal = &inbox->journal;
    /* A delivery that comes again would be acknowledged on the strength of these records. */
    while (log_start(&journal->log).index < journal->log.doubtful_below)
        if (!inbox_compact(inbox))
            return false;
    /* Forgetting is written too, and so shares a sync that is needed anyway. */
    if (inbox_works(inbox) && log_written_end(&journal->log).index > log_end(&journal->log).index)
        memories_forget(&inbox->memories);
    return journal_commit(journal);
}

void inbox_save(struct inbox *inbox)
{
    struct error unused;
    log_save(&inbox->journal.log, UINT32_MAX, &unused);
}
