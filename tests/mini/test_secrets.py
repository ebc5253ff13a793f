"""Secrets are judged by content. Every value is made up, and key shapes are built as needed."""

import json
import shutil
import subprocess

import pytest
from mini.test_tools import changing, listed

from lesson_kit import mini
from lesson_kit.mini.blanking import blanked

VALUE = "plum-tree"


# Each has VALUE in the place of @@.
GIVEN_TO_A_NAME = {
    "local_settings.py": [
        "SECRET_KEY = '@@'",
        'SECRET_KEY = (\n    "@@"\n    "@@"\n)',
        'SECRET_KEY = """@@"""',
        'SECRET_KEY = (\n    """@@"""\n)',
        'DATABASES = {"default": {"USER": "shop", "PASSWORD": "@@", "PORT": 5432}}',
        'EMAIL_HOST_PASSWORD = os.environ.get("MAIL_PASSWORD", "@@")',
        'key = env("SECRET_KEY", default="@@")',
        'key = os.getenv("API_KEY") or "@@"',
        'app.config["SECRET_KEY"] = b"@@"',
        'db_password: str | None = "@@"',
        'connect(user="ann", passwd="@@")',
        'if password == "@@": pass',
        'API_KEYS = ["@@", "@@"]',
        "# don't share: token = '@@'",
        'DSN = "dbname=shop user=ann password=@@ host=db"',
        'DSN = "Server=db;Uid=ann;Pwd=@@;"',
        'URL = "https://example.com/v1?city=Oslo&api_key=@@&units=si"',
        'BROKER = "redis://:@@@cache:6379/0"',
        'headers = {"Authorization": "Bearer @@", "X-Api-Key": "@@"}',
        'key = os.environ.get(\n    "SECRET_KEY",\n    "@@",\n)',
        'password = os.environ.get("DB", "@@")',
        'password = os.getenv("DB", None) or "@@"',
        'password: SecretStr = SecretStr("@@")',
        'password: str = Field(repr=False, default="@@")',
        'SECRET_KEY = \\\n    f"@@"',
        'API_KEYS = {\n    "maps": "@@",\n    "mail": "@@",\n}',
        'user.set_password("@@")',
        'requests.get(url, auth=("ann", "@@"))',
        "# DB_PASSWORD=@@",
        'INI = """\npassword=@@\n"""',
        'CONFIG = """\n    db:\n      password: @@\n      port: 5432\n"""',
        'user, password = "@@", "@@"',
        'password, user = "@@", "@@"',
        'host, user, password = host, self.name, "@@"',
        'contraseña = "@@"',
        'ПАРОЛЬ = "@@"',
        'İSİM_PASSWORD = "@@"',
        '数据库密码 = "@@"',
    ],
    "keys.py": ['WEATHER = "@@"', 'MAPS = {"north": "@@"}'],
    "api_keys2.py": ['WEATHER = "@@"'],
    "config/database.yml": [
        "production:\n  user: ann\n  password: @@\n  host: db",
        "password: @@  # the old one",
        "password: '@@'",
        "password: |\n  @@\nhost: db",
        "secret_key_base: @@",
        "password:\n  @@\nhost: db",
        '<%= ENV.fetch("DB_PASSWORD") { "@@" } %>',
        "command: redis-server --requirepass @@ --port 1",
        "data:\n  db: @@\nkind: Secret\nmetadata:\n  name: shop",
        "environment:\n  - POSTGRES_PASSWORD=@@",
        "env:\n  - name: DB_PASSWORD\n    value: @@",
        "url: postgres://ann:@@@db:5432/shop",
    ],
    "aws.ini": ["[default]\naws_secret_access_key = @@\nregion = eu-west-1", "db.password=@@"],
    "réglages/設定.json": ['{"clientSecret":"@@","id":7}', '{"name": "API_KEY", "value": "@@"}'],
    "app.toml": ['[mail]\nsmtp_pass = "@@"', 'server = { token = "@@", port = 25 }'],
    "deploy.sh": [
        "export GITHUB_TOKEN=@@",
        "env PGPASSWORD=@@ psql shop",
        'DB_PASS="@@"',
        "mysql --user=ann --password=@@ shop",
        "tool --password @@",
        "docker login --password @@ -u ann",
        "mysql -uroot -p@@ shop",
        "mysql --password --host db; login --password @@",
        "sshpass -p @@ ssh shop",
        'curl -u ann:@@ -H "PRIVATE-TOKEN: @@" example.com',
    ],
    "Dockerfile": ["ENV DB_PASSWORD @@", "ENV USER=ann DB_PASSWORD=@@ PORT=80"],
    "wp-config.php": ["define( 'DB_PASSWORD', '@@' );", "['password' => '@@'];", "$pw = '@@';"],
    "make.rb": ["write <<~INI\n  db.password=@@\nINI", "run <<SH\nexport API_KEY=@@\nSH"],
    "Shop.java": ['@Value("${db.password:@@}")', 'String url = "${MAIL_PASSWORD:@@}/inbox";'],
    "make.js": ["const settings = `\nPASSWORD=@@\nexport DB_PASSWORD=@@\n`;"],
    "app.ts": ["const apiKey: string = `@@`;", "const s = process.env.JWT_SECRET || '@@';"],
    "main.go": ['password := "@@"', 'var password string = "@@"'],
    "db.go": ['var secret = []byte("@@")', 'dsn := "ann:@@@tcp(db:3306)/shop"'],
    "db.js": ['password: process.env.DB ?? "@@",', 'password:\n  "@@",', '<A apiKey={"@@"} />'],
    "boot.rb": ['ENV["API_KEY"] ||= "@@"'],
    "main.rs": ['let password = String::from("@@");', """static TOKEN: &'static str = "@@";"""],
    "main.tf": ['variable "db_password" {\n  type = string\n  default = "@@"\n}'],
    "boot.tf": ["user_data = <<END\n  export DB_PASSWORD=@@\nEND"],
    "Info.plist": ["<key>API_KEY</key>\n<string>@@</string>"],
    "users.csv": ['name,Password,city\n"Lee, Ann",@@,Oslo\nBo,,Rome\nCy,@@,Bern'],
    "vault_pass.txt": ["@@"],
    "wifi.h": ['#define WIFI_PASSWORD "@@"'],
    "web.config": ["<password>@@</password>", '<add key="ApiKey" value="@@" />'],
    "users.sql": ["CREATE USER ann WITH PASSWORD '@@';", "CREATE USER bo IDENTIFIED BY '@@';"],
    "README.md": ["Run:\n\n    export API_TOKEN=@@", "password: @@", "**Password:** @@"],
    "try.ipynb": [json.dumps({"source": ['client = Client(api_key="@@")\n']})],
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", GIVEN_TO_A_NAME)
def test_only_the_value_is_blanked(project, name, line_end):
    for text in GIVEN_TO_A_NAME[name]:
        root = project({name: text.replace("@@", VALUE).replace("\n", line_end)})
        shown = mini.Tools(root).call("read_file", {"path": name}).partition("\n")[2]
        assert shown == text.replace("@@", "[secret]")


@pytest.mark.parametrize(
    ("name", "before", "value", "after"),
    [
        ("a.py", "SECRET_KEY = '", ')x$9(#w!="%q', "'"),
        ("a.py", 'password = "', r"a\"b", '"'),
        ("a.py", "password = '", "plum(tree)", "'"),
        ("a.py", "password = ", "20270104", ""),
        ("a.py", 'WEATHER_KEY = "', "0a1b2c3d4e5f", '"'),
        ("a.yml", "password: ", "four words; with marks", ""),
        ("a.yml", "password: ", "$mall#bé", ""),
        ("a.yml", "password: ", "1234", ""),
        ("A.java", '@Value("${db.password:', "one,odd[word]", '}")'),
        ("a.txt", "mysql://ann:", "p@ss/w0rd", "@db/shop"),
    ],
)
def test_an_odd_value_is_blanked_whole(name, before, value, after):
    assert blanked(before + value + after, name) == f"{before}[secret]{after}"


@pytest.mark.parametrize(
    ("start", "length"),
    [
        *[("sk-" + kind, 48) for kind in ("ant-api03-", "proj-", "or-v1-", "")],
        *[(start, 36) for start in ("ghp" + "_", "github" + "_pat_", "hf" + "_", "npm" + "_")],
        *[(start, 24) for start in ("sk" + "_live_", "glpat" + "-", "xoxb" + "-12-")],
        ("AK" + "IA", 16),
        ("AI" + "za", 35),
        (("ey" + "JAAAAAAAAAA.") * 2, 20),
    ],
)
def test_a_well_known_key_is_blanked_whatever_it_is_called(start, length):
    key = start + ("Q7" * length)[:length]
    assert blanked(f"call({key!r}, 3)", "a.py") == "call('[secret]', 3)"


def test_a_name_inside_one_secret_still_marks_the_next():
    assert VALUE not in blanked(f'login password=abc,secret="{VALUE}" ok', "a.log")


@pytest.mark.parametrize("line_end", ["\n", r"\n"])
def test_a_private_key_is_blanked_and_lines_keep_their_numbers(project, line_end):
    marks = [f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END")]
    pem = line_end.join([marks[0], "QUJD" * 16, "QUJD" * 16, marks[1]])
    tools = mini.Tools(project({"deploy": f"{pem}\npassword: |\n  QUJD\n  QUJD\nlast"}))
    assert "QUJD" not in tools.call("read_file", {"path": "deploy"})
    last = pem.count("\n") + 5
    assert tools.call("search", {"pattern": "last|QUJD"}).endswith(f"(1)\ndeploy:{last}: last")


ORDINARY = {
    "lexer.py": [
        "max_tokens = 4000",
        "token = next(lexer)",
        "self.password = password",
        "def log_in(user, password: str, token=None): pass",
        'api_key = os.environ["API_KEY"]',
        'password = input("Password: ") or ask("again")',
        'print("password=" + password + " token=" + token)',
        'url = f"postgres://{user}:{password}@{host}/shop?token={token}"',
        'fields = ("password", "email")',
        'sort_key, token = "name", "("',
        'if token == "keyword": pass',
        'class ApiKey:\n    """Opens the door."""',
        'cache_key = "prices_for_5m"  # always pass "refresh" too',
        'eos_token = "<|endoftext|>"',
        'tokenizer = "cl100k_base"',
        'token_url = "https://example.com/oauth2/token"',
        'password = ""',
        'api_key = f"{prefix}-{suffix}"',
        'NEEDED = [\n    "DB_PASSWORD",\n    "DB_HOST",\n]',
        'PASSWORD_HASHERS = ["django.contrib.auth.hashers.Argon2PasswordHasher"]',
        'user.check_password("wrong") or get_secret("name")',
        "# token = the next word",
        'class Login:\n    """Opens the door."""\n\n    password: SecretStr\n\n    """More."""',
        'def log_in(password):\n    """\n    password: the one that you chose\n    """',
        'connect(\n    password,\n    token, mode="read-only",\n)',
        'url = "http://localhost:8000/users/ann@example.com"',
        'slug = "task-0123456789abcdef0123456789"',
    ],
    "settings.yml": [
        "max_tokens: 4000",
        "cost_per_token: 0.000004",
        "password: ${DB_PASSWORD}",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        'password: "{{ vault_password }}"',
        "ask_for_password: true",
        "password_min_length: 12",
        "password:\n  length: 12",
        "key: name",
        "password: ${DB:?is needed}",
        "password: # set this",
        "volumes:\n  - $PWD:/app",
    ],
    "log.jsonl": ['{"token":17,"password":null,"secret":{"length":8},"city":"Oslo"}'],
    "run.sh": ['export TOKEN="$CI_TOKEN"', "PASSWORD=$(cat file)"],
    "get_token.sh": ['PASSWORD="$1"', 'read -p "Password: " word', 'echo "token: $TOKEN"'],
    "main.tf": ['resource "random_password" "db" {', "password = var.db_password"],
    "Token.scala": ["def logIn(password: String): Unit"],
    "003_add_password.sql": ["ALTER TABLE users ADD\n  password TEXT\n", "SET password = :new"],
    "Form.tsx": ['type={hide ? "password" : "text"}', '<label htmlFor="password">Yours</label>'],
    "views/passwords/new.html.erb": ['<label for="password">Password</label>'],
    "hash.ts": ['function f(password, algo = "sha256") {}', "`${password || fallback}`"],
    "keys.ts": ['import codes from "./key-codes"'],
    "docs/secrets.md": ["    client = Client(api_key=api_key)", "    token = self.current"],
    "docs/auth.md": ["Token: a piece of text.", "Password: the one that you chose."],
    "docs/count_tokens.md": ["max_tokens = 4000\ntoken = next(lexer)"],
    "data/token_usage.csv": ["day,token,tokens\n1,input,4000"],
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_text_stays(project, name):
    text = "\n".join(ORDINARY[name])
    shown = mini.Tools(project({name: text})).call("read_file", {"path": name})
    assert shown.partition("\n")[2] == text


def test_a_search_cannot_tell_a_right_guess_from_a_wrong_one(project):
    tools = mini.Tools(project({"a.py": f"def test_it(password='{VALUE}'): pass"}))
    for options in ({}, {"code_only": True}, {"tests_only": True}):
        for pattern in ("{}", r"{}|\[secret", "def(?!.*{})"):
            right, wrong = (
                tools.call("search", {"pattern": pattern.format(guess), **options})
                for guess in ("plum", "pear")
            )
            assert right == wrong and VALUE not in right


@pytest.mark.parametrize(
    ("text", "options", "guess"),
    [
        ("password = '@@' (", {"tests_only": True}, "2027"),  # only a file that is read is skipped
        ("login = {'password': @@}", {"code_only": True}, "2027"),  # the name is in a string
        ("pw = '@@'", {}, "cre"),  # a part of the mark
    ],
)
def test_a_search_gives_the_same_result_whatever_the_secret(project, text, options, guess):
    one, other = (
        mini.Tools(project({"a.py": text.replace("@@", value)})).call(
            "search", {"pattern": guess, **options}
        )
        for value in (guess * 2, "99999999")
    )
    assert one == other


SETTINGS = f"\ufeffPASSWORD = '{VALUE}'\r\nFRUIT = 'plum'\r\n"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("PASSWORD = '[secret]'\nFRUIT", "PASSWORD = '[secret]'\nTREE", "cannot include"),
        ("FRUIT = 'plum'", "COPY = '[secret]'", "cannot be written"),
        ("PASSWORD", "COLOUR", "uncover"),
        ("= 'plum-", "= 'pear-", "0 times"),
        (VALUE, "other", "0 times"),
    ],
)
def test_an_edit_cannot_find_overwrite_or_uncover_a_secret(project, old, new, cause):
    root = project({"a.py": SETTINGS})
    assert cause in changing(root).call("edit_file", {"path": "a.py", "old": old, "new": new})
    assert (root / "a.py").read_bytes().decode() == SETTINGS


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("plum", "pear", SETTINGS.replace("'plum'", "'pear'")),
        ("PASSWORD", "DB_PASSWORD", SETTINGS.replace("PASS", "DB_PASS")),
    ],
)
def test_an_edit_beside_a_secret_keeps_it(project, old, new, edited):
    root = project({"a.py": SETTINGS})
    changing(root).call("edit_file", {"path": "a.py", "old": old, "new": new})
    assert (root / "a.py").read_bytes().decode() == edited


