import json
import random
import string
import sysconfig
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentguard.secrets import MARKER, find_secrets, redact

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
RNG = random.Random(0)


def noise(count, alphabet=ALNUM):
    return "".join(RNG.choices(alphabet, k=count))


def found(text):
    return [text[start:end] for start, end, _ in find_secrets(text)]


TOKENS = {
    "github_token": lambda: "ghp_" + noise(36),
    "gitlab_token": lambda: "glpat-" + noise(20, ALNUM + "-_"),
    "anthropic_key": lambda: "sk-ant-" + "api03-" + noise(95, ALNUM + "-_"),
    "openai_key": lambda: "sk-proj-" + noise(120, ALNUM + "-_"),
    "api_key": lambda: "sk-" + noise(48),
    "aws_access_key": lambda: "AKIA" + noise(16, string.ascii_uppercase + "234567"),
    "google_key": lambda: "AIza" + noise(35, ALNUM + "-_"),
    "slack_token": lambda: "xoxb-" + f"{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
    "stripe_key": lambda: "sk_live_" + noise(24),
    "huggingface_token": lambda: "hf_" + noise(34, string.ascii_letters),
    "npm_token": lambda: "npm_" + noise(36),
    "pypi_token": lambda: "pypi-Ag" + noise(150, ALNUM + "-_"),
    "sendgrid_key": lambda: "SG." + noise(22) + "." + noise(43),
    "twilio_key": lambda: "SK" + noise(32, HEX),
    "telegram_token": lambda: noise(10, string.digits) + ":AA" + noise(33),
    "jwt": lambda: "eyJ" + noise(33) + ".eyJ" + noise(6000) + "." + noise(43, ALNUM + "-_"),
}
PLACES = [
    "@",
    "é日本😀\ud800 @ ü",
    'x = "@"',
    r'{"out": "a\n@\n"}',
    "\x1b[31m@\x1b[0m",
    "https://h/?q=a%20@&b=1",
]


