#include "inbox/memories.h"

#include "base/units.h"
#include "inbox/inbox.h"
#include "inbox/room.h"
#include "platform/clock.h"
#include "platform/random.h"
#include "runtime/report.h"

enum {
    FORGOTTEN_IN_A_STEP = 256,
    /* Each kind keeps this share of `max_size`, even if a command needs the room. */
    LEAST_SHARE = 12,
    NEXT_NOTICES_SHARE = 128,
    ROUND_INTERVAL_MS = MINUTE_MS,
    LOG_INTERVAL_MS = 10 * MINUTE_MS,
};

/* Ids come first, since they are the first to make room. */
static const struct kind {
    enum stage stage;
    enum inbox_set set;
    unsigned most_share;
    size_t kept_count; /* past their time */
} kinds[] = {
    {.stage = STAGE_HANDLED, .set = SET_HANDLED, .most_share = 4, .kept_count = INBOX_LATEST_IDS},
    {.stage = STAGE_FAILED,
     .set = SET_FAILED,
     .most_share = LEAST_SHARE,
     .kept_count = INBOX_LATEST_IDS},
    {.stage = STAGE_NOTICE, .set = SET_NOTICES, .most_share = 2},
};
static const struct kind *const notices = &kinds[2];

void memories_open(struct memories *memories, struct journal *journal)
{
    *memories = (struct memories){.journal = journal};
}

void memories_close(struct memories *memories)
{
    buffer_free(&memories->record);
}

void memories_set_queue_is_read(struct memories *memories, bool is_read)
{
    memories->has_read_queue = is_read;
}

/* Returns by how much the kind is over that share of `max_size`. */
static int64_t excess_bytes(const struct memories *memories, const struct kind *kind,
                            unsigned share)
{
    const struct journal *journal = memories->journal;
    return (int64_t)journal->index.stats.sizes_bytes[kind->stage] -
           (int64_t)room_share_bytes(journal, share);
}

/* Whether the kind would have to give up a memory, if it had so much more. */
static bool is_crowded(const struct memories *memories, const struct kind *kind, int64_t more_bytes)
{
    const struct journal *journal = memories->journal;
    if (excess_bytes(memories, kind, kind->most_share) + more_bytes > 0)
        return true;
    if (excess_bytes(memories, kind, LEAST_SHARE) <= 0)
        return false;
    /* However full the inbox is, the next notices must fit. Results will soon leave it. */
    int64_t left_bytes = room_left_bytes(journal, 0, ROOM_LAST_RESERVE_SHARE) +
                         (int64_t)journal->index.stats.sizes_bytes[STAGE_ENDED];
    return left_bytes - more_bytes < (int64_t)room_share_bytes(journal, NEXT_NOTICES_SHARE);
}

/* Returns the one whose time ends first. The latest commands may be unacknowledged, and so stay. */
static const struct index_entry *first_to_end(const struct memories *memories,
                                              const struct kind *kind)
{
    const struct inbox_index *index = &memories->journal->index;
    struct inbox_search search = {.set = kind->set};
    if (kind != notices) {
        search.below_serial = index_serial_of_last(index, SET_COMMANDS, INBOX_MOST_UNACKNOWLEDGED);
        if (!search.below_serial)
            return NULL;
    }
    return index_first_due(index, &search);
}

static bool is_over(const struct index_entry *entry)
{
    return (int64_t)entry->due <= clock_uptime_ms();
}

/* Returns the one that has to go if there is no room. */
static const struct index_entry *first_to_yield(const struct memories *memories,
                                                const struct kind *kind)
{
    const struct index_entry *entry = first_to_end(memories, kind);
    if (!entry || kind != notices || (is_over(entry) && memories->has_read_queue))
        return entry;
    /* The command of the oldest notice is the least likely to come. */
    return index_next(&memories->journal->index,
                      &(struct inbox_walk){.sets = SET_BIT(SET_NOTICES)});
}

static void report_forgotten_id(struct memories *memories)
{
    counters_add(memories->journal->counters, COUNT_IDS_FORGOTTEN, 1);
    if (clock_uptime_ms() < memories->quiet_until_ms)
        return;
    memories->quiet_until_ms = clock_uptime_ms() + LOG_INTERVAL_MS;
    report("inbox: [commands] max_size has no room for all recent ids, so the oldest are forgotten "
           "early, and would run again if they were sent again");
}

