"""Loads trained policies, and films them."""
