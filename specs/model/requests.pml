/* Requests (../records.md): where a request stands for its sender, Alice, and for those whom she asked.
 *
 * Alice has asked Bob and Cy separately. Bob answers with a piece of work, may replace it with another, and may retract
 * either. Each statement arrives late, twice or in any order, and Bob may be dishonest: he then never sends the
 * evidence that would take his answer back. Alice reads the answer and later judges it, closes the request, or corrects
 * it for Bob alone.
 */

#define TEN 1                   /* the two pieces of work, by what they would cost */
#define NINETY_NINE 2
#define STATEMENTS 4
#define BIT(n) (1 << (n))

/* Bob. Evidence number n has order n, and names a piece of work, or with 0 says that the request is open. */
byte said[STATEMENTS + 1];
byte last;
byte answered;                  /* his latest piece of work */
byte withdrawn;                 /* a bit for each that he has superseded or retracted */
bool bob_is_honest;

/* What has yet to arrive. Whatever has arrived may come again. */
byte evidence_waits, corrections_wait;
byte repeats;

/* Alice. */
byte standing;                  /* the order of the evidence that stands */
byte known_withdrawn;
byte read;                      /* the answer that she had before her */
byte verdict_on;
bool closed, met_at_closing;
bool corrected;

/* Cy. */
bool cy_is_to_be_told, cy_owes = true;

bool quiet;
hidden byte n;

#ifdef NO_PRESENT_STANDING
#define ANSWER said[standing]
#else
#define ANSWER (known_withdrawn & BIT(said[standing]) -> 0 : said[standing])
#endif

#ifdef NO_STAYING_CLOSED
#define IS_SATISFIED (answer != 0)
#else
#define IS_SATISFIED (answer != 0 && (!closed || met_at_closing))
#endif
byte answer;                    /* ANSWER, as it is after each step */

inline give_evidence(work_) { last++; said[last] = work_; evidence_waits = evidence_waits | BIT(last) }

inline withdraw() { withdrawn = withdrawn | BIT(answered); corrections_wait = corrections_wait | BIT(answered) }

inline take_evidence(order) {
    evidence_waits = evidence_waits & ~BIT(order);
#ifdef NO_ORDER
    standing = order
#else
    if :: order > standing -> standing = order :: else fi
#endif
}

inline take_correction(work_) {
    corrections_wait = corrections_wait & ~BIT(work_);
    known_withdrawn = known_withdrawn | BIT(work_)
}

inline start() { if :: bob_is_honest = true :: skip fi }

#define IS_STANDING (answered && !(withdrawn & BIT(answered)))

inline event() {
    if
    :: answered < NINETY_NINE -> if :: IS_STANDING -> withdraw() :: else fi; answered++; give_evidence(answered)
    :: IS_STANDING -> withdraw(); if :: bob_is_honest -> give_evidence(0) :: else fi
    :: last && repeats < 2 -> repeats++; select (n : 1 .. last); take_evidence(n)
    :: answer && !read -> read = answer
#ifdef NO_NAMING_WHAT_WAS_SEEN
    :: read && answer && !verdict_on -> verdict_on = answer
#else
    :: read && answer == read && !verdict_on -> verdict_on = answer
#endif
    :: !closed -> closed = true; met_at_closing = answer != 0; cy_is_to_be_told = true
    :: !corrected ->
        corrected = true;
#ifndef NO_TELLING_THE_LEFT_OUT
        cy_is_to_be_told = true
#endif
    fi;
    answer = ANSWER
}

inline work() {
    if
    :: evidence_waits & BIT(1) -> take_evidence(1)
    :: evidence_waits & BIT(2) -> take_evidence(2)
    :: evidence_waits & BIT(3) -> take_evidence(3)
    :: evidence_waits & BIT(4) -> take_evidence(4)
    :: corrections_wait & BIT(TEN) -> take_correction(TEN)
    :: corrections_wait & BIT(NINETY_NINE) -> take_correction(NINETY_NINE)
    :: cy_is_to_be_told -> cy_is_to_be_told = false; cy_owes = false
    :: else -> quiet = true
    fi;
    answer = ANSWER
}

#include "run.pml"

ltl withdrawn_work_does_not_satisfy { [] (IS_SATISFIED -> !(known_withdrawn & BIT(answer))) }
ltl the_latest_answer_counts { [] (quiet && IS_STANDING -> answer == answered) }
ltl closed_stays_closed { [] (closed && !met_at_closing -> !IS_SATISFIED) }
ltl a_verdict_is_on_what_was_read { [] (verdict_on -> verdict_on == read) }
ltl nobody_owes_to_old_terms { [] (quiet && corrected -> !cy_owes) }

ltl can_judge_a_second_answer { [] !(verdict_on == NINETY_NINE && IS_SATISFIED) }
ltl can_answer_too_late { [] !(closed && answer && !IS_SATISFIED) }
