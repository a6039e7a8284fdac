"""Measure the firewall on labelled conversations. No label ever reaches it."""
