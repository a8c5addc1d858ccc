"""Pure: finds facts, checks their evidence, merges them, and checks draft replies."""
