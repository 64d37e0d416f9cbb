"""The ``rtamt`` command. Modules that import JAX are loaded only once a command needs them."""
