"""Files that describe our shards to other libraries."""
