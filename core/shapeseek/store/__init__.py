"""The catalog, the segments built from it, and the snapshots that queries see."""
