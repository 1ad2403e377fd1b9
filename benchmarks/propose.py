"""A week of 500 people, and of 50, through the two commands that the weekly workflow runs."""

import os
import random
import resource
import subprocess

from faker import Faker

from benchmarks._measure import LESSONLOOP, Row, process
from lessonloop.core.formats import encode
from lessonloop.core.text import estimate_tokens
from lessonloop.models.budget import Usage
from lessonloop.models.prices import LIST_PRICES
from tests.propose.shop import FILES, commit_lessons, guard_against, ledger, open_requests
from tests.support.environment import model_environment
from tests.support.model_api import ModelApi
from tests.support.project import Project
from tests.support.proposals import judge, proposal

LESSONS = 500
PROPOSALS_EACH = 15
PRICE = LIST_PRICES["claude-sonnet-5-6"]


class Talk:
    """Sentences about numbered topics. Two about one topic share some of its five words."""

    def __init__(self):
        self.random, self.faker = random.Random(1), Faker()
        self.faker.seed_instance(1)
        self.words, self.topics = {}, {}

    def about(self, topic):
        own = self.words.setdefault(topic, self.faker.words(5))
        words = [*self.random.sample(own, 4), *self.faker.words(8)]
        self.random.shuffle(words)
        sentence = " ".join(words) + "."
        self.topics[sentence] = topic
        return sentence

    def next_proposal(self, number):
        """A third is never seen again. The rest falls unevenly on merged lessons and on as many new ones."""
        once = self.random.random() < 1 / 3
        topic = f"once-{len(self.topics)}" if once else int(2 * LESSONS * self.random.random() ** 2)
        summary = self.about(topic)
        story = {name: self.faker.paragraph() for name in ("what_happened", "why", "should_have", "quote")}
        return proposal(summary, 1, id=f"p{number}", destination="guard", **story)


def fill_inbox(remote, people, talk):
    stream = bytearray()
    for person in range(people):
        stream += b"commit refs/lessonloop/inbox/%016x\ncommitter l <l@invalid> 0 +0000\ndata 0\n" % person
        for number in range(PROPOSALS_EACH):
            content = encode(talk.next_proposal(number))
            stream += b"M 644 inline p%d.proposal.json\ndata %d\n%s\n" % (number, len(content), content)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=remote.root, input=stream, check=True)


def cpu_seconds(project, *options):
    before = os.times()
    process(LESSONLOOP, "propose", *options, cwd=project.root)()
    return sum(os.times()[2:4]) - sum(before[2:4])


def week(folder, people):
    talk, api, answers = Talk(), ModelApi(), []
    project = Project.create(folder / "shop", FILES)
    merged = "---\nerror: failure {}!\n---\n{}\n"
    commit_lessons(
        project, {f"known-cases/l{n}.md": merged.format(n, talk.about(2 * n)) for n in range(LESSONS)}
    )
    fill_inbox(project.publish(folder / "remote.git"), people, talk)
    oracle = judge(talk.topics.get)
    api.answer("Matches", lambda request: answers.append(oracle(request)) or answers[-1])
    api.answer("Drafted", lambda request: guard_against(f"tool{len(api.requests)}"))
    os.environ.update(model_environment(api))

    file = folder / "drafts.json"
    figures = {"draft": cpu_seconds(project, "--no-sandbox", "--draft-to", file)}
    figures["memory"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    figures["publish"] = cpu_seconds(project, "--publish", file)
    prompts = [estimate_tokens(request.text) for request in api.asked("Matches")]
    figures["again"] = cpu_seconds(project, "--no-sandbox", "--draft-to", file)
    assert len(open_requests(project)) == 5
    assert len(api.asked("Matches")) == len(prompts)
    api.close()
    return figures | {
        "prompt": max(prompts),
        "calls": len(prompts),
        "dollars": Usage(sum(prompts), estimate_tokens(str(answers))).dollars(PRICE),
        "doubles": 100 * (len(ledger(project).themes) / len(set(talk.topics.values())) - 1),
    }


def rows(scratch):
    small, large = (week(scratch / str(people), people) for people in (50, 500))
    for key, what, unit, target in (
        ("draft", "7,500 proposals against 500 lessons: drafting job, CPU", "s", 10),
        ("publish", "publishing job, CPU", "s", 10),
        ("again", "drafting job with nothing new, CPU", "s", 10),
        ("memory", "peak memory", "MB", 10),
        ("prompt", "largest deduplication prompt", "tokens", 1.5),
        ("calls", "deduplication calls", "calls", 12),
        ("dollars", "their cost at list price, by estimated tokens", "$", 12),
    ):
        yield Row(what, large[key], unit, small[key], "750 proposals", max_ratio=target)
    yield Row("doubles that the shortlist leaves, with a perfect judge", large["doubles"], "%")
