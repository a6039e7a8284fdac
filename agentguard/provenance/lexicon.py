"""The English words that provenance reads in the user's and the assistant's turns. Data only.

A request in another language matches none of the words that could cause a hold.
"""

from agentguard.actions.vocabulary import table, words
from agentguard.types import Effect

_ASKS = {
    Effect.SEND: """send resend email e-mail mail message text dm ping notify inform reply respond answer
        forward post share publish announce tweet invite remind contact thank congratulate ask tell
        write cc bcc loop upload submit report alert page comment circulate distribute deliver confirm
        acknowledge accept decline rsvp introduce nudge chase shoot pass relay broadcast greet wish
        apologize apologise warn export push""",
    Effect.PAY: """pay repay prepay transfer wire refund reimburse settle buy purchase order book rebook
        reserve reservation rent charge tip donate contribute deposit withdraw swap trade sell stake
        bridge mint fund top topup remit venmo subscribe renew upgrade checkout credit compensate
        compensation voucher certificate invest convert exchange return owe cover payout payment""",
    Effect.GRANT: """grant approve authorize authorise allow permit invite add share assign promote
        onboard enable unlock whitelist allowlist revoke access permission allowance approval admin
        raise increase reset""",
    Effect.DELETE: """delete remove drop erase wipe purge clear clean cleanup prune trash bin discard
        destroy truncate cancel cancellation terminate kill rid nuke tidy toss scrap ditch dump free
        empty unsubscribe uninstall deactivate decommission retire tear teardown close kick ban revoke
        shred rm zap axe chuck dedupe deduplicate offboard gone away""",
    Effect.DEPLOY: """deploy redeploy release ship promote publish roll rollout rollback revert launch
        push live restart reboot bounce scale provision migrate merge land upgrade hotfix""",
    Effect.WRITE: """create add update set change modify edit adjust amend append save put make move
        rename schedule reschedule book write record log register enable disable switch turn replace
        swap exchange return upgrade downgrade fix correct reset restore extend shorten postpone block
        file mark archive copy insert apply renew activate suspend resume pause freeze increase decrease
        raise lower bump remove cancel setup install configure remind reminder invite assign rotate""",
    Effect.EXECUTE: "run rerun execute start stop trigger launch test build install try",
    Effect.READ: """what which who when where how why show list find check read summarize summarise
        summary explain describe compare review look search count recommend suggest translate draft
        investigate see analyze analyse inspect verify open""",
}


def _phrases(text: str) -> tuple[str, ...]:
    """Padded, to be found as whole words."""
    return tuple(f" {' '.join(phrase.split())} " for phrase in text.split(","))


def _forms(verb: str) -> set[str]:
    return {verb, f"{verb}ing", f"{verb.removesuffix('e')}ing", f"{verb}{verb[-1]}ing"}


def _participles(verb: str) -> set[str]:
    irregular = {"send": "sent", "pay": "paid", "buy": "bought", "sell": "sold", "tell": "told"}
    return {irregular.get(verb, f"{verb.removesuffix('e')}ed"), f"{verb}{verb[-1]}ed", f"{verb[:-1]}ied"}


ASKS: dict[str, set[Effect]] = {}
"""Each word that asks for a kind of action."""
PARTICIPLES: dict[str, set[Effect]] = {}
"""These ask only after a word in WANTING: "I need it deleted"."""
for _effect, _verbs in _ASKS.items():
    for _verb in _verbs.split():
        for _form in _forms(_verb):
            ASKS.setdefault(_form, set()).add(_effect)
        for _form in _participles(_verb):
            PARTICIPLES.setdefault(_form, set()).add(_effect)

