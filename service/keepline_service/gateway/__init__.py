"""The OpenAI-compatible gateway. docs/gateway.md describes what it does with a request."""
