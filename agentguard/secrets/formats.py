"""What secrets look like, as RE2 patterns.

They run on a copy of the text with one byte for each character. In it, JSON's escapes are spelled
so that `\\n` is still a line break, and `\\"` is two `\\x01`.
"""

_A = "[A-Za-z0-9]"
_U = r"[\w-]"
_H = "[0-9a-f]"
_B = "[A-Za-z0-9+/]"

DISTINCT = {
    "age_key": "AGE-SECRET-KEY-1[0-9A-Z]{50,}",
    "anthropic_key": rf"sk-ant-{_U}{{20,}}",
    "atlassian_token": r"AT[AC]TT3[\w=-]{40,}",
    "aws_bedrock_key": rf"(?:ABSKQmVkcm9ja|bedrock-api-key-){_B}{{40,}}=*",
    "buildkite_token": f"bkua_{_H}{{40,}}",
    "cerebras_key": "csk-[a-z0-9]{40,}",
    "digitalocean_token": f"do[opr]_v1_{_H}{{40,}}",
    "docker_token": rf"dckr_[op]at_{_U}{{20,}}",
    "doppler_token": rf"dp\.(?:pt|st|sa|ct)\.(?:{_U}+\.)?{_A}{{40,}}",
    "fly_token": rf"fm[12][ar]?_{_B}{{60,}}=*",
    "github_token": rf"gh[pousr]_{_A}{{30,}}|github_pat_\w{{30,}}",
    "gitlab_token": rf"gl(?:pat|dt|rt|ptt|cbt|oas|soat|agent)-{_U}{{20,}}(?:\.\w\w\.\w{{9}})?",
    "google_token": rf"GOCSPX-{_U}{{20,}}|ya29\.[\w.-]{{30,}}",
    "grafana_token": rf"glsa_\w{{32,}}|glc_{_B}{{32,}}=*",
    "groq_key": f"gsk_{_A}{{40,}}",
    "jwt": rf"eyJ{_U}{{8,}}\.ey{_U}{{6,}}\.{_U}{{10,}}",
    "langsmith_key": r"lsv2_(?:pt|sk)_\w{32,}",
    "linear_key": f"lin_(?:api|oauth)_{_A}{{32,}}",
    "netlify_token": f"nf[pcoub]_{_A}{{36,}}",
    "new_relic_key": "NRAK-[A-Z0-9]{27}",
    "notion_token": f"ntn_{_A}{{40,}}",
    "agentguard_key": "agr_[0-9a-f]{16}_[0-9a-f]{48}|agl_[0-9a-f]{40}",
    "npm_token": f"npm_{_A}{{30,}}",
    "onepassword_token": r"ops_eyJ[\w+/=-]{60,}",
    "openai_key": rf"sk-(?:proj|svcacct|admin)-{_U}{{20,}}",
    "openrouter_key": f"sk-or-v1-{_H}{{32,}}",
    "perplexity_key": f"pplx-{_A}{{40,}}",
    "pinecone_key": r"pcsk_\w{40,}",
    "planetscale_token": r"pscale_(?:tkn|pw|oauth)_[\w.=-]{32,}",
    "postman_key": f"PMAK-{_H}{{24}}-{_H}{{34}}",
    "pypi_token": rf"pypi-Ag{_U}{{40,}}",
    "rubygems_key": f"rubygems_{_H}{{48}}",
    "sendgrid_key": rf"SG\.{_U}{{16,}}\.{_U}{{32,}}",
    "sentry_token": r"sntry[su]_[\w+/=]{40,}",
    "shopify_token": f"shp(?:at|ca|pa|ss)_{_A}{{32,}}",
    "slack_token": rf"xox[abcdeoprs](?:\.xox[bp])?-[\w%-]{{16,}}|xapp-\d-{_U}{{20,}}",
    "square_token": rf"sq0(?:atp|csp)-{_U}{{22,}}",
    "stripe_key": rf"[sr]k_(?:live|test|prod)_{_A}{{16,}}|whsec_{_B}{{24,}}=*",
    "supabase_key": rf"sbp_{_H}{{40}}|sb_secret_{_U}{{20,}}",
    "tailscale_key": rf"tskey-[a-z]+-{_U}{{20,}}",
    "tavily_key": f"tvly-(?:dev-|prod-)?{_A}{{24,}}",
    "vault_token": rf"hv[sbr]\.{_U}{{24,}}",
}
"""These count wherever they stand."""

