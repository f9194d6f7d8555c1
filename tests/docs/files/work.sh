#!/bin/sh
echo "Task $TREADLE_TASK_INDEX"
