/* Usage: caller KEY
 * Uses all of the C API that 7e5f88f has. It has to compile and work unchanged. */
#include <stdio.h>
#include <tarry.h>

int main(int count, char **arguments)
{
    const char *key = arguments[count - 1];
    int code = tarry_send(20, "short", 5, key);
    if (code)
        return code;

    const char *const headers[] = {"unit=bar", NULL};
    struct tarry_message message = {
        .body = "full",
        .size = 4,
        .key = key,
        .id = "from-c",
        .type = "t",
        .content_type = "a/b",
        .headers = headers,
        .delay_ms = 30,
        .at_ms = 0,
        .expire_ms = 60000,
        .priority = TARRY_HIGH,
        .is_command = 0,
        .is_held = 0,
        .socket = NULL,
    };
    struct tarry_answer answer;
    code = tarry_send_message(&message, &answer);
    puts(answer.text);

    message.priority = TARRY_LOW;
    message.delay_ms = -1;
    printf("%d\n", tarry_send_message(&message, NULL));
    return code;
}
