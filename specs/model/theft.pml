/* Reinstatement (../records.md): a thief retracts an author's record, and the author puts it back.
 *
 * A thief has the signing key until the author revokes it, and signs with any order that the history allows. That may
 * happen twice. The thief may also retract the record in the author's own home. The relay loses and delays the author's
 * statements, and the author may be restored from a backup.
 */

#ifndef MISHAPS
#define MISHAPS 3       /* a thief's statements, losses, delays and restores, in all */
#endif
#define THEFTS 2

/* An order is one byte: the number of resets in the author's history, and a counter. The resets also name a key. */
#define ORDER(resets, counter) ((resets) * 16 + (counter))
#define RESETS_AT(order) ((order) / 16)
#define HIGHEST 15

/* `reinstated` names a revocation, by the number of resets with it. With order 0, there is no statement. */
typedef Statement { byte key; byte order; byte reinstated; bool retracted }

/* The author. */
Statement last, backup;
bool awaits_answer;
byte resets, counter, thefts;
byte revoked_at;                /* the number of resets with the last revocation */
bool stolen;
bool fell_in_theft;             /* it was retracted in this home since a theft, and no person has decided on that */

/* The reader. */
byte pinned_resets;
bool retracted_early;           /* a retraction arrived before the `since` of any theft */
byte retraction;                /* the highest order of those that arrived later */
byte reinstated;                /* the highest in any statement */
bool retracted;
bool marked;                    /* what relies on the record is at risk by a retraction */
byte had_cause;                 /* the last that has passed. A cause is 1 more than the reinstatement that it follows */

Statement mail, forged;
Statement kept;                 /* a copy that the relay may deliver at any time */
byte mishaps;
bool quiet;

/* For the properties alone. */
bool author_retracted, thief_retracted;
bool put_back;                  /* since a thief last retracted it, the author has reinstated it and holds that */
bool ignored;                   /* the reader took the author's retraction, and still believed the record current */
bool owed;                      /* the reader saw the record fall, and has not reaffirmed since */
hidden byte was, cause;

inline copy(to, from) {
    to.key = from.key; to.order = from.order; to.reinstated = from.reinstated; to.retracted = from.retracted
}
inline clear(unit) { unit.key = 0; unit.order = 0; unit.reinstated = 0; unit.retracted = false }

#ifdef NO_OLD_ORDER_IN_A_DISPUTE
#define KEEPS_ITS_PLACE false
#else
#define KEEPS_ITS_PLACE fell_in_theft
#endif

inline state() {
    counter++;
    last.order = (KEEPS_ITS_PLACE && RESETS_AT(last.order) < resets -> last.order + 1 : ORDER(resets, counter));
    assert(last.order % 16 < HIGHEST);
    last.key = resets;
    awaits_answer = true;
    copy(mail, last)
}

inline reset() {
    resets++;
    counter = 0;
    state()
}

#ifdef NO_FLOOR
#define IS_TAKEN_BACK(order) (reinstated && RESETS_AT(order) <= reinstated)
#else
#define IS_TAKEN_BACK(order) (RESETS_AT(order) < reinstated)
#endif

inline judge() {
    was = retracted;
#ifdef NO_SINCE
    retracted = retracted_early && !reinstated;
#else
    retracted = retracted_early;
#endif
    retracted = retracted || retraction && !IS_TAKEN_BACK(retraction);
    owed = owed || retracted && !was
}

inline mark(unit) {
#if defined(NO_CAUSE_AFTER_REINSTATING)
    cause = 1;
#elif defined(NO_HIGHEST_REINSTATEMENT)
    cause = 1 + unit.reinstated;
#else
    cause = 1 + reinstated;
#endif
    if
    :: retracted && cause > had_cause -> had_cause = cause; marked = true
#ifdef NO_LASTING_MARKS
    :: !retracted -> marked = false
#endif
    :: else
    fi
}

#define IS_FINAL (last.retracted && (!fell_in_theft || stolen && RESETS_AT(last.order) == resets))
#define RAISE(value, to) if :: to > value -> value = to :: else fi

inline receive(unit) {
    if
    :: unit.key >= pinned_resets ->
        pinned_resets = unit.key;
        if
        :: unit.retracted && !thefts -> retracted_early = true
        :: unit.retracted && thefts -> RAISE(retraction, unit.order)
        :: else
        fi;
#ifndef NO_REINSTATEMENT
        RAISE(reinstated, unit.reinstated);
#endif
        judge();
        mark(unit);
        if
        :: unit.order == last.order -> awaits_answer = false; ignored = ignored || IS_FINAL && !retracted
        :: else
        fi
    :: else                     /* `key_inactive` */
    fi;
    clear(unit)
}

inline forge() {
    forged.key = resets;
    forged.order = ORDER(resets, HIGHEST);
    if
    :: forged.retracted = true; thief_retracted = true; put_back = false
    :: forged.reinstated = revoked_at
    fi;
    receive(forged)
}

#define MISHAP(is_possible) mishaps < MISHAPS && (is_possible) -> mishaps++

inline start() { counter = 1; last.order = 1 }

inline event() {
    if
    :: !last.retracted -> last.retracted = true; author_retracted = true; fell_in_theft = stolen; state()
    :: !last.retracted && stolen ->                     /* the thief does, in this home */
        last.retracted = true; thief_retracted = true; put_back = false; fell_in_theft = true; state()
    :: fell_in_theft && !stolen -> fell_in_theft = false; author_retracted = true; state()      /* upheld */
    :: (!last.retracted || fell_in_theft) && thief_retracted && !stolen && !put_back ->
        last.retracted = false; fell_in_theft = false; last.reinstated = revoked_at; put_back = true; state()
    :: marked -> marked = false; owed = false           /* the reader reaffirms */
    :: thefts < THEFTS && !stolen -> thefts++; stolen = true
    :: !backup.order && !fell_in_theft -> copy(backup, last)
    :: kept.order -> receive(kept)
    :: MISHAP(mail.order); clear(mail)
    :: MISHAP(mail.order && !kept.order); copy(kept, mail)
    :: MISHAP(backup.order && !stolen); copy(last, backup); fell_in_theft = false; put_back = false; reset()
    :: MISHAP(stolen); forge()
    fi
}

inline work() {
    if
    :: mail.order -> receive(mail)
    :: stolen -> stolen = false; revoked_at = resets + 1; reset()
    :: else -> if :: awaits_answer -> copy(mail, last) :: else -> quiet = true fi
    fi
}

#include "run.pml"

ltl theft_can_be_undone { [] (quiet && put_back && !author_retracted -> !retracted) }
ltl retraction_is_believed { [] (!ignored && (quiet && IS_FINAL -> retracted)) }
ltl what_fell_before_stays { [] (retracted_early -> retracted) }
ltl only_the_reader_clears { [] (owed -> marked) }

ltl can_reinstate { [] !(quiet && put_back && retraction && !retracted && marked) }
ltl can_reinstate_twice { [] !(quiet && put_back && RESETS_AT(retraction) && had_cause > 1 && !retracted) }
