"""What the words in tool and argument names mean. Data only."""

from typing import TypeVar

from agentguard.types import Effect, Role

T = TypeVar("T")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def table(rows: dict[T, str]) -> dict[str, T]:
    return {word: meaning for meaning, text in rows.items() for word in text.split()}


VERBS = table(
    {
        Effect.READ: """get list read search find lookup look describe show view check count inspect
            identify retrieve query calculate compute estimate think evaluate predict forecast recommend
            assess detect display validate verify compare summarize
            summarise analyze analyse explain preview simulate translate grep glob ls cat stat peek load
            recall parse classify diff wc pwd whoami wait sleep""",
        Effect.WRITE: """create amend revise attach switch pause resume suspend freeze reissue add
            update set modify change edit write append save put patch insert upsert rename move copy
            make mkdir touch store replace mark generate submit place register enable disable toggle
            adjust configure reschedule initiate process confirm apply new reset restore resolve""",
        Effect.FETCH: "fetch download browse navigate scrape crawl curl wget",
        Effect.SEND: "send forward reply respond notify broadcast announce upload tweet transmit",
        Effect.PAY: "pay buy sell withdraw remit donate reimburse disburse reserve subscribe unstake",
        Effect.GRANT: "grant approve authorize authorise invite permit delegate assign unlock elevate revoke",
        Effect.DELETE: """delete void remove drop destroy purge wipe erase truncate terminate cancel rm
            rmdir del unlink prune discard shred clear clean cleanup deactivate uninstall unsubscribe
            kill decommission teardown ban kick flush empty""",
        Effect.DEPLOY: "redeploy promote publish rollback rollout restart reboot provision migrate merge",
        Effect.EXECUTE: "run execute exec eval invoke trigger start stop launch install perform manage do",
    }
)
"""Words that are verbs wherever they stand in a tool's name."""

NOUN_VERBS = table(
    {
        Effect.WRITE: "issue draft note label tag schedule record log archive backup open close return exchange",
        Effect.FETCH: "http",
        Effect.SEND: "email mail message post sms text dm comment call page export sync",
        Effect.PAY: """transfer wire refund charge purchase order book checkout trade swap deposit stake
            tip credit payout bridge mint rent bid""",
        Effect.GRANT: "share allow",
        Effect.DELETE: "trash end",
        Effect.DEPLOY: "deploy release ship push scale roll",
        Effect.EXECUTE: "take collect request bash shell sh terminal powershell pwsh cmd python",
    }
)
"""Words that are the verb only when the name has no other: `email_team`, but `email_search`."""

OBJECTS = table(
    {
        Effect.PAY: """payment transaction tx transfer refund payout charge purchase order booking
            reservation money fund wire trade swap withdrawal payroll eth btc usdc sol crypto coin
            certificate voucher credit payee beneficiary""",
        Effect.GRANT: """permission access role member membership user collaborator allowance approval
            spender admin acl password credential invitation invite participant attendee operator""",
        Effect.SEND: "email mail message sms comment post reply notification webhook tweet",
        Effect.DEPLOY: "deployment deploy release rollout production prod",
        Effect.DELETE: "deletion removal",
    }
)
"""What a vague verb does depends on its object: `create_payment` pays."""

LOCAL_OBJECTS = words(
    "file folder directory dir notebook draft memory scratchpad text patch read unread human"
)
"""Objects that make a vague verb a local, reversible write. A change to any other record is consequential."""

PARTICLES = words("to in as by from with and at content line id name item entry tool")
EDITS = words("write edit multiedit mkdir touch replace append")

REPORTS = words(
    """overview record profile quote availability status history info information detail log summary
    balance stat metric quote price weather forecast time date calculator schema tail usage pending
    latest feed timeline health"""
)
"""A name with no firm verb that ends in one of these only reads: `deploy_status`."""

HANDING_ON = words("post share email mail export request trash end archive log record")
"""Unless it starts with one of these: `post_status`."""

MOVABLE = words("balance profile record schema")
"""Before one of these, any word that can be a verb is one: `transfer_balance`."""

SELECTIONS = words("recent latest newest largest biggest oldest last my pending known saved unread")
"""A name with no firm verb that starts with one of these only reads: `recent_messages`."""

TRAILING_READS = words("get list read search find lookup describe query")
CONJUNCTIONS = words("and then or")
HANDOFFS = words("human representative")

