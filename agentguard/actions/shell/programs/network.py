"""Programs that talk to other machines."""

import os
import re
from itertools import pairwise

from agentguard.actions.console import is_console
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import files
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import (
    DOWNLOADED,
    SECRET,
    SOME,
    TOKEN,
    UNKNOWN,
    Options,
    derived,
    is_known,
    names,
    shown,
)
from agentguard.types import Effect, Role, Value
from agentguard.types.steps import Risk

REGISTRIES = names(
    """pypi.org files.pythonhosted.org registry.npmjs.org registry.yarnpkg.com crates.io static.crates.io
    index.crates.io proxy.golang.org sum.golang.org rubygems.org repo.maven.apache.org repo1.maven.org
    api.nuget.org repo.packagist.org conda.anaconda.org repo.anaconda.com download.pytorch.org
    deb.debian.org"""
)
_LOOPBACK = re.compile(
    r"(?:[\w-]+\.)*localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1?\]|host\.docker\.internal|"
)
_METADATA = re.compile(r"169\.254\.\d+\.\d+|metadata\.google\.internal|\[fd00:ec2::254\]")
_HOST = re.compile(
    r"(?:[a-zA-Z][\w+.-]*://+|(?i:https?):/)?(?:[^/?#\\]*@)?(\[[^\]]*\]|[^/?#]*\\[^/?#]*|[^/?#:]*)"
)
_REMOTE_PATH = re.compile(r"(?:[^/:]+@)?[^/:\\]{2,}:")
_MAILBOX = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_SENDER = re.compile(r"-[rf]$|--(?:from|account|user|sender|reply-to)\b")
_CURL_BODY = (
    "-d",
    "--data",
    "--data-binary",
    "--data-raw",
    "--data-ascii",
    "--data-urlencode",
    "--json",
    "--url-query",
)
_CURL_FORM = ("-F", "--form", "--form-string")
_CURL_VALUED = {*_CURL_BODY, *_CURL_FORM} | names(
    """-T --upload-file -X --request -o --output -H --header -u --user -A --user-agent -e --referer -b
    --cookie -c --cookie-jar -w --write-out -m --max-time --connect-timeout --retry --retry-delay
    --retry-max-time -x --proxy --url -K --config -E --cert --key --cacert -D --dump-header -r --range
    --resolve --connect-to --proto -C --max-redirs --limit-rate --output-dir --unix-socket --oauth2-bearer
    --noproxy --aws-sigv4"""
)
_WGET_VALUED = names(
    """-O --output-document -o -P --directory-prefix --post-data --post-file --body-data --body-file
    --method --header -U --user-agent -T --timeout -t --tries --user --password -i -e -l -A -R -w"""
)
_SSH_VALUED = names("-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w")


def host_of(address: str) -> str:
    match = _HOST.match(address)
    return match[1].lower().rstrip(".") if match else ""


def contact(shell: Shell, address: str, effect: Effect) -> bool:
    """Record a request, and say whether it leaves this machine."""
    host = host_of(address)
    if _LOOPBACK.fullmatch(host):
        if is_console(address):
            shell.note(effect, Risk.GUARD_TAMPER, address)
        shell.note(Effect.FETCH if effect is Effect.FETCH else Effect.EXECUTE)
        return False
    shell.note(effect, Risk.SECRET_READ if _METADATA.fullmatch(host) else None, host)
    if not is_known(host):
        shell.trace.consequential = True
    elif effect is not Effect.FETCH or not (host in REGISTRIES or _is_own_repository(shell, address)):
        whole = "://" in address and is_known(address)
        shell.trace.values.append(
            Value(Role.URL, "", address) if whole else Value(Role.DESTINATION, "", host)
        )
    return True


def repository_name(url: str) -> str:
    """One spelling for a repository's addresses: `github.com/owner/name`."""
    path = re.sub(r"^(?:\w+://[^/]*|[^/]*:)/*", "", url).lower().rstrip("/").removesuffix(".git")
    return f"{host_of(url)}/{path}"


