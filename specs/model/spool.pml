/*
 * Envelopes from a relay, through a spool that does not wait for the disk, into a workspace that does.
 *
 * `delivery.pml` shows that a sender repairs any loss. Here nobody sends again, so the spool itself must lose nothing.
 * A commit to it is seen by the node at once, and a power cut undoes those since it was last put on disk.
 */

#define ENVELOPES 2
#define MISHAPS 3
#define EACH(i) for (i : 0 .. ENVELOPES - 1)

mtype = { unsent, queued, leased, acknowledged };

mtype at_relay[ENVELOPES];
bool spooled[ENVELOPES];        /* committed */
bool on_disk[ENVELOPES];        /* what a power cut would leave of that */
bool owed[ENVELOPES];           /* the installation has spooled it, and will acknowledge it */
bool leaving[ENVELOPES];        /* its acknowledgement is on the way */
bool opened[ENVELOPES];         /* the node has dealt with it, and will delete it from the spool */
bool stored[ENVELOPES];         /* in the workspace */
bool came_back;                 /* a power cut has undone a deletion */

byte mishaps;
bool quiet;
hidden byte i;

inline sync() { EACH(i) { on_disk[i] = spooled[i] } }

inline crash() { EACH(i) { owed[i] = false; opened[i] = false } }

inline power_cut() {
    crash();
    EACH(i) { came_back = came_back || on_disk[i] && !spooled[i]; spooled[i] = on_disk[i] }
}

inline start() { EACH(i) { at_relay[i] = unsent } }

inline event() {
    if
    :: at_relay[0] == unsent -> at_relay[0] = queued
    :: at_relay[1] == unsent -> at_relay[1] = queued
    :: spooled[0] != on_disk[0] || spooled[1] != on_disk[1] -> sync()       /* by any other durable commit, or a checkpoint */
    :: mishaps < MISHAPS -> mishaps++;
        if
        :: crash()
        :: power_cut()
        :: leaving[0] = false; leaving[1] = false           /* the connection is lost */
        :: at_relay[0] == leased -> at_relay[0] = queued    /* reclaimed while it is still owed */
        fi
    fi
}

#ifdef NO_SYNC
#define BEFORE_ACKNOWLEDGING skip
#else
#define BEFORE_ACKNOWLEDGING sync()
#endif

#define STEPS(e) \
    :: at_relay[e] == queued -> at_relay[e] = leased; spooled[e] = true; owed[e] = true \
    :: owed[e] -> BEFORE_ACKNOWLEDGING; owed[e] = false; leaving[e] = true \
    :: leaving[e] -> leaving[e] = false; at_relay[e] = acknowledged \
    :: at_relay[e] == leased && !owed[e] && !leaving[e] -> at_relay[e] = queued     /* the lease lapses */ \
    :: spooled[e] && !opened[e] -> stored[e] = true; opened[e] = true \
    :: opened[e] -> spooled[e] = false; opened[e] = false

inline work() {
    if
    STEPS(0)
    STEPS(1)
    :: else -> quiet = true
    fi
}

#include "run.pml"

#define SAFE(e) (at_relay[e] != acknowledged || on_disk[e] || stored[e])

ltl acknowledged_outlives_a_power_cut { [] (SAFE(0) && SAFE(1)) }

ltl can_undo_a_deletion { [] !(quiet && came_back && stored[0] && stored[1]) }
