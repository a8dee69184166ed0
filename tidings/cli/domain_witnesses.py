"""The operator's commands for the witnesses of the domain's log, and for being the witness of other domains."""

from typing import TYPE_CHECKING, Annotated

from federation.core import names
from tidings.cli.domain_setup import Name, panel
from tidings.cli.options import Spelling
from tidings.cli.printing import Result, fields, page, say, says, when

if TYPE_CHECKING:
    from tidings.domain.folder import DomainFolder

Who = Annotated[str, "A Tidings domain, or another witness's verifier key."]

panel.group("domain witness", "Have others cosign this domain's log.")
panel.group("domain witnessing", "Cosign the logs of other domains, and keep their recoveries.")

_COSIGNED = ("Cosigned", lambda item: when(item["cosigned"]) if item["cosigned"] else "never")


def _own_log(result: Result) -> None:
    fields({"Origin": result["origin"], "Log key": result["log_key"]})


def _added(result: Result) -> None:
    if result["problem"]:
        say(f"{result['witness']} is listed, and has not cosigned: {result['problem']['message']}", "yellow")
        say("The directory goes on asking it.")
    else:
        say(f"{result['witness']} is listed, and has cosigned the log.")
    if result["url"]:
        _own_log(result)


@panel.by_hand("domain witness add WITNESS", _added, doing="Asking the witness")
def _add(
    domain: "DomainFolder",
    witness: Who,
    url: Annotated[str | None, Spelling("URL", "Where a witness with a verifier key takes requests.")] = None,
) -> Result:
    """Name a witness of this domain's log. For a Tidings domain, this needs the authority key."""
    from tidings.domain import witnessing

    return witnessing.add_witness(domain, witness, url)


@panel.by_hand(
    "domain witness remove WITNESS", says("{witness} is no longer a witness. Quorums that need it will fail.")
)
def _remove(domain: "DomainFolder", witness: Who) -> Result:
    """Stop asking a witness, and stop showing its cosignature."""
    from tidings.domain import witnessing

    return witnessing.remove_witness(domain, witness)


def _witnesses(result: Result) -> None:
    _own_log(result)
    fields({"Log": f"{result['log_leaves']:,} entries"})
    say()
    page(
        result,
        "The log has no witnesses.",
        "Witness",
        ("URL", lambda item: item["url"]),
        ("Entries", "leaves"),
        _COSIGNED,
    )


@panel.by_hand("domain witness list", _witnesses)
def _list(domain: "DomainFolder") -> Result:
    """List the witnesses of this domain's log, and what each has cosigned."""
    from tidings.domain import witnessing

    return witnessing.witnesses(domain)


def _started(result: Result) -> None:
    say(f"{result['witness']} is a witness of {result['domain']}.")
    fields({"Its authority": result["authority"]})
    say(f"Its operator should now run: tidings domain witness add {result['witness']}")


@panel.by_hand("domain witnessing start NAME", _started)
def _start(domain: "DomainFolder", name: Name, authority: str | None = None) -> Result:
    """Become the witness of another domain. The first time, this needs the authority key."""
    from tidings.domain import witnessing

    return witnessing.start(domain, names.parse_domain(name), names.parse_fingerprint(authority))


@panel.by_hand("domain witnessing stop NAME", says("{domain} is no longer witnessed. Its recoveries stay served."))
def _stop(domain: "DomainFolder", name: Name) -> Result:
    """Cosign a domain's log no more."""
    from tidings.domain import witnessing

    return witnessing.stop(domain, names.parse_domain(name))


def _witnessed(result: Result) -> None:
    if result["key"]:
        fields({"Key": result["key"], "URL": result["url"]})
        say()
    page(result, "No domain is witnessed here.", "Domain", ("Entries", "leaves"), _COSIGNED, "Mirrored", "Recovered")


@panel.by_hand("domain witnessing list", _witnessed)
def _list_witnessed(domain: "DomainFolder") -> Result:
    """List the domains that this one witnesses, and how far it has cosigned and mirrored each."""
    from tidings.domain import witnessing

    return witnessing.witnessed(domain)
