#include "commands/reception.h"

#include "base/report.h"
#include "commands/admission.h"
#include "commands/arrival.h"
#include "commands/results.h"
#include "config/units.h"
#include "platform/clock.h"

enum {
    /* On a shared queue, a command that waits keeps a place from all the others. */
    SHARED_WAIT_MS = 5 * MINUTE_MS,
};

struct claim {
    uint64_t tag;
    uint64_t serial; /* of a command that has to end first, or 0 */
};

static struct command describe(const struct reception *reception, const struct delivery *delivery)
{
    const struct journal *journal = &reception->inbox->journal;
    const char *refusal = admission_refusal(journal->config, delivery);
    struct command command = {
        .is_shared = journal->config->shared,
        .since = timekeeper_now(journal->timekeeper),
        .exit = COMMAND_NO_EXIT,
        .id = delivery->id,
        .correlation_id = delivery->correlation_id,
        .sender = delivery->sender,
        .reason = span_of(refusal),
    };
    if (delivery->is_cancel) {
        command.stage = STAGE_NOTICE;
        command.id = span_at_most(delivery->cancels, MESSAGE_MAX_NAME_BYTES);
        return command;
    }
    command.key = delivery->key;
    command.type =
        delivery->type.size || !delivery->is_readable ? delivery->type : span_of("default");
    if (refusal)
        return command;
    command.owes_receipt = delivery->hold == 1;
    if (delivery->hold == 1)
        command.hold_ms = delivery->due_ms;
    else if (admission_is_a_time(delivery->due_ms) && delivery->due_ms >= command.since.wall_ms)
        command.due_ms = delivery->due_ms;
    if (command.is_shared && command_early_ms(&command, command.since) > SHARED_WAIT_MS)
        command.reason =
            span_of("it has come over 5m before its tarry-due, and a shared queue takes no holds");
    if (delivery->deadline_ms != DELIVERY_ABSENT)
        command.deadline_ms = delivery->deadline_ms;
    return command;
}

static void hear(struct reception *reception)
{
    const struct journal *journal = &reception->inbox->journal;
    if (!journal->config->shared)
        gate_hear(&reception->gate, &reception->feed, journal->log.written.serial + 1);
}

static void begin(void *context, const struct delivery *delivery)
{
    struct reception *reception = context;
    struct command command = describe(reception, delivery);
    struct message_id made;
    if (!command.id.size && !command.reason.size) {
        made = message_make_id();
        command.id = span_of(made.text);
    }
    int64_t early_ms = command_early_ms(&command, command.since);
    if (early_ms >= SECOND_MS && !command.reason.size)
        report("command %.*s has come %s before its tarry-due, and waits until then",
               SPAN_ARGS(command.id), units_format_roughly(early_ms).text);
    reception->tag = delivery->tag;
    reception->is_redelivered = delivery->is_redelivered;
    reception->wants_body = !command.reason.size && !delivery->is_cancel;
    reception->is_result = span_is(delivery->type, RESULT_TYPE);
    hear(reception);
    buffer_clear(&reception->incoming);
    command_add_head(&reception->incoming, &command);
    if (reception->wants_body)
        buffer_room(&reception->incoming, (size_t)delivery->body_size);
}

static void add(void *context, struct span part)
{
    struct reception *reception = context;
    hear(reception);
    if (reception->wants_body)
        buffer_add(&reception->incoming, part);
}

static enum arrival take(struct reception *reception, struct command *command)
{
    struct inbox *inbox = reception->inbox;
    /* An answer to a result that has found its way here would come back too, for ever. */
    if (reception->is_result)
        return ARRIVAL_TAKEN;
    if (reception->incoming.failed ||
        !command_decode(buffer_span(&reception->incoming), 0, command))
        return ARRIVAL_LEFT;
    if (command->reason.size)
        return arrival_of_refusal(inbox, command);
    if (command->stage == STAGE_NOTICE)
        return arrival_of_cancel(inbox, command, reception->is_redelivered, !reception->left_bytes);
    return arrival_of_command(inbox, command, !reception->left_bytes);
}

static void leave(struct reception *reception, uint64_t size_bytes, bool is_urgent)
{
    reception->is_left_urgent |= is_urgent;
    if (reception->left_bytes)
        return;
    reception->left_bytes = size_bytes;
    backoff_pause(&reception->pause, clock_uptime_ms(), MINUTE_MS);
}

