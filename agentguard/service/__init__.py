"""The HTTP service for agents in any language, and the console for the people who answer them."""
