"""The model gateway: a model's API, with the firewall between the model and the client that runs its calls."""
