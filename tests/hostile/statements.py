"""Random statements: derived from the grammar, or mutated from those that work."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cache

from dmql.errors import Error, Span
from dmql.help import topics
from dmql.language import grammar
from dmql.language.parser import parse
from dmql.tasks import all_tasks

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\d+(?:\.\d+)?%?|\w+|\S""")
_CLAUSE = re.compile(r"\s+(?=(?:RELATED|FROM|WHERE|WITH|USING|ANALYZE|LIMIT|FOR|\w+ BY)\b)")
NUMBERS = [
    "0", "1", "2", "3", "7", "50", "-1", "0.5", "0.999", "1e-9", "1e30", "5%", "100%", "1/3", "1/0",
    "9223372036854775808",
]  # fmt: skip
VALUES = [
    *NUMBERS, "true", "false", "none", "NULL", "''", "'yes'", "'milk'", "'home'", "'a''b'", "'茶'",
    "()", "(1, 2)", "(2, 1, 1)", "('milk', 'tea')", "(age = 3)", "2 DAYS", "INTERVAL '1' MONTH",
    "DATE '2025-01-01'",
]  # fmt: skip
EXPRESSIONS = [
    "*", "count(*)", "sum(revenue)", "avg(age)", "median(income)", "age > 30", "age / 0", "NULL",
    "[age, 1]", "{'a': age}", "1", "'x'", "random()", "item AT ALL LEVELS", "time AT day",
    "* EXCLUDE (age)", "sum(age) OVER ()", "(SELECT 1)", "unnest([1, 2])", "age AS count",
    "age IN 'young'", "COLUMNS(*)", "#1",
]  # fmt: skip
SIGNS = [*"()[]{},;:=<>*%^.'\"$?-\\\0", "=>", ":=", "..", "--", "/*", "“", "≥"]
_SAMPLES = {
    "OPEN": ["("], "CLOSE": [")"], "LIST_OPEN": ["["], "_COMMA": [","], "_NEXT_OPTION": [","],
    "_AT_LEAST": ["=", ">="], "_EQUALS": ["="], "_AND": ["^"], "_IMPLIES": ["=>"], "_COLON": [":"],
    "_BELOW": ["<"], "_DERIVED": [":="], "_DOT": ["."], "STAR": ["*"], "WILDCARD": ["*", "*{0,2}"],
    "NUMBER": ["0", "1", "3", "0.5"], "AMOUNT": NUMBERS, "INTERVAL": ["2 DAYS", "INTERVAL '1 h'"],
    "STRING": ["'milk'", "''", "'yes'"], "QUOTED": ['"age"', '"a b"'], "LEVEL": ["level1:"],
    "TYPED_STRING": ["DATE '2025-01-01'"], "LEVEL_NUMBER": ["level 1"], "BRACKETED": ["age", "*"],
    "SET": ["{1 .. 50}", "{a, b}"], "SET_BEFORE_SIGN": ["{51, ..., 99}", "{yes}"],
    "OPERATOR": ["+", "=", "AND", "IN", "::", ".", "JOIN", "COVERED BY"],
}  # fmt: skip


