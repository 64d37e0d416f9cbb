"""Measurements of the product. Run ``python -m bench``."""
