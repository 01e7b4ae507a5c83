#include "cli/cli.h"

#include "agent/status.h"
#include "client/exchange.h"
#include "message/request.h"
#include "platform/file.h"
#include "platform/local_socket.h"
#include "spool/drop.h"
#include "spool/timekeeper.h"

#include <errno.h>

static bool ask_agent(int socket, bool as_json, struct buffer *out, struct error *error)
{
    const char *request =
        as_json ? REQUEST_VERSION " status\n" : REQUEST_VERSION " status format=text\n";
    bool alive = exchange_with_agent(socket, span_of(request), 1, out);
    struct span rest = buffer_span(out);
    struct span size_text;
    int64_t size = 0;
    bool answered =
        exchange_take_answer(&rest, &size_text, error) && span_to_number(size_text, &size);
    buffer_drop_front(out, out->size - rest.size);
    while (alive && answered && out->size < (uint64_t)size)
        alive = exchange_with_agent(socket, (struct span){0}, 1, out);
    if (alive && answered)
        return true;
    buffer_clear(out);
    if (!error->code)
        error_set(error, EX_UNAVAILABLE, "the agent does not answer");
    return false;
}

static bool read_from_disk(const struct config *config, bool as_json, struct buffer *out,
                           struct error *error)
{
    struct state_dir state;
    struct drop_survey drop;
    bool read = state_dir_open(&state, config, STATE_FOR_READING, error) &&
                drop_survey(state.drop, &drop, error);
    if (read) {
        struct spool spool;
        read = spool_open(&spool, state.spool, config, error);
        spool.drop_folder_bytes = drop.size_bytes;
        struct timekeeper timekeeper = timekeeper_start(&spool.ledger);
        timekeeper_update(&timekeeper, &config->clock);
        const struct status status = {
            .clock_is_trusted = timekeeper.trusted,
            .id = config->id,
            .spool = &spool,
            .in_drop_folder = drop.message_count,
        };
        if (read)
            status_describe(&status, as_json, out);
        spool_close(&spool);
    }
    state_dir_close(&state);
    return read;
}

static bool gather(const struct config *config, bool as_json, struct buffer *out,
                   struct error *error)
{
    int socket = local_socket_connect(config->socket);
    if (socket >= 0) {
        bool answered = ask_agent(socket, as_json, out, error);
        file_close(&socket);
        return answered;
    }
    if (errno != ENOENT && errno != ECONNREFUSED)
        return FAIL_ERRNO(error, EX_UNAVAILABLE, "cannot reach the agent at %s", config->socket);
    if (!read_from_disk(config, as_json, out, error))
        return FAIL_WITHIN(error, "the agent is not running");
    return FAIL(error, EX_UNAVAILABLE, "the agent is not running: nothing listens on %s",
                config->socket);
}

bool cli_status(const struct options *options, struct error *error)
{
    struct config config;
    struct buffer text = {0};
    bool running =
        config_load(&config, options->values[OPTION_CONFIG], CONFIG_FOR_SENDING, error) &&
        gather(&config, options->values[OPTION_JSON] != NULL, &text, error);
    bool printed = cli_print(&text, error);
    buffer_free(&text);
    config_free(&config);
    return running && printed;
}
