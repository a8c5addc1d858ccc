"""The proto's service, over gRPC and over HTTP/JSON."""
