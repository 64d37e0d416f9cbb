"""Training the networks behind sheet music."""
