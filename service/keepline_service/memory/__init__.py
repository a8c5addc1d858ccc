"""The operations on sessions: they join the store, the models and the pure packages."""
