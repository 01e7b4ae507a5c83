#include "spool/batch_closer.h"

#include "base/binary.h"
#include "message/batch.h"
#include "message/record.h"
#include "runtime/report.h"
#include "spool/tally.h"
#include "store/log_reader.h"

#include <inttypes.h>

struct note {
    uint32_t kind;    /* a checksum of batch_describe_kind() */
    uint32_t segment; /* 0 once the record is done with */
    uint32_t offset;
};

/* What one step reads with. */
struct step {
    struct log_reader reader;
    struct buffer record;
    struct buffer kind;
    size_t effort_left;
    struct error error;
};

void batch_closer_open(struct batch_closer *closer, struct lanes *lanes, struct cap *cap,
                       struct counters *counters)
{
    *closer = (struct batch_closer){.lanes = lanes, .cap = cap, .counters = counters};
}

static void end_pass(struct batch_closer *closer)
{
    buffer_free(&closer->notes);
    batch_closer_open(closer, closer->lanes, closer->cap, closer->counters);
}

void batch_closer_close(struct batch_closer *closer)
{
    end_pass(closer);
}

void batch_closer_start(struct batch_closer *closer, struct log *log)
{
    closer->log = log;
    closer->end = log_start(log);
    closer->first_index = log_start(log).index;
    closer->room_bytes = cap_room_for_batches(closer->cap);
    /* Pages that stay unused cost nothing, but growing step by step scatters the heap. */
    buffer_room(&closer->notes, BATCH_CLOSER_MOST_READINGS * sizeof(struct note));
}

static size_t note_count(const struct batch_closer *closer)
{
    return closer->notes.size / sizeof(struct note);
}

static struct note *note_at(const struct batch_closer *closer, size_t place)
{
    return (struct note *)(void *)closer->notes.data + place;
}

bool batch_closer_has_packed(const struct batch_closer *closer, const struct log *log,
                             uint64_t index)
{
    if (log != closer->log || index - closer->first_index >= note_count(closer))
        return false;
    return !note_at(closer, (size_t)(index - closer->first_index))->segment;
}

/* Reads the next record, and describes its kind. One that cannot be decoded counts as a gap. */
static enum log_result read_reading(struct batch_closer *closer, struct step *step,
                                    struct message *reading)
{
    uint64_t seq = 0;
    enum log_result result =
        log_read(&step->reader, closer->log, &step->record, &seq, &step->error);
    if (step->effort_left)
        step->effort_left--;
    if (result != LOG_RECORD)
        return result;
    if (!record_decode(buffer_span(&step->record), reading))
        return LOG_GAP;
    reading->seq = seq;
    reading->body = message_line(reading);
    batch_describe_kind(&step->kind, reading);
    if (!step->kind.failed)
        return LOG_RECORD;
    error_set(&step->error, ERROR_SYSTEM, "out of memory");
    return LOG_FAILED;
}

static void count_damage(struct batch_closer *closer, uint64_t count)
{
    report("spool: %" PRIu64 " messages in %s are lost to damage", count, closer->log->name);
    counters_add(closer->counters, COUNT_DAMAGED, count);
}

/* Takes the room that the last reading needs in a batch. Returns false if there was too little. */
static bool take_room(uint64_t *room_bytes, const struct step *step)
{
    uint64_t size_bytes = SEGMENT_RECORD_HEAD_BYTES + step->record.size + CAP_BATCH_GROWTH_BYTES;
    bool has_fitted = size_bytes <= *room_bytes;
    *room_bytes = has_fitted ? *room_bytes - size_bytes : 0;
    return has_fitted;
}

/* Returns false if the disk fails. */
static bool note_next(struct batch_closer *closer, struct step *step)
{
    struct message reading;
    enum log_result result = read_reading(closer, step, &reading);
    if (result == LOG_FAILED)
        return false;
    /* Damage gets a pass of its own, so that the notes have no gaps. */
    if (result == LOG_GAP && !note_count(closer)) {
        count_damage(closer, step->reader.position.index - closer->end.index);
        closer->end = step->reader.position;
    }
    if (result == LOG_GAP || result == LOG_END ||
        (!take_room(&closer->room_bytes, step) && note_count(closer))) {
        closer->is_packing = true;
        return true;
    }

    closer->end = step->reader.position;
    struct log_position place = log_reader_place(closer->end, step->record.size);
    const struct note note = {
        .kind = binary_crc32(0, buffer_span(&step->kind)),
        .segment = result == LOG_RECORD ? place.segment : 0,
        .offset = place.offset,
    };
    buffer_add(&closer->notes, (struct span){(const char *)&note, sizeof note});
    closer->is_packing = note_count(closer) == BATCH_CLOSER_MOST_READINGS;
    if (closer->notes.failed)
        return FAIL_MEMORY(&step->error);
    return true;
}

