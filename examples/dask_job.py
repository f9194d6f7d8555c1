"""A Dask dataframe job. It needs: pip install 'treadle[dask]' 'dask[dataframe]'"""

import dask.dataframe
import pandas

from treadle.dask import TreadleCluster

sales = pandas.DataFrame({"shop": [row % 4 for row in range(1000)], "amount": range(1000)})

with TreadleCluster(cpus=1, memory="1G") as cluster, cluster.get_client():
    cluster.adapt(minimum=1, maximum=2)
    totals = dask.dataframe.from_pandas(sales, npartitions=8).groupby("shop").amount.sum().compute()
print(f"Shop {totals.idxmax()} sold the most: {totals.max()}")
