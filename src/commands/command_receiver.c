#include "commands/command_receiver.h"

#include "base/units.h"
#include "commands/command_ingest.h"
#include "commands/command_policy.h"
#include "commands/results.h"
#include "platform/clock.h"
#include "runtime/report.h"

enum {
    /* On a shared queue, a command that waits keeps a place from all the others. */
    SHARED_WAIT_MS = 5 * MINUTE_MS,
};

struct claim {
    uint64_t tag;
    uint64_t serial; /* of a command that has to end first, or 0 */
};

static struct command describe(const struct command_receiver *receiver,
                               const struct delivery *delivery)
{
    const struct journal *journal = &receiver->inbox->journal;
    const char *refusal = command_policy_refusal(journal->config, delivery);
    struct command command = {
        .is_shared = journal->config->commands.shared,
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
    else if (command_policy_is_a_time(delivery->due_ms) &&
             delivery->due_ms >= command.since.wall_ms)
        command.due_ms = delivery->due_ms;
    if (command.is_shared && command_early_ms(&command, command.since) > SHARED_WAIT_MS)
        command.reason =
            span_of("it has come over 5m before its tarry-due, and a shared queue takes no holds");
    if (delivery->deadline_ms != DELIVERY_ABSENT)
        command.deadline_ms = delivery->deadline_ms;
    return command;
}

static void hear(struct command_receiver *receiver)
{
    const struct journal *journal = &receiver->inbox->journal;
    if (!journal->config->commands.shared)
        gate_hear(&receiver->gate, &receiver->feed, log_last_serial(&journal->log) + 1);
}

static void begin(void *context, const struct delivery *delivery)
{
    struct command_receiver *receiver = context;
    struct command command = describe(receiver, delivery);
    struct message_id made;
    if (!command.id.size && !command.reason.size) {
        made = message_make_id();
        command.id = span_of(made.text);
    }
    int64_t early_ms = command_early_ms(&command, command.since);
    if (early_ms >= SECOND_MS && !command.reason.size)
        report("command %.*s has come %s before its tarry-due, and waits until then",
               SPAN_ARGS(command.id), units_format_roughly(early_ms).text);
    receiver->tag = delivery->tag;
    receiver->is_redelivered = delivery->is_redelivered;
    receiver->wants_body = !command.reason.size && !delivery->is_cancel;
    receiver->is_result = span_is(delivery->type, RESULT_TYPE);
    hear(receiver);
    buffer_clear(&receiver->incoming);
    command_add_head(&receiver->incoming, &command);
    if (receiver->wants_body)
        buffer_room(&receiver->incoming, (size_t)delivery->body_size);
}

static void add(void *context, struct span part)
{
    struct command_receiver *receiver = context;
    hear(receiver);
    if (receiver->wants_body)
        buffer_add(&receiver->incoming, part);
}

static enum ingest_result take(struct command_receiver *receiver, struct command *command)
{
    struct inbox *inbox = receiver->inbox;
    /* An answer to a result that has found its way here would come back too, for ever. */
    if (receiver->is_result)
        return INGEST_TAKEN;
    if (receiver->incoming.failed || !command_decode(buffer_span(&receiver->incoming), 0, command))
        return INGEST_LEFT;
    if (command->reason.size)
        return ingest_refusal(inbox, command);
    if (command->stage == STAGE_NOTICE)
        return ingest_cancel(inbox, command, receiver->is_redelivered, !receiver->left_bytes);
    return ingest_command(inbox, command, !receiver->left_bytes);
}

static void leave(struct command_receiver *receiver, uint64_t size_bytes, bool is_urgent)
{
    receiver->is_left_urgent |= is_urgent;
    if (receiver->left_bytes)
        return;
    receiver->left_bytes = size_bytes;
    backoff_pause(&receiver->pause, clock_uptime_ms(), MINUTE_MS);
}

static void end(void *context)
{
    struct command_receiver *receiver = context;
    struct command command = {0};
    enum ingest_result arrival = take(receiver, &command);
    if (arrival == INGEST_TAKEN) {
        const struct claim claim = {receiver->tag, command.is_shared ? command.serial : 0};
        buffer_add(&receiver->claims, (struct span){(const char *)&claim, sizeof claim});
    } else {
        receiver->left_count++;
        leave(receiver, SEGMENT_RECORD_HEAD_BYTES + receiver->incoming.size,
              arrival == INGEST_LEFT && (command.is_shared || !receiver->wants_body));
    }
    buffer_clear(&receiver->incoming);
}

static void lose(void *context)
{
    struct command_receiver *receiver = context;
    buffer_clear(&receiver->incoming);
    buffer_clear(&receiver->claims);
    receiver->left_bytes = 0;
    receiver->is_left_urgent = false;
    receiver->feed.backlog_count += receiver->left_count;
    receiver->left_count = 0;
    receiver->first_serial = log_last_serial(&receiver->inbox->journal.log) + 1;
}

void command_receiver_open(struct command_receiver *receiver, struct inbox *inbox)
{
    *receiver = (struct command_receiver){.feed = {begin, add, end, lose, .context = receiver},
                                          .inbox = inbox};
    lose(receiver);
}

void command_receiver_close(struct command_receiver *receiver)
{
    buffer_free(&receiver->incoming);
    buffer_free(&receiver->claims);
    buffer_free(&receiver->feed.acknowledgements);
}

static struct claim *claims_of(const struct command_receiver *receiver, size_t *count)
{
    *count = receiver->claims.size / sizeof(struct claim);
    return (struct claim *)receiver->claims.data;
}

static void acknowledge(struct command_receiver *receiver)
{
    size_t count;
    size_t kept = 0;
    struct claim *claims = claims_of(receiver, &count);
    for (size_t i = 0; i < count; i++) {
        const struct index_entry *entry =
            index_find(&receiver->inbox->journal.index, claims[i].serial);
        if (entry && entry->stage < STAGE_ENDED)
            claims[kept++] = claims[i];
        else
            buffer_add(&receiver->feed.acknowledgements,
                       (struct span){(const char *)&claims[i].tag, sizeof claims[i].tag});
    }
    receiver->claims.size = kept * sizeof *claims;
}

static int64_t redelivery_due_ms(struct command_receiver *receiver)
{
    struct inbox *inbox = receiver->inbox;
    if (!receiver->left_bytes)
        return INT64_MAX;
    if (receiver->is_left_urgent)
        return receiver->pause.due_ms;
    if (!inbox_has_room(inbox, receiver->left_bytes))
        return INT64_MAX;
    /* All that was left comes again, so that is not worth it for each bit of room. */
    bool is_idle = !index_stats(&inbox->journal.index)->counts[STAGE_WAITING];
    bool has_taken_any = receiver->first_serial <= log_last_serial(&inbox->journal.log);
    return is_idle && has_taken_any && !inbox->journal.trouble.kind ? 0 : receiver->pause.due_ms;
}

int64_t command_receiver_settle(struct command_receiver *receiver)
{
    struct feed *feed = &receiver->feed;
    int64_t now_ms = clock_uptime_ms();
    if (inbox_commit(receiver->inbox) && !receiver->claims.failed &&
        !feed->acknowledgements.failed) {
        acknowledge(receiver);
    } else if (receiver->claims.size || receiver->claims.failed || feed->acknowledgements.failed) {
        buffer_clear(&receiver->claims);
        buffer_clear(&feed->acknowledgements);
        leave(receiver, 1, true);
    }
    if (!receiver->left_bytes && now_ms > receiver->pause.due_ms + MINUTE_MS)
        receiver->pause = (struct backoff){0};
    int64_t due_ms = redelivery_due_ms(receiver);
    feed->wants_everything = receiver->left_bytes && inbox_works(receiver->inbox) &&
                             !receiver->inbox->journal.config->commands.shared;
    feed->wants_redelivery |= now_ms >= due_ms;
    int64_t opens_ms =
        gate_update(&receiver->gate, feed, timekeeper_now(receiver->inbox->journal.timekeeper));
    return feed->wants_redelivery || opens_ms < due_ms ? opens_ms : due_ms;
}

bool command_receiver_has_claim(const struct command_receiver *receiver, uint64_t serial)
{
    size_t count;
    const struct claim *claims = claims_of(receiver, &count);
    while (count--)
        if (claims[count].serial == serial)
            return true;
    return false;
}

void command_receiver_drop_claim(struct command_receiver *receiver, uint64_t serial)
{
    size_t count;
    struct claim *claims = claims_of(receiver, &count);
    for (size_t i = count; i-- > 0;)
        if (claims[i].serial == serial)
            claims[i] = claims[--count];
    receiver->claims.size = count * sizeof *claims;
}
