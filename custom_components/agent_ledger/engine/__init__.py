"""The one engine behind every way of starting a run."""
