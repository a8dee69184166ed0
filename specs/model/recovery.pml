/* One owner (../principals.md, "Rival recoveries"): which of two recoveries, made with one recovery file, a reader ends
 * on.
 *
 * The principal moved from FORMER to HOME, which has a witness. The owner recovers, and replaces the file. A thief
 * recovers with the old file, before or after that, from an entry at either home. Each may offer the recovery to either
 * home, and can always show it to the reader from a third. Any answer may be slow, a server may go for good, and HOME
 * may be restored from a backup. FORMER may be the thief's: then it dates its stamp as early as it likes.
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
bool thief_branches_early;      /* the thief's recovery follows an entry at FORMER */
bool former_lies;
bool left_lately;               /* the move was within 30 days of the recoveries */
byte now = 1;

/* The reader. */
Bundle pin;
byte seen_at;
byte unheard;                   /* the pinned recovery's open arbiters. With none, it is final */
byte heard;                     /* the homes that have had their say, and get no other */
bool was_displaced[3];
bool knew_home;                 /* it had pinned the move, and is no stranger */
bool lapsed;                    /* an arbiter stayed unheard for 30 days */

hidden byte pinned;
byte mishaps;
bool quiet;

/* For the properties alone. */
bool thief_acted;
byte first_stamp;               /* when HOME accepted the owner's recovery, if that was before the thief acted */
bool was_restored;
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

#define IS_PROVISIONAL (!ACCEPTED(pin) && IS_UNHEARD(PREVIOUS(pin.recovery)))

inline add(server) { unheard = unheard | BIT(server) & ~heard }

inline add_witness() {
#ifdef NO_WITNESS
    skip
#else
    unheard = unheard | BIT(WITNESS)
#endif
}

/* The thief has branched from before the move to HOME, which may know better. */
inline add_overridden() {
#ifdef NO_OVERRIDDEN_HOMES
    skip
#else
    add(HOME)
#endif
}

inline heed_acceptance() {
    if
    :: ACCEPTED(pin) && pin.stamper == HOME -> add_witness()
    :: ACCEPTED(pin) && pin.stamper == FORMER && !former_lies -> add_overridden()
    :: else
    fi
}

/* Pin a recovery, and open its hearing. */
inline take(bundle) {
    unheard = 0;
    if
    :: pin.recovery -> was_displaced[pin.recovery] = true
    :: !pin.recovery && knew_home && PREVIOUS(bundle.recovery) == FORMER -> add_overridden()
    :: else
    fi;
    copy(pin, bundle);
    seen_at = now;
#ifndef NO_PROVISIONAL
    add(PREVIOUS(pin.recovery));
#endif
    if :: PREVIOUS(pin.recovery) == HOME && (left_lately || !ACCEPTED(pin)) -> add(FORMER) :: else fi;
    heed_acceptance();
    seen_in_time = seen_in_time || pin.recovery == OWNERS && !thief_acted;
    thief_acted = thief_acted || pin.recovery == THIEFS
}

/* The judge: whether a bundle, shown by a server, displaces the pinned recovery. */

#ifdef NO_FINALITY
#define IS_VOUCHED(bundle, server) true
#else
#define IS_VOUCHED(bundle, server) (IS_UNHEARD(bundle.stamper) || server != WITNESS && IS_UNHEARD(server))
#endif

#ifdef NO_VOID_FILE
#define CAME_LATER(bundle) false
#else
#define CAME_LATER(bundle) (bundle.time > seen_at)
#endif

/* HOME has stamped both, so its times prove nothing. */
#define IS_FOR_THE_WITNESS(bundle) (!IS_PROVISIONAL && PREVIOUS(pin.recovery) == HOME && bundle.stamper == HOME && \
    IS_UNHEARD(WITNESS))
#define WINS(bundle, server) (IS_FOR_THE_WITNESS(bundle) -> server == WITNESS : \
    IS_VOUCHED(bundle, server) && (!ACCEPTED(pin) || bundle.time < pin.time))

#if defined(NO_LIMIT_ON_RETURNING)
#define HAS_LOST(bundle) false
#elif defined(NO_RETURNING)
#define HAS_LOST(bundle) was_displaced[bundle.recovery]
#else
#define HAS_LOST(bundle) (was_displaced[bundle.recovery] && !ACCEPTED(bundle))
#endif

#define DISPLACES(bundle, server) (bundle.recovery && bundle.recovery != pin.recovery && \
    (!pin.recovery || !HAS_LOST(bundle) && !CAME_LATER(bundle) && WINS(bundle, server)))

inline hear(server) { unheard = unheard & ~BIT(server); heard = heard | BIT(server) }

inline ask_home(server) {
    if :: DISPLACES(held[server], server) -> take(held[server]) :: else fi;
    if
    :: held[server].recovery == pin.recovery ->
        if :: ACCEPTED(held[server]) && !ACCEPTED(pin) -> copy(pin, held[server]) :: else fi;
#ifndef NO_WORD_FROM_THE_ARBITER
        if
        :: server == FORMER && PREVIOUS(pin.recovery) == FORMER && !former_lies -> add_overridden()
        :: server == HOME && PREVIOUS(pin.recovery) == HOME -> add_witness()
        :: else
        fi;
#endif
        hear(server)
    :: !held[server].recovery && server == HOME ->                                 /* the reader appends it there */
        pinned = pin.recovery; store(HOME, pinned)
    :: !held[server].recovery && server == FORMER ->                               /* it points to HOME */
        if :: PREVIOUS(pin.recovery) == FORMER && !former_lies -> add_overridden() :: else fi;
        hear(server)
    :: else -> hear(server)
    fi
}

