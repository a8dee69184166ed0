/* A version binds its words (../records.md): a dishonest author sends one record to two readers.
 *
 * The hash has no collisions, so the one version here is opened by one text, COMMITTED, with one salt. The author signs
 * either text under that version, with the salt or without it as a released node would, for either reader, in any order.
 */

#define UNITS 4
#define COMMITTED 1
#define OTHER 2

typedef Reader {
    byte text;                  /* what it shows under the version, or 0 */
    bool bound                  /* what `ref check` says of a reference to the version */
}

Reader reader[2];
byte units;
bool quiet;

inline receive(r, words, has_salt) {
    units++;
    if
#ifndef NO_OPENING
    :: has_salt && words != COMMITTED                           /* `version_mismatch` */
#endif
#ifndef NO_CONFLICT
    :: reader[r].text && reader[r].text != words                /* `unit_conflict` */
#endif
    :: else ->
        if :: !reader[r].text -> reader[r].text = words :: else fi;
#ifdef NO_COMMITMENT
        reader[r].bound = true
#else
        reader[r].bound = reader[r].bound || has_salt
#endif
    fi
}

#define SENDS(r, words) \
    :: units < UNITS -> if :: receive(r, words, true) :: receive(r, words, false) fi

inline start() { skip }

inline event() {
    if
    SENDS(0, COMMITTED)
    SENDS(0, OTHER)
    SENDS(1, COMMITTED)
    SENDS(1, OTHER)
    fi
}

#define DIFFER (reader[0].text && reader[1].text && reader[0].text != reader[1].text)

inline work() { quiet = true }

#include "run.pml"

ltl bound_means_the_same_words { [] (reader[0].bound && reader[1].bound -> !DIFFER) }

ltl can_be_bound { [] !(reader[0].bound && reader[1].bound) }
ltl can_differ_unbound { [] !(DIFFER && reader[0].bound) }
