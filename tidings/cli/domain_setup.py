"""The operator's commands for making a domain, listing its peers, and running its daemons."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from federation.core import limits, names
from federation.core.errors import TidingsError
from node.errors import NodeCode
from tidings.cli.declaring import Panel
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, fields, nothing, say
from tidings.cli.workspace import peer_added, peer_removed, peers, repinned

if TYPE_CHECKING:
    from tidings.domain.domain_file import Role
    from tidings.domain.folder import DomainFolder

Name = Annotated[str, Spelling("DOMAIN")]
Address = Annotated[str | None, Spelling("HOST:PORT", "Default: the URL's, if on loopback.")]
Metrics = Annotated[str | None, Spelling("HOST:PORT", "For Prometheus metrics. Keep it private.")]
RelayUrl = Annotated[str | None, Spelling("URL", "If the relay has an address of its own.")]
RelayDomain = Annotated[str | None, Spelling("DOMAIN", "Use its relay, and run only a directory.")]
Database = Annotated[str | None, Spelling("URL", "postgresql://…, or sqlite.")]

panel = Panel("Operators")
panel.group("domain", "Set up and run a domain.")
panel.group("domain peer", "Reach domains that have no public address.")
panel.group("directory", "Run a directory as its own process.")
panel.group("relay", "Run a relay as its own process.")


def summary(result: Result) -> None:
    fields({"Domain": f"{result['domain']} (descriptor {result['serial']})", "Directory": result["url"]})
    fields({"Relay": result["relay_url"] or f"that of {result['relay']}", "Database": result["database"]})
    fields({"Authority": result["authority"], "Folder": result["dir"]})


def to_publish(result: Result) -> None:
    if result["url"].startswith("https:"):
        say(f"Serve {result['well_known_file']} at https://{result['domain']}/.well-known/tidings.")


def _made(result: Result) -> None:
    summary(result)
    if "next_steps" not in result:
        to_publish(result)
        return
    say()
    for number, step in enumerate(result["next_steps"], 1):
        say(f"{number}. {step}")


@panel.by_hand("domain init NAME", _made)
def _init(
    domain: "DomainFolder",
    name: Name,
    url: Annotated[str, Spelling("URL", "Where others reach the domain's daemons.")],
    relay_url: RelayUrl = None,
    relay: RelayDomain = None,
    database: Database = None,
    fresh_seconds: Annotated[int, Spelling("N", "An attestation's life.", between=(1, limits.FRESHNESS))] = 300,
    lease_seconds: Annotated[int, Spelling("N", "How long a collector may hold mail.", between=(1, 3600))] = 60,
) -> Result:
    """Make a domain's keys, configuration and descriptor."""
    from tidings.domain.domain_file import DomainConfig

    places = {"domain": name, "url": url, "relay_url": relay_url, "relay_domain": relay, "database": database}
    times = {"directory": {"fresh_seconds": fresh_seconds}, "relay": {"lease_seconds": lease_seconds}}
    domain.create(DomainConfig.of({**places, **times}))
    made = domain.summary()
    return made | {"next_steps": list(_next_steps(made))}


def _next_steps(made: Result) -> Iterator[str]:
    name, url, here = made["domain"], made["url"], f"--dir {shlex.quote(made['dir'])}"
    is_public = url.startswith("https:")
    is_local = not is_public and urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    yield f"Run it: tidings domain serve {here}" + ("" if is_local else " --listen 127.0.0.1:7001")
    if is_public:
        yield (
            f"Have a proxy pass {url} to that port, and list it in http.trusted_proxies of domain.toml "
            "(deploy/nginx.conf is one). Or set http.certificate and http.key there."
        )
        if url != f"https://{name}":
            yield f"Serve {made['well_known_file']} at https://{name}/.well-known/tidings."
    else:
        yield f"Other domains and their people must list it: peer add {name} {url}"
    if made["relay"] != name:
        yield f'Ask the operator of {made["relay"]} to add "{name}" to relay.serves.'
    yield f"Check it: tidings domain doctor {here}"
    yield f"Back it up, and then move authority.key off this host: tidings domain backup FILE {here}"
    yield f"Add people: tidings domain invite NAME {here}"


@panel.by_hand("domain publish", _made)
def _publish(
    domain: "DomainFolder",
    url: Annotated[str | None, Spelling("URL", "A new URL for the domain.")] = None,
    relay_url: RelayUrl = None,
    relay: RelayDomain = None,
) -> Result:
    """Sign a new descriptor, after a change of URL or of relay. This needs the authority key."""
    from tidings.domain import publishing

    url, relay_url = (each and names.parse_url(each) for each in (url, relay_url))
    publishing.publish(domain, url, relay_url, relay and names.parse_domain(relay))
    return domain.summary()


@panel.by_hand("domain peer add NAME URL", peer_added)
def _add_peer(domain: "DomainFolder", name: Name, url: str) -> Result:
    """Say at which URL a domain is found, so that the relay can verify its senders."""
    name, url = names.parse_domain(name), names.parse_url(url)
    domain.config()  # it refuses a folder that has no domain
    domain.network.add_peer(name, url)
    return {"domain": name, "url": url}


@panel.by_hand("domain peer list", peers)
def _list_peers(domain: "DomainFolder") -> Result:
    """List the domains whose URLs are given."""
    domain.config()
    listed = sorted(domain.network.read().peers.items())
    return {"items": [{"domain": name, "url": url} for name, url in listed], "next": None}


@panel.by_hand("domain peer remove NAME", peer_removed)
def _remove_peer(domain: "DomainFolder", name: Name) -> Result:
    """Look for a domain at its public address again."""
    name = names.parse_domain(name)
    if name == domain.config().domain or (url := domain.network.remove_peer(name)) is None:
        raise TidingsError(NodeCode.NOT_FOUND, f"{name} is not another domain that is listed. See `domain peer list`.")
    return {"domain": name, "url": url}


@panel.by_hand("domain peer repin NAME", repinned)
def _repin(domain: "DomainFolder", name: Name, authority: str | None = None) -> Result:
    """Have the relay, and the witness, accept the authority key that a domain shows now."""
    from tidings.domain import outside

    return outside.repin(domain, names.parse_domain(name), names.parse_fingerprint(authority))


def _declare_daemon(usage: str, text: str, *roles: "Role") -> None:
    @panel.by_hand(usage, nothing)
    def run(domain: "DomainFolder", listen: Address = None, metrics: Metrics = None) -> Result:
        from federation.service.observing import log_as_json
        from federation.service.running import Listen, serve
        from tidings.domain.daemons import serve_roles

        log_as_json()
        serve(serve_roles(domain, roles, *(Listen.parse(each) if each else None for each in (listen, metrics))))
        return {"stopped": True}

    run.__doc__ = text


_declare_daemon("domain serve", "Run the directory and the relay in one process.", "directory", "relay")
_declare_daemon("directory serve", "Run the directory.", "directory")
_declare_daemon("relay serve", "Run the relay.", "relay")
