"""How fast the trainer learns."""
