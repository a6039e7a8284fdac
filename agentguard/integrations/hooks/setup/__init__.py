"""Putting the hook in a host's settings, and proving that the host will run it."""
