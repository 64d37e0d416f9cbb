"""Training the ``lstm``, ``cnn`` and ``bilstm``."""
