#include "schedule/sampler.h"

#include "base/units.h"
#include "config/schedules.h"
#include "runtime/report.h"

#include <stdio.h>

_Static_assert(CONFIG_MAX_FIELDS <= 64, "a uint64_t has a bit for each field");

static bool is_recurring(const struct sampler *sampler)
{
    return TARRY_WITH_RECURRING && sampler->schedule->command;
}

uint64_t sampler_sent_count(const struct sampler *sampler)
{
    return sampler->sent_count + sampler->recurring.run_count;
}

uint64_t sampler_missed_count(const struct sampler *sampler)
{
    return sampler->timetable.missed_count + sampler->busy_count + sampler->recurring.missed_count;
}

const struct error *sampler_trouble(const struct sampler *sampler)
{
    return trouble_log_current(&sampler->troubles);
}

int64_t sampler_next_run_ms(const struct sampler *sampler, struct instant now)
{
    if (!is_recurring(sampler))
        return timetable_remaining_ms(&sampler->timetable, sampler->schedule, now);
    if (!sampler->recurring.due_ms)
        return -1;
    return sampler->recurring.due_ms > now.wall_ms ? sampler->recurring.due_ms - now.wall_ms : 0;
}

bool sampler_keeps_time(const struct sampler *sampler)
{
    return sampler->schedule->at.count || is_recurring(sampler);
}

int64_t sampler_due_ms(const struct sampler *sampler)
{
    return is_recurring(sampler) ? sampler->recurring.due_ms : sampler->timetable.due_ms;
}

void sampler_resume(struct sampler *sampler, int64_t saved_ms, int64_t now_ms)
{
    if (is_recurring(sampler)) {
        recurring_start(&sampler->recurring, sampler->schedule, saved_ms, now_ms);
    } else if (saved_ms && saved_ms <= now_ms) {
        timetable_count_missed(&sampler->timetable, sampler->schedule, saved_ms, now_ms);
        report("schedule %s: it has missed its run at %s", sampler->schedule->name,
               units_format_time(saved_ms).text);
    }
}

struct sampler *sampler_new(struct config *config, const struct schedule *schedule,
                            struct reader_pool *pool)
{
    struct sampler *sampler = config_allocate(config, sizeof *sampler);
    sampler->schedule = schedule;
    sensor_open(&sampler->sensor, config, schedule, pool);
    return sampler;
}

struct sampler *sampler_move(const struct sampler *old, struct config *config)
{
    struct sampler *sampler = config_allocate(config, sizeof *sampler);
    *sampler = *old;
    sensor_move(&sampler->sensor, config);
    return sampler;
}

static bool has_same_source(const struct schedule *old, const struct schedule *new)
{
    if (old->field_count != new->field_count || !old->stream != !new->stream ||
        !old->exec != !new->exec || old->baud != new->baud)
        return false;
    for (size_t i = 0; i < schedule_value_count(new); i++) {
        struct sensor_field before = schedule_field(old, i);
        struct sensor_field now = schedule_field(new, i);
        if (!span_is(span_of(before.name), now.name) || !span_is(span_of(before.path), now.path))
            return false;
    }
    return true;
}

void sampler_take_over(struct sampler *sampler, struct sampler *old, struct config *config)
{
    sampler->sent_count = old->sent_count;
    sampler->failed_count = old->failed_count;
    sampler->busy_count = old->busy_count;
    sampler->unchanged_count = old->unchanged_count;
    sampler->troubles = old->troubles;
    sampler->timetable = old->timetable;
    sampler->recurring = old->recurring;
    if (timetable_checksum(old->schedule) != timetable_checksum(sampler->schedule) ||
        is_recurring(old) != is_recurring(sampler)) {
        timetable_restart(&sampler->timetable);
        recurring_restart(&sampler->recurring);
    }
    if (is_recurring(sampler))
        return;
    if (!has_same_source(old->schedule, sampler->schedule)) {
        /* A run that is under way starts again, with the new source. */
        sampler->awaits_lock = old->awaits_lock || old->sensor.is_wanted;
        return;
    }

    sampler->logged_fields = old->logged_fields;
    sampler->awaits_lock = old->awaits_lock;
    sampler->claim = old->claim;
    sampler->started = old->started;
    sampler->sensor = old->sensor;
    sampler->deadband = old->deadband;
    sensor_move(&sampler->sensor, config);
    *old = (struct sampler){.next = old->next};
}

