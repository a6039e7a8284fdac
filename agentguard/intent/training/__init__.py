"""Training data, and the steps from it to a calibrated probe."""
