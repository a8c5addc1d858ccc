"""The HTTP port: the inspector, the metrics, and where the other doors are mounted."""
