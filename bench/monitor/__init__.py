"""The monitor: how its chord names read, and what refining gives and costs."""
