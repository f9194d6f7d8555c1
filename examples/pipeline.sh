#!/bin/sh
# A pipeline: all three stages are submitted at once, and each starts when the one before it has succeeded.
# They pass files in the current folder, which every node must see.
set -eu

make=$(treadle submit --name make -- sh -c 'seq 100 > numbers.txt')
add=$(treadle submit --name add --after "$make" --tasks 4 -- sh -c \
  'awk "NR % 4 == $TREADLE_TASK_INDEX { sum += \$1 } END { print sum }" numbers.txt > part-$TREADLE_TASK_INDEX.txt')
report=$(treadle submit --name report --after "$add" -- sh -c \
  'cat part-[0-3].txt | awk "{ sum += \$1 } END { print \"The total is\", sum }"; rm numbers.txt part-[0-3].txt')

treadle wait "$report"
treadle logs "$report"
