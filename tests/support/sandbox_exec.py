"""A stand-in for macOS's `sandbox-exec`, which holds a command to a profile's paths by means of bubblewrap.

It shows that the profile lists what a run needs, and no canary. It cannot show that macOS accepts it.
"""

import os
import re
import sys

RULE = re.compile(r'\((allow|deny) (file-read\*|file-write\*) \(subpath \(param "(\w+)"\)\)\)')
MOUNTS = {("allow", "file-read*"): "--ro-bind", ("allow", "file-write*"): "--bind"}


def main(bwrap, *words):
    parameters = {}
    while words[0] == "-D":
        name, _, value = words[1].partition("=")
        parameters[name], words = value, words[2:]
    option, profile, *command = words
    assert option == "-p"
    assert "(deny default)" in profile
    options = ["--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    options += ["--share-net"] * ("(remote ip" in profile)
    for link in filter(os.path.islink, ("/bin", "/sbin", "/lib", "/lib64")):
        options += ["--symlink", os.readlink(link), link]
    for action, operation, name in RULE.findall(profile):
        path = parameters[name]
        options += [MOUNTS[action, operation], path, path] if action == "allow" else ["--tmpfs", path]
    os.execv(bwrap, [bwrap, *options, "--remount-ro", "/", "--chdir", os.getcwd(), *command])


if __name__ == "__main__":
    main(*sys.argv[1:])
