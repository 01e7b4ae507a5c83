/* tarry push and tarry csr. Both talk to the broker themselves, so that no secret is left in a
 * spool or a drop folder. */
#include "cli/cli.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/wait.h"
#include "config/reader.h"
#include "message/push.h"
#include "office/direct_command.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "runtime/print.h"
#include "runtime/report.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#define CSR_WAIT_MS (2 * MINUTE_MS)

static bool read_command(const struct options *options, const char *type, struct message *message,
                         struct error *error)
{
    *message = (struct message){
        .id = span_of(options->values[OPTION_ID]),
        .key = span_of(options->values[OPTION_KEY]),
        .type = span_of(type),
        .target = TARGET_COMMANDS,
        .is_held = options->values[OPTION_HOLD] != NULL,
        .accepted = wait_now(),
    };
    if (!message->key.data)
        return FAIL(error, ERROR_USAGE, "tarry %s needs -k, with a device's id", options->command);
    return cli_read_times(options, message, error);
}

/* tarry push */

static bool check_settings(const char *path, struct span text, struct error *error)
{
    struct config config;
    config_set_defaults(&config);
    config.path = path;
    bool is_valid = reader_read_pushed(&config, path, text, PUSHED_IS_UNSENT, error);
    config_free(&config);
    return is_valid;
}

static bool check_password(const char *path, struct span text, struct error *error)
{
    struct buffer password = {0};
    bool is_valid = credentials_parse_password(text, &password, error);
    if (!is_valid)
        error_prefix(error, "%s", path);
    else if (memchr(text.data, '\r', text.size) || text_without_bom(text).size != text.size)
        report("warning: %s has a CR or a byte order mark, which is no part of the password; leave "
               "that out on the broker too",
               path);
    else if (isblank((unsigned char)password.data[0]) ||
             isblank((unsigned char)password.data[password.size - 2]))
        report("warning: the password in %s starts or ends with a space", path);
    buffer_wipe(&password);
    return is_valid;
}

/* The device checks all of this too. But a wrong file may be a secret, and must not be sent. */
static bool check_part(enum push_part part, const char *path, struct span text, struct error *error)
{
    if (span_find(text, span_of("PRIVATE KEY-----")))
        return FAIL(error, ERROR_CONFIG,
                    "%s holds a private key, which must not pass through the broker; see tarry csr",
                    path);
    if (part == PUSH_SETTINGS)
        return check_settings(path, text, error);
    if (part == PUSH_PASSWORD)
        return check_password(path, text, error);
    if (!span_find(text, span_of("CERTIFICATE-----")))
        return FAIL(
            error, ERROR_CONFIG,
            "%s holds no certificate in PEM form, which is ASCII text with BEGIN CERTIFICATE lines",
            path);
    return true;
}

static bool read_part(enum push_part part, const char *path, struct buffer *contents,
                      struct error *error)
{
    bool is_input = strcmp(path, "-") == 0;
    bool is_read = is_input ? file_read_rest(STDIN_FILENO, PUSH_MAX_BYTES, contents)
                            : file_read(path, PUSH_MAX_BYTES, contents);
    if (!is_read && errno == EFBIG)
        return FAIL(error, ERROR_BAD_DATA, "%s is larger than 256K", path);
    if (!is_read)
        return FAIL_ERRNO(error, ERROR_NO_INPUT, "cannot read %s", path);
    /* A pipeline that has failed must not pass for the wish to drop all settings. */
    if (is_input && !contents->size)
        return FAIL(error, ERROR_NO_INPUT, "standard input is empty");
    return check_part(part, path, buffer_span(contents), error);
}

