"""A Spark job. It needs Java and PySpark:

treadle up
eval "$(treadle hadoop-env)"
spark-submit --master yarn --num-executors 1 examples/spark_job.py
"""

from pyspark import SparkContext

with SparkContext(appName="words") as spark:
    lines = spark.parallelize(["the queue lends", "the queue takes back", "the job runs"], 2)
    counts = lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(lambda left, right: left + right)
    word, count = counts.max(key=lambda pair: pair[1])
print(f"The commonest word is '{word}', {count} times")