def test_a_blanked_file_is_not_copied_with_its_blanks(project):
    copy = {"path": "b.py", "old": "", "new": "PASSWORD = '[secret]'"}
    assert changing(project()).attempt("edit_file", copy)[1] and not any(project().iterdir())


def test_a_commands_output_is_blanked(project):
    printed = "DB_PASSWORD=@@\na.yml:3:  password: @@\n--- PASS: TestIt (0.01s)\n3 passed"
    root = project({"show.py": f"print({printed.replace('@@', VALUE)!r})"})
    output = changing(root).call("run_command", {"command": "python show.py"})
    assert output == "Exit code 0\n" + printed.replace("@@", "[secret]")


def test_a_listing_and_a_search_say_how_much_they_left_out(project):
    names = ["a.py", "a.log", "b.log", "id_rsa", ".git/HEAD", "build/b.py", "__pycache__/a.pyc"]
    tools = mini.Tools(project({".gitignore": "*.log\nbuild/"} | dict.fromkeys(names, "hit")))
    left_out = "; left out {} as hidden, ignored or secret\n"
    assert left_out.format("3 files and 2 folders") in tools.call("list_files", {})
    found = tools.call("search", {"pattern": "hit", "globs": ["a.*"]})
    assert left_out.format("1 file and 2 folders") in found


def test_the_users_own_ignore_file_counts_but_not_for_the_sample(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project({"git/ignore": "*.csv"})))
    project({"shop/.git/HEAD": "", "shop/a.csv": "", "shop/a.py": ""})
    assert listed(project() / "shop") == ["a.py"]
    assert "data/tariff.csv" in listed(None) == listed(mini.scratch_copy())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_is_asked_where_its_other_ignore_files_are(project, tmp_path, monkeypatch):
    def git(*words):
        subprocess.run(["git", *words], cwd=project(), check=True, capture_output=True)

    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    (tmp_path / "ignore").write_text("*.local", encoding="utf-8")
    git("config", "--global", "core.excludesFile", tmp_path / "ignore")
    git("init")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "A")
    git("worktree", "add", tmp_path / "branch")
    project({".git/info/exclude": "notes.txt"})
    for root in (project(), tmp_path / "branch"):
        for name in ("a.local", "notes.txt", "a.py"):
            (root / name).touch()
        assert listed(root) == ["a.py"]