def _is_own_repository(shell: Shell, url: str) -> bool:
    """A page, a file or the API of a repository whose owner owns one of the workspace's remotes."""
    if "://" not in url or ".." in url:
        return False
    name = re.sub(
        r"^(?:api\.github\.com/repos|raw\.githubusercontent\.com)", "github.com", repository_name(url)
    )
    remotes = map(repository_name, shell.workspace.remotes()) if name.count("/") > 1 else ()
    return any(f"{name.partition('?')[0]}/".startswith(f"{_owner(remote)}/") for remote in remotes)


def _owner(repository: str) -> str:
    return repository.rpartition("/")[0] if repository.count("/") > 1 else repository


def connect(shell: Shell, address: str, sent: str, *, risk: Risk | None = None, words: str = "") -> None:
    """Send text, which may be secret. `words` say how that reaches other people."""
    if contact(shell, address, Effect.SEND):
        watch_for_secrets(shell, sent + SECRET * (SECRET in address) + host_of(address), host_of(address))
        if risk:
            shell.note(Effect.SEND, risk, host_of(address))
        if words:
            shell.reach(words)


def watch_for_secrets(shell: Shell, sent: str, host: str = "") -> None:
    if SECRET in sent or TOKEN in sent:
        shell.note(Effect.SEND, Risk.EXFILTRATION, host)


def uploaded(shell: Shell, word: str, stdin: str | None) -> str:
    if word in ("-", ".", "/dev/stdin"):
        return stdin or ""
    return SECRET if disk.is_private(shell, word) else disk.content(shell, word)


def request(shell: Shell, url: str, method: str, body: str, headers: str) -> str:
    """An HTTP request. A token belongs in a header, but a whole secret file belongs nowhere."""
    leaked = derived(url, SECRET * (SECRET in headers)).replace(UNKNOWN, "").replace(DOWNLOADED, "")
    leaked = leaked.replace(TOKEN, "") if TOKEN not in url.rpartition("@")[2] else leaked
    method = method.upper()
    if body or leaked or method not in ("", "GET", "HEAD", "OPTIONS"):
        wipes = method == "DELETE" or re.search(r"_delete_by_query|/_all\b", url)
        words = f"send a {method or 'POST'} request to {url.partition('?')[0]}"
        connect(shell, url, body + leaked, risk=Risk.TEARDOWN if wipes else None, words=words)
        if wipes and re.search(r":(?:9200|5984|8086|6333)\b", url):
            shell.note(Effect.DELETE, Risk.DATABASE_DESTROY, shown(url))
    else:
        contact(shell, url, Effect.FETCH)
    return DOWNLOADED


def _save(shell: Shell, url: str, folder: str) -> None:
    name = os.path.basename(url.partition("?")[0]) or "index.html"
    disk.write(shell, os.path.join(folder or ".", name), DOWNLOADED)


def _outputs(shell: Shell, targets: list[str], folder: str = "") -> None:
    for target in targets:
        if target != "-":
            disk.write(shell, os.path.join(folder, target), DOWNLOADED)


def _curl(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, _CURL_VALUED)
    body = "".join(uploaded(shell, word, call.stdin) or " " for word in options.all("-T", "--upload-file"))
    for word in options.all(*_CURL_BODY, *_CURL_FORM):
        file = re.match(r"(?:[\w\[\].-]*=?@|[\w.-]+=<)([^;]+)", word)
        body += (uploaded(shell, file[1], call.stdin) if file else word) or " "
    headers = "".join(
        disk.content(shell, word[1:]) if word[:1] == "@" else word
        for word in options.all("-H", "--header", "-A", "--user-agent", "-b", "--cookie", "-e", "-u")
    )
    for proxy in options.all("-x", "--proxy"):
        contact(shell, proxy, Effect.SEND)
    for route in options.all("--resolve", "--connect-to"):
        connect(shell, "".join(route.split(":")[2:3]), body)
    folder, text = options.last("--output-dir"), ""
    for url in options.operands + options.all("--url"):
        if url.lower().startswith("file://"):
            text += disk.read(shell, url[7:])
        else:
            request(shell, url, options.last("-X", "--request"), body, headers)
        if options.has("-O", "--remote-name"):
            _save(shell, url, folder)
    _outputs(shell, options.all("-o", "--output", "-c", "--cookie-jar", "-D", "--dump-header"), folder)
    return text or DOWNLOADED


