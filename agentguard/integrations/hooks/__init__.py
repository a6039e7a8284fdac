"""Hooks for coding agents. Every hook process imports this file, so it stays empty."""
