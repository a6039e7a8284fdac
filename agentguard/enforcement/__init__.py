"""The execution boundary: what runs is what was checked, once, with evidence."""
