/* What --help prints for each command. docs/command-line.md says more. */
#ifndef TARRY_CLI_HELP_H
#define TARRY_CLI_HELP_H

extern const char help_run[];
extern const char help_send[];
extern const char help_listen[];
extern const char help_cancel[];
extern const char help_list[];
extern const char help_status[];
extern const char help_check[];
extern const char help_unpark[];
extern const char help_setup[];
extern const char help_reload[];
extern const char help_push[];
extern const char help_csr[];
extern const char help_fleet[];
extern const char help_results[];
/* This follows the help of any command. */
extern const char help_configuration[];

#endif