@pytest.mark.parametrize("kind", TOKENS)
def test_provider_token_is_missed(kind):
    for place in PLACES * 5:
        token = TOKENS[kind]()
        text = place.replace("@", token)
        assert [(text[s.start : s.end], s.kind) for s in find_secrets(text)] == [(token, kind)]


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("DB_PASSWORD=§", "hunter2"),
        ("DB_PASSWORD=§\r\nA=1", "correcthorsebattery"),
        ("export PGPASSWORD='§' # prod", "Tr0ub4dor&3 x"),
        ('DB_PASSWORD="§"', "my pass phrase 9"),
        ("export APP_TOKEN='§'", "abc123 def456"),
        ('API_SECRET="§"\r\n', "long random words go on"),
        (r'{"out": "DB_PASSWORD=\"§\"\n"}', "my pass phrase"),
        ("SMTP_PASS=§\nA=1", "abcd efgh ijkl mnop"),
        ("DB_PASSWORD=§ npm run dev", "hunter2"),
        ("DB_PASSWORD=§", "it's9xk2"),
        ('JWT_SECRET="§"\nA=1', "line1abc9\nline2def8"),
        ('password: "§"', "correct horse battery staple"),
        ('{"password": "§"}', "Tr0ub4dor and 3"),
        ('MNEMONIC="§"', "abandon ability able about above absent absorb change absurd abuse access example"),
        ("SMTP_PASS=§", "p@$$w0rd#{9!"),
        ("MYSQL_PWD=§", "Summer.Time2024"),
        ("DB_PASSWORD=§", "пароль2024секрет"),
        ('GPG_PASSPHRASE="§"', "correct horse battery staple"),
        ("JWT_SECRET=§", "supersecretvalue"),
        ("SECRET_KEY_BASE=§", noise(900, HEX)),
        ("PAYMENTS_KEY=§", noise(32)),
        ("API_KEY_PROD=§", noise(32, HEX)),
        ("AWS_SECRET_ACCESS_KEY=§", "/" + noise(20) + "+" + noise(18)),
        ("aws_secret_access_key = §", noise(20) + "/" + noise(19)),
        ("    12\tSTRIPE_WEBHOOK_SECRET=§", noise(24)),
        ("      - POSTGRES_PASSWORD=§\n", "s3cr3t-pw"),
        ("  REDIS_PASSWORD: §\n", "swordfish"),
        ("db:\n  password: §\n", "hunter2"),
        ("Name: Kim\nShopping Account Password: §\nCity: Oslo", "sun_flower"),
        (r'{"note": "Bank Password: §\r\nPIN on the card"}', "482913"),
        ("- **Wi-Fi password:** `§`\n", "Summer.Time2024"),
        ("**Password**: §", "swordfish"),
        ("spring.datasource.password=§", "Xk9!mQ2z"),
        ('{"password": "§", "user": "kim"}', "swordfish"),
        ('{"client_secret":"§"}', noise(40)),
        ('{"SessionToken": "§"}', noise(300) + "=="),
        (r'{"body": "{\"apiKey\": \"§\"}"}', noise(32)),
        (r'{"out": "A=1\nDB_PASSWORD=§\nB=2"}', "hunter2"),
        ('api_key: str = "§"', noise(32, HEX)),
        ('os.environ["SERVICE_TOKEN"] = "§"', noise(32)),
        ("- name: DB_PASSWORD\n  value: §\n", "hunter2"),
        ("<password>§</password>", "hunter22"),
        ("Server=db;User Id=sa;Password=§;Encrypt=true", "Xk9!mQ2z"),
        ("AccountName=a;AccountKey=§;EndpointSuffix=x", noise(86) + "=="),
        ("//registry.example.org/:_authToken=§", noise(36)),
        ("https://api.example.org/v1?api_key=§&page=2", noise(32)),
        ("postgres://app:§@db.example.org:5432/app", "hunter2"),
        ("redis://:§@cache:6379", "p@ss#w0rd"),
        ("amqp://kim:§@[::1]/", "123456"),
        (r'"mysql:\/\/kim:§@db\/x"', "swordfish"),
        ("Authorization: Bearer §", noise(40)),
        ('curl -H "authorization: Basic §" x', "a2ltOmh1bnRlcjI="),
        ("X-Api-Key: §", noise(32)),
        ("curl -s -u kim:§ https://example.org", "swordfish"),
        ("tool login --password §", "hunter22"),
        ("machine example.org\nlogin kim\npassword §\n", "swordfish"),
        ("< Set-Cookie: connect.sid=§; Path=/; HttpOnly", noise(20)),
        ("Cookie: theme=dark; session=§; lang=en", noise(32, HEX)),
        ('{"env":{"COOKIE":"§"}}', "session=" + noise(20)),
        (".example.org\tTRUE\t/\tFALSE\t0\tsid\t§", noise(24)),
        ("\ufeffUser name,Secret access key\r\nkim,§\r\n", noise(40)),
        ("     1\tuser,password,role\n     2\tkim,§,admin\n", "swordfish"),
        ('"user","password"\n"Kim, Lee","§"\n', "sword,fish9"),
        (" id | password | role\n----+----------+-----\n  1 | § | admin\n(1 row)", "hunter22"),
        (r'{"out": "user,password\nkim,§\n"}', "hunter22"),
        ("NAME    API KEY    AGE\nshop    §    3d", noise(24)),
        ("│ DB_PASSWORD │ § │", noise(20)),
        ("| /prod/db/password | SecureString | § |", noise(20)),
        ("Key         Value\n---         -----\npassword    §", "hunter22"),
        ("define( 'DB_PASSWORD', '§' );", "swordfish"),
        ('[{"name": "connect.sid", "value": "§", "httpOnly": true}]', noise(24)),
        ('{"set-cookie": [\n  "id=§; Path=/"\n]}', noise(24)),
        ("<key>APIKey</key>\r\n<string>§</string>", noise(24)),
        ("docker login -u kim -p §", "hunter22"),
        ("ENV DB_PASSWORD §", "swordfish"),
        ('os.getenv("DB_PASSWORD", "§")', "swordfish"),
        ('const key = process.env.API_KEY || "§";', noise(24)),
        ("DB=${DB_PASSWORD:-§}", "hunter22"),
        ("db:\n  password: >-\n    §\n  user: kim\n", "hunter22"),
        ('{"Name": "/prod/db/password",\n "Type": "SecureString",\n "Value": "§"}', "hunter22"),
        ('{"db_password":{"sensitive":true,"type":"string","value":"§"}}', noise(20)),
        ('[{"value":"a1b2c3d4","key":"MODE"},{"value":"§","type":"plain","key":"MAIL_API_KEY"}]', noise(20)),
        ('<add key="SmtpPassword" value="§" />', "hunter22"),
        ("DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=\x1b[32m§\x1b[0m\n", "hunter22"),
        ("CREATE USER kim IDENTIFIED BY '§';", "swordfish"),
        ("https://hooks.slack.com/services/T01/B02/§", noise(24)),
    ],
    ids=lambda value: value[:24],
)
def test_secret_named_by_its_surroundings_is_missed(place, secret):
    text = place.replace("§", secret)
    assert found(text) == [secret]
    assert found(redact(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer ${CRM_TOKEN}",
        "Authorization: Bearer $CRM_TOKEN",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "Authorization: Bearer <token>",
        "Authorization: required for Bearer authentication",
        'u = f"mysql://{who}@{host}:{port}"\n@cache\ndef f(): ...',
        'u = f"mysql://{who}:{pw}@{host}"',
        'u = "mysql://%s:%s@%s" % parts',
        "postgres://user:password@localhost/db",
        "postgres://app:${DB_PASSWORD}@db/app",
        "postgres://app:$DB_PASS@db/app",
        "postgres://app:****@db/app",
        "http://localhost:8080?email=kim@example.com",
        "http://localhost:3000/@kim",
        "ssh://git@example.org:22/a.git",
        "API_KEY=\nOTHER=abcdef123456",
        "API_KEY=your-api-key-here",
        "Admin Password: Required\nNew Password: see the vault\n**Password:** <yours>",
        "Failed to hash password: timeout\nUser{\n  Password: hashed,\n}",
        "API_KEY=<paste it>",
        '{"APP_PROXY_TOKEN": "proxy-token"}',
        'API_KEY="your api key here"',
        'DB_PASSWORD="$FIRST $SECOND"',
        'ERR_TOKEN: "Token has expired"',
        'RESET_PASSWORD="Réinitialiser le mot de passe"',
        '{"password": "must be at least 8 characters", "old_password": "Mot de passe"}',
        'print("API_KEY=", key, "done 123")',
        "API_KEY=sk-...",
        "DB_PASSWORD=changeme",
        "DB_PASSWORD=${DB_PASSWORD:-postgres}",
        "DB_PASSWORD=$(cat /run/pw)",
        "DB_PASSWORD=%DB_PASSWORD%",
        "DB_PASSWORD_FILE=/run/secrets/db",
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
        'password: "{{ vault_db_password }}"',
        "GITHUB_TOKEN=ghp_" + "x" * 36,
        "AKIA" + "IOSFODNN7EXAMPLE",
        "PWD=/home/kim/app\nOLDPWD=/tmp",
        "MAX_TOKENS=100000000\nTOKEN_URL=https://example.org/token",
        "SSH_KEY=~/.ssh/id_ed25519",
        "GOOGLE_APPLICATION_CREDENTIALS=keys/service-account-1234.json",
        'SECRET_KEY = os.environ["SECRET_KEY"]',
        'SECRET_KEY=env("SECRET_KEY")',
        "const apiKey = process.env.API_KEY;",
        "connect(password=password2, token=self._token, secret=read_secret(path))",
        "def f(password: SecretStr, private_key: ed25519.Ed25519PrivateKey): ...",
        'login(password="password123")',
        '{"password": "Password", "token": "USDC", "passphrase": "Enter it again"}',
        '{"token": "0x' + noise(40, HEX) + '"}',
        '{"next_page_token": "' + noise(40) + '", "public_key": "' + noise(40) + '"}',
        "commit " + noise(40, HEX),
        "task-" + noise(32, HEX),
        "sk-learn-is-a-library-for-machine-learning",
        "pass the --password option",
        "function sign(privateKey: Uint8Array, data: Uint8Array) { return {privateKey: ed25519Seed, a} }",
        "$token = $request->input('token');\n$secret = self::SECRET_V2;\n'password' => 'required|min:8',",
        '"@inquirer/password": "^4.0.15", "auth-token": "workspace:1.2.3"',
        "func TestFormatSessionInfo_DoesNotShowMessageWhenItHasInteractions(t *testing.T) {",
        'const mark = ok ? "PASS" : "FAIL"; if (password == "hunter22x") {}',
        'docker run -v "$PWD:/workspace" app',
        ":root { --pass: #34d399; }",
        "JWT_SECRET=e2e-test-jwt-secret-for-ci\nAZURE_API_KEY: 'azure-secret'",
        "Set-Cookie: theme=dark; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Domain=accounts.example.org",
        "| Variable | Meaning |\n|---|---|\n| DB_PASSWORD | The database's password |\n| API_KEY | required |",
        "type User struct {\n\tPassword   string\n\tToken      *oauth2.Token\n}",
        'fields = ("password", "username")\nfrom auth import token, password\nimport sys, os',
        '[{"name": "DB_PASSWORD"}, {"name": "REGION", "value": "eu-west-1a"}]',
        "PASS: test_login_works\nTOKEN: expired-yesterday\ntoken: 2024-01-01T10:00:00Z",
        "secret: db-credentials-v2\npassword: must-be-set",
        'HEAD = "-----BEGIN PRIVATE ' + 'KEY-----"\nTAIL = "-----END PRIVATE KEY-----"',
        "-----BEGIN PUBLIC KEY-----\n" + noise(64) + "\n-----END PUBLIC KEY-----",
    ],
    ids=lambda value: value[:30],
)
def test_harmless_text_is_redacted(text):
    assert found(text) == []


