#include "inbox/inbox.h"

#include "base/units.h"
#include "inbox/journal.h"
#include "platform/clock.h"
#include "platform/random.h"
#include "runtime/backoff.h"
#include "runtime/report.h"

#include <stdlib.h>

/* Shares of `max_size`, as divisors. */
enum {
    LARGEST_BODY_SHARE = 4,
    MEMORY_SHARE = 12, /* for each of the three kinds */
    /* Kept from new commands, for cancels and results. */
    RESERVE_SHARE = 8,
    /* Kept from those too, for the records that make room. */
    LAST_RESERVE_SHARE = 32,
};

enum {
    CHECKPOINTS_BYTES = 144,
};

struct inbox {
    const struct command_settings *settings;
    struct counters *counters;
    const struct timekeeper *timekeeper;
    struct journal journal;
    struct buffer record; /* of the last load */
    struct backoff pause; /* after a failure of the disk */
    bool is_pausing;
    bool clock_was_trusted;
};

static uint64_t share_bytes(const struct inbox *inbox, unsigned divisor)
{
    return (uint64_t)inbox->settings->inbox_bytes / divisor;
}

static void forget(struct inbox *inbox)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (stage_is_memory(stage))
            journal_forget(&inbox->journal, stage, INBOX_MEMORIES,
                           share_bytes(inbox, MEMORY_SHARE));
}

static void replay(struct inbox *inbox)
{
    inbox->clock_was_trusted = inbox->timekeeper->trusted;
    inbox->is_pausing = false;
    if (journal_replay(&inbox->journal))
        forget(inbox);
}

bool inbox_open(struct inbox **inbox, int folder, const struct command_settings *settings,
                struct counters *counters, const struct timekeeper *timekeeper, struct error *error)
{
    *inbox = malloc(sizeof **inbox);
    if (!*inbox)
        return FAIL_MEMORY(error);
    **inbox = (struct inbox){.settings = settings, .counters = counters, .timekeeper = timekeeper};
    if (!journal_open(&(*inbox)->journal, folder, settings, counters, timekeeper, error))
        return false;
    replay(*inbox);
    return true;
}

