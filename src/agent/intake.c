#include "agent/intake.h"

#include "base/text.h"
#include "message/request.h"
#include "platform/clock.h"
#include "platform/file.h"
#include "platform/local_socket.h"

#include <errno.h>

enum {
    READ_BYTES = 8192,
    READS_IN_A_TURN = 32,
    ANSWER_BYTES_IN_A_TURN = 16 * 1024,
    /* With every place taken, a newcomer waits at most this long, and replaces the quietest. */
    EVICT_AFTER_MS = 1000,
    /* One that stops in the middle of a request gives its memory back after this. */
    STALL_LIMIT_MS = 30000,
};

bool intake_open(struct intake *intake, gid_t group, struct error *error)
{
    intake->listener = local_socket_listen(intake->config->socket, group);
    return intake->listener >= 0 ||
           FAIL_ERRNO(error, EX_CANTCREAT, "cannot listen on the socket %s",
                      intake->config->socket);
}

static void dismiss(struct intake *intake, struct client *client)
{
    file_close(&client->fd);
    buffer_free(&client->input);
    buffer_free(&client->answers);
    *client = intake->clients[--intake->client_count];
}

void intake_close(struct intake *intake)
{
    if (intake->listener >= 0)
        local_socket_remove(intake->config->socket);
    file_close(&intake->listener);
    while (intake->client_count)
        dismiss(intake, intake->clients);
}

static size_t quietest(const struct intake *intake)
{
    size_t found = 0;
    for (size_t i = 1; i < intake->client_count; i++)
        if (intake->clients[i].served_ms < intake->clients[found].served_ms)
            found = i;
    return found;
}

static int64_t room_due_ms(const struct intake *intake)
{
    if (intake->client_count < INTAKE_MAX_CLIENTS)
        return intake->accept_after_ms;
    int64_t served_ms = intake->clients[quietest(intake)].served_ms;
    int64_t due_ms =
        (served_ms < intake->admitted_ms ? served_ms : intake->admitted_ms) + EVICT_AFTER_MS;
    return due_ms > intake->accept_after_ms ? due_ms : intake->accept_after_ms;
}

static int64_t stall_due_ms(const struct client *client)
{
    return client->input.size || client->answers.size ? client->active_ms + STALL_LIMIT_MS
                                                      : INT64_MAX;
}

void intake_watch(const struct intake *intake, struct poller *poller)
{
    if (room_due_ms(intake) <= clock_uptime_ms())
        poller_watch(poller, intake->listener, POLLIN);
    else
        poller_wake_by(poller, room_due_ms(intake));
    for (size_t i = 0; i < intake->client_count; i++) {
        const struct client *client = &intake->clients[i];
        poller_watch(poller, client->fd, client->answers.size ? POLLOUT : POLLIN);
        poller_wake_by(poller,
                       client->has_more && !client->answers.size ? 0 : stall_due_ms(client));
    }
}

static void admit_clients(struct intake *intake)
{
    int64_t now_ms = clock_uptime_ms();
    while (room_due_ms(intake) <= now_ms) {
        int fd = local_socket_accept(intake->listener);
        if (fd < 0) {
            /* Out of descriptors, the listener would stay readable, and the loop would spin. */
            if (errno != EAGAIN)
                intake->accept_after_ms = now_ms + 100;
            return;
        }
        if (intake->client_count == INTAKE_MAX_CLIENTS)
            dismiss(intake, &intake->clients[quietest(intake)]);
        intake->clients[intake->client_count++] =
            (struct client){.fd = fd, .active_ms = now_ms, .served_ms = now_ms};
        intake->admitted_ms = now_ms;
    }
}

/* Nothing more is read after an error, so a client knows that all it sent later is refused too. */
static void refuse(struct client *client, const struct error *error)
{
    buffer_printf(&client->answers, "error %d ", error->code);
    text_add_printable(&client->answers, span_of(error->text));
    buffer_add_byte(&client->answers, '\n');
    client->is_ending = true;
}

static bool accept_message(struct intake *intake, struct client *client, struct message *message,
                           struct error *error)
{
    struct message_id id;
    if (!message->id.data) {
        id = message_make_id();
        message->id = span_of(id.text);
    }
    bool is_late = intake->importer->waiting_count > 0;
    if (is_late) {
        request_add_send(&intake->latecomers, message);
        intake->latecomer_count++;
    }
    bool accepted = is_late || spool_accept(intake->spool, message, error);
    if (accepted) {
        client->has_accepted = true;
        buffer_add_text(&client->answers, "ok ");
        buffer_add(&client->answers, message->id);
        buffer_add_byte(&client->answers, '\n');
    }
    message->id = (struct span){0};
    return accepted;
}

