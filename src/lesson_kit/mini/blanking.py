"""Find the secrets in a file, so that mini can show the rest of it.

A secret is a key in a well-known format, a password in a URL, or a literal that is given to a name
that says secret. `PASSWORD = "swordfish"` has one, and `token = next(lexer)` has none.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache

type Span = tuple[int, int]

BLANK = "[secret]"

# In code, a word without quotes is a variable. In prose, several words are a sentence.
CODE = re.compile(
    r"\.(pyi?|ipynb|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kts?|scala|swift|php|cs|cc|[ch](pp)?"
    r"|dart|exs?|lua|pl|[rR]|jl|s?css|tf|sql|graphql|prisma|proto)$"
)
PROSE = re.compile(r"\.(mdx?|rst|html(\.\w+)?|feature)$")
OTHER_SOURCE = re.compile(r"\.(sh|ps1|bat|erb|jinja2?|twig|hbs|svg)$")
KEY_FILE = re.compile(
    r"\.(env|pem|key|p8|p12|pfx|ppk|gpg|jks|keystore|kdbx|tfstate|tfvars)(?![a-z])"
    r"|\b(id_(rsa|dsa|ecdsa|ed25519)|pgpass|_?netrc|client_secret|kube.?config)"
    r"|service.?account[^/]*\.json"
)
# The name of a file or a folder in which any value may be a secret.
STORE = re.compile(r"(secret|credential|cred|password|(api )?key)s?")

# How each well-known format starts, and how it goes on. If it has a group, only that is secret.
FORMATS = {
    "sk-": r"(?<![^\W_]sk-)(?:ant-[\w-]{8}|proj-[\w-]{16}|[\w-]{0,12}[^\W_]{20})[\w-]*",
    **dict.fromkeys(["sk_live_", "sk_test_", "rk_live_", "whsec_"], r"\w{16,}"),  # Stripe
    **dict.fromkeys(["AKIA", "ASIA"], r"[A-Z0-9]{16}\b"),  # AWS
    **dict.fromkeys(["AIza", "GOCSPX-", "glpat-", "github_pat_", "pypi-Ag"], r"[\w-]{20,}"),
    **dict.fromkeys(["hf_", "npm_", "gsk_"], r"[^\W_]{34,}"),
    "gh": r"[pousr]_[^\W_]{20,}",
    "SG.": r"[\w-]{20,}\.[\w-]{20,}",
    "xox": r"[abeprs]-[\w-]{10,}",
    **dict.fromkeys(["hooks.slack.com/services/", "discord.com/api/webhooks/"], r"([\w/-]{20,})"),
    "eyJ": r"[\w-]{8,999}\.eyJ[\w-]{8,}\.[\w-]*",  # a JSON Web Token
    "uthorization": r"\W{1,6}(?i:basic|bearer|token) ([\w.~+/=-]{6,})",
    "Bearer ": r"([\w.~+/=-]{20,})",
    "://": r"[^\s/:\"'\[]{0,99}:(?!\d+[/?,])([^\s\"']{1,200})@",  # user:password@host
    "https://": r"([\w-]{20,200})@",  # a token in the user's place
    "curl ": r".{0,200}?(?<= )(?:-u|--user) [\"']?[^\s:]{1,99}:([^\s\"']+)",
    **dict.fromkeys(["mysql", "sshpass"], r".{0,200}? -p(?:(?<=sshpass -p) )?[\"']?([^\s\"']+)"),
    "IDENTIFIED BY ": r"'([^'\n]+)",
    **dict.fromkeys(["auth=(", "auth = (", "Auth("], r"[^,()\n]{1,99}, ?[\"']([^\"'\n]+)"),
}
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY(?s:.{0,20000}?)(?:-----END|\Z)")
KEY_LINE = re.compile(r"(?<!\\)([A-Za-z0-9+/]{16,}=*)")
GO_DATABASE = re.compile(r":([^\s\"':]{1,200})@tcp\(")
KUBERNETES_DATA = re.compile(r"(?m)^(?:data|stringData):(?:\n+ .*)+")
YAML_VALUE = re.compile(r"\n +(?:[\w.-]+: +)?(.+)")
CELL = re.compile(r'("(?:[^"]|"")*+"|[^,;\t\n]*)([,;\t]|\n+|)')

PASSWORD = "password|passwd|passphrase|secret|passwort|contraseña|senha|пароль|密码|パスワード|رمز"
KEY = r"(api|app|auth|access|account|private|secret|signing|encryption|jwt|master) ?keys?"
ANYTHING, ONE_WORD = r"(?s).*\w.*", r"(?=.*[^\W\d])\S{6,}"
RANDOM = (
    r"(?!.*://|([a-z_]+\.){2})"  # not an address, or a module's name
    r"(\S*?(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{8}\S*"  # letters with digits
    r"|(?=.*\d)(?=.*[A-Z])(?=.*[!#%&*+@^|~]).{32,})"  # a long run of anything
)
# A name says what it holds in its last word: `db password` is a secret, and `password url` is not.
END = r"( (base|value|hash|prod|production|live|staging|dev|test|old|new))*$"
SECRET, TOKEN = rf"({PASSWORD}|passwords|{KEY}){END}", rf"(?<!per )token{END}"
# Names, as lower-case words, and the values that are then taken for secrets.
NAMES = {
    rf"{SECRET}|((\w |db|require|store)pass|\bpw|pwd|masterauth){END}": ANYTHING,
    rf"{TOKEN}|^pass$": ONE_WORD,
    rf"{PASSWORD}|{KEY}|\b(token|key|credential|auth|authorization|salt)s?\b": RANDOM,
}

# What stands between a name and its value.
SIGN = re.compile(
    r"[\w-]{0,40}+(?P<quote>\\?[\"']|\*\*|)(?P<sign>"
    r":?(?:\s+|,\s*\")value\"?[=:]"  # name: PASSWORD, and then value:
    r"|(?<=\") \{[^{}]{0,400}?\bdefault *="  # Terraform's variable
    r"|(?P<others>(?:, [\w.]{1,40}){1,9}) :?=(?= )"  # password, user = ...
    r"|(?:\[?\]|\))?(?:: [\w\[\]|&'. ]{1,30} | string )?[ \t]*"  # a type
    r"(?:=>|<-|(?:[:?]|\|\|)?=(?!=)|\|\||\?\?|(?<= )or\b)"
    r"|\) \{(?= ?[\"'])"  # ENV.fetch("PASSWORD") { ... }
    r"|[ \t]*:(?:-|\*\*)?(?!:)"
    r"|(?<!token)(?<!token_) ===?"  # a lexer compares its tokens with ordinary words
    r"|(?<=[\"'])(?P<comma>,)(?:[\w=, ]{0,40}default=)?"  # getenv("PASSWORD", ...)
    r"|(?P<call>\()"  # set_password(...)
    r"|(?:</key>\s*<string)?>(?=[^<\n]{1,999}</)"  # XML
    r"|(?<!\bpass)(?<!\") (?=[\"']|\S{1,200}(?:\n| -))"  # ENV PASSWORD ...
    r")[ \t]*"
)
NAME_PARTS = [*PASSWORD.split("|"), "pass", "pw", "token", "key", "credential", "auth", "salt"]

# The ways to write a value.
STRING = re.compile(
    r"[\s\\]*?(?:[rbu@]?|f(?!.{0,200}\{))"  # an f-string with a field is code
    r"(?:(\"{3}|'{3})((?s:.){0,9999}?)\1|(\\?[\"'`])((?:\\.|[^\\\n]){0,9999}?)\3)"
)
# Code that leads to a literal: a conversion, or a look-up that has a default.
LEAD = re.compile(
    r"(?:[\w.:\[\]]{0,40}(?i:str|string|byte|from)\(|\{(?=[\"'][^\"'\n]*[\"']\})"
    r"|[\w.]{1,40}\((?:[^()\n]{0,200}default=|\s*[\"'][A-Z_\d]+[\"'],)"
    r"|[\w.]{1,80}(?:[(\[][^()\n]{0,80}[)\]])? (?:\|\||\?\?|or) )(?=\s*b?[\"'`])"
)
# YAML's value on lines of its own.
BLOCK = re.compile(r"(?:[|>][-+]?|(?=\n+ +(?:- )?[^\s:#]+(?:\n|$)))\n+( +)(.*(?:\n+\1.*)*)")
REST_OF_LINE = re.compile(r"(?:(?!# )\S| {1,9}(?![#\s])){0,9999}")
WORD, QUOTED = re.compile(r"[^\s\"'`;&<\\]{0,9999}"), re.compile(r"[^\"'\n]{0,9999}")
FIELD, NUMBER = re.compile(r"[^\s,{}\[\]]{0,9999}"), re.compile(r"\d{4,}\b")
NOTHING, DEFAULT = re.compile(""), re.compile(r"[^}\n]{0,9999}")
VARIABLES = re.compile(r"(?: *[\w.]+,)*\s*")
LONG_STRING = re.compile(  # or a heredoc
    r"(?s)(\"{3}|'{3}).{0,9999}?\1|<<[<~-]?[\"']?([a-z]+)\b.{0,9999}?\n\s*\2\b"
)
# next(lexer), self.password, or YAML's !Ref name
EXPRESSION = re.compile(r"[\w.]+(\(.*[(),]|\[.*\]\W*)|(self|this)\.\w+\W?|![a-zA-Z]+ .*")
PLACEHOLDER = re.compile(
    r"(?i:true|false|yes|no|null|none|str|string)\W?|\$([A-Z_]+|\d)|\$?\{+ *[\w.()\[\]| ]*\}+\W*"
    r"|\$?\{\{ .* \}\}|\$\{\w+:?\?.*\}|\$\(.*\)|%\(?\w*\)?[s%]|<[^<>]*>|\[\w+\]"
)


def is_key_file(path: str) -> bool:
    """Whether the path plainly names keys or credentials, such as certs/server.pem.bak."""
    name = _stem(path)
    if CODE.search(path) or PROSE.search(path) or OTHER_SOURCE.search(path):
        # These are often about secrets, and hold none.
        return (
            name in ("passwords", "credentials", "creds", "secrets") and "/docs/" not in f"/{path}"
        )
    is_stored = any(STORE.fullmatch(_stem(part)) for part in path.split("/"))
    says_secret = re.search(f"{SECRET}|{TOKEN}|(secrets|credentials?|creds)$", name)
    return bool(is_stored or says_secret or KEY_FILE.search(path.lower()))


def blanked(text: str, path: str = "") -> str:
    """`text` with a mark in the place of each secret. Every line keeps its number."""
    pieces, shown_from = [], 0
    for start, end in secrets_in(text, path):
        pieces += [text[shown_from:start], BLANK, "\n" * text.count("\n", start, end)]
        shown_from = end
    return "".join([*pieces, text[shown_from:]])


def secrets_in(text: str, path: str = "") -> list[Span]:
    """Where each secret starts and ends, in order and without overlaps."""
    text = text.replace("\r", "\n").replace("\ufeff", " ")
    formats = [re.escape(start) + rest for start, rest in FORMATS.items() if start in text]
    found = [key.span(key.lastindex or 0) for one in formats for key in re.finditer(one, text)]
    found += _inside(PRIVATE_KEY, KEY_LINE, text)
    if "kind: Secret" in text:
        found += _inside(KUBERNETES_DATA, YAML_VALUE, text)
    if "@tcp(" in text:
        found += (password.span(1) for password in GO_DATABASE.finditer(text))
    if path.endswith((".csv", ".tsv")):
        found += _in_columns(text)
    if (word := re.fullmatch(r"\s*+([^\s=:]++)\s*", text)) and _is_secret(_stem(path), word[1]):
        found.append(word.span(1))  # a file of one word gives it to its own name
    spans: list[Span] = []
    for start, end in sorted([*found, *_given_to_names(text, path)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif not PLACEHOLDER.fullmatch(text, start, end):
            spans.append((start, end))
    return spans


def _inside(region: re.Pattern[str], value: re.Pattern[str], text: str) -> list[Span]:
    regions = region.finditer(text)
    return [one.span(1) for part in regions for one in value.finditer(text, *part.span())]


def _in_columns(table: str) -> Iterator[Span]:
    """The cells under a heading that says secret."""
    headings = re.split(r"[,;\t]", table.partition("\n")[0])
    columns = [n for n, heading in enumerate(headings) if re.search(SECRET, _words(heading))]
    column = 0
    for cell in CELL.finditer(table, table.find("\n")) if columns and "\n" in table else ():
        if column in columns and cell[1]:
            yield cell.span(1)
        column = 0 if "\n" in cell[2] else column + 1


def _given_to_names(text: str, path: str) -> Iterator[Span]:
    in_store = STORE.fullmatch(_stem(path))
    lower = text.replace("İ", "I").lower() + "\n"  # the one letter whose length would change
    parts = [r"\b\w"] if in_store else [part for part in NAME_PARTS if part in lower]
    for at in {found.end() for part in parts for found in re.finditer(part, lower)}:
        if not (given := SIGN.match(lower, at)):
            continue
        end = given.start("quote")
        line = text[max(0, end - 200) : end].rpartition("\n")[2]
        name = re.split(r"[^\w-]", line)[-1]
        for start, stop in _literals(text, given, line.removesuffix(name), name, path):
            value = text[start:stop]
            is_stored = in_store and given["sign"] != " " and re.fullmatch(ONE_WORD, value)
            if value and (is_stored or _is_secret(name, value)):
                yield start, stop


def _is_secret(name: str, value: str) -> bool:
    words, value = _words(name), value[:999]
    return any(re.search(says, words) and re.fullmatch(NAMES[says], value) for says in NAMES)


def _is_given(text: str, given: re.Match[str], before: str, name: str) -> bool:
    """Whether the name is given what follows. `before` is the line up to that name."""
    if given["comma"]:  # an argument of a call, not the next name in a list
        start = given.start("quote") - len(name)
        return bool(re.search(r"\w\(\s*\S$", text[max(0, start - 80) : start]))
    if given["call"]:
        return _words(name).startswith(("set ", "with "))
    # A variable of the shell, one side of `a ? "password" : "text"`, a label in a form.
    is_read = name == "PWD" and before.endswith("$")
    return not (is_read or before.endswith(('? "', "? '")) or before.lower().endswith('for="'))


def _literals(text: str, given: re.Match[str], before: str, name: str, path: str) -> Iterator[Span]:
    """The literals that follow a name and its sign."""
    if not _is_given(text, given, before, name):
        return
    sign, at = given["sign"], given.end()
    if sign.endswith("=") and "," in before + sign and VARIABLES.fullmatch(before):
        yield from _in_a_row(text, at)  # user, password = "ann", "..."
    if given["others"]:
        return
    if lead := LEAD.match(text, at):
        at = lead.end()
    if text.startswith(("(", "[", "{"), at) and STRING.match(text, at + 1):
        while string := STRING.match(text, at + text.startswith(tuple("([{,:"), at)):
            at = string.end()
            if not text.startswith(":", at):  # or it is a key of a dict
                yield string.span(string.lastindex or 0)
    elif string := STRING.match(text, at):
        # In input("Password: "), the quote after the sign is the end of a string.
        is_end = _in_string(given, before) and re.match(
            r"[\s),;+.%\]}]", string[string.lastindex or 0]
        )
        is_below = sign == ":" and text.startswith("\n", at)
        is_docstring_or_name = is_below and (string[1] or text.startswith(":", string.end()))
        if not (is_end or is_docstring_or_name):
            yield string.span(string.lastindex or 0)
    elif sign.endswith(">") and sign != "=>":
        yield at, text.index("<", at)
    elif not (given["comma"] or given["call"]):
        if not (word := _without_quotes(given, before, name, path).match(text, at)):
            return
        # connect(password=password), in a traceback or a README
        is_code = word[0].rstrip(",)") == name or EXPRESSION.fullmatch(word[0])
        is_sentence = re.fullmatch(".* .*", word[0]) and (PROSE.search(path) or CODE.search(path))
        is_next_option = sign == " " and word[0].startswith("--")
        if not (is_code or is_sentence or is_next_option):
            yield word.span(word.lastindex or 0)


def _in_a_row(text: str, at: int) -> Iterator[Span]:
    """The strings among some values with commas between them."""
    while (skipped := VARIABLES.match(text, at)) and (string := STRING.match(text, skipped.end())):
        yield string.span(string.lastindex or 0)
        if not text.startswith(",", string.end()):
            return
        at = string.end() + 1


def _without_quotes(given: re.Match[str], before: str, name: str, path: str) -> re.Pattern[str]:
    """How far a value reaches if it has no quotes."""
    is_joined = given[0].endswith("=")  # name=value
    if CODE.search(path) and not _is_a_setting(given, before):
        if given["sign"] in (":", ":-") and re.search(r"\$\{[\w.]*$", before):
            return DEFAULT  # ${db.password:...}
        # A word is a variable, except in "user=ann;password=..." and in a block of settings.
        return WORD if is_joined and (_in_string(given, before) or not before) else NUMBER
    if given["quote"] not in ("", "**"):  # as in JSON, whose line may go on
        return FIELD
    if BLOCK.match(given.string, given.end()):
        return BLOCK
    if before.endswith(('"', "'")) and _in_string(given, before):  # -H "X-Token: ..."
        return QUOTED
    if name.startswith("--") or (is_joined and re.search(r"[\s?&;\"'(]$", before.lstrip())):
        return WORD  # one of several settings on a line
    is_setting = re.search("[:=]", given["sign"]) or re.fullmatch(r"\s*(ENV )?", before)
    return REST_OF_LINE if is_setting else NOTHING


def _is_a_setting(given: re.Match[str], before: str) -> bool:
    """Whether a name in code is exported, or starts a comment or a line of a long string."""
    if re.fullmatch(r"\s*((#|//|--) ?)?export |\s*(#|//|--) ?", before):
        return True
    starts_line = re.fullmatch(r"\s*[\w.]*", before) and re.search("[:=]", given["sign"])
    return bool(starts_line) and bisect(_edges_of_long_strings(given.string), given.end()) % 2 == 1


@lru_cache(maxsize=1)
def _edges_of_long_strings(code: str) -> list[int]:
    return [edge for found in LONG_STRING.finditer(code) for edge in found.span()]


def _in_string(given: re.Match[str], before: str) -> bool:
    return not given["quote"] and bool(before.count('"') % 2 or before.count("'") % 2)


def _stem(path: str) -> str:
    return _words(path.rpartition("/")[2].partition(".")[0])


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    """`dbPassword2` and `DB_PASSWORD` are both `db password`."""
    return " ".join(re.sub(r"[\W\d_]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())
