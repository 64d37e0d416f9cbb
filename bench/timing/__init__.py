"""How soon and how cheaply they come."""