static void end(void *context)
{
    struct reception *reception = context;
    struct command command = {0};
    enum arrival arrival = take(reception, &command);
    if (arrival == ARRIVAL_TAKEN) {
        const struct claim claim = {reception->tag, command.is_shared ? command.serial : 0};
        buffer_add(&reception->claims, (struct span){(const char *)&claim, sizeof claim});
    } else {
        reception->left_count++;
        leave(reception, SEGMENT_RECORD_HEAD_BYTES + reception->incoming.size,
              arrival == ARRIVAL_LEFT && (command.is_shared || !reception->wants_body));
    }
    buffer_clear(&reception->incoming);
}

static void lose(void *context)
{
    struct reception *reception = context;
    buffer_clear(&reception->incoming);
    buffer_clear(&reception->claims);
    reception->left_bytes = 0;
    reception->is_left_urgent = false;
    reception->feed.backlog_count += reception->left_count;
    reception->left_count = 0;
    reception->first_serial = reception->inbox->journal.log.written.serial + 1;
}

void reception_open(struct reception *reception, struct inbox *inbox)
{
    *reception =
        (struct reception){.feed = {begin, add, end, lose, .context = reception}, .inbox = inbox};
    lose(reception);
}

void reception_close(struct reception *reception)
{
    buffer_free(&reception->incoming);
    buffer_free(&reception->claims);
    buffer_free(&reception->feed.acknowledgements);
}

static struct claim *claims_of(const struct reception *reception, size_t *count)
{
    *count = reception->claims.size / sizeof(struct claim);
    return (struct claim *)reception->claims.data;
}

static void acknowledge(struct reception *reception)
{
    size_t count;
    size_t kept = 0;
    struct claim *claims = claims_of(reception, &count);
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry =
            catalog_find(&reception->inbox->journal.catalog, claims[i].serial);
        if (entry && entry->stage < STAGE_ENDED)
            claims[kept++] = claims[i];
        else
            buffer_add(&reception->feed.acknowledgements,
                       (struct span){(const char *)&claims[i].tag, sizeof claims[i].tag});
    }
    reception->claims.size = kept * sizeof *claims;
}

static int64_t redelivery_due_ms(struct reception *reception)
{
    struct inbox *inbox = reception->inbox;
    if (!reception->left_bytes)
        return INT64_MAX;
    if (reception->is_left_urgent)
        return reception->pause.due_ms;
    if (!inbox_has_room(inbox, reception->left_bytes))
        return INT64_MAX;
    /* All that was left comes again, so that is not worth it for each bit of room. */
    bool is_idle = !catalog_census(&inbox->journal.catalog)->counts[STAGE_WAITING];
    bool has_taken_any = reception->first_serial <= inbox->journal.log.written.serial;
    return is_idle && has_taken_any && !inbox->journal.trouble.code ? 0 : reception->pause.due_ms;
}

int64_t reception_settle(struct reception *reception)
{
    struct feed *feed = &reception->feed;
    int64_t now_ms = clock_uptime_ms();
    if (inbox_commit(reception->inbox) && !reception->claims.failed &&
        !feed->acknowledgements.failed) {
        acknowledge(reception);
    } else if (reception->claims.size || reception->claims.failed ||
               feed->acknowledgements.failed) {
        buffer_clear(&reception->claims);
        buffer_clear(&feed->acknowledgements);
        leave(reception, 1, true);
    }
    if (!reception->left_bytes && now_ms > reception->pause.due_ms + MINUTE_MS)
        reception->pause = (struct backoff){0};
    int64_t due_ms = redelivery_due_ms(reception);
    feed->wants_everything = reception->left_bytes && inbox_works(reception->inbox) &&
                             !reception->inbox->journal.config->shared;
    feed->wants_redelivery |= now_ms >= due_ms;
    int64_t opens_ms =
        gate_update(&reception->gate, feed, timekeeper_now(reception->inbox->journal.timekeeper));
    return feed->wants_redelivery || opens_ms < due_ms ? opens_ms : due_ms;
}

bool reception_has_claim(const struct reception *reception, uint64_t serial)
{
    size_t count;
    const struct claim *claims = claims_of(reception, &count);
    while (count--)
        if (claims[count].serial == serial)
            return true;
    return false;
}

void reception_drop_claim(struct reception *reception, uint64_t serial)
{
    size_t count;
    struct claim *claims = claims_of(reception, &count);
    for (size_t i = count; i-- > 0;)
        if (claims[i].serial == serial)
            claims[i] = claims[--count];
    reception->claims.size = count * sizeof *claims;
}