static bool forget_notice_early(struct memories *memories, const struct index_entry *entry)
{
    struct command notice;
    if (!journal_read(memories->journal, entry, &memories->record, &notice))
        return false;
    struct command answer = {
        .serial = notice.serial,
        .stage = STAGE_ENDED,
        .outcome = OUTCOME_FORGOTTEN,
        .exit = COMMAND_NO_EXIT,
        .id = notice.id,
    };
    random_fill(&answer.mark, sizeof answer.mark);
    if (!room_write(memories->journal, &answer))
        return false;
    counters_add(memories->journal->counters, COUNT_CANCELS_FORGOTTEN, 1);
    report("inbox: [commands] max_size has no room for the cancel of %.*s, so it is forgotten",
           SPAN_ARGS(notice.id));
    return true;
}

static bool forget(struct memories *memories, const struct index_entry *entry)
{
    if (entry->stage == STAGE_NOTICE && !(is_over(entry) && memories->has_read_queue))
        return forget_notice_early(memories, entry);
    bool is_early = !is_over(entry);
    const struct command note = {.serial = entry->serial, .stage = STAGE_GONE, .is_note = true};
    if (!room_write(memories->journal, &note))
        return false;
    if (is_early)
        report_forgotten_id(memories);
    return true;
}

/* Returns the next that may go quietly, whether or not its time is over yet. */
static const struct index_entry *next_to_lapse(const struct memories *memories,
                                               const struct kind *kind)
{
    if (!memories->has_read_queue ||
        memories->journal->index.stats.counts[kind->stage] <= kind->kept_count)
        return NULL;
    return first_to_end(memories, kind);
}

static const struct index_entry *next_to_go(const struct memories *memories,
                                            const struct kind *kind)
{
    if (is_crowded(memories, kind, 0))
        return first_to_yield(memories, kind);
    const struct index_entry *entry = next_to_lapse(memories, kind);
    return entry && is_over(entry) ? entry : NULL;
}

void memories_forget(struct memories *memories)
{
    memories->next_round_ms = clock_uptime_ms() + ROUND_INTERVAL_MS;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        unsigned count = 0;
        for (; count < FORGOTTEN_IN_A_STEP; count++) {
            const struct index_entry *entry = next_to_go(memories, kind);
            if (!entry || !forget(memories, entry))
                break;
        }
        if (count == FORGOTTEN_IN_A_STEP)
            memories->next_round_ms = 0;
    }
}

int64_t memories_due_ms(const struct memories *memories)
{
    if (!memories->next_round_ms)
        return 0;
    int64_t due_ms = INT64_MAX;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        const struct index_entry *entry = next_to_lapse(memories, kind);
        if (entry && (int64_t)entry->due < due_ms)
            due_ms = (int64_t)entry->due;
    }
    return due_ms > memories->next_round_ms ? due_ms : memories->next_round_ms;
}

bool memories_have_room_for_notice(const struct memories *memories, uint64_t size_bytes)
{
    /* Twice, for the fields that storing adds. */
    return !is_crowded(memories, notices, 2 * (int64_t)size_bytes);
}

bool memories_have_old_notice(struct memories *memories)
{
    const struct index_entry *entry = first_to_yield(memories, notices);
    struct command notice;
    if (!entry || !journal_read(memories->journal, entry, &memories->record, &notice))
        return false;
    return !notice.awaits_notice;
}

bool memories_make_room(struct memories *memories, uint64_t size_bytes)
{
    const struct journal *journal = memories->journal;
    /* Results and receipts will soon leave, and that includes those of the notices it forgets. */
    int64_t lacking_bytes = (int64_t)size_bytes -
                            room_left_bytes(journal, size_bytes, ROOM_RESERVE_SHARE) -
                            (int64_t)journal->index.stats.sizes_bytes[STAGE_ENDED];
    int64_t spare_bytes = 0;
    const struct kind *first = NULL;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (excess_bytes(memories, kind, LEAST_SHARE) <= 0 || !first_to_yield(memories, kind))
            continue;
        spare_bytes += excess_bytes(memories, kind, LEAST_SHARE);
        first = first ? first : kind;
    }
    if (!first || lacking_bytes <= 0 || lacking_bytes > spare_bytes)
        return false;

    for (unsigned count = 0; count < FORGOTTEN_IN_A_STEP && lacking_bytes > 0; count++) {
        const struct index_entry *entry = first_to_yield(memories, first);
        if (!entry || excess_bytes(memories, first, LEAST_SHARE) <= 0)
            break;
        lacking_bytes -= entry->size_bytes;
        if (!forget(memories, entry))
            return false;
    }
    return true;
}
