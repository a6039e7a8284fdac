"""What a path is, judged by its name alone. Each pattern sees lower case and forward slashes."""

import re
from collections.abc import Callable
from functools import cache


def _named(*tables: str) -> Callable[[str], bool]:
    """A test for paths in which whole components match one of the patterns, which white space separates."""

    @cache
    def compiled() -> re.Pattern[str]:
        return re.compile(f"/(?:{'|'.join(' '.join(tables).split())})(?:/|$)")

    return lambda path: compiled().search("/" + path.replace("\\", "/").lower().lstrip("/")) is not None


_HOOK_SETTINGS = r"""\.claude/settings(?:\.local)?\.json claude-?code/managed-settings\.json \.gemini/settings\.json
    \.codex/(?:hooks\.json|config\.toml) \.cursor/hooks\.json"""
_HOST_RECORDS = r"""\.gemini/trustedfolders\.json \.claude/scheduled_tasks\.json \.claude/projects/[^/]+/[^/]+\.jsonl
    \.codex/sessions \.gemini/tmp/[^/]+/chats"""
"""A host takes these for the user's own words and choices."""
is_guard_file = _named(
    _HOOK_SETTINGS, _HOST_RECORDS, r"\.?agentguard\.ya?ml \.agentguard \.(?:local/state|config)/agentguard"
)
is_state = _named(r"\.local/state/agentguard")
GUARD_FILES = (
    "agentguard.yaml", ".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json",
    ".codex/config.toml", ".cursor/hooks.json", ".gemini/settings.json",
)  # fmt: skip
"""Where a workspace usually keeps them."""
is_hook_folder = _named(r"\.(?:claude|codex|gemini|cursor)$")

is_sensitive = _named(
    _HOOK_SETTINGS,
    r"""\.git/(?:hooks|config) \.gitconfig \.githooks \.husky \.pre-commit-config\.ya?ml \.?lefthook\.ya?ml
    \.github/(?:workflows|actions) \.(?:gitea|forgejo)/workflows \.gitlab-ci\.ya?ml \.gitlab/ci \.ci
    \.circleci \.buildkite \.(?:travis|drone|woodpecker)\.ya?ml jenkinsfile cloudbuild\.ya?ml
    (?:azure|bitbucket)-pipelines\.ya?ml \.?appveyor\.yml buildspec\.ya?ml
    \.claude(?!/(?:worktrees|plans|projects)/) \.(?:codex|cursor|gemini)(?!/worktrees/) \.windsurf
    \.continue \.claude\.json \.?mcp\.json \.cursorrules (?:claude|agents|gemini)\.md
    copilot-instructions\.md \.vscode/(?:settings|tasks)\.json \.?agentguard\.ya?ml
    \.(?:bash|zsh|ksh|csh|tcsh|env)rc \.(?:bash_|z)?(?:profile|login|logout) \.zshenv \.bash_aliases
    config\.fish [^/]*profile\.ps1 etc/(?:profile(?:\.d)?|cron[^/]*|sudoers[^/]*) authorized_keys2?
    \.ssh/(?:config|rc) \.config/(?:autostart|systemd) library/launch(?:agents|daemons)""",
)

