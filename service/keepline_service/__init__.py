"""The Keepline server."""
