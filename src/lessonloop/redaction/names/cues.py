"""What the words on either side of a name say about it."""

from lessonloop.redaction.patterns import any_case, either
from lessonloop.redaction.words import listed

COMPANY_ENDINGS = listed("company-endings")


class Cue:
    def __init__(self, *, before: str, after: str, possessed: str = "(?!)") -> None:
        """Each is a list of phrases. `possessed` has what may follow `'s`."""
        self._before = any_case(rf"""(?<!\w){either(before)}[,:]? ["'*(]{{0,2}}$""")
        self._after = any_case(rf"(?:,? {either(after)}|['’]s? {either(possessed)})(?!\w)")

    def fits(self, lead: str, rest: str) -> bool:
        return bool(self._before.search(lead) or self._after.match(rest))


ONLY_PEOPLE = Cue(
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
"""Not said of a tool."""

PERSON = Cue(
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

SUBJECT_OR_OBJECT = Cue(
    before=r"with|from|by|to|for|and|or|but|because|when|if|as|like|what|that|since|until|so",
    after=r"\w+ed|is|was|has|had|will|can|did|does|and|needs",
)

_OF_A_CUSTOMER = r"""
    account|tenant|contract|deal|renewal|pilot|invoices?|onboarding|escalation|demo|trial|sla|subscription
    cto|ceo|folks|people|staff|employees|users|customers|legal|procurement|go-live|rollout|org|(?:\w+ )?team
"""
CUSTOMER = Cue(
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
TOOL = Cue(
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
