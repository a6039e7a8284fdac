"""From a call to an `Action`: its effects, and the role of each argument."""