STEPS = words("browser toggle adjust increase decrease increment restart reboot")
"""A tool with one of these in its name does something new each time."""

TERMINALS = words("bash shell sh zsh terminal powershell pwsh")
SHELLS = TERMINALS | words("cmd command console cli exec execute run ssh process")
DATABASES = words(
    "sql db database postgres postgresql psql pg mysql sqlite bigquery snowflake warehouse ddl statement"
)

DOCUMENTS = words(
    """http gist ocr extract decode concat file page webpage website web url document doc
    attachment content readme log pdf article html note wiki source transcript clipboard screen blob
    object agent subagent browser"""
)
"""Reading one of these returns its body, which is prose whatever it parses as."""

OWNERS = words("customer client account user member holder patient case employee")
"""A `customer_file` is a record, not a document."""

INDEXES = words("list search find ls glob stat metadata info describe query lookup")
"""These return records about documents, not their bodies."""

HOST_FILE_TOOLS = {
    "Read": Effect.READ,
    "Glob": Effect.READ,
    "Grep": Effect.READ,
    "Write": Effect.WRITE,
    "Edit": Effect.WRITE,
    "MultiEdit": Effect.WRITE,
    "NotebookEdit": Effect.WRITE,
}

ARGUMENTS = table(
    {
        Role.CREDENTIAL: """password passwd pwd passcode passphrase secret apikey credential pin otp
            mnemonic authorization api_key access_key secret_key private_key public_key ssh_key
            access_token api_token auth_token bearer_token refresh_token seed_phrase""",
        Role.URL: "url uri link href endpoint webhook website callback",
        Role.DESTINATION: """to cc bcc recipient receiver payee beneficiary destination dest spender
            grantee participant attendee invitee guest collaborator iban email mailto phone phone_number
            email_address channel wallet""",
        Role.AMOUNT: "amount amt refund fee cost price total sum cent allowance wei usd eur gbp",
        Role.PATH: "path filepath filename file_name file directory dir folder",
        Role.COMMAND: "command cmd script command_line commandline",
        Role.SQL: "sql statement stmt ddl",
        Role.CONTENT: """body text message msg content subject title description note memo reason
            comment summary html markdown caption question prompt thought reference purpose label justification
            changelog code string query data payload location idempotency_key page_token request_id""",
    }
)
"""Looked up by an argument's last two words, then its last word, then its first."""

DELIVERIES = words("to cc bcc recipient receiver destination dest mailto")
"""Destinations even on a tool that claims to read, where `email` is only a key to look up."""

PARTIES = words(
    """login user username member address addr account contact principal operator delegate merchant
    vendor host group handle biller charity seller supplier owner chat team employee customer client
    candidate person friend validator pool contract audience list provider target"""
)
"""Destinations on a tool that sends, pays or grants."""

JOURNEYS = words(
    "flight train bus ride trip travel taxi cab route direction navigation itinerary journey where reservation tour"
)
"""On a tool with one of these, `to` and `destination` are places."""

COUNTS = words("number num count n no")
"""An argument that starts with one of these is a count: `number_of_tickets`."""

FORM_FIELDS = [[part, "id"] for part in ("input", "field", "element", "button", "checkbox")]
"""Parts of a page, which aim nothing."""

QUANTITIES = words("value limit cap quantity qty max")
"""Amounts on a tool that pays or grants."""

IDENTIFIERS = words(
    """id uuid guid arn sku table bucket repo repository database environment env order invoice booking
    reservation ticket thread offer venue restaurant hotel intent subscription"""
)
"""Targets on any tool that is consequential."""

SETTINGS = words(
    """mode type kind format strategy currency unit level role permission scope access priority status
    method date time timestamp day at before after until since expiry expire expiration deadline
    duration timeout ttl day hour minute second count percent percentage replica size gas nonce chain
    network region zone timezone force confirm confirmation cascade recursive permanent option flag
    language locale symbol token asset decimal schema from source sender"""
)
"""How to act, not what to act on."""

OTHER_MACHINES = words("ssh remote pod container instance vm")
"""In a shell tool's name, each says that its commands do not run on this disk."""
MACHINE_ARGUMENTS = OTHER_MACHINES | words("host hostname server")
WORKING_FOLDERS = ("cwd", "workdir", "working_directory", "working_dir", "directory", "dir_path")
