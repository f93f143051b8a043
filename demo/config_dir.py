"""The files that make a folder an onboarded Home Assistant on loopback."""

import base64
from datetime import UTC, datetime
import hmac
import json
from pathlib import Path
import secrets
from typing import Any

USERS = {
    "owner": "system-admin",
    "admin": "system-admin",
    "alice": "system-users",
    "bob": "system-users",
}
"""Each user's ID and group."""

_EDITABLE = {"automation": [], "script": {}, "scene": []}
_FAR_FUTURE = 2**32


class ConfigDir:
    """A config folder. Change it only while its Home Assistant is down."""

    def __init__(self, path: Path) -> None:
        self.path = path
        (path / ".storage").mkdir(parents=True, exist_ok=True)
        (path / "custom_components").mkdir(exist_ok=True)
        if not (path / ".storage/auth").exists():
            self._onboard()

    def read(self, key: str) -> Any:
        """Return the data of a file in `.storage`."""
        return json.loads((self.path / ".storage" / key).read_text())["data"]

    def write(self, key: str, data: Any, version: int = 1, minor: int = 1) -> None:
        """Replace a file in `.storage`."""
        content = {"key": key, "version": version, "minor_version": minor, "data": data}
        (self.path / ".storage" / key).write_text(json.dumps(content))

    def link(self, integration: Path) -> None:
        """Install a custom integration, unless one of that name is there."""
        link = self.path / "custom_components" / integration.name
        if not link.exists():
            link.symlink_to(integration, target_is_directory=True)

    def write_yaml(self, config: dict[str, Any]) -> None:
        """Write `configuration.yaml`, and the files that the visual editors change."""
        lines = [
            f"{key}: {json.dumps(value)}"
            for key, value in config.items()
            if key not in _EDITABLE
        ]
        for key, empty in _EDITABLE.items():
            lines.append(f"{key}: !include {key}s.yaml")
            file = self.path / f"{key}s.yaml"
            if key in config or not file.exists():
                file.write_text(json.dumps(config.get(key, empty)))
        (self.path / "configuration.yaml").write_text("\n".join(lines))

    def listen_on(self, port: int) -> None:
        """Bind to loopback. In YAML, this would revert to every interface."""
        stable = {
            "server_host": ["127.0.0.1"],
            "server_port": port,
            "cors_allowed_origins": [],
            "ip_ban_enabled": False,
            "login_attempts_threshold": -1,
            "ssl_peer_certificate_remote": False,
            "ssl_profile": "intermediate_v6",
            "use_x_frame_options": True,
            "created_at": _now(),
            "error": None,
            "error_message": None,
        }
        data = {"stable": stable, "pending": None, "yaml_migration_done": True}
        self.write("http", data, 3, 2)

    def set_entry(self, domain: str, **fields: Any) -> None:
        """Set `data`, `options` or other fields of a domain's entry, new or not."""
        entries = self.read("core.config_entries")["entries"]
        entry = next((entry for entry in entries if entry["domain"] == domain), None)
        if entry is None:
            entries.append(entry := _new_entry(domain))
        entry.update(fields)
        self.write("core.config_entries", {"entries": entries}, 1, 5)

    def token(self, user: str) -> str:
        """Return an access token that holds however wrong the hub's clock is."""
        tokens = self.read("auth")["refresh_tokens"]
        key = next(token["jwt_key"] for token in tokens if token["id"] == user)
        parts = {"alg": "HS256"}, {"iss": user, "iat": 0, "exp": _FAR_FUTURE}
        claims = b".".join(_base64(json.dumps(part).encode()) for part in parts)
        signature = _base64(hmac.digest(key.encode(), claims, "sha256"))
        return b".".join((claims, signature)).decode()

    def _onboard(self) -> None:
        users = [
            {
                "id": user,
                "name": user.title(),
                "group_ids": [group],
                "is_owner": user == "owner",
                "is_active": True,
                "system_generated": False,
            }
            for user, group in USERS.items()
        ]
        tokens = [
            {
                "id": user,
                "user_id": user,
                "client_id": None,
                "client_name": "Harness",
                "token_type": "long_lived_access_token",
                "created_at": _now(),
                "access_token_expiration": _FAR_FUTURE,
                "token": secrets.token_hex(64),
                "jwt_key": secrets.token_hex(64),
            }
            for user in USERS
        ]
        # With no groups listed, Home Assistant would make every user an admin.
        groups = [{"id": group, "name": group} for group in sorted({*USERS.values()})]
        auth = {"users": users, "groups": groups, "refresh_tokens": tokens}
        self.write("auth", auth | {"credentials": []})
        steps = ["user", "core_config", "analytics", "integration"]
        self.write("onboarding", {"done": steps}, 4)
        self.write("core.config_entries", {"entries": []}, 1, 5)


def _new_entry(domain: str) -> dict[str, Any]:
    return {
        "domain": domain,
        "entry_id": domain,
        "title": domain,
        "version": 1,
        "minor_version": 1,
        "data": {},
        "options": {},
        "subentries": [],
        "source": "user",
        "unique_id": None,
        "disabled_by": None,
        "discovery_keys": {},
        "pref_disable_new_entities": False,
        "pref_disable_polling": False,
        "created_at": _now(),
        "modified_at": _now(),
    }


def _base64(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _now() -> str:
    return datetime.now(UTC).isoformat()