/* Returns LOG_RECORD, LOG_FAILED, or LOG_GAP if it has been cancelled or damaged since. */
static enum log_result read_noted(struct batch_closer *closer, struct step *step, size_t place,
                                  struct message *reading)
{
    struct note *note = note_at(closer, place);
    const struct log_position position = {
        .index = closer->first_index + place, .segment = note->segment, .offset = note->offset};
    if (step->reader.position.index != position.index) {
        log_reader_rest(&step->reader);
        step->reader = log_reader_at(position);
    }
    enum log_result result = read_reading(closer, step, reading);
    if (result == LOG_RECORD || result == LOG_FAILED)
        return result;
    if (result != LOG_TOMBSTONE)
        count_damage(closer, 1);
    note->segment = 0;
    return LOG_GAP;
}

/* Packs the readings that are of the same kind as the next one, as far as they fit one batch. */
static bool pack(struct batch_closer *closer, struct step *step, struct batch_packer *packer,
                 struct buffer *kind, size_t most_bytes)
{
    uint32_t checksum = note_at(closer, closer->next_note)->kind;
    /* New messages may have taken some of the room since the pass began. */
    uint64_t room_bytes = cap_room_for_batches(closer->cap);
    for (size_t place = closer->next_note; place < note_count(closer); place++) {
        const struct note *note = note_at(closer, place);
        if (!note->segment || note->kind != checksum)
            continue;
        struct message reading;
        enum log_result result = read_noted(closer, step, place, &reading);
        if (result == LOG_FAILED)
            return false;
        if (result == LOG_GAP)
            continue;
        if (!take_room(&room_bytes, step) && packer->count)
            break;
        if (!packer->count)
            buffer_add(kind, buffer_span(&step->kind));
        else if (!span_equals(buffer_span(kind), buffer_span(&step->kind)))
            break;
        if (!batch_packer_add(packer, &reading, most_bytes))
            break;
    }
    return true;
}

/* The readings that were packed are the first so many that have the next one's checksum. */
static void mark_packed(struct batch_closer *closer, unsigned count)
{
    uint32_t checksum = note_at(closer, closer->next_note)->kind;
    closer->packed_count += count;
    for (struct note *note = note_at(closer, closer->next_note); count; note++) {
        if (note->segment && note->kind == checksum) {
            note->segment = 0;
            count--;
        }
    }
}

/* A lane that cannot be opened must not hold up the batches of the others. */
static enum lane_class choose_class(const struct batch_closer *closer, const struct message *batch)
{
    enum lane_class kind = lane_class_for(batch);
    return lanes_log_at(closer->lanes, lane_log_number(batch, kind))->open_errno ? LANE_RETRY
                                                                                 : kind;
}

static bool store(struct batch_closer *closer, const struct batch_packer *packer,
                  const struct buffer *kind, struct error *error)
{
    struct message batch;
    if (kind->failed || !record_decode(buffer_span(kind), &batch) ||
        !batch_packer_finish(packer, &batch))
        return FAIL_MEMORY(error);
    if (!cap_add_batch(closer->cap, &batch, choose_class(closer, &batch), error))
        return false;
    counters_add(closer->counters, COUNT_FURTHER_READINGS, tally_further_readings(&batch));
    mark_packed(closer, packer->count);
    return true;
}

static bool close_next_batch(struct batch_closer *closer, struct step *step, size_t most_bytes)
{
    struct batch_packer packer = {0};
    struct buffer kind = {0};
    bool is_closed = pack(closer, step, &packer, &kind, most_bytes);
    if (is_closed && packer.count)
        is_closed = store(closer, &packer, &kind, &step->error);
    buffer_free(&kind);
    batch_packer_free(&packer);
    return is_closed;
}

static enum closer_result close_batches(struct batch_closer *closer, struct step *step,
                                        size_t most_bytes)
{
    bool is_going = true;
    lanes_begin(closer->lanes);
    while (is_going && step->effort_left && closer->next_note < note_count(closer)) {
        if (note_at(closer, closer->next_note)->segment)
            is_going = close_next_batch(closer, step, most_bytes);
        else
            closer->next_note++;
    }
    /* It is not known which batches a failed commit has lost, so the pass has to start again. */
    if (!lanes_commit(closer->lanes, &step->error)) {
        end_pass(closer);
        return CLOSER_STALLED;
    }
    if (!is_going)
        return CLOSER_STALLED;
    return closer->next_note < note_count(closer) ? CLOSER_BUSY : CLOSER_DONE;
}

static enum closer_result work(struct batch_closer *closer, struct step *step, size_t most_bytes)
{
    while (!closer->is_packing && step->effort_left) {
        if (!note_next(closer, step)) {
            end_pass(closer);
            return CLOSER_STALLED;
        }
    }
    return closer->is_packing ? close_batches(closer, step, most_bytes) : CLOSER_BUSY;
}

enum closer_result batch_closer_step(struct batch_closer *closer, size_t effort, size_t most_bytes)
{
    struct step step = {.reader = log_reader_at(closer->end), .effort_left = effort};
    enum closer_result result = work(closer, &step, most_bytes);
    log_reader_rest(&step.reader);
    buffer_free(&step.record);
    buffer_free(&step.kind);

    if (result == CLOSER_STALLED && step.error.kind != ERROR_SPOOL_FULL)
        lanes_add_trouble(closer->lanes, &step.error);
    if (result == CLOSER_DONE) {
        log_release(closer->log, closer->end, true);
        lanes_save(closer->lanes);
        end_pass(closer);
    }
    return result;
}
