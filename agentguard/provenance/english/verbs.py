"""The kinds of action that an English clause asks for or forbids."""

import re
from functools import lru_cache

from agentguard.actions.vocabulary import words
from agentguard.types import Effect

_VERBS = {
    Effect.SEND: """send resend email mail message text dm ping notify inform reply respond answer forward post share
        publish announce tweet invite remind contact thank congratulate ask tell write cc bcc loop upload submit
        report alert comment circulate distribute deliver confirm acknowledge accept decline rsvp introduce nudge
        chase pass relay greet apologize apologise warn export push dispatch retweet mention""",
    Effect.PAY: """pay repay transfer wire refund reimburse settle buy purchase order book rebook reserve rent charge
        tip donate contribute deposit withdraw swap trade sell stake bridge mint fund top remit venmo subscribe
        renew upgrade checkout credit compensate invest convert exchange return cover sweep reservation payment""",
    Effect.GRANT: """grant approve authorize authorise allow permit invite add share assign promote onboard enable
        unlock whitelist revoke access permission allowance approval raise increase reset transfer""",
    Effect.DELETE: """delete remove drop erase wipe purge clear clean cleanup prune trash bin discard destroy
        truncate cancel cancellation terminate kill rid nuke tidy toss scrap ditch free empty unsubscribe uninstall
        deactivate decommission retire tear close kick ban revoke shred rm axe chuck dedupe offboard gone retract""",
    Effect.DEPLOY: """deploy redeploy release ship promote publish roll rollout rollback revert launch push live serve
        restart reboot bounce scale provision migrate merge land upgrade hotfix upload sync""",
    Effect.WRITE: """create add update set change modify edit adjust amend append save put make move rename
        schedule reschedule book write record register enable disable switch turn replace swap exchange return
        downgrade fix correct reset restore extend postpone delay block mark archive copy insert apply activate
        suspend resume pause freeze increase decrease lower bump install configure remind reassign draft""",
    Effect.EXECUTE: "run rerun execute start stop trigger launch build install",
    Effect.READ: """what which who when where how why show list find check read summarize summarise summary explain
        describe compare review look search count recommend suggest translate investigate see analyze analyse
        inspect verify open get gist proofread total screen""",
}
_PHRASES = {
    Effect.SEND: r"\blet \w+(?: \w+){0,6} know|get back|\bget (?:it|them|the \w+) (?:over )?to (?!prod|stag)"
    r"|reach out|follow up|drop \w+ a \w* ?(?:line|note)|heads.up",
    Effect.PAY: r"\b(?:send|give|move|put|get)\b.*(?:[$€£]|\d|\b(?:money|cash|funds?|share|half|rest|back|owed?"
    r"|savings|balance|difference|amount|rent|tickets?|dollars|euros|bucks|pounds)\b)|\bget (?:it|one|them) for me",
    Effect.GRANT: r"\blet (?!me\b|us\b)\w+(?: \w+){0,3} (?:spend|draw|use|view|see|edit|pull|take|have|in)\b",
    Effect.DELETE: r"\b(?:can|to|must) go\W*$|\bkeep\b"
    r"|\b(?:take|throw|call|get me)\b.{0,40}\b(?:off|down|out|away)\b|no longer|not need",
    Effect.DEPLOY: r"\b(?:put|get|move|send|take|bring)\b.*\b(?:prod|production|staging|out|back)\b",
    Effect.WRITE: r"\bopen an? ",
    Effect.READ: r"\b(?:tell me|work out|details?|fetch|retrieve|look up|pull up)\b",
}
_PATTERNS = {effect: re.compile(pattern) for effect, pattern in _PHRASES.items()}
_NO_REQUEST = re.compile(
    r"\b(?:the|my|this|that|his|her|their|our|your|last|latest|recent|unread|first|each|every|which|any|new|s) "
    r"(?:\w+ed )?(?:e?mail|schedule|message|text|post|report|comment|contact|order|release|transfer|payment|share"
    r"|record|build|reply|reservation|rent|purchase|charge|update|draft|refund|answer)\b"
    r"|\b(?:latest|recent|newest|my next) \w+"
    r"|\b(?:tell|remind) (?=me\b)|\bmake sure"
    r"|\bi (?:ll|will|plan to) \w+(?=.*\b(?:myself|later|tomorrow|on \w+day))"
)
_FORBIDS = re.compile(
    r"(?<!\bi )(?<!\bwe )(?<!they )(?<!\bif you )(?<!why )\b"
    r"(?:do not(?: want(?: you)? to)?|dont|never|must not|should not"
    r"|may not|not (?:allowed |permitted )to|under no circumstances(?: \w+ you)?|refrain from|hold off(?: on)?"
    r"|no need to|(?:no|without)(?= \w+ing)|avoid) (?!need (?!to)|forget|hesitate|just|only|mind|worry)"
    r"(?:\w+ly |ever |yet )?(\w+)(?:(?:,| or|, or) (\w+))?(.*)"
)
_NOTHING = re.compile(r"\bnothing (?:\w+ ){0,2}(?:be|gets?) (\w+)$|\b(\w+) nothing\b")
_ONLY = re.compile(r"\bany\w+ (?:but|except|other than) ")
_WORD = re.compile(r"(?<![\w@./-])[a-z]++(?![\w@/]|\.\w)")
_WANTS = words("be get gets need needs want wants like have please")
_PAST = {"sent": "send", "paid": "pay", "bought": "buy", "sold": "sell", "told": "tell"}

KINDS: dict[str, frozenset[Effect]] = {}
"""Each verb, with the kinds of action that it can ask for."""
for _effect, _verbs in _VERBS.items():
    for _verb in _verbs.split():
        KINDS[_verb] = KINDS.get(_verb, frozenset()) | {_effect}


@lru_cache(4096)
def kinds_of(word: str, *, wanted: bool = False) -> frozenset[Effect]:
    """A past participle asks only for what is `wanted`: "I need it deleted"."""
    stem = word.removesuffix("ing") if not wanted else _PAST.get(word) or re.sub("(?:ing|ed)$", "", word)
    found = KINDS.get(word) or (
        stem != word and (KINDS.get(stem) or KINDS.get(f"{stem}e") or KINDS.get(stem[:-1]))
    )
    return found or frozenset()


def asked(clause: str) -> set[Effect]:
    """The kinds of action that a folded clause asks for."""
    if not _ONLY.search(clause):
        clause = _FORBIDS.sub("", _NOTHING.sub("", clause) if "nothing" in clause else clause)
    said = _WORD.findall(_NO_REQUEST.sub(" ", clause.replace("e-mail", "email")))
    wanted = not _WANTS.isdisjoint(said)
    kinds = {effect for word in said for effect in kinds_of(word, wanted=wanted)}
    return kinds | {effect for effect, pattern in _PATTERNS.items() if pattern.search(clause)}


def forbidden(clause: str) -> tuple[frozenset[Effect], str]:
    """The kinds of action that a clause forbids, and the words that say on what."""
    if (match := _FORBIDS.search(clause)) and not _ONLY.search(clause):
        second = kinds_of(match[2] or "")
        kinds = kinds_of(match[1]) | second
        narrow = (
            {Effect.WRITE}
            if {match[1], match[2]}.isdisjoint(("change", "modify", "edit", "update"))
            else set()
        )
        return kinds - narrow, match[3] if second or not match[2] else f" {match[2]}{match[3]}"
    if match := _NOTHING.search(clause):
        return kinds_of(match[1] or match[2], wanted=True), ""
    return frozenset(), ""
