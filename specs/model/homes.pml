/* One home (../delivery.md, "One home"): Alice writes to Bob, whose home is copied. Both copies may run, or only the
 * copy, which is then a snapshot that was put back.
 *
 * The copy is made at any step. Homes crash, beacons and their answers are lost, and the relay is either one that keeps
 * only the latest turn or one that knows nothing of turns and refuses a second envelope under one id.
 */

#define MESSAGES 2
#ifndef MISHAPS
#define MISHAPS 2       /* crashes and losses, in all */
#endif
#define TURNS 10        /* more than any run takes */

#define EACH(m) for (m : 0 .. MESSAGES - 1)
#define BIT(m) (1 << (m))

mtype = { absent, speaking, behind, fenced };

typedef Home {
    mtype standing;
    byte key;                   /* its signing key, which names its series of turns */
    byte number;                /* of the last beacon that it made */
    byte maker;                 /* stands for that beacon's random bytes: the home that made them */
    bool is_pending;            /* it does not know that the relay took that beacon */
    byte inbox;                 /* a bit for each message */
    byte unanswered;            /* those of them whose dispositions wait */
    byte recent;                /* what Alice has had confirmed since it made the last beacon that it knows was taken */
    byte recent_then;           /* and since it made the pending one */
    bool has_gap;               /* it has found itself behind, and shows an alarm until it takes over */

    /* In memory, so lost by a crash, and not copied. */
    bool is_fresh;              /* this process made the pending beacon */
    byte covered;               /* what was unanswered when it did */
    bool has_turn
}

Home home[2];
byte key = 1;                   /* the active one, by Bob's history */
bool relay_knows_turns;
byte latest;                    /* the highest number that the relay has taken in the active series */
byte taken[TURNS];              /* the maker of the beacon that it took for each number */
byte written, confirmed, at_relay;      /* messages */
bool was_copied, keys_changed;
byte mishaps;
bool quiet;
hidden byte i, sent;

#define SPEAKS(h) (home[h].standing == speaking)

inline crash(h) { home[h].is_fresh = false; home[h].covered = 0; home[h].has_turn = false }

inline stop(h, why) { home[h].standing = why; crash(h); home[h].is_pending = false; home[h].recent_then = 0 }

inline confirm(h, messages) {
    confirmed = confirmed | messages;
    for (i : 0 .. 1) {
        home[i].recent = home[i].recent | messages;
        if :: home[i].is_pending -> home[i].recent_then = home[i].recent_then | messages :: else fi
    }
    home[h].unanswered = home[h].unanswered & ~messages
}

inline make_beacon(h) {
    home[h].number++;
    home[h].maker = 1 + h;
    home[h].is_pending = true;
    home[h].is_fresh = true;
    home[h].covered = home[h].unanswered;
    home[h].recent_then = 0
}

#define IS_REPEATED(h) (taken[home[h].number] == home[h].maker && (!relay_knows_turns || home[h].number == latest))
#ifdef NO_TURNS
#define IS_TAKEN(h) true
#else
#define IS_TAKEN(h) (IS_REPEATED(h) || home[h].number > latest)
#endif

inline reach_relay(h) {
    if :: home[h].number > latest -> latest = home[h].number; taken[latest] = home[h].maker :: else fi
}

inline complete_turn(h) {
    sent = home[h].covered;
    crash(h);
    home[h].has_turn = true;
    confirm(h, sent)
}

inline submit(h) {
    if
    :: home[h].key != key -> stop(h, fenced)
    :: home[h].key == key && !IS_TAKEN(h) -> stop(h, behind); home[h].has_gap = true
    :: else ->
        reach_relay(h);
        if :: !home[h].has_gap -> home[h].recent = home[h].recent_then :: else fi;
        home[h].is_pending = false; home[h].recent_then = 0;
#ifdef NO_FRESH_TURN
        home[h].covered = home[h].unanswered;
        complete_turn(h)
#else
        if :: home[h].is_fresh -> complete_turn(h) :: else fi
#endif
    fi
}

inline collect(h) {
    home[h].inbox = home[h].inbox | at_relay;
    home[h].unanswered = home[h].unanswered | at_relay;
#ifdef NO_TURN_BEFORE_CONFIRMING
    confirm(h, at_relay);
#endif
    at_relay = 0
}

/* New keys start a new series, and fence the other copy. Alice offers `again` what a reset's `since` covers. */
inline change_keys(h, again) {
    confirmed = confirmed & ~(again);
    key++;
    latest = 0;
    for (i : 0 .. TURNS - 1) { taken[i] = 0 }
    crash(h);
    home[h].key = key; home[h].number = 0; home[h].standing = speaking;
    home[h].is_pending = false; home[h].recent_then = 0
}

