"""The command on a pseudo-terminal, whose screen is kept by a terminal emulator."""

import os
import sys
import time

import pexpect
import pyte

PATIENCE = 120  # seconds until a hang counts as a failure
UP, TAB, ENTER, ALT_ENTER = "\x1b[A", "\t", "\r", "\x1b\r"
CTRL_C, CTRL_D, CTRL_L, CTRL_R = "\x03", "\x04", "\x0c", "\x12"


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


class Terminal:
    def __init__(self, *arguments, folder=None, width=100, height=40, command=None, **variables):
        unwanted = ("NO_COLOR", "PAGER", "DMQL_PAGER", "LESS", "PROMPT_TOOLKIT_NO_CPR")
        inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
        program, *words = command or [sys.executable, "-m", "dmql"]
        self.child = pexpect.spawn(
            program,
            [*words, *arguments],
            cwd=folder,
            env={**inherited, "TERM": "xterm-256color", "PYTHONUTF8": "1", **variables},
            dimensions=(height, width),
            encoding="utf-8",
        )
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(width, height)
        self.screen.write_process_input = self.child.send  # It is asked where its cursor is.
        self._emulator = pyte.Stream(self.screen)
        self.received = ""

    @property
    def lines(self):
        return [line.rstrip() for line in self.screen.display]

    @property
    def text(self):
        return "\n".join(self.lines).rstrip()

    @property
    def cursor_line(self):
        return self.lines[self.screen.cursor.y]

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            try:
                output = self.child.read_nonblocking(65536, max(deadline - time.monotonic(), 0))
            except (pexpect.TIMEOUT, pexpect.EOF) as failure:
                raise AssertionError(f"{type(failure).__name__} at:\n{self.text}") from None
            self.received += output
            self._emulator.feed(output)
        return self.text

    def type(self, keys, until=""):
        """Presses the keys, and returns the screen once it shows `until`."""
        self.child.send(keys)
        return self.wait_until(lambda: until in self.text)

    def prompt(self, until=""):
        """Waits for an empty prompt on a screen that shows `until`."""
        return self.wait_until(lambda: self.cursor_line == "dmql>" and until in self.text)

    def clear(self):
        if self.cursor_line != "dmql>":
            self.child.send(CTRL_C)
            self.prompt()
        self.child.send(CTRL_L)
        self.wait_until(lambda: self.text == "dmql>")

    def run(self, text, until="Time:"):
        self.child.send(pasted(text) + ENTER)
        return self.prompt(until)

    def resize(self, width, height):
        self.screen.resize(height, width)
        self.child.setwinsize(height, width)

    def cell(self, word):
        """The first character of a word on the screen, with its colour and weight."""
        row = next(number for number, line in enumerate(self.lines) if word in line)
        return self.screen.buffer[row][self.lines[row].index(word)]

    def exit_status(self):
        self.child.expect(pexpect.EOF, PATIENCE)
        self.received += self.child.before
        self._emulator.feed(self.child.before)
        return self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)
