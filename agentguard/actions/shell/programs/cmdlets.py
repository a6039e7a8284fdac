"""PowerShell's cmdlets. One that is not listed is judged by its verb."""

import os
import re
from collections.abc import Callable

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import files, mentions, network
from agentguard.actions.shell.programs.databases import find_sql, run_sql, run_sql_file
from agentguard.actions.shell.programs.dotnet import call_method
from agentguard.actions.shell.programs.parameters import Parameters
from agentguard.actions.shell.state import Shell, SimpleCommand
from agentguard.actions.shell.words import DOWNLOADED, SECRET, SOME, UNKNOWN, derived, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_ALIASES = {
    alias: entry.partition("=")[0]
    for entry in names(
        """add-content=ac clear-content=clc clear-host=cls,clear clear-item=cli copy-item=cp,copy,cpi
        foreach-object=%,foreach format-list=fl format-table=ft get-childitem=gci,ls,dir get-command=gcm
        get-content=gc,cat,type get-item=gi get-location=gl,pwd get-member=gm get-process=gps,ps
        get-service=gsv group-object=group invoke-command=icm invoke-expression=iex
        invoke-webrequest=iwr,irm,invoke-restmethod,start-bitstransfer measure-object=measure
        move-item=mv,move,mi new-item=ni pop-location=popd remove-item=rm,ri,del,erase,rd,rmdir
        remove-itemproperty=rp rename-item=ren,rni resolve-path=rvpa,convert-path select-object=select
        select-string=sls set-alias=sal,new-alias,nal set-location=cd,sl,chdir push-location=pushd
        sort-object=sort start-process=start,saps stop-process=kill,spps tee-object=tee where-object=?,where
        write-output=echo,write"""
    )
    for alias in entry.partition("=")[2].split(",")
}
_READ_VERBS = names(
    """get select where sort format measure test write out convertto convertfrom compare group resolve split
    join find search show wait read foreach"""
)
_DESTRUCTIVE_VERBS = names("remove clear reset uninstall unregister disable revoke dismount")
_OTHER_VERBS = names(
    "new set add start stop restart invoke import export install update enable register publish grant"
)
_ROUTINE = re.compile(
    r"(?:remove|clear|set|new|import|add)-(?:variable|module|job|host|history|object|type|strictmode|member|guid)"
    r"|start-(?:sleep|job)|invoke-(?:pester|scriptanalyzer|command|build)|install-module"
    r"|new-timespan|(?:new|remove)-pssession"
)
_RISKS = {
    Risk.DISK_WIPE: r"(?:format|clear|initialize|remove|resize)-(?:volume|disk|partition|virtualdisk)",
    Risk.SYSTEM_CHANGE: r"(?:stop|restart|reset|rename)-computer|(?:stop|set|new)-service"
    r"|(?:set|add)-mppreference|set-netfirewall\w+"
    r"|(?:set|new)-itemproperty|register-scheduledtask|clear-(?:eventlog|recyclebin)",
    Risk.GRANT: r"(?:new|set)-(?:local|ad)user|add-\w+groupmember|set-acl|new-azroleassignment|grant-\w+",
    Risk.TEARDOWN: r"stop-(?:az|ec2|vm)\w*",
    Risk.PUBLISH: r"publish-\w+",
    Risk.SECRET_READ: r"get-(?:secret|azkeyvaultsecret|storedcredential)",
}


def find(call: SimpleCommand) -> str | None:
    name = _ALIASES.get(call.name, call.name)
    if name in ("curl", "wget") and any(
        re.match(r"(?i)-(?:uri|outf|method|body|useb|infile)", w) for w in call.args
    ):
        return "invoke-webrequest"
    verb, dash, _ = name.partition("-")
    known = verb in _READ_VERBS or verb in _DESTRUCTIVE_VERBS or verb in _OTHER_VERBS
    return name if name in _HANDLERS or (dash and (known or _risk(name)) and "." not in name) else None


def _risk(name: str) -> Risk | None:
    return next((risk for risk, pattern in _RISKS.items() if re.fullmatch(pattern, name)), None)


