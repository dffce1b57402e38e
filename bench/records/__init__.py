"""Notices that a task or an algorithm behaves differently from when it was stored."""
