/* Measures the drop folder, and finds the files whose turns are next. A folder that the first
 * release has filled has a file for each send, so a survey can be made in steps, and it keeps only
 * a small share of the names. */
#ifndef TARRY_DROP_DROP_SURVEY_H
#define TARRY_DROP_DROP_SURVEY_H

#include "base/buffer.h"
#include "drop/drop_file.h"
#include "platform/disk.h"

enum {
    DROP_ENTRIES_IN_A_STEP = 4096,
};

/* What a sender has to know of the folder. */
struct drop_tally {
    uint64_t entry_count;
    uint64_t size_bytes;
    uint64_t used_bytes;     /* of the disk, which gives out whole blocks */
    uint64_t finished_bytes; /* the size without drafts, and whatever else is there */
    uint64_t largest_bytes;
    uint64_t message_count; /* that are not yet imported */
    uint64_t last_turn;
    uint64_t newest_turns[DROP_MERGE_WIDTH]; /* the first turns of the newest files, in any order */
    struct drop_file own;                    /* this user's newest file, or zeroed */
};

/* Returns how much of the disk a file of that size takes, at the least. */
uint64_t drop_used_bytes(uint64_t size_bytes);
/* These keep a tally up to date, for a finished file of that size that has come or gone. */
void drop_tally_add(struct drop_tally *tally, const struct drop_file *file, uint64_t size_bytes);
void drop_tally_subtract(struct drop_tally *tally, uint64_t size_bytes);
/* Whether this user's newest file is among those whose turns may still grow. */
bool drop_tally_own_is_recent(const struct drop_tally *tally);

/* A zeroed survey is ready to start, and so is one that has ended. */
struct drop_survey {
    /* The caller may set these before a start. */
    const struct drop_file *after; /* up to this file, none is named and no message is counted */
    bool removes_stale;            /* what senders that died have left, and what has no turn */

    struct drop_tally tally;
    bool has_more_files; /* than it has named */

    int folder;
    uid_t user;
    struct disk_listing *listing; /* NULL unless the survey is under way */
    struct buffer files;
    size_t files_wanted;
};

/* Takes a bounded step, and starts the survey unless it is under way. `folder` may be -1. */
bool drop_survey_step(struct drop_survey *survey, int folder, struct error *error);
bool drop_survey_is_under_way(const struct drop_survey *survey);
/* Makes a whole survey. */
bool drop_survey_run(struct drop_survey *survey, int folder, struct error *error);
/* After its end, these give the files whose turns are next, in order. */
size_t drop_survey_file_count(const struct drop_survey *survey);
const struct drop_file *drop_survey_file(const struct drop_survey *survey, size_t place);
/* Frees the names. The tally stays. */
void drop_survey_free(struct drop_survey *survey);

#endif
