"""A team that reviews pull requests on the stand-in, and a scripted model that reads their threads."""

from lessonloop.hosts.remote import Remote
from tests.propose.shop import ledger, propose, script_guards
from tests.support.extractor import Extractor, lesson, lines_of

ASKS = "We never run pip in this project, please go through uv."
PIP = "never-run-pip"
BOT = "bugbot[bot]"
FILLER = "".join(f"echo step {number}\n" for number in range(12))
WRONG, RIGHT = f"pip install rich\n{FILLER}", f"uv add rich\n{FILLER}"


class Change:
    """A pull request. Its commits are made on the stand-in, so the job's clone has none of them."""

    def __init__(self, hub, files, by, title, body, fork):
        self.hub, self.branch = hub, f"work-{len(hub.pulls) + 1}"
        self.path = next(iter(files))
        commit = self._commit("main", files)
        if not fork:
            hub.git.run("update-ref", f"refs/heads/{self.branch}", commit)
        self.pull = hub.open_pull(self.branch, title, body, by, fork=fork)
        self.number = self.pull.number
        hub.push_to_pull(self.number, commit)

    def comment(self, text=ASKS, by="reviewer", line=1, **fields):
        self.thread = self.hub.comment_on_line(self.number, by, text, self.path, line, **fields)
        return self

    def reply(self, text, by):
        self.hub.reply(self.number, self.thread, by, text)
        return self

    def push(self, text=RIGHT, onto=None, also=None):
        """`onto` makes it a force push."""
        commit = self._commit(onto or self.pull.head, {self.path: text} | (also or {}))
        if not self.pull.fork:
            self.hub.git.run("update-ref", f"refs/heads/{self.branch}", commit)
        self.hub.push_to_pull(self.number, commit)
        return self

    def merge(self, method="squash"):
        self.hub.merge(self.number, method=method)
        self.hub.git.run("update-ref", "-d", f"refs/heads/{self.branch}")
        return self

    @property
    def url(self):
        return f"/acme/shop/pull/{self.number}#discussion_r{self.thread}"

    def _commit(self, parent, files):
        changes = {path: text and text.encode() for path, text in files.items()}
        return self.hub.git.commit([parent], changes, "Work")


class Team:
    def __init__(self, shop, hub, model):
        self.shop, self.hub, self.model = shop, hub, model
        hub.settings.collaborators += ("author",)
        self.extractor = Extractor(model, {"never run pip": lesson("Never run `pip`.", destination="guard")})
        script_guards(model)

    def opens(self, text=WRONG, by="author", title="Add rich", body="", fork=False, path=None):
        return Change(self.hub, {path or f"setup-{len(self.hub.pulls) + 1}.sh": text}, by, title, body, fork)

    def corrected(self, text=ASKS, by="reviewer"):
        return self.opens().comment(text, by).push().merge()

    def propose(self, *options, exits=0):
        return " ".join(propose(self.shop, *options, exits=exits).split())

    @property
    def entries(self):
        """Every thread that the extractor has been shown."""
        return [entry for request in self.model.asked("Findings") for entry in lines_of(request)]

    @property
    def sent(self):
        return "\n".join(request.text for request in self.model.requests)

    @property
    def ledger(self):
        return ledger(self.shop)

    @property
    def stored(self):
        """All that the job has published, as text."""
        remote = Remote.of(self.shop.repo, self.shop.repo.snapshot().config.share)
        files = remote.git.files(remote.ref("refs/lessonloop/ledger"))
        ours = (pull.body for pull in self.hub.pulls if pull.branch.startswith("lessonloop/"))
        return "\n".join([files["ledger.json"].decode(), *ours])
