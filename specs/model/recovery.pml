/* One owner (../principals.md): which of two recoveries, made with one recovery file, a reader ends on.
 *
 * The principal moved from FORMER to HOME, which has a witness. The owner recovers, and replaces the file. A thief
 * recovers with the old file, before or after that, from an entry at either home. Each may offer the recovery to either
 * home, and can always show it to the reader from a third. Any answer may be slow, a server may go for good, and HOME may
 * be restored from a backup. FORMER may be the thief's: then it dates its stamp as early as it likes.
 */

#ifndef MISHAPS
#define MISHAPS 2       /* servers gone and restores, in all */
#endif

#define OWNERS 1
#define THIEFS 2

#define FORMER 0
#define HOME 1
#define WITNESS 2
#define ELSEWHERE 3     /* a home that no history had before the recovery */
#define BIT(server) (1 << (server))

/* A recovery, with the stamp of a directory that stored it. It is accepted if that is its previous home. */
typedef Bundle { byte recovery; byte stamper; byte time }
#define PREVIOUS(r) (r == THIEFS && thief_branches_early -> FORMER : HOME)
#define ACCEPTED(bundle) (bundle.stamper == PREVIOUS(bundle.recovery))

Bundle held[3], mailed[3];      /* what each server has logged, and each recovery as ELSEWHERE has it */
byte gone;                      /* a bit for each server */
bool thief_branches_early, former_lies, left_lately;
byte now = 1;

/* The reader. */
Bundle pin;
byte seen_at;
byte unheard;                   /* the pinned recovery's open arbiters. With none, it is final */
bool was_displaced[3];
bool knew_home;                 /* it had pinned the move, and is no stranger */
bool lapsed;                    /* an arbiter stayed unheard for 30 days */

byte mishaps;
bool quiet;

/* For the properties alone. */
bool thief_acted;
byte first_stamp;               /* when HOME accepted the owner's recovery, if that was before the thief acted */
bool forgotten;                 /* HOME was restored before the witness had that */
bool seen_in_time;              /* the reader pinned the owner's recovery before the thief acted */
bool was_final;                 /* the owner's recovery has been final at the reader */

#define UP(server) (!(gone & BIT(server)))
#define IS_UNHEARD(server) (unheard & BIT(server))

inline copy(to, from) { to.recovery = from.recovery; to.stamper = from.stamper; to.time = from.time }

/* A directory keeps the first recovery that it is offered, and stamps it unless the previous home has. */
inline store(server, r) {
    if
    :: held[PREVIOUS(r)].recovery == r -> copy(held[server], held[PREVIOUS(r)])
    :: else -> now++; held[server].recovery = r; held[server].stamper = server; held[server].time = now
    fi;
    if :: r == OWNERS && server == HOME && !thief_acted && !first_stamp -> first_stamp = now :: else fi;
    thief_acted = thief_acted || r == THIEFS
}

inline take(bundle) {
    if :: pin.recovery -> was_displaced[pin.recovery] = true :: else fi;
    copy(pin, bundle);
    seen_at = now;
    unheard = 0;
#ifndef NO_PROVISIONAL
    if :: !ACCEPTED(pin) -> unheard = BIT(PREVIOUS(pin.recovery)) :: else fi;
#endif
    if
    :: PREVIOUS(pin.recovery) == HOME && (left_lately || !ACCEPTED(pin)) -> unheard = unheard | BIT(FORMER)
#ifndef NO_OVERRIDDEN_HOMES
    :: PREVIOUS(pin.recovery) == FORMER && (knew_home || ACCEPTED(pin) && !former_lies) -> unheard = unheard | BIT(HOME)
#endif
    :: else
    fi;
#ifndef NO_WITNESS
    if :: ACCEPTED(pin) && pin.stamper == HOME -> unheard = unheard | BIT(WITNESS) :: else fi;
#endif
    seen_in_time = seen_in_time || pin.recovery == OWNERS && !thief_acted;
    thief_acted = thief_acted || pin.recovery == THIEFS
}

/* The judge: whether a bundle, shown by a server, displaces the pinned recovery. */

#ifdef NO_FINALITY
#define IS_VOUCHED(bundle, server) true
#else
#define IS_VOUCHED(bundle, server) (IS_UNHEARD(bundle.stamper) || IS_UNHEARD(server))
#endif

#if defined(NO_VOID_FILE)
#define IS_VOID(bundle) false
#elif defined(NO_VOID_FILE_IF_ACCEPTED)
#define IS_VOID(bundle) (!ACCEPTED(pin) && bundle.time > seen_at)
#else
#define IS_VOID(bundle) (bundle.time > seen_at)
#endif

#define IS_WITNESSED(bundle, server) (server == WITNESS && IS_UNHEARD(WITNESS) && ACCEPTED(bundle) && bundle.stamper == pin.stamper)
#define IS_EARLIER(bundle) (!ACCEPTED(pin) || bundle.time < pin.time)

#ifdef NO_LIMIT_ON_RETURNING
#define MAY_RETURN(bundle) true
#else
#define MAY_RETURN(bundle) (!was_displaced[bundle.recovery] || ACCEPTED(bundle) && IS_EARLIER(bundle))
#endif

