#!/bin/sh
# Tells Snakemake how a job stands, also one that was killed before it could say so itself.
case $(treadle show --json "$1" | grep '^  "state":') in
  *succeeded*) echo success ;;
  *failed* | *killed*) echo failed ;;
  *) echo running ;; # Also while the manager is away.
esac
