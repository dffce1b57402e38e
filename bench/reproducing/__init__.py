"""Trains stored results again from what their folder keeps."""