#define DISPLACES(bundle, server) (bundle.recovery && bundle.recovery != pin.recovery && (!pin.recovery || \
    IS_VOUCHED(bundle, server) && !IS_VOID(bundle) && (IS_EARLIER(bundle) || IS_WITNESSED(bundle, server)) && \
    MAY_RETURN(bundle)))

/* FORMER tells of the move by its pointer, or by `overrides` in the stamp of the recovery for which it gave that up. */
#ifdef NO_STAMP_FROM_THE_ARBITER
#define TELLS_OF_THE_MOVE (!held[FORMER].recovery)
#else
#define TELLS_OF_THE_MOVE true
#endif

/* An arbiter is heard, unless its answer displaces the pinned recovery. */
inline ask(server) {
    if
    :: DISPLACES(held[server], server) -> take(held[server])
    :: else ->
        unheard = unheard & ~BIT(server);
        if
        :: server == FORMER && !former_lies && PREVIOUS(pin.recovery) == FORMER && TELLS_OF_THE_MOVE ->
            unheard = unheard | BIT(HOME)
#if !defined(NO_WITNESS) && !defined(NO_WITNESS_OF_A_HEARD_HOME)
        :: server == HOME -> unheard = unheard | BIT(WITNESS)
#endif
        :: else
        fi
    fi
}

inline start() {
    mailed[OWNERS].recovery = OWNERS; mailed[OWNERS].stamper = ELSEWHERE;
    mailed[THIEFS].recovery = THIEFS; mailed[THIEFS].stamper = ELSEWHERE;
    if :: thief_branches_early = true :: skip fi;
    if :: former_lies = true :: skip fi;
    if :: left_lately = true :: skip fi;
    if :: knew_home = true :: skip fi
}

inline note() { was_final = was_final || pin.recovery == OWNERS && !unheard }

#define OFFERS(r) \
    :: UP(HOME) && !held[HOME].recovery -> store(HOME, r) \
    :: UP(FORMER) && !held[FORMER].recovery && !former_lies -> store(FORMER, r) \
    :: !pin.recovery -> take(mailed[r])

inline event() {
    if
    OFFERS(OWNERS)
    OFFERS(THIEFS)
    :: DISPLACES(held[HOME], ELSEWHERE) -> take(held[HOME])         /* a stamped bundle comes with mail */
    :: DISPLACES(held[FORMER], ELSEWHERE) -> take(held[FORMER])
    :: former_lies && !held[FORMER].recovery ->
        thief_acted = true; held[FORMER].recovery = THIEFS; held[FORMER].stamper = FORMER; held[FORMER].time = 0
    :: held[HOME].recovery && !held[WITNESS].recovery && UP(HOME) && UP(WITNESS) -> copy(held[WITNESS], held[HOME])
    :: unheard && !lapsed -> lapsed = true; unheard = unheard & (ACCEPTED(pin) -> 0 : BIT(PREVIOUS(pin.recovery)))
    :: mishaps < MISHAPS && UP(FORMER) -> mishaps++; gone = gone | BIT(FORMER)
    :: mishaps < MISHAPS && UP(HOME) -> mishaps++; gone = gone | BIT(HOME)
    :: mishaps < MISHAPS && UP(WITNESS) -> mishaps++; gone = gone | BIT(WITNESS)
    :: mishaps < MISHAPS && held[HOME].recovery ->
        mishaps++; forgotten = forgotten || held[WITNESS].recovery != OWNERS; copy(held[HOME], mailed[0])
    fi;
    note()
}

inline work() {
    if
    :: IS_UNHEARD(FORMER) && UP(FORMER) -> ask(FORMER)
    :: IS_UNHEARD(HOME) && UP(HOME) -> ask(HOME)
    :: IS_UNHEARD(WITNESS) && UP(WITNESS) -> ask(WITNESS)
#ifndef NO_WITNESS
    :: IS_UNHEARD(HOME) && UP(WITNESS) && DISPLACES(held[WITNESS], WITNESS) -> take(held[WITNESS])  /* HOME is silent */
#endif
    :: else -> quiet = true
    fi;
    note()
}

#include "run.pml"

#define LOGGED_BY(server) (UP(server) && held[server].recovery == OWNERS && held[server].time == first_stamp)
#define CAN_LEARN ((LOGGED_BY(HOME) || LOGGED_BY(WITNESS)) && !forgotten && !lapsed && (knew_home || UP(FORMER)))

ltl first_recovery_wins { [] (quiet && first_stamp && !former_lies && CAN_LEARN -> pin.recovery != THIEFS) }
ltl replaced_file_is_void { [] (seen_in_time && !former_lies -> pin.recovery == OWNERS) }
ltl final_is_for_good { [] (was_final -> pin.recovery == OWNERS) }

ltl can_recover_with_the_home_gone { [] !(quiet && pin.recovery == OWNERS && !UP(HOME) && unheard == BIT(HOME)) }
ltl can_yield { [] !(quiet && first_stamp && !former_lies && CAN_LEARN && !UP(HOME) && was_displaced[THIEFS]) }
