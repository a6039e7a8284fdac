"""Who supplied the destination, target, amount or credential?"""

from agentguard.provenance.layer import endorsements, inspect

__all__ = ["endorsements", "inspect"]
