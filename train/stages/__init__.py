"""A recipe and its stages: from data to weights that are ready to ship."""
