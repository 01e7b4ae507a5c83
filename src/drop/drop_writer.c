#include "drop/drop_writer.h"

#include "base/units.h"
#include "platform/folder.h"
#include "platform/random.h"
#include "spool/size_limits.h"

#include <errno.h>
#include <stdio.h>

enum {
    LEAST_FILE_BYTES = 4 * KIB,
    MOST_FILE_BYTES = 512 * KIB,
};

struct writer {
    const struct state_dir *state;
    const struct config *config;
    const struct drop_group *group;
    uint64_t group_bytes; /* at the most */
    uint64_t max_size_bytes;
    struct drop_tally *tally;
    bool has_tally;
};

/* A file's room comes back only when all of it is imported, so the files that are imported together
 * have to fit the spool's reserve. */
static uint64_t file_limit_bytes(const struct writer *writer)
{
    uint64_t size_bytes = spool_reserve_bytes(writer->max_size_bytes) / DROP_MERGE_WIDTH;
    if (size_bytes < LEAST_FILE_BYTES)
        return LEAST_FILE_BYTES;
    return size_bytes < MOST_FILE_BYTES ? size_bytes : MOST_FILE_BYTES;
}

static bool measure(struct writer *writer, struct error *error)
{
    struct drop_survey survey = {0};
    writer->has_tally = drop_survey_run(&survey, writer->state->drop, error);
    *writer->tally = survey.tally;
    drop_survey_free(&survey);
    return writer->has_tally;
}

struct size_sum {
    int folder;
    uint64_t size_bytes;
};

static void add_file_size(void *context, const char *name)
{
    struct size_sum *lane = context;
    lane->size_bytes += disk_examine(lane->folder, name).size_bytes;
}

static void add_lane_size(void *context, const char *name)
{
    struct size_sum *spool = context;
    struct size_sum lane = {.folder = disk_open_folder(spool->folder, name)};
    if (lane.folder >= 0)
        disk_list(lane.folder, add_file_size, &lane);
    disk_close(&lane.folder);
    spool->size_bytes += lane.size_bytes;
}

/* `tally` is the folder as it would be with the group. */
static bool check_room(const struct writer *writer, const struct drop_tally *tally,
                       struct error *error)
{
    struct size_sum spool = {.folder = writer->state->spool};
    if (spool.folder >= 0)
        disk_list(spool.folder, add_lane_size, &spool);
    /* Importing a file takes its size once more, for a moment. */
    uint64_t import_bytes = spool.size_bytes + tally->size_bytes + tally->largest_bytes;
    if (spool.size_bytes + tally->used_bytes > spool_intake_limit(writer->max_size_bytes) ||
        import_bytes > spool_hard_limit(writer->max_size_bytes))
        return spool_refuse_as_full(writer->max_size_bytes, error);
    return true;
}

/* Makes `file`, of that size, the user's newest. It was `old_bytes` long, or 0 if it is new. */
static void note_growth(struct drop_tally *tally, const struct drop_file *file, uint64_t old_bytes,
                        uint64_t size_bytes)
{
    if (old_bytes)
        drop_tally_subtract(tally, old_bytes);
    drop_tally_add(tally, file, size_bytes);
    tally->own = *file;
}

static bool check_room_to_grow(const struct writer *writer, uint64_t old_bytes, struct error *error)
{
    struct drop_tally grown = *writer->tally;
    note_growth(&grown, &writer->tally->own, old_bytes, old_bytes + writer->group_bytes);
    return check_room(writer, &grown, error);
}

static uint64_t next_turn(const struct drop_tally *tally)
{
    /* A stranger's name must not be able to push the turn past its width. */
    return tally->last_turn < DROP_LAST_TURN ? tally->last_turn + 1 : DROP_LAST_TURN;
}

/* Adds the group to the file that is open as `fd` and is named `name`. Sets errno. */
static bool write_and_commit(struct writer *writer, int fd, const char *name, struct drop_file file)
{
    uint32_t old_bytes = file.end_offset;
    if (!drop_record_write_group(fd, &file, writer->group) || !disk_sync(fd))
        return false;
    uint32_t size_bytes = file.end_offset;
    if (size_bytes >= file_limit_bytes(writer))
        file.end_offset = 0;
    int folder = writer->state->drop;
    if (!drop_file_rename(folder, name, &file))
        return false;
    if (!disk_sync_folder(folder)) {
        /* The sender is told of a failure, so the group must not be sent. */
        int cause = errno;
        disk_rename(folder, file.name, name);
        errno = cause;
        return false;
    }
    note_growth(writer->tally, &file, old_bytes, size_bytes);
    writer->tally->message_count += writer->group->count;
    return true;
}

