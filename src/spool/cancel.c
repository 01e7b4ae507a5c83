#include "spool/cancel.h"

#include "message/batch.h"
#include "spool/browse.h"
#include "spool/tally.h"

enum {
    MOST_PLACES = 256,
};

/* The records of one segment that become tombstones, with one set of syncs. */
struct cancellation {
    const struct cancel_services *services;
    struct span id;
    struct cancel_counts *counts;
    unsigned log_number;
    size_t place_count;
    struct log_position places[MOST_PLACES];
    size_t further_count; /* of the cancelled messages, those that free no record */
};

static unsigned count_matches(const struct message *message, struct span id)
{
    if (!TARRY_WITH_BATCHES || !message->reading_count)
        return span_equals(message->id, id);
    unsigned count = 0;
    struct message rest = *message;
    struct message reading;
    while (batch_take_reading(&rest, &reading))
        count += span_equals(reading.id, id);
    return count;
}

static bool is_taken(const struct cancel_services *services, const struct browser *found)
{
    return found->log_number < FIRST_BATCH_LOG &&
           outbox_has_taken(services->outboxes[found->log_number / LANE_COUNT],
                            found->log_number % LANE_COUNT, found->place.index);
}

static bool shares_segment(const struct cancellation *cancellation, const struct browser *found)
{
    return !cancellation->place_count || (cancellation->log_number == found->log_number &&
                                          cancellation->places[0].segment == found->place.segment);
}

static bool store_copy(const struct cancellation *cancellation, struct message *copy,
                       struct error *error)
{
    const struct cancel_services *services = cancellation->services;
    enum lane_class kind = (enum lane_class)(cancellation->log_number % LANE_CLASS_COUNT);
    lanes_begin(services->lanes);
    bool is_added = cap_add_copy(services->cap, copy, kind, error);
    return lanes_commit(services->lanes, error) && is_added;
}

static bool copy_other_readings(const struct cancellation *cancellation,
                                const struct message *batch, struct error *error)
{
    struct batch_packer packer = {0};
    struct message rest = *batch;
    struct message reading;
    while (batch_take_reading(&rest, &reading))
        if (!span_equals(reading.id, cancellation->id))
            batch_packer_put(&packer, &reading);
    struct message copy = *batch;
    bool is_copied = batch_packer_finish(&packer, &copy) ? store_copy(cancellation, &copy, error)
                                                         : FAIL_MEMORY(error);
    batch_packer_free(&packer);
    if (!is_copied)
        error_prefix(error, "cannot copy the rest of the reading's batch");
    return is_copied;
}

static bool add_place(struct cancellation *cancellation, const struct browser *found,
                      const struct message *message, unsigned match_count, struct error *error)
{
    const struct cancel_services *services = cancellation->services;
    bool has_others = TARRY_WITH_BATCHES && match_count < message->reading_count;
    cancellation->log_number = found->log_number;
    if (has_others && !copy_other_readings(cancellation, message, error))
        return false;
    cancellation->places[cancellation->place_count++] = found->place;
    /* A reading that is packed already counts in its batch. But a power cut could bring this
     * record back, so it is cancelled too. */
    const struct log *log = lanes_log_at(services->lanes, found->log_number);
    if (TARRY_WITH_BATCHES && batch_closer_has_packed(services->closer, log, found->place.index))
        return true;
    cancellation->counts->cancelled_count += match_count;
    cancellation->further_count += has_others ? match_count : match_count - 1;
    return true;
}

/* It stops before a message that is in another segment, and after one that it has had to copy. */
static bool find_places(struct cancellation *cancellation, struct browser *browser,
                        struct error *error)
{
    while (cancellation->place_count < MOST_PLACES) {
        struct message message;
        enum browse_result result = browse_next(browser, &message, error);
        if (result != BROWSE_FOUND)
            return result != BROWSE_FAILED;
        unsigned match_count = count_matches(&message, cancellation->id);
        if (!match_count)
            continue;
        if (is_taken(cancellation->services, browser)) {
            cancellation->counts->taken_count += match_count;
            continue;
        }
        if (!shares_segment(cancellation, browser)) {
            browse_step_back(browser);
            break;
        }
        if (!add_place(cancellation, browser, &message, match_count, error))
            return false;
        if (match_count < message.reading_count)
            break;
    }
    return true;
}

bool cancel_step(const struct cancel_services *services, struct span id,
                 struct spool_bookmark *bookmark, struct cancel_counts *counts, struct error *error)
{
    *counts = (struct cancel_counts){0};
    struct cancellation cancellation = {.services = services, .id = id, .counts = counts};
    /* Going backwards, it cannot miss a message that moves to a retry lane or into a batch between
     * two turns. */
    struct browser browser = browse_start(services->lanes, bookmark, BROWSE_BACKWARDS);
    bool has_searched = find_places(&cancellation, &browser, error);
    *bookmark = browse_end(&browser);
    if (!has_searched || !cancellation.place_count)
        return has_searched;

    if (!log_tombstone_all(lanes_log_at(services->lanes, cancellation.log_number),
                           cancellation.places, cancellation.place_count, error))
        return false;
    counts->has_written = true;
    tally_add(services->counters, COUNT_CANCELLED,
              counts->cancelled_count - cancellation.further_count, cancellation.further_count);
    return true;
}
