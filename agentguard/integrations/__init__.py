"""One thin file or folder for each host."""