static bool answer_query(struct intake *intake, struct client *client,
                         const struct request *request, struct error *error)
{
    struct answer answer = {0};
    bool answered = inquiry_answer(intake->inquiry, request, &answer, error);
    if (answered) {
        buffer_printf(&client->answers, "ok %zu%s%s\n", answer.text.size,
                      *answer.bookmark ? " " : "", answer.bookmark);
        buffer_add(&client->answers, buffer_span(&answer.text));
    }
    buffer_free(&answer.text);
    return answered;
}

/* Deals with the request at the start of `input`, and moves past it, unless it is not whole. */
static bool take_request(struct intake *intake, struct client *client, struct span *input,
                         struct error *error)
{
    struct request request;
    struct message *message = &request.message;
    if (!request_parse(*input, &request, error))
        return false;
    if (!request.size_bytes)
        return true;
    if (request.kind == REQUEST_SEND) {
        message->accepted = timekeeper_now(intake->timekeeper);
        config_default_key(intake->config, message);
        /* Before the body has come, so that one that is too large is never read. */
        if (!config_admits(intake->config, message, error))
            return false;
        if (request.size_bytes > input->size)
            return true;
        if (!accept_message(intake, client, message, error))
            return false;
    } else {
        /* A query has a turn to itself: it is costly, and has to see what was sent before it. */
        client->has_more = true;
        if (client->has_accepted)
            return true;
        if (!answer_query(intake, client, &request, error))
            return false;
    }
    *input = span_after(*input, request.size_bytes);
    return true;
}

static void take_requests(struct intake *intake, struct client *client)
{
    struct span input = buffer_span(&client->input);
    struct error error;
    client->has_more = false;
    for (size_t before = 0;
         input.size && input.size != before && !client->is_ending && !client->has_more;) {
        before = input.size;
        if (!take_request(intake, client, &input, &error))
            refuse(client, &error);
    }
    buffer_drop_front(&client->input, client->input.size - input.size);
    client->has_more &= input.size > 0;
}

static void read_requests(struct intake *intake, struct client *client)
{
    for (int reads = 0; reads < READS_IN_A_TURN && !client->is_ending && !client->has_more &&
                        client->answers.size < ANSWER_BYTES_IN_A_TURN;
         reads++) {
        ssize_t got = file_read_some(client->fd, READ_BYTES, &client->input);
        if (got < 0 && errno == EAGAIN)
            return;
        client->active_ms = clock_uptime_ms();
        struct error error;
        if (got > 0) {
            take_requests(intake, client);
        } else if (got < 0) {
            error_set_errno(&error, EX_OSERR, "cannot read the request");
            refuse(client, &error);
        } else if (client->input.size) {
            error_set(&error, EX_PROTOCOL, "the request ends before it is whole");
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

static void store_latecomers(struct intake *intake, struct client *client)
{
    struct error error;
    if (intake->latecomer_count &&
        !((!intake->latecomers.failed || FAIL_MEMORY(&error)) &&
          importer_enqueue(intake->importer, buffer_span(&intake->latecomers),
                           intake->latecomer_count, timekeeper_now(intake->timekeeper), &error)))
        take_back_answers(client, &error);
    buffer_free(&intake->latecomers);
    intake->latecomer_count = 0;
}

void intake_step(struct intake *intake, const struct poller *poller)
{
    for (size_t i = 0; i < intake->client_count; i++) {
        struct client *client = &intake->clients[i];
        client->has_accepted = false;
        if (!client->answers.size && client->has_more)
            take_requests(intake, client);
        else if (!client->answers.size && poller_is_ready(poller, client->fd))
            read_requests(intake, client);
        store_latecomers(intake, client);
    }

    struct error error;
    bool durable = spool_commit(intake->spool, &error);
    for (size_t i = intake->client_count; i-- > 0;) {
        struct client *client = &intake->clients[i];
        if (!durable && client->has_accepted)
            take_back_answers(client, &error);
        if (!send_answers(client))
            dismiss(intake, client);
    }
    if (poller_is_ready(poller, intake->listener))
        admit_clients(intake);
}
