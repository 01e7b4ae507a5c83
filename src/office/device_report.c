#include "office/device_report.h"

#include "base/units.h"

#include <string.h>

#define ID_MARK "<id>"
#define MAX_REPORT_BYTES MIB

/* Finds the id in a key that has the form of the template. */
static bool match_template(const char *template, struct span key, struct span *id)
{
    const char *mark = strstr(template, ID_MARK);
    if (!mark)
        return false;
    struct span before = {template, (size_t)(mark - template)};
    struct span after = span_of(mark + strlen(ID_MARK));
    if (key.size <= before.size + after.size)
        return false;
    *id = (struct span){key.data + before.size, key.size - before.size - after.size};
    return span_equals(span_at_most(key, before.size), before) &&
           span_equals(span_after(key, key.size - after.size), after);
}

static bool match_health_key(const struct config *config, struct span key, struct span *id)
{
    for (const struct schedule *each = config->schedules; each; each = each->next)
        if (each->sends_status && match_template(each->key_template, key, id))
            return true;
    return match_template(ID_MARK HEALTH_KEY_SUFFIX, key, id);
}

/* The broker checks a device's routing key, but not its app_id. So that counts only if the key
 * starts with it, or if all devices have one key for their results. */
static struct span device_of(const struct config *config, const struct delivery *delivery,
                             bool is_health)
{
    const char *results = config->commands.results_key_template;
    struct span key = delivery->key;
    struct span id;
    if (is_health ? match_health_key(config, key, &id) : match_template(results, key, &id))
        return id;
    id = delivery->app_id;
    bool is_under_id = span_equals(span_at_most(key, id.size), id) &&
                       (key.size == id.size || key.data[id.size] == '.');
    if (id.size && (is_under_id || (!is_health && span_is(key, results))))
        return id;
    const char *last_dot = memrchr(key.data, '.', key.size);
    return last_dot ? span_at_most(key, (size_t)(last_dot - key.data)) : key;
}

static void replace(struct buffer *buffer, struct span text)
{
    buffer_clear(buffer);
    buffer_add(buffer, text);
}

static void begin_delivery(void *owner, const struct delivery *delivery)
{
    struct report_collector *collector = owner;
    struct device_report *report = &collector->report;
    report->is_health = span_is(delivery->type, HEALTH_TYPE);
    collector->is_report = (report->is_health || span_is(delivery->type, RESULT_TYPE)) &&
                           delivery->key.size && delivery->body_size <= MAX_REPORT_BYTES &&
                           !report_collector_has_failed(collector);
    if (!collector->is_report)
        return;
    report->is_compressed = span_is(delivery->content_encoding, "gzip");
    report->stamp = (struct report_stamp){.offset = delivery->stream_offset,
                                          .accepted_ms = delivery->accepted_ms};
    replace(&report->device, device_of(collector->config, delivery, report->is_health));
    replace(&report->id, delivery->id);
    replace(&report->correlation_id, delivery->correlation_id);
    buffer_clear(&report->body);
}

static void add_body(void *owner, struct span part)
{
    struct report_collector *collector = owner;
    if (collector->is_report)
        buffer_add(&collector->report.body, part);
}

static void end_delivery(void *owner)
{
    struct report_collector *collector = owner;
    const struct device_report *report = &collector->report;
    if (!collector->is_report)
        return;
    if (report->device.failed || report->id.failed || report->correlation_id.failed ||
        report->body.failed)
        error_set(&collector->error, ERROR_SYSTEM, "out of memory");
    else if (collector->take(collector->owner, report, &collector->error))
        collector->error.kind = ERROR_NONE;
}

struct consumer_callbacks report_collector_callbacks(struct report_collector *collector)
{
    return (struct consumer_callbacks){
        .owner = collector,
        .begin_delivery = begin_delivery,
        .add_body = add_body,
        .end_delivery = end_delivery,
    };
}

bool report_collector_has_failed(const struct report_collector *collector)
{
    return collector->error.kind != ERROR_NONE;
}

void report_collector_free(struct report_collector *collector)
{
    buffer_free(&collector->report.device);
    buffer_free(&collector->report.id);
    buffer_free(&collector->report.correlation_id);
    buffer_free(&collector->report.body);
}