void inbox_close(struct inbox *inbox)
{
    if (!inbox)
        return;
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

static struct inbox_entry unpack(const struct index_entry *entry)
{
    return (struct inbox_entry){
        .serial = entry->serial,
        .stage = entry->stage,
        .timing = entry->timing,
        .due_ms = (int64_t)entry->due,
        .attempts = entry->attempts,
        .group = entry->group,
        .owes_receipt = entry->owes_receipt,
    };
}

bool inbox_next(const struct inbox *inbox, struct inbox_walk *walk, struct inbox_entry *entry)
{
    const struct inbox_index *index = &inbox->journal.index;
    if (walk->version != index->version) {
        walk->version = index->version;
        walk->place = index_place(index, walk->next_serial);
    }
    if (walk->place >= index->count)
        return false;
    *entry = unpack(&index->entries[walk->place]);
    walk->place++;
    walk->next_serial = entry->serial + 1;
    return true;
}

bool inbox_find(const struct inbox *inbox, uint64_t serial, struct inbox_entry *entry)
{
    const struct index_entry *found = index_find(&inbox->journal.index, serial);
    if (found)
        *entry = unpack(found);
    return found != NULL;
}

uint64_t inbox_version(const struct inbox *inbox)
{
    return inbox->journal.index.version;
}

uint64_t inbox_next_serial(const struct inbox *inbox)
{
    return log_last_serial(&inbox->journal.log) + 1;
}

struct inbox_stats inbox_stats(struct inbox *inbox)
{
    const struct index_stats *counted = index_stats(&inbox->journal.index);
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
    struct journal *journal = &inbox->journal;
    uint64_t first_index = log_start(&journal->log).index;
    if (!journal_compact(journal))
        return false;
    return log_start(&journal->log).index > first_index;
}

/* The log is kept short, so that a start reads little more than what still counts. */
static bool needs_compaction(struct inbox *inbox)
{
    struct journal *journal = &inbox->journal;
    uint64_t needed_bytes = index_stats(&journal->index)->size_bytes;
    return log_start(&journal->log).index < journal->damaged_below ||
           journal->log.size_bytes > 3 * (needed_bytes + journal_segment_bytes(journal));
}

int64_t inbox_maintain(struct inbox *inbox)
{
    int64_t now_ms = clock_uptime_ms();
    buffer_clear(&inbox->record);
    if (inbox->is_pausing && now_ms >= inbox->pause.due_ms)
        replay(inbox);
    if (inbox_works(inbox) && needs_compaction(inbox)) {
        if (inbox_compact(inbox))
            return now_ms;
    }
    if (!inbox_trouble(inbox))
        backoff_reset(&inbox->pause);
    if (inbox_works(inbox))
        return INT64_MAX;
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
    return SEGMENT_RECORD_HEAD_BYTES + record_bytes;
}

/* Whether a record fits after `used_bytes`, with room left to write a segment's records again. */
static bool fits(struct inbox *inbox, uint64_t used_bytes, uint64_t size_bytes)
{
    uint64_t largest_bytes = index_stats(&inbox->journal.index)->largest_bytes;
    /* Their notes go into them, and make them a little larger. */
    uint64_t spare_bytes = journal_segment_bytes(&inbox->journal) * 3 / 2 +
                           (size_bytes > largest_bytes ? size_bytes : largest_bytes);
    return CHECKPOINTS_BYTES + used_bytes + size_bytes + spare_bytes <= share_bytes(inbox, 1);
}

static bool leaves(struct inbox *inbox, uint64_t size_bytes, unsigned kept_share)
{
    uint64_t needed_bytes = index_stats(&inbox->journal.index)->size_bytes;
    return fits(inbox, needed_bytes + share_bytes(inbox, kept_share), size_bytes);
}

bool inbox_has_room(struct inbox *inbox, uint64_t size_bytes)
{
    return inbox_works(inbox) && leaves(inbox, size_bytes, RESERVE_SHARE);
}

bool inbox_can_remember(struct inbox *inbox, const struct command *notice)
{
    const struct index_stats *stats = index_stats(&inbox->journal.index);
    /* Twice, for the fields that storing adds. */
    uint64_t size_bytes = 2 * journal_size_of(&inbox->journal, notice);
    return stats->counts[STAGE_NOTICE] < INBOX_MEMORIES &&
           stats->sizes_bytes[STAGE_NOTICE] + size_bytes <= share_bytes(inbox, MEMORY_SHARE);
}

static bool write_within_cap(struct inbox *inbox, const struct command *command)
{
    struct journal *journal = &inbox->journal;
    const struct log *log = &journal->log;
    uint64_t size_bytes = journal_size_of(journal, command);
    uint64_t needed_bytes = index_stats(&journal->index)->size_bytes;
    /* With max_size lowered, what is in the inbox has to be able to end all the same. */
    bool is_overfull = !fits(inbox, needed_bytes, 0);
    uint64_t lap_end = log_written_end(log).index;
    while (!is_overfull && !fits(inbox, log->size_bytes, size_bytes)) {
        if (log_start(log).index >= lap_end || !inbox_compact(inbox))
            return false;
    }
    return journal_write(journal, command);
}

bool inbox_load(struct inbox *inbox, uint64_t serial, struct command *command)
{
    const struct index_entry *entry = index_find(&inbox->journal.index, serial);
    if (!entry)
        return false;
    return journal_read(&inbox->journal, entry, &inbox->record, command);
}

struct buffer inbox_keep_loaded(struct inbox *inbox)
{
    struct buffer record = inbox->record;
    inbox->record = (struct buffer){0};
    return record;
}

bool inbox_load_earlier(struct inbox *inbox, struct span id, struct command *command)
{
    const struct inbox_index *index = &inbox->journal.index;
    uint32_t hash = index_hash(id);
    for (size_t i = index_place(index, command->serial); i-- > 0;) {
        if (index->entries[i].id_hash != hash)
            continue;
        if (!inbox_load(inbox, index->entries[i].serial, command))
            continue;
        if (span_equals(command->id, id))
            return true;
    }
    return false;
}

bool inbox_put(struct inbox *inbox, struct command *command)
{
    struct journal *journal = &inbox->journal;
    struct command stored = *command;
    if (!stored.serial) {
        stored.serial = inbox_next_serial(inbox);
        random_fill(&stored.mark, sizeof stored.mark);
    }
    if (stage_is_memory(stored.stage))
        stored.turn = (int64_t)log_written_end(&journal->log).index;
    /* An end is never refused for its output. */
    if (stored.stage == STAGE_ENDED &&
        !leaves(inbox, journal_size_of(journal, &stored), LAST_RESERVE_SHARE))
        stored.body.size = 0;
    if (!command->serial && !leaves(inbox, journal_size_of(journal, &stored), LAST_RESERVE_SHARE))
        return false;
    if (!write_within_cap(inbox, &stored))
        return false;
    *command = stored;
    forget(inbox);
    return true;
}

bool inbox_note(struct inbox *inbox, const struct command *command)
{
    struct command note = *command;
    note.is_note = true;
    if (!write_within_cap(inbox, &note))
        return false;
    forget(inbox);
    return true;
}

bool inbox_end(struct inbox *inbox, struct command *command, enum outcome outcome)
{
    command->stage = STAGE_ENDED;
    command->outcome = outcome;
    command->since = timekeeper_now(inbox->timekeeper);
    command->pause_ms = command->hold_ms = command->deadline_ms = command->due_ms = 0;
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
    return journal_commit(journal);
}

void inbox_save(struct inbox *inbox)
{
    struct error unused;
    log_save(&inbox->journal.log, UINT32_MAX, &unused);
}