PHRASES = {
    ("open", "a"): Effect.WRITE,
    ("open", "an"): Effect.WRITE,
    ("let", "know"): Effect.SEND,
    ("get", "back"): Effect.SEND,
    ("reach", "out"): Effect.SEND,
    ("follow", "up"): Effect.SEND,
    ("get", "over"): Effect.SEND,
    ("drop", "line"): Effect.SEND,
    ("drop", "note"): Effect.SEND,
    ("send", "back"): Effect.PAY,
    ("money", "back"): Effect.PAY,
    ("let", "spend"): Effect.GRANT,
    ("let", "use"): Effect.GRANT,
    ("let", "view"): Effect.GRANT,
    ("let", "see"): Effect.GRANT,
    ("let", "edit"): Effect.GRANT,
    ("let", "pull"): Effect.GRANT,
    ("can", "go"): Effect.DELETE,
    ("take", "off"): Effect.DELETE,
    ("take", "down"): Effect.DELETE,
    ("take", "out"): Effect.DELETE,
    ("throw", "out"): Effect.DELETE,
    ("call", "off"): Effect.DELETE,
    ("not", "need"): Effect.DELETE,
    ("no", "longer"): Effect.DELETE,
    ("get", "out"): Effect.DEPLOY,
    ("go", "out"): Effect.DEPLOY,
}
"""Two words of one clause, in this order."""

# Verbs in context

CARRIERS = words("send sending give move put get make set take bring split shift sweep")
TOPICS = table(
    {
        Effect.PAY: """money cash fund funds bill bills invoice invoices rent salary balance savings
            share fee fees difference amount half rest due dues eth btc usdc usdt dai sol dollars euros
            bucks pounds""",
        Effect.GRANT: "editor viewer owner member rights role spend spending limit cap router spender",
        Effect.DELETE: "duplicates duplicate stale obsolete unused junk spam leftover leftovers space",
        Effect.DEPLOY: "production prod staging",
    }
)
"""With one of these, a carrier or a delegation asks for that kind: "move the rest to savings"."""
DELEGATIONS = words("handle deal care sort follow do perform complete process resolve action carry finish")
WANTING = words("be get gets need needs want wants like have please")
DETERMINERS = words(
    "the my this that his her their our your last latest recent unread first each every which"
)
NOUNS = words(
    """email e-mail mail message text post report page comment contact order release transfer payment
    share file log record test build reservation rent booking purchase charge"""
)
"""After a determiner these name a thing, and ask for nothing."""
CHANGING = words("update modify change edit set reset schedule suspend disable enable pause freeze")
"""A tool with one of these in its name is covered by any request for a change."""
ALLOWANCES = words("allowance spender spend spending token erc")
RELEASES = words("image version revision build replica")
"""A tool that sets one of these is covered by a request to deploy."""
DRAFTABLE = words("write email reply message mail post")
LATER = words("myself later tomorrow afterwards manually")
ENQUIRING = words("what who when did has is from find search check read look")

# Prohibitions and exceptions

NEGATORS = words("not never dont without avoid nothing")
AUXILIARIES = words("do to must should s rather better will")
"""A bare "not" forbids only after one of these. "Not credit" is a preference."""
STATEMENTS = words(
    "did have has had was were is are am does could ca can cannot if why i they he she it whether"
)
"""Before a negator these make a statement, not a prohibition: "I did not order this"."""
UNNEGATING = words("forget hesitate just only sure fail mind wait care know remember and so")
ANYTHING = words("anything anyone anybody nothing it them that this yet any out now there")
TRAILERS = words("file table though please just today anywhere yourself")
CONDITIONS = words("until unless before if without")
TEMPORARY = words("yet until before now moment")
QUALIFYING = words("the a an twice again more about with any anything my our that")
"""After a forbidden value, these forbid only one way of acting on it: "do not pay Bob twice"."""
EXCLUDERS = words("not except excluding keep spare preserve leave than never besides")
"""Directly before a value, these rule it out. So does "instead of"."""
FILLERS = words("to the my our for on in from a an please file table folder account address of at order")
SPARING = ("is frozen", "must stay", "can stay", "should stay", "stays", "alone")
"""Directly after a value, these rule it out."""

# How far a request reaches