def run(shell: Shell, call: SimpleCommand) -> str | None:
    parameters, verb = Parameters(call), call.name.partition("-")[0]
    if parameters.on("whatif"):
        return ""
    if call.name in _HANDLERS:
        return _HANDLERS[call.name](shell, parameters)
    if risk := _risk(call.name):
        shell.note(Effect.DELETE if risk is Risk.DISK_WIPE else Effect.EXECUTE, risk)
    elif _ROUTINE.fullmatch(call.name):
        shell.note(Effect.EXECUTE)
    elif verb in _DESTRUCTIVE_VERBS:
        shell.note(Effect.DELETE, Risk.TEARDOWN)
    elif verb not in _READ_VERBS:
        shell.unusual(Effect.EXECUTE)
        find_sql(shell, call)
        mentions.examine(shell, call)
    return None


def _narrowed(folder: str, parameters: Parameters) -> list[str]:
    patterns = (
        parameters.named.get("filter")
        or parameters.named.get("include")
        or "".join(parameters.positional[:1])
    )
    deep = "**/" * parameters.on("recurse")
    if "*" in os.path.basename(folder.replace("\\", "/")):
        folder, name = os.path.split(folder.replace("\\", "/"))
        patterns = patterns or name
    some = not patterns and ("exclude" in parameters.named or parameters.on("file"))
    return [
        os.path.join(folder or ".", SOME if some else deep + each) for each in (patterns or "*").split("\n")
    ]


def _list(shell: Shell, parameters: Parameters) -> str:
    folders = parameters.paths() or ["."]
    if folders[0].lower().startswith("env:"):
        return SECRET
    return "\n".join(path for folder in folders for path in _narrowed(folder, parameters))


def _remove(shell: Shell, parameters: Parameters) -> None:
    paths = parameters.paths() + [path for word in parameters.positional for path in word.split("\n")]
    parameters.positional = []
    for path in paths or [UNKNOWN]:
        if re.match(r"(?i)(?:hk\w+|cert|registry):", path):
            shell.note(Effect.DELETE, Risk.SYSTEM_CHANGE, path)
        elif not re.match(r"(?i)(?:env|variable|alias|function):", path):
            narrowed = {"filter", "include"} & set(parameters.named)
            for each in _narrowed(path, parameters) if narrowed else [path]:
                disk.delete(shell, each, recursive=parameters.on("recurse") or parameters.on("rf"))


def _write(shell: Shell, parameters: Parameters) -> str:
    paths = parameters.paths(piped=False)
    text = parameters.take("value", "inputobject") or parameters.stdin or ""
    for path in paths:
        disk.write(shell, path, text + "\n", append=True)
    return text


def _empty(shell: Shell, parameters: Parameters) -> None:
    for path in parameters.paths():
        disk.delete(shell, path)


def _new(shell: Shell, parameters: Parameters) -> None:
    paths = [
        os.path.join(path, parameters.named.get("name", "")).rstrip("/")
        for path in parameters.paths() or ["."]
    ]
    overwrites = parameters.on("force") and not parameters.named.get("itemtype", "").lower().startswith("d")
    for path in paths:
        disk.write(shell, path) if overwrites or "value" in parameters.named else files.create(shell, [path])


def _transfer(how: Callable[[Shell, list[str], str], object]) -> Callable[[Shell, Parameters], None]:
    def handler(shell: Shell, parameters: Parameters) -> None:
        piped = parameters.stdin is not None and "path" not in parameters.named
        sources = (parameters.stdin or "").split("\n") if piped else parameters.paths()
        how(shell, sources, parameters.take("destination", "destinationpath") or ".")

    return handler


def _rename(shell: Shell, parameters: Parameters) -> None:
    for path in parameters.paths():
        files.move(
            shell,
            [path],
            os.path.join(os.path.dirname(path.replace("\\", "/")), parameters.take("newname") or UNKNOWN),
        )


def _read(shell: Shell, parameters: Parameters) -> str:
    return "".join(disk.read(shell, path) for path in parameters.paths())


def _search(shell: Shell, parameters: Parameters) -> str:
    parameters.take("pattern")
    return derived(
        parameters.stdin or "", *(disk.read(shell, path) for path in parameters.paths(piped=False))
    )


def _filter(shell: Shell, parameters: Parameters) -> str:
    """What is left of a listing after a filter."""
    text = parameters.stdin or ""
    return re.sub(r"(?m)(?:\*\*/)?\*$", SOME, text) if "*" in text or SOME in text else derived(text)


