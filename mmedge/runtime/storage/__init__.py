"""The durable event store, and the queues from which outputs deliver."""