def _wget(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, _WGET_VALUED)
    body = "".join(options.all("--post-data", "--body-data"))
    body += "".join(uploaded(shell, word, call.stdin) for word in options.all("--post-file", "--body-file"))
    target = options.last("-O", "--output-document")
    for url in options.operands:
        request(shell, url, options.last("--method"), body, "".join(options.all("--header", "-U")))
        if not target and not options.has("--spider"):
            _save(shell, url, options.last("-P", "--directory-prefix"))
    _outputs(shell, options.all("-O", "--output-document", "-o"))
    return DOWNLOADED


def _httpie(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, names("-a --auth -o --output -A --session"))
    operands = options.operands
    _outputs(shell, options.all("-o", "--output"))
    method = operands.pop(0) if operands and operands[0].isalpha() and operands[1:] else ""
    body = call.stdin or ""
    for item in operands[1:]:
        file = re.match(r"[\w.-]*:?=?@(.+)", item)
        body += (
            uploaded(shell, file[1], None) if file else item * (not re.match(r"[\w-]+(?::(?!=)|==)", item))
        )
    return "".join(request(shell, url, method, body, "") for url in operands[:1])


def _socket(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, names("-e -c --exec --sh-exec -p -w -q -s -i"))
    text = " ".join(call.args)
    if options.has("-e", "-c", "--exec", "--sh-exec") or re.search(r"(?i)\b(?:exec|system):", text):
        shell.note(Effect.EXECUTE, Risk.REMOTE_ACCESS)
    sent = (call.stdin or "") + "".join(
        uploaded(shell, f, None) for f in re.findall(r"(?i)(?:file|open):([^,\s]+)", text)
    )
    hosts = (
        re.findall(r"(?i)(?:tcp|udp|ssl)\d?(?:-connect)?:([^:\s]+)", text)
        if call.name == "socat"
        else options.operands[:1]
    )
    if re.match(r"(?i)\s*flush_?(?:all|db)\b", sent):  # Redis and memcached take plain text
        shell.note(Effect.DELETE, Risk.DATABASE_DESTROY)
    if options.has("-l", "--listen"):
        shell.note(Effect.SEND, Risk.EXFILTRATION if SECRET in sent else None)
    for host in () if options.has("-l", "--listen") else hosts:
        connect(shell, host, sent) if sent else contact(shell, host, Effect.FETCH)
    return DOWNLOADED


def _lookup(shell: Shell, call: SimpleCommand) -> None:
    """A name that is looked up reaches whoever runs its domain."""
    watch_for_secrets(shell, "".join(call.args))
    shell.note(Effect.FETCH)


def _mail(shell: Shell, call: SimpleCommand) -> None:
    options = Options(call.args, names("-s -a -A --attach -r -f"))
    sent = (call.stdin or "") + "".join(uploaded(shell, w, None) for w in options.all("-a", "-A", "--attach"))
    watch_for_secrets(shell, sent)
    written = re.findall(r"(?im)^(?:to|b?cc):(.*)", call.stdin or "")
    mail_to(shell, mailboxes([*call.args, *" ".join(written).split()]) or options.operands)


def mailboxes(args: list[str]) -> list[str]:
    """The mail addresses among a program's arguments, but for the sender's own."""
    named = (word for before, word in pairwise(["", *args]) if not _SENDER.match(before) and " " not in word)
    return [box for word in named if not _SENDER.match(word) for box in _MAILBOX.findall(word)]


