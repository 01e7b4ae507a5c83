#include "support/rig.h"

#include "base/binary.h"
#include "base/gzip.h"
#include "control/query.h"
#include "delay/timing.h"
#include "message/batch_steps.h"
#include "message/request.h"
#include "support/fake_machine.h"
#include "support/sim_disk.h"

#include <stdio.h>
#include <string.h>

struct rig rig;

struct numbered {
    struct message message;
    char id[12];
    char body[700];
};

/* Most places in such a body look like the head of a record. */
static struct span small_integers(uint32_t mixed)
{
    static char pool[32 * 1024];
    if (!binary_get(pool + 4, 4))
        for (uint32_t at = 0; at < sizeof pool; at += 4)
            binary_put(pool + at, 4, (at * 2654435761U >> 8) % 1500);
    return span_after((struct span){pool, sizeof pool}, mixed % 4096 * 4);
}

/* There are more durations than batch logs. A line starts with its message's number. */
static void make_reading(struct numbered *made, unsigned number, uint32_t mixed)
{
    static const char *const keys[] = {"flow", "level", "flow"};
    static const int64_t batches_ms[] = {4000, 4000, 4000, 500, 2000, 9000, 60000};
    int size = snprintf(made->body, sizeof made->body, "%u %0*u", number, (int)(mixed % 90), mixed);
    made->message.body = (struct span){made->body, (size_t)size};
    made->message.key = span_of(keys[mixed % COUNT_OF(keys)]);
    made->message.batch_ms = batches_ms[mixed % COUNT_OF(batches_ms)];
    made->message.delay_ms = mixed % 4 ? 0 : 5000;
}

static void make(struct numbered *made, unsigned number)
{
    static const int64_t delays_ms[] = {0, 0, 0, 5000, 7200000};
    uint32_t mixed = (number + 1) * 2654435761U >> 7;
    snprintf(made->id, sizeof made->id, "%u", number);
    made->message = (struct message){
        .id = span_of(made->id),
        .key = span_of(made->id),
        .body = {made->body, mixed % 7 ? mixed % 90 : mixed % sizeof made->body},
    };
    for (size_t i = 0; i < made->message.body.size; i++)
        made->body[i] = (char)(mixed + i * number);
    if (rig.has_large_bodies && number % 2)
        made->message.body = small_integers(mixed);
    if (rig.longest_delay_ms)
        made->message.delay_ms = number ? 1 + mixed % 20000 : 59000;
    if (rig.has_batches && mixed % 5) {
        make_reading(made, number, mixed);
        return;
    }
    if (rig.is_uniform || rig.longest_delay_ms)
        return;
    made->message.target = mixed % 11 ? TARGET_TELEMETRY : TARGET_COMMANDS;
    made->message.priority = mixed % 13 ? PRIORITY_NORMAL : PRIORITY_HIGH;
    made->message.delay_ms = delays_ms[mixed % COUNT_OF(delays_ms)];
}

void rig_require(bool holds, const char *violation)
{
    if (!holds && !rig.violation)
        rig.violation = violation;
}

static void claim_seq(enum target target, uint64_t seq, unsigned number)
{
    uint16_t *owner = &rig.seq_owners[target][seq % COUNT_OF(rig.seq_owners[0])];
    rig_require(!*owner || *owner == number + 1, "two messages have one tarry-seq");
    *owner = (uint16_t)(number + 1);
}

static int64_t longest_delay_ms(void)
{
    return rig.longest_delay_ms ? rig.longest_delay_ms : MESSAGE_MAX_DELAY_MS;
}

void rig_start(void)
{
    rig.state.root = sim_open_root();
    rig.state.spool = disk_open_folder(rig.state.root, "spool");
    rig.state.drop = disk_open_folder(rig.state.root, "drop");
    counters_load(&rig.counters, rig.state.spool);
    rig.timekeeper = timekeeper_start(&rig.counters);
    bool is_open = spool_open(&rig.spool, rig.state.spool, &rig.config.spool, &rig.counters,
                              &rig.timekeeper, &rig.error);
    rig_require(is_open, "the spool does not open");
    importer_open(&rig.importer, &rig.config, &rig.state, rig.spool, &rig.counters);
    for (enum target target = 0; target < TARGET_COUNT; target++) {
        rig.outboxes[target] = spool_outbox(rig.spool, target);
        outbox_start_connection(rig.outboxes[target], longest_delay_ms());
    }
}

void rig_stop(void)
{
    if (!rig.spool)
        return;
    importer_close(&rig.importer);
    spool_close(rig.spool);
    rig.spool = NULL;
    state_dir_close(&rig.state);
}

void rig_restart(void)
{
    rig_stop();
    rig_start();
}

void rig_reboot(void)
{
    rig_stop();
    sim_lose_power();
    machine_reboot();
    rig_start();
}

