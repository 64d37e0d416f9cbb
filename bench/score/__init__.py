"""How right the sheet music is."""