inline ask_witness() {
    if
    :: DISPLACES(held[WITNESS], WITNESS) ->
        if :: IS_FOR_THE_WITNESS(held[WITNESS]) -> heard = heard | BIT(HOME) :: else fi;
        take(held[WITNESS])
    :: else
    fi;
    unheard = unheard & ~BIT(WITNESS)
}

inline start() {
    mailed[OWNERS].recovery = OWNERS; mailed[OWNERS].stamper = ELSEWHERE;
    mailed[THIEFS].recovery = THIEFS; mailed[THIEFS].stamper = ELSEWHERE;
    if :: thief_branches_early = true :: skip fi;
    if :: former_lies = true :: skip fi;
    if :: left_lately = true :: skip fi;
    if :: knew_home = true :: thief_branches_early fi
}

inline note() { was_final = was_final || pin.recovery == OWNERS && !unheard }

#define OFFERS(r) \
    :: UP(HOME) && !held[HOME].recovery && !(r == OWNERS && first_stamp) -> store(HOME, r) \
    :: UP(FORMER) && !held[FORMER].recovery && !former_lies -> store(FORMER, r) \
    :: !pin.recovery -> take(mailed[r])

/* To be gone differs from being slow only once all is quiet, and nothing is promised of that if FORMER lies. */
#define MAY_GO(server) (mishaps < MISHAPS && UP(server) && !former_lies)

inline event() {
    if
    OFFERS(OWNERS)
    OFFERS(THIEFS)
    :: UP(HOME) && !held[HOME].recovery && first_stamp ->           /* the owner offers it again, with its stamp */
        held[HOME].recovery = OWNERS; held[HOME].stamper = HOME; held[HOME].time = first_stamp
    :: DISPLACES(held[HOME], ELSEWHERE) -> take(held[HOME])         /* a stamped bundle comes with mail */
    :: DISPLACES(held[FORMER], ELSEWHERE) -> take(held[FORMER])
    :: former_lies && !held[FORMER].recovery ->
        thief_acted = true; held[FORMER].recovery = THIEFS; held[FORMER].stamper = FORMER; held[FORMER].time = 0
    :: held[HOME].recovery && !held[WITNESS].recovery && UP(HOME) && UP(WITNESS) -> copy(held[WITNESS], held[HOME])
    :: unheard && !lapsed -> lapsed = true; unheard = (IS_PROVISIONAL -> BIT(PREVIOUS(pin.recovery)) : 0)
    :: MAY_GO(FORMER) -> mishaps++; gone = gone | BIT(FORMER)
    :: MAY_GO(HOME) -> mishaps++; gone = gone | BIT(HOME)
    :: MAY_GO(WITNESS) -> mishaps++; gone = gone | BIT(WITNESS)
    :: mishaps < MISHAPS && held[HOME].recovery ->
        mishaps++; was_restored = true;
        forgotten = forgotten || held[WITNESS].recovery != OWNERS; copy(held[HOME], mailed[0])
    fi;
    note()
}

#ifdef NO_WITNESS_OF_AN_OVERRIDDEN_HOME
#define AWAITS_HOME (IS_UNHEARD(HOME) && PREVIOUS(pin.recovery) == HOME)
#else
#define AWAITS_HOME IS_UNHEARD(HOME)
#endif

inline work() {
    if
    :: IS_UNHEARD(FORMER) && UP(FORMER) -> ask_home(FORMER)
    :: IS_UNHEARD(HOME) && UP(HOME) -> ask_home(HOME)
    :: IS_UNHEARD(WITNESS) && UP(WITNESS) -> ask_witness()
#ifndef NO_WITNESS
    :: AWAITS_HOME && UP(WITNESS) && DISPLACES(held[WITNESS], WITNESS) -> ask_witness()
#endif
    :: else -> quiet = true
    fi;
    note()
}

#include "run.pml"

#define LOGGED_BY(server) (UP(server) && held[server].recovery == OWNERS && held[server].time == first_stamp)
#define IS_BEYOND_THE_WITNESS (forgotten || was_restored && (thief_branches_early || held[FORMER].recovery == THIEFS))
#define CAN_LEARN ((LOGGED_BY(HOME) || LOGGED_BY(WITNESS)) && !IS_BEYOND_THE_WITNESS && !lapsed && \
    (knew_home || UP(FORMER)))

ltl first_recovery_wins { [] (quiet && first_stamp && !former_lies && CAN_LEARN -> pin.recovery != THIEFS) }
ltl replaced_file_is_void { [] (seen_in_time && !former_lies -> pin.recovery == OWNERS) }
ltl final_is_for_good { [] (was_final -> pin.recovery == OWNERS) }

ltl can_recover_with_the_home_gone { [] !(quiet && pin.recovery == OWNERS && !UP(HOME) && unheard == BIT(HOME)) }
ltl can_yield { [] !(quiet && first_stamp && !former_lies && CAN_LEARN && !UP(HOME) && was_displaced[THIEFS]) }