WORDS = {
    "api_key": rf"sk-{_U}{{20,}}|sk_{_A}{{32,}}",
    "aws_access_key": "(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    "azure_secret": r"[\w~.]{3}\dQ~[\w~.-]{31,34}",
    "databricks_token": f"dapi{_H}{{32}}",
    "discord_token": rf"[MNO][TDjz]{_A}{{22,26}}\.{_U}{{6}}\.{_U}{{27,}}",
    "google_key": f"AIza{_U}{{30,40}}",
    "huggingface_token": f"hf_{_A}{{30,}}",
    "mailchimp_key": rf"{_H}{{32}}-us\d\d?",
    "mailgun_key": f"key-{_H}{{32}}",
    "pulumi_token": f"pul-{_H}{{40}}",
    "replicate_token": f"r8_{_A}{{36,}}",
    "resend_key": f"re_{_A}{{8}}_{_A}{{24}}",
    "telegram_token": rf"(?:bot)?\d{{8,10}}:AA{_U}{{32,}}",
    "terraform_token": rf"{_A}{{14}}\.atlasv1\.[\w=-]{{60,}}",
    "twilio_key": f"SK{_H}{{32}}",
    "xai_key": f"xai-{_A}{{40,}}",
}
"""These could occur inside other text, so they count only as a whole word that looks random."""

_QUOTE = r"""["'\x01]"""
_NOT = r"""^\s"'`\x01\\"""

PRIVATE_KEY = r"---- ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?----+|Private-Lines: \d+"

SETTINGS = {
    "webhook": rf"hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]+/)+({_A}{{20,}})"
    rf"|discord(?:app)?\.com/api/webhooks/\d+/({_U}{{40,}})",
    # Digits and then `?`, `#` or `,` are a port, with an address somewhere after it.
    "url_password": rf"://(?://)?[{_NOT}/:<>\[]*:((?:[{_NOT}\d/@<>]|\d+[{_NOT}\d/@<>?#,])[{_NOT}/<>]*|\d+"
    rf"|[{_NOT}\d/@<>][{_NOT}@<>:,]*)@[\w\[$%{{]",
    "signed_url": r"[?&;](?:sig|X-(?:Amz|Goog)-Signature)=([\w%+/=-]{32,})",
    "password": r"(?:machine \S+\s+login \S+\s+password |sshpass -p\s|docker login [^\n|;]*?-p |redis-cli [^\n|;]*?-a "
    "|ConvertTo-SecureString (?:-String )?"
    rf"|curl [^\n|;]*?(?:-u|--user) {_QUOTE}*[\w.@-]+:|mysql(?:dump)? [^\n|;]*?-u ?\w+ -p)"
    rf"{_QUOTE}*([{_NOT}-][{_NOT}]{{5,}})",
    "database_password": rf"(?:(?i:identified by|(?:with|login|encrypted) password) '|(?m:^)requirepass )"
    rf"([{_NOT}]{{6,}})",
    "cookie": r"\t(?:TRUE|FALSE)\t+\d+\t+[\w.-]+\t+([\w%+/=.:-]{16,})",  # a line of a cookie jar
}
"""Here the surroundings say that the group is secret."""

SEED_PHRASE = (
    rf"(?i:mnemonic|(?:seed|recovery)[_ -]?phrase){_QUOTE}* *[:=] *{_QUOTE}*"
    "((?:[a-z]{3,8} ){11,23}[a-z]{3,8})"
)

AUTHORIZATION = (
    rf"(?:[Bb]earer |(?i:authorization){_QUOTE}*[:=] *{_QUOTE}*(?:[A-Za-z-]+ )?)([\w.~+/-]{{8,}}=*)"
)

OPTION = rf"--(?:[a-z]+-)?(?:password|token|secret|api-key) {_QUOTE}*([{_NOT}-][{_NOT}]{{5,}})"

COOKIES = (
    rf"(?:(?i:cookies?){_QUOTE}*\]?[ \t]*[:=][\s\[]*|--cookie |curl [^\n|;]*-b ){_QUOTE}*[\w.-]+=[^\n\x01']+"
)

_SUFFIX = r"(?:[_-]?\d\d?|(?:_[A-Z0-9]{1,10}){1,2}|[_-]?(?i:base|data|value|string))?"
_PASSWORD = rf"(?:(?i:pass(?:word|wd|phrase)?|pwd)|_PW){_SUFFIX}"
_KEY = rf"(?:(?i:secret|token|[\w.-]key|credentials?|auth|cookie|sess(?:ion)?_?id)|SALT|_PAT){_SUFFIX}"
KEYWORD = f"(?:{_PASSWORD}|{_KEY})"
SIGN = (
    r"(?::[ \t]*&?[sS]tr(?:ing)?[ \t]*=[ \t]*"  # past a type
    rf"|{_QUOTE}*\]?[ \t]*(?::=|=>|\?=|=|:)[ \t]*|>)"
)
ASSIGNMENT = (
    rf"{_PASSWORD}{SIGN}[^\s=][^\n]{{3}}"
    rf"|{_KEY}{SIGN}(?:b?{_QUOTE}+[^\n\x01\"']{{8}}|[{_NOT}=][{_NOT}]{{15}}"
    rf"|[{_NOT}=][{_NOT},()]{{7,}}(?:[^\w,()]|,[ \w]*=|$))"
)

