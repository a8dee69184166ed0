import pytest

from federation.core import cose, limits
from federation.core.entries import Acceptance, Domicile, Entry, EntryBundle, Link, sign_entry
from federation.core.history import judge_history
from federation.core.keys import PrivateKey
from tests.kit import NOW, Authority, refused

PURPOSES = ("recovery", "root", "signing", "encryption", "installation")
RESET = PURPOSES[1:]
A, B = Authority("a.test"), Authority("b.test")


class Branch:
    """A history that is being written, with every private key. It checks nothing."""

    def __init__(self, keys, entries):
        self.keys, self.entries = keys, entries

    @classmethod
    def new(cls):
        keys = {purpose: PrivateKey.generate(purpose) for purpose in PURPOSES}
        first = Entry(action="create", position=0, time=NOW, versions=[1], keys=[key.public for key in keys.values()])
        return cls(keys, [sign_entry(first, keys["root"])]).then(home=A.home, relay="a.test")

    def then(self, action="update", new=(), *, use=None, signer=None, consent=True, accepted_by=None, **changes):
        keys = self.keys | {purpose: PrivateKey.generate(purpose) for purpose in new} | (use or {})
        last = Link.parse(self.entries[-1])
        step = {
            "action": action,
            "position": len(self.entries),
            "previous": last.name,
            "since": None if action == "update" else NOW - 5,
            "keys": [key.public for key in keys.values() if key],
        }
        signer = signer or self.keys["recovery" if action == "recover" else "root"]
        data = sign_entry(last.entry.model_copy(update=step | changes), signer, keys["root"] if consent else None)
        if accepted_by:
            acceptance = Acceptance(entry=Link.parse(data).name, time=NOW).encode()
            proof = {
                "acceptance": cose.sign("acceptance", acceptance, accepted_by.attestation),
                "descriptor": accepted_by.descriptor.data,
            }
            data = EntryBundle.decode(data).model_copy(update=proof).encode()
        return Branch(keys, [*self.entries, data])

    def judged(self, pinned=None, start=0):
        return judge_history(pinned and pinned.judged(), self.entries[start:], NOW)


BASE = Branch.new()
ROTATED = BASE.then(new=["root", "signing"])
MOVE = {"home": B.home, "relay": "b.test"}


@pytest.mark.parametrize(
    "branch",
    [
        BASE.then(new=["signing"], consent=False),
        ROTATED.then(new=["encryption"]),
        BASE.then(use={"installation": None}),
        BASE.then(time=0),
        BASE.then(time=NOW + limits.CLOCK_SKEW),
        BASE.then("revoke", RESET),
        BASE.then("restore", RESET),
        BASE.then("recover", PURPOSES),
        BASE.then(relay="elsewhere.test"),
        BASE.then(**MOVE, accepted_by=A),
        BASE.then("recover", RESET, **MOVE),
    ],
)
def test_a_sound_entry_becomes_the_head(branch):
    history = branch.judged()
    assert (history.principal, history.head) == (BASE.judged().principal, Link.parse(branch.entries[-1]).name)
    assert branch.judged(BASE, start=2) == history


@pytest.mark.parametrize(
    ("branch", "code"),
    [
        (BASE.then(previous=bytes(32)), "history_broken"),
        (BASE.then(position=3), "history_broken"),
        (BASE.then(time=NOW + limits.CLOCK_SKEW + 1), "clock_skew"),
        (BASE.then(use={"signing": None}), "entry_keys"),
        (BASE.then(use={"more": PrivateKey.generate("signing")}), "entry_keys"),
        (BASE.then(use={"more": PrivateKey.generate("receipt")}), "entry_keys"),
        (BASE.then(use={"installation": PrivateKey("installation", BASE.keys["root"].seed)}), "entry_keys"),
        (BASE.then(signer=BASE.keys["signing"]), "key_unknown"),
        (BASE.then(signer=BASE.keys["recovery"]), "key_unknown"),
        (BASE.then("recover", RESET, signer=BASE.keys["root"]), "key_unknown"),
        (ROTATED.then(signer=BASE.keys["root"]), "key_unknown"),
        (BASE.then(new=["recovery"]), "entry_recovery_key"),
        (ROTATED.then(use={"signing": BASE.keys["signing"]}), "entry_key_reused"),
        (BASE.then("revoke", ["root", "signing", "encryption"]), "entry_key_reused"),
        (BASE.then(new=["root"], consent=False), "entry_consent"),
        (BASE.then("revoke", RESET, since=None), "object_invalid"),
        (BASE.then(since=NOW), "object_invalid"),
        (BASE.then(requires=["telepathy"]), "capability_unsupported"),
        (BASE.then(**MOVE), "move_unaccepted"),
        (BASE.then(home=None, relay=None), "move_unaccepted"),
        (BASE.then(home=Domicile(domain="a.test", authority=bytes(32))), "move_unaccepted"),
        (BASE.then(**MOVE, accepted_by=B), "move_unaccepted"),
        (BASE.then(**MOVE, accepted_by=Authority("a.test")), "move_unaccepted"),
    ],
)
def test_each_fault_has_its_code(branch, code):
    with refused(code):
        branch.judged()


def test_an_acceptance_or_a_consent_serves_one_entry_only():
    for how, field, code in (
        ({**MOVE, "accepted_by": A}, "acceptance", "move_unaccepted"),
        ({"use": {"root": PrivateKey.generate("root")}}, "consent", "entry_consent"),
    ):
        one, other = (EntryBundle.decode(BASE.then(time=time, **how).entries[-1]) for time in (NOW, NOW - 1))
        with refused(code):
            judge_history(BASE.judged(), [one.model_copy(update={field: getattr(other, field)}).encode()], NOW)


STOLEN = BASE.then(new=["root"]).then(new=["signing"])
RECOVERED = BASE.then("recover", PURPOSES)


@pytest.mark.parametrize(
    ("pinned", "offered", "start", "code"),
    [
        (ROTATED, ROTATED, 0, None),
        (ROTATED, BASE, 0, "history_rollback"),
        (BASE, STOLEN, 3, "history_broken"),
        (ROTATED, STOLEN, 0, "history_fork"),
        (STOLEN, ROTATED, 2, "history_fork"),
        (BASE, Branch.new().then("recover", RESET), 0, "history_fork"),
        (STOLEN, RECOVERED, 2, None),
        (STOLEN, ROTATED.then("recover", RESET), 0, None),
        (RECOVERED, STOLEN, 0, "history_fork"),
        (RECOVERED, BASE.then("recover", PURPOSES), 0, "history_fork"),
        (ROTATED.then("recover", PURPOSES), RECOVERED, 0, "history_fork"),
    ],
)
def test_a_reader_goes_back_only_for_a_recovery(pinned, offered, start, code):
    if code:
        with refused(code):
            offered.judged(pinned, start)
    else:
        assert offered.judged(pinned, start).entries == offered.entries


def test_only_an_active_key_of_the_right_purpose_authenticates():
    def authenticate(key):
        return ROTATED.judged().authenticate(cose.parse("unit", cose.sign("unit", b"words", key)), "signing")

    assert authenticate(ROTATED.keys["signing"]) == ROTATED.keys["signing"].public
    for key, code in (
        (BASE.keys["signing"], "key_inactive"),
        (ROTATED.keys["root"], "key_wrong_purpose"),
        (PrivateKey.generate("signing"), "key_unknown"),
    ):
        with refused(code):
            authenticate(key)
