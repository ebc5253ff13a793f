"""Find the secrets in a file, so that mini can show the rest of it.

A secret is a key in a well-known format, a password in a URL, or a literal that is given to a name
that says secret. `PASSWORD = "swordfish"` has one, and `token = next(lexer)` has none.
"""

import re
from collections.abc import Iterator

type Span = tuple[int, int]

BLANK = "[secret]"

CODE = re.compile(r"\.(pyi?|ipynb|[cm]?[jt]sx?|vue|go|rs|rb|java|kt|swift|php|cs|[ch](pp)?|css)$")
PROSE = re.compile(r"\.(mdx?|rst|html)$")
KEY_FILE = re.compile(
    r"\.(env|pem|key|p8|p12|pfx|ppk|gpg|jks|keystore|kdbx|tfstate|tfvars)(?![a-z])"
    r"|\b(id_(rsa|dsa|ecdsa|ed25519)|pgpass|_?netrc|client_secret|kube.?config)"
    r"|service.?account[^/]*\.json"
)
# The name of a file or a folder in which any value may be a secret.
STORE = re.compile(r"(secret|credential|cred|password|(api )?key)s?")

# Where a format has a group, only that part of it is secret.
FORMATS = re.compile(
    r"sk-(?<![^\W_]sk-)(?:ant-[\w-]{8}|proj-[\w-]{16}|[\w-]{0,12}[^\W_]{20})[\w-]*"  # model APIs
    r"|sk_live_\w{16,}|sk_test_\w{16,}|rk_live_\w{16,}|whsec_\w{16,}"  # Stripe
    r"|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"  # AWS, Google
    r"|gh[pousr]_[^\W_]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|hf_[^\W_]{34,}|npm_[^\W_]{36,}|pypi-Ag[\w-]{40,}|SG\.[\w-]{20,}\.[\w-]{20,}"
    r"|xox[abeprs]-[\w-]{10,}|hooks\.slack\.com/services/([\w/]{20,})"
    r"|eyJ[\w-]{8,999}\.eyJ[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r"|Authorization\W{1,6}(?:Basic|Bearer|[Tt]oken) ([\w.~+/=-]{6,})|Bearer ([\w.~+/=-]{20,})"
    r"|://[^\s/:\"'\[]{0,99}:(?!\d+[/?,])([^\s\"']{1,200})@"  # user:password@host
)
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY(?s:.{0,20000}?)(?:-----END|\Z)")
KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{16,}=*")

PASSWORD = "password|passwd|passphrase|secret|passwort|contraseña|senha|пароль|密码|パスワード|رمز"
KEY = r"(api|access|account|private|secret|signing|encryption|master) ?keys?"
ANYTHING, ONE_WORD = r"(?s).*\w.*", r"(?=.*[^\W\d])\S{6,}"
RANDOM = r"(?!.*://)\S*?(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{8}\S*"  # letters with digits
# A name says what it holds in its last word: `db password` is a secret, and `password url` is not.
END = r"( (base|value|hash|prod|production|live|staging|dev|test|old|new))*$"
SECRET, TOKEN = rf"({PASSWORD}|passwords|{KEY}){END}", rf"(?<!per )token{END}"
# Names, as lower-case words, and the values that are then taken for secrets.
NAMES = {
    rf"{SECRET}|(\w pass|\bpw|pwd){END}": ANYTHING,
    rf"{TOKEN}|^pass$": ONE_WORD,
    rf"{PASSWORD}|\b(token|key|credential|auth|salt)s?\b": RANDOM,
}

# What stands between a name and its value.
SIGN = (
    r"[\w-]{0,40}+(?P<quote>\\?[\"']|)(?P<sign>"
    r"(?:\s+|,\s*\")value\"?[=:]"  # name: PASSWORD, and then value:
    r"|[\])]?(?:: [\w\[\]|&. ]{1,30} | string )?[ \t]*(?:=>|[:?]?=(?!=)|\|\||(?<= )or\b)"
    r"|[ \t]*:-?(?!:)"
    r"|(?<!token)(?<!token_) ===?"  # a lexer compares its tokens with ordinary words
    r"|(?<=[\"'])(?P<comma>,)(?: *default=)?"  # getenv("PASSWORD", ...)
    r"|>(?=[^<\n]{1,999}</)"  # XML
    r"|(?<!\bpass) (?=[\"']|\S{1,200}\n)"  # ENV PASSWORD ...
    r")[ \t]*"
)
GIVEN = re.compile(rf"(?:{PASSWORD}|pass|pw|token|key|credential|auth|salt){SIGN}")
GIVEN_TO_ANY_NAME = re.compile(rf"\b\w{SIGN}")

