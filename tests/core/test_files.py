import os
from pathlib import Path

import pytest

from perceptron.core.errors import UserError
from perceptron.core.files import NewFile, NewFolder, check_output, remove
from tests.support import write


@pytest.mark.parametrize("durable", [False, True])
def test_a_file_appears_only_when_whole(durable):
    with NewFile("a/b/out", durable) as file:
        file.write(b"new")
        assert not os.path.exists("a/b/out")
    assert (os.listdir("a/b"), Path("a/b/out").read_text()) == (["out"], "new")


@pytest.mark.parametrize("error", [UserError, KeyboardInterrupt, OSError])
def test_a_failure_keeps_the_old_file_and_leaves_nothing(error):
    with pytest.raises(error), NewFile(write("out", "old")) as file:
        file.write(b"new")
        raise error("it failed")
    assert (os.listdir(), Path("out").read_text()) == (["out"], "old")


def test_a_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as other_end:
        with NewFile("pipe") as file:
            file.write(b"text")
        assert other_end.read() == b"text"
    assert Path("pipe").is_fifo()


def test_a_dash_is_standard_output(capfd):
    with NewFile("-") as file:
        file.write(b"text")
    assert (capfd.readouterr().out, os.listdir()) == ("text", [])


def test_of_two_writers_of_a_folder_the_first_to_finish_wins():
    with NewFolder("out") as slow, NewFolder("out") as quick:
        write(f"{slow}/slow", "")
        write(f"{quick}/quick", "")
        assert not os.path.exists("out")
    assert (os.listdir(), os.listdir("out")) == (["out"], ["quick"])


def test_a_failed_folder_leaves_nothing():
    with pytest.raises(UserError), NewFolder("out") as folder:
        write(f"{folder}/file", "")
        raise UserError("it failed")
    assert os.listdir() == []


def test_remove_takes_files_folders_links_and_what_is_not_there():
    for folder in "folder/inner", "kept/inner":
        os.makedirs(folder)
    os.symlink("kept", "link")
    for path in write("file", ""), "folder", "link", "absent":
        remove(path)
    assert (os.listdir(), os.listdir("kept")) == (["kept"], ["inner"])


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (".", "not a folder"),
        ("new/", "not a folder"),
        ("./input", "overwrite an input"),
        ("link", "overwrite an input"),
        ("input/model", "cannot write in"),
    ],
)
def test_a_harmful_or_impossible_output_is_refused(output, cause):
    os.symlink(write("input", ""), "link")
    with pytest.raises(UserError, match=cause):
        check_output(output, ["input"])
