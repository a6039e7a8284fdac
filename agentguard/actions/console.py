"""The addresses at which people answer held calls, which no agent may open."""

import re

is_console = re.compile(
    r"(?i)(?:\w+://)?(?:[^/?#]*@)?"
    r"(?:(?:[\w-]+\.)*localhost\.?|127(?:\.\d{1,3}){1,3}|0\.0\.0\.0|\[::1?\]|host\.docker\.internal|)"
    r"(?::847[09](?:/*(?:$|[?#])|/+console|/+v1/(?:approvals|reviewers))"
    r"|:\d+/+console/(?:#/(?:call|sign-in)/|api/(?:session|calls)\b))"
).match
"""On this machine: anything at the usual ports, and the console's own paths at any other."""
