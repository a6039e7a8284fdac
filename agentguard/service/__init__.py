"""The HTTP service for agents in any language, and the resident behind the hooks."""
