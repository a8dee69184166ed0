/* What turns alone would miss (../delivery.md, "One home" and "Bookmarks"). Bob's home has two members, and Alice
 * writes to each. It is put back from a snapshot, alone or together with its relay, and the first member may be
 * suspended for a time. Alice may lack the capability, or may show a bookmark of her own making.
 *
 * Here a turn is one step, and an alarm is the end. homes.pml has the steps of a turn, and the takeover.
 */

#define BIT(n) (1 << (n))
#define BOOKMARKS 8             /* more than any run gives */

typedef Home {
    byte inbox;                 /* a bit for each member's message. It stands for the log */
    byte turn[2];               /* the last that it claimed as each member */
    byte vouched                /* a bit for the last bookmark that it gave, and for those that it was last shown */
}

Home home, snapshot;
byte relay[2], relay_then[2];   /* the last turn of each member */
bool has_snapshot, was_put_back, relay_was_put_back, is_suspended, was_suspended, is_told;
byte names[BOOKMARKS], made;    /* the inbox that each bookmark names */
byte letters, losses;

/* Bob's envelope, on its way. */
bool is_on_its_way;
byte new, vouches, confirms;

/* Alice. */
bool has_capability, has_shown;
byte written, confirmed, held;

bool quiet;
hidden byte b;

#define SPEAKER (is_suspended -> 1 : 0)
#define CAN_COLLECT(m) (!is_told && !(m == 0 && is_suspended))

inline copy(from, to) {
    to.inbox = from.inbox; to.turn[0] = from.turn[0]; to.turn[1] = from.turn[1]; to.vouched = from.vouched
}

inline take_turn(m) {
    home.turn[m]++;
    if :: home.turn[m] > relay[m] -> relay[m] = home.turn[m] :: else -> is_told = true fi
}

inline send(answered) {
    take_turn(SPEAKER);
    if
    :: !is_told ->
        names[made] = home.inbox;
        is_on_its_way = true; new = BIT(made); vouches = home.vouched; confirms = answered;
        home.vouched = new; made++
    :: else
    fi
}

inline clear_the_way() { is_on_its_way = false; new = 0; vouches = 0; confirms = 0 }

inline arrive() {
    confirmed = confirmed | confirms;
    if
#if defined(NO_HOLDING_UNTIL_VOUCHED)
    :: has_capability -> held = new; has_shown = false
#elif !defined(NO_BOOKMARKS)
    :: has_capability -> held = held & ~vouches | new; has_shown = false
#endif
    :: else
    fi;
    clear_the_way()
}

inline judge() {
    for (b : 0 .. BOOKMARKS - 1) {
        if
        :: held & BIT(b) && names[b] & ~home.inbox -> is_told = true
        :: held & BIT(b) && !(names[b] & ~home.inbox) -> home.vouched = home.vouched | BIT(b)
        :: else
        fi
    }
}

inline deliver(m) { home.inbox = home.inbox | BIT(m); judge(); send(BIT(m)) }

inline start() { if :: has_capability = true :: skip fi }

inline event() {
    if
    :: !(written & BIT(0)) -> written = written | BIT(0)
    :: !(written & BIT(1)) -> written = written | BIT(1)
    :: !is_told && !is_on_its_way && letters < 2 -> letters++; send(0)
    :: is_on_its_way && losses < 1 -> losses++; clear_the_way()
    :: !was_suspended -> was_suspended = true; is_suspended = true
    :: !has_snapshot -> has_snapshot = true; copy(home, snapshot); relay_then[0] = relay[0]; relay_then[1] = relay[1]
    :: has_snapshot && !was_put_back ->
        was_put_back = true; has_shown = false; copy(snapshot, home);
        if :: relay_was_put_back = true; relay[0] = relay_then[0]; relay[1] = relay_then[1] :: skip fi
#ifdef NO_SIGNED_BOOKMARKS
    :: has_capability && !is_told -> is_told = true     /* she makes one up, and it names nothing in his log */
#endif
    fi
}

#define WAITS(m) (written & ~confirmed & BIT(m) && !is_on_its_way && CAN_COLLECT(m))

inline work() {
    if
    :: is_on_its_way -> arrive()
    :: is_suspended -> is_suspended = false
    :: WAITS(0) -> deliver(0)
    :: WAITS(1) -> deliver(1)
    /* A collect shows a turn that the home has not claimed. */
    :: CAN_COLLECT(0) && relay[0] > home.turn[0] -> take_turn(0)
#ifndef NO_TURN_AS_EACH_MEMBER
    :: CAN_COLLECT(1) && relay[1] > home.turn[1] -> take_turn(1)
#endif
    :: else ->                  /* time passes */
        if
#ifndef NO_SHOWING_AFTER_SILENCE
        :: held && !has_shown && !is_told -> has_shown = true; judge()
#endif
        :: else -> quiet = true
        fi
    fi
}

#include "run.pml"

#define NOBODY_CAN_KNOW (relay_was_put_back && !has_capability)

ltl no_loss_is_silent { [] (quiet -> home.inbox == written || is_told || NOBODY_CAN_KNOW) }
ltl no_alarm_is_forged { [] (is_told -> was_put_back) }

ltl can_tell_a_whole_machine { [] !(quiet && relay_was_put_back && is_told && home.inbox != written) }
ltl can_lose_mail_of_a_peer_without_bookmarks { [] !(quiet && !is_told && home.inbox != written) }