void sampler_close(struct sampler *sampler)
{
    sensor_close(&sampler->sensor);
    if (TARRY_WITH_DEADBAND)
        deadband_reset(&sampler->deadband);
    sampler->awaits_lock = false;
    sampler->schedule = NULL;
}

bool sampler_settle(struct sampler *sampler, struct locks *locks)
{
    if (sampler->awaits_lock || sensor_is_active(&sampler->sensor))
        return false;
    locks_release(locks, &sampler->claim);
    return true;
}

static bool add_to_spool(const struct sampler_services *services, struct message *message,
                         struct error *error)
{
    if (!config_admits(services->config, message, error))
        return false;
    spool_begin(services->spool);
    bool is_added = spool_accept(services->spool, message, error);
    return spool_commit(services->spool, error) && is_added;
}

static bool store(const struct sampler *sampler, const struct sampler_services *services,
                  const struct reading *reading, struct error *error)
{
    struct buffer line = {0};
    struct buffer columns = {0};
    struct message_id id = message_make_id();
    struct message message = schedule_message(sampler->schedule);
    message.id = span_of(id.text);
    message.body = reading->fields[0].value;
    message.accepted = timekeeper_now(services->timekeeper);
    if (TARRY_WITH_FORMATS && message.format != LINE_RAW) {
        reading_line_write(reading, message.format, &line, &columns);
        message.body = buffer_span(&line);
        message.columns = buffer_span(&columns);
    }
    /* This becomes the time in the line, which a field that hangs must not shift. */
    if (sampler->schedule->field_count)
        message.accepted = sampler->started;
    bool is_stored = line.failed || columns.failed ? FAIL_MEMORY(error)
                                                   : add_to_spool(services, &message, error);
    buffer_free(&line);
    buffer_free(&columns);
    return is_stored;
}

static bool send_reading(struct sampler *sampler, const struct sampler_services *services,
                         const struct reading_field *fields, struct error *error)
{
    const struct schedule *schedule = sampler->schedule;
    const struct reading reading = {
        .schedule = schedule->name,
        .device = services->config->id,
        .fields = fields,
        .field_count = schedule_value_count(schedule),
    };
    struct instant now = timekeeper_now(services->timekeeper);
    bool has_deadband = TARRY_WITH_DEADBAND && schedule->deadband;
    if (has_deadband && !deadband_lets_pass(&sampler->deadband, schedule, &reading, now.uptime_ms,
                                            sampler_next_run_ms(sampler, now))) {
        sampler->unchanged_count++;
        return true;
    }
    if (!store(sampler, services, &reading, error))
        return false;
    sampler->sent_count++;
    if (has_deadband)
        deadband_note_sent(&sampler->deadband, &reading, now.uptime_ms);
    else if (TARRY_WITH_DEADBAND)
        deadband_reset(&sampler->deadband);
    return true;
}

static void note_failure(struct sampler *sampler, const struct error *error)
{
    char subject[MESSAGE_MAX_NAME_BYTES + 16];
    snprintf(subject, sizeof subject, "schedule %s", sampler->schedule->name);
    trouble_log_add_first(&sampler->troubles, subject, error);
    sampler->failed_count++;
}

static void note_success(struct sampler *sampler)
{
    sampler->logged_fields = 0;
    if (trouble_log_end(&sampler->troubles))
        report("schedule %s: it works again", sampler->schedule->name);
}

/* Each field is logged once in an outage. `summary` has the cause of the first one that has failed
 * in this run, and then the names of the others. */
static void note_failed_field(struct sampler *sampler, size_t index, const struct error *error,
                              struct error *summary)
{
    const char *name = sampler->schedule->fields[index].name;
    const struct error earlier = *summary;
    if (earlier.kind == ERROR_NONE)
        error_set(summary, error->kind, "field %s: %s", name, error->text);
    else
        error_set(summary, earlier.kind, "%s; also field %s", earlier.text, name);

