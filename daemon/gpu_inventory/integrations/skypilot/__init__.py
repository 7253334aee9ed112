"""SkyPilot's admin policy and server plugin. docs/skypilot.md has the set-up.

They need SkyPilot and this package, but none of its dependencies.
"""

from gpu_inventory.integrations.skypilot._plugin import Plugin
from gpu_inventory.integrations.skypilot._policy import Policy

__all__ = ["Plugin", "Policy"]
