#include "inbox/inbox.h"

#include "base/units.h"
#include "platform/clock.h"
#include "platform/random.h"
#include "runtime/report.h"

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

_Static_assert(COUNT_COMMANDS_REFUSED - COUNT_COMMANDS_DONE == OUTCOME_REFUSED,
               "each has a counter");

static uint64_t share_bytes(const struct inbox *inbox, unsigned divisor)
{
    return (uint64_t)inbox->journal.config->commands.inbox_bytes / divisor;
}

static void forget(struct inbox *inbox)
{
    for (enum stage stage = STAGE_HANDLED; stage < STAGE_GONE; stage++)
        index_forget(&inbox->journal.index, stage, INBOX_MEMORIES,
                     share_bytes(inbox, MEMORY_SHARE));
}

static void replay(struct inbox *inbox)
{
    inbox->clock_was_trusted = inbox->journal.timekeeper->trusted;
    inbox->is_pausing = false;
    if (journal_replay(&inbox->journal))
        forget(inbox);
}

bool inbox_open(struct inbox *inbox, int folder, const struct timekeeper *timekeeper,
                const struct config *config, struct error *error)
{
    *inbox = (struct inbox){0};
    bool opened = journal_open(&inbox->journal, folder, timekeeper, config, error);
    if (opened)
        replay(inbox);
    return opened;
}

void inbox_close(struct inbox *inbox)
{
    journal_close(&inbox->journal);
    buffer_free(&inbox->record);
}

void inbox_reconsider(struct inbox *inbox)
{
    replay(inbox);
}

void inbox_follow_clock(struct inbox *inbox)
{
    if (inbox_works(inbox) && inbox->clock_was_trusted != inbox->journal.timekeeper->trusted)
        replay(inbox);
}

bool inbox_works(const struct inbox *inbox)
{
    return !inbox->journal.is_stale;
}

size_t inbox_count_awaiting_clock(struct inbox *inbox)
{
    struct journal *journal = &inbox->journal;
    return journal->timekeeper->trusted ? 0 : index_stats(&journal->index)->clock_count;
}

static bool frees_a_segment(struct journal *journal)
{
    uint64_t first_index = log_start(&journal->log).index;
    return journal_compact(journal) && log_start(&journal->log).index > first_index;
}

/* So that a start reads little more than what counts. */
static bool is_untidy(struct inbox *inbox)
{
    struct journal *journal = &inbox->journal;
    uint64_t needed_bytes = index_stats(&journal->index)->size_bytes;
    return log_start(&journal->log).index < journal->damaged_below ||
           journal->log.size_bytes > 3 * (needed_bytes + journal_segment_bytes(journal));
}

int64_t inbox_maintain(struct inbox *inbox)
{
    struct journal *journal = &inbox->journal;
    int64_t now_ms = clock_uptime_ms();
    buffer_clear(&inbox->record);
    if (inbox->is_pausing && now_ms >= inbox->pause.due_ms)
        replay(inbox);
    if (inbox_works(inbox) && is_untidy(inbox) && frees_a_segment(journal))
        return now_ms;
    if (!journal->trouble.kind)
        inbox->pause = (struct backoff){0};
    if (inbox_works(inbox))
        return INT64_MAX;
    if (!inbox->is_pausing)
        backoff_pause(&inbox->pause, now_ms, MINUTE_MS);
    inbox->is_pausing = true;
    return inbox->pause.due_ms;
}

int64_t inbox_largest_body_bytes(const struct config *config)
{
    int64_t share = config->commands.inbox_bytes / LARGEST_BODY_SHARE;
    return share < config->spool.max_message_bytes ? share : config->spool.max_message_bytes;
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
    const struct inbox_stats *stats = index_stats(&inbox->journal.index);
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
    for (uint64_t lap_end = log_written_end(log).index;
         !is_overfull && !fits(inbox, log->size_bytes, size_bytes);) {
        if (log_start(log).index >= lap_end || !frees_a_segment(journal))
            return false;
    }
    return journal_write(journal, command);
}

bool inbox_load(struct inbox *inbox, uint64_t serial, struct command *command)
{
    const struct index_entry *entry = index_find(&inbox->journal.index, serial);
    return entry && journal_read(&inbox->journal, entry, &inbox->record, command);
}

bool inbox_load_earlier(struct inbox *inbox, struct span id, struct command *command)
{
    const struct inbox_index *index = &inbox->journal.index;
    uint32_t hash = index_hash(id);
    for (size_t i = index_place(index, command->serial); i-- > 0;)
        if (index->entries[i].id_hash == hash &&
            inbox_load(inbox, index->entries[i].serial, command) && span_equals(command->id, id))
            return true;
    return false;
}

bool inbox_put(struct inbox *inbox, struct command *command)
{
    struct journal *journal = &inbox->journal;
    struct command stored = *command;
    if (!stored.serial) {
        stored.serial = log_last_serial(&journal->log) + 1;
        random_fill(&stored.mark, sizeof stored.mark);
    }
    if (stored.stage > STAGE_ENDED)
        stored.turn = (int64_t)log_written_end(&journal->log).index;
    /* An end is never refused for its output. */
    if (stored.stage == STAGE_ENDED &&
        !leaves(inbox, journal_size_of(journal, &stored), LAST_RESERVE_SHARE))
        stored.body.size = 0;
    if ((!command->serial &&
         !leaves(inbox, journal_size_of(journal, &stored), LAST_RESERVE_SHARE)) ||
        !write_within_cap(inbox, &stored))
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
    command->since = timekeeper_now(inbox->journal.timekeeper);
    command->pause_ms = command->hold_ms = command->deadline_ms = command->due_ms = 0;
    command->key = command->sender = (struct span){0};
    if (!inbox_put(inbox, command))
        return false;
    report("command %.*s (%.*s): %s%s%.*s", SPAN_ARGS(command->id), SPAN_ARGS(command->type),
           command_outcome_name(outcome), command->reason.size ? ": " : "",
           SPAN_ARGS(command->reason));
    if (outcome <= OUTCOME_REFUSED)
        counters_add(inbox->journal.timekeeper->counters,
                     (enum counter)(COUNT_COMMANDS_DONE + outcome), 1);
    return true;
}

bool inbox_commit(struct inbox *inbox)
{
    struct journal *journal = &inbox->journal;
    /* A delivery that comes again would be acknowledged on the strength of these records. */
    while (log_start(&journal->log).index < journal->log.doubtful_below)
        if (!frees_a_segment(journal))
            return false;
    return journal_commit(journal);
}

void inbox_save(struct inbox *inbox)
{
    struct error unused;
    log_save(&inbox->journal.log, UINT32_MAX, &unused);
}
