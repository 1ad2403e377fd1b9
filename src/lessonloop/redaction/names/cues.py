"""What the words on either side of a name say about it."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Cue:
    ending: re.Pattern[str]
    beginning: re.Pattern[str]

    @classmethod
    def of(cls, before: str, after: str) -> "Cue":
        flags = re.X | re.I
        return cls(
            re.compile(rf"(?<!\w)(?:{before})[,:]?\ [\"'*(]{{0,2}}$", flags),
            re.compile(rf"(?:{after})(?!\w)", flags),
        )

    def fits(self, lead: str, rest: str) -> bool:
        return bool(self.ending.search(lead) or self.beginning.match(rest))


ONLY_PEOPLE = Cue.of(
    before=r"""thanks|thank\ you|thx|cheers|regards|hi|hey|hello|dear|sorry|cc|kudos\ to|my\ name\ is|i'?m|i\ am
        |(?:pair|spok|speak|talk|chat|met|meet|sync|sat|agree)\w*\ (?:up\ )?(?:with|to)|(?:1:1|call|lunch)\ with
        |(?:good|nice)\ (?:catch|point|find|work|call)|colleague|teammate|coworker|intern|contractor|boss""",
    after=r"""['’]s\ (?:branch|pr|mr|laptop|machine|desk|idea|suggestion|review|comment|advice|team|email|last\ day)
        |\ (?:is|was|will\ be|'s)\ (?:on\ (?:vacation|leave|holiday|call|pto)|ooo|out\ (?:of\ office|sick|until|today|this)|away|sick)
        |\ (?:and\ (?:i|me)|told\ (?:me|us)|thinks|thought|mentioned|approved|reviewed|wrote|asked\ (?:me|us)|agreed|joined
          |from\ (?:the\ )?(?:\w+\ team|qa|ops|sre|support|sales|legal|finance|security|infra|platform|product|design|billing))
        |,\ (?:can|could|would|will|did)\ you|,\ please""",
)
PERSON = Cue.of(
    before=r"""ask(?:ed|ing)?|tell|told|ping(?:ed)?|per|dm|e-?mail(?:ed)?|messaged?|contact|remind|page[ds]?|nudge|invite|bug|let|poke
        |according\ to|(?:check|confirm|work|discuss|coordinat|review|debugg)\w*\ (?:\w+\ )?with|(?:loop|pull)(?:ed)?\ in
        |(?:assign|hand|escalat|reach|forward|sen[dt]|credit)\w*\ (?:\w+\ ){0,2}to|wait(?:ing)?\ (?:for|on)|heard\ from
        |(?:\w+ed|written|found|off|ok|approval|review|feedback|note)\ (?:by|from)|manager|lead|reviewer|owner|engineer|fyi""",
    after=r"""['’]s|\ (?:already\ |just\ |also\ |still\ |never\ )?(?:said|says|asked|asks|wants|wanted|prefers|suggest(?:s|ed)|noticed|found|pointed|owns|knows
        |likes|hates|left|broke|fixed|merged|pushed|added|changed|confirmed|complained|insists|recommend(?:s|ed)|spotted|flagged|told|forgot
        |reckons|believes|explained|showed|warned|requested|opened|filed|signed|commented|set\ (?:it\ |this\ )?up|(?:will|can)\ (?:review|take|look|help)|know)""",
)
MAYBE_PERSON = Cue.of(
    before=r"with|from|by|to|for|and|or|but|because|when|if|as|like|what|that|since|until|so",
    after=r"\ (?:\w+ed|is|was|has|had|will|can|did|does|and|needs|thinks)",
)
CUSTOMER = Cue.of(
    before=r"""(?:customer|client|tenant|account|partner|prospect|vendor|supplier|reseller|company|merchant|agency|org)s?(?:\ (?:is|called|named|like))?
        |(?:contract|deal|demo|call|meeting|pilot|renewal|nda|sla|invoice|escalation|ticket|complaint|trial|kickoff|poc)s?\ (?:with|for|from|at|to)
        |(?:folks|people|team|guys|contact|cto|ceo|engineers?|someone|admins?|users|works?|working)\ (?:at|from)
        |onboard(?:ed|ing)?|invoiced?|bill(?:ed)?|acquired(?:\ by)?|signed|sold\ to|promised""",
    after=r"""(?:['’]s?)?\ (?:account|tenant|contract|deal|renewal|pilot|invoices?|onboarding|escalation|demo|trial|sla|cto|ceo|folks|people|staff
        |employees|users|customers|legal|procurement|subscription|go-live|rollout|org)
        |\ (?:has\ |have\ |is\ |are\ |just\ )?(?:signed|churn\w+|renew\w+|escalated|complain\w+|pay(?:s|ing)|paid|cancell?ed|threaten\w+)
        |,?\ \(?(?:our|a|the)\ (?:\w+\ )?(?:customer|client|partner)""",
)
TOOL = Cue.of(
    before=r"""(?:re|un)?install(?:ed|ing|s)?|upgrad(?:e|ed|ing)|bump(?:ed)?|pin(?:ned)?|us(?:e|es|ed|ing)|run(?:s|ning)?|ran|via|(?:re)?start(?:ed)?
        |configure[ds]?|enabled?|disabled?|import|class|struct|enum|interface|type|extends|implements|new|def|raise|package|module|library
        |written\ in|built\ (?:on|with)|powered\ by|switch(?:ed)?\ to|replaced?|apache""",
    after=r"""\ v?\d+(?:\.[\dx]+)+|\ v\d+|\ --?[a-z][\w-]*
        |(?:['’]s)?\ (?:plugin|config|configuration|library|package|module|framework|cli|sdk|daemon|binary|compiler|linter|formatter|bundler|parser|container
        |driver|extension|cache|server|runtime|docs|version|class|method|function|object|component|algorithm|distance|theorem|law|index|tree|sort|filter
        |search|hash|notation|encoding|coding|distribution|transform|clock|lock|pattern|principle|protocol|operator|chart|hook|rule|tests?|suite|specs?
        |font|theme|region|time(?:zone)?|locale|button|tab|page|menu|panel|dialog|screen|field|column|table|model|queue|workers?|pods?|templates?)s?""",
)
COMPANY_ENDINGS = frozenset(
    """inc llc llp ltd limited corp corporation co company gmbh ag plc sa sas srl bv nv oy ab pty kk holdings group partners
    associates industries enterprises ventures capital labs technologies systems solutions bank health healthcare logistics
    insurance financial pharma motors airlines airways energy foods retail media consulting hospital clinic university
    freight shipping telecom studios manufacturing""".split()
)
