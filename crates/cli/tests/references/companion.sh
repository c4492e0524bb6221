#!/bin/sh
# Stands in for gridsight-torch.
echo "$@"
exit 42