# The ways to write a value.
STRING = re.compile(
    r"(?:(?<!:)\s*)?[rb@]?"
    r"(?:(\"{3}|'{3})((?s:.){0,9999}?)\1|(\\?[\"'`])((?:\\.|[^\\\n]){0,9999}?)\3)"
)
BLOCK = re.compile(r"[|>][-+]?\n+( +)(.*(?:\n+\1.*)*)")  # YAML's value of several lines
REST_OF_LINE = re.compile(r"(?:\S| {1,9}(?![#\s])){0,9999}")
WORD = re.compile(r"[^\s\"'`;&<\\]{0,9999}")
FIELD, NUMBER = re.compile(r"[^\s,{}\[\]]{0,9999}"), re.compile(r"\d{4,}\b")
CALL = re.compile(r"[\w.]+(\(.*[(),]|\[.*\]\W*)|![a-zA-Z]+ .*")  # next(lexer), or YAML's !Ref name
PLACEHOLDER = re.compile(
    r"(?i:true|false|yes|no|null|none|str)\W?"
    r"|\$[A-Z_]+|\$?\{+ *[\w.()\[\]| ]*\}+\W*|\$\(.*\)|%\(?\w*\)?[s%]|<[^<>]*>|\[\w+\]"
)


def is_key_file(path: str) -> bool:
    """Whether the path plainly names keys or credentials, such as certs/server.pem.bak."""
    *folders, name = (_words(part.partition(".")[0]) for part in path.split("/"))
    if CODE.search(path) or PROSE.search(path):  # these are often about secrets, and hold none
        return name in ("passwords", "credentials", "creds", "secrets")
    is_stored = any(map(STORE.fullmatch, [*folders, name]))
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
    found = [key.span(key.lastindex or 0) for key in FORMATS.finditer(text)]
    for key in PRIVATE_KEY.finditer(text):
        found += (line.span() for line in KEY_LINE.finditer(text, *key.span()))
    spans: list[Span] = []
    for start, end in sorted([*found, *_given_to_names(text, path)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif not PLACEHOLDER.fullmatch(text, start, end):
            spans.append((start, end))
    return spans


def _given_to_names(text: str, path: str) -> Iterator[Span]:
    in_store = STORE.fullmatch(_words(path.rpartition("/")[2].partition(".")[0]))
    lower = text.replace("İ", "I").lower()  # the one letter whose length would change
    for given in (GIVEN_TO_ANY_NAME if in_store else GIVEN).finditer(f"{lower}\n"):
        end = given.start("quote")
        line = text[max(0, end - 200) : end].rpartition("\n")[2]
        name = re.split(r"[^\w-]", line)[-1]
        for start, stop in _literals(text, given, line.removesuffix(name), name, path):
            shapes = [shape for says, shape in NAMES.items() if re.search(says, _words(name))]
            shapes += [ONE_WORD] if in_store else []
            if any(re.fullmatch(shape, text[start:stop]) for shape in shapes):
                yield start, stop


def _literals(text: str, given: re.Match[str], before: str, name: str, path: str) -> Iterator[Span]:
    """The literals that follow a name and its sign. `before` is the line up to that name."""
    sign, at = given["sign"], given.end()
    in_string = not given["quote"] and (before.count('"') % 2 or before.count("'") % 2)
    if given["comma"] and not re.search(r"\w\( ?\S$", before):
        return  # the next name in a list, not an argument of a call
    if text.startswith(("(", "["), at) and STRING.match(text, at + 1):
        while string := STRING.match(text, at + text.startswith(("(", "[", ","), at)):
            at = string.end()
            yield string.span(string.lastindex or 0)
    elif string := STRING.match(text, at):
        # In input("Password: "), the quote after the sign is the end of a string.
        if not (in_string and re.match(r"[\s),;+.%\]}]", string[string.lastindex or 0])):
            yield string.span(string.lastindex or 0)
    elif sign == ">":
        yield at, text.index("<", at)
    elif CODE.search(path):  # where a bare word is a variable, except in "user=ann;password=..."
        yield _unquoted(WORD if in_string and given[0].endswith("=") else NUMBER, text, at)
    elif given["quote"]:  # as in JSON, whose line may go on
        yield _unquoted(FIELD, text, at)
    elif block := BLOCK.match(text, at):
        yield block.span(2)
    elif given[0].endswith("=") and re.search(r"[\s?&;\"']$", before.lstrip()):
        yield _unquoted(WORD, text, at)  # one of several settings on a line
    elif re.search("[:=]", sign) or re.fullmatch(r"\s*(ENV )?", before) or name.startswith("--"):
        start, end = _unquoted(REST_OF_LINE, text, at)
        if not (PROSE.search(path) and " " in text[start:end]):
            yield start, end


def _unquoted(pattern: re.Pattern[str], text: str, at: int) -> Span:
    """A value without quotes, or an empty span if what stands there is code."""
    found = pattern.match(text, at)
    return found.span() if found and not CALL.fullmatch(found[0]) else (at, at)


def _words(name: str) -> str:
    """`dbPassword2` and `DB_PASSWORD` are both `db password`."""
    return " ".join(re.sub(r"[\W\d_]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())
