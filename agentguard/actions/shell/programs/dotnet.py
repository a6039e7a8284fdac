""".NET methods that PowerShell calls directly."""

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import files, network
from agentguard.actions.shell.programs.databases import run_sql
from agentguard.actions.shell.state import Shell
from agentguard.actions.shell.words import DOWNLOADED, SECRET, UNKNOWN, decode_base64, derived, is_known


def call_method(shell: Shell, kind: str, method: str, owner: list[str], args: list[str]) -> str:
    """`kind` is the class of a static call, in lower case; else `owner` is the object's value."""
    first, second = [*args, UNKNOWN, UNKNOWN][:2]
    if method in ("delete", "deletedirectory", "deletefolder", "deletefile"):
        for path in [first] if kind or method != "delete" else owner or [UNKNOWN]:
            disk.delete(shell, path)
    elif method.startswith(("writeall", "appendall")):
        disk.write(shell, first, second)
    elif method.startswith("readall"):
        return disk.read(shell, first)
    elif kind in ("file", "directory") and method in ("move", "copy"):
        (files.move if method == "move" else files.copy)(shell, [first], second)
    elif method.startswith(("download", "upload")) or method in ("getstringasync", "postasync"):
        sent = (
            network.uploaded(shell, args[-1], None) if method == "uploadfile" and args else "".join(args[1:])
        )
        network.request(shell, first, "", sent * (not method.startswith("download")), "")
        if method == "downloadfile":
            disk.write(shell, second, DOWNLOADED)
        return DOWNLOADED
    elif (kind, method) == ("scriptblock", "create") or method == "invokescript":
        return shell.script(first)
    elif (kind, method) == ("process", "start"):
        return shell.child("cmd").script(" ".join(args))
    elif method == "executenonquery":
        run_sql(shell, shell.get("commandtext"))
    elif method == "frombase64string" and is_known(first):
        return decode_base64(first)  # the NULs of UTF-16 are dropped
    elif method == "getstring":
        return first
    elif method == "combine":
        return "/".join(args)
    elif method == "getenvironmentvariables":
        return SECRET
    elif method == "getenvironmentvariable":
        return shell.get(first)
    return derived(*owner, *args)
