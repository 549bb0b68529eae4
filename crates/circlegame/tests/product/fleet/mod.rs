//! Clients of several servers: replicas, shards and proxies.

mod load;
