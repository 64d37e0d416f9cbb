"""The shipped weights, and the file format that holds a network with its front end and decoder settings."""
