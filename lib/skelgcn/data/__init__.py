"""Clips, their store and their batches. The readers import one way: `own`, then `sets`, then `formats`."""
