#include "cli/cli.h"

#include "control/query_client.h"
#include "spool/browse.h"

#include <string.h>

struct search {
    struct span id;
    int drop_folder;
    struct buffer findings;
};

static bool strike_if_wanted(void *context, const struct drop_name *name,
                             const struct segment_search *found, struct message *message,
                             struct error *error)
{
    struct search *search = context;
    if (found->is_tombstone || !span_equals(message->id, search->id))
        return true;
    buffer_add_text(&search->findings, QUERY_CANCELLED);
    return segment_tombstone(search->drop_folder, name->text, found) ||
           FAIL_ERRNO(error, ERROR_IO, "cannot write to the drop folder");
}

static bool judge(const struct search *search, struct error *error)
{
    const struct buffer *findings = &search->findings;
    const char *state = "is not in the spool";
    if (span_find(buffer_span(findings), span_of(QUERY_ON_ITS_WAY)))
        state = "is already on its way to the broker";
    else if (findings->size)
        return true;
    return FAIL(error, ERROR_NO_INPUT, "%.*s %s; a command that has left takes cancel --remote",
                SPAN_ARGS(search->id), state);
}

static bool cancel_here(const struct config *config, const struct options *options,
                        struct error *error)
{
    struct search search = {.id = span_of(options->operand)};
    struct request request = {.kind = REQUEST_CANCEL, .message.id = search.id};
    struct query_client client;
    bool done = query_client_open(&client, config, STATE_FOR_AMENDING, error) &&
                query_client_ask(&client, &request, &search.findings, NULL, error);
    search.drop_folder = client.state.drop;
    done = done &&
           browse_drop_folder(search.drop_folder, config, strike_if_wanted, &search, error) &&
           judge(&search, error);
    query_client_close(&client);
    buffer_free(&search.findings);
    return done;
}

bool cli_cancel(const struct options *options, struct error *error)
{
    const char *const *values = options->values;
    struct message notice = {
        .key = span_of(values[OPTION_KEY]),
        .cancels = span_of(options->operand),
        .body = span_of(""),
        .target = values[OPTION_COMMAND] ? TARGET_COMMANDS : TARGET_TELEMETRY,
        /* Ahead of its command, if that is still in the spool too. */
        .priority = PRIORITY_HIGH,
    };
    if (!options->operand)
        return FAIL(error, ERROR_USAGE, "tarry cancel needs the id that send has printed");
    if (!message_check(&notice, error))
        return false;
    if (values[OPTION_REMOTE])
        return cli_send_message(options, &notice, error);
    if (values[OPTION_KEY] || values[OPTION_COMMAND])
        return FAIL(error, ERROR_USAGE, "--key and --command go with --remote");
    return cli_with_config(options, cancel_here, error);
}