class Statements:
    def __init__(self, chance, tables):
        """`tables` maps each table to its columns."""
        self.pick, self.chance, self.tables = chance.choice, chance, tables
        self.topics = [topic for topic in topics() if "WAREHOUSE" not in topic.title]
        self.names = [*tables, *(name for own in tables.values() for name in own), "m", "churn"]
        self.options = sorted({o.name for t in self.topics for o in _options(t)})
        self.methods = [m.name for task in all_tasks().values() for m in task.methods]
        self.kinds = [name for task in all_tasks().values() for name in task.names]

    def any(self):
        if self.chance.random() < 0.15:
            return " ".join(self.derived("statement", 0))
        topic = self.pick(self.topics)
        before, _, text = topic.example.removesuffix(";").rpartition(";")
        for _ in range(self.pick([0, 1, 1, 1, 2, 2])):
            text = self.pick([self.with_option, self.with_clause])(text, topic)
        if self.chance.random() < 0.2:
            text = self.retyped(text)
        one = self.attribute(text)
        steps = [
            "ROLL UP ON",
            "DRILL DOWN ON",
            "ADD",
            "DROP",
            "PIVOT ON",
            "SLICE NULL IS DISTINCT FROM",
        ]
        after = self.pick(["", "", "", "DRILL THROUGH ROW 1", f"{self.pick(steps)} {one}"])
        return f"{before}; {self.pick([*[''] * 12, 'EXPLAIN '])}{text}; {after}"

    def derived(self, rule, depth):
        expansions = _expansions()[rule]
        if depth > 6:  # The shortest way out.
            expansions = [min(expansions, key=lambda own: _height(own, frozenset([rule])))]
        for symbol in self.pick(expansions):
            if symbol.is_term:
                yield self.terminal(symbol.name)
            else:
                yield from self.derived(symbol.name, depth + 1)

    def terminal(self, name):
        words = {
            "WORD": self.names, "BARE_VALUE": self.names, "CONCEPT": self.names,
            "KIND_WORD": [*self.kinds, "MODEL", "CUBES", "table", "chart"],
            "METHOD": self.methods, "OPTION_NAME": self.options, **_SAMPLES,
        }  # fmt: skip
        return self.pick(words[name]) if name in words else grammar.spelling(name)

    def attribute(self, text):
        own = [name for table, columns in self.tables.items() if table in text for name in columns]
        return self.pick(self.pick([own or self.names, own or self.names, EXPRESSIONS]))

    def with_option(self, text, topic):
        kind = next(own for own in self.topics if topic.title.startswith(own.title))
        options = [*_options(topic), *_options(kind)]
        if not options:
            return self.with_clause(text, topic)
        option = self.pick(options)
        words = re.findall(r"\w+", option.summary)
        for _ in range(self.pick([1, 12, 12, 12])):  # Most should get past the option's reader.
            value = self.pick(self.pick([NUMBERS, VALUES, words, [self.attribute(text)]]))
            with suppress(Error):
                [statement] = parse(Span.of(f"MINE kind WITH option = {value}"))
                option.read(option.name, statement.clauses.options[0].value)
                break
        target = f" FOR {self.attribute(text)}" * (option.takes_for and self.chance.random() < 0.3)
        return f"{text} WITH {option.name} = {value}{target}"

    def with_clause(self, text, _):
        clauses = _CLAUSE.split(text)
        place = self.chance.randrange(1, len(clauses) + 2)
        one, other = self.attribute(text), self.attribute(text)
        new = self.pick(
            [
                "", f"RELATED TO {one}, {other}", f"RELATED TO {one}", f"ANALYZE {one}",
                f"GROUP BY {one}", f"PARTITION BY {one}", f"PARTITION BY {one}, {other}",
                f"SEQUENCE BY {one}", f"WHERE {one} IS NULL", f"HAVING count({one}) > 1",
                f"ORDER BY {self.pick(['1', 'count DESC', one])}", f"LIMIT {self.pick(NUMBERS)}",
                f"FOR a WHERE {one} IS NULL VERSUS b WHERE true", "INTO m",
                f"DISPLAY AS {self.pick(['tree', 'rules', 'crosstab'])}",
                self.pick(_CLAUSE.split(self.pick(self.topics).example.removesuffix(";"))),
            ]
        )  # fmt: skip
        kept = [own for own in clauses if not (new and own.startswith(new[:5]))]
        kept[place : place + (not new)] = [new]
        return " ".join(kept)

    def retyped(self, text):
        token = self.pick(list(_TOKEN.finditer(text)) or [re.match("", "")])
        keyword = self.pick(grammar.keywords(self.pick(["clause", "statement"])))
        new = self.pick(
            ["", token[0] * 2, keyword, self.pick(SIGNS), self.pick(VALUES), self.attribute(text)]
        )
        return text[: token.start()] + new + text[token.end() :]


def _options(topic):
    return [option for own in topic.options.values() for option in own]


@cache
def _expansions():
    found = defaultdict(list)
    for rule in grammar.lark().rules:
        if not any("WAREHOUSE" in symbol.name for symbol in rule.expansion):
            found[rule.origin.name].append(rule.expansion)
    return found


def _height(expansion, above):
    return sum(1 if symbol.is_term else _least_height(symbol.name, above) for symbol in expansion)


@cache
def _least_height(rule, above):
    if rule in above:
        return 1_000
    return min(_height(own, above | {rule}) for own in _expansions()[rule])