inline copy_home() {
    was_copied = true;
    home[1].standing = speaking; home[1].key = home[0].key; home[1].recent = home[0].recent;
    home[1].number = home[0].number; home[1].maker = home[0].maker; home[1].is_pending = home[0].is_pending;
    home[1].inbox = home[0].inbox; home[1].unanswered = home[0].unanswered;
    home[1].recent_then = home[0].recent_then; home[1].has_gap = home[0].has_gap
}

/* A rotation is no reset, so nothing is offered again. It takes a turn of its own first. */
inline rotate(h) {
#ifndef NO_TURN_BEFORE_ROTATING
    make_beacon(h); submit(h);
#endif
    if :: SPEAKS(h) -> change_keys(h, 0) :: else fi
}

/* The owner says that the keys were stolen just now. That goes ahead in a home that is behind, whose alarm stays. */
inline revoke(h) {
#ifndef NO_TURN_BEFORE_REVOKING
    if :: SPEAKS(h) -> make_beacon(h); submit(h) :: else fi;
#endif
    change_keys(h, 0)
}

inline take_over(h) {
    home[h].has_gap = false;
#ifdef NO_OFFERING_AGAIN
    change_keys(h, 0)
#else
    change_keys(h, home[h].recent)
#endif
}

inline mishap(h) {
    if
    :: crash(h)
    :: home[h].is_pending && home[h].key == key ->      /* the relay's answer is lost */
        reach_relay(h);
        crash(h);
#ifdef NO_COMMITTING_FIRST
        taken[home[h].number] = 0;                      /* nobody has those bytes now */
        home[h].number--; home[h].is_pending = false
#endif
    :: at_relay -> at_relay = 0
    fi
}

#define HOLDS_ROOT(h) (home[h].key == key && home[h].standing != absent)
#define CAN_CHANGE_KEYS(h) (HOLDS_ROOT(h) && !keys_changed && !home[h].is_pending)

#define EVENTS(h) \
    :: SPEAKS(h) && mishaps < MISHAPS -> mishaps++; mishap(h) \
    :: CAN_CHANGE_KEYS(h) && SPEAKS(h) -> keys_changed = true; rotate(h) \
    :: CAN_CHANGE_KEYS(h) -> keys_changed = true; revoke(h) \
    :: HOLDS_ROOT(h) && home[h].has_gap -> take_over(h)

inline start() {
    home[0].standing = speaking; home[0].key = key; home[1].standing = absent;
    if :: relay_knows_turns = true :: skip fi
}

inline event() {
    if
    :: written != BIT(MESSAGES) - 1 -> at_relay = at_relay | written + 1; written = written * 2 + 1
    :: !was_copied && SPEAKS(0) -> copy_home()
    :: was_copied && SPEAKS(0) -> stop(0, absent)       /* the original is gone: the copy was a snapshot */
    EVENTS(0)
    EVENTS(1)
    fi
}

#define STEPS(h) \
    :: SPEAKS(h) && home[h].is_pending -> submit(h) \
    :: SPEAKS(h) && !home[h].is_pending && (!home[h].has_turn || home[h].unanswered) -> make_beacon(h) \
    :: SPEAKS(h) && home[h].has_turn && home[h].key == key && at_relay -> collect(h)

/* The check that a running home makes from time to time, where it would find something. */
#define IS_OUTDATED(h) (SPEAKS(h) && (home[h].key != key || home[h].number < latest))

inline work() {
    if
    STEPS(0)
    STEPS(1)
    :: else ->                  /* time passes */
        if
#ifndef NO_TURNS
        :: IS_OUTDATED(0) -> make_beacon(0)
        :: IS_OUTDATED(1) -> make_beacon(1)
#endif
        :: written & ~confirmed & ~at_relay -> at_relay = written & ~confirmed
        :: else -> quiet = true
        fi
    fi
}

#include "run.pml"

#define HAS_ALL(h) (!SPEAKS(h) || home[h].has_gap || home[h].inbox == written)

ltl one_home_speaks { [] (quiet -> !(SPEAKS(0) && SPEAKS(1))) }
ltl no_mail_is_split { [] (quiet -> HAS_ALL(0) && HAS_ALL(1)) }
ltl no_false_alarm { [] (!was_copied -> home[0].standing != behind) }

ltl can_stop_a_snapshot { [] !(quiet && home[0].standing == absent && home[1].standing == behind) }
ltl can_take_over { [] !(quiet && !keys_changed && home[0].standing == fenced && home[0].inbox && home[1].inbox == 3) }
