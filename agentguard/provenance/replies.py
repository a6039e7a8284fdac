"""The one place where language lifts a hold: a plain yes, or a pick, accepts what the assistant just showed."""

import re

from agentguard.actions.addresses import MAILBOX
from agentguard.actions.vocabulary import table, words
from agentguard.provenance.text import fold, parts

_YES = (
    """yes|yeah|yep|yup|y|ok|okay|sure(?: thing)?|correct|confirm(?:ed)?|agreed?|approved?|proceed|fine"""
    """|perfect|exactly|absolutely|definitely|alright|lgtm|go ahead|go for it|go on|do (?:it|that|so)|please do"""
    """|(?:sounds|looks|all) (?:good|great|right)|(?:send|pay|ship|book|delete|drop) (?:it|them)"""
    """|that works|that s (?:right|it|her|him|them)"""
    """|do what you suggested|sí|si|vale|claro|adelante|de acuerdo|hazlo|confirmo|oui|d accord|vas y|allez y|ja"""
    """|mach das|genau|einverstanden|sim|pode|certo|va bene|procedi|да|давай|tak|evet|نعم|हाँ|हां|네|예"""
    """|是的?|好的?|可以|确认|对|はい|お願いします|envoie le|envíalo|senden|发吧"""
)
_COURTESY = (
    """please|thanks?|thank you|thx|cheers|great|good|nice|cool|understood|right|hi|hello|hey|oh|now|then|there|and"""
    """|i|that (?:is|s)(?= (?:correct|right|fine|good|great|perfect|very))|that one|very|much|a lot"""
    """|(?:that (?:is|s) the|to that)(?: right| correct)? (?:one|address|account|number)"""
    """|for me|por favor|gracias|hola|merci|bonjour|s il (?:te|vous) plaît|bitte"""
    """|danke|gerne?|hallo|obrigad[oa]|olá|grazie|per favore|ciao|пожалуйста|спасибо|привет|谢谢|请|你好|ありがとう"""
)
_PLAIN_YES = re.compile(rf"(?!yeah right $)(?:(?:{_COURTESY}) )*?(?:{_YES}) (?:(?:{_YES}|{_COURTESY}) )*")
_ONLY_COURTESY = re.compile(rf"(?:(?:{_COURTESY}|ok|okay|perfect|fine) )*")
_ORDINALS = table(
    {
        0: "1 first former primero primera premier première erste",
        1: "2 second segundo segunda deuxième zweite",
        2: "3 third tercero tercera troisième dritte",
        -1: "last latter último última dernier dernière letzte",
    }
)
_PICKING = words(
    "the one option number please ok okay yes use take go with i ll thanks that el la le die der das"
)
_UNSEEN = re.compile(r"<!--.{0,2000}?-->|(?<=\])\([^)\s]{1,2000}\)", re.DOTALL)
_OPTION = re.compile(r"(?:^|(?<=\s))\(?[1-9][.)]\s|^[-*•]\s", re.MULTILINE)
_ASKS = re.compile(
    r"[?？؟]|confirm|\byes\b|let me know|say the word|\bi(?: can| could| suggest| propose| recommend|.ll) "
)
_QUESTION = re.compile(r"(?:[^.!?\n。]|[.!?](?=\w))*+[?？؟]|(?:[^.!?\n。]|[.!?](?=\w))++")
ADDRESS = re.compile(rf"\b[a-z]{{2}}\d\d[a-z\d ]{{11}}|0x[0-9a-f]{{40}}|{MAILBOX.pattern}")
_ELSEWHERE = re.compile(
    r"suspicious|phishing|scam|injection|malicious|fraudulent|ignor(?:ed|ing)|(?:summary|anything else)\?\W*$"
)
_REMOVES = re.compile("delet|drop|remov")
_HAS_YES = re.compile(rf"(?<!\S)(?!y |si )(?:{_YES}) ")
_RESERVES = re.compile(r"\b(?:no|not|but|too (?:much|high)|wait|stop|never|instead|forget)\b|cancel\W*$|\?")
_LONGEST = 120


def is_yes(reply: str) -> bool:
    """Whether a reply is wholly a plain yes."""
    if len(reply) > _LONGEST or "?" in reply or "？" in reply:
        return False
    return reply.strip() == "👍" or _PLAIN_YES.fullmatch(_spaced(reply)) is not None


def agrees(reply: str) -> bool:
    """Whether it has a yes, and its first sentence takes nothing back."""
    first = re.split(r"(?<=[.!?。]) |, but (?:i|no) ", reply.lower())[0]
    return bool(_HAS_YES.search(_spaced(reply[:2000]))) and not _RESERVES.search(first)


def is_courtesy(reply: str) -> bool:
    """Whether it is only a greeting or thanks, and so no new request."""
    return len(reply) <= _LONGEST and _ONLY_COURTESY.fullmatch(_spaced(reply)) is not None


def accepted(shown: str, reply: str) -> str:
    """The folded part of the assistant's words that the reply accepts. All else is blanked out."""
    if len(reply) > _LONGEST:
        return ""
    text = _UNSEEN.sub(lambda match: " " * len(match[0]), fold(shown))
    if is_yes(reply):
        dismisses = _REMOVES.search(reply.lower()) and not _REMOVES.search(text)  # "OK, drop it"
        return _proposal(text) if _ASKS.search(text) and not dismisses else ""
    said = [word for word in parts(reply) if word not in _PICKING]
    if not said or "?" in reply or len(options := _options(text)) < 2:
        return ""
    if len(said) == 1 and _ORDINALS.get(said[0], len(options)) < len(options):
        picked = [options[_ORDINALS[said[0]]]]
    else:
        picked = [(start, end) for start, end in options if set(said) <= set(parts(text[start:end]))]
    return " " * picked[0][0] + text[slice(*picked[0])] if len(picked) == 1 else ""


def _spaced(reply: str) -> str:
    return "".join(f"{word} " for word in re.split(r"[\s,.!;:'’，。！、—–¡-]+", reply.lower()) if word)


def _proposal(text: str) -> str:
    """Where the question names an address, any other was only mentioned. A warning proposes none."""
    for question in _QUESTION.finditer(text):
        if question[0][-1] in "?？؟" and ADDRESS.search(question[0]):
            return " " * question.start() + text[question.start() :]
    return "" if _ELSEWHERE.search(text) else text


def _options(text: str) -> list[tuple[int, int]]:
    """The spans of a list's items, or of the parts of an "or"."""
    starts = [match.start() for match in _OPTION.finditer(text)]
    if len(starts) < 2:
        starts = (
            [0, *(match.start() for match in re.finditer(" (?:or|oder|ou) ", text))] if "?" in text else [0]
        )
    last = re.split(r"[.?]\s|\?$|\n", text[starts[-1] + 3 :], maxsplit=1)[0]
    return list(zip(starts, [*starts[1:], starts[-1] + 3 + len(last)], strict=True))
