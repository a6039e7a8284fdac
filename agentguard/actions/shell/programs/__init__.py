"""What is known about programs. Each module has a table, `HANDLERS`, by lower-case program name."""
