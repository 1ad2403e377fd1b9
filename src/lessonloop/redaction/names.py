"""Detectors for people and companies that nobody listed.

In running text the name model scores the candidates, and word lists and the neighbouring words keep
tools from being taken for names. Labelled fields, and scripts without capitals, need no model.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache

from lessonloop.redaction.name_model import MOST_WORDS, NameModel, NameScores
from lessonloop.redaction.placeholders import PLACEHOLDER
from lessonloop.redaction.text import Kind, Span, after, any_case, before, captured, either, starts_sentence
from lessonloop.redaction.words import (
    GRAMMAR,
    TERMS,
    TOOLS,
    is_english,
    is_proper,
    is_technical,
    is_technical_phrase,
    pieces,
    word_list,
)

# Cues: what the words on either side of a name say about it.

_COMPANY_ENDINGS = word_list("company-endings")


class Cue:
    """Phrases that, just before or after a word, suggest what it names."""

    def __init__(self, *, before: str, after: str, possessed: str = "(?!)") -> None:
        """Each is a list of phrases. `possessed` has what may follow `'s`."""
        self._before = any_case(rf"""(?<!\w){either(before)}[,:]? ["'*(]{{0,2}}$""")
        self._after = any_case(rf"(?:,? {either(after)}|['’]s? {either(possessed)})(?!\w)")

    def fits(self, lead: str, rest: str) -> bool:
        return bool(self._before.search(lead) or self._after.match(rest))


_ONLY_PEOPLE = Cue(
    before=r"""
        thanks|thank you|thx|cheers|regards|sincerely|best,|hi|hey|hello|dear|sorry|cc|kudos to
        my name is|i'?m|i am|colleague|teammate|coworker|intern|contractor|boss
        (?:pair|spok|speak|talk|chat|met|meet|sync|sat|agree)\w* (?:up )?(?:with|to)|(?:1:1|call|lunch) with
        (?:good|nice) (?:catch|point|find|work|call)
    """,
    after=r"""
        (?:is|was|will be) (?:on (?:vacation|leave|holiday|call|pto)|ooo|away|sick)
        (?:is|was|will be) out (?:of office|sick|until|today|this)
        and (?:i|me)|(?:told|asked) (?:me|us)|thinks|thought|mentioned|approved|reviewed|wrote|agreed|joined
        from (?:the )?(?:\w+ team|qa|ops|sre|support|sales|legal|finance|security|infra|platform|product)
        (?<=, )(?:(?:can|could|would|will|did) you|please)
    """,
    possessed=r"branch|pr|mr|laptop|machine|desk|idea|suggestion|review|comment|advice|team|email|last day",
)
"""Phrases that are said of a person, and never of a tool."""

_PERSON = Cue(
    before=r"""
        ask(?:ed|ing)?|tell|told|ping(?:ed)?|dm|e-?mail(?:ed)?|messaged?|contact|remind|page[ds]?|nudge|poke
        per|according to|heard from|invite|bug|let|fyi|(?:loop|pull)(?:ed)? in|wait(?:ing)? (?:for|on)
        (?:check|confirm|work|discuss|coordinat|review|debugg)\w* (?:\w+ )?with
        (?:assign|hand|escalat|reach|forward|sen[dt]|credit)\w* (?:\w+ ){0,2}to
        (?:\w+ed|written|found|off|ok|approval|review|feedback|note) (?:by|from)
        manager|lead|reviewer|owner|engineer|<PERSON_\d+>(?:,? (?:and|or)|,)
    """,
    after=r"""
        (?:already |just |also |still |never )?(?:said|says|asked|asks|told|wants|wanted|found|fixed|broke)
        prefers|suggest(?:s|ed)|noticed|pointed|owns|knows?|likes|hates|left|merged|pushed|added|changed
        confirmed|complained|insists|recommend(?:s|ed)|spotted|flagged|forgot|reckons|believes|explained
        showed|warned|requested|opened|filed|signed|commented|set (?:it |this )?up
        (?:will|can|to) (?:review|take|look|help|confirm|follow|update|rewrite|write|send|investigate|draft)
        (?:and|or) <PERSON_\d+>
    """,
    possessed=r"\w+",
)
"""Said of people, and now and then of a tool."""

