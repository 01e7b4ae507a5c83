#include "control/local_server.h"

#include "base/text.h"
#include "message/request.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/local_socket.h"

#include <errno.h>
#include <string.h>

#define FIRST_BOOKMARK "0.0.0.0"

enum {
    READ_BYTES = 8192,
    READS_IN_A_TURN = 32,
    /* With every place taken, a newcomer waits at most this long, and replaces the quietest. */
    EVICT_AFTER_MS = 1000,
    /* One that stops in the middle of a request gives its memory back after this. */
    STALL_LIMIT_MS = 30000,
};

bool local_server_open(struct local_server *server, const struct local_server_services *services,
                       gid_t group, struct error *error)
{
    *server = (struct local_server){
        .services = *services, .group = group, .listener = -1, .socket_file = -1};
    return local_server_listen(server, error);
}

bool local_server_has_socket(const struct local_server *server)
{
    return file_is_at(server->socket_file, server->services.config->socket);
}

static void stop_listening(struct local_server *server)
{
    /* What has taken the socket's place may be another agent's. */
    if (local_server_has_socket(server))
        local_socket_remove(server->services.config->socket);
    file_close(&server->socket_file);
    file_close(&server->listener);
}

bool local_server_listen(struct local_server *server, struct error *error)
{
    const char *path = server->services.config->socket;
    stop_listening(server);
    server->listener = local_socket_listen(path, server->group);
    if (server->listener < 0)
        return FAIL_ERRNO(error, ERROR_CANNOT_CREATE, "cannot listen on the socket %s", path);
    server->socket_file = file_pin(path);
    return true;
}

static void disconnect(struct local_server *server, struct client *client)
{
    file_close(&client->fd);
    buffer_free(&client->input);
    buffer_free(&client->answers);
    *client = server->clients[--server->client_count];
}

void local_server_close(struct local_server *server)
{
    stop_listening(server);
    while (server->client_count)
        disconnect(server, server->clients);
}

static size_t quietest(const struct local_server *server)
{
    size_t found = 0;
    for (size_t i = 1; i < server->client_count; i++)
        if (server->clients[i].served_ms < server->clients[found].served_ms)
            found = i;
    return found;
}

static int64_t room_due_ms(const struct local_server *server)
{
    if (server->client_count < LOCAL_SERVER_MAX_CLIENTS)
        return server->accept_after_ms;
    int64_t served_ms = server->clients[quietest(server)].served_ms;
    int64_t due_ms =
        (served_ms < server->admitted_ms ? served_ms : server->admitted_ms) + EVICT_AFTER_MS;
    return due_ms > server->accept_after_ms ? due_ms : server->accept_after_ms;
}

static int64_t stall_due_ms(const struct client *client)
{
    return client->input.size || client->answers.size ? client->active_ms + STALL_LIMIT_MS
                                                      : INT64_MAX;
}

void local_server_watch(const struct local_server *server, struct poller *poller)
{
    if (room_due_ms(server) <= clock_uptime_ms())
        poller_watch(poller, server->listener, POLLIN);
    else
        poller_wake_by(poller, room_due_ms(server));
    for (size_t i = 0; i < server->client_count; i++) {
        const struct client *client = &server->clients[i];
        poller_watch(poller, client->fd, client->answers.size ? POLLOUT : POLLIN);
        poller_wake_by(poller,
                       client->has_more && !client->answers.size ? 0 : stall_due_ms(client));
    }
}

static void admit_clients(struct local_server *server)
{
    int64_t now_ms = clock_uptime_ms();
    while (room_due_ms(server) <= now_ms) {
        int fd = local_socket_accept(server->listener);
        if (fd < 0) {
            /* Out of descriptors, the listener would stay readable, and the loop would spin. */
            if (errno != EAGAIN)
                server->accept_after_ms = now_ms + 100;
            return;
        }
        if (server->client_count == LOCAL_SERVER_MAX_CLIENTS)
            disconnect(server, &server->clients[quietest(server)]);
        server->clients[server->client_count++] =
            (struct client){.fd = fd, .active_ms = now_ms, .served_ms = now_ms};
        server->admitted_ms = now_ms;
    }
}

