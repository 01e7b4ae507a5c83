#include "control/local_commands.h"

#include "control/listing.h"
#include "control/query_client.h"
#include "drop/drop_browse.h"
#include "runtime/print.h"

static bool fail_without_agent(const struct query_client *client, struct error *error)
{
    return FAIL(error, ERROR_UNAVAILABLE, "the agent is not running: nothing listens on %s",
                client->config->socket);
}

static bool print_status(struct query_client *client, const struct request *request,
                         struct error *error)
{
    if (!query_client_print(client, request, error))
        return false;
    return query_client_has_agent(client) || fail_without_agent(client, error);
}

struct drop_listing {
    enum format format;
    const struct timekeeper *timekeeper;
    struct buffer text;
};

static bool print_dropped(void *context, struct message *message, struct error *error)
{
    struct drop_listing *listing = context;
    listing_add_message(&listing->text, listing->format, message, false, listing->timekeeper);
    return print_and_clear(&listing->text, error);
}

static bool print_drop_folder(int folder, const struct config *config,
                              const struct timekeeper *timekeeper, enum format format,
                              struct error *error)
{
    struct drop_listing listing = {.format = format, .timekeeper = timekeeper};
    bool is_done = drop_list(folder, &config->spool, print_dropped, &listing, error);
    buffer_free(&listing.text);
    return is_done;
}

/* A running agent leaves messages in the drop folder while its spool is full. */
static bool print_drop_folder_of_agent(const struct config *config, enum format format,
                                       struct error *error)
{
    struct counters no_counters;
    counters_load(&no_counters, -1);
    struct timekeeper timekeeper = timekeeper_start(&no_counters);
    timekeeper_update(&timekeeper, &config->clock);

    struct state_dir state;
    bool is_done = state_dir_open(&state, config, STATE_FOR_READING, error);
    if (is_done)
        is_done = print_drop_folder(state.drop, config, &timekeeper, format, error);
    state_dir_close(&state);
    return is_done;
}

static bool print_list(struct query_client *client, const struct request *request,
                       struct error *error)
{
    if (!query_client_print(client, request, error))
        return false;
    if (query_client_has_agent(client))
        return print_drop_folder_of_agent(client->config, request->format, error);
    return print_drop_folder(client->state.drop, client->config, &client->timekeeper,
                             request->format, error);
}

static bool cancel(struct query_client *client, const struct request *request, struct error *error)
{
    struct buffer answer = {0};
    bool is_answered = query_client_ask(client, request, &answer, error);
    bool was_in_spool = answer.size > 0;
    bool has_left = span_has_line(buffer_span(&answer), span_of(QUERY_ON_ITS_WAY));
    buffer_free(&answer);
    if (!is_answered)
        return false;

    struct span id = request->message.id;
    uint64_t dropped_count;
    if (!drop_cancel(client->state.drop, &client->config->spool, id, &dropped_count, error))
        return false;
    if (!has_left && (was_in_spool || dropped_count))
        return true;
    return FAIL(error, ERROR_NO_INPUT, "%.*s %s; a command that has left takes cancel --remote",
                SPAN_ARGS(id),
                has_left ? "is already on its way to the broker" : "is not in the spool");
}

static bool reload(struct query_client *client, const struct request *request, struct error *error)
{
    if (!query_client_has_agent(client))
        return fail_without_agent(client, error);
    struct buffer text = {0};
    bool is_done = query_client_ask(client, request, &text, error);
    buffer_printf(&text, "reloaded %s\n", client->config->path);
    is_done = is_done && print_and_clear(&text, error);
    buffer_free(&text);
    return is_done;
}

static bool carry_out(struct query_client *client, const struct request *request,
                      struct error *error)
{
    if (TARRY_WITH_CANCEL && request->kind == REQUEST_CANCEL)
        return cancel(client, request, error);
    if (TARRY_WITH_RELOAD_COMMAND && request->kind == REQUEST_RELOAD)
        return reload(client, request, error);
    if (TARRY_WITH_LIST && request->kind == REQUEST_LIST)
        return print_list(client, request, error);
    return print_status(client, request, error);
}

bool local_command_run(const struct config *config, const struct request *request,
                       struct error *error)
{
    enum state_use use = request->kind == REQUEST_CANCEL ? STATE_FOR_AMENDING : STATE_FOR_READING;
    struct query_client client;
    bool is_done = query_client_open(&client, config, use, error);
    if (is_done)
        is_done = carry_out(&client, request, error);
    query_client_close(&client);
    return is_done;
}
