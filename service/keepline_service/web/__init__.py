"""The HTTP port: metrics and the inspector."""
