"""Who supplied the destination, target, amount or credential?"""

from agentguard.provenance.index import Index
from agentguard.provenance.layer import inspect

__all__ = ["Index", "inspect"]
