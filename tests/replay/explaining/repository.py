import subprocess

from tests.support.cli import invoke, invoke_json


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("init")
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "A version")


def freeze():
    result = invoke("baseline", "freeze", "--repeats", 3)
    assert result.exit_code == 0, result.output


def blocked(*options):
    result = invoke("replay", "--repeats", 2, *options)
    assert result.exit_code == 1, result.output
    return result.stdout


def causes(*options):
    answer = invoke_json("explain", *options)
    assert answer["unexplained"] == []
    return [(each["file"], each["lines"], each["cases"]) for each in answer["causes"]]