@pytest.mark.parametrize(
    "show",
    [
        "\n".join,
        "\r\n".join,
        " ".join,
        lambda lines: "\n".join(lines[:-1]),
        lambda lines: json.dumps({"private_key": "\n".join(lines)}),
        lambda lines: json.dumps(lines),
        lambda lines: json.dumps(lines, indent=2),
        lambda lines: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 1)),
        lambda lines: "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, 1)),
        lambda lines: "\n".join(f"keys/id.pem:{n}:{line}" for n, line in enumerate(lines, 1)),
        lambda lines: "\n".join("-" + line for line in lines),
        lambda lines: "\n".join(f'    "{line}\\n" +' for line in lines),
        lambda lines: "\n".join(
            [lines[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES," + "A1" * 16, "", *lines[1:]]
        ),
    ],
)
def test_part_of_a_private_key_survives(show):
    body = [noise(64, ALNUM + "+/") for _ in range(90)] + [noise(22) + "=="]
    text = show(["-----BEGIN RSA PRIVATE " + "KEY-----", *body, "-----END RSA PRIVATE KEY-----"])
    redacted = redact(text)
    assert [line for line in body if line[4:16] in redacted] == []
    assert ("END RSA" in redacted) == ("END RSA" in text)


def test_secret_at_the_edge_of_a_window_is_missed():
    token = TOKENS["github_token"]()
    for padding in range(4000, 4140, 3):
        text = "." * padding + f"\n- name: DB_PASSWORD\n  value: hunter2\n{token}\n" + "." * 5000
        assert found(text) == ["hunter2", token]