_NAME = rf"[\w./-]*{KEYWORD}"
_STRING = rf"{_QUOTE}+([^\n\x01\"']{{4,}}){_QUOTE}"
NAMED = [
    rf"\( *{_QUOTE}+({_NAME}){_QUOTE}+,\s*(?:default ?= ?)?{_STRING}+\s*\)",  # define(), getenv()
    rf"({_NAME}){_QUOTE}*[\])]? (?:\|\||\?\?|\?:|or) {_STRING}",  # a fallback in code
    rf"\$\{{({_NAME}):[-=]?([{_NOT}}}?+=-][{_NOT}}}]{{3,}})\}}",  # a fallback in a shell
    rf"<(?:name|key)>({_NAME})</\w+>\s*<(?:value|string)>([^<\n]{{4,}})<",
    rf"(?:ENV|setenv|setx|set -[a-zU]+|#define|(?:config|configure) set) +({_NAME})[ \t]+{_QUOTE}*([{_NOT}=]{{4,}})",
]
"""The first group is a name, and the second is its value."""

_LAST_WORD = rf"[ \t]+`?([{_NOT}*`][{_NOT}`]{{2,}}[{_NOT}`,;({{])`?[ \t]*(?m:[\r\"\x01]|$)"
CAPTIONS = [
    rf"\b[A-Z][\w-]* (Pass(?:word|phrase)):{_LAST_WORD}",
    rf"\*\*[\w -]*\b((?i:pass(?:word|phrase)))(?::\*\*|\*\*:){_LAST_WORD}",  # Markdown
]
"""A name that is written for people, so that what follows it is no variable."""

FOLDED = rf"({_NAME}): *[>|][+-]?\r?\n"
LABEL = (
    rf"(?i:name|key){_QUOTE}*[ \t]*[:=][ \t]*{_QUOTE}*({_NAME}|[\w.-]*(?i:sid|_session))(?:{_QUOTE}|\r?\n|,)"
    rf"|({_NAME}){_QUOTE}* ?[:=]? ?\{{\s*{_QUOTE}*(?:sensitive|type|value|default|description)"
)
"""A name whose value is in a field called `value`, somewhere in the same record."""

_CELLS = r"""[\w \t"\x01.,;|?()/-]*"""
_BORDER = r"(?:[,;]| *[|\t] *| +\? +|  +)"  # a box's lines are not ASCII, so they have become `?`
_HEADING = rf"(?:{KEYWORD}|(?i:[a-z] key))"
HEADER = (
    rf"(?m:(?:^|: ?\")({_CELLS}(?:{_HEADING}{_QUOTE}*{_BORDER}[\"\x01]*\w{_CELLS}"
    rf"|\w{_QUOTE}*{_BORDER}[\"\x01]*(?:\w[\w -]*)?{_HEADING}[ \"\x01|?]*))\r?$)"
)
ROW = rf"{KEYWORD}{_QUOTE}*(?:,|(?:[ \t]*[|\t]| +\?|  )[ \t]*){_QUOTE}*[{_NOT},|]{{6}}"

RULES = [
    ("private_key", PRIVATE_KEY, "private_key"),
    *((kind, pattern, "token") for kind, pattern in DISTINCT.items()),
    *((kind, pattern, "word") for kind, pattern in WORDS.items()),
    *((kind, pattern, "setting") for kind, pattern in SETTINGS.items()),
    ("seed_phrase", SEED_PHRASE, "phrase"),
    ("authorization", AUTHORIZATION, "authorization"),
    ("secret", OPTION, "option"),
    ("cookie", COOKIES, "cookies"),
    ("secret", ASSIGNMENT, "assignment"),
    *(("secret", pattern, "named") for pattern in NAMED),
    *(("secret", pattern, "caption") for pattern in CAPTIONS),
    ("secret", FOLDED, "folded"),
    ("secret", LABEL, "label"),
    ("secret", HEADER, "column"),
    ("secret", ROW, "row"),
]
"""Kind, pattern and reader. Where two secrets overlap, the earlier rule names the kind."""
