"""What surrounds a page's contents. The page loads nothing, and runs only its own script."""

import base64
import hashlib
from html import escape
from importlib.resources import files

_STYLE, _SCRIPT = (
    files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "sorting.js")
)
_DIGEST = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{_DIGEST}'"

FOOT = f"</main>\n<script>{_SCRIPT}</script>\n</body>\n</html>\n"


def head(title: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<main>\n"
    )