void rig_reset(uint64_t seed, int64_t max_size_bytes)
{
    rig_stop();
    machine_reset(seed);
    sim_reset();
    memset(&rig, 0, sizeof rig);
    rig.config = (struct config){.state_dir = "state", .spool.max_size_bytes = max_size_bytes};
    int root = sim_open_root();
    disk_make_folder(root, "spool");
    disk_make_folder(root, "drop");
    disk_sync_folder(root);
    disk_close(&root);
    disk.steps = 0;
    rig_start();
}

void rig_reset_with_max_delay(uint64_t seed, int64_t max_size_bytes)
{
    rig_reset(seed, max_size_bytes);
    rig.longest_delay_ms = 4000;
    rig_restart();
}

void rig_reset_with_batches(uint64_t seed, int64_t max_size_bytes)
{
    rig_reset(seed, max_size_bytes);
    rig.has_batches = true;
    rig.config.spool.max_message_bytes = seed % 3 ? 1000000 : 250;
    rig.config.spool.compression = seed % 2 ? COMPRESSION_GZIP : COMPRESSION_NONE;
    rig_restart();
}

unsigned rig_send(unsigned count)
{
    unsigned first = rig.sent_count;
    unsigned taken = 0;
    struct message messages[16];
    spool_begin(rig.spool);
    for (; taken < count && taken < COUNT_OF(messages); taken++) {
        struct numbered made;
        make(&made, rig.sent_count++);
        made.message.accepted = timekeeper_now(&rig.timekeeper);
        rig.fates[rig.sent_count - 1].due_ms = machine.wall_ms + made.message.delay_ms;
        if (!spool_accept(rig.spool, &made.message, &rig.error))
            break;
        messages[taken] = made.message;
    }
    if (!spool_commit(rig.spool, &rig.error) || disk.is_off)
        return 0;
    for (unsigned i = 0; i < taken; i++) {
        rig.fates[first + i].is_accepted = true;
        claim_seq(messages[i].target, messages[i].seq, first + i);
    }
    return taken;
}

unsigned rig_leave(unsigned count, unsigned user)
{
    unsigned first = rig.sent_count;
    struct buffer requests = {0};
    for (unsigned i = 0; i < count; i++) {
        struct numbered made;
        make(&made, rig.sent_count++);
        request_add_send(&requests, &made.message);
    }
    const struct drop_group group = {
        .requests = buffer_span(&requests),
        .count = count,
        .accepted = timekeeper_now(&rig.timekeeper),
    };
    uid_t caller = disk.user;
    disk.user = user;
    bool accepted = user == RIG_AGENT ? importer_enqueue(&rig.importer, &group, &rig.error)
                                      : drop_put(&rig.state, &rig.config, &group, NULL, &rig.error);
    disk.user = caller;
    accepted = accepted && !disk.is_off;
    buffer_free(&requests);
    for (unsigned i = 0; i < count; i++)
        rig.fates[first + i] = (struct fate){.is_accepted = accepted, .is_dropped = true};
    importer_notice_files(&rig.importer);
    return accepted ? count : 0;
}

unsigned rig_drop(unsigned count)
{
    unsigned accepted = 0;
    for (unsigned i = 0; i < count; i++)
        accepted += rig_leave(1 + (i == 2), 1 + (chance(4) == 0));
    rig_import();
    return accepted;
}

void rig_import(void)
{
    while (importer_step(&rig.importer, &(struct poller){0}))
        continue;
}

struct message rig_message(unsigned number)
{
    struct numbered made;
    make(&made, number);
    return (struct message){.target = made.message.target,
                            .priority = made.message.priority,
                            .delay_ms = made.message.delay_ms};
}

struct fate *rig_identify(const struct message *message)
{
    int64_t number;
    if (!span_to_number(message->id, &number) || number >= rig.sent_count)
        return NULL;
    struct numbered made;
    make(&made, (unsigned)number);
    const struct message *sent = &made.message;
    claim_seq(message->target, message->seq, (unsigned)number);
    bool same = span_equals(message->body, sent->body) && span_equals(message->key, sent->key) &&
                message->target == sent->target;
    return same ? &rig.fates[number] : NULL;
}

/* The same for a message from the spool, which still has its priority and its delay. */
static struct fate *identify(const struct message *message)
{
    struct fate *fate = rig_identify(message);
    if (!fate)
        return NULL;
    struct message sent = rig_message((unsigned)(fate - rig.fates));
    return message->priority == sent.priority && message->delay_ms == sent.delay_ms ? fate : NULL;
}

/* Returns whether the broker takes the message. */
static bool note_publish(const struct message *message, bool is_taken)
{
    struct fate *fate = identify(message);
    rig_require(fate != NULL, "a message appears that was not sent");
    if (!fate)
        return is_taken;
    rig_require(!fate->is_cancelled, "a cancelled message is sent");
    is_taken = is_taken && !fate->is_unroutable;
    fate->publishes++;
    fate->confirms += is_taken;
    return is_taken;
}

