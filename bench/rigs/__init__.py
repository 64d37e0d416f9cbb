"""What the benchmarks run against: an audio server, stand-ins and the peers."""