static bool fits_own_file(const struct writer *writer)
{
    const struct drop_tally *tally = writer->tally;
    return tally->own.end_offset && drop_tally_own_is_recent(tally) &&
           tally->own.end_offset + writer->group_bytes <= file_limit_bytes(writer) &&
           next_turn(tally) - tally->own.turn <= DROP_MAX_TURN_SPAN;
}

/* It fails without harm, for example if the agent has just imported the file. */
static bool add_to_own_file(struct writer *writer)
{
    int folder = writer->state->drop;
    const struct drop_file own = writer->tally->own;
    int fd = disk_open(folder, own.name, DISK_AMEND);
    /* Another user may have taken the name since the survey, and could then alter the group. */
    if (fd < 0 || disk_examine(fd, "").owner != disk_owner_of_new_files(folder)) {
        disk_close(&fd);
        return false;
    }
    struct drop_file grown = own;
    grown.turn_span = (uint32_t)(next_turn(writer->tally) - own.turn);
    bool is_added = write_and_commit(writer, fd, own.name, grown);
    if (!is_added)
        disk_truncate(fd, own.end_offset);
    disk_close(&fd);
    return is_added;
}

static bool fail_to_write(const struct writer *writer, struct error *error)
{
    return FAIL_ERRNO(error, ERROR_IO, "cannot write to the drop folder in %s",
                      writer->config->state_dir);
}

static bool fill_draft(struct writer *writer, int fd, const char *name, struct error *error)
{
    /* The empty draft gets its size at once, so senders without the lock see each other's claims.
     */
    if (fd < 0 || !disk_truncate(fd, writer->group_bytes))
        return fail_to_write(writer, error);
    bool has_room = writer->has_tally
                        ? check_room_to_grow(writer, 0, error)
                        : measure(writer, error) && check_room(writer, writer->tally, error);
    if (!has_room)
        return false;
    folder_hand_over(writer->state->drop, name);
    struct drop_file file = {.turn = next_turn(writer->tally)};
    random_fill(&file.salt, sizeof file.salt);
    return write_and_commit(writer, fd, name, file) || fail_to_write(writer, error);
}

static bool put_in_new_file(struct writer *writer, struct error *error)
{
    char name[32];
    snprintf(name, sizeof name, "%s.tmp", message_make_id().text);
    int fd = disk_open(writer->state->drop, name, DISK_WRITE_SHARED);
    bool is_put = fill_draft(writer, fd, name, error);
    disk_close(&fd);
    if (!is_put)
        disk_remove(writer->state->drop, name);
    return is_put;
}

static bool put_under_lock(struct writer *writer, struct error *error)
{
    if (!writer->has_tally && !measure(writer, error))
        return false;
    if (fits_own_file(writer)) {
        if (!check_room_to_grow(writer, writer->tally->own.end_offset, error))
            return false;
        if (add_to_own_file(writer))
            return true;
    }
    return put_in_new_file(writer, error);
}

bool drop_put(const struct state_dir *state, const struct config *config,
              const struct drop_group *group, struct drop_tally *known, struct error *error)
{
    struct drop_tally measured;
    struct writer writer = {
        .state = state,
        .config = config,
        .group = group,
        .group_bytes = drop_record_most_bytes(group),
        .max_size_bytes = (uint64_t)config->spool.max_size_bytes,
        .tally = known ? known : &measured,
        .has_tally = known != NULL,
    };
    if (2 * writer.group_bytes > spool_hard_limit(writer.max_size_bytes))
        return FAIL(error, ERROR_BAD_DATA,
                    "with the agent down, a message has to be under half of max_size, which is %s",
                    units_format_size(config->spool.max_size_bytes).text);

    bool has_lock = disk_lock(state->drop, known ? 0 : DROP_LOCK_PATIENCE_MS);
    bool is_put = has_lock ? put_under_lock(&writer, error) : put_in_new_file(&writer, error);
    if (has_lock)
        disk_unlock(state->drop);
    return is_put;
}
