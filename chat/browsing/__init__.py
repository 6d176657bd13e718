"""Searching the web and reading its pages, for agents."""
