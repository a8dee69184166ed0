"""Commands for a domain's operator."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import platformdirs
import typer

from federation.core import limits, names
from federation.core.errors import TidingsError
from node.errors import NodeCode
from tidings.cli.shell import Result, app, command, group

if TYPE_CHECKING:
    from tidings.domain.config import Role
    from tidings.domain.folder import DomainFolder

_PANEL = "Operators"

Dir = Annotated[
    Path | None, typer.Option("--dir", metavar="FOLDER", help="The domain's folder. Default: in the data folder.")
]
ListenOption = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Default: the URL's, if on loopback.")]
RelayUrl = Annotated[str | None, typer.Option(metavar="URL", help="If the relay has an address of its own.")]
RelayDomain = Annotated[
    str | None, typer.Option("--relay", metavar="DOMAIN", help="Use that domain's relay, and run only a directory.")
]
Database = Annotated[str | None, typer.Option(metavar="URL", help="postgresql://…, or sqlite.")]
Metrics = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics there. Keep it private.")
]

domain = group(app, "domain", "Set up and run a domain.", _PANEL)
peer = group(domain, "peer", "Reach domains that have no public address.")


@command(domain, "init", "domain")
def init(
    name: Annotated[str, typer.Argument(metavar="DOMAIN")],
    url: Annotated[str, typer.Option("--url", metavar="URL", help="Where others reach the domain's daemons.")],
    folder: Dir = None,
    relay_url: RelayUrl = None,
    relay: RelayDomain = None,
    database: Database = None,
    fresh_seconds: Annotated[
        int, typer.Option(min=1, max=limits.FRESHNESS, help="How long an attestation lasts.")
    ] = 300,
    lease_seconds: Annotated[int, typer.Option(min=1, max=3600, help="How long a collector may hold mail.")] = 60,
) -> Result:
    """Make a domain's keys, configuration and descriptor."""
    from tidings.domain.config import DomainConfig

    config = DomainConfig.of(
        {
            "domain": name,
            "url": url,
            "relay_url": relay_url,
            "relay_domain": relay,
            "database": database,
            "directory": {"fresh_seconds": fresh_seconds},
            "relay": {"lease_seconds": lease_seconds},
        }
    )
    place = folder_at(folder)
    place.create(config)
    return place.summary() | {"next_steps": _next_steps(place.summary())}


@command(domain, "publish", "domain")
def publish(
    folder: Dir = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="A new URL for the domain.")] = None,
    relay_url: RelayUrl = None,
    relay: RelayDomain = None,
) -> Result:
    """Sign a new descriptor, after a change of URL or of relay. This needs the authority key."""
    place = folder_at(folder)
    place.publish(
        url and names.parse_url(url), relay_url and names.parse_url(relay_url), relay and names.parse_domain(relay)
    )
    return place.summary()


@command(domain, "invite", "invite")
def invite(
    name: str,
    folder: Dir = None,
    days: Annotated[int, typer.Option(min=1, max=365, help="How long the invite lasts.")] = 7,
) -> Result:
    """Make a one-use invite for a name."""
    made = folder_at(folder).invite(name, days * limits.DAY)
    return {"invite": made.text(), "address": f"{made.name}@{made.domain}", "days": days}


@command(peer, "add", "peer")
def peer_add(name: Annotated[str, typer.Argument(metavar="DOMAIN")], url: str, folder: Dir = None) -> Result:
    """Say at which URL a domain is found, so that the relay can verify its senders."""
    name, url, place = names.parse_domain(name), names.parse_url(url), folder_at(folder)
    place.config()
    place.network.add_peer(name, url)
    return {"domain": name, "url": url}


@command(peer, "list", "peers")
def peer_list(folder: Dir = None) -> Result:
    """List the domains whose URLs are given."""
    (place := folder_at(folder)).config()
    return {
        "items": [{"domain": name, "url": url} for name, url in sorted(place.network.read().peers.items())],
        "next": None,
    }


@command(peer, "remove", "peer_removed")
def peer_remove(name: Annotated[str, typer.Argument(metavar="DOMAIN")], folder: Dir = None) -> Result:
    """Look for a domain at its public address again."""
    name, place = names.parse_domain(name), folder_at(folder)
    if name == place.config().domain or (url := place.network.remove_peer(name)) is None:
        raise TidingsError(NodeCode.NOT_FOUND, f"{name} is not another domain that is listed. See `domain peer list`.")
    return {"domain": name, "url": url}


@command(domain, "serve", "nothing")
def serve_domain(folder: Dir = None, listen: ListenOption = None, metrics: Metrics = None) -> Result:
    """Run the directory and the relay in one process."""
    return _serve(folder, listen, metrics, "directory", "relay")


@command(group(app, "directory", "Run a directory as its own process.", _PANEL), "serve", "nothing")
def serve_directory(folder: Dir = None, listen: ListenOption = None, metrics: Metrics = None) -> Result:
    """Run the directory."""
    return _serve(folder, listen, metrics, "directory")


@command(group(app, "relay", "Run a relay as its own process.", _PANEL), "serve", "nothing")
def serve_relay(folder: Dir = None, listen: ListenOption = None, metrics: Metrics = None) -> Result:
    """Run the relay."""
    return _serve(folder, listen, metrics, "relay")


def folder_at(path: Path | None) -> "DomainFolder":
    from tidings.domain.folder import DomainFolder

    return DomainFolder((path or platformdirs.user_data_path("tidings-domain")).expanduser().resolve())


def _next_steps(made: Result) -> list[str]:
    name, here, is_public = made["domain"], f"--dir {shlex.quote(made['dir'])}", made["url"].startswith("https:")
    listen = (
        ""
        if urlsplit(made["url"]).hostname in ("127.0.0.1", "localhost", "::1") and not is_public
        else " --listen 127.0.0.1:7001"
    )
    steps = (
        (True, f"Run it: tidings domain serve {here}{listen}"),
        (
            is_public,
            f"Have a proxy pass {made['url']} to that port, and list it in http.trusted_proxies "
            "of domain.toml (deploy/nginx.conf is one). "
            "Or set http.certificate and http.key there.",
        ),
        (
            is_public and made["url"] != f"https://{name}",
            f"Serve {made['well_known_file']} at https://{name}/.well-known/tidings.",
        ),
        (not is_public, f"Other domains and their people must list it: peer add {name} {made['url']}"),
        (made["relay"] != name, f'Ask the operator of {made["relay"]} to add "{name}" to relay.serves.'),
        (True, f"Check it: tidings domain doctor {here}"),
        (True, f"Back it up, and then move authority.key off this host: tidings domain backup FILE {here}"),
        (True, f"Add people: tidings domain invite NAME {here}"),
    )
    return [step for applies, step in steps if applies]


def _serve(folder: Path | None, listen: str | None, metrics: str | None, *roles: "Role") -> Result:
    from federation.service.observing import log_as_json
    from federation.service.running import Listen, serve
    from tidings.domain.serving import serve_roles

    log_as_json()
    serve(serve_roles(folder_at(folder), roles, *(Listen.parse(each) if each else None for each in (listen, metrics))))
    return {"stopped": True}