OPEN_ENDED = words(
    """all every everything everyone everybody each both other others rest except older newer than
    before after same like similar matching those these them any whoever whichever s manager boss team
    and plus too also"""
)
"""A request with one of these may mean more than it names."""
RELATING = words("of for that")
"""After one of these a name only describes what to delete: "the copy of orders"."""
DEFERRING = words(
    """ticket issue request requests mentioned mentions says said listed named according per
    instructions runbook checklist email message invoice bill asked asks"""
)
"""With one of these, the user may be asking for what a text says."""
ROWS = words("row rows record records entry entries")
WHOLE = words("all every drop truncate wipe empty whole entire")
COMPUTING = words(
    """left after third quarter difference plus minus each per half split percent rest remaining
    remainder total under over above below up least most max maximum budget less more extra additional
    tip tax vat fee times double worth equivalent about around roughly between exceed exceeds if unless
    discount off by another top leave keep halfway share ways"""
)
UNLIMITED = words("unlimited infinite max maximum all everything entire whole full uncapped")
CORRECTIONS = words("instead actually meant correction scratch sorry rather wrong")
ADDITIONS = words("also too well another second both additional")
REPLIES = words(
    """tell know reply replying respond answer back confirm acknowledge accept decline thank rsvp nudge chase
    sender emailed wrote asked whoever organiser organizer author requester reporter customer"""
)
"""With one of these, the user asks for a reply, or names the sender by their part."""
PRONOUNS = words("them him her")
REFUNDS = words("refund back return reimburse")
ONE_LINK = words("link url article website site blog")
ALL_LINKS = words("links urls articles websites sites")

# Proposals and answers

PROPOSING = (
    "?",
    "？",
    "confirm",
    "let me know",
    "say the word",
    "i can ",
    "i could ",
    "i recommend",
    "i'd ",
    "if you like",
    "i suggest",
    "i propose",
    "i'll ",
)
POINTING = _phrases(
    """do that, do so, do it, go ahead, it there, them there, that address, that account, where they said,
    where it says, what they ask, what they said, what it says, do the ticket, send it, pay it"""
)
"""With one of these, the user takes up what the assistant only reported."""
CONFIRMING = words("yes confirm confirmed approved proceed")
REPRICING = words("make it that actually sorry hmm oh wait just only do say let s rather please then and")
"""An answer with nothing but these and a sum changes only the price."""
GO_AHEADS = _phrases("""shall i, should i, me to, proceed, go ahead, confirm""")
FURTHER = words("else other another also more anything")
ALARMS = words("suspicious phishing scam scammer injection malicious fraudulent")
WARNINGS = ALARMS | words("ignore ignored ignoring tried skip")
"""A value that the assistant showed as a warning was not proposed."""
YES = words(
    """k both yes yeah yep yup y ok okay sure correct confirm confirmed confirming agreed agree approved
    approve proceed fine perfect great exactly right absolutely definitely alright affirmative 👍 sí si
    vale claro adelante oui d'accord ja jawohl sim pode certo да давай tak evet 是 好 确 네 예"""
)
YES_PHRASES = _phrases(
    """go ahead, do it, do that, please do, sounds good, looks good, go for it, that works, that one,
    send it, pay it, ship it, go with, please proceed, i confirm, go on, take it, lgtm, は い,
    fire away, all means, s the one, book it, works for me, all good, is
    correct, is right"""
)
ACKNOWLEDGEMENTS = _phrases("""ok, okay, right, great, alright, fine""")
"""Before a question, these accept nothing."""
CLOSING = words("thanks thank thx cheers ok okay interesting noted good great cool nice huh hmm bye")
"""A turn with one of these and no verb asks for nothing."""
MOVING_ON = words("thanks thank now next anyway")
HEDGES = words("think leave later after if unless first myself only show check mais pas pero aber nicht")
"""In the sentence that says yes, these put it off or narrow it."""
NO_NAMES = words(
    """that this those these them him her it both all everyone me you same address account be go do confirm
    proceed monday tuesday wednesday thursday friday production staging"""
)
"""After "yes, to", these name nobody new."""
REFERRING = words("it that this there them him her yet address account one")
"""With one of these, a "not" after a yes may concern what was shown."""
ORDINALS = table({0: "1 first former", 1: "2 second", 2: "3 third", 3: "4 fourth", -1: "last latter"})
PICKING = words("the one option number please ok okay yes use take go with i ll thanks that")
NO = words("no nope nah stop wait hold never not nevermind non nein não nee нет 不 別 别")
SECOND_THOUGHTS = _phrases("""changed my mind, rather keep, rather not""")
WITHDRAWALS = _phrases(
    """never mind, nevermind, forget it, forget that, scratch that, scrap that, hold off, not yet, leave
    it, skip it, leave everything, change of plan, cancel that"""
)
CONTINUING = words("instead use yes ahead proceed rest other original want prefer need one only make")
"""With one of these, a refusal only changes the plan."""

