"""The networks of two published papers, as presets of the trainer. See docs/papers.md."""
