#include "drop/import_step.h"

#include "drop/drop_record.h"
#include "runtime/report.h"

#include <errno.h>

enum {
    /* Effort is measured in bytes read. Records and files count as that many more. */
    EFFORT_IN_A_TURN = 512 * 1024,
    RECORD_EFFORT = 256,
    FILE_EFFORT = 8192,
};

struct step {
    const struct import_services *services;
    struct read_fault *read_fault;
    uint64_t effort;
    struct buffer record;
};

static bool import_message(const struct import_services *services, struct message *message,
                           struct error *error)
{
    config_default_key(services->config, message);
    if (spool_import(services->spool, message, error))
        return true;
    if (error->kind != ERROR_BAD_DATA)
        return false;
    report("drop folder: %s, and is dropped", error->text);
    counters_add(services->counters, COUNT_OVERFLOW, 1);
    return true;
}

static bool take_record(struct step *step, struct import_entry *entry,
                        const struct segment_search *found, struct error *error)
{
    struct message message;
    if (found->is_tombstone) {
        counters_add(step->services->counters, COUNT_CANCELLED, 1);
        entry->taken_count++;
    } else if (drop_record_decode(buffer_span(&step->record), found, &message)) {
        if (!import_message(step->services, &message, error))
            return false;
        entry->taken_count++;
    }
    return true;
}

static bool take_records(struct step *step, struct import_entry *entry,
                         struct segment_search *search, uint64_t last_turn, struct error *error)
{
    struct import_place *reached = &entry->reached;
    while (step->effort < EFFORT_IN_A_TURN && reached->turn <= last_turn) {
        enum drop_record_result result = drop_record_read(search, &step->record);
        if (result == DROP_RECORD_FAILED) {
            read_fault_note(step->read_fault, entry->file.salt, step->services->folder);
            return FAIL_ERRNO(error, ERROR_IO, "cannot read a file");
        }
        if (result == DROP_RECORD_FOUND)
            reached->turn = drop_record_turn(&entry->file, search);
        if (result == DROP_RECORD_FOUND && reached->turn <= last_turn) {
            if (!take_record(step, entry, search, error))
                return false;
            segment_pass_record(search, step->record.size);
        }
        step->effort += RECORD_EFFORT + search->offset - reached->offset;
        /* A search through damage may read far ahead of where it ends. */
        if (result == DROP_RECORD_NOT_YET)
            step->effort = EFFORT_IN_A_TURN;
        reached->offset = search->offset;
        reached->index =
            result == DROP_RECORD_NONE_LEFT ? entry->file.count : (uint32_t)search->index;
        if (reached->index == entry->file.count)
            break;
    }
    return true;
}

/* Whether errno says that trying again to open the file would not help. */
static bool is_beyond_opening(const struct segment_search *search)
{
    /* A link, or a file that is kept from the agent, holds no message. */
    return errno == ELOOP || errno == EACCES || errno == ENXIO || segment_error_is_damage(search);
}

static enum import_result take_from_file(struct step *step, struct import_entry *entry,
                                         uint64_t last_turn, struct error *error)
{
    const struct import_services *services = step->services;
    int fd = disk_open(services->folder, entry->file.name, DISK_READ_FOREIGN);
    struct segment_search search = drop_record_search(&entry->file, fd, &services->config->spool);
    search.offset = entry->reached.offset;
    search.index = entry->reached.index;
    search.skip_unreadable = read_fault_is_damage(step->read_fault, entry->file.salt);
    if (fd >= 0) {
        step->effort += FILE_EFFORT;
        bool is_taken = take_records(step, entry, &search, last_turn, error);
        disk_close(&fd);
        return is_taken ? IMPORT_GOES_ON : IMPORT_FAILED;
    }
    if (errno == ENOENT)
        return IMPORT_NEEDS_SURVEY;
    if (!is_beyond_opening(&search)) {
        read_fault_note(step->read_fault, entry->file.salt, services->folder);
        error_set_errno(error, ERROR_IO, "cannot open %s", entry->file.name);
        return IMPORT_FAILED;
    }
    entry->reached.index = entry->file.count;
    /* If the next name is the same file's, that can be read only once this one is removed. */
    step->effort = EFFORT_IN_A_TURN;
    return IMPORT_GOES_ON;
}

enum import_result import_step_run(const struct import_services *services,
                                   struct import_queue *queue, struct read_fault *read_fault,
                                   struct error *error)
{
    struct step step = {.services = services, .read_fault = read_fault};
    enum import_result result = IMPORT_GOES_ON;
    spool_begin(services->spool);
    while (result == IMPORT_GOES_ON && step.effort < EFFORT_IN_A_TURN) {
        uint64_t last_turn;
        struct import_entry *entry = import_queue_next(queue, &last_turn);
        result = entry ? take_from_file(&step, entry, last_turn, error) : IMPORT_NEEDS_SURVEY;
    }
    buffer_free(&step.record);
    if (spool_commit(services->spool, error))
        return result;
    for (size_t i = queue->first; i < queue->count; i++)
        import_entry_rewind(&queue->entries[i]);
    return IMPORT_FAILED;
}
