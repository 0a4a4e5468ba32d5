"""Floods and a soak, on a throwaway server."""
