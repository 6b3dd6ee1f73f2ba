"""Clips: their store, their batches, and a reader for each data set and format."""
