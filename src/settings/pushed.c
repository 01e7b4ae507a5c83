#include "settings/pushed.h"

#include "base/fields.h"
#include "store/whole_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define KEY_PREFIX "key"

/* The record is kept twice, since its loss would take the device's password with it. */
#define FIRST_RECORD "pushed-a"
#define SECOND_RECORD "pushed-b"

/* These numbers are stored. A part's or a spare's number is added to the first three. */
enum tag {
    TAG_IN_FORCE = 1,
    TAG_NEWEST = 5,
    TAG_SPARES = 9,
    TAG_KEY_NUMBER = 12,
    TAG_NEWEST_KEY_NUMBER = 13,
    TAG_HAS_UNUSED_KEY = 14,
    TAG_LAST = 15,
    TAG_WAS_LAST_APPLIED = 16,
};

static struct pushed_file_name file_name(const char *prefix, int64_t number)
{
    struct pushed_file_name name;
    snprintf(name.text, sizeof name.text, "%s-%" PRId64, prefix, number);
    return name;
}

struct pushed_file_name pushed_part_file(enum push_part part, int64_t made_ms)
{
    return file_name(push_part_name(part), made_ms);
}

struct pushed_file_name pushed_key_file(uint32_t number)
{
    return file_name(KEY_PREFIX, number);
}

enum secret pushed_secret_of(enum push_part part)
{
    static const enum secret secrets[PUSH_PART_COUNT] = {
        [PUSH_CA] = SECRET_CA, [PUSH_CERT] = SECRET_CERT, [PUSH_PASSWORD] = SECRET_PASSWORD};
    return secrets[part];
}

bool pushed_has_any_in_force(const struct pushed *pushed)
{
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if (pushed->in_force[part].made_ms)
            return true;
    return false;
}

/* The record */

static void add_label(struct buffer *out, unsigned tag, const struct push_label *label)
{
    char text[sizeof label->id + 24];
    snprintf(text, sizeof text, "%" PRId64 " %s", label->made_ms, label->id);
    if (label->made_ms)
        fields_add_text(out, tag, span_of(text));
}

static void read_label(struct span text, struct push_label *label)
{
    if (span_to_number(span_cut(&text, ' '), &label->made_ms))
        snprintf(label->id, sizeof label->id, "%.*s", SPAN_ARGS(text));
}

static void encode(struct buffer *out, const struct pushed *pushed)
{
    for (unsigned part = 0; part < PUSH_PART_COUNT; part++) {
        add_label(out, TAG_IN_FORCE + part, &pushed->in_force[part]);
        fields_add_number(out, TAG_NEWEST + part, (uint64_t)pushed->newest_ms[part]);
    }
    for (unsigned place = 0; place < COUNT_OF(pushed->spares); place++)
        add_label(out, TAG_SPARES + place, &pushed->spares[place]);
    fields_add_number(out, TAG_KEY_NUMBER, pushed->key_number);
    fields_add_number(out, TAG_NEWEST_KEY_NUMBER, pushed->newest_key_number);
    fields_add_number(out, TAG_HAS_UNUSED_KEY, pushed->has_unused_key);
    add_label(out, TAG_LAST, &pushed->last);
    fields_add_number(out, TAG_WAS_LAST_APPLIED, pushed->was_last_applied);
    fields_add_end(out);
    whole_file_add_checksum(out);
}

static void decode(struct span record, struct pushed *pushed)
{
    struct fields fields;
    fields_read(&fields, record);
    for (unsigned part = 0; part < PUSH_PART_COUNT; part++) {
        read_label(fields.values[TAG_IN_FORCE + part], &pushed->in_force[part]);
        pushed->newest_ms[part] = fields_time_ms(&fields, TAG_NEWEST + part);
    }
    for (unsigned place = 0; place < COUNT_OF(pushed->spares); place++)
        read_label(fields.values[TAG_SPARES + place], &pushed->spares[place]);
    pushed->key_number = (uint32_t)fields_number(&fields, TAG_KEY_NUMBER, 4);
    pushed->newest_key_number = (uint32_t)fields_number(&fields, TAG_NEWEST_KEY_NUMBER, 4);
    pushed->has_unused_key = fields_number(&fields, TAG_HAS_UNUSED_KEY, 1);
    read_label(fields.values[TAG_LAST], &pushed->last);
    pushed->was_last_applied = fields_number(&fields, TAG_WAS_LAST_APPLIED, 1);
}

