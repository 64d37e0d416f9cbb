"""From a performance to sheet music. ``notate`` in ``arrange`` takes the steps in order."""
