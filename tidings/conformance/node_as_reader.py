"""What a live node must answer to the units that it is sent. No check depends on another, so they run at once."""

import os

from federation.core import cose
from federation.core.commitments import Wording
from federation.core.errors import Code
from federation.core.ids import digest
from federation.core.parts import Attachment
from federation.core.units import Disposition
from tidings.conformance.live import expect
from tidings.conformance.pen_pal import Fields, PenPal, id_of, name_of, standing


class ReaderChecks:
    """The node accepts mail from `friend`. It may treat `stranger` as it likes, short of blocking them."""

    def __init__(self, friend: PenPal, stranger: PenPal) -> None:
        self._friend, self._stranger = friend, stranger

    async def ignores_unknown_fields(self) -> None:
        pal = self._friend
        await pal.gets("ingested", "A unit with an unknown field", pal.message(no_such=1), pal.record(no_such=[{}]))

    async def finds_itself_in_an_audience(self) -> None:
        pal, other = self._friend, {"principal": os.urandom(32)}
        labelled = {"principal": pal.node.principal, "address": "someone@elsewhere.invalid"}
        audiences = ([other, {"address": pal.node.address}], [labelled])
        await pal.gets("ingested", "A message for the node", *(pal.message(audience=each) for each in audiences))

    async def answers_a_duplicate_alike(self) -> None:
        pal = self._friend
        units = [pal.message(), record := pal.record(), pal.correction(record)]
        await pal.gets("ingested", "A sound unit", *units)
        await pal.gets("ingested", "The same unit in another envelope", *units)

    async def refuses_a_second_message_under_an_id(self) -> None:
        pal = self._friend
        await pal.gets("ingested", "A sound message", first := pal.message())
        await pal.gets(Code.UNIT_CONFLICT, "Another message with the same salt", first | {"body": "Other words."})
        await pal.gets("ingested", "The first message, once more,", first)

    async def keeps_messages_and_records_apart(self) -> None:
        pal = self._friend
        await pal.gets("ingested", "A sound unit", message := pal.message(), record := pal.record())
        crossed = pal.record(record_salt=message["salt"]), pal.message(salt=record["record_salt"])
        await pal.gets(Code.UNIT_CONFLICT, "A record under a message's id, or the reverse,", *crossed)

    async def refuses_other_words_under_a_version(self) -> None:
        pal = self._friend
        await pal.gets("ingested", "A sound record", first := pal.record())
        same = {name: first[name] for name in ("record_salt", "standing")}
        await pal.gets(Code.UNIT_CONFLICT, "Other words under one version", pal.record(**same, body="Other words."))
        await pal.gets("ingested", "The same words, stated again,", pal.record(**same))

    async def refuses_anothers_words(self) -> None:
        stolen = self._stranger.message()
        await self._friend.gets(Code.UNIT_WRONG_AUTHOR, "A unit that names another author", stolen)
        signed = self._stranger.signed(self._stranger.message())
        await self._friend.gets(Code.KEY_UNKNOWN, "A unit that another has signed", signed)

    async def refuses_what_is_for_others(self) -> None:
        pal = self._friend
        parties = ({"address": "someone@elsewhere.invalid"}, {"address": pal.node.address, "principal": os.urandom(32)})
        units = (pal.message(audience=[party]) for party in parties)
        await pal.gets(Code.UNIT_WRONG_AUDIENCE, "A unit for someone else", *units)

    async def refuses_an_unknown_kind(self) -> None:
        await self._friend.gets(Code.UNIT_UNSUPPORTED, "A unit of an unknown kind", self._friend.unit("no_such"))

    async def judges_each_unit_alone(self) -> None:
        pal = self._friend
        forged = pal.signed(pal.message())[:-64] + cose.parse("unit", pal.signed(pal.message())).signature
        faulty: dict[str, Fields | bytes] = {
            Code.SIGNATURE_INVALID: forged,
            Code.OBJECT_INVALID: pal.message(subject=""),
            Code.CAPABILITY_UNSUPPORTED: pal.message(requires=["no_such"]),
        }
        got = await pal.offer(*faulty.values(), pal.message())
        expect(got == [*faulty, "ingested"], f"The answers must be {', '.join(faulty)}, ingested. They were {got}.")

    async def refuses_an_order_ahead_of_the_history(self) -> None:
        pal = self._friend
        recoveries, position = pal.client.account.principal.history.epoch
        units = (pal.record(order=order) for order in ([recoveries, position + 100, 0], [recoveries + 1, 0, 0]))
        await pal.gets(Code.OBJECT_INVALID, "A statement from a later history", *units)

    async def takes_statements_in_any_order(self) -> None:
        pal = self._friend
        first = pal.record()
        second = pal.record(record_salt=first["record_salt"], body="Revised.")
        corrections = [pal.correction(second, standing=second["standing"]), pal.correction(second)]
        await pal.gets("ingested", "A later revision, and its last correction,", second, corrections[1])
        await pal.gets("ingested", "A statement that has been overtaken", corrections[0], first)

    async def holds_a_correction_until_its_record_comes(self) -> None:
        await self._waits(self._friend.correction(record := self._friend.record()), record)

    async def holds_a_closure_until_its_request_comes(self) -> None:
        await self._waits(self._closure(request := self._friend.message(expect="action")), request)

    async def holds_an_enclosure_until_its_message_comes(self) -> None:
        record = self._friend.record()
        message = self._friend.message(
            shares=[{"salt": record["record_salt"], "version": record["standing"]["version"]}]
        )
        await self._waits(record | {"enclosed_in": name_of(message)}, message)

    async def lets_nobody_correct_anothers_record(self) -> None:
        pal, stranger = self._friend, self._stranger
        await pal.gets("ingested", "A sound record", record := pal.record())
        known, unknown = await stranger.offer(stranger.correction(record), stranger.correction(pal.record()))
        expect(known != "ingested", "A correction of someone else's record was ingested.")
        expect(known == unknown, f"It shows which ids it knows: one got {known}, and an unknown one {unknown}.")

    async def passes_no_statement_about_the_wrong_thing(self) -> None:
        pal = self._friend
        await pal.gets("ingested", "A sound unit", request := pal.message(expect="action"), record := pal.record())
        evidence = pal.statement("evidence", request=id_of(request), state="declined")
        await pal.gets("held", "Evidence for its author's own request", evidence)
        await pal.gets("held", "A closure of a record", self._closure(record))

    async def does_not_show_whether_a_target_exists(self) -> None:
        pal = self._friend
        units = pal.message(reply_to=os.urandom(32)), pal.message(supersedes=os.urandom(32))
        await pal.gets("ingested", "A message that names an unknown one", *units)

    async def checks_each_chunk(self) -> None:
        pal, data = self._friend, os.urandom(100)
        file = Attachment(
            name="test.bin", size=len(data), digest=digest(data), salt=os.urandom(16), chunks=[digest(data)]
        )
        message = pal.message(attachments=[file.model_dump()])
        place = {"message": id_of(message), "attachment": file.id(message["author"]), "index": 0}
        await pal.gets("held", "A chunk of an unknown message", pal.unit("chunk", **place, data=data))
        await pal.gets("ingested", "A message with an attachment", message)
        await pal.gets(Code.CHUNK_MISMATCH, "An altered chunk", pal.unit("chunk", **place, data=data[::-1]))
        await pal.gets("ingested", "A sound chunk", pal.unit("chunk", **place, data=data))

    async def answers_no_disposition_or_notice(self) -> None:
        pal, outcomes = self._friend, [{"unit": os.urandom(32), "admission": "ingested"}]
        await pal.send(*(units := [pal.unit("disposition", outcomes=outcomes, resend=[]), pal.unit("notice")]))
        await pal.lets_it_catch_up()
        for unit in units:
            expect(not pal.answers(name_of(unit)), f"A {unit['kind']} must not be answered.")

    async def asks_again_for_what_does_not_open(self) -> None:
        pal = self._friend
        name = await pal.send(pal.message(), altering=lambda ciphertext: ciphertext[:-16] + bytes(16))

        def codes() -> list[str]:
            return [each.code for unit in pal.of_kind(Disposition) for each in unit.resend if each.envelope == name]

        [code, *_] = await pal.until(codes, "An envelope that does not open was not named in `resend`")
        expect(code == Code.ENVELOPE_UNOPENABLE, f"The code must be {Code.ENVELOPE_UNOPENABLE}, and was {code}.")

    async def opens_each_version_that_has_a_salt(self) -> None:
        (pal := self._friend).needs("commitment")
        record, salt = pal.record(), os.urandom(16)
        version = Wording.read(record | {"lifecycle": None, "sources": []}).version(salt)
        bound = record | {"version_salt": salt, "standing": standing(version)}
        await pal.gets(Code.VERSION_MISMATCH, "A version of other words", bound | {"body": "Other words."})
        await pal.gets("ingested", "A record that opens its version", bound)

    async def refuses_a_reinstatement_from_the_future(self) -> None:
        (pal := self._friend).needs("reinstatement")
        record = pal.record()
        record["standing"]["reinstated"] = record["order"][1] + 1
        await pal.gets(
            Code.OBJECT_INVALID, "A statement that is ordered before the entry that it reinstates from", record
        )

    def _closure(self, of: Fields) -> Fields:
        return self._friend.statement("closure", request=id_of(of), needed=False, verdict="unverified")

    async def _waits(self, early: Fields, awaited: Fields) -> None:
        """The early unit must be kept, and be answered again when the awaited one has come."""
        pal, what = self._friend, f"A {early['kind']} that comes before its {awaited['kind']}"
        await pal.gets("held", what, early)
        await pal.gets("ingested", f"A sound {awaited['kind']}", awaited)
        await pal.until(lambda: "ingested" in pal.answers(name_of(early)), f"{what} was not ingested after it")