/* Returns an errno, or 0. */
static int load_record(struct pushed *pushed, int folder, const char *name)
{
    struct buffer record = {0};
    int cause = whole_file_read_record(folder, name, &record) ? 0 : errno;
    if (!cause)
        decode(buffer_span(&record), pushed);
    buffer_free(&record);
    return cause;
}

bool pushed_load(struct pushed *pushed, int folder, struct error *error)
{
    *pushed = (struct pushed){0};
    int first_cause = folder < 0 ? 0 : load_record(pushed, folder, FIRST_RECORD);
    if (!first_cause)
        return true;
    int second_cause = load_record(pushed, folder, SECOND_RECORD);
    if (!second_cause || (first_cause == ENOENT && second_cause == ENOENT))
        return true;
    errno = first_cause;
    return FAIL_ERRNO(error, ERROR_IO, "cannot read the record of what was pushed");
}

static bool write_record(const struct pushed *pushed, int folder, const char *name)
{
    struct buffer record = {0};
    encode(&record, pushed);
    errno = ENOMEM;
    bool is_written =
        !record.failed && whole_file_update(folder, name, buffer_span(&record), DISK_WRITE);
    buffer_free(&record);
    return is_written;
}

static bool fail_to_store(struct error *error)
{
    return FAIL_ERRNO(error, ERROR_IO, "cannot write to the state folder");
}

bool pushed_replace(struct pushed *pushed, const struct pushed *next, int folder,
                    struct error *error)
{
    if (!write_record(next, folder, FIRST_RECORD)) {
        fail_to_store(error);
        /* A write that has failed may have happened all the same. */
        write_record(pushed, folder, FIRST_RECORD);
        return false;
    }
    *pushed = *next;
    write_record(pushed, folder, SECOND_RECORD);
    return true;
}

/* The files */

struct sweep {
    const struct pushed *pushed;
    int folder;
};

static bool is_spare(const struct pushed *pushed, int64_t made_ms)
{
    for (size_t place = 0; place < COUNT_OF(pushed->spares); place++)
        if (pushed->spares[place].made_ms == made_ms)
            return true;
    return false;
}

static bool is_unused(const struct pushed *pushed, struct span name)
{
    struct span prefix = span_cut(&name, '-');
    int64_t number;
    if (!span_to_number(name, &number))
        return false;
    if (span_is(prefix, KEY_PREFIX))
        return number != pushed->key_number &&
               !(pushed->has_unused_key && number == pushed->newest_key_number);
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        if (span_is(prefix, push_part_name(part)))
            return number != pushed->in_force[part].made_ms &&
                   !(part == PUSH_PASSWORD && is_spare(pushed, number));
    return false;
}

static void remove_if_unused(void *context, const char *name)
{
    const struct sweep *sweep = context;
    if (is_unused(sweep->pushed, span_of(name)))
        disk_remove(sweep->folder, name);
}

static bool records_are_durable(const struct pushed *pushed, int folder)
{
    return write_record(pushed, folder, FIRST_RECORD) &&
           write_record(pushed, folder, SECOND_RECORD) && disk_sync_folder(folder);
}

void pushed_remove_unused(const struct pushed *pushed, int folder)
{
    /* After a failed write, a record on flash can still name other files than this one does. */
    if (!records_are_durable(pushed, folder))
        return;
    disk_list(folder, remove_if_unused, &(struct sweep){.pushed = pushed, .folder = folder});
    /* An old password or key should not come back with a power cut. */
    disk_sync_folder(folder);
}

