/* Takes one reading of a file or a program. Even a file is read by a process of its own, since a
 * read of a device can take a second, or for ever. */
#ifndef TARRY_SCHEDULE_SENSOR_H
#define TARRY_SCHEDULE_SENSOR_H

#include "config/config.h"
#include "platform/job.h"

enum sensor_result {
    SENSOR_NO_NEWS,
    SENSOR_READ,
    SENSOR_FAILED,
};

/* A zeroed sensor is idle. */
struct sensor {
    bool is_wanted; /* false once the reading is over, even if its process lingers */
    struct job job;
};

bool sensor_is_busy(const struct sensor *sensor);
/* Fails if no process can be made. */
bool sensor_start(struct sensor *sensor, const struct schedule *schedule, struct error *error);
void sensor_watch(const struct sensor *sensor, struct poller *poller);

void sensor_take_exit(struct sensor *sensor, pid_t process, int status);
/* If the program has exited, the next step ends the reading, whatever its children still hold. */
void sensor_hurry(struct sensor *sensor);
/* Reports one reading or one failure for each start. The caller frees `reading` in either case. */
enum sensor_result sensor_step(struct sensor *sensor, int64_t limit_bytes, struct buffer *reading,
                               struct error *error);
void sensor_close(struct sensor *sensor);

#endif
