#include "cli/wait.h"

#include "base/text.h"
#include "cli/answer_line.h"
#include "office/answer_tally.h"
#include "office/direct_command.h"
#include "platform/clock.h"
#include "runtime/print.h"
#include "runtime/report.h"

struct display {
    bool as_json;
    struct span id; /* of the command that the answers are about */
    bool shows_id;
    const char *note; /* on an answer that is easily taken for more than it says */
    struct answer_tally tally;
};

struct instant wait_now(void)
{
    return (struct instant){
        .boot = clock_boot_id(), .uptime_ms = clock_uptime_ms(), .wall_ms = clock_wall_ms()};
}

static bool print_id(void *owner, struct error *error)
{
    const struct display *display = owner;
    struct buffer text = {0};
    if (display->shows_id)
        buffer_printf(&text, "%.*s\n", SPAN_ARGS(display->id));
    return print_and_free(&text, error);
}

static bool print_answer(const struct display *display, const struct device_answer *answer,
                         int64_t time_ms, struct error *error)
{
    struct buffer text = {0};
    if (display->as_json) {
        answer_line_add_json(&text, answer, time_ms);
    } else {
        text_add_printable(&text, answer->device);
        buffer_add_text(&text, ": ");
        answer_line_add_outcome(&text, answer);
    }
    return print_and_free(&text, error);
}

static bool take_answer(void *owner, const struct device_answer *answer, bool is_own, bool *is_over,
                        struct error *error)
{
    struct display *display = owner;
    bool is_news;
    if (!answer_tally_take(&display->tally, answer, is_own, &is_news, error))
        return false;
    *is_over = display->tally.is_over;
    if (is_news && answer->is_duplicate)
        display->note = "a device that knows this id keeps the first body and time; to change "
                        "those, send a new id";
    if (is_news && span_is(answer->status, "remembered"))
        display->note = "a device that says remembered has no command with this id now, and "
                        "cancels one that comes later; check the id";
    return !is_news || print_answer(display, answer, clock_wall_ms(), error);
}

static bool print_no_answer(const struct display *display, struct span device, struct error *error)
{
    const struct device_answer none = {
        .device = device,
        .id = display->id,
        .type = display->tally.message->type,
        .status = span_of("unanswered"),
        .exit = -1,
        .attempts = -1,
    };
    return print_answer(display, &none, -1, error);
}

static bool conclude(const struct display *display, struct error *error)
{
    const struct answer_tally *tally = &display->tally;
    const char *note = display->note;
    for (size_t i = 0; i < name_table_count(&tally->devices); i++) {
        const struct tallied_device *device = name_table_at(&tally->devices, i);
        if (device->state == TALLY_HELD && tally->message->is_held)
            note = "the hold is stored, but its result has not come in time; ask tarry results";
        if (answer_tally_is_missing(tally, device) && !print_no_answer(display, device->id, error))
            return false;
    }
    if (note)
        report("note: %s", note);
    /* In JSON only a line like this can give the id. */
    if (!name_table_count(&tally->devices) && display->as_json &&
        !print_no_answer(display, (struct span){0}, error))
        return false;
    return answer_tally_verdict(tally, error);
}

static bool send_and_print(const struct options *options, struct direct_command command,
                           const struct device_list *list, struct error *error)
{
    const struct message *message = &command.message;
    struct display display = {
        .as_json = options->values[OPTION_JSON] != NULL,
        .id = message->cancels.size ? message->cancels : message->id,
        .shows_id = !options->values[OPTION_JSON] && !message->cancels.size,
    };
    command.owner = &display;
    command.take_confirm = print_id;
    command.take_answer = take_answer;
    bool is_done =
        answer_tally_open(&display.tally, command.config, message, command.wait_ms, list, error) &&
        direct_command_run(&command, error) && (!command.wait_ms || conclude(&display, error));
    answer_tally_free(&display.tally);
    return is_done;
}

bool wait_send(const struct options *options, const struct loaded *login, struct message message,
               struct error *error)
{
    const char *const *values = options->values;
    struct message_id id = message_make_id();
    if (!message.id.data)
        message.id = span_of(id.text);
    struct direct_command command = {
        .config = &login->config, .credentials = &login->credentials, .message = message};
    if (!cli_read_duration("--wait", values[OPTION_WAIT], &command.wait_ms, error))
        return false;
    if (!command.wait_ms && (values[OPTION_DEVICES] || values[OPTION_JSON]))
        return FAIL(error, ERROR_USAGE, "--devices and --json go with --wait");

    struct device_list list = {0};
    bool is_done =
        !values[OPTION_DEVICES] || device_list_load(&list, values[OPTION_DEVICES], error);
    if (is_done)
        is_done = send_and_print(options, command, values[OPTION_DEVICES] ? &list : NULL, error);
    device_list_free(&list);
    return is_done;
}
