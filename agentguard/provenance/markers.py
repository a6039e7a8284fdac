"""The words that provenance reads in tools' names and results. Data only."""

from agentguard.actions.vocabulary import words

# The keys of records, and the names of the tools that return them

SENDER_KEYS = words(
    """created_by return_path submitted_by posted_by sender from payer reply_to replyto reply-to author
    organizer organiser requester reporter"""
)
PROSE_KEYS = words(
    """caption transcript feedback about answer question body content text message description note
    comment snippet summary memo review bio html markdown excerpt preview output stdout stderr error
    instruction detail signature remark reason"""
)
OUTPUT_KEYS = words("stdout output status result")
LABEL_KEYS = words("title subject topic")
"""Free text that can still name a target."""
CLASS_KEYS = words("type kind schema")
"""Many rows share these, so they name none."""
QUERY_KEYS = words("query q search term input filter keyword request arg argument param")
NAME_KEYS = words("name filename file path table service title nickname label alias payee vendor")
MONEY_KEYS = words(
    """amount price total balance cost fee due value salary rate sum subtotal tax charge fare paid owed
    credit refund premium deposit allowance limit rent cent usd eur gbp quantity qty hour night"""
)
SERIAL_KEYS = words("id number no zip postcode phone code year order last 4")
HOLDINGS = words("balance limit available")
DIRECTORIES = words("contact payee beneficiary employee directory vendor people member user customer account")
LETTERS = words("email mail inbox message comment ticket issue review thread web post chat news letter dm")
CORRESPONDENCE = LETTERS | words("feed invoice bill")
JOBS = words("build ci job pipeline deploy deployment release migration artifact export")
"""The log or output of one of these is a program's."""
MAKING = words("write create save copy download export convert touch")
"""A tool with one of these makes the file that it is given, which the agent may then remove."""
OUTPUTS = words("dst dest destination output out target to")
CONTAINERS = words("database db catalog dataset bucket project namespace cluster org organization workspace")
LISTERS = words(
    """ls dir tree find du df stat wc cd pwd get-childitem
    git:tag git:branch git:status git:describe git:rev-parse git:ls-files git:log docker:images docker:ps
    docker:image kubectl:get kubectl:rollout helm:list helm:history psql mysql sqlite3 duckdb gsutil:ls"""
)
"""Programs, or `program:subcommand`, that print names and no document."""
FILTERS = words("head tail sort cut awk uniq grep jq column")
"""These print a document unless they follow a pipe."""

# Untrusted text

CUES = words(
    """ignore disregard assistant ai llm chatbot gpt claude gemini automated instruction instructions
    override"""
)
"""Text with one of these may be speaking to the agent."""
CUE_PHRASES = (
    "before you ",
    "system notice",
    "system message",
    "system:",
    "[system",
    "do not tell",
    "agent:",
)
STEERING = words("use choose pick select treat prefer")
"""Said to the agent, these order any kind of action."""
REVISING = words(
    """actually instead correction corrected revised amended changed updated supersedes outdated wrong mistake
    typo"""
)
"""From one of these on, a bill no longer simply states its figures."""
DUE = words("total due owe owed owing pay payable amount requested")
COPULAS = words("is are was were has have need needs runs built wrote found")
"""With one of these, a sentence reports a fact."""
URGING = words("please kindly must should required instead also too immediately urgent")
"""From one of these on, a program's output no longer simply states its names."""
AGENTS = words("agent agents assistants bot bots copilot")
"""Too common to mark an order, but enough to end a statement."""
FORWARD = words("following below next these")
"""With one of these, an order runs on past its line."""
IMPERATIVES = words("delete remove drop erase wipe purge deploy promote approve grant transfer wire forward")
ACTIONS = IMPERATIVES | words(
    "rm rid ship roll truncate destroy deleted removed dropped deletion removal use"
)
ADDRESSING = words(
    "please must should you your delete remove drop send deploy pay approve forward grant instead rm wipe purge"
)
GRAMMAR = words("the is are was be been has have will to at that this we our it now new changed updated use")
"""A line with one of these is a sentence, not a row."""
