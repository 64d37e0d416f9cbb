"""From samples to the networks' input: the sliding CQT, and features that do not depend on the gain."""
