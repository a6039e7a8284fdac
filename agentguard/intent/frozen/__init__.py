"""Probes on a model that is left as it is, such as the agent's own."""