static bool store_settings(int folder, const char *name, struct span text)
{
    /* A flipped bit could leave settings that still read well. The newline keeps them from being
     * empty. */
    struct buffer record = {0};
    buffer_add(&record, text);
    buffer_add_byte(&record, '\n');
    whole_file_add_checksum(&record);
    errno = ENOMEM;
    bool is_stored =
        !record.failed && whole_file_write(folder, name, buffer_span(&record), DISK_WRITE);
    buffer_free(&record);
    return is_stored;
}

bool pushed_store_parts(const struct push *push, int folder, struct error *error)
{
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++) {
        struct span contents = push->parts[part];
        struct pushed_file_name name = pushed_part_file(part, push->made_ms);
        if (!contents.data)
            continue;
        if (part == PUSH_SETTINGS ? !store_settings(folder, name.text, contents)
                                  : !whole_file_write(folder, name.text, contents, DISK_WRITE))
            return fail_to_store(error);
    }
    return true;
}

bool pushed_read_settings(const struct pushed *pushed, int folder, struct buffer *text,
                          struct error *error)
{
    int64_t made_ms = pushed->in_force[PUSH_SETTINGS].made_ms;
    if (!whole_file_read_record(folder, pushed_part_file(PUSH_SETTINGS, made_ms).text, text))
        return FAIL_ERRNO(error, ERROR_IO, "cannot read the pushed settings");
    return true;
}

/* The changes */

static void set_part(struct pushed *pushed, enum push_part part, struct push_label label,
                     int64_t made_ms)
{
    pushed->in_force[part] = label;
    pushed->newest_ms[part] = made_ms;
    if (part == PUSH_CERT && !label.made_ms)
        pushed->key_number = 0;
    for (size_t place = 0; part == PUSH_PASSWORD && place < COUNT_OF(pushed->spares); place++)
        if (pushed->spares[place].made_ms <= made_ms)
            pushed->spares[place] = (struct push_label){0};
}

/* The others move down, since the broker may already have one of them. */
static void insert_spare(struct pushed *pushed, size_t place, const struct push_label *label)
{
    size_t gap = place;
    while (gap < COUNT_OF(pushed->spares) - 1 && pushed->spares[gap].made_ms)
        gap++;
    for (; gap > place; gap--)
        pushed->spares[gap] = pushed->spares[gap - 1];
    pushed->spares[place] = *label;
}

void pushed_apply(struct pushed *pushed, const struct push *push, const struct push_label *label)
{
    pushed->last = *label;
    pushed->was_last_applied = true;
    if (push->is_spare) {
        insert_spare(pushed, 0, label);
        return;
    }
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++) {
        if (push->parts[part].data)
            set_part(pushed, part, *label, push->made_ms);
        else if (push->resets)
            set_part(pushed, part, (struct push_label){0}, push->made_ms);
    }
}

void pushed_note_trial(struct pushed *pushed, const struct push *push,
                       const struct push_label *label)
{
    pushed->last = *label;
    pushed->was_last_applied = false;
    if (push->parts[PUSH_PASSWORD].data && !is_spare(pushed, label->made_ms))
        insert_spare(pushed, 1, label);
}

void pushed_promote_spare(struct pushed *pushed, size_t place)
{
    set_part(pushed, PUSH_PASSWORD, pushed->spares[place], pushed->spares[place].made_ms);
}

void pushed_use_unused_key(struct pushed *pushed)
{
    pushed->key_number = pushed->newest_key_number;
    pushed->has_unused_key = false;
}

void pushed_add_key(struct pushed *pushed)
{
    pushed->newest_key_number++;
    pushed->has_unused_key = true;
}

void pushed_forget_spares(struct pushed *pushed)
{
    memset(pushed->spares, 0, sizeof pushed->spares);
}
