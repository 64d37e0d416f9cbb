"""From the networks' outputs to notes and pedal: online, a frame at a time, and offline, for a whole file."""
