"""Made-up Claude Code transcripts, with the mix of lines found in public ones.

There a request takes about 10 KB: two assistant lines of around 1 KB, and a tool result that is
logged twice, in a line that is usually 2 KB and now and then 100 KB.
"""

import itertools
import json
import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

MODELS = ["claude-opus-4-6", "claude-sonnet-4-5-20250929", "claude-haiku-4-5-20251001"]
WORDS = 'the rate of each order is read from self.table["id"] and return (value) if not → x_1'


class Writer:
    """Writes sessions, and keeps the true totals of what it wrote."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.requests = self.tokens_sent = 0
        words = WORDS.split()
        self._prose = "\n".join(" ".join(self.random.choices(words, k=9)) for _ in range(20_000))

    def fill(self, folder: Path, *, files: int, megabytes: int) -> None:
        for number in range(files):
            session = self._id()
            path = folder / f"-work-project-{number % 20}" / f"{session}.jsonl"
            room = megabytes * 1_000_000 // files
            if number % 4 == 0:
                agent = self._id()[:8]
                subagent = path.with_suffix("") / "subagents" / f"agent-{agent}.jsonl"
                room -= self._write(subagent, self._lines(session, agent), room // 5)
            self._write(path, self._lines(session, None), room)

    def _write(self, path: Path, rounds: Iterator[list[dict]], room: int) -> int:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while file.tell() < room:
                for line in next(rounds):
                    text = json.dumps(line, ensure_ascii=False, separators=(",", ":"))
                    file.write(text.encode() + b"\n")
            return file.tell()

    def _id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def _text(self, log_mean: float, spread: float) -> str:
        length = min(200_000, int(self.random.lognormvariate(log_mean, spread)))
        start = self.random.randrange(len(self._prose) - length)
        return self._prose[start : start + length]

    def _lines(self, session: str, agent: str | None) -> Iterator[list[dict]]:
        """The lines of one request after another."""
        now = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=self.random.uniform(0, 200))
        model, size, parent = self.random.choice(MODELS), 0, None

        def line(kind: str, message: dict, **more: object) -> dict:
            nonlocal now, parent
            now += timedelta(seconds=self.random.expovariate(1 / 4))
            before, parent = parent, self._id()
            return {
                "parentUuid": before,
                "isSidechain": agent is not None,
                "userType": "external",
                "cwd": "/work/project",
                "sessionId": session,
                "version": "2.1.39",
                "gitBranch": "main",
                **({"agentId": agent} if agent else {}),
                "type": kind,
                "message": {"role": kind, **message},
                "uuid": parent,
                "timestamp": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                **more,
            }

        yield [line("user", {"content": self._text(6, 1)})]
        for _ in itertools.count():
            name = self._id().replace("-", "")[:24]
            result, said, edit = self._text(6.8, 1.5), self._text(4.8, 1), self._text(5, 1.3)
            # No request passes 200,000 tokens, above which the two tools' prices differ.
            read = size if 0 < size < 140_000 else 15_000
            written = len(result) // 4 + 200
            size = read + written + 3
            self.requests += 1
            self.tokens_sent += size
            call = {"file_path": f"/work/project/src/{name[:2]}.py", "new_string": edit}
            blocks = [
                {"type": "thinking", "thinking": said, "signature": name * 16},
                {"type": "text", "text": said},
                {"type": "tool_use", "id": f"toolu_{name}", "name": "Edit", "input": call},
            ][self.random.randrange(3) :]
            replies = [
                {
                    "model": model,
                    "id": f"msg_{name}",
                    "type": "message",
                    "content": [block],
                    "stop_reason": None,
                    "stop_sequence": None,
                    "usage": {
                        "input_tokens": 3,
                        "cache_creation_input_tokens": written,
                        "cache_read_input_tokens": read,
                        "cache_creation": {
                            "ephemeral_5m_input_tokens": written,
                            "ephemeral_1h_input_tokens": 0,
                        },
                        "output_tokens": 80 + len(said + edit) // 2 if block is blocks[-1] else 2,
                        "service_tier": "standard",
                    },
                }
                for block in blocks
            ]
            answer = {"tool_use_id": f"toolu_{name}", "type": "tool_result", "content": result}
            yield [
                *(line("assistant", reply, requestId=f"req_{name}") for reply in replies),
                line("user", {"content": [answer]}, toolUseResult={"stdout": result, **call}),
            ]
