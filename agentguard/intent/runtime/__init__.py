"""Reading activations quickly, on each kind of device."""