_SUBJECT_OR_OBJECT = Cue(
    before=r"with|from|by|to|for|and|or|but|because|when|if|as|like|what|that|since|until|so",
    after=r"\w+ed|is|was|has|had|will|can|did|does|and|needs",
)

_OF_A_CUSTOMER = r"""
    account|tenant|contract|deal|renewal|pilot|invoices?|onboarding|escalation|demo|trial|sla|subscription
    cto|ceo|folks|people|staff|employees|users|customers|legal|procurement|go-live|rollout|org|(?:\w+ )?team
"""
_CUSTOMER = Cue(
    before=r"""
        (?:customer|client|tenant|account|partner|prospect|company|org)s?(?: (?:is|called|named|like))?
        vendor|supplier|reseller|merchant|agency
        (?:contract|deal|demo|call|meeting|pilot|renewal|nda|sla|trial|kickoff|poc)s? (?:with|for|at)
        (?:invoice|escalation|ticket|complaint)s? (?:for|from|to)
        (?:folks|people|team|guys|contact|cto|ceo|engineers?|someone|admins?|users|work\w*) (?:at|from)
        onboard(?:ed|ing)?|invoiced?|bill(?:ed)?|acquired(?: by)?|signed|sold to|promised
        <ORG_\d+>(?:,? (?:and|or)|,)
    """,
    after=_OF_A_CUSTOMER
    + r"""(?:has |have |is |are |just )?(?:signed|churn\w+|renew\w+|escalated|complain\w+|pay(?:s|ing)|paid)
        cancell?ed|threaten\w+|\(?(?:is )?(?:our|a|the) (?:\w+ )?(?:customer|client|partner)
    """,
    possessed=_OF_A_CUSTOMER,
)

_OF_A_TOOL = r"""
    plugin|config|configuration|library|package|module|framework|cli|sdk|daemon|binary|compiler|linter
    formatter|bundler|parser|container|driver|extension|cache|server|runtime|docs|version|operator|chart
    class|method|function|object|component|hook|rule|tests?|suite|specs?|model|queue|workers?|pods?|templates?
    algorithm|distance|theorem|law|index|tree|sort|filter|search|hash|notation|encoding|coding|distribution
    transform|clock|lock|pattern|principle|protocol|window|optimi[sz]er|initiali[sz]ation|kernel|matrix|score
    coefficient|norm|noise|curve|cipher|plot|diagram|regression|loss|formula|equation|series|sampling
    similarity|correlation|polynomial|numbers?|font|theme|region|time(?:zone)?|locale
    button|tab|page|menu|panel|dialog|screen|field|column|table
"""
_TOOL = Cue(
    before=r"""
        (?:re|un)?install(?:ed|ing|s)?|upgrad(?:e|ed|ing)|bump(?:ed)?|pin(?:ned)?|us(?:e|es|ed|ing)|via
        run(?:s|ning)?|ran|(?:re)?start(?:ed)?|configure[ds]?|enabled?|disabled?|replaced?|switch(?:ed)? to
        import|class|struct|enum|interface|type|extends|implements|new|def|raise|package|module|library
        written in|built (?:on|with)|powered by|apache
    """,
    after=_OF_A_TOOL
    + r"""v?\d+(?:\.[\dx]+)+|v\d+|--?[a-z][\w-]*
        crashe[sd]|segfaults|exit(?:s|ed)|throws|returns|compiles|converges|lints|parses|renders
    """,
    possessed=_OF_A_TOOL,
)


# Names that a label gives away, in headers, records and settings, where there is no sentence to read.

