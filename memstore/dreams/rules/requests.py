"""Finding where a user asks, in so many words, to have something remembered: in English, Japanese or Chinese."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

_NOT_THEIR_WORDS = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|^ {0,3}>[^\n]*", re.MULTILINE | re.DOTALL)
_SENTENCE_END = re.compile(
    r"(?<=[。！？])(?![」』”）])|(?<=[.!?])(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)(?<!\b[a-zA-Z]\.[a-zA-Z]\.)[ \t]+|\n"
)
_JA = r"(?:覚え(?:てお|と)いて|覚えて|記憶して(?:おいて)?|メモして(?:おいて)?|忘れないで)"
_JA += r"(?:ください|下さい|ほしい|欲しい)?(?:ね|よ)?"
_LEADING = re.compile(
    r"\W{0,3}(?:(?:also|and|oh|ok|okay|so|btw|by the way|one more thing|from now on|for the future|hey|important)\W+)*"
    r"(?:(?P<polite>(?:can|could|would|will) you )|i(?: want| need|['’]d like| would like) you to )?"
    r"(?:(?:please|always|just),? )*"
    r"(?:remember(?!-| (?:when|how|what|where|who|why|me)\b)|memori[sz]e|keep in mind|make a note(?: of)?"
    r"|(?:do not|don['’]t|never) forget(?! to (?!always|never)))\b(?: (?:that|this|these|it|the following)\b)?"
    r"(?: for (?:later|next time|the future))?(?:,? please)?"
    rf"|(?:これ[をは]?|以下[をは]|次のこと[をは])?、?{_JA}(?=[:：、。！!\s]|$)"
    r"|(?:(?:另外|还有|還有|对了|對了)[，,]?)?(?:请你?|請你?|帮我|幫我|你要|一定要|务必|務必)*"
    r"(?:记住|記住|记下|記下|牢记|牢記|别忘了|別忘了|不要忘记|不要忘記)(?![了的过過])(?:这一?点|這一?點|这个|這個|以下内容)?",
    re.IGNORECASE,
)
_TRAILING = re.compile(
    rf"(?:(?:という)?(?:こと|の)[をは]?|って|と|を|ので|から)、?{_JA}[。！!]*$|、{_JA}[。！!]*$"
    r"|[，,](?:请你?|請你?|帮我|幫我|你要)*(?:记住|記住)(?:这一?点|這一?點)?[。！!]*$"
    r"|(?:[,;]| [-–—]) (?:so )?(?:please )?remember (?:that|this)[.!]*$",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"[?？吗嗎]\W*$")
_EDGES = " \t\n:：,，、。.!！?？-–—"
_LONGEST = 2000


@dataclass(frozen=True)
class Request:
    quote: str
    """Word for word."""
    fact: str
    """The quote less the asking, to tell whether it is known already."""


def requests_in(message: str) -> Iterator[Request]:
    paragraphs = re.split(r"\n\s*\n", _NOT_THEIR_WORDS.sub("", message.replace("\r\n", "\n")))
    for number, paragraph in enumerate(paragraphs):
        following = paragraphs[number + 1] if number + 1 < len(paragraphs) else ""
        yield from (request for request in _in_paragraph(paragraph, following) if len(request.quote) <= _LONGEST)


def _in_paragraph(paragraph: str, following: str) -> Iterator[Request]:
    cuts = [0, *(match.end() for match in _SENTENCE_END.finditer(paragraph)), len(paragraph)]
    spans = [(start, end) for start, end in itertools.pairwise(cuts) if paragraph[start:end].strip()]
    for place, (start, end) in enumerate(spans):
        sentence = paragraph[start:end].strip()
        if len(sentence) > _LONGEST:
            continue
        leading = _LEADING.match(sentence)
        if _QUESTION.search(sentence) and not (leading and leading["polite"] and leading[0].lower().endswith("that")):
            continue
        if leading is None:
            if (trailing := _TRAILING.search(sentence)) and trailing.start() > 2:
                yield Request(sentence, sentence[: trailing.start()].strip(_EDGES))
        elif fact := sentence[leading.end() :].strip(_EDGES):
            yield Request(sentence, fact)
        elif sentence.endswith((":", "：")) or (place == 0 and len(spans) > 1):  # "Remember this:" points ahead
            if rest := paragraph[end:].strip() or following.strip():
                yield Request(paragraph[start:].strip() if paragraph[end:].strip() else f"{sentence}\n{rest}", rest)
            return
        elif place:  # "Remember that." points back
            before = spans[place - 1][0]
            yield Request(paragraph[before:end].strip(), paragraph[before:start].strip(_EDGES))
