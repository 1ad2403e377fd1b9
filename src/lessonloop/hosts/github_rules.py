"""The rules that GitHub holds a branch to, as far as anybody who can push may read them."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from msgspec import Struct

from lessonloop.hosts.github_api import Branch, GitHubClient, GitHubRefusal, Repository

REQUIRED_CHECK = "lessonloop gate"


class _NamedCheck(Struct):
    context: str


class RuleParameters(Struct):
    required_status_checks: list[_NamedCheck] = []
    required_approving_review_count: int = 0
    allowed_merge_methods: list[str] = []
    operator: str = ""
    pattern: str = ""
    negate: bool = False


class Rule(Struct):
    type: str
    parameters: RuleParameters | None = None


@dataclass(frozen=True)
class BranchRules:
    """What the rulesets say of one branch, which need not exist."""

    rules: list[Rule]
    on_free_plan: bool = False
    """Whether the repository is private on GitHub Free, and so can have no rules and no auto-merge."""

    @classmethod
    def of(cls, github: GitHubClient, branch: str) -> Self:
        try:
            return cls(list(github.pages(f"rules/branches/{quote(branch, safe='')}", Rule)))
        except GitHubRefusal as refusal:
            if not refusal.is_hidden:
                raise
            return cls([], on_free_plan="upgrade to github" in refusal.said.lower())

    def parameters(self, kind: str) -> list[RuleParameters]:
        return [rule.parameters or RuleParameters() for rule in self.rules if rule.type == kind]

    @property
    def need_signatures(self) -> bool:
        return bool(self.parameters("required_signatures"))

    def merge_method(self, repository: Repository) -> str:
        """A squash, except under signatures: GitHub's docs let only the author squash there."""
        allowed = {
            "squash": repository.allow_squash_merge,
            "merge": repository.allow_merge_commit and not self.parameters("required_linear_history"),
            "rebase": repository.allow_rebase_merge,
        }
        lists = [one.allowed_merge_methods for one in self.parameters("pull_request")]
        order = ("merge", "squash", "rebase") if self.need_signatures else ("squash", "merge", "rebase")
        usable = (one for one in order if allowed[one] and all(one in listed for listed in lists if listed))
        return next(usable, order[0])


def gate_is_required(github: GitHubClient, branch: str, rules: BranchRules) -> bool:
    """Whether the gate is a required check on `branch`, by a ruleset or by branch protection."""
    if rules.on_free_plan:  # protection that is left from a paid plan is not enforced
        return False
    for rule in rules.parameters("required_status_checks"):
        if any(check.context == REQUIRED_CHECK for check in rule.required_status_checks):
            return True
    required = github.get(f"branches/{quote(branch, safe='')}", Branch).protection.required_status_checks
    return bool(required and required.enforcement_level != "off" and REQUIRED_CHECK in required.contexts)
