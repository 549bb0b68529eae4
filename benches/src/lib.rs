//! What the benchmarks measure, as they save it.
