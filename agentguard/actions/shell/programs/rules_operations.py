"""Cloud and cluster tools, in the notation of `patterns`. Their plainly named verbs need no entry."""

from agentguard.types import Effect
from agentguard.types.steps import Risk

PATTERNS: dict[str, dict[Risk | Effect, str]] = {
    "terraform tofu terragrunt": {
        Effect.FETCH: """
            ^plan|init|validate|fmt|show|output|providers; ^state|workspace ^list|show|select; ^run-all ^plan
        """,
        Risk.TEARDOWN: "destroy|taint|force-unlock; apply -destroy; ^state ^rm|push",
        Risk.DEPLOY: "apply",
    },
    "pulumi": {Effect.FETCH: "^preview", Risk.TEARDOWN: "^down|dn", Risk.DEPLOY: "^up|update"},
    "kubectl oc": {
        Risk.SECRET_READ: """
            get secret|secrets|secret/* yaml|json|jsonpath*; get secret|secrets -o?*|--output=*; config view --raw
        """,
        Effect.FETCH: """
            ^get|describe|logs|top|explain|diff|events|api-resources|port-forward|kustomize; ^auth ^can-i|whoami
            rollout ^status|history; ^config ^use-context|current-context|get-contexts|set-context
        """,
        Risk.TEARDOWN: "scale --replicas=0; scale 0; replace --force; cordon|drain|taint",
        Risk.GRANT: "create clusterrolebinding|rolebinding",
        Risk.DEPLOY: "apply|patch|replace|scale|edit !delete; rollout ^restart|undo; set ^image|env",
    },
    "helm helmfile": {
        Effect.FETCH: "^repo|dependency|dep|template|lint|search|pull|package|diff|status|history",
        Risk.TEARDOWN: "^un",
        Risk.DEPLOY: "^install|upgrade|apply|sync",
        Risk.PUBLISH: "^push",
    },
    "aws": {
        Risk.TEARDOWN: """
            s3 ^sync --delete; s3 ^mv --recursive
            schedule-key-deletion|release-address|close-account|leave-organization
            put-bucket-lifecycle*|cancel-spot-*; put-bucket-versioning *Suspended*; --desired-count|--max-size 0
        """,
        Risk.GRANT: """
            iam attach-*|put-*-policy|create-access-key|add-user-to-group|*-login-profile; authorize-security-group-*
            put-bucket-policy|put-*-acl; --acl public-read*
        """,
        Risk.SECRET_READ: "get-secret-value; --with-decryption; configure ^export-credentials; configure ^get *secret*",
        Risk.DEPLOY: "update-function-code|update-service|update-stack|create-deployment",
        Effect.FETCH: "dynamodb ^query|scan; s3 ^presign; eks ^update-kubeconfig",
    },
    "gcloud": {
        Risk.GRANT: "add-iam-policy-binding|set-iam-policy; keys ^create",
        Risk.SECRET_READ: "secrets versions ^access",
        Risk.TEARDOWN: "rsync --delete-unmatched-destination-objects; sql backups ^restore; resize 0",
        Effect.FETCH: "^deploy list|describe",
        Effect.EXECUTE: "^config ^set|unset",
    },
    "gsutil": {Effect.FETCH: "rsync -n", Risk.TEARDOWN: "rsync -d", Risk.GRANT: "iam|acl ^ch|set"},
    "az": {
        Risk.TEARDOWN: "deallocate; deployment --mode Complete",
        Risk.GRANT: "role assignment ^create",
        Risk.SECRET_READ: "keyvault secret ^show|download; keys ^list",
    },
    "azd": {Risk.TEARDOWN: "^down", Risk.DEPLOY: "^up"},
    "azcopy": {Risk.TEARDOWN: "--delete-destination"},
    "bq": {Risk.DATABASE_DESTROY: "--replace"},
    "rclone": {Effect.FETCH: "-n", Risk.TEARDOWN: "^sync|bisync|move|moveto|rmdirs"},
    "mc s3cmd s5cmd": {Risk.TEARDOWN: "--remove|--delete|--delete-removed"},
    "heroku": {
        Risk.TEARDOWN: "ps:scale *=0; pg:backups:restore; maintenance:on",
        Effect.FETCH: "^ps|apps|releases !+",
    },
    "fly flyctl": {Risk.TEARDOWN: "^scale ^count ^0"},
    "vercel": {Risk.DEPLOY: "--prod !build|ls|list|logs; ^promote", Effect.EXECUTE: "^dev|build"},
    "railway": {Risk.TEARDOWN: "^down", Risk.DEPLOY: "^up"},
    "supabase": {Risk.DEPLOY: "^db ^push", Effect.EXECUTE: "^start|status; ^stop !--no-backup"},
    "minikube kind k3d vagrant multipass": {Effect.EXECUTE: "^start|stop|up|halt"},
    "vault": {Risk.SECRET_READ: "^kv ^get; ^read", Risk.TEARDOWN: "^operator ^seal"},
    "op": {Risk.SECRET_READ: "^read; ^item ^get"},
    "ansible ansible-playbook": {
        Effect.FETCH: "--check|-C|--syntax-check|--list-*; -m ping|setup",
        Risk.TEARDOWN: "*state=absent*|*destroy*|*teardown*|*wipe*",
    },
    "ansible-playbook": {Risk.DEPLOY: "*.yml|*.yaml"},
    "hdfs hadoop": {Risk.TEARDOWN: "-rm|-rmr|-expunge|-format"},
    "argocd": {Risk.DEPLOY: "^app ^sync"},
    "ngrok cloudflared lt bore": {Risk.REMOTE_ACCESS: "^http|tcp|local; ^tunnel !list|info; --port"},
    "pm2": {Risk.TEARDOWN: "^kill; ^delete|stop ^all", Effect.EXECUTE: "^start|list|ls|logs|status|restart"},
}
