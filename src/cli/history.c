/* tarry fleet and tarry results, which both answer from the history. */
#include "cli/cli.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/answer_line.h"
#include "cli/fleet_output.h"
#include "office/past_results.h"
#include "runtime/print.h"
#include "runtime/report.h"

struct question {
    const struct options *options;
    const struct config *config;
    const struct device_list *list; /* NULL without --devices */
    int64_t since_ms;
    int64_t silent_ms;
    struct history history;
    size_t shown_count;
};

static bool load_list(const struct options *options, struct device_list *list, struct error *error)
{
    const char *path = options->values[OPTION_DEVICES];
    const char *key = options->values[OPTION_KEY];
    if (!device_list_load(list, path, error))
        return false;
    if (key && !device_list_has_key(list, span_of(key)))
        return FAIL(error, ERROR_NO_DEVICE, "%s has no device and no group '%s'", path, key);
    return true;
}

static bool ask(const struct options *options,
                bool (*answer)(struct question *question, struct error *error), struct error *error)
{
    const char *const *values = options->values;
    struct device_list list = {0};
    struct loaded login = {0};
    struct question question = {
        .options = options, .config = &login.config, .list = values[OPTION_DEVICES] ? &list : NULL};
    bool is_done =
        cli_read_duration("--since", values[OPTION_SINCE], &question.since_ms, error) &&
        cli_read_duration("--silent", values[OPTION_SILENT], &question.silent_ms, error) &&
        (!question.list || load_list(options, &list, error)) &&
        cli_load_login(options, &login, error);
    if (is_done) {
        is_done = history_open(&question.history, &login.config, &login.credentials, error) &&
                  answer(&question, error);
        history_close(&question.history);
    }
    loaded_free(&login);
    device_list_free(&list);
    return is_done;
}

/* tarry fleet */

static bool show_fleet(struct question *question, struct error *error)
{
    const char *const *values = question->options->values;
    const struct survey_request request = {
        .list = question->list,
        .key = span_of(values[OPTION_KEY]),
        .since_ms = question->since_ms,
        .silent_ms = question->silent_ms,
    };
    struct fleet_survey survey;
    struct buffer text = {0};
    bool is_done =
        fleet_survey_take(&survey, question->config, &question->history, &request, error);
    if (is_done && values[OPTION_JSON])
        fleet_output_json(&survey, &text);
    else if (is_done && values[OPTION_PROMETHEUS])
        fleet_output_metrics(&survey, &text);
    else if (is_done)
        fleet_output_table(&survey, &text);
    is_done = is_done && print_and_free(&text, error);
    if (is_done && survey.unlisted_count)
        report("note: devices that have been heard, and are not in %s: %zu", values[OPTION_DEVICES],
               survey.unlisted_count);
    fleet_survey_free(&survey);
    return is_done;
}

bool cli_fleet(const struct options *options, struct error *error)
{
    if (options->values[OPTION_JSON] && options->values[OPTION_PROMETHEUS])
        return FAIL(error, ERROR_USAGE, "give --json or --prometheus, not both");
    if (options->values[OPTION_KEY] && !options->values[OPTION_DEVICES])
        return FAIL(error, ERROR_USAGE, "--key goes with --devices, which has the groups");
    return ask(options, show_fleet, error);
}

/* tarry results */

static void add_column(struct buffer *out, struct span text)
{
    text_add_printable(out, text.size ? text : span_of("-"));
    buffer_add_text(out, "  ");
}

static bool print_result(void *owner, const struct device_answer *answer, int64_t time_ms,
                         struct error *error)
{
    struct question *question = owner;
    struct buffer text = {0};
    if (question->options->values[OPTION_JSON]) {
        answer_line_add_json(&text, answer, time_ms);
    } else {
        add_column(&text, span_of(units_format_time(time_ms).text));
        add_column(&text, answer->device);
        add_column(&text, answer->id);
        add_column(&text, answer->type);
        answer_line_add_outcome(&text, answer);
    }
    question->shown_count++;
    return print_and_free(&text, error);
}

static bool show_results(struct question *question, struct error *error)
{
    const struct results_request request = {
        .list = question->list,
        .key = question->options->values[OPTION_KEY],
        .id = question->options->values[OPTION_ID],
        .since_ms = question->since_ms,
        .take = print_result,
        .owner = question,
    };
    if (!past_results_find(question->config, &question->history, &request, error))
        return false;
    if (!question->shown_count)
        report("the history has no such answer%s",
               request.key && !request.list
                   ? "; a group's name needs --devices, and * stands only for a whole word"
                   : "");
    return true;
}

bool cli_results(const struct options *options, struct error *error)
{
    return ask(options, show_results, error);
}
