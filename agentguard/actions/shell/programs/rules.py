"""Programs by kind, and the verbs that general rules go by. `RULES` holds each program's own patterns."""

from agentguard.actions.shell.programs import rules_development, rules_operations, rules_system
from agentguard.actions.shell.programs.patterns import PatternRule, table
from agentguard.actions.shell.words import names
from agentguard.types import Effect
from agentguard.types.steps import Risk

RULES: dict[str, list[PatternRule[Risk | Effect]]] = {}
"""The first pattern that matches decides: a risk stops the command, and an effect passes it as everyday."""
for _module in (rules_development, rules_operations, rules_system):
    for _programs, _patterns in _module.PATTERNS.items():
        _rules = table(_patterns)
        for _program in _programs.split():
            RULES.setdefault(_program, []).extend(_rules)

TASK_RUNNERS = names(
    """make gmake just task npm pnpm yarn bun deno rake rails mix composer gradle gradlew mvn mvnw sbt lein
    invoke poe turbo nx artisan console manage django-admin django flask mage"""
)
TEST_RUNNERS = names("pytest py.test unittest jest vitest mocha ava rspec phpunit")
REHEARSE_WITH_N = names("make gmake just task rake rails")
"""To the others, `-n` may mean "ask no questions"."""
EVERYDAY = names(
    """pytest py.test unittest tox nox coverage ruff black isort flake8 pylint mypy pyright bandit
    pre-commit pip pipx uv poetry pdm hatch pipenv rye pixi conda mamba micromamba virtualenv venv build
    twine flit maturin pip-compile pip-sync pip-audit sphinx-build mkdocs jupyter uvicorn gunicorn streamlit
    py_compile compileall pydoc doctest timeit cprofile pdb ensurepip cython pyinstaller lint-imports
    alembic codespell yamllint shellcheck shfmt hadolint actionlint markdownlint tsc eslint prettier biome
    oxlint stylelint jest vitest mocha ava karma playwright cypress webpack vite rollup esbuild parcel babel
    next nuxt astro ng expo tailwindcss postcss sass nodemon storybook lerna corepack husky lint-staged
    commitlint changeset vsce serve http-server prisma knex sequelize sequelize-cli typeorm drizzle-kit
    cargo rustc rustup rustfmt wasm-pack go gofmt goimports golangci-lint staticcheck dlv air goreleaser cc
    c++ gcc g++ clang clang++ clang-format clang-tidy ld as ar cmake ctest ninja meson bazel bazelisk buck2
    conan vcpkg pkg-config autoreconf configure gdb lldb nvcc java javac jar kotlinc scala ant dotnet
    msbuild nuget cl vstest.console bundle bundler gem rspec rubocop phpunit phpstan pest swift swiftc
    swiftlint xcodebuild xcrun pod flutter dart iex rebar3 ghc cabal stack dune opam zig nim protoc
    buf hugo jekyll pandoc pdflatex latexmk dot convert magick ffmpeg ffprobe split code open xdg-open
    explorer notepad ssh-add ssh-keyscan apt apt-get apt-cache dpkg dnf yum apk pacman zypper brew snap
    choco winget scoop tflint tfsec trivy semgrep gitleaks direnv mise nix devbox pg_isready createdb docker
    agentguard date hostname history sqlfluff sqlx diesel autoflake autopep8 yapf pyupgrade vulture knip
    depcheck terser objcopy strip ctags ast-grep exiftool"""
)
CLOUD = names(
    """aws gcloud gsutil bq az azcopy azd oci doctl hcloud linode-cli vultr-cli scw ibmcloud aliyun
    openstack kubectl oc helm helmfile kustomize eksctl kops kubeadm kind minikube k3d argocd flux istioctl
    velero skaffold terraform tofu terragrunt pulumi cdk cdktf sam serverless sls sst amplify copilot eb
    heroku fly flyctl vercel netlify railway render wrangler firebase supabase neonctl pscale turso atlas
    cockroach influx snow databricks dbt vault consul nomad etcdctl rclone s3cmd s5cmd mc b2 restic
    borg ansible ansible-playbook salt vagrant multipass lxc incus virsh vboxmanage cf stripe twilio flyway
    liquibase goose dbmate migrate rabbitmqctl rabbitmqadmin doppler op aws-vault huggingface-cli hf
    talosctl k0s k3s rosa clusterctl linkerd cilium tkn argo temporal pulsar-admin confluent"""
)
RUNNERS = {
    **dict.fromkeys(names("uv poetry pdm hatch pipenv rye pixi pipx conda mamba micromamba"), "run"),
    **dict.fromkeys(names("npm pnpm yarn bun"), "exec dlx x"),
    **dict.fromkeys(names("bundle bundler composer rbenv pyenv asdf mise aws-vault"), "exec"),
    "nix": "run",
}
"""The verbs after which a program runs the rest as a command."""
MAY_RUN = names("exec --exec watch develop --command")
"""Early among an everyday tool's arguments, a sign that a command follows."""
CONSOLES = {
    "rails": "ruby",
    "manage": "python",
    "django-admin": "python",
    "flask": "python",
    "artisan": "php",
}
"""Frameworks that run code in the application, and its language."""
RUNS_HERE = names("doppler op railway")
SETS_UP_SHELL = names(
    """ssh-agent pyenv rbenv nodenv nvm fnm asdf mise direnv brew conda micromamba starship zoxide opam
    dircolors"""
)
SETUP_VERBS = names("ssh-agent dircolors init env hook shellenv shell.bash activate virtualenv-init export")
"""With one of these, such a program prints harmless shell code, meant for `eval`."""

INSTALLS = names(
    "install i ci add get uninstall remove rm un update upgrade view info why ls list test sync download"
)
RUINOUS = names("destroy nuke wipe teardown obliterate")
"""Destructive in any name."""
PLAINLY_DESTRUCTIVE = RUINOUS | names(
    """delete del rm remove drop purge terminate truncate erase prune flush flushall unpublish deprovision
    decommission"""
)
DESTRUCTIVE = PLAINLY_DESTRUCTIVE | names(
    """rb rmr rmdir reset uninstall undeploy undefine revoke deregister release-address drain expire forget
    empty clear fresh kill stop shutdown reboot disable detach deletefile cleanup rollback abandon unset"""
)
"""Destructive where a cloud tool or a data store is concerned."""
EMPTIES = PLAINLY_DESTRUCTIVE | names("reset fresh rollback empty clear")
SHIPS = names("deploy publish")
STORES = names(
    """db database databases schema table tables migrate ecto doctrine data prod production staging bucket
    users backups seed"""
)
REHEARSALS = names("test tests spec check dry lint plan preview docs help")
READ_VERBS = names(
    """get list ls describe show view read cat head tail diff plan validate lint check checks fmt inspect
    whoami explain wait watch print synth template verify info scan stat du size lsd lsf help filter
    lookup"""
)
READ_NOUNS = names(
    "logs log status version history top events search output config context cluster snapshots graph"
)
"""These read only where no verb follows: `aws logs delete-log-group` does not."""
OTHER_VERBS = READ_VERBS | names(
    """create add new edit set update put cp copy upload comment install init login build test deploy
    publish exec ssh"""
)
SENDS = names("send reply forward post tweet invite notify broadcast")
