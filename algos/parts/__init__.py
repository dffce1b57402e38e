"""The stateful pieces that algorithms are made of. Every tensor has a leading seed axis `S`."""

__all__ = [
    "actor_critic", "continuous", "curious", "demonstrations", "distribution", "encoders",
    "estimators", "exploration", "goals", "icm", "layers", "metrics", "nest", "normalizers",
    "off_policy", "on_policy", "optimizer", "q_network", "recurrent", "replay", "rollout", "sb3",
    "schedules", "seats", "settings", "spec", "state", "streams", "weights",
]  # fmt: skip
