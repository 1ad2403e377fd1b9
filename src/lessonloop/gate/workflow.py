"""The names in the gate's workflow that code relies on."""

PATH = ".github/workflows/lessonloop-gate.yml"
REQUIRED_CHECK = "lessonloop gate"
ARTIFACT = "lessonloop-gate"
