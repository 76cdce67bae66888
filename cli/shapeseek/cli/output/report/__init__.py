"""The HTML report of `search`, `duplicates` and `monitor`."""
