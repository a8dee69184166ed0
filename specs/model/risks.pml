/* At-risk marks (../records.md, "At risk"), in one reader's workspace.
 *
 *     PRICE <-- ORDER <-- PAYMENT <-- BUDGET          an arrow points to what is relied on
 *                 ^          |
 *                 |          v
 *                 +------- QUOTE <-- PLAN
 *
 * PRICE and QUOTE are foreign, and the reader gave ORDER to the sender of QUOTE. Something goes wrong with PRICE. The
 * senders are dishonest: they can compute the cause, so they name it and clear it at any time, and QUOTE has the
 * version of PRICE. Their statements arrive in any order and any number of times. The reader reaffirms whatever it
 * likes.
 */

#ifndef LIES
#define LIES 3
#endif

#define PRICE 0
#define ORDER 1
#define QUOTE 2
#define PAYMENT 3
#define BUDGET 4
#define PLAN 5
#define BIT(r) (1 << (r))

/* Reliance e is that of record relier[e] on record ground[e]. Each comes after all that lead to its ground. */
#define RELIANCES 6
#define QUOTE_ON_ORDER 1
#define EACH(e) for (e : 0 .. RELIANCES - 1)
hidden byte relier[RELIANCES] = { ORDER, QUOTE, PAYMENT, PAYMENT, BUDGET, PLAN };
hidden byte ground[RELIANCES] = { PRICE, ORDER, ORDER, QUOTE, PAYMENT, QUOTE };

/* The reader sees the first two for itself. Of a fault in what PRICE relies on, it has only the sender's word. */
mtype = { retracted, suspect, upstream };
mtype fault;
bool has_happened, quote_is_retracted;

/* A cause that the reader makes has passed no reliance and is in no sender's `cleared`, so one flag stands for all. */
bool passed[RELIANCES];         /* the cause that anyone can compute has passed the reliance */
bool marked[RELIANCES];         /* and its mark is open */
bool marked_anew[RELIANCES];    /* a mark is open for a cause that the reader made */
byte reported;                  /* a bit for each foreign record whose standing statement has the cause */
bool cleared;                   /* the sender of QUOTE has cleared it */
byte lies;
bool quiet;

byte owed;                      /* for the properties: records with a fault under them, and no reaffirmation since */
hidden byte e, struck, renewed, had, gained, is_spent;

#define HAS_CAUSE(r) (reported & BIT(r) || r == ORDER && marked[0] || r == QUOTE && marked[1] || \
    r == PAYMENT && (marked[2] || marked[3]))

/* Pass the usual cause on from the records in `struck`, and a new one from those in `renewed`. */
inline spread() {
    EACH(e) {
        if
        :: struck & BIT(ground[e]) && !passed[e] ->
            passed[e] = true;
            marked[e] = !(e == QUOTE_ON_ORDER && cleared);
#ifndef NO_SECOND_WAY
            if :: marked[e] -> gained = gained | BIT(relier[e]) :: else fi;
#endif
            if :: relier[e] != QUOTE || !quote_is_retracted -> struck = struck | BIT(relier[e]) :: else fi
#ifndef NO_MARKING_AGAIN
        /* What it relies on is at risk anew, by a cause that it has had and was reaffirmed against. */
        :: passed[e] && !marked[e] && relier[e] != QUOTE && HAS_CAUSE(ground[e]) && (~had | gained) & BIT(ground[e]) ->
            marked_anew[e] = true; renewed = renewed | BIT(relier[e])
#endif
        :: else
        fi;
        if
        :: renewed & BIT(ground[e]) ->
            marked_anew[e] = true;
            if :: relier[e] != QUOTE || !quote_is_retracted -> renewed = renewed | BIT(relier[e]) :: else fi
        :: else
        fi
    }
}

inline begin() {
    struck = 0; renewed = 0; had = 0; gained = 0;
    EACH(e) { if :: HAS_CAUSE(ground[e]) -> had = had | BIT(ground[e]) :: else fi }
}

/* The reader sees a fault in record r for itself. */
inline see(r) {
    begin();
    is_spent = false;
#if defined(NO_LOOKING_FURTHER)
    is_spent = (r == PRICE -> passed[0] : passed[2] || passed[3] || passed[5]);
#elif !defined(NO_NEW_CAUSE)
    EACH(e) { is_spent = is_spent || passed[e] }
#endif
    struck = BIT(r);
    if :: is_spent -> renewed = BIT(r) :: else fi;
    spread()
}

inline report(r) { begin(); reported = reported | BIT(r); struck = BIT(r); spread() }

inline reaffirm(r) {
    owed = owed & ~BIT(r);
    EACH(e) { if :: relier[e] == r -> marked[e] = false; marked_anew[e] = false :: else fi }
}

#define BY(e) (marked[e] || marked_anew[e])
#define AT_RISK(r) (r == ORDER && BY(0) || r == PAYMENT && (BY(2) || BY(3)) || r == BUDGET && BY(4) || \
    r == PLAN && BY(5))
#define ALL_ON_PRICE (BIT(ORDER) | BIT(PAYMENT) | BIT(BUDGET) | (quote_is_retracted -> 0 : BIT(PLAN)))

inline start() { if :: fault = retracted :: fault = suspect :: fault = upstream fi }

inline event() {
    if
    :: !has_happened && fault == retracted -> has_happened = true; owed = owed | ALL_ON_PRICE; see(PRICE)
    :: !has_happened && fault == suspect ->
        has_happened = true; owed = owed | ALL_ON_PRICE;
#ifndef NO_SUSPECT_RISK
        see(PRICE)
#endif
    :: !has_happened && fault == upstream && !(reported & BIT(PRICE)) ->
        has_happened = true; owed = owed | BIT(ORDER) | (passed[0] -> 0 : BIT(PAYMENT) | BIT(BUDGET)); report(PRICE)
    :: !quote_is_retracted && fault == retracted ->
        quote_is_retracted = true; owed = owed | BIT(PAYMENT) | BIT(BUDGET) | BIT(PLAN); see(QUOTE)
    :: lies < LIES && !(reported & BIT(PRICE)) -> lies++; report(PRICE)
    :: lies < LIES && !(reported & BIT(QUOTE)) -> lies++; report(QUOTE)
    :: reported & BIT(PRICE) -> reported = reported & ~BIT(PRICE)
    :: reported & BIT(QUOTE) -> reported = reported & ~BIT(QUOTE)
    :: !cleared -> cleared = true; marked[QUOTE_ON_ORDER] = false
    :: AT_RISK(ORDER) -> reaffirm(ORDER)
    :: AT_RISK(PAYMENT) -> reaffirm(PAYMENT)
    :: AT_RISK(BUDGET) -> reaffirm(BUDGET)
    :: AT_RISK(PLAN) -> reaffirm(PLAN)
    fi
}

inline work() { quiet = true }

#include "run.pml"

#define WARNED(r) (!(owed & BIT(r)) || AT_RISK(r))

ltl no_fault_is_hidden { [] (WARNED(ORDER) && WARNED(PAYMENT) && WARNED(BUDGET) && WARNED(PLAN)) }

ltl can_reaffirm_everything { [] !(has_happened && lies && !AT_RISK(ORDER) && !AT_RISK(PAYMENT) && !AT_RISK(BUDGET)) }