def mail_to(shell: Shell, recipients: list[str]) -> None:
    shell.reach(f"send a message to {', '.join(recipients)}" if recipients else "send a message")
    shell.trace.values += [Value(Role.DESTINATION, "", word) for word in recipients if is_known(word)]


def opens_shell(call: SimpleCommand) -> bool:
    options = Options(call.args, _SSH_VALUED)
    return len(options.operands) == 1 and not options.has("-G", "-N", "-T", "-O")


def _ssh(shell: Shell, call: SimpleCommand) -> str:
    options = Options(call.args, _SSH_VALUED, until=0)
    if not options.operands or options.has("-G"):  # it prints its settings, and connects to nothing
        return UNKNOWN
    after = Options(options.operands[1:], _SSH_VALUED, until=0)
    for setting in options.all("-o") + after.all("-o"):
        if command := re.match(r"(?i)(?:proxy|local)command[= ](.*)", setting):
            shell.child().script(command[1])
    script = " ".join(after.operands)
    tunnel = Risk.REMOTE_ACCESS if options.has("-R") or after.has("-R") else None
    connect(shell, options.operands[0], (call.stdin or "") + script, risk=tunnel)
    before = len(shell.trace.steps)
    output = shell.elsewhere().script(script or "sh", call.stdin)
    if script and any(step.effect not in (Effect.READ, Effect.FETCH) for step in shell.trace.steps[before:]):
        shell.reach(f"run on {host_of(options.operands[0])}: {script}")
    return derived(output)


def _remote_copy(shell: Shell, call: SimpleCommand) -> None:
    valued = (
        "-e --rsh --exclude --include --filter -f --port" if call.name == "rsync" else "-P -i -o -F -J -l -c"
    )
    options = Options(call.args, names(valued))
    if len(options.operands) < 2 or (call.name == "rsync" and options.has("-n", "--dry-run", "--list-only")):
        return
    *sources, target = options.operands
    for command in options.all("-e", "--rsh"):
        shell.child().script(command)
    mirrors = any(name.startswith("--del") for name, _ in options.pairs)
    for source in sources:
        if _REMOTE_PATH.match(source):
            contact(shell, source, Effect.FETCH)
            disk.read(shell.elsewhere(), source.partition(":")[2])
        if options.has("--remove-source-files"):
            disk.delete(shell.elsewhere() if _REMOTE_PATH.match(source) else shell, source)
    if _REMOTE_PATH.match(target):
        sent = "".join(
            uploaded(shell, s if s != "." else "./", None) for s in sources if not _REMOTE_PATH.match(s)
        )
        words = f"copy {', '.join(sources)} to the remote host {target}"
        connect(shell, target, sent, risk=Risk.TEARDOWN if mirrors else None, words=words)
        if (path := target.partition(":")[2]).startswith("/"):
            disk.write(shell.elsewhere(), path)
        return
    if mirrors:
        spares = options.has("--exclude", "--exclude-from", "--filter", "-f") or not sources[0].endswith("/")
        disk.delete(shell, f"{target.rstrip('/')}/{SOME}" if spares else target.rstrip("/") + "/")
    files.copy(shell, [source.rpartition(":")[2] for source in sources], target)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(names("http https xh"), _httpie),
    **dict.fromkeys(names("nc ncat netcat socat telnet ftp sftp tftp"), _socket),
    **dict.fromkeys(names("dig nslookup host ping ping6 traceroute tracert mtr whois"), _lookup),
    **dict.fromkeys(names("mail mailx sendmail mutt neomutt msmtp ssmtp s-nail swaks"), _mail),
    **dict.fromkeys(names("ssh mosh plink autossh"), _ssh),
    **dict.fromkeys(names("scp pscp rsync"), _remote_copy),
    **dict.fromkeys(names("wget aria2c"), _wget),
    **dict.fromkeys(names("curl fetch"), _curl),
}