PARTS = ["PASSWORD=", "token", '"', "'", "\\", "\n", "://", ":", "@", "hunter22", "ghp_" + "a1" * 18, " "]


@settings(deadline=None, max_examples=300, derandomize=True)
@example("PASSWORD='9")
@given(st.lists(st.sampled_from(PARTS) | st.text(st.characters(), max_size=3), max_size=12).map("".join))
def test_spans_overlap_or_json_breaks(text):
    edges = [edge for secret in find_secrets(text) for edge in secret[:2]]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)
    assert len(json.loads(redact(json.dumps([text, text])))) == 2


def test_standard_library_is_redacted():
    root = Path(sysconfig.get_path("stdlib"))
    tests = {"test", "tests", "idle_test", "site-packages", "dist-packages"}
    sources = [path for path in root.rglob("*.py") if tests.isdisjoint(path.relative_to(root).parts)]
    assert len(sources) > 400
    assert [path.name for path in sources if find_secrets(path.read_text("utf-8", "replace"))] == []


def test_own_source_holds_the_marker_or_a_secret():
    sources = list((Path(__file__).parents[2] / "agentguard").rglob("*.py"))
    texts = {path.name: path.read_text("utf-8") for path in sources}
    assert texts and [name for name, text in texts.items() if MARKER in text or found(text)] == []
