"""May this tool run with these arguments, here, in this state?"""

from agentguard.policy.custom import Rule, deny, hold
from agentguard.policy.layer import PolicyLayer
from agentguard.policy.load import load_policy
from agentguard.policy.model import Policy

__all__ = ["Policy", "PolicyLayer", "Rule", "deny", "hold", "load_policy"]
