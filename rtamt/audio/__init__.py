"""Samples: decoding them from files, regrouping them into blocks, and estimating the piano's tuning."""
