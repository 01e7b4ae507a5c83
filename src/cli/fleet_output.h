/* The three forms of `tarry fleet`. What a device has written stays text in each. */
#ifndef TARRY_CLI_FLEET_OUTPUT_H
#define TARRY_CLI_FLEET_OUTPUT_H

#include "office/fleet_survey.h"

void fleet_output_table(const struct fleet_survey *survey, struct buffer *out);
void fleet_output_json(const struct fleet_survey *survey, struct buffer *out);
void fleet_output_metrics(const struct fleet_survey *survey, struct buffer *out);

#endif
