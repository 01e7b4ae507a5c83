#include "commands/groups.h"

#include "message/message.h"
#include "runtime/report.h"
#include "store/whole_file.h"

#include <errno.h>

#define FILE_NAME "groups"

void groups_open(struct groups *groups, int folder)
{
    *groups = (struct groups){.folder = folder};
    if (whole_file_read_record(folder, FILE_NAME, &groups->names)) {
        buffer_drop_front(&groups->names, 1);
        return;
    }
    if (errno == ENOENT)
        return;
    struct error error;
    error_set_errno(&error, ERROR_IO, "cannot read the file " FILE_NAME);
    report("%s; the device is in no group until tarry setup is run again", error.text);
    buffer_clear(&groups->names);
}

void groups_close(struct groups *groups)
{
    buffer_free(&groups->names);
}

bool groups_include(const struct groups *groups, struct span key)
{
    return span_has_line(buffer_span(&groups->names), key);
}

bool groups_is_notice(const struct delivery *delivery)
{
    /* The default exchange reaches every queue, so whoever may use it is an administrator. */
    return delivery->is_by_default_exchange && span_is(delivery->type, GROUPS_TYPE) &&
           delivery->body_size <= MESSAGE_MAX_GROUPS_BYTES;
}

static bool store(const struct groups *groups, struct span names, struct error *error)
{
    struct buffer record = {0};
    /* A record may not be empty. */
    buffer_add_byte(&record, '\n');
    buffer_add(&record, names);
    whole_file_add_checksum(&record);
    bool is_stored = record.failed ? FAIL_MEMORY(error) : true;
    if (is_stored && !whole_file_write(groups->folder, FILE_NAME, buffer_span(&record), DISK_WRITE))
        is_stored = FAIL_ERRNO(error, ERROR_IO, "cannot store the device's groups");
    buffer_free(&record);
    return is_stored;
}

bool groups_replace(struct groups *groups, struct span names)
{
    /* After a failure the file may have either list. */
    if (span_equals(names, buffer_span(&groups->names)) && !trouble_log_current(&groups->troubles))
        return true;
    struct error error;
    if (!store(groups, names, &error)) {
        trouble_log_add(&groups->troubles, &error);
        return false;
    }
    trouble_log_end(&groups->troubles);
    buffer_clear(&groups->names);
    buffer_add(&groups->names, names);
    report("tarry setup has changed the device's groups");
    return !groups->names.failed;
}