_PARTICLE = r"(?:d[aeiou]s?|del|della|de[nr]|van|von|la|le|los|el|al|bin|ten|ter|y|zu)"
_CAPITALISED = r"(?![a-zß-ÿ])[^\W\d_]{1,30}+(?:(?:-|['’](?!s\b))[^\W\d_]{1,30}+){0,3}"
_GAP = rf"(?:(?<=\b\w)\.)? (?:{_PARTICLE} ){{0,2}}"
_NAME = rf"(?-i:({_CAPITALISED}(?:{_GAP}{_CAPITALISED}){{0,4}}))(?![\w(]|\.\w)"
_IS = r"""["'_\]]{0,2}(?: {0,9}(?:=>|:=|[:=>]) {0,9}\[?["']?| ["'])"""
_PERSON_LABEL = either(r"""
    (?:first|last|full|given|family|middle|sur|display|real|nick|user|author|contact|holder)[ _.-]?name
    author|committer(?:_name)?|tagger|assignee|reviewer|reporter|maintainer|approver|requester|owner
    recipient|sender|patient|employee|cardholder|contact|(?:ed|off)[ _-](?:by|to)
""")
_ORG_LABEL = either(r"""
    (?:customer|client|company|tenant|org|organi[sz]ation|employer|merchant|partner)(?:[ _.-]?name)?
    account[ _.-]?name
""")
_FIELDS: dict[re.Pattern[str], Kind] = {
    any_case(rf"{_PERSON_LABEL}s?{_IS}{_NAME}"): "person",
    any_case(rf"(?:@author|\b(?-i:Mrs?|Ms|Dr|Prof)\.?) {_NAME}"): "person",
    any_case(rf"""(?<![\w'’-]){_NAME}"? [<(]<?(?:[\w.+-]{{1,64}}@|EMAIL_\d)"""): "person",
    any_case(rf"\({_NAME} {{1,30}}\d{{4}}-\d\d-\d\d "): "person",  # git blame
    any_case(rf"{_ORG_LABEL}{_IS}{_NAME}"): "org",
    any_case(rf"(?:copyright|©)(?: \(c\))? \d{{4}}(?:-\d{{4}})?,? {_NAME}"): "org",
}
_PEOPLE = any_case(r"\b(?:attendees|participants|present|reviewers|authors|maintainers|cc): .{1,300}")
_IN_LIST = re.compile(rf"(?:(?<=[:,;] )|(?<= and )){_NAME}(?=[,;]| and | \(|$)")


def named_fields(text: str) -> Iterator[Span]:
    for pattern, kind in _FIELDS.items():
        for found in pattern.finditer(text):
            span = captured(found, kind)
            first, _, rest = found[1].partition(" ")
            if span.start == found.start() and is_english(first) and not is_proper(first):
                span = span._replace(start=span.end - len(rest))  # No label marks where this name begins.
            if _is_name(text[span.start : span.end]):
                yield span


def listed_people(text: str) -> Iterator[Span]:
    for line in _PEOPLE.finditer(text):
        for found in _IN_LIST.finditer(text, *line.span()):
            if _is_name(found[1]) or is_proper(found[1]):
                yield captured(found, "person")


def _is_name(value: str) -> bool:
    words, parts = value.split(), pieces(value)
    if is_technical_phrase(value):
        return len(words) > 1 and all(is_proper(word) or len(word) == 2 for word in words)
    is_class = len(words) == 1 and len(parts) > 1 and is_technical_phrase(parts[-1])
    return not is_class


# Names in a script without capitals, which the model cannot read, inside an English sentence.

_EAST_ASIAN = r"[\u3005\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]{1,6}+"
_HEBREW_ARABIC_INDIC_THAI = r"[\u0590-\u06ff\u0900-\u0e7f]{2,20}+"
_UNCASED_WORD = f"(?:{_EAST_ASIAN}|{_HEBREW_ARABIC_INDIC_THAI})"
_UNCASED_NAME = re.compile(rf"(?<!\w){_UNCASED_WORD}(?: {_UNCASED_WORD}){{0,4}}+(?!\w)")


def uncased_names(text: str) -> Iterator[Span]:
    for found in _UNCASED_NAME.finditer(text):
        lead, rest = before(text, found.start()), after(text, found.end())
        if any(cue.fits(lead, rest) for cue in (_ONLY_PEOPLE, _PERSON, _CUSTOMER)):
            yield Span(*found.span(), "person")


# Candidates: the runs of words in a sentence that could be a name.

_WORD = re.compile(r"<[A-Z]{2,6}_\d{1,9}>|\w+|\S|\n")
_CODE_BEFORE = re.compile(r"(?:\w\.|[/\\$@%]|::|--|->)$")
_CODE_AFTER = re.compile(r"\(|\.[A-Za-z]|::|=|<\w|\[|/[a-z]|\\|(?:-[A-Z]\w{0,20}){2,5}:")
_JOINT = re.compile(rf" (?:{_PARTICLE} ){{0,2}}|[-'’]| & ")
_PROSE_BEFORE = re.compile(r"(?:^|[A-Za-z][,.:!?]? |> |[\"(#/] ?)$")
_PROSE_AFTER = re.compile(r"$|[,.!?)\"](?: |$)| [A-Za-z(<]|['’]s")


