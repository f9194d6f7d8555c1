"""Dask on a Pool. It needs the extra: `pip install 'treadle[dask]'`."""

try:
    from treadle.dask.cluster import TreadleCluster
except ModuleNotFoundError as missing:
    missing.msg += ". Install Dask with: pip install 'treadle[dask]'"
    raise

__all__ = ["TreadleCluster"]
