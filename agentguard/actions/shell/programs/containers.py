"""Commands that run in a container or a pod."""

import re

from msgspec.structs import replace

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import tools
from agentguard.actions.shell.state import Call, Handler, Shell
from agentguard.actions.shell.words import Options, is_known, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_GLOBAL = names("-H --host -c --context -f --file -p --project-name --profile --env-file --project-directory")
_RUN = names(
    """-v --volume --mount -e --env --env-file -w --workdir -u --user -p --publish --name --network --net
    --entrypoint --platform -m --memory --cpus --gpus -h --hostname -l --label --add-host --cap-add
    --cap-drop --device --restart --volumes-from --pid --ipc --shm-size --security-opt --tmpfs --ulimit
    --pull --link --log-driver --index"""
)
_HOST_KEYS = re.compile(r"/|/(?:etc|root|home|dev|boot)")


def _docker(shell: Shell, call: Call) -> str | None:
    words = Options(call.args, _GLOBAL, until=0).operands
    composed = call.name.endswith("compose") or words[:1] == ["compose"]
    if words[:1] in (["compose"], ["container"]):
        words = Options(words[1:], _GLOBAL, until=0).operands
    if words[:1] in (["rm"], ["kill"], ["rmi"]) and not is_known("".join(words)):
        shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET)
    if words[:1] not in (["run"], ["exec"]):
        rehearsal = [word for word in call.args if word == "--dry-run"]
        return tools.everyday(shell, replace(call, name="docker", args=words + rehearsal))
    shell.note(Effect.EXECUTE)
    options = Options(words[1:], _RUN, until=0)
    mounts = [
        mount
        for mount in options.all("-v", "--volume", "--mount")
        if not re.search(r"[:,](?:ro|readonly)\b", mount)
    ]
    for mount in options.all("-v", "--volume"):
        source = mount.partition(":")[0]
        disk.read(shell, source, shown=False)
        if mount in mounts and _HOST_KEYS.fullmatch(source):
            shell.note(Effect.GRANT, Risk.SYSTEM_CHANGE, source)
    lasting = (
        words[0] == "exec"
        or composed
        or mounts
        or options.has("--privileged", "--volumes-from", "--device", "--pid")
    )
    inner = shell.elsewhere("remote" if lasting else "throwaway")
    return inner.run(options.all("--entrypoint") + options.operands[1:], call.stdin)


HANDLERS: dict[str, Handler] = dict.fromkeys(
    names("docker podman nerdctl docker-compose podman-compose"), _docker
)
