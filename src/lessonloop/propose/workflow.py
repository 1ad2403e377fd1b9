"""The workflow that runs the weekly job."""

PATH = ".github/workflows/lessonloop-weekly.yml"
