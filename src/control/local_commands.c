#include "control/local_commands.h"

#include "control/listing.h"
#include "control/query_client.h"
#include "drop/drop_browse.h"
#include "runtime/print.h"

static bool print_status(struct query_client *client, const struct config *config,
                         enum format format, struct error *error)
{
    if (!query_client_print(client, &(struct request){.kind = REQUEST_STATUS, .format = format},
                            error))
        return false;
    if (!query_client_has_agent(client))
        return FAIL(error, ERROR_UNAVAILABLE, "the agent is not running: nothing listens on %s",
                    config->socket);
    return true;
}

bool local_print_status(const struct config *config, enum format format, struct error *error)
{
    struct query_client client;
    bool is_done = query_client_open(&client, config, STATE_FOR_READING, error);
    if (is_done)
        is_done = print_status(&client, config, format, error);
    query_client_close(&client);
    return is_done;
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

static bool print_list(struct query_client *client, const struct config *config, enum format format,
                       struct error *error)
{
    if (!query_client_print(client, &(struct request){.kind = REQUEST_LIST, .format = format},
                            error))
        return false;
    if (query_client_has_agent(client))
        return print_drop_folder_of_agent(config, format, error);
    return print_drop_folder(client->state.drop, config, &client->timekeeper, format, error);
}

bool local_print_list(const struct config *config, enum format format, struct error *error)
{
    struct query_client client;
    bool is_done = query_client_open(&client, config, STATE_FOR_READING, error);
    if (is_done)
        is_done = print_list(&client, config, format, error);
    query_client_close(&client);
    return is_done;
}

static bool cancel(struct query_client *client, const struct config *config, struct span id,
                   struct buffer *answer, struct error *error)
{
    if (!query_client_ask(client, &(struct request){.kind = REQUEST_CANCEL, .message.id = id},
                          answer, error))
        return false;
    uint64_t dropped_count;
    if (!drop_cancel(client->state.drop, &config->spool, id, &dropped_count, error))
        return false;

    bool has_left = query_answer_has_line(buffer_span(answer), QUERY_ON_ITS_WAY);
    if (!has_left && (answer->size || dropped_count))
        return true;
    return FAIL(error, ERROR_NO_INPUT, "%.*s %s; a command that has left takes cancel --remote",
                SPAN_ARGS(id),
                has_left ? "is already on its way to the broker" : "is not in the spool");
}

bool local_cancel(const struct config *config, struct span id, struct error *error)
{
    struct query_client client;
    struct buffer answer = {0};
    bool is_done = query_client_open(&client, config, STATE_FOR_AMENDING, error);
    if (is_done)
        is_done = cancel(&client, config, id, &answer, error);
    query_client_close(&client);
    buffer_free(&answer);
    return is_done;
}
