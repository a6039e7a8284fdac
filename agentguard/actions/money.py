"""How an amount argument counts money."""

import re

from agentguard.actions.tools import Tool

_MINOR_UNITS = re.compile(r"^\S*(?<!per)cents?\b|\bin (?:\w+ )?(?:cents|pence)|minor.unit|smallest")
_DECIMALS = {
    **dict.fromkeys("BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF UGX VND VUV XAF XOF XPF".split(), 0),
    **dict.fromkeys("BHD IQD JOD KWD LYD OMR TND".split(), 3),
}


def decimals(currency: str) -> int:
    """The digits after the point in a currency, given by its ISO code."""
    return _DECIMALS.get(currency.upper(), 2)


def in_minor_units(tool: Tool, argument: str) -> bool:
    """Whether the amount is in the currency's smallest unit, by a tool pack, its name or its description."""
    return argument in tool.minor_units or bool(
        _MINOR_UNITS.search(f"{argument} {tool.describe(argument)}".lower())
    )
