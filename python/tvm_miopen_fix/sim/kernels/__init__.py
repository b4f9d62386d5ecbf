"""Makes code objects for the simulated GPU. Uses the standard library only, to start quickly."""