static bool make_body(const struct options *options, int64_t made_ms, struct buffer *body,
                      struct error *error)
{
    static const enum option flags[PUSH_PART_COUNT] = {
        [PUSH_SETTINGS] = OPTION_SETTINGS,
        [PUSH_CA] = OPTION_CA,
        [PUSH_CERT] = OPTION_CERT,
        [PUSH_PASSWORD] = OPTION_PASSWORD_FILE,
    };
    struct push push = {
        .made_ms = made_ms,
        .resets = options->values[OPTION_RESET] != NULL,
        .is_spare = options->values[OPTION_SPARE] != NULL,
    };
    struct buffer files[PUSH_PART_COUNT] = {0};
    bool is_made = true;
    for (enum push_part part = 0; is_made && part < PUSH_PART_COUNT; part++) {
        const char *path = options->values[flags[part]];
        is_made = !path || read_part(part, path, &files[part], error);
        push.parts[part] = buffer_span(&files[part]);
    }
    is_made = is_made && push_check(&push, error);
    if (is_made)
        push_encode(body, &push);
    for (enum push_part part = 0; part < PUSH_PART_COUNT; part++)
        buffer_wipe(&files[part]);
    return body->failed ? FAIL_MEMORY(error) : is_made;
}

static bool send_push(const struct options *options, const struct message *message,
                      struct error *error)
{
    struct loaded login;
    bool is_done =
        cli_load_login(options, &login, error) && wait_send(options, &login, *message, error);
    loaded_free(&login);
    return is_done;
}

bool cli_push(const struct options *options, struct error *error)
{
    struct message message;
    if (!read_command(options, PUSH_TYPE, &message, error))
        return false;
    if (message.id.size > PUSH_MAX_ID_BYTES)
        return FAIL(error, ERROR_USAGE, "the id of a push is at most %d bytes", PUSH_MAX_ID_BYTES);
    if (message.accepted.wall_ms < CLOCK_EARLIEST_MS)
        return FAIL(error, ERROR_UNAVAILABLE,
                    "this machine's clock says %s, and a device puts pushes in order by it",
                    units_format_time(message.accepted.wall_ms).text);
    struct buffer body = {0};
    bool is_done = make_body(options, message.accepted.wall_ms, &body, error);
    message.body = buffer_span(&body);
    is_done = is_done && send_push(options, &message, error);
    buffer_wipe(&body);
    return is_done;
}

/* tarry csr */

struct request_wait {
    struct span device;
    bool has_request;
};

static bool ignore_confirm(void *owner, struct error *error)
{
    (void)owner;
    (void)error;
    return true;
}

static bool print_request(void *owner, const struct device_answer *answer, bool is_own,
                          bool *is_over, struct error *error)
{
    struct request_wait *wait = owner;
    if (!is_own)
        return true;
    if (!span_equals(answer->device, wait->device))
        return FAIL(error, ERROR_USAGE, "%.*s has answered, but -k has to be one device's id",
                    SPAN_ARGS(answer->device));
    if (!span_is(answer->status, "done"))
        return FAIL(error, ERROR_ON_DEVICE, "%.*s: %.*s: %.*s", SPAN_ARGS(answer->device),
                    SPAN_ARGS(answer->status), SPAN_ARGS(answer->reason));
    if (!answer->output.size)
        return FAIL(error, ERROR_ON_DEVICE, "the device's inbox has no room for the request");
    wait->has_request = true;
    *is_over = true;
    struct buffer text = {0};
    for (struct span rest = answer->output; rest.size;) {
        text_add_printable(&text, span_cut(&rest, '\n'));
        buffer_add_byte(&text, '\n');
    }
    return print_and_free(&text, error);
}

bool cli_csr(const struct options *options, struct error *error)
{
    struct request_wait wait = {.device = span_of(options->values[OPTION_KEY])};
    struct loaded login = {0};
    struct direct_command command = {
        .config = &login.config,
        .credentials = &login.credentials,
        .wait_ms = CSR_WAIT_MS,
        .owner = &wait,
        .take_confirm = ignore_confirm,
        .take_answer = print_request,
    };
    if (!read_command(options, CSR_TYPE, &command.message, error) ||
        !cli_read_duration("--wait", options->values[OPTION_WAIT], &command.wait_ms, error))
        return false;
    struct message_id id = message_make_id();
    command.message.id = span_of(id.text);
    bool is_done = cli_load_login(options, &login, error) && direct_command_run(&command, error);
    loaded_free(&login);
    if (is_done && !wait.has_request)
        return FAIL(error, ERROR_TRY_LATER, "no answer has come within %s",
                    units_format_duration(command.wait_ms).text);
    return is_done;
}