/* Nothing more is read after an error, so a client knows that all it sent later is refused too. */
static void refuse(struct client *client, const struct error *error)
{
    buffer_printf(&client->answers, "error %d ", error_exit_code(error->kind));
    text_add_printable(&client->answers, span_of(error->text));
    buffer_add_byte(&client->answers, '\n');
    client->is_ending = true;
}

static bool accept_message(struct local_server *server, struct client *client,
                           struct message *message, struct error *error)
{
    struct message_id id;
    if (!message->id.data) {
        id = message_make_id();
        message->id = span_of(id.text);
    }
    bool accepted = true;
    if (importer_waiting_count(server->services.importer)) {
        request_add_send(&server->diverted, message);
        server->diverted_count++;
    } else {
        accepted = spool_accept(server->services.spool, message, error);
    }
    if (accepted) {
        client->has_accepted = true;
        buffer_add(&client->answers, span_of("ok "));
        buffer_add(&client->answers, message->id);
        buffer_add_byte(&client->answers, '\n');
    }
    message->id = (struct span){0};
    return accepted;
}

/* A message that is being imported is not yet in the spool, where a cancel looks for it. An empty
 * first part makes the client ask again, however long the import takes. */
static bool tell_to_ask_again(const struct local_server *server, const struct request *request,
                              struct answer *answer)
{
    bool is_at_start = !request->bookmark.data || span_is(request->bookmark, FIRST_BOOKMARK);
    if (!TARRY_WITH_CANCEL || request->kind != REQUEST_CANCEL || !is_at_start ||
        !importer_is_busy(server->services.importer))
        return false;
    memcpy(answer->bookmark, FIRST_BOOKMARK, sizeof FIRST_BOOKMARK);
    return true;
}

/* Returns whether the query may be answered in this turn. Of those that read the spool, one is. */
static bool claim_turn(struct local_server *server, const struct client *client,
                       const struct request *request)
{
    if (request->kind != REQUEST_LIST && request->kind != REQUEST_CANCEL)
        return true;
    if (server->has_searched)
        return false;
    server->has_searched = true;
    server->first_place = (size_t)(client - server->clients) + 1;
    return true;
}

static bool ask_for_reload(struct client *client, struct error *error)
{
    if (!TARRY_WITH_RELOAD_COMMAND)
        return FAIL(error, ERROR_USAGE, "this build of tarry reloads only on SIGHUP");
    if (!local_socket_peer_may_signal(client->fd))
        return FAIL(error, ERROR_FORBIDDEN, "only root and the agent's user may reload it");
    client->awaits_reload = true;
    return true;
}

static bool answer_query(struct local_server *server, struct client *client,
                         const struct request *request, struct error *error)
{
    if (request->kind == REQUEST_RELOAD)
        return ask_for_reload(client, error);
    struct answer answer = {0};
    bool answered = tell_to_ask_again(server, request, &answer) ||
                    query_answer(server->services.sources, request, &answer, error);
    if (answered) {
        buffer_printf(&client->answers, "ok %zu%s%s\n", answer.text.size,
                      *answer.bookmark ? " " : "", answer.bookmark);
        buffer_add(&client->answers, buffer_span(&answer.text));
    }
    buffer_free(&answer.text);
    return answered;
}

/* Deals with the request at the start of `input`, and moves past it, unless it is not whole. */
static bool take_request(struct local_server *server, struct client *client, struct span *input,
                         struct error *error)
{
    struct request request;
    struct message *message = &request.message;
    if (!request_parse(*input, &request, error))
        return false;
    if (!request.size_bytes)
        return true;
    if (request.kind == REQUEST_SEND) {
        message->accepted = timekeeper_now(server->services.timekeeper);
        config_default_key(server->services.config, message);
        /* Before the body has come, so that one that is too large is never read. */
        if (!config_admits(server->services.config, message, error))
            return false;
        if (request.size_bytes > input->size)
            return true;
        client->has_more = importer_is_surveying(server->services.importer);
        if (client->has_more)
            return true;
        if (!accept_message(server, client, message, error))
            return false;
    } else {
        /* A query has a turn to itself: it is costly, and has to see what was sent before it. */
        client->has_more = true;
        if (client->has_accepted || !claim_turn(server, client, &request))
            return true;
        if (!answer_query(server, client, &request, error))
            return false;
    }
    *input = span_after(*input, request.size_bytes);
    return true;
}

