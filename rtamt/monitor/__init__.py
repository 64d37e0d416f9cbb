"""The monitor: a local page that shows a live run, and changes it."""