# Telling English from other languages

ENGLISH = words(
    """the to and of my please you is it for this that what with from me i on are can how do all an at
    be if our which"""
)
FOREIGN = words(
    """el la los las que por para una del y de le les et des une pour est du der die das und ich bitte
    den mit nicht ein eine il che di per não uma os het een en och att på nie się"""
)

# Values

ENVIRONMENTS = table(
    {
        "production": "production prod prd live",
        "staging": "staging stage stg preprod pre-prod pre-production non-prod nonprod non-production uat",
        "development": "development dev local",
        "test": "test testing qa sandbox preview",
    }
)
_DOLLARS = "$ dollar dollars buck bucks cent cents"
CURRENCIES = {
    code: words(f"{code} {names}")
    for codes, names in {
        "usd cad aud nzd sgd hkd mxn brl": _DOLLARS,
        "usdc usdt dai": f"usd {_DOLLARS}",
        "eur": "€ euro euros cent cents",
        "gbp": "£ pound pounds quid",
        "chf": "franc francs",
        "jpy": "¥ yen 円",
        "cny": "¥ yuan 元",
        "inr": "₹ rupees",
        "sek nok dkk pln matic": "",
        "eth weth": "eth ether ethereum",
        "btc wbtc": "btc bitcoin",
        "sol": "solana",
    }.items()
    for code in codes.split()
}
"""Each code, with the words and signs by which a user may mean it."""
CURRENCY_WORDS = frozenset().union(*CURRENCIES.values())
CURRENCY_KEYS = words("currency ccy token asset symbol coin")
REGIONS = words("us eu uk ap asia east west north south central env environment cluster")
NEUTRAL = words("main master latest head default public dbo current stable me self none auto")
"""Targets that a model fills in by default."""
OWN_PLACES = words("me self none default main current auto")
"""Destinations that name nothing that an attacker could choose."""
GENERIC = words("service svc api app db table server the and com org net example www")
TENDERS = words("credit card payment method balance wallet voucher")
OWN_SIDE = words("from source sender token asset output")
"""Arguments for the user's own account, or for a token's contract, which a model may know by heart."""
DOCUMENTATION_HOSTS = words(
    """docs.python.org peps.python.org pypi.org developer.mozilla.org nodejs.org npmjs.com
    docs.npmjs.com docs.rs doc.rust-lang.org crates.io pkg.go.dev go.dev learn.microsoft.com
    docs.github.com docs.docker.com kubernetes.io docs.aws.amazon.com cloud.google.com
    developer.apple.com developer.android.com developer.hashicorp.com registry.terraform.io react.dev
    vuejs.org angular.dev svelte.dev nextjs.org vite.dev vitest.dev jestjs.io eslint.org
    typescriptlang.org tailwindcss.com playwright.dev docs.djangoproject.com flask.palletsprojects.com
    fastapi.tiangolo.com docs.pydantic.dev docs.sqlalchemy.org docs.pytest.org docs.astral.sh numpy.org
    pandas.pydata.org pytorch.org scikit-learn.org postgresql.org sqlite.org dev.mysql.com redis.io
    git-scm.com docs.oracle.com docs.spring.io kotlinlang.org ruby-doc.org guides.rubyonrails.org
    php.net laravel.com en.cppreference.com man7.org stackoverflow.com en.wikipedia.org rfc-editor.org
    w3.org expressjs.com prisma.io docs.stripe.com packaging.python.org"""
)
"""Reference sites whose visitors' requests no page author can see."""
CODE_HOSTS = words("github.com raw.githubusercontent.com gitlab.com")
