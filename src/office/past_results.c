#include "office/past_results.h"

#include "delay/topology.h"
#include "office/name_table.h"

struct found_answer {
    struct span name; /* the device and the message's id */
    struct report_stamp stamp;
    size_t device_size;
    struct buffer body;
};

/* A command on one device. */
struct ended_command {
    struct span name;
    int64_t offset; /* of its latest result */
};

struct search {
    const struct results_request *request;
    struct name_table wanted_devices; /* of struct span; used only with a list */
    struct name_table answers;
    struct name_table ended;
    struct buffer name;
};

/* A NUL keeps a device from spelling another's names, since no id has one. */
static struct span name_of(struct search *search, struct span device, struct span id)
{
    buffer_clear(&search->name);
    buffer_add(&search->name, device);
    buffer_add_byte(&search->name, '\0');
    buffer_add(&search->name, id);
    return buffer_span(&search->name);
}

static bool matches_key(const char *key, struct span device)
{
    char *keys[] = {(char *)key, NULL};
    const struct destination topic = {.type = EXCHANGE_TOPIC};
    return !key ||
           topology_takes_key(&(struct topology){.destination = &topic, .keys = keys}, device);
}

static bool keep(struct search *search, const struct device_report *report,
                 const struct device_answer *answer, struct error *error)
{
    /* An answer that is sent again has the same id. Without one, only its body tells. */
    struct span id = buffer_span(report->id.size ? &report->id : &report->body);
    struct found_answer *found =
        name_table_add(&search->answers, name_of(search, answer->device, id));
    if (!found || search->name.failed)
        return FAIL_MEMORY(error);
    if (found->device_size)
        return true;
    found->stamp = report->stamp;
    found->device_size = answer->device.size;
    buffer_add(&found->body, buffer_span(&report->body));
    if (found->body.failed)
        return FAIL_MEMORY(error);
    if (!device_answer_is_ending(answer))
        return true;

    struct ended_command *ended =
        name_table_add(&search->ended, name_of(search, answer->device, answer->id));
    if (!ended)
        return FAIL_MEMORY(error);
    ended->offset = report->stamp.offset;
    return true;
}

static bool take_report(void *owner, const struct device_report *report, struct error *error)
{
    struct search *search = owner;
    const struct results_request *request = search->request;
    struct span device = buffer_span(&report->device);
    if (report->is_health ||
        !(request->list ? name_table_find(&search->wanted_devices, device) != NULL
                        : matches_key(request->key, device)))
        return true;
    struct device_answer answer;
    bool is_taken = device_answer_read(&answer, device, buffer_span(&report->body), error);
    if (is_taken && (!request->id || span_is(answer.id, request->id)))
        is_taken = keep(search, report, &answer, error);
    device_answer_free(&answer);
    return is_taken;
}

static bool is_outdated(struct search *search, const struct found_answer *found,
                        const struct device_answer *answer)
{
    const struct ended_command *ended =
        name_table_find(&search->ended, name_of(search, answer->device, answer->id));
    return device_answer_is_pending(answer) && ended && ended->offset > found->stamp.offset;
}

static bool hand_over(struct search *search, struct history *history,
                      const struct found_answer *found, struct error *error)
{
    const struct results_request *request = search->request;
    struct device_answer answer;
    int64_t time_ms;
    bool is_done = device_answer_read(&answer, span_at_most(found->name, found->device_size),
                                      buffer_span(&found->body), error);
    if (is_done && !is_outdated(search, found, &answer))
        is_done = history_date(history, found->stamp, &time_ms, error) &&
                  request->take(request->owner, &answer, time_ms, error);
    device_answer_free(&answer);
    return is_done;
}

static bool choose_devices(struct search *search, struct error *error)
{
    const struct results_request *request = search->request;
    for (size_t i = 0; request->list && i < request->list->count; i++) {
        const struct listed_device *listed = &request->list->items[i];
        bool is_wanted = matches_key(request->key, span_of(listed->id)) ||
                         listed_device_has_key(listed, span_of(request->key));
        if (is_wanted && !name_table_add(&search->wanted_devices, span_of(listed->id)))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool past_results_find(const struct config *config, struct history *history,
                       const struct results_request *request, struct error *error)
{
    struct search search = {
        .request = request,
        .wanted_devices = {.record_bytes = sizeof(struct span)},
        .answers = {.record_bytes = sizeof(struct found_answer)},
        .ended = {.record_bytes = sizeof(struct ended_command)},
    };
    struct report_collector collector = {.config = config, .take = take_report, .owner = &search};
    bool is_done = choose_devices(&search, error) &&
                   history_read(history, request->since_ms, &collector, error);
    for (size_t i = 0; i < name_table_count(&search.answers); i++) {
        struct found_answer *found = name_table_at(&search.answers, i);
        is_done = is_done && hand_over(&search, history, found, error);
        buffer_free(&found->body);
    }
    report_collector_free(&collector);
    name_table_free(&search.wanted_devices);
    name_table_free(&search.answers);
    name_table_free(&search.ended);
    buffer_free(&search.name);
    return is_done;
}
