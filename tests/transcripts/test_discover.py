from lessonloop.evidence import find_transcripts
from lessonloop.evidence.claude_code import find_session
from tests.support.project import Project
from tests.support.transcript import Transcript


def test_sessions_of_subfolders_worktrees_and_subagents_are_ours_and_lookalikes_are_not(project, tmp_path):
    project.git("worktree", "add", tmp_path / "hotfix")
    nested = Project.create(project.root / "vendor")
    ours = [
        Transcript(cwd).user("hi").save() for cwd in (project.root, project.root / "api", tmp_path / "hotfix")
    ]
    ours.append(
        Transcript(project.root).user("hi").save(ours[0].with_suffix("") / "subagents" / "agent-a.jsonl")
    )
    for cwd in (tmp_path / "shop-api", nested.root, tmp_path):
        Transcript(cwd).user("hi").save()
    assert sorted(file.path for file in find_transcripts(project.repo)) == sorted(ours)


def test_a_moved_transcript_keeps_its_identity_and_is_found_by_its_session(project):
    session = Transcript(project.root).user("hi")
    path = session.save()
    [before] = find_transcripts(project.repo)
    (path.parents[1] / "-elsewhere").mkdir()
    moved = path.rename(path.parents[1] / "-elsewhere" / path.name)
    [after] = find_transcripts(project.repo, known={before.identity})
    assert (after.path, after.identity) == (moved, before.identity)
    assert find_session(session.session, str(path)) == [after]
    assert find_session("*") == []