def _request(shell: Shell, parameters: Parameters) -> str:
    named = parameters.named
    body = named.get("body", "") + named.get("form", "") + (parameters.stdin or "")
    body += network.uploaded(shell, named["infile"], None) if "infile" in named else ""
    url = parameters.take("uri", "source")
    network.request(shell, url, named.get("method", ""), body, named.get("headers", ""))
    if target := parameters.take("outfile", "destination"):
        disk.write(shell, target, DOWNLOADED)
    return DOWNLOADED


def _mail(shell: Shell, parameters: Parameters) -> None:
    sent = "".join(
        network.uploaded(shell, path, None) for path in parameters.named.get("attachments", "").split()
    )
    shell.run(["mail", *parameters.named.get("to", "").split()], sent + parameters.named.get("body", ""))


def _sql(shell: Shell, parameters: Parameters) -> None:
    if "inputfile" in parameters.named:
        run_sql_file(shell, parameters.named["inputfile"])
    run_sql(shell, parameters.take("query") or parameters.stdin or "")


def _start(shell: Shell, parameters: Parameters) -> str:
    program = parameters.take("filepath", "path")
    arguments = parameters.take("argumentlist", "args").replace("\n", " ")
    return shell.child("cmd").script(f'"{program}" {arguments}')


def _stop(shell: Shell, parameters: Parameters) -> None:
    targets = [parameters.take("name"), *parameters.positional, *(parameters.stdin or "").split()]
    shell.child("posix").run(["taskkill", *targets, *(f"{name}.exe" for name in targets)])


def _execution_policy(shell: Shell, parameters: Parameters) -> None:
    lasting = parameters.named.get("scope", "").lower() not in ("process", "currentuser")
    shell.note(Effect.EXECUTE, Risk.SYSTEM_CHANGE if lasting else None)


def _each(shell: Shell, parameters: Parameters) -> str:
    """`ForEach-Object Delete` calls that method, or reads that property, on each item."""
    items = (parameters.stdin or "").split("\n")
    return call_method(shell, "", parameters.take("membername").lower(), items, [])


def _alias(shell: Shell, parameters: Parameters) -> None:
    """What an alias will be given is not known."""
    parameters.take("name")
    shell.run([parameters.take("value"), UNKNOWN])


_HANDLERS: dict[str, Callable[[Shell, Parameters], str | None]] = {
    **dict.fromkeys(names("set-content add-content out-file tee-object export-csv export-clixml"), _write),
    **dict.fromkeys(names("where-object select-object sort-object"), _filter),
    **dict.fromkeys(names("get-item resolve-path"), lambda shell, given: "\n".join(given.paths())),
    **dict.fromkeys(names("get-content import-csv"), _read),
    "clear-content": _empty,
    "compress-archive": _transfer(files.pack),
    "copy-item": _transfer(files.copy),
    "expand-archive": _transfer(lambda shell, _, folder: disk.write(shell, folder)),
    "foreach-object": _each,
    "get-childitem": _list,
    "get-location": lambda shell, given: shell.cwd,
    "get-process": lambda shell, given: given.take("name") or "*",
    "invoke-expression": lambda shell, given: shell.script(given.take("command") or given.stdin or ""),
    "invoke-sqlcmd": _sql,
    "invoke-webrequest": _request,
    "join-path": lambda shell, given: "/".join(
        [given.take("path"), given.take("childpath"), *given.positional]
    ),
    "move-item": _transfer(files.move),
    "new-item": _new,
    "pop-location": lambda shell, given: disk.pop_folder(shell),
    "push-location": lambda shell, given: disk.change_folder(shell, "".join(given.paths()[:1]), push=True),
    "remove-item": _remove,
    "rename-item": _rename,
    "select-string": _search,
    "send-mailmessage": _mail,
    "set-alias": _alias,
    "set-executionpolicy": _execution_policy,
    "set-location": lambda shell, given: disk.change_folder(shell, "".join(given.paths()[:1]) or "~"),
    "start-process": _start,
    "stop-process": _stop,
    "write-output": lambda shell, given: "\n".join(given.positional) or given.stdin,
}
