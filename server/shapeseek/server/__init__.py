"""The search pipeline and the gRPC service around it."""
