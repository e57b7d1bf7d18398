"""Reads one entry at a time from the keyboard."""

import os
import re
import sys
from collections.abc import Callable, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.buffer import CompletionState
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout.processors import TabsProcessor
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.styles import Style

from dmql.display.escape import one_line
from dmql.display.fitting import clipped
from dmql.shell.background import Background
from dmql.shell.entries import CONTINUATION, PROMPT, is_ready, tidied
from dmql.shell.highlighting import STYLES, styled

_LONGEST_HIGHLIGHTED = 50_000
_LONGEST_ABOUT = 44
_LONGEST_SHOWN = 60
_MENU_LINES = 6
_WORD_BEGUN = re.compile(r"[\w./]")
_LOOK = {
    "prompt": "bold",
    "prompt-continuation": "ansibrightblack",
    "auto-suggestion": "ansibrightblack",
    "completion-menu": "bg:#444444 #eeeeee",
    "completion-menu.meta.completion": "bg:#444444 #aaaaaa",
    "completion-menu.completion.current": "noinherit reverse",
    "completion-menu.meta.completion.current": "noinherit reverse",
}


class Editor:
    """Editing over several lines, with history, completion and highlighting."""

    def __init__(self, history: History, background: Background, commands: dict[str, str]) -> None:
        has_colour = not os.environ.get("NO_COLOR")
        self._completer = _Completer(background, commands)
        self._session: PromptSession[str] = PromptSession(
            [("class:prompt", PROMPT)],
            multiline=True,
            prompt_continuation=lambda width, _, wraps: " " * width if wraps else CONTINUATION,
            history=history,
            search_ignore_case=True,
            completer=ThreadedCompleter(self._completer),
            # The menu takes its lines once there is text, and until then the result keeps them.
            complete_while_typing=Condition(lambda: bool(self._session.default_buffer.text)),
            reserve_space_for_menu=_MENU_LINES,
            # Without colour, the rest of an earlier entry would look as if it had been typed.
            auto_suggest=AutoSuggestFromHistory() if has_colour else None,
            lexer=_Lexer(background) if has_colour else None,
            input_processors=[TabsProcessor(char1=" ", char2=" ")],
            style=Style.from_dict(STYLES | _LOOK),
            color_depth=None if has_colour else ColorDepth.DEPTH_1_BIT,
            key_bindings=_bindings(self._completer),
            enable_suspend=True,
            output=create_output(always_prefer_tty=True),
        )
        background.on_keywords = self._session.app.invalidate
        # Not sooner, or its imports would hold the first prompt up.
        self._session.app.after_render += lambda _: background.resume()

    def read(self, earlier: str) -> str:
        """`earlier` is the statement that navigation would edit."""
        self._completer.earlier = earlier
        return self._session.prompt()


class PlainEditor:
    """For a terminal that cannot move its cursor: it edits each line itself."""

    def __init__(self, history: History) -> None:
        self._history = history

    def read(self, earlier: str) -> str:
        try:
            text = self._line(PROMPT)
            while not is_ready(text):
                text += f"\n{self._line(CONTINUATION)}"
        except (EOFError, KeyboardInterrupt):
            print(file=sys.stderr)
            raise
        text = tidied(text)
        self._history.append_string(text)
        return text

    def _line(self, prompt: str) -> str:
        print(prompt, end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            raise EOFError
        return line.removesuffix("\n")


class _Completer(Completer):
    def __init__(self, background: Background, commands: dict[str, str]) -> None:
        self._background, self._commands = background, commands
        self.earlier = ""

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        """The menu comes unasked only for a word that has been begun."""
        return self._found(document) if _WORD_BEGUN.match(document.char_before_cursor) else []

    def requested(self, document: Document) -> list[Completion]:
        self._background.resume()  # Keys that were typed ahead come before the first prompt.
        return self._found(document)

    def _found(self, document: Document) -> list[Completion]:
        before, cursor = document.text_before_cursor, document.cursor_position
        if before.startswith("."):
            found = [(0, *own) for own in self._commands.items() if own[0].startswith(before)]
        else:
            from dmql.shell.completion import complete

            found = [*complete(document.text, cursor, self._background.names(), self.earlier)]
        return [
            Completion(
                text,
                start - cursor,
                clipped(one_line(text), _LONGEST_SHOWN),
                clipped(one_line(about), _LONGEST_ABOUT),
            )
            for start, text, about in found
        ]


class _Lexer(Lexer):
    def __init__(self, background: Background) -> None:
        self._background = background

    def invalidation_hash(self) -> bool:
        return self._background.has_keywords

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        pieces: StyleAndTextTuples = [("", document.text)]
        if self._background.has_keywords and len(document.text) <= _LONGEST_HIGHLIGHTED:
            pieces = [(style and f"class:{style}", text) for style, text in styled(document.text)]
        return list(split_lines(pieces)).__getitem__


def _bindings(completer: _Completer) -> KeyBindings:
    keys = KeyBindings()
    editing = has_focus("DEFAULT_BUFFER")  # and not searching

    @keys.add("enter", filter=editing)
    def run_or_break_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_ready(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    @keys.add("escape", "enter", filter=editing)
    def break_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    @keys.add("tab", filter=editing)
    def complete_or_indent(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_next()
        elif event.key_processor.input_queue and not buffer.document.current_line.strip():
            buffer.insert_text("\t")  # More keys came with it, so it is a pasted indent.
        else:
            # Not left to the menu's thread, which drops a request that comes while it is at work.
            found = completer.requested(buffer.document)
            buffer.complete_state = CompletionState(buffer.document, found) if found[1:] else None
            if found[1:]:
                buffer.complete_next()
            elif found:
                buffer.apply_completion(found[0])

    @keys.add("up", filter=editing)
    def go_up(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and not buffer.complete_state.current_completion:
            buffer.complete_state = None  # A menu that came unasked must not take the key.
        buffer.auto_up(event.arg)

    @keys.add(Keys.BracketedPaste, filter=editing)
    def paste(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        text = tidied(event.data, buffer.document.text_before_cursor)
        buffer.insert_text(text, fire_event=False)

    return keys