@dataclass(frozen=True)
class Word:
    """A word of a sentence, and where it stands in the text."""

    text: str
    start: int
    end: int
    number: int
    """Its place in its sentence."""
    is_tool: bool
    """A well-known one, or one of the repository's own."""

    @property
    def is_known(self) -> bool:
        return self.is_tool or _is_term_or_class(self.text)


@dataclass(frozen=True)
class Sentence:
    """A sentence for the model, with the runs of words in it that could be a name."""

    shown: tuple[str, ...]
    """As the model gets it: it knows names only with a capital."""
    runs: list[list[Word]]


def _fits(cue: Cue, text: str, run: Sequence[Word]) -> bool:
    start = run[0].start
    lead = (
        before(text, start) or before(text, max(0, start - 1)) + " "
    )  # As in a sign-off, on the line above.
    return cue.fits(lead, after(text, run[-1].end))


def _is_also_a_name(word: Word) -> bool:
    """A technical word that is also somebody's name, as Hugo and Mark are. Claude is always the agent."""
    return word.text.lower() != "claude" and is_proper(word.text)


def _is_addressed(text: str, words: Sequence[Word]) -> bool:
    """Whether the text treats the words as a person. For a tool's name, being asked is not proof enough."""
    is_tool = any(word.is_tool for word in words)
    return _fits(_ONLY_PEOPLE, text, words) or (not is_tool and _fits(_PERSON, text, words))


def _candidate_sentences(text: str, tools: Set[str]) -> Iterator[Sentence]:
    """The sentences that hold a possible name. Only these go to the model, which is the slowest step."""
    for matches in _sentences(text):
        words = [
            Word(found[0], *found.span(), number, found[0].lower() in TOOLS or found[0].lower() in tools)
            for number, found in enumerate(matches)
            if found[0].isalpha() and len(found[0]) <= 30
        ]
        possible = [word for word in words if _could_be_name(text, word)]
        if runs := [run for run in _runs(text, possible) if _is_candidate(text, run)]:
            shown = [_as_shown(found[0]) for found in matches]
            for word in (word for run in runs for word in run if word.text.islower() or word.text.isupper()):
                shown[word.number] = word.text.capitalize()
            yield Sentence(tuple(shown), runs)


def _as_shown(word: str) -> str:
    """The word as the model is shown it.

    It learnt from news, where Ping is a name and nobody is a placeholder.
    """
    if PLACEHOLDER.fullmatch(word):
        return "someone"
    return "ask" if word.lower() in ("ping", "cc", "dm") else word


def _sentences(text: str) -> Iterator[list[re.Match[str]]]:
    words: list[re.Match[str]] = []
    for found in _WORD.finditer(text):
        if words or len(found[0]) > 1 or found[0].isupper():  # Bullets and boxes only confuse the model.
            words.append(found)
        ends = (
            found[0] in ".!?"
            and text.startswith(" ", found.end())
            and len(words) > 3
            and len(words[-2][0]) > 2
        )
        is_long = len(words) == MOST_WORDS or (len(words) > MOST_WORDS - 10 and not found[0][0].isupper())
        if found[0] == "\n" or ends or is_long:
            yield [word for word in words if word[0] != "\n"]
            words = []
    yield words


@lru_cache(maxsize=50_000)
def _is_term_or_class(word: str) -> bool:
    if is_technical(word):
        return word.lower() in TERMS or is_english(word) or not is_proper(word)  # Jared is no form of "jar".
    parts = pieces(word)
    return len(parts) > 1 and any(len(part) > 2 and is_technical(part) for part in parts)


def _could_be_name(text: str, word: Word) -> bool:
    if word.text.lower() in GRAMMAR and (word.text.islower() or starts_sentence(text, word.start)):
        return False
    if word.text[0].islower():
        return _could_be_lower_case_name(text, word)
    if _is_abbreviation_or_emphasis(word):
        return False
    in_code = _CODE_BEFORE.search(before(text, word.start, 2)) or _CODE_AFTER.match(text, word.end)
    is_tag = text[word.start - 1 : word.start] == "<" and not after(text, word.end, 3).istitle()
    return word.text[0].isupper() and not (in_code or is_tag)


