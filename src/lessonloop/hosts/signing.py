"""Signing commits with the person's own key, where their git settings ask for it."""

from collections.abc import Sequence

from lessonloop.core.errors import CouldNotRun
from lessonloop.core.git import ANONYMOUS, Git, identity
from lessonloop.core.text import clip, one_line


def signs(git: Git) -> bool:
    return git.maybe("config", "--type=bool", "commit.gpgSign") == "true"


def is_signed(git: Git, commit: str) -> bool:
    return b"\ngpgsig" in git.output("cat-file", "commit", commit).partition(b"\n\n")[0]


def as_reviewer(git: Git) -> dict[str, str]:
    """The environment for a reviewer's commit. Where git does not know them, it still is a person's."""
    return identity(git) and {
        **ANONYMOUS,
        "GIT_AUTHOR_NAME": "A reviewer",
        "GIT_AUTHOR_EMAIL": "reviewer@invalid",
    }


def signed(git: Git, commit: str, parents: Sequence[str] | None = None) -> str:
    """`commit` with the person as its committer and signer; as it is, if their git does not sign."""
    if not signs(git):
        return commit
    shown = git.run("log", "-1", "--no-show-signature", "--format=%an%x00%ae%x00%aI%x00%P%x00%B", commit)
    name, email, date, own_parents, message = shown.split("\0", 4)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    options = [word for parent in parents or own_parents.split() for word in ("-p", parent)]
    done = git.attempt(
        "commit-tree", "-S", *options, f"{commit}^{{tree}}", stdin=f"{message}\n".encode(), env=author
    )
    if done.returncode:
        said = clip(one_line(done.stderr.decode(errors="replace")), 300)
        raise CouldNotRun(f"git could not sign the commit: {said}", "Make `git commit` work, and try again.")
    return done.stdout.decode().strip()


def with_all_signed(git: Git, base: str, head: str) -> str:
    """`head`, rewritten from the first unsigned commit that it adds to `base`. No file changes."""
    new: dict[str, str] = {}
    for line in git.run("rev-list", "--topo-order", "--reverse", "--parents", f"{base}..{head}").splitlines():
        commit, *parents = line.split()
        if new.keys() & parents or not is_signed(git, commit):
            new[commit] = signed(git, commit, [new.get(parent, parent) for parent in parents])
    return new.get(head, head)
