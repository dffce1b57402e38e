"""Schedules jobs on worker processes or a cluster, and stores what they return."""
