"""Everything around the engine in a live run: devices, threads, the port, the take and the terminal."""
