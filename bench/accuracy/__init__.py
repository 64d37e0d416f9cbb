"""How right the notes and scores are."""
