"""Training: rendered or recorded piano audio in, a weights file out. Run ``python -m train``."""
