"""Scripted answers for `extract`'s questions, made from what each question really holds."""

import json

KEEP = {"reason": "The evidence shows it.", "verdict": "keep"}
NO_SKILL = {
    "reason": "Any agent would find these steps.",
    "decision": "no-skill",
    **dict.fromkeys(("known", "summary", "task"), ""),
    **{name: [] for name in ("steps", "failure_modes", "anti_patterns")},
}
_TEXTS = ("what_happened", "why", "misread_signal", "should_have", "pattern", "destination_reason", "task")


def lesson(summary, **fields):
    """A finding. Without `evidence`, `Extractor` supplies it."""
    return {
        **dict.fromkeys((*_TEXTS, "expires", "wrong", "right", "widens"), ""),
        "summary": summary,
        "correction_kind": "convention",
        "severity": "medium",
        "destination": "standard",
        "guard": None,
        "scope": "repository",
        "paths": [],
        **fields,
    }


def repeat_of(words):
    """In place of a lesson: a repeat of the known lesson whose summary holds `words`."""
    return {"repeat_of": words}


def lines_of(request, having="n"):
    """The JSON lines of a question that have this field; by default the digest's entries."""
    lines = (json.loads(line) for line in request.question.splitlines() if line.startswith('{"'))
    return [line for line in lines if having in line]


class Extractor:
    """`lessons` maps words to the lesson that each entry with these words is cited for."""

    def __init__(self, api, lessons=None):
        self.lessons = lessons or {}
        api.answer("Findings", lambda request: self.findings(request))
        api.answer("Verdict", KEEP)
        api.answer("Harvest", NO_SKILL)

    def findings(self, request):
        answer = {"corrections": [], "repeats": [], "lessons": [], "people": [], "customers": []}
        for words, finding in self.lessons.items():
            cited = [entry["n"] for entry in lines_of(request) if words in _said(entry)]
            evidence = [{"n": n, "quote": words} for n in cited]
            answer["corrections"] += cited
            if cited and "repeat_of" in finding:
                [known] = [line for line in lines_of(request, "says") if finding["repeat_of"] in line["says"]]
                answer["repeats"].append({"lesson": known["lesson"], "evidence": evidence})
            elif cited:
                answer["lessons"].append({"evidence": evidence, **finding})
        return answer


def _said(entry):
    return " ".join(str(value) for name, value in entry.items() if not name.startswith("agent_"))
