#include "fleet/csv.h"

#include <ctype.h>

/* Takes one character, and CRLF as one LF. */
static char take_character(struct csv *csv)
{
    char character = *csv->rest;
    if (character)
        csv->rest++;
    if (character == '\r' && *csv->rest == '\n')
        csv->rest++;
    if (character != '\r' && character != '\n')
        return character;
    csv->line++;
    return '\n';
}

/* Returns the end of what it has copied to `out`. */
static char *take_quoted(struct csv *csv, char *out)
{
    csv->rest++;
    for (;;) {
        char character = take_character(csv);
        csv->has_open_quote = !character;
        if (!character || (character == '"' && *csv->rest != '"'))
            return out;
        if (character == '"')
            csv->rest++;
        *out++ = character;
    }
}

char *csv_take_cell(struct csv *csv)
{
    while (*csv->rest == ' ')
        csv->rest++;
    char *cell = csv->rest;
    char *end = *cell == '"' ? take_quoted(csv, cell) : cell;
    char character;
    while ((character = take_character(csv)) && character != '\n' && character != csv->delimiter)
        *end++ = character;
    csv->is_row_over = character != csv->delimiter;

    while (end > cell && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    while (isspace((unsigned char)*cell))
        cell++;
    return cell;
}