static void take_requests(struct local_server *server, struct client *client)
{
    struct span input = buffer_span(&client->input);
    client->has_more = false;
    while (input.size && !client->is_ending && !client->has_more) {
        size_t before = input.size;
        struct error error;
        if (!take_request(server, client, &input, &error))
            refuse(client, &error);
        if (input.size == before)
            break;
    }
    buffer_drop_front(&client->input, client->input.size - input.size);
    if (!input.size && !client->awaits_reload)
        client->has_more = false;
}

static void read_requests(struct local_server *server, struct client *client)
{
    for (int reads = 0; reads < READS_IN_A_TURN && !client->is_ending && !client->has_more &&
                        client->answers.size < LOCAL_SERVER_ANSWER_BYTES_IN_A_TURN;
         reads++) {
        ssize_t got = file_read_some(client->fd, READ_BYTES, &client->input);
        if (got < 0 && errno == EAGAIN)
            return;
        client->active_ms = clock_uptime_ms();
        struct error error;
        if (got > 0) {
            take_requests(server, client);
        } else if (got < 0) {
            error_set_errno(&error, ERROR_SYSTEM, "cannot read the request");
            refuse(client, &error);
        } else if (client->input.size) {
            error_set(&error, ERROR_PROTOCOL, "the request ends before it is whole");
            refuse(client, &error);
        } else {
            client->is_ending = true;
        }
    }
}

/* Tells whether the client stays. */
static bool send_answers(struct client *client)
{
    if (client->answers.failed)
        return false;
    if (client->answers.size) {
        ssize_t sent = local_socket_send(client->fd, buffer_span(&client->answers));
        if (sent < 0 && errno != EAGAIN)
            return false;
        if (sent > 0) {
            buffer_drop_front(&client->answers, (size_t)sent);
            client->active_ms = client->served_ms = clock_uptime_ms();
        }
    }
    if (!client->input.size)
        buffer_free(&client->input);
    if (client->answers.size || !client->is_ending)
        return clock_uptime_ms() < stall_due_ms(client);
    return false;
}

static void take_back_answers(struct client *client, const struct error *error)
{
    buffer_clear(&client->answers);
    refuse(client, error);
}

static bool enqueue_diverted(struct local_server *server, struct error *error)
{
    if (server->diverted.failed)
        return FAIL_MEMORY(error);
    const struct drop_group group = {
        .requests = buffer_span(&server->diverted),
        .count = server->diverted_count,
        .accepted = timekeeper_now(server->services.timekeeper),
    };
    return importer_enqueue(server->services.importer, &group, error);
}

static void store_diverted(struct local_server *server, struct client *client)
{
    struct error error;
    if (server->diverted_count && !enqueue_diverted(server, &error))
        take_back_answers(client, &error);
    buffer_free(&server->diverted);
    server->diverted_count = 0;
}

void local_server_step(struct local_server *server, const struct poller *poller)
{
    spool_begin(server->services.spool);
    server->has_searched = false;
    size_t first_place = server->first_place;
    for (size_t i = 0; i < server->client_count; i++) {
        struct client *client = &server->clients[(first_place + i) % server->client_count];
        client->has_accepted = false;
        if (!client->answers.size && client->has_more)
            take_requests(server, client);
        else if (!client->answers.size && poller_is_ready(poller, client->fd))
            read_requests(server, client);
        store_diverted(server, client);
    }

    struct error error;
    bool durable = spool_commit(server->services.spool, &error);
    for (size_t i = server->client_count; i-- > 0;) {
        struct client *client = &server->clients[i];
        if (!durable && client->has_accepted)
            take_back_answers(client, &error);
        if (!send_answers(client))
            disconnect(server, client);
    }
    if (poller_is_ready(poller, server->listener))
        admit_clients(server);
}

bool local_server_wants_reload(const struct local_server *server)
{
    for (size_t i = 0; i < server->client_count; i++)
        if (server->clients[i].awaits_reload)
            return true;
    return false;
}

void local_server_answer_reload(struct local_server *server, const struct error *failure)
{
    for (size_t i = 0; i < server->client_count; i++) {
        struct client *client = &server->clients[i];
        if (client->awaits_reload && failure)
            refuse(client, failure);
        else if (client->awaits_reload)
            buffer_add_text(&client->answers, "ok 0\n");
        client->awaits_reload = false;
    }
}