static void note_batch(const struct message *batch, bool is_taken)
{
    struct buffer expanded = {0};
    struct span lines = batch->body;
    if (batch->content_encoding.size) {
        rig_require(gzip_expand(batch->body, SIZE_MAX, &expanded), "a batch is not gzip");
        lines = buffer_span(&expanded);
    }
    struct steps_reader steps = {.rest = batch->steps};
    while (steps_reader_next(&steps)) {
        struct message reading = *batch;
        reading.seq = (uint64_t)steps.seq;
        reading.body = span_cut(&lines, '\n');
        struct span rest = reading.body;
        reading.id = span_cut(&rest, ' ');
        note_publish(&reading, is_taken);
    }
    rig_require(!lines.size && !steps.is_broken, "a batch has lines without numbers");
    rig_require((uint64_t)steps.seq == batch->seq, "a batch lacks the number of its last reading");
    buffer_free(&expanded);
}

void rig_publish(enum target target, unsigned count, unsigned refused_percent)
{
    struct outbox *outbox = rig.outboxes[target];
    struct message message;
    while (count-- && !disk.is_off && outbox_next(outbox, ++rig.last_tag, &message)) {
        rig_require(timing_remaining_ms(&message, timekeeper_now(&rig.timekeeper)) <=
                        longest_delay_ms(),
                    "a message is sent with more delay than the broker can do");
        bool is_taken = chance(100) >= refused_percent;
        if (message.steps.size)
            note_batch(&message, is_taken);
        else
            is_taken = note_publish(&message, is_taken);
        if (is_taken)
            outbox_confirm(outbox, rig.last_tag, false);
        else
            outbox_refuse(outbox, rig.last_tag, false);
    }
    outbox_settle(outbox);
}

bool rig_cancel(unsigned number)
{
    char id[12];
    snprintf(id, sizeof id, "%u", number);
    struct request request = {.kind = REQUEST_CANCEL, .message.id = span_of(id)};
    struct answer answer = {0};
    bool answered;
    char bookmark[sizeof answer.bookmark];
    rig.fates[number].may_be_cancelled = true;
    do {
        request.bookmark =
            span_of(*answer.bookmark ? memcpy(bookmark, answer.bookmark, sizeof bookmark) : NULL);
        *answer.bookmark = '\0';
        answered = query_answer(&(struct query_sources){.spool = rig.spool}, &request, &answer,
                                &rig.error);
    } while (answered && *answer.bookmark);
    bool is_cancelled = answered && !disk.is_off && answer.text.size &&
                        !span_has_line(buffer_span(&answer.text), span_of(QUERY_ON_ITS_WAY));
    buffer_free(&answer.text);
    /* A power cut may yet bring back a copy that is confirmed, or that waits in the drop folder. */
    rig.fates[number].is_cancelled |=
        is_cancelled && !rig.fates[number].is_dropped && !rig.fates[number].publishes;
    return is_cancelled;
}

void rig_wait(int64_t duration_ms)
{
    spool_step(rig.spool);
    machine_wait(duration_ms);
    spool_step(rig.spool);
}

void rig_do_anything(void)
{
    uint32_t choice = chance(17);
    if (choice == 16 && rig.sent_count)
        rig_cancel(rig.sent_count - 1 - chance(rig.sent_count < 8 ? rig.sent_count : 8));
    else if (choice < 6)
        rig_send(1 + chance(6));
    else if (choice < 7)
        rig_drop(1 + chance(4));
    else if (choice < 12)
        rig_publish(chance(4) ? TARGET_TELEMETRY : TARGET_COMMANDS, 1 + chance(12), 15);
    else if (choice < 15)
        rig_wait(chance(3000));
    else
        rig_restart();
}

unsigned rig_drain(void)
{
    for (int turns = 0;; turns++) {
        rig_import();
        if (!rig.importer.has_work && !spool_stats(rig.spool).pending_count)
            break;
        rig_require(turns < 4000, "the spool never drains");
        if (turns == 4000)
            break;
        rig_publish(TARGET_TELEMETRY, OUTBOX_WINDOW, 0);
        rig_publish(TARGET_COMMANDS, OUTBOX_WINDOW, 0);
        rig_wait(turns % 8 < 7 ? 20000 : 600000);
    }
    return rig_count_lost();
}

unsigned rig_count_lost(void)
{
    unsigned lost = 0;
    for (unsigned number = 0; number < rig.sent_count; number++)
        lost += rig.fates[number].is_accepted && !rig.fates[number].confirms &&
                !rig.fates[number].may_be_cancelled;
    return lost;
}

uint64_t rig_total(enum counter counter)
{
    return counters_total(&rig.counters, counter);
}
