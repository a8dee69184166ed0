/* Exactly-once delivery (../delivery.md): Alice sends messages to Bob through his relay.
 *
 * The relay is dishonest: it loses, repeats and reorders envelopes and answers, whatever its receipts say. Bob's node
 * crashes between commits. Either node is restored from a backup. A thief takes Bob's keys until he revokes them.
 */

#define MESSAGES 2
#ifndef MISHAPS
#define MISHAPS 3       /* losses, repeats, crashes, restores and thefts, in all */
#endif

#define EACH(m) for (m : 0 .. MESSAGES - 1)

mtype = { unwritten, open, done };

typedef Sender {
    mtype outbox[MESSAGES];
    bool recent[MESSAGES];      /* confirmed since the time that Bob's next reset will give as `since` */
    bool knows_reset
}

Sender alice, alice_backup;
byte stored[MESSAGES], bob_backup[MESSAGES];    /* how many times each message is in Bob's workspace */
bool alice_has_backup, bob_has_backup, stolen, was_reset;

/* Where copies of a message are. Bob's keys are 1 until his reset and 2 after it, and 0 stands for no copy. */
#define BOBS_KEY (1 + was_reset)
#define KEY_ALICE_KNOWS (1 + alice.knows_reset)
byte at_relay[MESSAGES];        /* sealed for this key */
byte collected[MESSAGES];       /* in the installation's memory */
byte spooled[MESSAGES];
byte answer[MESSAGES];          /* `ingested`, on its way, signed with this key */
bool opened[MESSAGES];          /* the spooled copy has been dealt with, and has yet to leave the spool */

byte mishaps;
bool quiet;
bool hollow_receipt;            /* Bob's installation has acknowledged what was not on its disk */
hidden byte i;

inline copy(to, from) {
    EACH(i) { to.outbox[i] = from.outbox[i]; to.recent[i] = from.recent[i] }
    to.knows_reset = from.knows_reset
}

inline submit(m) {
    at_relay[m] = KEY_ALICE_KNOWS;
#ifdef NO_CONFIRMATION
    alice.outbox[m] = done;
    alice.recent[m] = bob_has_backup || stolen
#endif
}

inline acknowledge(m) {
    hollow_receipt = hollow_receipt || !spooled[m];
    at_relay[m] = 0
}

inline ingest(m) {
    if
    :: spooled[m] != BOBS_KEY       /* it will not open, and Alice will seal it afresh */
    :: spooled[m] == BOBS_KEY && !stored[m] -> stored[m] = 1; answer[m] = BOBS_KEY
    :: else ->
#ifdef NO_DEDUPLICATION
        stored[m] = 2;
#endif
#ifndef NO_SECOND_ANSWER
        answer[m] = BOBS_KEY;
#endif
        skip
    fi;
    opened[m] = true
}

inline heed_reset() {
    alice.knows_reset = true;
#ifndef NO_OFFERING_AGAIN
    EACH(i) { if :: alice.recent[i] -> alice.outbox[i] = open :: else fi }
#endif
}

inline take_answer(m) {
    if :: answer[m] > KEY_ALICE_KNOWS -> heed_reset() :: else fi;
    if
#ifndef NO_ACTIVE_KEY_CHECK
    :: answer[m] < KEY_ALICE_KNOWS
#endif
    :: alice.outbox[m] == unwritten
    :: else -> alice.outbox[m] = done; alice.recent[m] = bob_has_backup || stolen
    fi
}

inline forget_memory() { EACH(i) { collected[i] = 0; opened[i] = false } }

inline mishap(m) {
    if
    :: at_relay[m] -> at_relay[m] = 0
    :: answer[m] -> answer[m] = 0
    :: alice.outbox[m] != unwritten -> at_relay[m] = 1      /* a replay, or a retry that came too soon */
    :: alice.outbox[m] != unwritten -> at_relay[m] = KEY_ALICE_KNOWS
    :: answer[m] -> take_answer(m)                          /* and it will come again */
    :: collected[m] || opened[m] -> forget_memory()         /* a crash */
    :: alice_has_backup -> copy(alice, alice_backup)
    :: bob_has_backup && !was_reset ->
        was_reset = true;
        forget_memory();
        EACH(i) { stored[i] = bob_backup[i]; spooled[i] = 0 }
    :: at_relay[m] == 1 && !was_reset ->                    /* the thief collects it, and confirms it */
        stolen = true; at_relay[m] = 0; answer[m] = 1
    :: skip
    fi
}

inline start() { EACH(i) { alice.outbox[i] = unwritten } }

inline event() {
    if
    :: alice.outbox[0] == unwritten -> alice.outbox[0] = open; submit(0)
    :: alice.outbox[0] != unwritten && alice.outbox[1] == unwritten && !alice_has_backup ->
        alice.outbox[1] = open; submit(1)
    :: alice.outbox[0] != unwritten && !alice_has_backup -> alice_has_backup = true; copy(alice_backup, alice)
    :: !bob_has_backup && !was_reset -> bob_has_backup = true; EACH(i) { bob_backup[i] = stored[i] }
    :: mishaps < MISHAPS -> mishaps++; if :: mishap(0) :: mishap(1) fi
    fi
}

#ifdef NO_STORING_FIRST
#define AFTER_COLLECTING(m) acknowledge(m)
#define AFTER_SPOOLING(m) skip
#else
#define AFTER_COLLECTING(m) skip
#define AFTER_SPOOLING(m) if :: acknowledge(m) :: mishaps < MISHAPS -> mishaps++ /* a crash between the two */ fi
#endif

#define STEPS(m) \
    :: at_relay[m] && !collected[m] && !spooled[m] -> collected[m] = at_relay[m]; AFTER_COLLECTING(m) \
    :: collected[m] -> spooled[m] = collected[m]; collected[m] = 0; AFTER_SPOOLING(m) \
    :: spooled[m] && !opened[m] -> ingest(m) \
    :: opened[m] -> spooled[m] = 0; opened[m] = false \
    :: answer[m] -> take_answer(m); answer[m] = 0

inline work() {
    if
    STEPS(0)
    STEPS(1)
    :: stolen && !was_reset -> was_reset = true             /* Bob revokes */
    :: was_reset && !alice.knows_reset -> heed_reset()      /* by a notice, or by her daily lookup */
    :: else ->                                              /* no answer has come in time */
        if
        :: alice.outbox[0] == open -> submit(0)
        :: alice.outbox[1] == open -> submit(1)
        :: else -> quiet = true
        fi
    fi
}

#include "run.pml"

#define ARRIVED(m) (alice.outbox[m] == unwritten || alice.outbox[m] == done && stored[m] > 0)

ltl at_most_once { [] (stored[0] <= 1 && stored[1] <= 1) }
ltl at_least_once { [] (quiet -> ARRIVED(0) && ARRIVED(1)) }
ltl acknowledged_is_stored { [] !hollow_receipt }

ltl can_deliver_after_a_restore { [] !(quiet && was_reset && !stolen && !bob_backup[1] && stored[0] && stored[1]) }
ltl can_deliver_after_a_theft { [] !(quiet && stolen && stored[0] && stored[1]) }
