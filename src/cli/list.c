#include "cli/cli.h"

#include "control/listing.h"
#include "control/query_client.h"
#include "spool/browse.h"

struct display {
    bool as_text;
    struct counters no_counters;
    struct timekeeper timekeeper;
    struct buffer text;
};

static bool show_dropped(void *context, const struct drop_name *name,
                         const struct segment_search *found, struct message *message,
                         struct error *error)
{
    (void)name;
    struct display *display = context;
    if (!found->is_tombstone)
        listing_add_message(&display->text, display->as_text, message, false, &display->timekeeper);
    return cli_print(&display->text, error);
}

static bool list(const struct config *config, const struct options *options, struct error *error)
{
    struct display display = {.as_text = !options->values[OPTION_JSON]};
    struct request request = {.kind = REQUEST_LIST,
                              .format = display.as_text ? FORMAT_TEXT : FORMAT_JSON};
    struct query_client client;
    bool listed = query_client_open(&client, config, STATE_FOR_READING, error) &&
                  query_client_ask(&client, &request, &display.text, cli_print, error);
    display.timekeeper =
        client.socket < 0 && listed ? client.timekeeper : timekeeper_start(&display.no_counters);
    timekeeper_update(&display.timekeeper, &config->clock);
    /* A running agent leaves messages there while its spool is full. */
    listed =
        listed &&
        (client.socket < 0 || state_dir_open(&client.state, config, STATE_FOR_READING, error)) &&
        browse_drop_folder(client.state.drop, config, show_dropped, &display, error);
    query_client_close(&client);
    buffer_free(&display.text);
    return listed;
}

bool cli_list(const struct options *options, struct error *error)
{
    return cli_with_config(options, list, error);
}
