"""Labels, splits, shards and the error budget, as plain functions."""