    /* The first failure of an outage is logged by note_failure(). */
    bool is_first = earlier.kind == ERROR_NONE && !sampler_trouble(sampler);
    if (!is_first && !(sampler->logged_fields >> index & 1))
        report("schedule %s: field %s: %s", sampler->schedule->name, name, error->text);
    sampler->logged_fields |= UINT64_C(1) << index;
}

static void take_reading(struct sampler *sampler, const struct sampler_services *services)
{
    const struct schedule *schedule = sampler->schedule;
    struct reading_field fields[CONFIG_MAX_FIELDS];
    struct error trouble = {.kind = ERROR_NONE};
    struct error error;
    /* A program that prints nothing has nothing to report, such as no change. */
    bool has_value = false;
    for (size_t i = 0; i < schedule_value_count(schedule); i++) {
        struct span value;
        fields[i] = (struct reading_field){.name = schedule_field(schedule, i).name};
        if (sensor_value(&sampler->sensor, schedule, i, services->config->spool.max_message_bytes,
                         &value, &error)) {
            fields[i].value = value;
            has_value = value.size > 0;
        } else if (TARRY_WITH_FORMATS && schedule->field_count) {
            note_failed_field(sampler, i, &error, &trouble);
        } else {
            trouble = error;
        }
    }
    if (has_value && !send_reading(sampler, services, fields, &error))
        note_failure(sampler, &error);
    else if (trouble.kind != ERROR_NONE)
        note_failure(sampler, &trouble);
    else
        note_success(sampler);
}

static void send_status(struct sampler *sampler, const struct sampler_services *services)
{
    struct buffer status = {0};
    struct error error;
    services->status.describe(services->status.context, &status);
    const struct reading_field field = {.value = buffer_span(&status)};
    if (status.failed ? FAIL_MEMORY(&error) : send_reading(sampler, services, &field, &error))
        note_success(sampler);
    else
        note_failure(sampler, &error);
    buffer_free(&status);
}

static void start_run(struct sampler *sampler, const struct sampler_services *services)
{
    struct error error;
    sampler->awaits_lock = false;
    sampler->started = timekeeper_now(services->timekeeper);
    if (sampler->schedule->sends_status) {
        send_status(sampler, services);
    } else if (!sensor_start(&sampler->sensor, sampler->schedule, &error)) {
        note_failure(sampler, &error);
        sampler_settle(sampler, services->locks);
    }
}

void sampler_step(struct sampler *sampler, const struct sampler_services *services)
{
    if (is_recurring(sampler)) {
        recurring_step(&sampler->recurring, sampler->schedule, services->config->id,
                       services->timekeeper, services->commands);
        return;
    }
    bool is_due = timetable_take(&sampler->timetable, sampler->schedule,
                                 timekeeper_now(services->timekeeper));
    if (sensor_step(&sampler->sensor, services->config->spool.max_message_bytes, is_due)) {
        take_reading(sampler, services);
        sensor_finish(&sampler->sensor);
    }
    sampler_settle(sampler, services->locks);

    bool is_busy =
        sampler->awaits_lock || sampler->claim.ticket || sensor_is_busy(&sampler->sensor);
    if (is_due && is_busy)
        sampler->busy_count++;
    else if (is_due)
        sampler->awaits_lock = true;
    if (sampler->awaits_lock &&
        locks_acquire(services->locks, &sampler->claim, sampler->schedule->lock))
        start_run(sampler, services);
}

void sampler_watch(const struct sampler *sampler, const struct locks *locks, struct poller *poller)
{
    const struct timetable *timetable = &sampler->timetable;
    if (is_recurring(sampler)) {
        recurring_watch(&sampler->recurring, poller);
        return;
    }
    sensor_watch(&sampler->sensor, poller);
    if (sampler->awaits_lock && locks_is_granted(locks, &sampler->claim))
        poller_wake_by(poller, 0);
    if (timetable->is_by_wall_clock)
        poller_wake_by_wall(poller, timetable->due_ms);
    else if (sampler->schedule->every_ms)
        poller_wake_by(poller, timetable->due_ms);
}
