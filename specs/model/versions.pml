/* A version binds its words (../records.md): a dishonest author sends one record to two readers.
 *
 * The hash has no collisions, so the one version here is opened by one text, COMMITTED, with one salt. The author signs
 * either text under that version, with the salt or without it as a released node would, for either reader, in any
 * order. The readers may compare what they hold.
 */

#define UNITS 4
#define COMMITTED 1
#define OTHER 2

typedef Reader {
    byte text;                  /* of the unit that it shows under the version, or 0 */
    bool has_salt;
    bool has_proof;             /* of two texts: it has raised an alarm, and the record is at risk */
    byte texts_seen             /* for the properties: a bit for each that it has been shown in a sound unit */
}

Reader reader[2];
byte units;
bool has_compared;
bool quiet;
hidden byte r, words, salted;

#ifdef NO_COMMITMENT
#define IS_BOUND(n) (reader[n].text != 0)
#else
#define IS_BOUND(n) reader[n].has_salt
#endif

inline compare(n, other) {
    reader[n].texts_seen = reader[n].texts_seen | other;
#ifndef NO_COMPARING
    reader[n].has_proof = reader[n].has_proof || reader[n].text && reader[n].text != other
#endif
}

inline receive() {
    if
#ifndef NO_OPENING
    :: salted && words != COMMITTED         /* `version_mismatch` */
#endif
    :: else ->
        compare(r, words);
        if
        :: !reader[r].text || reader[r].text == words -> reader[r].text = words; reader[r].has_salt = salted
        :: else                             /* `unit_conflict` */
        fi
    fi
}

inline start() { skip }

inline event() {
    if
    :: units < UNITS -> units++; select (r : 0 .. 1); select (words : 1 .. 2); select (salted : 0 .. 1); receive()
    :: reader[0].text && reader[1].text && !has_compared ->
        has_compared = true; words = reader[1].text; compare(0, words)
    fi
}

inline work() { quiet = true }

#include "run.pml"

#define DIFFER (reader[0].text && reader[1].text && reader[0].text != reader[1].text)
#define KNOWS_OF_TWO(n) (reader[n].text && reader[n].texts_seen == COMMITTED + OTHER)

ltl bound_means_the_same_words { [] (IS_BOUND(0) && IS_BOUND(1) -> !DIFFER) }
ltl two_texts_give_proof { [] (KNOWS_OF_TWO(0) -> reader[0].has_proof) }

ltl can_be_bound { [] !(IS_BOUND(0) && IS_BOUND(1)) }
ltl can_differ_unbound { [] !(DIFFER && IS_BOUND(0)) }
