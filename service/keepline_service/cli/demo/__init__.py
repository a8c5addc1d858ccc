"""`keepline demo`."""