def _is_abbreviation_or_emphasis(word: Word) -> bool:
    in_capitals = word.text.isupper() and len(word.text) > 1 and word.text.lower() not in _COMPANY_ENDINGS
    return in_capitals and (word.is_known or len(word.text) < 4 or is_english(word.text))


def _could_be_lower_case_name(text: str, word: Word) -> bool:
    if len(word.text) < 3 or not word.text.islower():
        return False
    if word.is_known:
        return is_proper(word.text) and not is_english(word.text) and _fits(_ONLY_PEOPLE, text, [word])
    if not (
        _PROSE_BEFORE.search(before(text, word.start, 4)) and _PROSE_AFTER.match(after(text, word.end, 3))
    ):
        return False
    if is_english(word.text):
        return is_proper(word.text) and (_fits(_ONLY_PEOPLE, text, [word]) or _fits(_PERSON, text, [word]))
    return not is_technical_phrase(word.text)


def _runs(text: str, words: list[Word]) -> Iterator[list[Word]]:
    run: list[Word] = []
    for word in words:
        if run and not _are_joined(text, run[-1], word):
            yield run
            run = []
        run.append(word)
    yield from [run] if run else []


def _are_joined(text: str, left: Word, right: Word) -> bool:
    gap = text[left.end : right.start]
    if len(left.text) == 1 and gap == ". ":
        return True
    return left.text.islower() == right.text.islower() and bool(_JOINT.fullmatch(gap))


def _is_candidate(text: str, run: list[Word]) -> bool:
    if len(run) > 1 and "".join(word.text for word in run).lower() in TOOLS:  # Red Hat, New Relic
        return False
    if all(word.is_known or len(word.text) == 1 for word in run):
        named = [word for word in run if len(word.text) > 2 and _is_also_a_name(word)]
        return _ends_like_company(run) or len(named) > 1 or (bool(named) and _is_addressed(text, named))
    word = run[0]
    if len(run) == 1 and starts_sentence(text, word.start) and is_english(word.text):
        return is_proper(word.text) or any(
            _fits(cue, text, run) for cue in (_ONLY_PEOPLE, _PERSON, _CUSTOMER)
        )
    return True


# Deciding which candidates are names.

_PARTICLES = re.compile(rf"\b(?:{_PARTICLE} ){{1,2}}$")


class ProseNames:
    """A detector for people and companies in running text. It scores each sentence only once."""

    def __init__(self, model: NameModel, tools: Set[str]) -> None:
        self._model = model
        self._tools = tools
        self._scores: dict[tuple[str, ...], list[NameScores]] = {}

    def __call__(self, text: str) -> Iterator[Span]:
        sentences = list(_candidate_sentences(text, self._tools))
        unscored = list(dict.fromkeys(each.shown for each in sentences if each.shown not in self._scores))
        self._scores.update(zip(unscored, self._model.score(unscored), strict=True))
        for sentence in sentences:
            scores = self._scores[sentence.shown]
            for run in sentence.runs:
                name = _trimmed(text, run, scores)
                if name and (kind := _kind(text, name, [scores[word.number] for word in name])):
                    particles = _PARTICLES.search(before(text, name[0].start, 12))
                    yield Span(name[0].start - len(particles[0] if particles else ""), name[-1].end, kind)


def _trimmed(text: str, run: list[Word], scores: Sequence[NameScores]) -> list[Word]:
    """A run of words without those at its ends that only happen to have a capital, as in `Restart Acme`."""
    inside = [index for index, word in enumerate(run) if _belongs(text, word, run, scores[word.number])]
    return run[inside[0] : inside[-1] + 1] if inside else []


def _belongs(text: str, word: Word, run: list[Word], score: NameScores) -> bool:
    if word is run[-1] and _ends_like_company(run):
        return True
    if word.is_known or len(word.text) == 1:
        return score.person > 0.5 or (sum(score) > 0.5 and _is_part_of_company(text, word, run))
    is_opening = word is run[0] and len(run) > 1 and starts_sentence(text, word.start)
    return not (is_opening and is_english(word.text) and not is_proper(word.text) and sum(score) < 0.5)


