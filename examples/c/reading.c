/* Usage: reading KEY VALUE
 * Sends a value that arrives after two seconds. */
#include <stdio.h>
#include <string.h>
#include <tarry.h>

int main(int count, char **arguments)
{
    if (count != 3) {
        fputs("usage: reading KEY VALUE\n", stderr);
        return 2;
    }
    int code = tarry_send(2000, arguments[2], strlen(arguments[2]), arguments[1]);
    if (code)
        fprintf(stderr, "not sent: code %d\n", code);
    return code;
}
