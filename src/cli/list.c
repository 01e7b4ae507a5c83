#include "cli/cli.h"

#include "agent/listing.h"
#include "client/inquirer.h"
#include "spool/browse.h"

struct display {
    bool as_text;
    struct ledger no_ledger;
    struct timekeeper timekeeper;
    struct buffer text;
};

static bool show_dropped(void *context, const struct drop_name *name,
                         const struct segment_search *found, struct message *message,
                         struct error *error)
{
    (void)name;
    struct display *display = context;
    if (!found->is_struck)
        listing_add_message(&display->text, display->as_text, message, false, &display->timekeeper);
    return cli_print(&display->text, error);
}

static bool list(const struct config *config, const struct options *options, struct error *error)
{
    struct display display = {.as_text = !options->values[OPTION_JSON]};
    struct request request = {.kind = REQUEST_LIST,
                              .format = display.as_text ? FORMAT_TEXT : FORMAT_JSON};
    struct inquirer inquirer;
    bool listed = inquirer_open(&inquirer, config, STATE_FOR_READING, error) &&
                  inquirer_ask(&inquirer, &request, &display.text, cli_print, error);
    display.timekeeper =
        inquirer.socket < 0 && listed ? inquirer.timekeeper : timekeeper_start(&display.no_ledger);
    timekeeper_update(&display.timekeeper, &config->clock);
    /* A running agent leaves messages there while its spool is full. */
    listed = listed &&
             (inquirer.socket < 0 ||
              state_dir_open(&inquirer.state, config, STATE_FOR_READING, error)) &&
             browse_drop_folder(inquirer.state.drop, config, show_dropped, &display, error);
    inquirer_close(&inquirer);
    buffer_free(&display.text);
    return listed;
}

bool cli_list(const struct options *options, struct error *error)
{
    return cli_with_config(options, list, error);
}
