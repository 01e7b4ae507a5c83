"""Runs the commands of a page of the manual as they are written."""

import os
import re
import shlex

from builds import ROOT, output_of


def blocks(page, language, heading=None, replacements=()):
    """The code blocks of the page, or of its section with that heading."""
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    for old, new in dict(replacements).items():
        text = text.replace(old, str(new))
    return re.findall(rf"(?s)```{language}\n(.*?)```", text)


def run_block(block, shell, broker, code=0):
    """In the folder of the Device `shell`, with that tarry and that broker's rabbitmqctl."""
    environment = [f"{name}={value}" for name, value in broker.environment.items()]
    commands = {"tarry": shell.tarry,
                "rabbitmqctl": ["env", *environment, broker.sbin / "rabbitmqctl", "--quiet"]}
    functions = "".join(f'{name}() {{ {shlex.join(map(os.fspath, command))} "$@"; }}\n'
                        for name, command in commands.items())
    return output_of("bash", "-ec", functions + block, code=code, cwd=shell.folder,
                     env=shell.environment)
