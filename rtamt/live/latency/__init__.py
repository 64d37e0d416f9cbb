"""Timing the live path on this machine: each hop, and a strike through a real sound card."""
