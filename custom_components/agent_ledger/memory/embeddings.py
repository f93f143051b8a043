"""Vectors from an Ollama or OpenAI-compatible endpoint, and their place in the file.

Every request also embeds one fixed text, the landmark. If its vector has moved, the
model is another one, whatever it is called, and the stored vectors are dropped.
"""

from http import HTTPStatus
import math
from typing import Any, NamedTuple

import aiohttp
from homeassistant.util.json import json_loads
from sqlite_utils import Database as Connection
from yarl import URL

from ..model.errors import LedgerError
from . import schema

LANDMARK = "The kettle is on."
_SAME_MODEL = 0.98
_BATCH = 32


class Embedded(NamedTuple):
    """Vectors of int8, and the landmark that identifies their space."""

    landmark: bytes
    vectors: list[bytes]


class EndpointError(LedgerError):
    """The endpoint gave no vectors."""


class Endpoint:
    """A server that the user has named."""

    def __init__(
        self, session: aiohttp.ClientSession, url: str, model: str, key: str | None
    ) -> None:
        self._session, self._model = session, model
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        base = URL(url)
        base = base.with_path(base.path.rstrip("/"), keep_query=True)
        if base.path.endswith("/api/embeddings"):
            # On Ollama that is an older endpoint, which takes no batches.
            base = base.with_path(base.parent.path, keep_query=True)
        if base.name in ("embed", "embeddings"):
            paths = [""]
        elif base.name == "v1":
            paths = ["/embeddings"]
        elif base.name == "api":
            paths = ["/embed", "/embeddings", "/v1/embeddings"]
        else:
            paths = ["/api/embed", "/v1/embeddings", "/embeddings"]
        self._urls = [
            base.with_path(base.path.rstrip("/") + path, keep_query=True)
            for path in paths
        ]

    async def embed(self, texts: list[str], timeout: float) -> Embedded:
        """Return one vector per text. A server's own words may quote a text or key."""
        inputs = [LANDMARK, *texts]
        try:
            vectors = _parse(json_loads(await self._post(inputs, timeout)))
        except (aiohttp.ClientError, TimeoutError) as err:
            raise EndpointError("embeddings_unreachable") from err
        except (ValueError, LookupError, TypeError, ArithmeticError) as err:
            raise EndpointError("embeddings_invalid") from err
        if len(vectors) != len(inputs) or len(set(map(len, vectors))) != 1:
            raise EndpointError("embeddings_invalid")
        return Embedded(vectors[0], vectors[1:])

    async def _post(self, inputs: list[str], timeout: float) -> bytes:
        for url in self._urls:
            async with self._session.post(
                url,
                json={"model": self._model, "input": inputs},
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(total=timeout),
                # Texts go where the user said, and nowhere else.
                allow_redirects=False,
            ) as response:
                match response.status:
                    case HTTPStatus.OK:
                        self._urls = [url]
                        return await response.read()
                    case HTTPStatus.NOT_FOUND | HTTPStatus.METHOD_NOT_ALLOWED:
                        continue
                    case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
                        raise EndpointError("embeddings_unauthorized")
                    case 400 | 413 | 422 | 500:
                        raise EndpointError("embeddings_rejected")
                    case _:
                        raise EndpointError("embeddings_unreachable")
        raise EndpointError("embeddings_not_found")


def _parse(answer: Any) -> list[bytes]:
    if "embeddings" in answer:
        return [_quantise(vector) for vector in answer["embeddings"]]
    ordered = sorted(answer["data"], key=lambda item: item["index"])
    return [_quantise(item["embedding"]) for item in ordered]


def _quantise(vector: list[float]) -> bytes:
    scale = 127 / (max(map(abs, vector)) or 1)
    return bytes([round(number * scale) & 0xFF for number in vector])


def is_stored_space(db: Connection, landmark: bytes) -> bool:
    """Whether the stored vectors come from the model that gave `landmark`."""
    stored = schema.setting(db, "landmark")
    if not isinstance(stored, bytes) or len(stored) != len(landmark):
        return False
    a, b = (list(memoryview(vector).cast("b")) for vector in (stored, landmark))
    return math.sumprod(a, b) >= _SAME_MODEL * math.hypot(*a) * math.hypot(*b)


def start_space(db: Connection, landmark: bytes) -> None:
    """Drop every vector, in favour of another model's."""
    db.execute("DELETE FROM vectors")
    schema.set_setting(db, "landmark", landmark)


_MISSING = (
    "FROM passages p WHERE id > ? AND NOT EXISTS"
    " (SELECT 1 FROM vectors v WHERE v.memory = p.memory AND v.digest = p.digest)"
)


def missing(db: Connection, after: int) -> list[tuple[int, str]]:
    """Return the next passages that have no vector."""
    query = f"SELECT id, text {_MISSING} ORDER BY id LIMIT {_BATCH}"
    return db.execute(query, [after]).fetchall()


def count_missing(db: Connection, after: int) -> int:
    """Count them all."""
    return int(db.execute(f"SELECT count(*) {_MISSING}", [after]).fetchone()[0])


def store(db: Connection, vectors: list[tuple[bytes, int]]) -> None:
    """Store vectors by passage, unless the passage was forgotten in the meantime."""
    db.conn.executemany(
        "INSERT OR IGNORE INTO vectors SELECT NULL, memory, digest, ?"
        " FROM passages WHERE id = ?",
        vectors,
    )