def _is_part_of_company(text: str, word: Word, run: list[Word]) -> bool:
    """Whether a word that the team knows is here part of a company's name, as in Stone Falcon."""
    if word.is_tool and (len(run) == 1 or not (is_english(word.text) or _is_also_a_name(word))):
        return False
    is_pair = (
        word.is_tool and len(run) == 2 and any(not each.is_known and is_english(each.text) for each in run)
    )
    return is_pair or _ends_like_company(run) or _fits(_CUSTOMER, text, run)


def _ends_like_company(run: list[Word]) -> bool:
    return len(run) > 1 and run[-1].text.lower() in _COMPANY_ENDINGS


def _kind(text: str, name: list[Word], scores: list[NameScores]) -> Kind | None:
    score = NameScores(*map(max, zip(*scores, strict=True)))
    if all(word.is_known or len(word.text) == 1 for word in name):
        return _kind_of_known_words(text, name, scores)
    if name[0].text.islower():
        return _kind_of_lower_case(text, name, score)
    if _ends_like_company(name):
        return "org"
    likelier: Kind = "person" if score.person > score.org + score.place else "org"
    if _fits(_ONLY_PEOPLE, text, name) and (score.person > 0.1 or not _is_common(name)):
        return likelier if len(name) > 1 else "person"
    if _fits(_CUSTOMER, text, name) and (sum(score) > 0.3 or not starts_sentence(text, name[0].start)):
        return likelier
    if len(name) > 1 and score.person > 0.9 and not _is_common(name):
        return "person"
    if _fits(_TOOL, text, name):
        return None
    return likelier if _is_likely(text, name, score) else None


def _is_likely(text: str, name: list[Word], score: NameScores) -> bool:
    has_cue = _fits(_PERSON, text, name)
    if _is_common(name):
        if len(name) > 1 or len(pieces(name[0].text)) > 1:
            return score.person + score.org + score.place > 0.6 and (
                has_cue or not _is_in_heading(text, name)
            )
        return score.person + score.org > (0.3 if has_cue else 0.7) and (has_cue or is_proper(name[0].text))
    is_place = score.place > 0.9 and all(is_proper(word.text) or is_english(word.text) for word in name)
    if name[0].text.isupper() and len(name) == 1:
        return has_cue and score.person > 0.5
    is_adjective = score.other_name > 0.9 and is_proper(name[0].text)
    return has_cue or (sum(score) > 0.4 and not is_place and not is_adjective)


def _is_in_heading(text: str, name: list[Word]) -> bool:
    """Whether the name stands among words that all have a capital, so that its own says nothing."""
    words = f"{before(text, name[0].start)} {after(text, name[-1].end)}".split()
    long_words = [word for word in words if word.isalpha() and len(word) > 3]
    return sum(map(str.istitle, long_words)) > 1 and not any(map(str.islower, long_words))


def _is_common(name: list[Word]) -> bool:
    return all(word.is_known or all(map(is_english, pieces(word.text))) for word in name)


def _kind_of_known_words(text: str, name: list[Word], scores: list[NameScores]) -> Kind | None:
    """What a name made of known words is. Hugo and Jenkins are tools, unless thanked or given a surname."""
    if _ends_like_company(name):
        return (
            "org"
            if all(score.org > 0.8 for score in scores) and (not name[0].is_tool or _is_also_a_name(name[0]))
            else None
        )
    if all(score.person > 0.8 for score in scores) and all(map(_is_also_a_name, name)):
        is_full_name = len(name) > 1 and any(word.is_tool for word in name)
        return "person" if is_full_name or _is_addressed(text, name) else None
    return None


def _kind_of_lower_case(text: str, name: list[Word], score: NameScores) -> Kind | None:
    """What a word without a capital names, if anything. It is likelier a command, so it needs more proof."""
    if _fits(_ONLY_PEOPLE, text, name):
        return "person" if sum(score) > 0.5 else None
    if _fits(_TOOL, text, name):
        return None
    if _is_common(name):
        return "person" if score.person > 0.9 else None
    if _fits(_PERSON, text, name):
        return "person" if sum(score) > 0.5 else None
    if _fits(_CUSTOMER, text, name):
        return "org" if sum(score) > 0.5 else None
    is_supported = is_proper(name[0].text) or _fits(_SUBJECT_OR_OBJECT, text, name)
    return "person" if is_supported and score.person > 0.9 else None