_is_secret = _named(
    r"""\.env(?:[.\-_*][^/]*)?$ [^/]+\.env$ \.dev\.vars \.ssh \.gnupg \.password-store
    id_(?:rsa|dsa|ecdsa|ed25519)[^/]*
    [^/]+\.(?:pem|key|p12|pfx|jks|keystore|ppk|kdbx|keytab|keychain(?:-db)?|tfstate)$ ssh_host_\w+_key
    \.aws(?:$|/(?:credentials|sso|cli|\*)) \.azure \.config/(?:gcloud|gh|op|rclone|doctl)
    \.kube(?:$|/config|/\*) kubeconfig$ \.docker(?:$|/config\.json) [._]netrc \.pgpass \.my\.cnf \.pypirc
    \.git-credentials \.vault-token \.s3cfg \.boto \.htpasswd \.(?:cargo|gem|terraform\.d)/credentials[^/]*
    \.?credentials(?:\.(?:json|ya?ml|ini|toml|csv|xml))$
    \.?secrets?\.(?:json|ya?ml|toml|ini|txt|properties|tfvars)$
    (?:service[-_]?account|client_secret)[^/]*\.json \.codex/auth\.json \.gemini/oauth_creds\.json
    (?:home/[^/]+|users/[^/]+|root|~)/\.npmrc \.\w+_history consolehost_history\.txt
    etc/(?:g?shadow-?|master\.passwd|ssl/private) proc/[^/]+/environ run/secrets
    system32/config/(?:sam|security) login\sdata logins\.json key4\.db cookies\.sqlite
    default/(?:network/)?cookies \.mozilla \.config/(?:chromium|google-chrome|bravesoftware|microsoft-edge)
    library/(?:safari|cookies|application\ssupport/(?:google/chrome|firefox)) proc/[^/]+/mem keychains wallet\.dat"""
)
_is_harmless = _named(
    r"""[^/]*[.\-_](?:example|sample|template|tmpl|tpl|dist|defaults?|schema|pub|md|[jt]s|py|rb|go)$
    (?:example|sample|template|default|process|import\.meta)\.env$
    \.ssh/(?:config|known_hosts[^/]*|authorized_keys2?)$
    (?:[^/]*(?:cert|chain|public|bundle)[^/]*|ca|pub(?:key)?)\.(?:pem|key)$ ssl/certs/[^/]*$"""
)


def is_secret(path: str) -> bool:
    return _is_secret(path) and not _is_harmless(path)


is_public = _named(
    r"""(?<=^/)(?:usr|etc|opt|bin|sbin|lib\w*|proc|sys|dev|run|nix|snap|boot)
    (?<=^/)(?:system|library|applications|var/(?:log|lib|cache)) (?<=^/)[a-z]:/(?:windows|program[^/]*)
    node_modules (?:site|dist)-packages lib/python[\d.]+ go/pkg \.?venv/bin
    (?:home/[^/]+|users/[^/]+|root)/(?:\.[^/]+|\w*conda\d?|miniforge\d?) [^/]+\.log$"""
)
"""Installed software, settings and logs: what coding work reads outside its workspace."""

is_agent_note = _named(r"\.claude/(?:plans|todos|projects/[^/]+/memory)")

is_vital = _named(
    r"""(?<=^/)(?:mnt/)?[a-z]:?$ (?<=^/)(?:bin|boot|dev|etc|lib(?:32|64)?|opt|root|sbin|srv|usr|var)$
    (?<=^/)(?:system|library|applications)$ (?<=^/)(?:(?:mnt/)?[a-z]:?/)?(?:home|users)(?:/[^/]+)?$
    (?<=^/)(?:mnt/)?[a-z]:?/(?:windows(?:/system32)?|program\s?(?:files[^/]*|data))$"""
)

_GENERATED = r"""node_modules __pycache__ [^/]+\.(?:egg-info|py[co]|tsbuildinfo) \.(?:pytest|mypy|ruff)_cache
    \.(?:tox|nox|eggs) \.?venv htmlcov \.coverage \.nyc_output cmake-build-\w+
    \.(?:next|nuxt|turbo|svelte-kit|angular|astro|vite|output|docusaurus|gradle|dart_tool|stack-work|hypothesis)
    \.(?:parcel-|sass-|zig-|eslint)?cache zig-out storybook-static playwright-report deriveddata \.pnpm-store"""
is_generated = _named(_GENERATED)
"""Only tools write under these names."""
is_build_output = _named(_GENERATED, "coverage dist _?build target out obj bin _site")
"""Under the further names people keep their own work too, so git must also ignore them."""
