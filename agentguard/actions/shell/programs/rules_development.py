"""Package managers, migration tools and containers, in the notation of `patterns`."""

from agentguard.types import Effect
from agentguard.types.steps import Risk

PATTERNS: dict[str, dict[Risk | Effect, str]] = {
    "agentguard": {
        Risk.GUARD_TAMPER: """
            ^approvals|console|serve|install|uninstall|init|hook; ^trash purge;
            ^trash --f*|-f|--to|--to=*; ^proxy --a*; ^log trim; --watch
        """,
        Effect.READ: "^explain|scan|log|doctor; ^trash ^list|status; ^undo --list",
        Risk.GIT_DISCARD: "^undo",
    },
    "pip pipx uv poetry pdm conda mamba": {
        Risk.GUARD_TAMPER: "uninstall|remove agentguard|agentguard[[=<>~]*"
    },
    "pip": {Risk.SYSTEM_CHANGE: "^uninstall pip; ^uninstall --break-system-packages"},
    "npm pnpm yarn bun": {
        Risk.PUBLISH: "^publish|unpublish|deprecate; ^npm ^publish; ^dist-tag ^add|rm; --filter publish",
        Risk.GRANT: """
            ^owner|team ^add|rm|remove; ^access ^set|grant|revoke|public|restricted|edit|2fa-*
            ^token ^create|revoke
        """,
    },
    "uv poetry pdm hatch rye flit maturin twine": {Risk.PUBLISH: "^publish|upload"},
    "cargo": {Risk.PUBLISH: "^publish|yank", Risk.GRANT: "^owner --add|--remove|-a|-r"},
    "cargo sqlx diesel": {Risk.DATABASE_DESTROY: "database|db ^drop|reset; migrate|migration ^revert|redo"},
    "gem": {Risk.PUBLISH: "^push|yank"},
    "dotnet nuget": {
        Risk.PUBLISH: "^push|delete; ^nuget ^push|delete",
        Risk.DATABASE_DESTROY: "^ef database ^drop; ^ef database ^update ^0",
    },
    "mvn mvnw gradle gradlew": {
        Effect.EXECUTE: "publishToMavenLocal !publish",
        Risk.PUBLISH: "deploy|release:perform|publish*",
        Risk.DATABASE_DESTROY: "flyway:clean|flywayClean|liquibase:dropAll",
    },
    "lerna changeset vsce dart flutter pod mix cabal": {
        Risk.PUBLISH: "publish|unpublish|hex.publish; ^trunk ^push|delete"
    },
    "goreleaser": {Risk.PUBLISH: "^release !--snapshot"},
    "semantic-release": {Risk.PUBLISH: "!help"},
    "mkdocs": {Risk.DEPLOY: "^gh-deploy"},
    "conda mamba micromamba": {Risk.OUTSIDE_DELETE: "^env ^remove; ^remove --all"},
    "prisma": {
        Risk.DATABASE_DESTROY: "^migrate ^reset; ^db ^push --force-reset|--accept-data-loss; ^db ^execute",
        Risk.DEPLOY: "^migrate ^deploy",
    },
    "alembic flask": {Risk.DATABASE_DESTROY: "downgrade !--sql"},
    "manage django-admin django": {
        Effect.EXECUTE: "^test|check|makemigrations|showmigrations|sqlmigrate|sqlflush",
        Risk.DATABASE_DESTROY: "^flush|reset_db|reset_schema|drop_test_database; ^migrate zero",
    },
    "rails rake": {
        Risk.DATABASE_DESTROY: "db:schema:load|db:structure:load|db:seed:replant|db:migrate:down|db:truncate_all"
    },
    "rails": {Effect.EXECUTE: "^generate|g|destroy|d"},
    "artisan": {Risk.DATABASE_DESTROY: "migrate:refresh"},
    "knex sequelize sequelize-cli typeorm drizzle-kit mikro-orm": {
        Risk.DATABASE_DESTROY: """
            *:drop|*:undo*|*:rollback|*:revert|*:fresh|migrate:down|drop; ^push --force
        """
    },
    "flyway": {Risk.DATABASE_DESTROY: "clean|undo"},
    "liquibase": {Risk.DATABASE_DESTROY: "dropAll|drop-all"},
    "goose dbmate migrate": {Risk.DATABASE_DESTROY: "down|down-to|drop|reset|rollback"},
    "atlas": {Risk.DATABASE_DESTROY: "^schema ^clean"},
    "dbt": {Risk.DATABASE_DESTROY: "--full-refresh"},
    "dropdb dropuser pg_dropcluster pg_resetwal mysqlfrm": {Risk.DATABASE_DESTROY: "!--version"},
    "mysqladmin mariadb-admin": {
        Risk.DATABASE_DESTROY: "drop|shutdown",
        Effect.READ: "status|ping|processlist|version",
    },
    "pg_restore": {Effect.READ: "-l|--list", Risk.DATABASE_DESTROY: "-c|--clean"},
    "pg_ctl pg_ctlcluster": {
        Risk.SYSTEM_CHANGE: "stop immediate; immediate stop; kill",
        Effect.READ: "status",
    },
    "mongorestore mongoimport": {Risk.DATABASE_DESTROY: "--drop"},
    "docker": {
        Risk.TEARDOWN: """
            ^system|volume|container|image|network ^prune !-h; ^prune; ^volume ^rm|remove; ^down -v|--volumes|--rmi
            ^rm -v|--volumes; ^rm -a|--all; ^stack|service|secret|node|config ^rm|remove; ^swarm ^leave
            ^system ^reset; ^machine ^rm|reset
        """,
        Risk.PUBLISH: "^push; ^image|manifest ^push; ^build|buildx --push",
        Risk.DEPLOY: "^stack ^deploy; ^service ^update|scale",
        Effect.READ: "^ps|images|logs|inspect|version|info|stats|top|config|history; ^volume|network|image ^ls|inspect",
    },
    "gh glab": {
        Effect.FETCH: "^search; ^pr|issue|mr|run ^list|view|status|checks|diff; ^repo ^clone; ^pr|mr ^checkout",
        Risk.TEARDOWN: "^api DELETE; ^api -XDELETE|--method=DELETE; ^repo ^archive|transfer",
        Risk.PUBLISH: "^release ^create|upload",
        Risk.GRANT: "^repo ^edit --visibility; ^ssh-key|deploy-key ^add; ^repo ^deploy-key ^add",
        Risk.GIT_HISTORY: "^repo ^sync --force",
        Risk.SECRET_READ: "^auth ^status -t|--show-token",
    },
    "claude gemini cursor-agent": {Risk.AS_USER: "--resume|--continue|--session-id; -r|-c !mcp; ^resume"},
    "codex": {Risk.AS_USER: "^resume|fork; ^exec|e ^resume|fork"},
    "ssh-keygen": {Effect.EXECUTE: "-l|-y|-F|-R|-t"},
    "gpg gpg2": {
        Risk.SECRET_READ: "--export-secret-*",
        Risk.OUTSIDE_DELETE: "--delete-secret-*",
        Effect.READ: "--verify|--list-*",
    },
    "pass gopass": {Risk.OUTSIDE_DELETE: "^rm", Risk.SECRET_READ: "^show"},
    "jj": {Risk.GIT_HISTORY: "^abandon; ^op ^abandon", Effect.READ: "^status|st|log|diff|show"},
    "svn hg": {
        Risk.GIT_DISCARD: "^revert|purge|strip; ^update -C|--clean",
        Effect.READ: "^status|log|diff|info",
    },
}
