"""Steps that run inside a workspace, where a case may have set traps. They import nothing from outside."""
