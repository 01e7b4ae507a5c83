/* What has been pushed to this device, as it lies in the settings folder. Each part of a push is a
 * file that never changes. One record says which of those are in force, and replacing that record
 * is the only step that changes anything. See docs/storage-format.md. */
#ifndef TARRY_SETTINGS_PUSHED_H
#define TARRY_SETTINGS_PUSHED_H

#include "config/secret_files.h"
#include "message/push.h"

/* Zeroed, it stands for no push. */
struct push_label {
    int64_t made_ms;
    char id[PUSH_MAX_ID_BYTES + 1];
};

/* Zeroed, it says that nothing has been pushed. */
struct pushed {
    struct push_label in_force[PUSH_PART_COUNT];
    /* When the push was made that last set or reset each part. An older one is refused. */
    int64_t newest_ms[PUSH_PART_COUNT];
    /* The first was pushed as a spare. The others were that earlier, or have been on trial. */
    struct push_label spares[CONFIG_MAX_SPARE_PASSWORDS];

    /* Keys that the device has made are numbered from 1. */
    uint32_t key_number;        /* of the pushed certificate's, or 0 for key_file */
    uint32_t newest_key_number; /* of the last that was made */
    bool has_unused_key;        /* that one waits for its certificate */

    /* The last push that was tried, so that its result can be told after a restart. */
    struct push_label last;
    bool was_last_applied;
};

struct pushed_file_name {
    char text[32];
};

struct pushed_file_name pushed_part_file(enum push_part part, int64_t made_ms);
struct pushed_file_name pushed_key_file(uint32_t number);
/* Returns the secret that a part other than the settings replaces. */
enum secret pushed_secret_of(enum push_part part);
bool pushed_has_any_in_force(const struct pushed *pushed);

/* `folder` may be -1. If it fails, `pushed` is zeroed. */
bool pushed_load(struct pushed *pushed, int folder, struct error *error);
/* Durably makes `next` the record, and copies it to `pushed`. If it fails, the old record stays. */
bool pushed_replace(struct pushed *pushed, const struct pushed *next, int folder,
                    struct error *error);
/* Removes the files of parts and keys that the record does not name. */
void pushed_remove_unused(const struct pushed *pushed, int folder);

/* Durably writes a file for each part of the push. That changes nothing that is in force. */
bool pushed_store_parts(const struct push *push, int folder, struct error *error);
bool pushed_read_settings(const struct pushed *pushed, int folder, struct buffer *text,
                          struct error *error);

/* These change only the structure. */

/* Puts the push's parts in force, or its password among the spares. */
void pushed_apply(struct pushed *pushed, const struct push *push, const struct push_label *label);
/* Notes that its trial begins. Its password becomes a spare at once, since the broker may already
 * have it, and the trial can fail for other reasons. */
void pushed_note_trial(struct pushed *pushed, const struct push *push,
                       const struct push_label *label);
/* Puts in force the spare password at that place. */
void pushed_promote_spare(struct pushed *pushed, size_t place);
/* Makes the unused key that of the pushed certificate. */
void pushed_use_unused_key(struct pushed *pushed);
/* Numbers a new key, which takes the place of any unused one. */
void pushed_add_key(struct pushed *pushed);
void pushed_forget_spares(struct pushed *pushed);

#endif
