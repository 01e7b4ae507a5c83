/* Takes the values of one reading, from a program, a stream, or one or more files. All of that is
 * done by other processes, so a sensor that hangs holds up nothing. */
#ifndef TARRY_SCHEDULE_SENSOR_H
#define TARRY_SCHEDULE_SENSOR_H

#include "config/config.h"
#include "platform/job.h"
#include "schedule/file_read.h"

struct sensor {
    struct reader_pool *pool;
    bool is_wanted; /* false once the reading is over, even if a process lingers */
    struct job job;
    int64_t served_ms; /* when it last started a read */
    size_t read_count; /* 0 for a program */
    struct file_read *reads;
};

/* Its memory is the configuration's. sensor_move() takes it along to the next configuration. */
void sensor_open(struct sensor *sensor, struct config *config, const struct schedule *schedule,
                 struct reader_pool *pool);
void sensor_move(struct sensor *sensor, struct config *config);
/* Kills its processes. Until they are gone, it still takes their exits. */
void sensor_close(struct sensor *sensor);

/* Whether a reading is under way, or an earlier one has left nothing that could be read. */
bool sensor_is_busy(const struct sensor *sensor);
/* Whether a reading is under way, or any process of an earlier one is still there. */
bool sensor_is_active(const struct sensor *sensor);
/* Fails if no process can be made. */
bool sensor_start(struct sensor *sensor, const struct schedule *schedule, struct error *error);
/* Whether one of its files waits for a reader from the pool. */
bool sensor_needs_reader(const struct sensor *sensor);
/* Starts the read of that file. Call it only when the pool is ready. */
void sensor_serve(struct sensor *sensor, const struct schedule *schedule, int64_t limit_bytes);
void sensor_watch(const struct sensor *sensor, struct poller *poller);
void sensor_take_exit(struct sensor *sensor, pid_t process, int status);

/* Returns whether the reading is complete. If the next run is due, it does not wait for the
 * children of a program that has exited, nor for a field that hangs while others have been read. */
bool sensor_step(struct sensor *sensor, int64_t limit_bytes, bool is_next_due);
/* Gives one value of a complete reading, or why that has failed. A program's may be empty. */
bool sensor_value(const struct sensor *sensor, const struct schedule *schedule, size_t index,
                  int64_t limit_bytes, struct span *value, struct error *error);
/* Ends a complete reading, and frees its values. */
void sensor_finish(struct sensor *sensor);

#endif
